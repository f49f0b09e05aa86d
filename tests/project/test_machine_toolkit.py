"""The toolkit of the machine that runs the tests is hidden from them."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import UNHIDDEN
from tests.support import machine_toolkit
from tests.support.platforms import linux_only

LOOK = """
import json, os, pathlib, runpy, shutil, subprocess, sys
root = pathlib.Path(sys.argv[2])
left = runpy.run_path(sys.argv[1])["hide"](root)
print(json.dumps({
    "left": [*map(str, left)],
    "programs": [name for name in ("ptxas", "other") if shutil.which(name)],
    "seen by a child": subprocess.getoutput(f"ls '{root}/usr/local/cuda/'"),
    "user": os.geteuid(),
    "ignores permissions": os.access(root / "locked", os.R_OK, effective_ids=True),
}))
"""


@linux_only("mount namespaces")
@pytest.mark.skipif(bool(UNHIDDEN), reason="this system refuses namespaces")
def test_no_test_can_reach_this_machines_toolkit():
    assert not shutil.which("ptxas")
    assert not [*Path("/usr/local/cuda").glob("*")]


@linux_only("mount namespaces")
def test_a_user_without_privileges_hides_a_toolkit_from_their_own_processes_only(computer):
    as_user = ["unshare", "--map-user=1234", "--map-group=1234"]
    if subprocess.run([*as_user, "unshare", "--map-root-user", "--mount", "true"], capture_output=True).returncode:
        pytest.skip("this system refuses user namespaces")
    nvcc = computer.compiler(computer.root / "usr/local/cuda-12.4/bin/nvcc", "12.4")
    (computer.root / "usr/local/cuda").symlink_to("cuda-12.4")
    for name in ("ptxas", "other"):
        computer.program(computer.bin / name)
    computer.write(computer.root / "locked", "").chmod(0)
    computer.environ["PATH"] += os.pathsep + os.environ["PATH"]
    run = computer.run([*as_user, sys.executable, "-c", LOOK, machine_toolkit.__file__, computer.root])
    expected = {"left": [], "programs": ["other"], "seen by a child": "", "user": 1234, "ignores permissions": False}
    assert json.loads(run.out) == expected, run.err
    assert nvcc.is_file()


def test_the_variables_that_lead_to_a_toolkit_are_dropped():
    shared = [os.path.join(os.sep, "usr", "bin"), os.path.join(os.sep, "cuda-course", "bin")]
    own = [os.path.join(os.sep, "CUDA", "v12.4", "bin"), os.path.join(os.sep, "usr", "local", "cuda-12.4", "bin")]
    environ = {"PATH": os.pathsep.join(own + shared), "CUDA_HOME": "x", "CUDA_PATH_V12_4": "x", "HOME": "home"}
    machine_toolkit.forget(environ)
    assert environ == {"PATH": os.pathsep.join(shared), "HOME": "home"}
