"""Offline packs: one computer says what it needs, and another downloads that."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources, sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import pack
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.install.pack import fill
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.model.errors import BadInput, Failure, Unsatisfiable
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.hosts import places_of, source_notes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.pack import REQUEST, PackPlan, PackRequest
from gpuenv_gui.model.plan import IndexOptions, Step
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, nmsg, paragraph, size_text, verbatim
from gpuenv_gui.model.versions import short
from gpuenv_gui.operations.applications import files_to_pack, solve
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.operations.operation import Operation, PlanSection, PlanView
from gpuenv_gui.operations.recommend import Circumstances
from gpuenv_gui.plan.packs import (
    environment_of,
    for_package,
    for_repair,
    for_setup,
    is_safe_request,
    require_only_wheels,
)
from gpuenv_gui.plan.recommendation import Recommendation
from gpuenv_gui.plan.setup.obstacles import Blocked
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import SetupConditions


@dataclass
class MakePack(Operation[PackPlan, Path]):
    request: PackRequest
    folder: Path

    def plan(self, host: Host, options: IndexOptions) -> PlanView[PackPlan]:
        request, sources = self.request, sources_for(host, "", options)
        # This computer's constraints hold too, as for `pip download`. A line that both have is named by its path here.
        here = _constraints(host, "", options).lines
        known = {(line.requirement, line.marker, line.hashes) for line in here}
        there = (
            line
            for line in request.proposal.user_constraints
            if (line.requirement, line.marker, line.hashes) not in known
        )
        proposal = replace(request.proposal, user_constraints=(*here, *there))
        if request.machine:
            return _plan_package(host, request, request.machine, Constraints(proposal.user_constraints), options)
        try:
            with file_errors():
                found = resolve(host, environment_of(request), proposal, sources, request.target)
        except Unsatisfiable as failure:
            if not failure.without_wheels:
                raise
            text = msg(
                "A pack holds only wheels, and {name} needs {packages}, of which there are none for {target}.",
                name=request.title,
                packages=", ".join(failure.without_wheels),
                target=request.target.title,
            )
            raise Failure(text) from None
        return _view_of(PackPlan(request, (*found.wheels, *found.consulted), options))

    def apply(self, host: Host, plan: PackPlan, options: IndexOptions, on_progress: OnProgress) -> Path:
        """Fill the folder, and then resolve from it alone, as the other computer will."""
        request, folder = plan.request, self.folder
        plan = rerouted(host, plan, options)
        with file_errors():
            fill(host, plan, folder, on_progress)
            save_request(request, folder)
            on_progress(Progress("verify"))
            try:
                if request.machine:
                    offline = IndexOptions(find_links=(str(folder),), offline=True)
                    _solve(host, request, request.machine, Constraints(request.proposal.user_constraints), offline)
                else:
                    sources = Sources(None, (), (str(folder),))
                    resolve(host, environment_of(request), request.proposal, sources, request.target)
            except Unsatisfiable as failure:
                raise Failure(msg("The pack is not complete. {cause}", cause=failure.text)) from None
        return folder


def pack_folder(typed: str) -> Path:
    if not typed.strip() or "\0" in typed:
        raise BadInput(msg("Name a folder for the pack."))
    folder = Path(os.path.abspath(os.path.expanduser(typed)))
    if folder.name == REQUEST:
        folder = folder.parent
    if os.path.lexists(folder) and not os.path.isdir(folder):
        raise BadInput(msg("{path} is not a folder.", path=folder))
    return folder


def repair_request(host: Host, diagnosis: Diagnosis, environment: Environment, options: IndexOptions) -> PackRequest:
    return for_repair(diagnosis, environment, _constraints(host, environment.prefix, options))


def setup_request(host: Host, chosen: Recommendation, options: IndexOptions) -> PackRequest:
    return for_setup(chosen, _constraints(host, "", options))


def package_request(host: Host, package: Project, given: Circumstances, options: IndexOptions) -> PackRequest:
    return for_package(package, given.machine, given.python_version, _constraints(host, "", options))


def save_request(request: PackRequest, folder: Path) -> None:
    with file_errors():
        folder.mkdir(parents=True, exist_ok=True)
        pack.write(folder / REQUEST, request)


def saved_request(folder: Path) -> PackRequest:
    with file_errors():
        request = pack.read(folder / REQUEST, PackRequest)
    if request is None:
        text = msg(
            "{path} holds no request: save one there on the computer that is offline, or name a framework.", path=folder
        )
        raise BadInput(text)
    if not is_safe_request(request):
        raise pack.unreadable(folder / REQUEST)
    return request


def request_to_install(folder: Path) -> PackRequest | None:
    """Return the request of a pack that is about to be installed from. A plain folder of wheels has none."""
    if not any(folder.glob("*.whl")):
        raise BadInput(msg("{path} holds no packages yet: fill it on a computer that is online.", path=folder))
    return saved_request(folder) if (folder / REQUEST).exists() else None


def _constraints(host: Host, prefix: str, options: IndexOptions) -> Constraints:
    return configured_constraints(host, prefix, options, ("install", "download"))


def _solve(
    host: Host, request: PackRequest, machine: Machine, constraints: Constraints, options: IndexOptions
) -> list[EnvironmentPlan]:
    python = short(request.target.python_version) if request.target.python_version else None
    package = Project("", request.proposal.requirements[:1])
    return solve(host, package, SetupConditions(machine, (), python), constraints, options)


def _plan_package(
    host: Host, request: PackRequest, machine: Machine, constraints: Constraints, options: IndexOptions
) -> PlanView[PackPlan]:
    try:
        plans = _solve(host, request, machine, constraints, options)
    except Blocked as blocked:
        causes = (msg("{title}. {advice}", title=one.title, advice=one.advice) for one in blocked.findings[:1])
        lead = msg("No build of {wanted} fits that computer.", wanted=request.title)
        raise Failure(paragraph([lead, *causes])) from None
    for plan in plans:
        for build, recipe in zip(plan.stack.builds, plan.stack.recipes, strict=True):
            require_only_wheels(build, recipe)
    with file_errors():
        files = {file.filename: file for plan in plans for file in files_to_pack(host, machine, plan)}
    target = replace(request.target, python_version=request.target.python_version or plans[0].stack.python_version)
    view = _view_of(PackPlan(replace(request, target=target), tuple(files.values()), options))
    warnings = [text for plan in plans for text in (*plan.goal.notes, *plan.add_ons.warnings)]
    warnings += [
        msg("The other computer has to compile {name}, for which the pack holds no compiler or toolkit.", name=one.name)
        for plan in plans
        for one in plan.add_ons.add_ons
        if one.facts.compiles
    ]
    return replace(view, warnings=tuple(warnings))


def _view_of(plan: PackPlan) -> PlanView[PackPlan]:
    names = {"name": plan.request.title, "target": plan.request.target.title}
    if plan.request.setup:
        title = msg("A pack to set up {name} with {target}", **names)
    else:
        title = msg("A pack to repair {name} with {target}", **names)
    steps = tuple(Step("download", verbatim(f"{wheel.name} {wheel.version}"), wheel) for wheel in plan.wheels)
    notes = (
        nmsg(
            "{count} file ({size}) comes from {source}.",
            "{count} files ({size}) come from {source}.",
            len(plan.wheels),
            size=msg("size unknown") if plan.download_bytes is None else size_text(plan.download_bytes),
            source=places_of(plan.wheels),
        ),
        *source_notes(plan.wheels),
        msg("The other computer needs that Python, and this program, before the pack can be used."),
        msg("Downloading accepts NVIDIA's licences for CUDA and cuDNN: docs.nvidia.com/cuda/eula"),
    )
    return PlanView(plan, (PlanSection(title, steps),), notes=notes)
