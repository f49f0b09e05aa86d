"""Imports installed packages in child processes, which are kept offline and write nothing into the environment."""

import json
import math
import os
import queue
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec
from packaging.utils import canonicalize_name

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest.child import FRAMEWORK_TIME_LIMIT, Ending, run_checks
from gpuenv_gui.gputest.package_steps import request_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer
from gpuenv_gui.model.dependents import Dependencies
from gpuenv_gui.model.imports import Imported, ImportStatus
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, verbatim
from gpuenv_gui.probe.modules import lacks_bytecode, modules_of
from gpuenv_gui.probe.terminal import activated

TIME_LIMIT: float = FRAMEWORK_TIME_LIMIT  # for each module
_MOST_BATCHES = 12  # more modules than this share processes, since each process imports the framework anew
_MOST_AT_ONCE = 4


class _Job(Record, frozen=True):
    package: str
    module: str
    frameworks: tuple[str, ...] = ()  # imported first
    binaries: tuple[str, ...] = ()  # that must load too, even if the package would swallow their failure
    preloaded: tuple[str, ...] = ()  # libraries that its own code loads by their paths
    libraries: tuple[str, ...] = ()  # that its native code asks for by name, perhaps only when it first computes


class _Request(Record, frozen=True):
    """What resources/scripts/import_test.py reads."""

    jobs: Sequence[_Job]
    protected: Sequence[str]
    keeps_bytecode: bool


class _Result(NamedTuple):
    job: _Job
    status: ImportStatus
    cause: Text | None = None


def import_packages(
    host: Host, environment: Environment, names: Iterable[str], on_progress: OnProgress = lambda _: None
) -> dict[str, Imported]:
    """Import these distributions, and return the outcomes by normalised name. This runs their code.

    The environment is a fresh one from `probe_environment`, whose GPU packages say which binaries must load.
    """
    wanted: list[str] = list(dict.fromkeys(map(canonicalize_name, names)))
    jobs = [job for name in wanted for job in _jobs_for(environment, name)]
    results: list[_Result] = []
    for result in _run_all(host, environment, jobs, on_progress) if jobs else ():
        results.append(result)
        on_progress(Progress("import", len(results), len(jobs)))
    return {
        name: _outcome(environment, name, [result for result in results if result.job.package == name])
        for name in wanted
    }


def _jobs_for(environment: Environment, name: str) -> list[_Job]:
    installed = environment.distribution(name)
    if installed is None:
        return []
    if frameworks := [framework for framework in environment.frameworks if framework.distribution == name]:
        return [_Job(name, framework.name) for framework in frameworks]
    package = next((package for package in environment.packages if package.distribution == name), None)
    request = request_for(environment, package) if package else None
    if not (package and request and request.module):
        return [_Job(name, module) for module in modules_of(installed)]
    # Only the binary that asks for a library can find it by its own RPATH.
    by_name = (library.name for library in package.libraries if library.found_by not in ("RPATH", "RUNPATH"))
    return [_Job(name, request.module, request.frameworks, request.binaries, request.preloaded, tuple(by_name))]


def _outcome(environment: Environment, name: str, results: list[_Result]) -> Imported:
    if environment.distribution(name) is None:
        return Imported(name, "failed", msg("it is not installed"))
    if not results:
        return Imported(name, "untried", msg("it has nothing to import"))
    results.sort(key=lambda result: result.job.module)
    worst = max(results, key=lambda result: get_args(ImportStatus).index(result.status))
    modules = {result.job.module: result.status for result in results}
    return Imported(name, worst.status, worst.cause, modules, any(result.job.binaries for result in results))


def _batches(environment: Environment, jobs: list[_Job]) -> list[list[_Job]]:
    """Share the modules out among processes. A GPU package has its own, so that no other supplies its libraries."""
    gpu_users = {user.distribution for user in environment.gpu_users}
    others = [job for job in jobs if job.package not in gpu_users]
    size = math.ceil(len(others) / _MOST_BATCHES) or 1
    if size > 1:
        # A package comes before those that need it, since they may patch it until it loads.
        dependencies = Dependencies(environment)
        others.sort(key=lambda job: len(dependencies.of(job.package)))
    shared = [others[start : start + size] for start in range(0, len(others), size)]
    return [*([job] for job in jobs if job.package in gpu_users), *shared]


def _run_all(host: Host, environment: Environment, jobs: list[_Job], on_progress: OnProgress) -> Iterator[_Result]:
    """Yield each module's result as it comes, on the caller's thread."""
    on_progress(Progress("import", 0, len(jobs)))
    host = _as_for_a_program(host, environment)
    # Windows commits memory for all of CUDA's libraries as they load, and several processes exhaust the page file.
    at_once = 1 if host.system == "windows" else min(_MOST_AT_ONCE, os.cpu_count() or 1)
    arrivals: queue.SimpleQueue[_Result | None] = queue.SimpleQueue()
    with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as folder:
        pool = ThreadPoolExecutor(at_once)
        try:
            runs = []
            for number, batch in enumerate(_batches(environment, jobs)):
                runs.append(pool.submit(_run, host, environment, batch, Path(folder, f"{number}.json"), arrivals.put))
                runs[-1].add_done_callback(lambda _: arrivals.put(None))
            for _ in runs:
                yield from _until_none(arrivals)
            for run in runs:
                run.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _until_none(arrivals: "queue.SimpleQueue[_Result | None]") -> Iterator[_Result]:
    while True:
        try:
            result = arrivals.get(timeout=0.2)  # on Windows, Ctrl+C does not end a wait without a limit
        except queue.Empty:
            continue
        if result is None:
            return
        yield result


def _as_for_a_program(host: Host, environment: Environment) -> Host:
    """Return the host with the environment activated, and without the current folder on PYTHONPATH."""
    host = activated(host, environment.prefix)
    python_path = os.pathsep.join(filter(os.path.isabs, host.search_path("PYTHONPATH")))
    return host.with_variables({**host.environ, "PYTHONPATH": python_path}, ())


def _run(host: Host, environment: Environment, jobs: list[_Job], file: Path, report: Callable[[_Result], None]) -> None:
    """Report on each job. One that fails after others is tried again as the first, since they may be the cause."""
    while jobs:
        ending = _run_process(host, environment, jobs, file, report)
        if ending.check is None:
            return
        stage, number = ending.check.split()
        if number == "0":
            report(_failure(jobs[0], stage, ending))
        jobs = jobs[max(int(number), 1) :]


def _run_process(
    host: Host, environment: Environment, jobs: list[_Job], file: Path, report: Callable[[_Result], None]
) -> Ending:
    def on_answer(answer: Answer) -> None:
        stage, number = answer["check"].split()
        if stage == "binaries":
            report(_Result(jobs[int(number)], "loaded"))

    # Packages may keep their settings in the home folder, even where a Python is installed straight into it.
    protected = [folder for folder in (environment.prefix, environment.site) if not host.home.is_relative_to(folder)]
    request = _Request(jobs, protected, lacks_bytecode(environment))
    file.write_text(json.dumps(msgspec.to_builtins(request)), encoding="ascii")
    command = [environment.python, "-B", str(resource("scripts", "import_test.py")), str(file)]
    checks = (f"{stage} {number}" for number in range(len(jobs)) for stage in ("import", "binaries"))
    return run_checks(host, command, dict.fromkeys(checks, TIME_LIMIT), on_answer)


def _failure(job: _Job, stage: str, ending: Ending) -> _Result:
    error, message = ending.answer.get("error"), " ".join(ending.answer.get("message", "").split())[:400]
    if error == "Offline":
        return _Result(job, "untried", msg("it needs the network in order to load"))
    if error == "ReadOnly":
        return _Result(job, "untried", msg("it writes into the environment as it loads"))
    cause = verbatim(f"{error}: {message}".removesuffix(": ").rstrip(".")) if error else ending.outcome.problem
    if stage == "import":
        return _Result(job, "failed", cause)
    return _Result(job, "partly", msg("its GPU part did not load ({cause})", cause=cause))
