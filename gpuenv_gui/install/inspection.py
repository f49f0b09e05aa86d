"""Judges a release of a GPU package from its wheel, as the check would once it was installed. None of it is run."""

import tempfile
import zipfile
import zlib
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.download.downloader import download
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.gpu_packages import probe_gpu_packages
from gpuenv_gui.probe.packages import read_distributions

_MOST_UNPACKED = 8_000_000_000


def inspect(host: Host, environment: Environment, wheel: Wheel, sources: Sources) -> Environment:
    """Return the environment with this release in the place of the installed one.

    The wheel stays in the download cache, where the repair finds it.
    """
    [path] = download(host, [wheel], sources, lambda _: None)
    host.download_folder.mkdir(parents=True, exist_ok=True)
    # Beside the downloads, since the system's temporary folder may be held in memory.
    with tempfile.TemporaryDirectory(dir=host.download_folder, ignore_cleanup_errors=True) as folder:
        _unpack(host, path, Path(folder))
        unpacked = read_distributions([str(Path(folder).resolve())])[0]
        others = (installed for installed in environment.distributions if installed.name != wheel.name)
        after = replace(environment, distributions=(*others, *unpacked))
        return replace(after, packages=probe_gpu_packages(host, replace(after, hooks=())))


def _unpack(host: Host, wheel: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            if sum(entry.file_size for entry in archive.infolist()) <= _MOST_UNPACKED:
                for entry in archive.infolist():
                    host.cancel.check()
                    archive.extract(entry, folder)
    except (zipfile.BadZipFile, zlib.error, NotImplementedError, EOFError) as error:
        text = msg("The downloads could not be unpacked ({cause}), so nothing was changed.", cause=error)
        raise Failure(text) from None
