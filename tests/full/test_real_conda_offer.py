"""The command that a refusal offers is given to a real conda."""

import os
import shlex
import subprocess

from tests.support.miniatures import BUILT_FOR_NUMPY_1
from tests.support.witness import Witness


def test_the_offered_command_mends_condas_numpy(online, from_conda, wheels):
    environment = from_conda("python=3.11 numpy=2", "--no-deps", wheels.tensorflow(BUILT_FOR_NUMPY_1), *wheels.pinned())
    witness = Witness(online, environment)
    refused = online.on(environment, "fix", "--yes")
    assert refused.code == 1
    assert refused.codes() == ["package-conflict"]
    witness.assert_as_before()
    [command] = refused.json["commands"]
    subprocess.run([*shlex.split(command), "--yes"], env={**os.environ, "CONDA_CHANNELS": "conda-forge"}, check=True)
    checked = online.on(environment, "check")
    assert checked.code == 0
    assert checked.codes() == []
