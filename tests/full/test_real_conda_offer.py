"""The command that is offered for changing conda's package in place is given to a real conda."""

import os
import shlex
import shutil
import subprocess

from tests.support.miniatures import BUILT_FOR_NUMPY_1
from tests.support.witness import Witness


def test_the_offered_command_mends_condas_numpy(online, from_conda, wheels):
    environment = from_conda("python=3.11 numpy=2", "--no-deps", wheels.tensorflow(BUILT_FOR_NUMPY_1), *wheels.pinned())
    (online.bin / "micromamba").symlink_to(shutil.which("micromamba"))
    witness = Witness(online, environment)
    planned = online.on(environment, "fix", "--dry-run")
    assert planned.codes() == ["package-conflict"]
    assert planned.json["requirements"] == ["numpy<2"]
    witness.assert_as_before()
    [command] = planned.json["commands"]
    subprocess.run([*shlex.split(command), "--yes"], env={**os.environ, "CONDA_CHANNELS": "conda-forge"}, check=True)
    checked = online.on(environment, "check")
    assert checked.code == 0
    assert checked.codes() == []
