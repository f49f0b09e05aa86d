"""Lets an environment from conda-forge be used, and found, without conda."""

import contextlib
import os
import shlex
from pathlib import Path

from gpuenv_gui.host.files import rename
from gpuenv_gui.host.system import Host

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


def write_scripts(host: Host, prefix: Path) -> None:
    if host.system == "windows":
        (prefix / "Scripts").mkdir(exist_ok=True)
        (prefix / "Scripts/activate.bat").write_text(_BATCH, encoding="ascii")
        (prefix / "Scripts/Activate.ps1").write_text(_POWERSHELL, encoding="ascii")
    else:
        (prefix / "bin/activate").write_bytes(os.fsencode(_SH.format(scripts=shlex.quote(str(prefix / "bin")))))


def set_listed(host: Host, prefix: Path, listed: bool) -> None:
    """In conda's list of environments, which editors read too. It is no reason for a set-up to fail."""
    path, line = host.home / ".conda/environments.txt", os.fsencode(prefix)
    with contextlib.suppress(OSError):
        lines = path.read_bytes().splitlines() if path.exists() else []
        if (line in lines) != listed:
            kept = [*lines, line] if listed else [each for each in lines if each != line]
            path.parent.mkdir(exist_ok=True)
            draft = path.with_suffix(".gpuenv")
            draft.write_bytes(b"".join(each + os.linesep.encode() for each in kept))
            rename(draft, Path(os.path.realpath(path)))
