"""Giving an environment a CUDA toolkit, and looking after those that were installed."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.diagnose.toolkit_fit import chosen_toolkit, suits
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.safe_reads import real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.managers import require_changeable
from gpuenv_gui.install.preflight import require_writable
from gpuenv_gui.install.toolkit.install import install, require_space, tie, try_compiling
from gpuenv_gui.install.toolkit.source import Source
from gpuenv_gui.install.toolkit.store import Store
from gpuenv_gui.knowledge.toolkits import NVIDIA, platform_of
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions, Plan, Step
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, size_text
from gpuenv_gui.model.toolkit import OFF_SWITCH, ArchiveOptions, StoredToolkit, ToolkitPlan, ToolkitResult
from gpuenv_gui.operations.check import with_environment
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.operation import Operation, PlanSection, PlanView, plan_title
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.add_ons import release_for_builds
from gpuenv_gui.plan.toolkit import choose_toolkit, parse_release
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.terminal import activated, with_terminal_variables
from gpuenv_gui.probe.toolkits import missing_from_own_toolkit, missing_part, nvcc_in, read_toolkit

_LICENCE_PAGE = "docs.nvidia.com/cuda/eula"


@dataclass
class ProvideToolkit(Operation[ToolkitPlan, ToolkitResult]):
    diagnosis: Diagnosis  # renewed by `apply`, since another plan follows a recovery
    python: str
    cuda: str | None = None  # the release that the user has asked for
    address: str | None = None  # or a folder, in place of NVIDIA's server
    assessed: ToolkitPlan | None = None  # one that the user has seen already, which is then only completed
    latest_plan: ToolkitPlan | None = None  # as far as planning got, which a failure's JSON shows

    def plan(self, host: Host, options: IndexOptions) -> PlanView[ToolkitPlan]:
        environment = self.diagnosis.environment(self.python)
        self.latest_plan = self.assessed or assess(host, self.diagnosis, environment, self.cuda)
        source = ArchiveOptions(self.address, options.no_proxy)
        self.latest_plan = _look_up(host, self.diagnosis.snapshot.machine, self.latest_plan, source)
        return view_of(self.latest_plan)

    def apply(self, host: Host, plan: ToolkitPlan, options: IndexOptions, on_progress: OnProgress) -> ToolkitResult:
        plan = replace(plan, options=ArchiveOptions(self.address, options.no_proxy))
        result = put_in_place(host, self.diagnosis, plan, on_progress)
        self.diagnosis = result.diagnosis
        return result


def assess(host: Host, diagnosis: Diagnosis, environment: Environment, cuda: str | None = None) -> ToolkitPlan:
    """Decide, without the network, what the environment needs. A plan to install still lacks its archives."""
    asked = parse_release(cuda) if cuda is not None else None
    if environment.not_checked:
        raise Failure(environment.why_not_checked)
    if environment.unfinished_repair:
        return ToolkitPlan(environment, "recover", (msg("An earlier change to this environment was interrupted."),))
    plan = _choose(host, diagnosis.snapshot.machine, environment, asked)
    if plan.changes_something:
        require_changeable(environment)
    return plan


def plan_for_builds(
    host: Host,
    machine: Machine,
    future: Environment,
    options: IndexOptions,
    *,
    may_install: bool,
    checks_compiler: bool,
) -> ToolkitPlan:
    """Plan the toolkit for an environment that is yet to be made. Raise if its builds could not use one."""
    plan = _choose(host, machine, future, release_for_builds(machine, future))
    if checks_compiler and plan.warnings:  # about the C++ compiler, and before gigabytes are fetched for nothing
        raise Failure(plan.warnings[0])
    is_at_hand = local_path(host.environ.get("GPUENV_TOOLKIT_ARCHIVES") or NVIDIA) is not None
    if plan.verdict == "install" and (not may_install or (options.offline and not is_at_hand)):
        raise Failure(msg("CUDA {cuda} is not on this computer, and can't be fetched now.", cuda=plan.cuda))
    return _look_up(host, machine, plan, ArchiveOptions(None, options.no_proxy))


def _choose(host: Host, machine: Machine, environment: Environment, asked: str | None) -> ToolkitPlan:
    ours, building = Store(host).roots(), _build_host(host, environment)
    stored = [*filter(None, (read_toolkit(building, root, nvcc_in(host, root)) for root in ours))]
    lacking = {}
    for toolkit in (*stored, *environment.toolkits, *machine.toolkits):
        root = Path(toolkit.root)
        lacking[toolkit.root] = missing_from_own_toolkit(host, root) if root in ours else missing_part(root)
    # PyTorch looks above the nvcc on PATH, also where that is only a link or a wrapper.
    lacking |= {
        toolkit.nvcc: missing_part(Path(toolkit.nvcc).parents[1])
        for toolkit in machine.toolkits
        if toolkit.nvcc and toolkit.chosen_by == "PATH"
    }
    plan = choose_toolkit(machine, environment, asked, stored, lacking)
    if plan.changes_something and building.environ.get(OFF_SWITCH):
        raise Failure(msg("The setting {variable} turns this off: remove it, and try again.", variable=OFF_SWITCH))
    # Not a link such as /usr/local/cuda, which the next installer points elsewhere.
    return replace(plan, root=os.path.realpath(plan.root)) if plan.verdict == "tie" and plan.root else plan


def _look_up(host: Host, machine: Machine, plan: ToolkitPlan, options: ArchiveOptions) -> ToolkitPlan:
    """Add the exact archives and their licences. That takes the manifest, and a small archive or two."""
    platform = platform_of(machine)
    if plan.verdict != "install" or plan.cuda is None or platform is None:
        return plan
    store, source = Store(host), Source(host, options, plan.environment.prefix)
    with file_errors():
        require_writable(store.folder)
        label, archives = source.listing(plan.cuda, platform)
        root = store.root_for(label)
        store.require_free(root)
        plan = replace(
            plan, root=str(root), label=label, platform=platform, options=options, source=source.name, archives=archives
        )
        require_space(host, store, source, plan)
        plan = replace(plan, licences=source.licences(archives))
    if re.search(r"[^ -~]" if host.system == "windows" else r"\s", str(root)):
        warning = msg(
            "Some builds stumble over a space or a letter outside A to Z in the toolkit's path. The setting "
            "GPUENV_TOOLKITS can name a plainer folder."
        )
        return replace(plan, warnings=(*plan.warnings, warning))
    return plan


def put_in_place(host: Host, diagnosis: Diagnosis, plan: ToolkitPlan, on_progress: OnProgress) -> ToolkitResult:
    """Install and hook up the toolkit. If this raises, neither the environment nor the store has gained anything."""
    environment, store = plan.environment, Store(host)
    if plan.verdict == "recover":
        return ToolkitResult(carry_out(host, diagnosis, Plan(environment, recover=True), on_progress))
    if not plan.changes_something or plan.root is None:
        return ToolkitResult(diagnosis)
    root, after = Path(plan.root), diagnosis

    def verify() -> None:
        nonlocal after
        # Not `recheck`, which would take the open journal for an interruption.
        after = with_environment(diagnosis, probe_environment(host, environment.python))
        _require_fit(after, environment.python, root)

    with file_errors(), store.locked():
        is_new = not root.exists()
        if plan.verdict == "install" and (root not in store.roots() or missing_from_own_toolkit(host, root)):
            install(host, store, plan, on_progress)
        try:
            on_progress(Progress("verify"))
            if (nvcc := nvcc_in(host, root)) is None:
                raise Failure(msg("There is no bin/nvcc in {folder}.", folder=root))
            trial = try_compiling(_build_host(host, environment), nvcc)
            store.record_site(root, environment.site)
            tie(host, environment.python, str(root), verify)
        except BaseException:
            if is_new and root in store.roots():
                store.discard(root)
            raise
    return ToolkitResult(after, trial)


def stored(host: Host) -> list[StoredToolkit]:
    return Store(host).toolkits()


def clear_leftovers(host: Host) -> None:
    """Delete what a kill at the very end of an install has left, since no later run has anything to install."""
    if (store := Store(host)).temporary_folders():
        with contextlib.suppress(Failure, OSError), store.locked():
            pass  # taking the lock clears them


def leftover_bytes(host: Host) -> int:
    return Store(host).temporary_bytes()


def named(host: Host, name: str) -> list[StoredToolkit]:
    """Return the stored toolkits that match an update such as 12.4.1, a release such as 12.4, or "all"."""
    everything, name = stored(host), name.strip().lower().removeprefix("cuda-")
    found = [toolkit for toolkit in everything if name in ("all", toolkit.label, toolkit.label.rpartition(".")[0])]
    if not found and name != "all":
        labels = ", ".join(toolkit.label for toolkit in everything) or msg("none")
        raise BadInput(
            msg("This program has installed no toolkit “{name}”. Installed: {labels}.", name=name, labels=labels)
        )
    return found


def remove(host: Host, toolkits: list[StoredToolkit]) -> None:
    """Delete the toolkits, and what an interrupted install has left."""
    store = Store(host)
    if not store.folder.exists():
        return
    with file_errors(), store.locked():
        for root in store.roots():
            if any(Path(toolkit.root) == root for toolkit in toolkits):
                store.discard(root)
        store.sweep()  # the lock's own sweep would not tell of a file that can't be deleted


def _build_host(host: Host, environment: Environment) -> Host:
    return activated(with_terminal_variables(host), environment.prefix)


def _require_fit(diagnosis: Diagnosis, python: str, root: Path) -> None:
    machine, environment = diagnosis.snapshot.machine, diagnosis.environment(python)
    chosen = chosen_toolkit(machine, environment)
    builders = (framework for framework in environment.frameworks if entry_of(framework.name).builds_extensions)
    cuda = next((framework.cuda for framework in builders), None)
    if not chosen or real_key(chosen.root) != real_key(root) or (cuda and not suits(machine, cuda, chosen)):
        raise Failure(msg("The environment has changed since this plan was made, so nothing was changed: check again."))


def view_of(plan: ToolkitPlan) -> PlanView[ToolkitPlan]:
    section = PlanSection(plan_title(plan.environment.prefix), tuple(steps_of(plan)))
    return PlanView(
        plan,
        (section,) if plan.changes_something else (),
        summary=plan.reasons,
        warnings=plan.warnings,
        notes=tuple(_notes(plan)),
        licence=_licence_text(plan) or None,
        recovers=plan.verdict == "recover",
    )


def steps_of(plan: ToolkitPlan) -> Iterator[Step]:
    if plan.verdict == "recover":
        yield from Plan(plan.environment, recover=True).steps
    if plan.verdict == "install":
        yield Step("install", msg("Install CUDA toolkit {label} in {folder}", label=plan.label, folder=plan.root))
        yield Step("tie", msg("Add a small start-up hook, so that builds in this environment use it"))
    if plan.verdict == "tie":
        title = msg(
            "Add a small start-up hook, so that builds in this environment use CUDA {cuda}, which you have in {folder}",
            cuda=plan.cuda,
            folder=plan.root,
        )
        yield Step("tie", title)


def _notes(plan: ToolkitPlan) -> Iterator[Text]:
    if plan.archives:
        sizes = {"download": size_text(plan.download_bytes), "disk": size_text(plan.disk_bytes)}
        yield msg("{download} comes from {source}, and takes about {disk} once unpacked.", source=plan.source, **sizes)
    if plan.verdict in ("install", "tie"):
        yield msg("The driver, your other environments and your system's settings are left as they are.")
    if names := ", ".join(licence.name for licence in plan.licences):
        yield msg("Installing accepts NVIDIA's licence terms ({names}): {page}", names=names, page=_LICENCE_PAGE)


def _licence_text(plan: ToolkitPlan) -> str:
    absent = msg("The text was not found in the archives. Read it at {page}", page=_LICENCE_PAGE)
    return "\n\n".join(
        f"=== {licence.name} ===\n\n{(licence.text or str(absent)).strip()}" for licence in plan.licences
    )


def done_notice(plan: ToolkitPlan) -> Text:
    return msg(
        "Builds in this environment now use CUDA {cuda}, from a terminal or an IDE. Restart any running Python.",
        cuda=plan.cuda,
    )


def build_command(environment: Environment) -> str:
    """Return the command that builds an extension against the installed PyTorch, and not one that pip fetches."""
    words = [environment.python, "-m", "pip", "install", "--no-build-isolation", "PACKAGE"]
    return command_line(words, environment.on_windows)


def removal_lines(toolkit: StoredToolkit) -> Iterator[Text]:
    names = {"label": toolkit.label, "folder": toolkit.root, "size": size_text(toolkit.size)}
    yield msg("Removing CUDA {label} deletes {folder}, and frees {size}.", **names)
    for site in toolkit.tied:
        yield msg("The environment of {path} uses it, and will need a toolkit again to compile.", path=site)
