"""Puts a Python and the planned packages into a claimed folder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from gpuenv_gui.download.indexes import connection_for, sources_for
from gpuenv_gui.host import durable
from gpuenv_gui.host.files import files_under
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import verification
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.setup import activation
from gpuenv_gui.install.setup.conda_forge import CondaForge
from gpuenv_gui.install.setup.source_builds import wheels_from_source
from gpuenv_gui.install.uv import root_cause, run_uv
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirements import demands, is_met
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan
from gpuenv_gui.probe.discovery.prefixes import interpreter_in
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.profiles import activated

_DEBIANS_WHEELS = "/usr/share/python-wheels"


class Scratch(Host):
    """Keeps its journals in the work folder: a set-up is taken back by deleting it, and is no part of the history."""

    def __init__(self, host: Host, work: Path) -> None:
        super().__init__(host.environ, host.root, host.cancel, host.registry)
        self._work = work

    @property
    def state_folder(self) -> Path:
        return self._work


def make_python(
    host: Host, whole: SetupPlan, plan: EnvironmentPlan, work: Path, on_progress: OnProgress
) -> Environment:
    prefix, base = Path(plan.folder), plan.stack.base
    on_progress(Progress("create"))
    if base:
        outcome = run_uv(host, base.path, work / "uv", ["--allow-existing", "--no-project", str(prefix)], {}, ("venv",))
        if not outcome.ok:
            text = msg("No environment can be made from {path}: {why}.", path=base.path, why=root_cause(outcome))
            raise Failure(text)
    else:
        sources = connection_for(host, plan.packages.options)
        channel = CondaForge(host, whole.machine, sources, prefix, work, on_progress)
        if Path(channel.install(plan.stack.conda, whole.conda)).stem != "conda":
            activation.write_scripts(host, prefix)
    made = [path for entry in prefix.iterdir() if entry != work for path in (entry, *files_under(entry))]
    durable.side_by_side(durable.flush, made)
    return _examined(host, interpreter_in(prefix) or str(prefix))


def add_packages(
    host: Host, plan: EnvironmentPlan, environment: Environment, work: Path, on_progress: OnProgress
) -> None:
    wheels = plan.packages.wheels
    if all(wheel.name != "pip" for wheel in wheels):
        wheels += _bundled_pip(host, environment)
    files = activation.LIBRARIES_ON_PATH if environment.on_windows and plan.stack.conda else {}
    environment = _add(host, replace(plan.packages, environment=environment), wheels, on_progress, files)
    if plan.from_source:
        sources = sources_for(host, "", plan.packages.options)
        built = wheels_from_source(activated(host, environment.prefix), plan, environment, sources, work, on_progress)
        environment = _add(host, replace(plan.packages, environment=environment), built, on_progress, {})
        _require_met(environment, {wheel.name for wheel in built})


def _add(
    host: Host, plan: Plan, wheels: Sequence[Wheel], on_progress: OnProgress, files: Mapping[str, bytes]
) -> Environment:
    plan = replace(plan, wheels=tuple(wheels))
    carry_out(host, plan, on_progress, lambda: None, files)
    now = _examined(host, plan.environment.python)
    verification.require_as_planned(plan, now)
    return now


def _examined(host: Host, python: str) -> Environment:
    environment = probe_packages(host, python)
    if environment.not_checked:
        raise Failure(msg("The new Python does not start, so nothing was kept: {why}.", why=environment.not_checked))
    return environment


def _require_met(environment: Environment, built: set[str]) -> None:
    """What a source package requires shows only once it is built."""
    for name, demanded in demands(environment).items():
        for demand in demanded:
            wanted = Requirement(name + demand.specifier)
            if demand.by in built and environment.distribution(name) and not is_met(wanted, environment):
                text = msg(
                    "{package} requires {requirement}, so nothing was changed: add that to the requirements.",
                    package=demand.by,
                    requirement=wanted,
                )
                raise Failure(text)


def _bundled_pip(host: Host, environment: Environment) -> tuple[Wheel, ...]:
    """The one that `python -m venv` would install."""
    home = Path(os.path.realpath(environment.markers["base_executable"])).parent
    library = home / "Lib" if environment.on_windows else home.parent / "lib" / Path(environment.site).parent.name
    folders = (library / "ensurepip/_bundled", *host.unix_paths(_DEBIANS_WHEELS))
    found = [path for folder in folders for path in sorted(folder.glob("pip-*.whl"))][:1]
    return tuple(Wheel("pip", str(parse_wheel_filename(each.name)[1]), each.as_uri(), each.name) for each in found)
