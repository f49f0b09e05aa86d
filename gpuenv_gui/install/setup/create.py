"""Puts a Python and the planned packages into a claimed folder, building those that exist only as source code."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from gpuenv_gui.download.downloader import download
from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.download.indexes import Sources, connection_for, sources_for
from gpuenv_gui.host import durable
from gpuenv_gui.host.files import files_under
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import verification
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.pylock import LockedPackage, read_lock
from gpuenv_gui.install.setup.conda_install import LIBRARIES_ON_PATH, CondaForge, write_activation_scripts
from gpuenv_gui.install.uv import (
    CONSTRAINTS,
    EXCLUDES,
    REQUIREMENTS,
    error_text,
    root_cause,
    run_uv,
    uv_build,
    uv_compile,
)
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirement_lines import applying
from gpuenv_gui.model.requirements import demands, is_met
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.plan.setup.goal import framework_of, name_of, require_hashes
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan
from gpuenv_gui.plan.setup.stacks import excluded_packages, hashed_lines
from gpuenv_gui.probe.discovery.prefixes import interpreter_in
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.terminal import activated

_DEBIANS_WHEELS = "/usr/share/python-wheels"


class SetupHost(Host):
    """This host keeps its journals in the work folder: a set-up is undone by deleting it, and has no history."""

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


def add_packages(
    host: Host, plan: EnvironmentPlan, environment: Environment, work: Path, on_progress: OnProgress
) -> None:
    wheels = plan.packages.wheels
    if all(wheel.name != "pip" for wheel in wheels):
        wheels += _bundled_pip(host, environment)
    files = LIBRARIES_ON_PATH if environment.on_windows and plan.stack.conda else {}
    environment = _add(host, replace(plan.packages, environment=environment), wheels, on_progress, files)
    if plan.from_source:
        sources = sources_for(host, "", plan.packages.options)
        built = _wheels_from_source(activated(host, environment.prefix), plan, environment, sources, work, on_progress)
        environment = _add(host, replace(plan.packages, environment=environment), built, on_progress, {})
        _require_met(environment, {wheel.name for wheel in built})


def _add(
    host: Host, plan: Plan, wheels: Sequence[Wheel], on_progress: OnProgress, files: Mapping[str, bytes]
) -> Environment:
    plan = replace(plan, wheels=tuple(wheels))
    carry_out(host, plan, on_progress, lambda: None, files)
    now = _probe(host, plan.environment.python)
    verification.require_as_planned(plan, now)
    return now


def _probe(host: Host, python: str) -> Environment:
    environment = probe_packages(host, python)
    if environment.not_checked:
        raise Failure(msg("The new Python does not start, so nothing was kept: {why}.", why=environment.not_checked))
    return environment


def _require_met(environment: Environment, built: set[str]) -> None:
    """Raise if a built package needs another version of an installed one, which shows only once it is built."""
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
    """Return the wheel of pip that `python -m venv` would install, if there is one."""
    home = Path(os.path.realpath(environment.markers["base_executable"])).parent
    library = home / "Lib" if environment.on_windows else home.parent / "lib" / Path(environment.site).parent.name
    folders = (library / "ensurepip/_bundled", *host.unix_paths(_DEBIANS_WHEELS))
    found = [path for folder in folders for path in sorted(folder.glob("pip-*.whl"))]
    return (_local_wheel("pip", found[0]),) if found else ()


def _wheels_from_source(
    host: Host, plan: EnvironmentPlan, environment: Environment, sources: Sources, work: Path, on_progress: OnProgress
) -> list[Wheel]:
    """Build the packages that have no wheel, such as TensorFlow 1.15's gast. Return them with what they require."""
    folder = work / "build"
    folder.mkdir()
    on_progress(Progress("build", note=msg("Looking at {packages}", packages=", ".join(plan.from_source))))

    def build(archive: Wheel) -> Wheel:
        [path] = download(host, [archive], sources, lambda _: None)
        name = archive.name
        on_progress(Progress("build", note=msg("Building {name} {version}", name=name, version=archive.version)))
        outcome = uv_build(host, sources, environment.python, path, folder / name)
        wheel = next((folder / name).glob("*.whl"), None)
        if not (outcome.ok and wheel):
            raise _not_built([name], outcome)
        return _local_wheel(name, wheel)

    # These come first: to learn what an archive requires, uv would run its code without checking its hash.
    verified = {archive.name: build(archive) for archive in plan.archives if archive.hashed_by}
    hashed = applying((*hashed_lines(plan.stack, plan.goal), *plan.goal.constraints), environment.markers)
    files = []
    for package in _lock_source_packages(host, plan, environment, sources, folder, list(verified.values())):
        name = package.name
        if framework_of(name):
            text = msg("{packages} requires {name}: list that too.", packages=", ".join(plan.from_source), name=name)
            raise Failure(text)
        if name not in verified:
            files.append(allowed_file(package.files, hashed, host.cancel))
    require_hashes(plan.goal, [file.name for file in files if not file.hashed_by])
    return [*verified.values(), *(file if file.filename.endswith(".whl") else build(file) for file in files)]


def _local_wheel(name: str, path: Path) -> Wheel:
    return Wheel(name, str(parse_wheel_filename(path.name)[1]), path.as_uri(), path.name)


def _lock_source_packages(
    host: Host, plan: EnvironmentPlan, environment: Environment, sources: Sources, folder: Path, built: Sequence[Wheel]
) -> list[LockedPackage]:
    demanded = demands(environment)
    lines = [line for line in plan.goal.others if name_of(Requirement(line)) in plan.from_source]
    lines += [name + demand.specifier for name in plan.from_source for demand in demanded.get(name, ())]
    files = {
        REQUIREMENTS: [*plan.from_source, *lines, *(f"{wheel.name} @ {wheel.url}" for wheel in built)],
        CONSTRAINTS: [line.requirement for line in applying(plan.goal.constraints, environment.markers)],
        EXCLUDES: [
            *(installed.name for installed in environment.distributions),
            *excluded_packages(plan.stack, plan.goal),
        ],
    }
    for name, content in files.items():
        (folder / name).write_text("\n".join(content), encoding="utf-8")
    outcome = uv_compile(host, sources, environment.python, folder)
    if not outcome.ok:
        raise _not_built(plan.from_source, outcome)
    return read_lock(folder)


def _not_built(names: Sequence[str], outcome: Outcome) -> Failure:
    text = msg(
        "{packages} could not be built from source code, so nothing was changed. If your project lists it, set up "
        "without that line, and install it with pip afterwards. The build ended with: {cause}",
        packages=", ".join(names),
        cause=error_text(outcome).partition("hint:")[0][-300:].strip(),
    )
    return Failure(text)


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


def local_wheel(path: Path) -> Wheel:
    name, version, *_ = parse_wheel_filename(path.name)
    return Wheel(name, str(version), path.as_uri(), path.name)
