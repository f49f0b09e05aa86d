"""A computer of the test's own: its system folders, home, variables and environments."""

import contextlib
import hashlib
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import venv
from pathlib import Path
from typing import NamedTuple

from gpuenv_gui.cli.main import main
from gpuenv_gui.host.system import Host
from tests.support import mingw, standin, windows_processes
from tests.support.platforms import EXE, WINDOWS
from tests.support.wheels import compiler_script, unpack

if WINDOWS:
    from tests.support.registry import OwnRegistry

PROJECT = Path(__file__).parents[2]
FORMATS = PROJECT / "tests/formats"
_WINDOWS_NEEDS = ("SYSTEMROOT", "SYSTEMDRIVE", "COMSPEC", "PATHEXT", "PROCESSOR_", "WINE")
_KILL_AT_RENAME = """
import itertools, os
count, replace = itertools.count(1), os.replace
def dying(source, target):
    if ".gpuenv" in f"{source}{target}" and next(count) == %d:
        os.kill(os.getpid(), 9)
    replace(source, target)
os.replace = dying
"""


class Run(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def codes(self, *severities):
        return [
            finding["code"]
            for finding in self.json["findings"]
            if finding["severity"] in (severities or ("error", "warning"))
        ]

    def finding(self, code):
        return next(finding for finding in self.json["findings"] if finding["code"] == code)

    def libraries(self, framework="tensorflow"):
        return {
            library["name"]: library
            for library in self.json["environments"][0]["libraries"]
            if library["framework"] == framework
        }


class Environment:
    def __init__(self, prefix):
        self.prefix = prefix
        self.scripts = prefix / ("Scripts" if WINDOWS else "bin")
        self.python = str(self.scripts / f"python{EXE}")
        self.site = next(prefix.glob("Lib/site-packages" if WINDOWS else "lib/python*/site-packages")).resolve()

    def install(self, *wheels):
        for wheel in wheels:
            unpack(wheel, self.site)
        return self

    def contents(self):
        """Every path with its mode, and its bytes or link target."""
        found = {}
        for parent, folders, files in os.walk(self.prefix):
            for path in (Path(parent, name) for name in folders + files):
                content = os.readlink(path) if path.is_symlink() else digest(path) if path.is_file() else None
                found[str(path.relative_to(self.prefix))] = (path.lstat().st_mode, content)
        return found


class Computer:
    def __init__(self, folder, driver):
        self.folder = folder
        self.root, self.home, self.bin = folder / "root", folder / "home", folder / "bin"
        for made in (self.root / "sys/bus/pci/devices", self.home, self.bin):
            made.mkdir(parents=True)
        self.driver = driver
        self.recording = None
        self.environ = {"PATH": str(self.bin), "HOME": str(self.home), "GPUENV_HOME": str(folder / "state")}
        self.environ["LANGUAGE"] = "en"  # whatever Windows' own is
        self.environ["UV_HTTP_RETRIES"] = "0"  # uv would spend ten seconds on a closed port
        self.environ["PIP_RETRIES"] = "2"  # and a download fifteen
        # A build that the test's own index lacks is looked for on its maker's, which no test may reach.
        self.environ.update(HTTPS_PROXY=closed_port_url().removesuffix("/simple"), NO_PROXY="127.0.0.1,localhost")
        self.registry = OwnRegistry() if WINDOWS else None
        if WINDOWS:
            self._install_windows()
        self.play()

    def _install_windows(self):
        """The loader knows only the real System32, so this one is also on PATH, where the real one is too."""
        self.system32 = self.root / "Windows/System32"
        folders = {
            "WINDIR": self.system32.parent,
            "PROGRAMFILES": self.root / "Program Files",
            "PROGRAMDATA": self.root / "ProgramData",
            "USERPROFILE": self.home,
            "APPDATA": self.home / "AppData/Roaming",
            "LOCALAPPDATA": self.home / "AppData/Local",
            "TEMP": self.folder / "temp",
            "TMP": self.folder / "temp",
        }
        for folder in (self.system32, *folders.values()):
            folder.mkdir(parents=True, exist_ok=True)
        self.environ.update({name: str(folder) for name, folder in folders.items()})
        self.environ.update({name: value for name, value in os.environ.items() if name.startswith(_WINDOWS_NEEDS)})
        self.environ["PATH"] = f"{self.system32};{self.bin}"
        self.install_driver(self.driver)
        for name in ("msvcp140.dll", "msvcp140_1.dll", "vcruntime140.dll", "vcruntime140_1.dll"):
            self.write(self.system32 / name, mingw.dll(name, version="14.44.35211.0"))

    def install_driver(self, built):
        self.driver = built
        for name in (standin.CUDA, standin.NVML) if WINDOWS else ():
            shutil.copy(built / name, self.system32)
        self.play()

    def play(self, **script):
        self.environ.update(standin.playing(self.driver, **script))

    def remove_driver(self, *sonames):
        """An empty file stops the loader's search, so this also holds where a real driver is installed."""
        for soname in sonames or (standin.CUDA, standin.NVML):
            if WINDOWS:
                (self.system32 / soname).unlink()
            else:
                self.write(self.folder / "no-driver" / soname, "")
        self.search_first(self.folder / "no-driver")

    def search_first(self, folder):
        variable = "PATH" if WINDOWS else "LD_LIBRARY_PATH"
        self.environ[variable] = f"{folder}{os.pathsep}{self.environ[variable]}"

    def cache_libraries(self, folder):
        """Gives the computer an ld.so.cache of this folder, and of the real machine's C library."""
        (self.root / "etc").mkdir(exist_ok=True)
        real = next(line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if "/libc.so" in line)
        for name in ("libc.so.6", "libdl.so.2"):
            if not (folder / name).exists():
                (folder / name).symlink_to(Path(real).with_name(name))
        listed = self.write(self.root / "etc/ld.so.conf", str(folder))
        command = ["/sbin/ldconfig", "-X", "-i", "-f", listed, "-C", self.root / "etc/ld.so.cache"]
        subprocess.run(command, check=True, capture_output=True)

    def plug_in(self, vendor, device, kind=0x030000, driver=None):
        if WINDOWS:
            driver = "nvlddmkm" if vendor == 0x10DE and (self.system32 / standin.CUDA).exists() else None
            self.registry.plug_in(vendor, device, "Video Controller", service=driver, kind=f"{kind >> 8:04x}")
            return
        devices = self.root / "sys/bus/pci/devices"
        slot = devices / f"0000:{len(list(devices.iterdir())):02x}:00.0"
        for name, value in (("vendor", vendor), ("device", device), ("class", kind)):
            self.write(slot / name, f"{value:#06x}\n")
        if driver:
            (slot / "driver").symlink_to(f"../../drivers/{driver}")

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        path.chmod(0o755)
        return path

    def program(self, path, out="", err="", code=0):
        """One that prints, then ends with this exit code or, given "crash", crashes. On Windows it is path.exe."""
        if WINDOWS:
            data = mingw.printing(out, err, 0xC0000005 if code == "crash" else code)
            return self.write(path.with_name(f"{path.name}.exe"), data)
        out, err = ("".join(f"\\{byte:03o}" for byte in mingw.as_bytes(stream)) for stream in (out, err))
        end = "kill -9 $$" if code == "crash" else f"exit {code}"
        return self.write(path, f"#!/bin/sh\nprintf '{out}'; printf '{err}' >&2; {end}\n")

    def compiler(self, path, release):
        """As in a real one, the text that it prints can be read from its file."""
        if not WINDOWS:
            return self.write(path, compiler_script(release))
        return self.program(path, f"Cuda compilation tools, release {release}, V{release}.82\n")

    def environment(self, *wheels, name="project/.venv", python=None):
        if python:
            subprocess.run([python, "-m", "venv", "--without-pip", self.home / name], check=True)
        else:
            venv.create(self.home / name, symlinks=not WINDOWS)
        return Environment(self.home / name).install(*wheels)

    def host(self):
        return Host(self.environ, self.root, registry=self.registry)

    def gpuenv(self, *arguments):
        out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", newline="\n") for _ in range(2))
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main([str(argument) for argument in arguments], self.host())
        run = Run(code, *(stream.detach().getvalue().decode() for stream in (out, err)))
        assert "an error of its own" not in run.out + run.err, run
        if self.recording:
            self.recording.add(arguments, run)
        return run

    def on(self, environment, command, *arguments):
        return self.gpuenv(command, "--python", environment.python, "--json", *arguments)

    def command(self, *arguments, before=""):
        """For running gpuenv as a process of its own, after the code in `before`."""
        registry = self.registry and f"Registry({self.registry.root!r})"
        code = (
            f"import pathlib, sys; sys.path.insert(0, {str(PROJECT)!r})\n{before}\n"
            "from gpuenv_gui.cli.main import main; from gpuenv_gui.host.system import Host\n"
            "from gpuenv_gui.host.registry import Registry\n"
            f"sys.exit(main(sys.argv[1:], Host(root=pathlib.Path({str(self.root)!r}), registry={registry})))"
        )
        return [sys.executable, "-c", code, *map(str, arguments)]

    def run(self, command):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
        done = subprocess.run(command, env=self.environ, **streams)
        return Run(done.returncode, done.stdout, done.stderr)

    def killed_at_rename(self, number, command, environment):
        arguments = (command, "--yes", "--python", environment.python)
        assert self.run(self.command(*arguments, before=_KILL_AT_RENAME % number)).code == (9 if WINDOWS else -9)

    def ask_tensorflow(self, environment, expression):
        code = f"import json, os, tensorflow as tf; print(); print(json.dumps({expression}))"
        done = self.run([environment.python, "-B", "-c", code])
        assert done.code == 0, done.err
        return json.loads(done.out.splitlines()[-1])


def without_privileges(command):
    """Root ignores file permissions unless it gives up the right to."""
    capabilities = "-dac_override,-dac_read_search"
    return (
        ["/usr/bin/setpriv", f"--bounding-set={capabilities}", f"--inh-caps={capabilities}", *command]
        if not WINDOWS and os.geteuid() == 0
        else command
    )


def processes_with(computer):
    """Running processes that have this computer's variables."""
    if WINDOWS:
        return windows_processes.with_variable(f"HOME={computer.home}")
    found = []
    for environ in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if os.fsencode(f"HOME={computer.home}") in environ.read_bytes().split(b"\0"):
                found.append(environ.parent.name)
    return found


def closed_port_url():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{unused.getsockname()[1]}/simple"


def digest(path):
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def steps(run):
    return [step["title"] for step in run.json["steps"]]
