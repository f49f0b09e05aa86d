"""Giving an environment a CUDA toolkit, and looking after those that were installed.

What downloads is imported where it is used: opening the window should not pay for the network stack.
"""

import contextlib
import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui import operations
from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.diagnose.toolkit_fit import chosen_toolkit, suits
from gpuenv_gui.host.system import Host, real_key
from gpuenv_gui.install.managers import require_changeable
from gpuenv_gui.install.preflight import require_writable
from gpuenv_gui.install.toolkit.install import install, require_space, tie, try_compiling
from gpuenv_gui.install.toolkit.source import Source
from gpuenv_gui.install.toolkit.store import Store
from gpuenv_gui.knowledge.toolkits import platform_of
from gpuenv_gui.model.errors import BadInput, Failure
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import OFF_SWITCH, ArchiveOptions, StoredToolkit, ToolkitPlan, ToolkitResult
from gpuenv_gui.plan.toolkit import choose_toolkit, parse_release
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.profiles import activated, as_in_terminal
from gpuenv_gui.probe.toolkit_files import missing_from_ours, missing_part, nvcc_in, read_toolkit


def assess(host: Host, diagnosis: Diagnosis, environment: Environment, cuda: str | None = None) -> ToolkitPlan:
    """Changes nothing and uses no network. A plan to install is carried out only after `look_up`."""
    asked = parse_release(cuda) if cuda is not None else None
    if environment.not_checked:
        raise Failure(environment.why_not_checked)
    if environment.unfinished_repair:
        return ToolkitPlan(environment, "recover", (msg("An earlier change to this environment was interrupted."),))
    machine, ours, building = diagnosis.snapshot.machine, Store(host).roots(), _building(host, environment)
    stored = [*filter(None, (read_toolkit(building, root, nvcc_in(host, root)) for root in ours))]
    lacking = {
        each.root: missing_from_ours(host, Path(each.root))
        if Path(each.root) in ours
        else missing_part(Path(each.root))
        for each in (*stored, *environment.toolkits, *machine.toolkits)
    }
    # PyTorch looks above the nvcc on PATH, also where that is only a link or a wrapper.
    lacking |= {
        toolkit.nvcc: missing_part(Path(toolkit.nvcc).parents[1])
        for toolkit in machine.toolkits
        if toolkit.nvcc and toolkit.chosen_by == "PATH"
    }
    plan = choose_toolkit(machine, environment, asked, stored, lacking)
    if plan.changes_something:
        require_changeable(environment)
        if building.environ.get(OFF_SWITCH):
            raise Failure(msg("The setting {variable} turns this off: remove it, and try again.", variable=OFF_SWITCH))
    # Not a link such as /usr/local/cuda, which the next installer points elsewhere.
    return replace(plan, root=os.path.realpath(plan.root)) if plan.verdict == "tie" and plan.root else plan


def look_up(host: Host, diagnosis: Diagnosis, plan: ToolkitPlan, options: ArchiveOptions) -> ToolkitPlan:
    """Adds the exact archives and their licences. That takes the manifest, and a small archive or two."""
    platform = platform_of(diagnosis.snapshot.machine)
    if plan.verdict != "install" or plan.cuda is None or platform is None:
        return plan
    store, source = Store(host), Source(host, options, plan.environment.prefix)
    with operations.file_errors():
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


def carry_out(host: Host, diagnosis: Diagnosis, plan: ToolkitPlan, on_progress: OnProgress) -> ToolkitResult:
    """If it raises, neither the environment nor the folder of toolkits has gained anything."""
    environment, store = plan.environment, Store(host)
    if plan.verdict == "recover":
        return ToolkitResult(operations.fix(host, diagnosis, Plan(environment, recover=True), on_progress))
    if not plan.changes_something or plan.root is None:
        return ToolkitResult(diagnosis)
    root, after = Path(plan.root), diagnosis

    def verify() -> None:
        nonlocal after
        # Not `recheck`, which would take the open journal for an interruption.
        after = diagnose(diagnosis.snapshot.including(probe_environment(host, environment.python)))
        _require_fit(after, environment.python, root)

    with operations.file_errors(), store.locked():
        is_new = not root.exists()
        if plan.verdict == "install" and (root not in store.roots() or missing_from_ours(host, root)):
            install(host, store, plan, on_progress)
        try:
            on_progress(Progress("verify"))
            if (nvcc := nvcc_in(host, root)) is None:
                raise Failure(msg("There is no bin/nvcc in {folder}.", folder=root))
            trial = try_compiling(_building(host, environment), nvcc)
            store.note_tie(root, environment.site)
            tie(host, environment.python, str(root), verify)
        except BaseException:
            if is_new and root in store.roots():
                store.discard(root)
            raise
    return ToolkitResult(after, trial)


def stored(host: Host) -> list[StoredToolkit]:
    return Store(host).toolkits()


def clear_leftovers(host: Host) -> None:
    """A kill at the very end of an install leaves some, and no later run has anything to install."""
    if (store := Store(host)).scraps():
        with contextlib.suppress(Failure, OSError), store.locked():
            pass  # taking the lock clears them


def leftover_bytes(host: Host) -> int:
    return Store(host).scrap_bytes()


def named(host: Host, name: str) -> list[StoredToolkit]:
    """`name` is an update such as 12.4.1, a release such as 12.4, or "all"."""
    everything, name = stored(host), name.strip().lower().removeprefix("cuda-")
    found = [each for each in everything if name in ("all", each.label, each.label.rpartition(".")[0])]
    if not found and name != "all":
        labels = ", ".join(each.label for each in everything) or msg("none")
        raise BadInput(
            msg("This program has installed no toolkit “{name}”. Installed: {labels}.", name=name, labels=labels)
        )
    return found


def remove(host: Host, toolkits: list[StoredToolkit]) -> None:
    """Also what an interrupted install has left."""
    store = Store(host)
    if not store.folder.exists():
        return
    with operations.file_errors(), store.locked():
        for root in store.roots():
            if any(Path(toolkit.root) == root for toolkit in toolkits):
                store.discard(root)
        store.sweep()  # the lock's own sweep would not tell of a file that can't be deleted


def _building(host: Host, environment: Environment) -> Host:
    return activated(as_in_terminal(host), environment.prefix)


def _require_fit(diagnosis: Diagnosis, python: str, root: Path) -> None:
    machine, environment = diagnosis.snapshot.machine, diagnosis.environment(python)
    chosen = chosen_toolkit(machine, environment)
    cuda = next((framework.cuda for framework in environment.frameworks if framework.name == "torch"), None)
    if not chosen or real_key(chosen.root) != real_key(root) or (cuda and not suits(machine, cuda, chosen)):
        raise Failure(msg("The environment has changed since this plan was made, so nothing was changed: check again."))
