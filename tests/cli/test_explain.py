"""`gpuenv explain`, on a text alone and against a computer."""

import subprocess

import pytest

from tests.support import stack
from tests.support.log_cases import ASSERT, FACTORY, NO_IMAGE
from tests.support.logs import NO_CUDNN

NO_GPU_IS_LISTED = ">>> tf.config.list_physical_devices('GPU')\n[]\n"


def explain(computer, log, *arguments):
    return computer.gpuenv("explain", computer.write(computer.home / "日志 1.txt", log), *arguments)


@pytest.mark.parametrize(
    ("log", "verdict", "code"), [(ASSERT, "cause", 1), (FACTORY, "harmless", 0), ("KeyError: 'x'", "unknown", 1)]
)
def test_the_verdict_sets_the_exit_code(computer, log, verdict, code):
    run = explain(computer, log, "--json")
    assert run.code == code
    assert run.json["format"] == 1
    assert run.json["verdict"] == verdict
    assert run.err == ""


def test_json_has_the_promised_keys(computer):
    run = explain(computer, f"Ubuntu 22.04, driver 570.86.10, RTX 5080, torch 2.5.1+cu124\n{NO_IMAGE}", "--json")
    facts = {"os": "linux", "gpu": "RTX 5080", "driver": "570.86.10", "framework": "torch"}
    assert run.json["facts"].items() >= {**facts, "framework_version": "2.5.1+cu124"}.items()
    first = run.json["findings"][0]
    assert first["code"] == "gpu-too-new"
    assert first["severity"] == "error"
    assert first["python"] is None
    assert {"number": 2, "role": "cause", "text": NO_IMAGE.strip()} in run.json["lines"]


def test_a_piped_log_in_utf16(computer):
    command = computer.command("explain", "-", "--json")
    done = subprocess.run(command, input=ASSERT.encode("utf-16"), env=computer.environ, capture_output=True)
    assert done.returncode == 1
    assert b'"application-bug"' in done.stdout


@pytest.mark.parametrize(("name", "words"), [("absent.txt", "could not be read"), (".", "is a folder")])
def test_what_cannot_be_read_is_bad_input(computer, name, words):
    run = computer.gpuenv("explain", name, "--json")
    assert run.code == 2
    assert words in run.json["error"]


def test_a_log_cannot_steer_the_terminal(computer):
    run = explain(computer, "\x1bc\x9b2J\u202e " + ASSERT)
    assert "Assertion" in run.out
    assert not set("\x1b\x9b\u202e") & set(run.out)


def test_the_text_alone_runs_nothing_and_needs_no_driver(computer):
    computer.play(cuInit="hang", nvmlInitWithFlags="hang")
    assert explain(computer, NO_CUDNN, "--json").codes() == ["cudnn-missing"]


def test_this_computer_confirms_a_cause_and_offers_the_repair(computer, broken):
    run = explain(computer, NO_CUDNN, "--json", "--python", broken.python)
    assert run.codes()[0] == "cudnn-missing"
    assert run.json["findings"][0]["python"] == broken.python
    assert "gpuenv fix --python" in explain(computer, NO_CUDNN, "--python", broken.python).out


def test_this_computer_decides_what_the_text_does_not(computer, broken):
    assert explain(computer, NO_GPU_IS_LISTED, "--json").json["verdict"] == "unknown"
    run = explain(computer, NO_GPU_IS_LISTED, "--json", "--python", broken.python)
    assert run.json["verdict"] == "cause"
    assert run.json["certain"] is True
    assert run.codes()[0] == "cuda-library-missing"


def test_a_fault_that_is_gone_is_said_to_be(computer, working):
    run = explain(computer, NO_CUDNN, "--json", "--python", working.python)
    assert "does not show this here now" in run.finding("cudnn-missing")["advice"]


def test_a_fault_of_this_computer_does_not_pass_for_the_logs_cause(computer, broken):
    assert explain(computer, ASSERT, "--json", "--python", broken.python).codes()[0] == "application-bug"


@pytest.mark.parametrize(
    ("line", "words"),
    [("GTX 1070", "which was not found in this computer"), ("tensorflow 2.6.2", f"here is {stack.TENSORFLOW}")],
)
def test_a_log_from_elsewhere_is_noticed(computer, broken, line, words):
    run = explain(computer, f"{line}\n{NO_GPU_IS_LISTED}", "--json", "--python", broken.python)
    assert words in " ".join(run.finding("environment-mismatch")["evidence"])
