"""The program that installs from conda-forge: the user's own, or a micromamba that is fetched for the purpose."""

import os
import re
import shutil
import tarfile
from pathlib import Path

from gpuenv_gui.download.downloader import download_files
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.knowledge.mirrors import CONDA_FORGE
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.progress import OnProgress
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.plan.described import is_arm
from gpuenv_gui.probe import conda

# Its earlier solver takes many minutes over conda-forge.
_OLDEST_CONDA = (23, 10)


def users_conda(host: Host) -> str | None:
    for root in conda.roots(host):
        records = (re.fullmatch(r"conda-(\d[^-]*)-.*\.json", child.name) for child in children(root / "conda-meta"))
        program = root / ("Scripts/conda.exe" if host.system == "windows" else "bin/conda")
        if any(found and release(found[1]) >= _OLDEST_CONDA for found in records) and os.path.isfile(program):
            return str(program)
    # Not a batch file, whose arguments the command prompt would interpret.
    found = map(host.which, filter(None, (host.environ.get("MAMBA_EXE"), "micromamba")))
    return next((each for each in found if each and not each.lower().endswith((".bat", ".cmd"))), None)


def platform_of(machine: Machine) -> str:
    if machine.os == "windows":
        return "win-64"
    return "linux-aarch64" if is_arm(machine) else "linux-64"


def fetch_micromamba(host: Host, machine: Machine, sources: Sources, folder: Path, on_progress: OnProgress) -> str:
    if machine.windows and machine.windows.has_visual_cpp is False:
        text = msg(
            "Microsoft's Visual C++ runtime is needed first, by micromamba and by the frameworks: install it from "
            "aka.ms/vs/17/release/vc_redist.x64.exe, and try again."
        )
        raise Failure(text)
    row = next(each for each in table("micromamba") if each["platform"] == platform_of(machine))
    url = f"{(sources.conda_mirror or CONDA_FORGE).rstrip('/')}/{row['platform']}/{row['file']}"
    file = Download(url, row["file"], row["sha256"], int(row["size"]), "conda", "micromamba")
    [archive] = download_files(host, [file], sources, on_progress)
    program = folder / os.path.basename(row["program"])
    with tarfile.open(archive) as opened, open(program, "wb") as target:
        packed = opened.extractfile(row["program"])
        assert packed is not None  # the checksum has matched
        shutil.copyfileobj(packed, target)
    program.chmod(0o755)
    return str(program)
