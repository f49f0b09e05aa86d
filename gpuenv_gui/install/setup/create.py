"""Puts a Python and the planned wheels into a claimed folder."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.utils import parse_wheel_filename

from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.host import durable
from gpuenv_gui.host.files import files_under
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import verification
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.setup.conda_install import LIBRARIES_ON_PATH, CondaForge, write_activation_scripts
from gpuenv_gui.install.toolkit.store import Store
from gpuenv_gui.install.uv import root_cause, run_uv
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan
from gpuenv_gui.probe.discovery.prefixes import interpreter_in
from gpuenv_gui.probe.environment import probe_packages

_DEBIANS_WHEELS = "/usr/share/python-wheels"


class SetupHost(Host):
    """This host keeps its journals in the work folder: a set-up is undone by deleting it, and has no history."""

    def __init__(self, host: Host, work: Path) -> None:
        environ = {**host.environ, "GPUENV_TOOLKITS": str(Store(host).folder)}  # which outlasts the work folder
        super().__init__(environ, host.root, host.cancel, host.registry)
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
        outcome = run_uv(host, ["venv", "--allow-existing", "--no-project", str(prefix)], base.path, work / "uv", {})
        if not outcome.ok:
            text = msg("No environment can be made from {path}: {why}.", path=base.path, why=root_cause(outcome))
            raise Failure(text)
    else:
        sources = connection_for(host, plan.packages.options)
        channel = CondaForge(host, whole.machine, sources, prefix, work, on_progress)
        if Path(channel.install(plan.stack.conda, whole.conda)).stem != "conda":
            write_activation_scripts(host, prefix)
    made = [path for entry in prefix.iterdir() if entry != work for path in (entry, *files_under(entry))]
    durable.in_parallel(durable.flush, made)
    return _probe(host, interpreter_in(prefix) or str(prefix))


def add_packages(host: Host, plan: EnvironmentPlan, environment: Environment, on_progress: OnProgress) -> None:
    wheels = plan.packages.wheels
    if all(wheel.name != "pip" for wheel in wheels):
        wheels += _bundled_pip(host, environment)
    files = LIBRARIES_ON_PATH if environment.on_windows and plan.stack.conda else {}
    add_wheels(host, replace(plan.packages, environment=environment), wheels, on_progress, files)


def add_wheels(
    host: Host,
    plan: Plan,
    wheels: Sequence[Wheel],
    on_progress: OnProgress,
    files: Mapping[str, bytes] | None = None,
    check: Callable[[Environment], None] = lambda _: None,
) -> None:
    """Install the wheels. `check` raises to have them taken out again."""
    plan = replace(plan, wheels=tuple(wheels))

    def verify() -> None:
        now = _probe(host, plan.environment.python)
        verification.require_as_planned(plan, now)
        check(now)

    carry_out(host, plan, on_progress, verify, files)


def _probe(host: Host, python: str) -> Environment:
    environment = probe_packages(host, python)
    if environment.not_checked:
        raise Failure(msg("The new Python does not start, so nothing was kept: {why}.", why=environment.not_checked))
    return environment


def _bundled_pip(host: Host, environment: Environment) -> tuple[Wheel, ...]:
    """Return the wheel of pip that `python -m venv` would install, if there is one."""
    home = Path(os.path.realpath(environment.markers["base_executable"])).parent
    library = home / "Lib" if environment.on_windows else home.parent / "lib" / Path(environment.site).parent.name
    folders = (library / "ensurepip/_bundled", *host.unix_paths(_DEBIANS_WHEELS))
    found = [path for folder in folders for path in sorted(folder.glob("pip-*.whl"))]
    return (local_wheel(found[0]),) if found else ()


def local_wheel(path: Path) -> Wheel:
    name, version, *_ = parse_wheel_filename(path.name)
    return Wheel(name, str(version), path.as_uri(), path.name)
