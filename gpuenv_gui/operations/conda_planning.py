"""Plans a repair that changes conda's packages: with the user's own conda, and for a clone of the environment."""

import contextlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.download.downloader import cached_path
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.clone import as_download, clone_folder
from gpuenv_gui.install.conda.copying import unshared_bytes
from gpuenv_gui.install.conda.least_change import LeastChange, Request
from gpuenv_gui.install.conda.needs import Need, Needs
from gpuenv_gui.install.conda.program import as_typed, find_program, name_of
from gpuenv_gui.install.conda.records import META, Records, name_in, record_files
from gpuenv_gui.install.conda.solver import NoSolution, Solver
from gpuenv_gui.install.managers.base import suggest_new_environment
from gpuenv_gui.install.managers.conda import BelongsToConda
from gpuenv_gui.install.proof import packages_to_import
from gpuenv_gui.install.setup.conda_install import platform_of
from gpuenv_gui.model.conda import CondaChange, CondaClone
from gpuenv_gui.model.errors import BadInput, Cancelled, Failure, IndexFailure
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.offers import RepairBlocked
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.wording import activation
from gpuenv_gui.operations.file_errors import file_errors
from gpuenv_gui.plan.proposal import with_machine_faults
from gpuenv_gui.plan.separate import new_environments


def plan_with_conda(
    host: Host,
    diagnosis: Diagnosis,
    environment: Environment,
    options: IndexOptions,
    ordinary: Callable[[], Plan],
    use: Sequence[str] = (),
    folder: str | None = None,
) -> Plan:
    """Return the `ordinary` plan, or one for a clone in `folder` if a package of conda's has to change."""
    has_records = os.path.isdir(Path(environment.prefix, META))
    if not (environment.kind == "conda" and has_records and diagnosis.snapshot.machine.gpus):
        return ordinary()
    if environment.unfinished_repair or not (use or without_notes(diagnosis.findings)):
        return ordinary()
    with file_errors():
        return _Planner(host, diagnosis, environment, options, use, folder).plan(ordinary)


class _Planner:
    def __init__(
        self,
        host: Host,
        diagnosis: Diagnosis,
        environment: Environment,
        options: IndexOptions,
        use: Sequence[str],
        folder: str | None,
    ) -> None:
        self._host, self._diagnosis, self._environment, self._options = host, diagnosis, environment, options
        self._machine, self._records, self._folder = diagnosis.snapshot.machine, Records(environment), folder
        self._needs = Needs(self._machine, self._records, diagnosis.findings_for(environment.python), use)
        self._program = find_program(host, self._records.prefix, self._records.history)
        self._is_pixis = os.path.exists(self._records.prefix / META / "pixi") or bool(
            environment.owner and environment.owner.tool == "pixi"
        )

    def plan(self, ordinary: Callable[[], Plan]) -> Plan:
        if needs := self._needs.of_builds():
            try:
                return self._cloning(needs)
            except RepairBlocked as refusal:
                # A build that can't be had must not keep the other frameworks from being fixed.
                if (rest := self._attempt(ordinary)) and rest.steps and not self._needs.is_decided:
                    return replace(rest, notes=(*rest.notes, refusal.text))
                raise
        try:
            plan = ordinary()
        except BelongsToConda as refusal:
            if self._program is None and not self._is_pixis:
                raise
            plan = self._cloning([self._needs.of_request(refusal.request, refusal.frameworks)])
            if not (refusal.is_partial and plan.clone):
                return plan
            note = msg("This is conda's part of the repair. Repair the clone afterwards, for the packages of pip's.")
            return replace(plan, notes=(*plan.notes, note), clone=replace(plan.clone, is_partial=True))
        except (IndexFailure, RepairBlocked):
            if other := self._attempt(self._for_libraries):
                return other
            raise
        return plan if plan.steps else self._for_libraries() or plan

    def _for_libraries(self) -> Plan | None:
        """Plan to get CUDA's files from conda. Wheels and the hook come first, since they need no clone."""
        needs = self._needs.of_libraries() if self._program and not self._is_pixis else []
        return self._cloning(needs) if needs else None

    def _attempt(self, planning: Callable[[], Plan | None]) -> Plan | None:
        try:
            return planning()
        except (BadInput, Cancelled):
            raise
        except Failure:
            return None

    def _cloning(self, needs: Sequence[Need]) -> Plan:
        if self._is_pixis or self._program is None:
            raise self._without_program(needs)
        folder = clone_folder(self._host, self._records.prefix, self._folder)
        about = [name for need in needs for name in need.packages]
        solver = Solver(self._host, self._records, self._program, self._options, self._needs.driver_cuda, about)
        try:
            return self._solved(needs, folder, solver)
        except (RepairBlocked, IndexFailure) as failure:
            if solver.widen(keep_own=isinstance(failure, RepairBlocked)):
                with contextlib.suppress(IndexFailure):
                    return self._solved(needs, folder, solver)
            raise

    def _solved(self, needs: Sequence[Need], folder: Path, solver: Solver) -> Plan:
        least = LeastChange(solver, self._records, self._machine)
        request, notes = Request(), []
        changes: list[CondaChange] = []
        met: list[Need] = []
        unmet: list[tuple[Need, Text]] = []
        for need in needs:
            try:
                request, changes = self._meet(need, request, solver, least)
                met.append(need)
            except NoSolution as failure:
                unmet.append((need, msg("conda can't repair {package}: {why}", package=need.title, why=failure.text)))
        if not met:
            raise self._refusal(unmet[0][1], needs)
        notes += [*self._needs.notes(met, changes), *(msg("{cause}.", cause=cause) for _, cause in unmet)]
        clone = self._clone(folder, solver, request, changes)
        frameworks = tuple(dict.fromkeys(name for need in met for name in need.frameworks))
        plan = Plan(self._environment, options=self._options, notes=tuple(notes), frameworks=frameworks, clone=clone)
        touched = self._records.affected_by([change.name for change in changes if change.old_version])
        imports = packages_to_import(self._environment, touched, frameworks)
        imports = tuple(name for name in imports if self._records.distributions.get(name) not in clone.removed)
        return with_machine_faults(replace(plan, imports=imports), self._diagnosis.findings)

    def _meet(
        self, need: Need, earlier: Request, solver: Solver, least: LeastChange
    ) -> tuple[Request, list[CondaChange]]:
        """Return the first of the need's ways that solves together with the earlier ones."""
        failures = []
        for way in need.ways(solver):
            try:
                request = earlier.joined(way)
                if changes := least.solve(request):
                    return request, changes
                raise NoSolution(msg("conda finds nothing to change"))
            except NoSolution as failure:
                failures.append(failure)
        raise failures[0]

    def _clone(self, folder: Path, solver: Solver, request: Request, changes: list[CondaChange]) -> CondaClone:
        environment, prefix = self._environment, self._records.prefix
        # A damaged file may be a hard link to conda's cache, which is then damaged too.
        reinstalls = any(item.before and item.after and item.before.record == item.after.record for item in changes)
        if reinstalls:
            changes = [replace(change, is_cached=False) for change in changes]
        program = as_typed(self._host, solver.program)
        clone = CondaClone(
            str(folder),
            str(folder / os.path.relpath(environment.python, prefix)),
            solver.program,
            tuple(changes),
            request.specs,
            tuple(map(self._line, self._in_place(program, solver, request, changes))),
            self._activation(folder, name_of(solver.program)),
            self._line([program, "env", "remove", "--prefix", str(folder)]),
            () if reinstalls else solver.caches,
            unshared_bytes(prefix),
            tuple(path.stem for path in record_files(prefix)),
        )
        missing = [item for item in clone.to_download if not cached_path(self._host, as_download(item)).exists()]
        if self._options.offline and missing:
            text = msg(
                "{package} has not been downloaded, and --offline rules that out, so nothing was changed.",
                package=missing[0].record,
            )
            raise Failure(text)
        return clone

    def _in_place(self, program: str, solver: Solver, request: Request, changes: list[CondaChange]) -> list[list[str]]:
        where, commands = ["--prefix", self._environment.prefix], []
        if of_pip := [change.name for change in changes if change.pip_version and not change.before]:
            commands.append([self._environment.python, "-m", "pip", "uninstall", *of_pip])
        if dropped := [name for name in request.dropped if name in self._records.packages]:
            commands.append([program, "remove", "--force", *where, *dropped])
        # What was held back, and what an earlier request would hold to the old build, has to be named too.
        named = {*self._records.requested, *self._records.infos, "cuda-version", "cudnn"}
        named -= set(map(name_in, request.specs))
        more = [change.after.spec for change in changes if change.after and change.name in named]
        if request.specs:
            commands.append([program, "install", *where, *solver.channel_arguments, *request.specs, *more])
        return commands

    def _activation(self, folder: Path, program: str) -> str:
        if script := self._environment.activate:  # written by `setup`, for someone without conda
            moved = str(folder / os.path.relpath(script, self._records.prefix))
            return activation(replace(self._environment, activate=moved))[0][1]
        return self._line([program, "activate", str(folder)])

    def _line(self, words: Sequence[str]) -> str:
        return command_line(words, self._environment.on_windows)

    def _without_program(self, needs: Sequence[Need]) -> RepairBlocked:
        names, specs = ", ".join(need.title for need in needs), [spec for need in needs for spec in need.by_hand]
        if self._is_pixis:
            return self._for_pixi(names, specs, needs)
        command = self._line(["conda", "install", "--prefix", self._environment.prefix, *specs])
        cause = msg("{package} belongs to conda, and no conda, mamba or micromamba was found", package=names)
        refusal = self._refusal(cause, needs)
        refusal.commands = (command,)
        return refusal

    def _for_pixi(self, names: str, specs: Sequence[str], needs: Sequence[Need]) -> RepairBlocked:
        """Refuse, since pixi would not use a clone, and puts back what its lock file says."""
        owner = self._environment.owner
        manifest = owner.manifest if owner else "pixi.toml"
        table = "tool.pixi." if manifest.endswith("pyproject.toml") else ""
        where = ["--manifest-path", manifest] if owner else []
        command = self._line(["pixi", "add", *where, "--platform", platform_of(self._machine), *specs])
        text = msg(
            "{package} belongs to pixi, so nothing was changed: in {path}, put {line} under {table}, and then run "
            "“{command}”.",
            package=names,
            path=manifest,
            line=f'cuda = "{self._needs.driver_cuda}"',
            table=f"[{table}system-requirements]",
            command=command,
        )
        return RepairBlocked(text, [command], self._refusal(text, needs).instead)

    def _refusal(self, cause: Text, needs: Sequence[Need]) -> RepairBlocked:
        frameworks = [name for need in needs for name in need.frameworks]
        if instead := new_environments(self._machine, self._environment, frameworks):
            return suggest_new_environment(cause, instead)
        text = msg("{cause}, so nothing was changed: install it in a new environment instead.", cause=cause)
        return RepairBlocked(text)
