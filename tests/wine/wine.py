"""A Wine prefix with a display of its own, from its start to the end of its last process."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

LOCALES = {1252: "en_US", 936: "zh_CN", 950: "zh_TW"}
# No prompts for Mono and Gecko, no menu entries and no crash dialog. TensorFlow needs Microsoft's C runtime.
_OVERRIDES = "mscoree=;mshtml=;winemenubuilder.exe=d;winedbg.exe=d;ucrtbase=n,b;mscms=n"
_CERTIFICATES = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_LINUX_ONLY = ("PYTHON", "VIRTUAL_ENV", "CONDA", "LD_", "QT_", "XDG_", "LANG", "LC_", "WINE", "WAYLAND", "PYTEST_")
_LINUX_ONLY += ("PIP_FIND_LINKS", "SSL_CERT_DIR", "GPUENV_VENV", "TMPDIR", "SHELL")
# Linux puts about one heap in a thousand where Windows' shared data must go, and Wine then fails to start that process.
# Some containers forbid this setting.
_FIXED_ADDRESSES = ["setarch", "-R"] if subprocess.call("setarch -R true 2>/dev/null", shell=True) == 0 else []
_SILENT = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def windows_path(path):
    """Return the path as Wine shows it, with Linux's root as drive Z."""
    return "Z:" + str(path).replace("/", "\\")


class Wine:
    def __init__(self, folder, display, code_page):
        self.folder = folder
        self.drive_c = folder / "prefix/drive_c"
        self.environ = {name: value for name, value in os.environ.items() if not name.startswith(_LINUX_ONLY)}
        self.environ.update({name: windows_path(os.environ[name]) for name in _CERTIFICATES if name in os.environ})
        self.environ.update(WINEPREFIX=str(folder / "prefix"), WINEARCH="win64", WINEDEBUG="-all")
        self.environ.update(WINEDLLOVERRIDES=_OVERRIDES, DISPLAY=display, **_locale(folder, LOCALES[code_page]))

    def run(self, *command):
        """Run it with a pipe as its output, because Python can't start with a Linux file or terminal there."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        # Debian's `wine` is a script that asks for 32-bit Wine at each start.
        program = shutil.which("wine64", path="/usr/lib/wine") or "wine"
        with subprocess.Popen([*_FIXED_ADDRESSES, program, *command], env=self.environ, **pipes) as process:
            try:
                while output := process.stdout.read1():
                    sys.stdout.buffer.write(output)
                    sys.stdout.flush()
            except BaseException:
                process.kill()
                raise
        return process.returncode

    def run_quietly(self, *command, check=True):
        """Run it without any output, for commands that start lasting processes, which would hold a pipe open."""
        subprocess.run([*_FIXED_ADDRESSES, *command], env=self.environ, check=check, timeout=600, **_SILENT)


@contextlib.contextmanager
def running(folder, code_page):
    (folder / "prefix").mkdir(exist_ok=True)
    with _display() as display:
        wine = Wine(folder, display, code_page)
        wine.run_quietly("wineserver", "--kill", check=False)  # that of a run which was itself killed
        try:
            wine.run_quietly("wineserver", "--persistent")
            wine.run_quietly("wineboot", "--init")
            yield wine
        finally:
            wine.run_quietly("wineserver", "--kill", check=False)
            wine.run_quietly("wineserver", "--wait", check=False)


@contextlib.contextmanager
def _display():
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", "1366x768x24", "-nolisten", "tcp"]
    with subprocess.Popen(command, pass_fds=[writer], **_SILENT) as server:
        try:
            os.close(writer)
            with open(reader) as announced:
                yield f":{announced.readline().strip()}"
        finally:
            server.terminate()


def _locale(folder, name):
    """Wine takes its code pages from the locale's name alone, so C.UTF-8 under that name will do."""
    source = next(path for path in Path("/usr/lib/locale").iterdir() if path.name in ("C.utf8", "C.UTF-8"))
    shutil.copytree(source, folder / "locales" / f"{name}.UTF-8", dirs_exist_ok=True)
    return {"LOCPATH": str(folder / "locales"), "LC_ALL": f"{name}.UTF-8"}
