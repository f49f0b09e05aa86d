"""A new environment for a framework or a project: plan it, make it, and add it to Jupyter."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui import operations
from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.download.pip_settings import pip_settings
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import remove_tree
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.journals import WORK_FOLDERS
from gpuenv_gui.install.preflight import require_room_to_download
from gpuenv_gui.install.setup import filling, kernels, pending
from gpuenv_gui.install.setup import folder as folders
from gpuenv_gui.install.setup.conda_programs import set_listed, users_conda
from gpuenv_gui.install.setup.kernels import registered as registered
from gpuenv_gui.install.setup.pending import waiting as waiting
from gpuenv_gui.install.setup.resolving import Resolver
from gpuenv_gui.model.errors import BadInput, Failure, Unsatisfiable
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirement_lines import Forbidden
from gpuenv_gui.model.setup import BasePython, Constraints, Project, SetupRequest
from gpuenv_gui.model.snapshot import Environment, Machine, Snapshot
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import short
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.plan.constrained import propose_within, with_constraints
from gpuenv_gui.plan.described import describe
from gpuenv_gui.plan.setup.goal import Goal, goal_for, goal_of, require_hashes
from gpuenv_gui.plan.setup.obstacles import Blocked as Blocked
from gpuenv_gui.plan.setup.obstacles import require_possible
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.plans import SetupPlan as SetupPlan
from gpuenv_gui.plan.setup.stacks import Ground, hashed_lines
from gpuenv_gui.plan.wanted import Wanted, parse_python_version, parse_wanted
from gpuenv_gui.probe.base_pythons import base_named, base_pythons
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.machine import probe_machine
from gpuenv_gui.probe.profiles import as_in_terminal
from gpuenv_gui.probe.requirements_file import read_project


def checked(host: Host, request: SetupRequest) -> SetupRequest:
    """With absolute paths. Raises for what is mistyped or in the way, before anything slow is done."""
    wanted = _wanted(host, request.wanted)
    folder = folders.folder_named(request.folder)
    with operations.file_errors():
        folders.require_free(folder)
    if request.python and os.path.exists(request.python):
        request = replace(request, python=os.path.abspath(request.python))
    version = None if request.python_version is None else parse_python_version(request.python_version)
    name = wanted.path if isinstance(wanted, Project) else request.wanted.strip()
    return replace(request, wanted=name, folder=str(folder), python_version=version)


def title_of(request: SetupRequest) -> str:
    try:
        return parse_wanted(request.wanted).title
    except BadInput:
        return request.wanted


def suggested_folder(host: Host, wanted: str) -> Path:
    """One that is free, where a check and the editors will find it."""
    try:
        first = host.home / "envs" / parse_wanted(wanted).framework
    except BadInput:
        first = (Path(wanted) if os.path.isdir(wanted) else Path(wanted).parent) / ".venv"
    names = (first if number == 1 else first.with_name(f"{first.name}-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name) or folders.is_unfinished(name))


def make_plan(host: Host, request: SetupRequest) -> SetupPlan:
    """Asks the index, and changes nothing. Raises Blocked if no build fits the computer as it is."""
    request = checked(host, request)
    wanted, options, terminal = _wanted(host, request.wanted), request.options, as_in_terminal(host)
    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe_machine, terminal)
        pythons = [base_named(terminal, request.python)] if request.python is not None else base_pythons(terminal)
        machine = describe(probing.result(), request.gpu, request.driver)
    mirror = connection_for(host, options).conda_mirror
    ground = Ground(
        machine,
        tuple(pythons),
        short(pythons[0].version) if request.python is not None else request.python_version,
        has_conda_forge=not options.offline or bool(mirror and local_path(mirror)),
        insists_on_base=request.python is not None,
    )
    constraints = configured_constraints(host, "", options)
    goal = goal_of(wanted, machine, constraints) if isinstance(wanted, Project) else goal_for(wanted, constraints)
    scanned = not request.is_described
    require_possible(ground, goal, scanned=scanned)
    with operations.file_errors():
        found = Resolver(_with_indexes(host, goal), ground, options, scanned=scanned).plans(goal)
        plans = [_placed(host, each, request.folder, first=each is found[0]) for each in found]
    faults = without_notes(diagnose(Snapshot(machine)).findings) if scanned else []
    return SetupPlan(
        request, machine, tuple(plans), users_conda(terminal), tuple(faults), mirror and without_credentials(mirror)
    )


def carry_out(host: Host, plan: SetupPlan, options: IndexOptions, on_progress: OnProgress) -> Diagnosis:
    """Returns the check of what it has made. If it raises, nothing is left but the downloads."""
    host = _with_indexes(host, plan.environments[0].goal)
    plans = [
        replace(environment, packages=rerouted(host, environment.packages, options))
        for environment in plan.environments
    ]
    made: list[Environment] = []
    with operations.file_errors(), contextlib.ExitStack() as claims:
        for each in plans:
            require_room_to_download(host, each.packages)
        claims.enter_context(_resumable(host, plan.request))
        works = [claims.enter_context(folders.claimed(Path(each.folder))) for each in plans]
        try:
            for each, work in zip(plans, works, strict=True):
                made.append(_make(host, plan, each, work, on_progress))
            host.cancel.check()
        except BaseException:
            made.clear()
            raise
        finally:
            for each in plans:
                if each.stack.conda:
                    set_listed(host, Path(each.folder), bool(made))
    return diagnose(Snapshot(plan.machine, tuple(made)))


def remember(host: Host, request: SetupRequest) -> None:
    with operations.file_errors():
        pending.remember(host, request)


def forget(host: Host) -> None:
    with operations.file_errors():
        pending.forget(host)


def kernel_plan(host: Host, environment: Environment, options: IndexOptions) -> Plan:
    """What Jupyter needs in the environment, as it is now. No installed package changes."""
    now, proposal = probe_environment(host, environment.python), Proposal()
    if not now.distribution("ipykernel"):
        proposal = with_constraints(Proposal(("ipykernel",)), configured_constraints(host, now.prefix, options))
    return operations.plan_for(host, now, proposal, options)


def add_kernel(host: Host, diagnosis: Diagnosis, plan: Plan, on_progress: OnProgress) -> tuple[Diagnosis, str]:
    """Also returns the name that Jupyter shows."""
    diagnosis = operations.fix(host, diagnosis, plan, on_progress)
    with operations.file_errors():
        return diagnosis, kernels.registered(host, plan.environment) or kernels.register(host, plan.environment)


def _wanted(host: Host, typed: str) -> Wanted | Project:
    """A framework's name counts before a file or folder that happens to have it."""
    try:
        return parse_wanted(typed)
    except BadInput:
        path = Path(os.path.abspath(os.path.expanduser(typed.strip().strip('"').replace("\0", ""))))
        if not typed.strip() or not (os.path.exists(path) or path.suffix in (".txt", ".in") or os.sep in typed):
            raise
    return read_project(host, path / "requirements.txt" if os.path.isdir(path) else path)


def _with_indexes(host: Host, goal: Goal) -> Host:
    """A project's own sources count as pip's settings do, so that --index-url and --offline override them."""
    if not (project := goal.project):
        return host
    settings = pip_settings(host, "")
    variables = {
        "PIP_INDEX_URL": project.index_url or settings.get("index-url", ""),
        "PIP_EXTRA_INDEX_URL": " ".join([*settings.get("extra-index-url", "").split(), *project.extra_urls]),
        "PIP_FIND_LINKS": " ".join([*settings.get("find-links", "").split(), *project.find_links]),
    }
    return host.with_variables({**host.environ, **{name: value for name, value in variables.items() if value}}, ())


def _placed(host: Host, plan: EnvironmentPlan, asked: str, *, first: bool) -> EnvironmentPlan:
    folder = Path(asked if first else f"{asked}-{plan.goal.needs[0].framework}")
    folders.require_free(folder)
    windows_folder = "Scripts" if plan.stack.base else ""
    python = folder / windows_folder / "python.exe" if host.system == "windows" else folder / "bin/python"
    return replace(plan, packages=replace(plan.packages, environment=Environment(str(python), str(folder))))


@contextlib.contextmanager
def _resumable(host: Host, request: SetupRequest) -> Iterator[None]:
    """Only a kill leaves the note behind. One that waited for the driver is kept until its set-up succeeds."""
    earlier = waiting(host)
    if earlier is None:
        pending.remember(host, request)
    try:
        yield
    except BaseException:
        if earlier is None:
            pending.forget(host)
        raise
    if earlier is None or earlier.folder == request.folder:
        pending.forget(host)


def _make(host: Host, whole: SetupPlan, plan: EnvironmentPlan, work: Path, on_progress: OnProgress) -> Environment:
    host = filling.Scratch(host, work)
    environment = filling.make_python(host, whole, plan, work, on_progress)
    if not plan.resolved:
        plan = _resolved_with(host, whole, plan, environment)
    filling.add_packages(host, plan, environment, work, on_progress)
    environment = _mended(host, whole.machine, environment.python, plan, on_progress)
    remove_tree(work.with_name(WORK_FOLDERS))
    return environment


def _resolved_with(host: Host, whole: SetupPlan, plan: EnvironmentPlan, new: Environment) -> EnvironmentPlan:
    python = BasePython(new.python, new.python_version or "")
    ground = Ground(whole.machine, (python,), plan.stack.python_version)
    found, *more = Resolver(host, ground, plan.packages.options, scanned=False).plans(plan.goal)
    if more or found.stack.conda[1:] != plan.stack.conda[1:]:
        text = msg(
            "{wanted} needs more than could be planned without a Python: install one from python.org, and try again.",
            wanted=plan.goal.title,
        )
        raise Failure(text)
    return replace(found, stack=replace(found.stack, base=None))


def _mended(
    host: Host, machine: Machine, python: str, planned: EnvironmentPlan, on_progress: OnProgress
) -> Environment:
    """Which hook or further CUDA file is needed shows only in the installed files. Nothing is replaced."""
    on_progress(Progress("verify"))
    environment = probe_environment(host, python)
    diagnosis = diagnose(Snapshot(machine, (environment,)))
    goal, options = planned.goal, planned.packages.options
    proposal = propose_within(machine, environment, diagnosis.findings, Constraints(goal.constraints), replacing=False)
    try:
        plan = operations.plan_for(
            host, environment, replace(proposal, hashed=hashed_lines(planned.stack, goal)), options
        )
    except (Unsatisfiable, Forbidden):  # as from a pack; the check then says what is lacking
        plan = Plan(environment, hooks=proposal.hooks, frameworks=proposal.frameworks)
    require_hashes(goal, [wheel.name for wheel in plan.wheels if not wheel.hashed_by])
    if plan.removals or any(wheel.replaces for wheel in plan.wheels):
        return environment
    for step in plan.steps:
        on_progress(Progress("verify", note=step.title))
    return operations.fix(host, diagnosis, plan, on_progress).environment(python)
