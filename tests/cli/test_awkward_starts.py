"""The command line as a process of its own, where the usual streams, signals or locale are not to be had."""

import json
import os
import signal
import subprocess
import sys

import pytest

from tests.support.computer import PROJECT
from tests.support.platforms import linux_only

pytestmark = linux_only("signals, locales and /dev/full")
RECOMMEND = ["recommend", "torch", "--gpu", "3090", "--driver", "580.95"]
# Presses Ctrl+C while the commands are still being imported.
EARLY_INTERRUPT = """
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
class Presser:
    def find_spec(self, name, *_):
        if name == "gpuenv_gui.host.system":
            os.kill(os.getpid(), signal.SIGINT)
sys.meta_path.insert(0, Presser())
"""


def launch(computer, arguments, before="", entry="command_line", **options):
    code = f"import sys; sys.path.insert(0, {str(PROJECT)!r})\n{before}\n"
    code += f"from gpuenv_gui.launch import {entry}; sys.exit({entry}())"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.run([sys.executable, "-c", code, *arguments], env=computer.environ, text=True, **options)


@pytest.mark.parametrize("arguments", [["--help"], RECOMMEND, ["--json", "explain", "absent.log"]])
def test_a_pipe_whose_reader_has_gone_ends_it_in_silence(computer, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = launch(computer, arguments, stdout=pipe)
    assert done.returncode == 1
    assert done.stderr == ""


def test_a_full_disk_under_the_output_is_named(computer):
    with open("/dev/full", "w") as full:
        done = launch(computer, ["--json", *RECOMMEND], stdout=full)
    assert done.returncode == 1
    assert done.stderr == "The output could not be written (No space left on device).\n"


def test_a_closed_output_leaves_the_exit_code(computer):
    done = launch(computer, RECOMMEND, stdout=None, preexec_fn=lambda: os.close(1))
    assert done.returncode == 0
    assert done.stderr == ""


@pytest.mark.parametrize("entry", ["command_line", "wizard"])
def test_an_early_ctrl_c_gives_no_traceback(computer, entry):
    done = launch(computer, ["check"], EARLY_INTERRUPT, entry)
    assert done.returncode == -signal.SIGINT
    assert done.stderr == ""


def test_a_chinese_path_is_examined_under_a_pure_ascii_locale(computer, wheels):
    environment = computer.environment(wheels.tensorflow(), name="论文/.venv")
    computer.environ.update(LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0")
    done = launch(computer, ["check", "--json", "--python", environment.python])
    document = json.loads(done.stdout)
    assert done.returncode == 1
    assert document["environments"][0]["python"] == environment.python
    assert "cuda-library-missing" in [finding["code"] for finding in document["findings"]]
