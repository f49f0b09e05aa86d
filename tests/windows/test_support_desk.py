"""A report goes from Windows to Linux, and the fix comes back."""

import json

import pytest

from tests.support.computer import PROJECT
from tests.support.linux_side import BENCH, check_output, linux_path
from tests.support.platforms import UNDER_WINE
from tests.support.support_steps import commands_in, pasted

pytestmark = pytest.mark.skipif(not UNDER_WINE, reason="needs the Linux side of the Wine bench")


def on_linux(command, *arguments):
    """A check that finds a problem exits with 1."""
    words = ["sh", "-c", '"$@"; [ $? -lt 2 ]', "sh", BENCH["python"], "-m", "gpuenv_gui", command, *arguments]
    return json.loads(check_output([*words, "--json", "--lang", "en"], PROJECT))


def test_steps_written_on_linux_repair_windows_when_pasted_into_cmd(computer, index, wheels):
    broken = computer.environment(wheels.tensorflow(), name="R&D (it's 專案)/.venv")
    here = computer.on(broken, "check")
    assert "cudnn-missing" in here.codes()
    report = computer.home / "report.json"
    assert computer.gpuenv("report", "-o", report, "--python", broken.python, "--lang", "zh_CN").code == 1

    def hidden(findings):
        return json.dumps(findings).replace(json.dumps(str(computer.home))[1:-1], "<home>")

    assert hidden(on_linux("check", "--from", linux_path(report))["findings"]) == hidden(here.json["findings"])

    sent = on_linux("steps", linux_path(report))
    assert (sent["shell"], sent["language"]) == ("cmd", "zh_CN")
    preview, repair, verify = commands_in(sent)
    assert r'"%USERPROFILE%\R&D' in repair
    environ = computer.environ | {"PYTHONPATH": str(PROJECT), "LANGUAGE": "en"}
    for command in (preview, repair):
        run = pasted(command, environ)
        assert run.code == 0, run
    assert computer.on(broken, "check").codes() == []
    assert "TensorFlow" in pasted(verify, environ).out
