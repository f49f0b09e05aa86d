"""`setup` with the real micromamba.exe and conda-forge's Python, and a miniature PyTorch."""

import pytest

from tests.support.platforms import UNDER_WINE
from tests.support.setups import TORCH


@pytest.mark.skipif(UNDER_WINE, reason="micromamba.exe aborts under Wine 8, even on --version")
def test_a_python_from_conda_forge(online, torch_index):
    prefix = online.home / "my envs/new"
    run = online.gpuenv("setup", "torch==2.7.1", prefix, "--python-version", "3.12", "--yes", "--json", "--no-test")
    assert run.code == 0, run.out
    assert run.codes() == [], run.out
    assert TORCH in run.json["requirements"], run.out
    [made] = run.json["environments"]
    code = "import os, ssl, sys, torch; print(sys.version[:4], os.environ['PATH'].split(';')[0])"
    assert online.run([made["python"], "-c", code]).out.strip() == f"3.12 {prefix / 'Library/bin'}"
    script = online.write(online.home / "try.bat", f'@call {made["activate"][0]}\r\n@python -c "import torch"\r\n')
    assert online.run([online.environ["COMSPEC"], "/c", script]).code == 0
