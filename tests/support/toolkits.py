"""Environments that need a CUDA toolkit, and checks on those that were installed."""

import os

import pytest

from gpuenv_gui.install.toolkit.store import Store
from tests.support.redist import miniature

_KILL_AT = """
import itertools, os
count = itertools.count(1)
def dying(real):
    def call(*arguments):
        if next(count) == %d:
            os.kill(os.getpid(), 9)
        return real(*arguments)
    return call
os.replace = dying(os.replace)
"""
_BUILDER = (
    "import json, os\nseen = json.dumps([os.environ.get('CUDA_HOME'), os.environ['PATH'].split(os.pathsep)[0]])\n"
)


def with_torch(computer, wheels, cuda="12.4", name="project/.venv"):
    """Its `cpp_extension` notes what a build would find, when the real one looks."""
    made = computer.environment(wheels.torch("2.5.1", cuda, ()), name=name)
    computer.write(made.site / "torch/__init__.py", "")
    computer.write(made.site / "torch/utils/cpp_extension.py", _BUILDER)
    return made


@pytest.fixture
def torch(computer, wheels):
    return with_torch(computer, wheels)


def build_sees(computer, environment):
    return computer.run(
        [environment.python, "-B", "-c", "from torch.utils.cpp_extension import seen; print(seen)"]
    ).json


def lay_out(computer, root, cuda, without=()):
    for component, files in miniature(cuda).items():
        for name, content in files.items() if component not in (*without, "nvidia_driver", "cuda_compat") else ():
            computer.write(root / name, content if isinstance(content, (str, bytes)) else "")
    return root


def toolkit_notes(computer, environment):
    codes = computer.on(environment, "check").codes("info", "warning", "error")
    return [code for code in codes if code in ("toolkit-mismatch", "compiler-tools-missing")]


def in_store(computer):
    return (
        sorted(set(os.listdir(folder)) - {"gpuenv.lock"}) if (folder := Store(computer.host()).folder).exists() else []
    )


def assert_survives_a_kill(computer, torch, number):
    """False once the command gets to its end."""
    before = torch.contents()
    command = ("toolkit", "--yes", "--python", torch.python, "--archives", computer.folder / "redist")
    if computer.run(computer.command(*command, before=_KILL_AT % number)).code == 0:
        return False
    for root in Store(computer.host()).roots():
        assert (root / "include/cusolverDn.h").exists()
    assert computer.gpuenv(*command).code == 0
    assert (in_store(computer), toolkit_notes(computer, torch)) == (["cuda-12.4.1"], [])
    assert build_sees(computer, torch)[0]
    assert computer.on(torch, "undo", "--yes").code == computer.gpuenv("toolkit", "--remove", "all", "-y").code == 0
    assert torch.contents() == before
    return True
