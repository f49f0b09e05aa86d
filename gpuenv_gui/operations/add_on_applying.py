"""Adds a set-up's add-ons once the rest is in place. One that fails becomes a finding, and the environment stays."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.setup.add_ons import add
from gpuenv_gui.install.setup.building import Builder, build_tools
from gpuenv_gui.model.actions import Action, Subcommand
from gpuenv_gui.model.add_ons import AddOn
from gpuenv_gui.model.errors import Cancelled, Failure
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.requirement_lines import HashMismatch
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.add_on_planning import with_add_ons
from gpuenv_gui.operations.toolkit import put_in_place
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.terminal import activated, with_terminal_variables


def add_add_ons(
    host: Host, machine: Machine, plan: EnvironmentPlan, python: str, on_progress: OnProgress
) -> list[Finding]:
    """Return a finding for each add-on that is not installed. `host` keeps its state in the set-up's work folder."""
    if not plan.add_ons.add_ons:  # as when there was no Python to plan with
        plan = with_add_ons(host, machine, plan, may_ask=False)
    if not plan.add_ons.add_ons:
        return []
    environment, toolkit, no_toolkit = probe_environment(host, python), plan.add_ons.toolkit, []
    plan = replace(plan, packages=replace(plan.packages, environment=environment))
    if toolkit:
        try:
            diagnosis = diagnose(Snapshot(machine, (environment,)))
            put_in_place(host, diagnosis, replace(toolkit, environment=environment), on_progress)
        except Cancelled:
            raise
        except Failure as failure:
            toolkit, no_toolkit = None, [msg("It needs a CUDA toolkit that works here. {cause}", cause=failure.text)]
    building = activated(with_terminal_variables(host), environment.prefix)
    sources = sources_for(host, "", plan.packages.options)
    builder = Builder(building, machine, sources, host.state_folder / "build", toolkit)
    findings = []
    for add_on in plan.add_ons.add_ons:
        causes = [*filter(None, [add_on.obstacle]), *(no_toolkit if add_on.facts.needs_toolkit else ())]
        try:
            if add_on.prebuilt or add_on.archive or add_on.folder:
                add(builder, plan, add_on, environment, on_progress)
                environment = probe_environment(host, python)
                continue
        except (Cancelled, HashMismatch):  # a file that is not what the project vouches for stops everything
            raise
        except Failure as failure:
            causes.append(failure.text)
        findings.append(_not_installed(add_on, causes, environment, has_toolkit=toolkit is not None))
    return findings


def _not_installed(add_on: AddOn, causes: list[Text], environment: Environment, *, has_toolkit: bool) -> Finding:
    actions = tuple(_ways_to_retry(add_on, environment, has_toolkit=has_toolkit))
    advice = msg("The rest of the environment is in place. Once the cause is dealt with, try again with:")
    return Finding(
        "package-not-installed",
        "error",
        "framework",
        msg("{name} could not be installed", name=add_on.folder or add_on.name),
        advice if actions else msg("The rest of the environment is in place."),
        tuple(causes),
        environment.python,
        actions=actions,
        package=add_on.name,
    )


def _ways_to_retry(add_on: AddOn, environment: Environment, *, has_toolkit: bool) -> Iterator[Action | str]:
    def pip_install(*words: str) -> str:
        return command_line([environment.python, "-m", "pip", "install", *words], environment.on_windows)

    facts = add_on.facts
    if add_on.prebuilt:
        yield pip_install(add_on.prebuilt.wheel.url)
    elif wanted := ["-e", add_on.folder] if add_on.folder else add_on.archive and [add_on.archive.requirement]:
        if facts.needs_toolkit and not has_toolkit:
            yield Subcommand("toolkit", python=environment.python, on_windows=environment.on_windows)
        if not facts.is_isolated:
            yield pip_install(*build_tools(facts, environment))
        yield pip_install(*([] if facts.is_isolated else ["--no-build-isolation"]), *facts.pip_options, *wanted)
