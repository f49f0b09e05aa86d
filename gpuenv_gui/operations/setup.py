"""A new environment for a framework or a project: planning it, making it, and resuming after a restart."""

import contextlib
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.download.indexes import FIRST_INDEX, PACKAGE_INDEXES, connection_for
from gpuenv_gui.download.pip_settings import pip_settings
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import remove_tree
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.imports import import_packages
from gpuenv_gui.install.journals import WORK_FOLDERS
from gpuenv_gui.install.preflight import require_room_to_download
from gpuenv_gui.install.setup import create, pending
from gpuenv_gui.install.setup import folder as folders
from gpuenv_gui.install.setup.conda_install import set_listed, users_conda
from gpuenv_gui.install.setup.pending import waiting as waiting
from gpuenv_gui.install.setup.resolving import Resolver
from gpuenv_gui.model.errors import BadInput, Failure, Unsatisfiable
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.imports import Imported
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions, Plan, Step
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirement_lines import Forbidden
from gpuenv_gui.model.setup import BasePython, Constraints, Project, SetupRequest
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import short
from gpuenv_gui.operations.add_on_applying import add_add_ons
from gpuenv_gui.operations.add_on_planning import with_add_ons
from gpuenv_gui.operations.applications import require_package_found, with_add_on_libraries
from gpuenv_gui.operations.carry_over import CarryOver
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import plan_for
from gpuenv_gui.operations.operation import Operation, PlanSection, PlanView, plan_title
from gpuenv_gui.plan.described import describe
from gpuenv_gui.plan.proposal import propose_within
from gpuenv_gui.plan.setup.goal import Goal, goal_for, goal_of, require_hashes
from gpuenv_gui.plan.setup.obstacles import Blocked, require_possible
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions, hashed_lines
from gpuenv_gui.plan.wanted import Wanted, parse_package, parse_python_version, parse_wanted
from gpuenv_gui.probe.base_pythons import base_python_named, base_pythons
from gpuenv_gui.probe.discovery.pythons import interpreter_named
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.machine import probe_machine
from gpuenv_gui.probe.project_files.reading import SUFFIXES, read_project
from gpuenv_gui.probe.terminal import with_terminal_variables


class SetupResult(Diagnosis, frozen=True):
    """The check of the new environments, and what came of importing what the user asked for."""

    imports: dict[str, tuple[Imported, ...]] = {}  # noqa: RUF012 - by the environment's interpreter

    @property
    def has_errors(self) -> bool:
        return bool(self.import_failures()) or any(finding.severity == "error" for finding in self.findings)

    def import_failures(self, python: str | None = None) -> list[Text]:
        """Return a sentence for each package that does not import. A GPU part's fault is the check's to rate."""
        return [
            msg("{package} does not load: {cause}.", package=one.name, cause=one.cause)
            for interpreter, outcomes in self.imports.items()
            for one in outcomes
            if python in (None, interpreter) and one.status == "failed"
        ]


@dataclass
class Setup(Operation[SetupPlan, Diagnosis]):
    request: SetupRequest
    resumable: bool = True  # if the driver must come first, save the request for after the restart

    def __post_init__(self) -> None:
        self._carry_over = CarryOver()

    def plan(self, host: Host, options: IndexOptions) -> PlanView[SetupPlan]:
        """Choose the builds and find their files. Raise Blocked if no build fits the computer as it is."""
        request = checked(host, replace(self.request, options=options))
        try:
            plan = _make_plan(host, request, self._carry_over)
        except Blocked as blocked:
            if blocked.driver_first and self.resumable:
                with file_errors():
                    pending.remember(host, request)
            raise
        return PlanView(
            plan,
            tuple(_section(environment, plan.machine) for environment in plan.environments),
            findings=tuple(without_notes(plan.findings)),
            warnings=tuple(plan.warnings),
            notes=tuple(plan.notes),
            offers=tuple(offer for planned in plan.environments for offer in planned.add_ons.offers),
            licence=next(filter(None, (planned.add_ons.licence for planned in plan.environments)), None),
        )

    def apply(self, host: Host, plan: SetupPlan, options: IndexOptions, on_progress: OnProgress) -> SetupResult:
        """Make and check the environments, and import what was asked for. If it raises, only the downloads stay."""
        host = _with_indexes(host, plan.environments[0].goal)
        plans = [
            replace(environment, packages=rerouted(host, environment.packages, options))
            for environment in plan.environments
        ]
        made: list[Environment] = []
        left_out: list[Finding] = []
        imports = {}
        with file_errors(), contextlib.ExitStack() as claims:
            for planned in plans:
                require_room_to_download(host, planned.packages)
            claims.enter_context(_resumable(host, plan.request))
            work_folders = [claims.enter_context(folders.claimed(Path(planned.folder))) for planned in plans]
            try:
                for planned, work in zip(plans, work_folders, strict=True):
                    environment, requested, failed = _make_environment(host, plan, planned, work, on_progress)
                    made.append(environment)
                    left_out += failed
                    outcomes = import_packages(host, environment, requested, on_progress)
                    imports[environment.python] = tuple(outcomes.values())
                host.cancel.check()
            except BaseException:
                made.clear()
                raise
            finally:
                for planned in plans:
                    if planned.stack.conda:
                        set_listed(host, Path(planned.folder), bool(made))
        diagnosis = diagnose(Snapshot(plan.machine, tuple(made)))
        return SetupResult(diagnosis.snapshot, (*left_out, *diagnosis.findings), diagnosis.stacks, imports)


def checked(host: Host, request: SetupRequest) -> SetupRequest:
    """Return the request with absolute paths. Raise for what is mistyped or in the way, before any slow work."""
    _wanted(host, request)
    folder = folders.folder_named(request.folder)
    with file_errors():
        folders.require_free(folder)
    if request.python and os.path.exists(request.python):
        request = replace(request, python=os.path.abspath(request.python))
    if request.carry_from is not None:
        request = replace(request, carry_from=interpreter_named(host, request.carry_from))
    version = None if request.python_version is None else parse_python_version(request.python_version)
    name = str(_project_path(request.wanted) or request.wanted.strip())
    return replace(request, wanted=name, folder=str(folder), python_version=version)


def title_of(request: SetupRequest) -> str:
    try:
        return parse_wanted(request.wanted).title
    except BadInput:
        return request.wanted


def suggested_folder(host: Host, wanted: str) -> Path:
    """Return a free folder, in a place where a check and the editors will find it."""
    if path := _project_path(wanted):
        first = (path if os.path.isdir(path) else path.parent) / ".venv"
    else:
        try:
            first = host.home / "envs" / parse_wanted(wanted).framework
        except BadInput:
            first = host.home / "envs" / (re.split(r"[^\w.-]", wanted.strip())[0].strip(".") or "new")
    names = (first if number == 1 else first.with_name(f"{first.name}-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name) or folders.is_unfinished(name))


def forget(host: Host) -> None:
    with file_errors():
        pending.forget(host)


def _make_plan(host: Host, request: SetupRequest, carry_over: CarryOver) -> SetupPlan:
    options, terminal = request.options, with_terminal_variables(host)
    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(probe_machine, terminal)
        pythons = (
            [base_python_named(terminal, request.python)] if request.python is not None else base_pythons(terminal)
        )
        machine = describe(probing.result(), request.gpu, request.driver)
    wanted = _wanted(host, request, machine)
    mirror = connection_for(host, options).conda_mirror
    conditions = SetupConditions(
        machine,
        tuple(pythons),
        short(pythons[0].version) if request.python is not None else request.python_version,
        has_conda_forge=not options.offline or bool(mirror and local_path(mirror)),
        insists_on_base=request.python is not None,
    )
    constraints = configured_constraints(host, "", options)
    scanned = not request.is_described

    def solve(asked: Wanted | Project) -> list[EnvironmentPlan]:
        goal = goal_of(asked, machine, constraints) if isinstance(asked, Project) else goal_for(asked, constraints)
        require_possible(conditions, goal, scanned=scanned)
        return Resolver(_with_indexes(host, goal), conditions, options, scanned=scanned).plans(goal)

    with file_errors():
        found = carry_over.plans(host, request, wanted, solve) if request.carry_from else solve(wanted)
        plans = [_with_folder(host, plan, request.folder, first=plan is found[0]) for plan in found]
        plans = [with_add_ons(_with_indexes(host, plan.goal), machine, plan) for plan in plans]
        plans = [with_add_on_libraries(_with_indexes(host, plan.goal), machine, plan) for plan in plans]
    require_package_found(plans[0])
    faults = without_notes(diagnose(Snapshot(machine)).findings) if scanned else []
    return SetupPlan(
        request, machine, tuple(plans), users_conda(terminal), tuple(faults), mirror and without_credentials(mirror)
    )


def _section(plan: EnvironmentPlan, machine: Machine) -> PlanSection:
    steps = tuple(Step(step.kind, step.title, step.wheel) for step in plan.steps)
    reasons = tuple(plan.reasons(machine))
    return PlanSection(plan_title(plan.folder), steps, plan.folder, recommendation=plan.title, reasons=reasons)


def _wanted(host: Host, request: SetupRequest, machine: Machine | None = None) -> Wanted | Project:
    if path := _project_path(request.wanted):
        return read_project(host, path, request.extras, request.groups, machine)
    if request.extras or request.groups:
        raise BadInput(msg("--extra and --group are for a project. Name a package's extras as in “vllm[audio]”."))
    return parse_package(request.wanted)


def _project_path(typed: str) -> Path | None:
    """Return the file or folder that is meant, if any. A framework's name wins over it, and it over a package's."""
    with contextlib.suppress(BadInput):
        parse_wanted(typed)
        return None
    path = Path(os.path.abspath(os.path.expanduser(typed.strip().strip('"').replace("\0", ""))))
    if "://" in typed or not typed.strip():
        return None
    if path.suffix.lower() in SUFFIXES or os.sep in typed or "/" in typed or typed.startswith("."):
        return path
    # The environment itself often has the package's name.
    is_environment = any(os.path.exists(path / name) for name in ("pyvenv.cfg", "conda-meta", folders.WORK))
    with contextlib.suppress(OSError):
        return path if os.path.isfile(path) or (os.listdir(path) and not is_environment) else None
    return None


def _with_indexes(host: Host, goal: Goal) -> Host:
    """Add a project's own sources to pip's settings, so that --index-url and --offline override them."""
    if not (project := goal.project):
        return host
    settings = pip_settings(host, "")
    variables = {
        "PIP_INDEX_URL": project.index_url or settings.get("index-url", ""),
        "PIP_EXTRA_INDEX_URL": " ".join([*settings.get("extra-index-url", "").split(), *project.extra_urls]),
        "PIP_FIND_LINKS": " ".join([*settings.get("find-links", "").split(), *project.find_links]),
        PACKAGE_INDEXES: " ".join(map("=".join, project.package_indexes)),
        FIRST_INDEX: "1" if project.first_index else "",
    }
    return host.with_variables({**host.environ, **{name: value for name, value in variables.items() if value}}, ())


def _with_folder(host: Host, plan: EnvironmentPlan, asked: str, *, first: bool) -> EnvironmentPlan:
    folder = Path(asked if first else f"{asked}-{plan.goal.needs[0].framework}")
    folders.require_free(folder)
    windows_folder = "Scripts" if plan.stack.base else ""
    python = folder / windows_folder / "python.exe" if host.system == "windows" else folder / "bin/python"
    return replace(plan, packages=replace(plan.packages, environment=Environment(str(python), str(folder))))


@contextlib.contextmanager
def _resumable(host: Host, request: SetupRequest) -> Iterator[None]:
    """Save the request while the set-up runs, so that only a kill leaves it behind.

    A request that waited for the driver is kept until its set-up succeeds.
    """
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


def _make_environment(
    host: Host, whole: SetupPlan, plan: EnvironmentPlan, work: Path, on_progress: OnProgress
) -> tuple[Environment, list[str], list[Finding]]:
    """Return the new environment, the packages in it that the user asked for, and the add-ons that it lacks."""
    host = create.SetupHost(host, work)
    environment = create.make_python(host, whole, plan, work, on_progress)
    if not plan.resolved:
        plan = _resolve_with_python(host, whole, plan, environment)
    create.add_packages(host, plan, environment, on_progress)
    left_out = list(add_add_ons(host, whole.machine, plan, environment.python, on_progress))
    environment = _fix_new_environment(host, whole.machine, environment.python, plan, on_progress)
    remove_tree(work.with_name(WORK_FOLDERS))
    lacking = {finding.package for finding in left_out}
    return environment, [name for name in plan.requested if name not in lacking], left_out


def _resolve_with_python(host: Host, whole: SetupPlan, plan: EnvironmentPlan, new: Environment) -> EnvironmentPlan:
    python = BasePython(new.python, new.python_version or "")
    conditions = SetupConditions(whole.machine, (python,), plan.stack.python_version)
    found, *more = Resolver(host, conditions, plan.packages.options, scanned=False).plans(plan.goal)
    if more or found.stack.conda[1:] != plan.stack.conda[1:]:
        text = msg(
            "{wanted} needs more than could be planned without a Python: install one from python.org, and try again.",
            wanted=plan.goal.title,
        )
        raise Failure(text)
    return replace(found, stack=replace(found.stack, base=None))


def _fix_new_environment(
    host: Host, machine: Machine, python: str, planned: EnvironmentPlan, on_progress: OnProgress
) -> Environment:
    """Add any hook or CUDA file that only the installed files show to be needed. Nothing is replaced."""
    on_progress(Progress("verify"))
    environment = probe_environment(host, python)
    diagnosis = diagnose(Snapshot(machine, (environment,)))
    goal, options = planned.goal, planned.packages.options
    constraints = Constraints(goal.constraints)
    proposal = propose_within(machine, environment, diagnosis.findings, constraints, replacing=False)
    try:
        plan = plan_for(host, environment, replace(proposal, hashed=hashed_lines(planned.stack, goal)), options)
    except (Unsatisfiable, Forbidden):  # as from a pack; the check then says what is lacking
        plan = Plan(environment, hooks=proposal.hooks, frameworks=proposal.frameworks)
    require_hashes(goal, [wheel.name for wheel in plan.wheels if not wheel.hashed_by])
    if plan.removals or any(wheel.replaces for wheel in plan.wheels):
        return environment
    for step in plan.steps:
        on_progress(Progress("verify", note=step.title))
    return carry_out(host, diagnosis, plan, on_progress).environment(python)
