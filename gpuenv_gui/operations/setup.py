"""A new environment for a framework or a project: planning it, making it, and resuming after a restart."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.download.indexes import FIRST_INDEX, PACKAGE_INDEXES, connection_for
from gpuenv_gui.download.pip_settings import pip_settings
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.imports import import_packages
from gpuenv_gui.install.preflight import require_room_to_download
from gpuenv_gui.install.setup import folder as folders
from gpuenv_gui.install.setup import pending
from gpuenv_gui.install.setup.conda_install import set_listed, users_conda
from gpuenv_gui.install.setup.pending import waiting as waiting
from gpuenv_gui.install.setup.resolving import Resolver
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.imports import Imported
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions, Step
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.setup import Project, SetupRequest
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import short
from gpuenv_gui.operations.add_on_planning import with_add_ons
from gpuenv_gui.operations.applications import require_package_found, with_add_on_libraries
from gpuenv_gui.operations.carry_over import CarryOver
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.operation import Operation, PlanSection, PlanView, plan_title
from gpuenv_gui.operations.setup_applying import make_environment
from gpuenv_gui.operations.setup_request import checked, wanted_by
from gpuenv_gui.plan.described import describe
from gpuenv_gui.plan.setup.goal import Goal, goal_for, goal_of
from gpuenv_gui.plan.setup.obstacles import Blocked, require_possible
from gpuenv_gui.plan.setup.plans import EnvironmentPlan, SetupPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions
from gpuenv_gui.plan.wanted import Wanted
from gpuenv_gui.probe.base_pythons import base_python_named, base_pythons
from gpuenv_gui.probe.machine import probe_machine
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
                    environment, requested, failed = make_environment(host, plan, planned, work, on_progress)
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
    wanted = wanted_by(host, request, machine)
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
