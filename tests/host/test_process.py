"""The launcher of child processes."""

import os
import sys
import time

import pytest

from gpuenv_gui.host import process
from gpuenv_gui.host.process import crash_cause, is_crash
from gpuenv_gui.host.worker import merged_answers, worker_command
from tests.support import standin
from tests.support.computer import processes_with
from tests.support.platforms import WINDOWS, linux_only


@pytest.mark.parametrize(
    ("behaviour", "status", "problem"),
    [
        ({"err": b"caf\xe9\n", "code": 3}, "exited", "it ended with “caf" if WINDOWS else "it ended with “caf\ufffd”"),
        ({"code": 7}, "exited", "it ended with exit code 7"),
        ({"code": "crash"}, "crashed", f"it crashed ({'0xC0000005: access violation' if WINDOWS else 'Killed'})"),
        (None, "not-started", "it could not be started (" + ("" if WINDOWS else "No such file or directory)")),
    ],
)
def test_each_way_of_failing_is_told_apart(computer, behaviour, status, problem):
    program = computer.program(computer.bin / "program", **behaviour) if behaviour else computer.bin / "nowhere"
    outcome = computer.host().run([str(program)], 30)
    assert outcome.status == status
    assert str(outcome.problem).startswith(problem)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (0xC0000135, "0xC0000135: a DLL that it needs was not found"),
        (0xC0000374, "0xC0000374"),
        (0xE06D7363, "0xE06D7363"),
        (0xFFFFFFFF, None),
        (9009, None),
    ],
)
def test_windows_error_statuses_are_crashes_and_its_exit_codes_are_not(code, cause):
    assert (str(crash_cause(code)) if is_crash(code) else None) == cause


@pytest.mark.parametrize("parent_waits", [True, False])
def test_grandchildren_end_too(computer, parent_waits):
    code = "import subprocess, sys; child = subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(600)'])\n"
    code += f"print('started', flush=True); {parent_waits} and child.wait()"
    running = []
    outcome = computer.host().run(
        [sys.executable, "-c", code],
        (8 if WINDOWS else 2) if parent_waits else 60,
        on_line=lambda _: running.extend(processes_with(computer)),
    )
    assert outcome.status == ("timed-out" if parent_waits else "exited")
    assert outcome.stdout == "started\n"
    assert len(running) > 1 or not parent_waits
    deadline = time.monotonic() + 30
    while processes_with(computer) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert processes_with(computer) == []


@pytest.mark.parametrize("original", [None, "/opt/cuda/lib64"])
@linux_only("LD_LIBRARY_PATH")
def test_a_frozen_programs_paths_do_not_reach_children(monkeypatch, original):
    variables = {
        "LD_LIBRARY_PATH": "/app:/x",
        "PATH": "/app/qt:/apple",
        "QT_PLUGIN_PATH": "/app/plugins",
        "_PYI_X": "1",
    }
    monkeypatch.setattr(os, "environ", variables | ({"LD_LIBRARY_PATH_ORIG": original} if original else {}))
    monkeypatch.setattr(sys, "_MEIPASS", "/app", raising=False)
    assert process.user_environment() == {"PATH": "/apple"} | ({"LD_LIBRARY_PATH": original} if original else {})


def test_workers_ignore_the_users_python_settings(computer):
    computer.write(computer.folder / "shadow/pynvml.py", "raise SystemExit(1)")
    computer.environ.update(PYTHONPATH=str(computer.folder / "shadow"), PYTHONHOME="/nowhere")
    assert merged_answers(computer.host().run(worker_command("nvml"), 30).stdout)["version"] == standin.VERSION


def test_answers_survive_noise_and_a_line_cut_short():
    assert merged_answers('WARNING: stub\n@gpuenv {"a": 1}\n@gpuenv {"b": ') == {"a": 1}
