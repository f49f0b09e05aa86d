"""The script of a GPU package's step, against Windows' own loader."""

import json
import sys

import msgspec
import pytest

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest.package_steps import Request
from gpuenv_gui.host.worker import merged_answers
from tests.support import mingw

SWALLOW = """
import ctypes, os
try:
    ctypes.CDLL(os.path.join(os.path.dirname(__file__), "kernels.dll"))
except OSError:
    pass
"""


@pytest.mark.parametrize(
    ("source", "helper_in", "fails_at"),
    [
        (SWALLOW, "site", None),
        (SWALLOW, "on-path", "import"),  # where Python does not look
        ("", "on-path", None),  # native code may open it later, and does look there
        ("", "elsewhere", "binaries"),
    ],
    ids=["beside", "hidden failure", "lazy", "lazy and missing"],
)
def test_a_chosen_binary_must_load(computer, tmp_path, source, helper_in, fails_at):
    for folder in ("site", "on-path", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / helper_in / "helper.dll").write_bytes(mingw.dll("helper.dll"))
    binary = tmp_path / "site/kernels.dll"
    binary.write_bytes(mingw.dll("kernels.dll", imports=["helper.dll"]))
    (tmp_path / "site/fastops.py").write_text(source)
    request = tmp_path / "request.json"
    request.write_text(json.dumps(msgspec.to_builtins(Request("fastops", binaries=(str(binary),)))))
    computer.environ["PYTHONPATH"] = str(tmp_path / "site")
    computer.environ["PATH"] += f";{tmp_path / 'on-path'}"
    said = merged_answers(computer.run([sys.executable, "-B", resource("scripts", "package_test.py"), request]).out)
    assert said["check"] == (fails_at or "binaries")
    assert ("error" in said) == bool(fails_at)
