"""Installs a toolkit once its nvcc runs, tries it out, and points an environment at it in a way that can be undone."""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from gpuenv_gui.bundled import resource
from gpuenv_gui.download.downloader import bytes_to_fetch
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.preflight import first_shortage
from gpuenv_gui.install.stage import pth_running
from gpuenv_gui.install.toolkit.archives import Tree
from gpuenv_gui.install.toolkit.source import Source
from gpuenv_gui.install.toolkit.store import Store
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.record import encode
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import Receipt, Tie, ToolkitPlan, Trial
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.toolkits import CODE, PACKAGE, SETTINGS, STARTER, missing_from_own_toolkit, nvcc_in, read_tie

_TIME_LIMIT = 60
_REPORT_EVERY = 0.1
_LONG_TIME_LIMIT = 120
_TRIAL_SOURCE = """#include <cuda_runtime.h>
#include <cublas_v2.h>
#include <cmath>
__global__ void twice(float *values) { values[threadIdx.x] *= 2; }
"""
_HOOK_WORKS = "the tie works"
_TRY_HOOK = f"import sys; sys.modules[{PACKAGE!r}].use() and print({_HOOK_WORKS!r})"


def install(host: Host, store: Store, plan: ToolkitPlan, on_progress: OnProgress) -> Path:
    """Install the toolkit into the store, which must be locked, and return its folder."""
    assert plan.label is not None
    source = Source(host, plan.options, plan.environment.prefix)
    store.require_free(store.root_for(plan.label))
    require_space(host, store, source, plan)
    files = source.fetch(plan.archives, on_progress)
    draft = store.draft()
    _unpack(Tree(draft, plan.platform, host.cancel), plan, files, on_progress)
    _require_working(host, draft, plan)
    (draft / "version.json").unlink(missing_ok=True)
    with open(draft / "version.json", "x", encoding="ascii") as file:  # as NVIDIA's installers leave one
        json.dump({"cuda": {"name": "CUDA SDK", "version": plan.label}}, file)
    host.cancel.check()
    return store.publish(draft, Receipt(plan.label, {archive.component: archive.version for archive in plan.archives}))


def require_space(host: Host, store: Store, source: Source, plan: ToolkitPlan) -> None:
    downloads = sum(bytes_to_fetch(host, download) for download in source.downloads(plan.archives))
    if names := first_shortage([(store.folder, plan.disk_bytes), (host.download_folder, downloads)]):
        text = msg(
            "The disk that holds {path} has {free} free but needs about {needed}, so nothing was changed. The "
            "setting GPUENV_TOOLKITS can name a folder for toolkits on another disk.",
            **names,
        )
        raise Failure(text)


def _unpack(tree: Tree, plan: ToolkitPlan, files: Sequence[Path], on_progress: OnProgress) -> None:
    done, started, reported = 0, time.monotonic(), 0.0

    def on_position(position: int) -> None:
        nonlocal reported
        if time.monotonic() - reported > _REPORT_EVERY:
            reported = time.monotonic()
            speed = (done + position) / (reported - started) if reported - started > 1 else None
            on_progress(Progress("stage", done + position, plan.download_bytes, speed))

    for archive, file in zip(plan.archives, files, strict=True):
        tree.add(file, archive.component, on_position)
        done += archive.size
    tree.finish()


def _require_working(host: Host, root: Path, plan: ToolkitPlan) -> None:
    if part := missing_from_own_toolkit(host, root):
        raise Failure(
            msg("The archives of CUDA {cuda} hold no {file}, so nothing was changed.", cuda=plan.label, file=part)
        )
    outcome = host.run([nvcc_in(host, root) or "", "--version"], _TIME_LIMIT)
    if not outcome.ok:
        text = msg(
            "The new nvcc does not run on this computer, so nothing was changed: {problem}.", problem=outcome.problem
        )
        raise Failure(text)
    found = re.search(r"release (\d+\.\d+)", outcome.stdout)
    if not found or found[1] != plan.cuda:
        raise Failure(
            msg("The nvcc in these archives is not that of CUDA {cuda}, so nothing was changed.", cuda=plan.cuda)
        )


def try_compiling(host: Host, nvcc: str) -> Trial:
    """Compile a small kernel with the variables that a build would have. A failure is most often the compiler's."""
    windows = host.system == "windows"
    named = None if windows else host.environ.get("CC")  # PyTorch passes this on to nvcc
    if not (named or host.environ.get("NVCC_CCBIN") or host.which("cl" if windows else "gcc")):
        return Trial("skipped", msg("nvcc runs. It was not asked to compile, since no C++ compiler is on PATH."))
    try:
        with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as folder:
            source, product = Path(folder, "trial.cu"), Path(folder, "trial.o")
            source.write_text(_TRIAL_SOURCE, encoding="ascii")
            command = [nvcc, *(["-ccbin", named] if named else []), "-c", str(source), "-o", str(product)]
            outcome = host.run(command, _LONG_TIME_LIMIT)
            if outcome.ok and os.path.isfile(product):
                return Trial("passed", msg("nvcc compiled a small test kernel."))
    except OSError as error:
        return Trial("skipped", msg("nvcc runs. It was not asked to compile ({cause}).", cause=error.strerror))
    complaint = re.search(r"^.*\b(error|fatal)\b.*", f"{outcome.stderr}\n{outcome.stdout}", re.MULTILINE)
    cause = complaint[0].strip()[:400] if complaint else outcome.problem
    return Trial("failed", msg("nvcc could not compile a small test kernel: {cause}", cause=cause))


def tie(host: Host, python: str, root: str, verify: Callable[[], None]) -> None:
    """Add the start-up hook that points builds at `root`. `verify` raises to have it reversed."""
    # Probed again: a package that was installed during the download is no reason to stop.
    environment = probe_packages(host, python)
    if environment.not_checked:
        raise Failure(environment.why_not_checked)

    def verify_all() -> None:
        _require_effect(host, python)
        verify()

    if read_tie(environment.site) == Tie(root):  # only the toolkit was missing
        verify_all()
        return
    files = {
        STARTER: pth_running(f"import {PACKAGE}"),
        CODE: resource("scripts", "toolkit_tie.py").read_bytes(),
        SETTINGS: encode(Tie(root)),
    }
    carry_out(host, Plan(environment), lambda _: None, verify_all, files)


def _require_effect(host: Host, python: str) -> None:
    outcome = host.run([python, "-I", "-B", "-c", _TRY_HOOK], _LONG_TIME_LIMIT)
    if _HOOK_WORKS not in outcome.stdout:
        text = msg(
            "{python} does not run the start-up file that would point it at the toolkit, so nothing was changed. An "
            "embedded Python needs the line “import site” in its ._pth file.",
            python=python,
        )
        raise Failure(text)
