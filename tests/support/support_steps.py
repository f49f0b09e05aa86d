"""Described machines as reports, a stranger's strings, and real shells to paste into."""

import json
import random
import subprocess
import sys

from msgspec.structs import replace

from gpuenv_gui.model.machine import ApiStatus, Driver, Gpu, Machine
from gpuenv_gui.model.report import HOME, Report
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework, Library, Snapshot
from gpuenv_gui.report.file import dumps
from tests.support.computer import Run
from tests.support.platforms import WINDOWS

OK = ApiStatus("ok")
LINUX = Machine(
    "linux",
    (Gpu("NVIDIA GeForce RTX 3090", "nvml", "8.6", 24 << 30),),
    Driver("560.35.03", "12.6", "nvml", "560.35.03", OK, OK, 1),
)
ON_WINDOWS = replace(LINUX, os="windows", driver=Driver("560.94", "12.6", "nvml", "560.94", OK, OK, 1))
NO_DRIVER = Driver(nvml=ApiStatus("absent"), cuda_api=ApiStatus("absent"))
CUDNN = Library("libcudnn.so.9", "cudnn", "found", "/opt/libcudnn.so.9", "system", "9.5.1")
TORCH = Framework("torch", "2.7.1+cu126", "torch", "", True, "12.6", "9.5.1", ("sm_86",), (CUDNN,))
CPU_TORCH = Framework("torch", "2.7.1+cpu", "torch", "", False)
# Each would start `planted`, or become an option or another word, in some shell.
TRICKS = (
    *("$(planted)", "`planted`", "; planted #", "& planted &", "| planted", "\nplanted\n", "\rplanted", "> planted"),
    *("' ; planted ; '", '" & planted & "', "\u201d; planted; \u201c", "\u2019; planted; \u2018", "\u201e$(planted)"),
    *("%OS%", "!OS!", "^", "^&planted", "$env:OS", "${OS}", "$OS", "(planted)", "@(planted)", "{planted}", "\\", "'"),
    *(" --planted", "--index-url=https://planted.invalid", " @ https://planted.invalid/x.whl", "--%", "*", "~", "#"),
    *(" ", ",", "=", "[a]", "王 小明", "é", "\u2028planted", "\x1b[2J", "\u202e", "<user>", "<host>", "<home>"),
)
_ECHO = "import json, sys; print(json.dumps(sys.argv[1:]))"


def environment(*frameworks, name="env", windows=False, packages=(), **fields):
    prefix = f"{HOME}\\{name}" if windows else f"{HOME}/{name}"
    python, site = (r"\Scripts\python.exe", r"\Lib\site-packages") if windows else ("/bin/python", "/lib/site-packages")
    site = prefix + site
    own = [Distribution(framework.distribution, framework.version, site, "") for framework in frameworks]
    made = Environment(
        prefix + python,
        prefix,
        "3.10.14",
        "venv",
        site,
        markers={"sys_platform": "win32" if windows else "linux"},
        distributions=(
            *own,
            *(Distribution(name, version, site, "", tuple(rest)) for name, version, *rest in packages),
        ),
        frameworks=tuple(replace(framework, site=site) for framework in frameworks),
    )
    return replace(made, **fields)


def report_of(machine, *environments, **fields):
    program = rf"{HOME}\tools\gpuenv.exe" if machine.os == "windows" else f"{HOME}/tools/gpuenv"
    return replace(
        Report("1", "2026-01-01T00:00:00+00:00", Snapshot(machine, environments), program=(program,)), **fields
    )


def saved(path, machine, *environments, **fields):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dumps(report_of(machine, *environments, **fields)))
    return path


def commands_in(document):
    return [command for step in document["steps"] if step["kind"] != "code" for command in step["commands"]]


def tricky_paths(windows):
    """Return paths that hold each trick alone, and then seeded mixtures of them."""
    rng = random.Random(8)
    middles = [*TRICKS, *("".join(rng.choices(TRICKS, k=rng.randint(2, 4))) for _ in range(300))]
    starts, end = (("C:\\", f"{HOME}\\"), r"\python.exe") if windows else (("/", f"{HOME}/"), "/python")
    return [f"{rng.choice(starts)}a{middle}z{end}" for middle in middles]


def pasted(line, environ, *options):
    """Run the line in this system's own shell. /c reads it as the prompt does, and not as a batch file."""
    command = f'cmd /d {" ".join(options)} /s /c "{line}"' if WINDOWS else ["/bin/bash", "--norc", "-c", line]
    streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "errors": "replace"}
    done = subprocess.run(command, env=environ, **streams)
    return Run(done.returncode, done.stdout, done.stderr)


def arguments_received(words, run, folder, start=""):
    """Return the arguments that a real program is given when `run` has a shell read these words."""
    script = folder / "echo.py"
    script.write_text(_ECHO)
    received = []
    for first in range(0, len(words), 50):  # cmd takes 8191 characters
        done = run(f'{start}"{sys.executable}" -I "{script}" {" ".join(words[first : first + 50])}')
        assert (done.code, done.err) == (0, "")
        received += json.loads(done.out)
    return received
