"""Downloads a toolkit, unpacks it out of sight, and puts it in place once its nvcc runs."""

import json
import re
import time
from collections.abc import Sequence
from pathlib import Path

from gpuenv_gui.download.downloader import bytes_to_fetch
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.preflight import first_shortage
from gpuenv_gui.install.toolkit.source import Source
from gpuenv_gui.install.toolkit.store import Store
from gpuenv_gui.install.toolkit.tree import Tree
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import Receipt, ToolkitPlan
from gpuenv_gui.probe.toolkit_files import missing_from_ours, nvcc_in

_TIME_LIMIT = 60
_REPORT_EVERY = 0.1


def install(host: Host, store: Store, plan: ToolkitPlan, on_progress: OnProgress) -> Path:
    """The store must be locked."""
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
    if part := missing_from_ours(host, root):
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
