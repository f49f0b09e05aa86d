"""Fills a folder from conda-forge, with the user's conda or a fetched micromamba, and makes it usable without either.

conda chooses the packages and links them; the download between is ours.
"""

import contextlib
import os
import re
import shlex
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gpuenv_gui.download.downloader import download_files
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.host.files import rename
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.copying import link_or_copy
from gpuenv_gui.install.conda.program import SECONDS_TO_LINK, SECONDS_TO_SOLVE, Answer, link_packages, run_conda
from gpuenv_gui.install.preflight import require_space
from gpuenv_gui.knowledge.mirrors import CONDA_FORGE
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import Failure, IndexFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import release
from gpuenv_gui.plan.described import is_arm
from gpuenv_gui.probe import conda

# Its earlier solver takes many minutes over conda-forge.
_OLDEST_CONDA = (23, 10)
_ROOM_PER_BYTE = 4  # the archive and what it unpacks to
# conda adds these to every Python unasked. A wheel could not replace them, and many projects pin them.
_LEFT_TO_WHEELS = ("pip", "setuptools", "wheel", "packaging")
_Package = dict[str, Any]
# Each names this program on its first line, which is how a check tells it from conda's own.
_SH = """# Written by gpuenv. Use it with "source", and leave with "deactivate".
command -v deactivate >/dev/null 2>&1 && deactivate 2>/dev/null
_GPUENV_PATH="$PATH" _GPUENV_PS1="${{PS1-}}"
deactivate() {{ PATH="$_GPUENV_PATH" PS1="$_GPUENV_PS1"; unset -f deactivate; hash -r 2>/dev/null; }}
export PATH={scripts}:"$PATH"
PS1="(gpuenv) ${{PS1-}}"
hash -r 2>/dev/null
"""
_BATCH = """@rem Written by gpuenv.
@for %%i in ("%~dp0..") do @set "PATH=%%~fi;%%~fi\\Library\\bin;%%~fi\\Scripts;%PATH%"
@set "PROMPT=(gpuenv) $P$G"
"""
_POWERSHELL = """# Written by gpuenv.
$top = Split-Path -Parent $PSScriptRoot
$env:PATH = "$top;$top\\Library\\bin;$top\\Scripts;$env:PATH"
"""
# An editor or a notebook starts python.exe without activating anything, and CUDA's DLLs are looked for on PATH.
LIBRARIES_ON_PATH = {
    "gpuenv-conda-path.pth": b"import os, sys; os.environ['PATH'] = os.pathsep.join("
    b"[os.path.join(sys.prefix, 'Library', 'bin'), os.environ.get('PATH', '')])\n"
}


def users_conda(host: Host) -> str | None:
    for root in conda.roots(host):
        records = (re.fullmatch(r"conda-(\d[^-]*)-.*\.json", child.name) for child in children(root / "conda-meta"))
        program = root / ("Scripts/conda.exe" if host.system == "windows" else "bin/conda")
        if any(found and release(found[1]) >= _OLDEST_CONDA for found in records) and os.path.isfile(program):
            return str(program)
    # Not a batch file, whose arguments the command prompt would interpret.
    found = map(host.which, filter(None, (host.environ.get("MAMBA_EXE"), "micromamba")))
    return next((path for path in found if path and not path.lower().endswith((".bat", ".cmd"))), None)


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
    row = next(row for row in table("micromamba") if row["platform"] == platform_of(machine))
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


class _BrokenProgram(Failure):
    """The program gave no answer of the kind that conda gives."""


class CondaForge:
    def __init__(
        self, host: Host, machine: Machine, sources: Sources, prefix: Path, work: Path, on_progress: OnProgress
    ) -> None:
        self._host, self._machine, self._sources, self._on_progress = host, machine, sources, on_progress
        self._prefix, self._work = prefix, work / "conda"
        self._cache = self._work / "pkgs"
        self._shown = without_credentials(sources.conda_mirror or CONDA_FORGE)

    def install(self, specs: Sequence[str], program: str | None) -> str:
        """Install the packages, and return the program that did it. A broken one of the user's is passed over."""
        self._cache.mkdir(parents=True)
        # Both refuse to create an environment in a folder that holds anything, and both take this for an empty one.
        (self._prefix / "conda-meta").mkdir()
        (self._prefix / "conda-meta/history").touch()
        if program:
            try:
                packages = self._solve(program, specs)
            except _BrokenProgram as broken:
                self._on_progress(Progress("create", note=broken.text))
                program = None
        if not program:
            program = fetch_micromamba(self._host, self._machine, self._sources, self._work, self._on_progress)
            packages = self._solve(program, specs)
        self._download(packages)
        self._link(program, packages)
        return program

    def _solve(self, program: str, specs: Sequence[str]) -> list[_Package]:
        self._on_progress(Progress("create", note=msg("Asking {channel} for its packages", channel=self._shown)))
        # By its name, so that a mirror in the user's .condarc counts.
        channel = self._shown if self._sources.conda_mirror else "conda-forge"
        words = ["--dry-run", "--no-pin", "--override-channels", "--channel", channel, *specs]
        answer = self._run(program, words, SECONDS_TO_SOLVE)
        outcome = answer.outcome
        if outcome.ok and (listed := answer.fields.get("actions", {}).get("FETCH")):
            return [package for package in listed if package["name"] not in _LEFT_TO_WHEELS]
        if not answer.fields or outcome.ok:
            raise _BrokenProgram(msg("{program} does not work: {why}.", program=program, why=outcome.problem))
        text = msg(
            "{channel} could not supply {packages} ({cause}), so nothing was changed.",
            channel=self._shown,
            packages=", ".join(specs),
            cause=answer.cause,
        )
        raise IndexFailure(text, "conda")

    def _download(self, packages: list[_Package]) -> None:
        require_space([(self._prefix, _ROOM_PER_BYTE * sum(package["size"] for package in packages))])
        files = []
        for package in packages:
            sha256, title = package.get("sha256") or None, f"{package['name']} {package['version']}"
            files.append(Download(package["url"], package["fn"], sha256, package["size"], "conda", title))
        for path in download_files(self._host, files, self._sources, self._on_progress):
            link_or_copy(path, self._cache / path.name)

    def _link(self, program: str, packages: list[_Package]) -> None:
        self._on_progress(Progress("create", note=msg("Unpacking conda-forge's packages")))
        listing = link_packages(self._cache, [(package["url"], package.get("md5")) for package in packages])
        answer = self._run(program, ["--offline", *listing], SECONDS_TO_LINK)
        if not answer.outcome.ok:
            raise Failure(msg("conda-forge's packages could not be installed ({cause}).", cause=answer.cause))

    def _run(self, program: str, words: Sequence[str], seconds: float) -> Answer:
        own = {
            # A cache of our own: a kill must not damage the user's, and links into it die with the work folder.
            "CONDA_PKGS_DIRS": str(self._cache),
            "MAMBA_ROOT_PREFIX": str(self._work),
            "CONDA_SUBDIR": platform_of(self._machine),
        }
        command = [program, "install", "--json", "--yes", "--prefix", str(self._prefix), *words]
        return run_conda(self._host, self._sources, command, seconds, own)


def write_activation_scripts(host: Host, prefix: Path) -> None:
    if host.system == "windows":
        (prefix / "Scripts").mkdir(exist_ok=True)
        (prefix / "Scripts/activate.bat").write_text(_BATCH, encoding="ascii")
        (prefix / "Scripts/Activate.ps1").write_text(_POWERSHELL, encoding="ascii")
    else:
        (prefix / "bin/activate").write_bytes(os.fsencode(_SH.format(scripts=shlex.quote(str(prefix / "bin")))))


def set_listed(host: Host, prefix: Path, listed: bool) -> None:
    """Add the environment to conda's list, which editors read too, or take it off. A failure is ignored."""
    path, line = host.home / ".conda/environments.txt", os.fsencode(prefix)
    with contextlib.suppress(OSError):
        lines = path.read_bytes().splitlines() if path.exists() else []
        if (line in lines) != listed:
            kept = [*lines, line] if listed else [other for other in lines if other != line]
            path.parent.mkdir(exist_ok=True)
            draft = path.with_suffix(".gpuenv")
            draft.write_bytes(b"".join(other + os.linesep.encode() for other in kept))
            rename(draft, Path(os.path.realpath(path)))
