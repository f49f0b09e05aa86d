"""The command line's public interface."""

import os
import re
import subprocess
import sys
import venv

import pytest

from gpuenv_gui.cli.arguments import COMMANDS, build_parser
from tests.support import stack, standin
from tests.support.platforms import WINDOWS, linux_only

FINDING_KEYS = {"code", "severity", "title", "evidence", "advice", "python"}


@pytest.mark.parametrize(
    ("arguments", "keys"),
    [
        (["check"], {"environments"}),
        (["fix", "--dry-run"], {"steps", "requirements", "download_bytes"}),
        (["test"], {"steps", "passed"}),
        (["undo"], {"undone"}),
    ],
)
def test_json_has_the_promised_keys_and_stands_alone(computer, broken, index, arguments, keys):
    run = computer.gpuenv("--lang", "en", "--json", *arguments, "--python", broken.python)
    assert run.json["format"] == 1
    assert run.err == ""
    assert keys <= set(run.json)
    assert all(set(finding) >= FINDING_KEYS and finding["python"] == broken.python for finding in run.json["findings"])
    assert [finding["severity"] for finding in run.json["findings"]] == [
        "error",
        "error",
        "warning" if WINDOWS else "error",
        "info",
    ]


@pytest.mark.parametrize("arguments", [[], ["polish"], ["check", "--all", "--python", "x"], ["check", "--lang"]])
def test_bad_usage_exits_with_2(computer, arguments):
    run = computer.gpuenv("--json", *arguments)
    assert run.code == 2
    assert set(run.json) == {"format", "error"}


def test_the_text_shows_the_chain_and_the_next_command(computer, broken):
    lines = [" ".join(line.split()) for line in computer.gpuenv("check", "--python", broken.python).out.splitlines()]
    assert {f"Driver OK {standin.VERSION}", "cuDNN Broken Missing", f"{stack.PROBLEMS} problems were found."} <= set(
        lines
    )
    assert lines[-1].replace('"', "") == f"To see the repair: gpuenv fix --python {broken.python}"


@linux_only("a control character in a file's name")
def test_a_path_cannot_steer_the_terminal(computer, wheels):
    environment = computer.environment(wheels.tensorflow(), name="a\x1b[2J {x} [red]")
    out = computer.gpuenv("check", "--python", environment.python).out
    assert "\x1b" not in out
    assert f"'{computer.home}/a\\x1b[2J {{x}} [red]/bin/python'" in out


def test_a_terminal_that_cannot_show_a_character(computer, wheels):
    environment = computer.environment(wheels.tensorflow(), name="项目")
    computer.environ["PYTHONIOENCODING"] = "ascii"
    run = computer.run(computer.command("check", "--python", environment.python))
    assert run.code == 1
    assert run.err == ""
    assert "\\u9879\\u76ee" in run.out


@pytest.mark.parametrize(("typed", "code"), [(b"y\n", 0), (b"\n", 1), (b"\x04", 1)])
@linux_only("a pseudo-terminal")
def test_a_person_is_asked_first(computer, broken, index, typed, code):
    keyboard, terminal = os.openpty()
    os.write(keyboard, typed)
    command = computer.command("fix", "--python", broken.python)
    done = subprocess.run(command, env=computer.environ, stdin=terminal, capture_output=True, text=True)
    os.close(keyboard)
    os.close(terminal)
    assert "Add nvidia-cudnn-cu12 9.3.0.75" in done.stdout
    assert done.returncode == code
    assert (broken.site / "nvidia").exists() == (code == 0)


def test_a_check_loads_neither_qt_nor_the_network_stack(computer, healthy):
    before = "import atexit; atexit.register(lambda: print({'PySide6', 'requests'} & set(sys.modules)))"
    assert computer.run(computer.command("check", "--python", healthy.python, before=before)).out.endswith("set()\n")


def imported_by(command):
    done = subprocess.run([command[0], "-X", "importtime", *command[1:]], capture_output=True, text=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines() if line.startswith("import time")}


def test_a_check_imports_neither_the_network_stack_nor_qt(tmp_path):
    venv.create(tmp_path / "empty")
    imported = imported_by([sys.executable, "-m", "gpuenv_gui", "check", "--python", str(tmp_path / "empty")])
    assert "gpuenv_gui.probe.scan" in imported
    assert not imported & {"requests", "urllib3", "PySide6"}


def test_the_table_of_commands_names_the_module_of_every_command():
    def commands_of(modules):
        return re.findall(r"^    (\w+) ", build_parser(modules).format_help(), re.MULTILINE)

    assert commands_of(COMMANDS.values()) == list(COMMANDS)
    for command, module in COMMANDS.items():
        assert command in commands_of([module])
