"""The Windows suites, under Wine."""

import subprocess
import sys

import pytest

from tests.support.computer import PROJECT

SENSITIVE_TO_THE_CODE_PAGE = [
    *(f"tests/windows/test_{name}.py" for name in ("processes", "repair_files", "pythons", "support_desk")),
    "tests/cli/test_interface.py",
    "tests/host/test_process.py",
    "tests/ui/test_wizard.py",
]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return [sys.executable, "-m", "tests.wine.bench", tmp_path_factory.mktemp("bench")]


@pytest.mark.parametrize(
    ("code_page", "arguments"),
    [("1252", ["--full"]), ("936", SENSITIVE_TO_THE_CODE_PAGE), ("950", SENSITIVE_TO_THE_CODE_PAGE)],
    ids=["everything", "GBK", "Big5"],
)
def test_under_windows_python(bench, code_page, arguments):
    command = [*bench, "--code-page", code_page, "--numprocesses=2", "--dist=loadfile", *arguments]
    done = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, text=True, errors="replace")
    print(done.stdout)
    assert done.returncode == 0
    assert " passed" in done.stdout.splitlines()[-1]  # Wine also returns 0 for a program that it could not start
