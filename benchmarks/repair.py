"""Times the cold repair of TensorFlow 2.19.1 against pip's, and the repair's preview.

    python -m benchmarks.repair [--rounds N] [--folder DIR]

Needs Linux, Python 3.10 to 3.12, PyPI and 8 GB of disk. No GPU is needed: the repair is planned for a described one.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import uv

from benchmarks.counting_proxy import CountingProxy

PROJECT = Path(__file__).parents[1]
VERSION = "2.19.1"
TARGET = 0.7
_PHASES = ("Downloading", "Unpacking", "Moving files into place", "Checking the result")


class Timing(NamedTuple):
    wall: float
    cpu: float
    phases: dict[str, float]
    load: float

    def __str__(self) -> str:
        starts = "".join(f"; {name.lower()} from {start:.1f} s" for name, start in self.phases.items())
        return f"{self.wall:5.1f} s, CPU {self.cpu:5.1f} s, load {self.load:.1f}{starts}"


def timed(command: list[str], variables: Mapping[str, str]) -> Timing:
    if sys.platform != "linux":
        sys.exit("This benchmark needs Linux.")
    os.sync()  # so that no run pays for the writes of the one before
    before, started, phases, output = os.times(), time.monotonic(), {}, []
    environ = {**os.environ, "LANGUAGE": "en", **variables}
    with subprocess.Popen(
        command, env=environ, cwd=PROJECT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as child:
        for line in child.stdout or ():
            output.append(line)
            if line.strip() in _PHASES:
                phases[line.strip()] = time.monotonic() - started
    if child.returncode:
        sys.exit("".join(output))
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return Timing(time.monotonic() - started, cpu, phases, os.getloadavg()[0])


def starting_environment(folder: Path) -> Path:
    prefix = folder / "start"
    venv.create(prefix, symlinks=True)
    install = [uv.find_uv_bin(), "pip", "install", "--quiet", "--system-certs", "--python", str(prefix)]
    subprocess.run([*install, "pip", f"tensorflow=={VERSION}"], check=True)
    return prefix


def fresh_copy(start: Path) -> str:
    work = start.with_name("work")
    shutil.rmtree(work, ignore_errors=True)
    shutil.copytree(start, work / "venv", symlinks=True, copy_function=os.link)
    return str(work / "venv/bin/python")


def packages(python: str) -> set[str]:
    return {path.name.lower() for path in Path(python).parents[1].glob("lib/*/site-packages/*.dist-info")}


def gpuenv(python: str, option: str, variables: Mapping[str, str]) -> Timing:
    command = [sys.executable, "-m", "gpuenv_gui", "fix", "--python", python, option]
    home = {"GPUENV_HOME": str(Path(python).parents[2] / "home")}
    return timed([*command, "--gpu", "RTX 3090", "--driver", "535.183.01"], {**home, **variables})


def pip(python: str) -> Timing:
    # Without its cache, which would only cost a cold run more writes.
    return timed([python, "-m", "pip", "install", "--no-cache-dir", f"tensorflow[and-cuda]=={VERSION}"], {})


def preview(start: Path) -> None:
    python = fresh_copy(start)
    print(f"preview  {gpuenv(python, '--dry-run', {})}")
    if any(name.upper() in ("HTTPS_PROXY", "ALL_PROXY", "PIP_PROXY") for name in os.environ):
        print("         its bytes can't be counted behind a proxy")
        return
    with CountingProxy() as proxy:
        gpuenv(python, "--dry-run", {"HTTPS_PROXY": proxy.url})
    print(f"         {proxy.received / 1e6:.2f} MB received over HTTPS")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", help="where the environments are made (default: the temporary folder)")
    arguments = parser.parse_args()
    ours: list[Timing] = []
    theirs: list[Timing] = []
    with tempfile.TemporaryDirectory(prefix="gpuenv-benchmark-", dir=arguments.folder) as folder:
        start = starting_environment(Path(folder).resolve())
        preview(start)
        for number in range(arguments.rounds):
            results = []
            # In turns, so that neither is always the one to warm a cache on the way.
            for tool in ("gpuenv", "pip") if number % 2 == 0 else ("pip", "gpuenv"):
                python = fresh_copy(start)
                timing = pip(python) if tool == "pip" else gpuenv(python, "--yes", {})
                (theirs if tool == "pip" else ours).append(timing)
                results.append(packages(python))
                print(f"{tool:8} {timing}", flush=True)
            if different := results[0] ^ results[1]:
                sys.exit(f"The two did not install the same packages: {sorted(different)}")
    pairs = list(zip(ours, theirs, strict=True))
    wall = statistics.median(one.wall / other.wall for one, other in pairs)
    cpu = statistics.median(one.cpu / other.cpu for one, other in pairs)
    print(f"gpuenv / pip, median of {len(pairs)}: {wall:.2f} in wall time (target {TARGET}), {cpu:.2f} in CPU time")
    return int(wall > TARGET)


if __name__ == "__main__":
    sys.exit(main())
