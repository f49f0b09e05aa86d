"""Times `gpuenv check` beside env-doctor and PyTorch's collect_env, on the stand-in driver.

    python -m benchmarks.check [--rounds N] [--folder DIR]

Needs Linux, Python 3.10 to 3.12, the test extra, PyPI and 20 GB of disk. DIR keeps the environments for the next run.
"""

import argparse
import importlib
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import uv

from benchmarks.measuring import WITHOUT_NETWORK, Variables, median_seconds, peak_mebibytes

GPUENV = [*WITHOUT_NETWORK, str(Path(sysconfig.get_path("scripts"), "gpuenv"))]
DOCTOR = ["env-doctor", "check"]
COLLECT_ENV = ["python", "-m", "torch.utils.collect_env"]
ENVIRONMENT_COUNTS = (5, 50)


def environment(prefix: Path, *requirements: str) -> Path:
    if not prefix.exists():
        venv.create(prefix, symlinks=True)
    install = [uv.find_uv_bin(), "pip", "install", "--quiet", "--system-certs", "--compile-bytecode"]
    subprocess.run([*install, "--python", str(prefix), "pip", *requirements], check=True)
    return prefix


def on_the_stand_in(folder: Path, version: str = "560.35.03", cuda: int = 12060) -> dict[str, str]:
    standin = importlib.import_module("tests.support.standin")  # the tests have no types
    for made in (home := folder / "home", driver := folder / f"driver-{version}"):
        made.mkdir(exist_ok=True)
    driver_variables = standin.playing(standin.build(driver), driver=version, cuda=cuda)
    return {"HOME": str(home), "PATH": os.defpath, **driver_variables}


def home_with_copies(folder: Path, sources: list[Path], count: int) -> Path:
    """Return a home folder with that many environments, hard-linked."""
    home = folder / f"home-{count}"
    for number in range(count):
        if not (copy := home / f".virtualenvs/{number}").exists():
            shutil.copytree(sources[number % len(sources)], copy, symlinks=True, copy_function=os.link)
    return home


def require_real_work(command: list[str], variables: Variables, count: int) -> None:
    done = subprocess.run([*command, "--json"], env=variables, cwd=variables["HOME"], capture_output=True, check=False)
    if sum(bool(found["libraries"]) for found in json.loads(done.stdout)["environments"]) != count:
        sys.exit(f"{command} did not examine {count} environments with CUDA's libraries.")


def activation(prefix: Path, variables: Variables) -> dict[str, str]:
    return {"VIRTUAL_ENV": str(prefix), "PATH": f"{prefix}/bin:{variables['PATH']}"}


def compare_with_peer(title: str, prefix: Path, peer: list[str], variables: Variables, rounds: int) -> None:
    variables = {**variables, **activation(prefix, variables)}
    commands = [[*GPUENV, "check"], [*WITHOUT_NETWORK, *peer]]
    require_real_work(commands[0], variables, 1)
    ours, theirs = median_seconds(commands, variables, rounds)
    our_memory, their_memory = (peak_mebibytes(command, variables) for command in commands)
    print(f"{title}: {ours:.2f} s and {our_memory:.0f} MiB", end=" against ")
    print(f"{theirs:.2f} s and {their_memory:.0f} MiB; {theirs / ours:.1f} times as fast", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gpuenv-benchmark-") as temporary:
        (folder := (arguments.folder or Path(temporary)).resolve()).mkdir(exist_ok=True)
        tensorflow = environment(folder / "tensorflow", "tensorflow[and-cuda]==2.19.1", "env-doctor==0.3.5")
        torch = environment(folder / "torch", "torch==2.7.1")
        vllm = environment(folder / "vllm", "vllm==0.36.0")
        variables, rounds = on_the_stand_in(folder), arguments.rounds
        compare_with_peer("TensorFlow, env-doctor", tensorflow, DOCTOR, variables, rounds)
        compare_with_peer("PyTorch, collect_env", torch, COLLECT_ENV, variables, rounds)
        for_cuda_13 = on_the_stand_in(folder, "580.95.05", 13000)
        compare_with_peer("vLLM, collect_env", vllm, COLLECT_ENV, for_cuda_13, rounds)
        # In turns with the peer here too: a shared machine's speed drifts within a minute.
        as_before = {"HOME": variables["HOME"], **activation(tensorflow, variables)}
        # From the empty folder: it takes far longer in one that holds environments.
        peer = [*WITHOUT_NETWORK, "env", "--chdir", variables["HOME"], *map("=".join, as_before.items()), *DOCTOR]
        for count in ENVIRONMENT_COUNTS:
            many = {**variables, "HOME": str(home_with_copies(folder, [tensorflow, torch], count))}
            require_real_work([*GPUENV, "check", "--all"], many, count)
            took, doctor = median_seconds([[*GPUENV, "check", "--all"], peer], many, rounds)
            print(
                f"{count} environments: {took:.2f} s, {took / doctor:.2f} of one env-doctor run's {doctor:.2f} s",
                flush=True,
            )
        print("Load:", Path("/proc/loadavg").read_text().split()[0])


if __name__ == "__main__":
    main()
