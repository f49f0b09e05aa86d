"""`setup` of real applications from PyPI: at the releases that plain uv picks, and they import."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import runtime_standin
from tests.support.computer import Environment, closed_port_url

MODULES = {
    "faster-whisper": "faster_whisper, ctypes; ctypes.CDLL('libcublas.so.12')",
    "whisperx": "whisperx.asr, whisperx.alignment",
    "vllm": "vllm",
}


def picked_by_uv(name, python):
    words = [sys.executable, "-m", "uv", "pip", "compile", "-", "--system-certs", f"--python-version={python}"]
    locked = subprocess.run(words, input=name, capture_output=True, text=True, check=True).stdout
    return set(re.findall(rf"^(?:{name}|torch|ctranslate2)==\S+", locked, re.MULTILINE))


@pytest.fixture
def folder(online):
    online.play(gpus=[("NVIDIA GeForce RTX 4090", "8.9", 24564)], driver="610.43.02", cuda=13030)
    online.environ["CC"] = shutil.which("gcc")  # without one, the check rightly says that Triton can't compile
    yield online.home / "env"
    shutil.rmtree(online.home / "env", ignore_errors=True)


def set_up_as_uv_picks(online, name, folder):
    run = online.gpuenv("setup", name, folder, "--yes", "--json", "--no-test", "--torch-mirror", closed_port_url())
    [made] = run.json["environments"]
    assert picked_by_uv(name, made["python_version"]) <= set(made["requirements"])
    assert [finding for finding in run.json["findings"] if finding["severity"] == "error"] == []
    return run, made["imports"][0]


@pytest.mark.parametrize("name", MODULES)
def test_an_application_is_set_up_as_uv_picks_it_and_imports(online, folder, name):
    run, proof = set_up_as_uv_picks(online, name, folder)
    assert proof == {"name": name, "status": "loaded", "cause": None}
    assert run.code == 0
    imported = online.run([Environment(folder).python, "-B", "-c", f"import {MODULES[name]}"])
    assert imported.code == 0, imported.err
    assert online.on(Environment(folder), "fix", "--dry-run").json["steps"] == []


def test_unsloth_is_set_up_as_uv_picks_it_and_imports_once_the_runtime_starts(online, folder, tmp_path):
    """Its import starts CUDA's runtime, for which a stand-in can be built only from the finished environment."""
    run, proof = set_up_as_uv_picks(online, "unsloth", folder)
    assert run.code == int(proof["status"] == "failed")
    environment = Environment(folder)
    online.environ.update(runtime_standin.build(tmp_path / "runtime", online.driver, environment))
    imported = online.run([environment.python, "-B", "-c", "from unsloth import FastLanguageModel"])
    assert imported.code == 0, f"{proof}\n{imported.err}"


def test_a_pack_of_an_application_sets_it_up_offline(online, folder):
    python = "{}.{}".format(*sys.version_info)
    packed = online.gpuenv("pack", "faster-whisper", "pack", "--python-version", python, "--yes")
    assert packed.code == 0, packed.err
    online.environ["PIP_INDEX_URL"] = closed_port_url()
    run = online.gpuenv("setup", "faster-whisper", folder, "--find-links", "pack", "--offline", "--yes", "--no-test")
    shutil.rmtree(online.home / "pack")
    assert run.code == 0, run.out
    imported = online.run([Environment(folder).python, "-B", "-c", f"import {MODULES['faster-whisper']}"])
    assert imported.code == 0, imported.err
