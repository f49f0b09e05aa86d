"""The fix for someone's report, as steps to send back."""

import json
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

from gpuenv_gui.cli.arguments import parse_arguments
from gpuenv_gui.i18n.language import in_language
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Driver, Gpu, OsRelease
from gpuenv_gui.model.report import SavedLog, SavedPassage, SavedTest
from gpuenv_gui.model.results import TestResult as Result
from gpuenv_gui.model.results import TestStep as Step
from gpuenv_gui.model.snapshot import Framework
from gpuenv_gui.model.text import Text, msg, verbatim
from tests.support.computer import FORMATS, PROJECT
from tests.support.platforms import linux_only
from tests.support.support_steps import (
    CPU_TORCH,
    CUDNN,
    LINUX,
    NO_DRIVER,
    OK,
    ON_WINDOWS,
    TORCH,
    commands_in,
    environment,
    pasted,
    saved,
)

GPUENV, PYTHON = '"$HOME"/tools/gpuenv', '"$HOME"/env/bin/python'
CPU_JAX = Framework("jax", "0.5.3", "jax", "", False)


@pytest.fixture
def steps_for(computer):
    def run(machine, *environments, options=(), **fields):
        done = computer.gpuenv(
            "steps", saved(computer.home / "r.json", machine, *environments, **fields), "--json", *options
        )
        assert done.code == 0, done
        assert done.json["steps"][-1]["kind"] == "verify"
        for command in commands_in(done.json) if done.json["shell"] == "bash" else ():
            program, *arguments = shlex.split(command)
            assert not program.endswith("gpuenv") or parse_arguments(arguments)
        return done.json

    return run


def kinds(document):
    return [step["kind"] for step in document["steps"]]


def log_of(text):
    return SavedLog((SavedPassage(1, tuple(text.splitlines())),), checked=True)


@linux_only("bash; tests/windows has cmd's")
def test_pasted_into_bash_the_steps_repair_the_machine(computer, index, wheels):
    broken = computer.environment(wheels.tensorflow(), name="it's $(my) 项目/.venv")
    assert computer.gpuenv("report", "-o", "r.json", "--python", broken.python).code == 1
    text = computer.gpuenv("steps", "r.json").out
    assert str(computer.home) not in text
    commands = [line for line in text.splitlines() if line.startswith(" " * 7)]
    assert len(commands) == 3
    for command in commands[:2]:
        assert computer.on(broken, "check").code == 1
        assert pasted(command, computer.environ | {"PYTHONPATH": str(PROJECT)}).code == 0
    assert computer.on(broken, "check").codes() == []
    assert "TensorFlow" in pasted(commands[2], computer.environ | {"PYTHONPATH": str(PROJECT)}).out


def test_a_report_that_was_saved_on_windows(computer):
    """From tests/windows/test_support_desk.py under Wine, less the test's folder in the driver's paths."""
    path = PROJECT / "tests/report/windows.json"
    then = [(finding["code"], finding["severity"]) for finding in json.loads(path.read_text())["findings"]]
    now = computer.gpuenv("check", "--from", path, "--json").json["findings"]
    assert [(finding["code"], finding["severity"]) for finding in now] == then
    assert commands_in(computer.gpuenv("steps", path, "--json").json)[1] == (
        r'"C:\venv\Scripts\python.exe" -m gpuenv_gui fix --python '
        r""""%USERPROFILE%\R&D (it's José)\.venv\Scripts\python.exe" --yes"""
    )


def test_a_report_whose_advice_spells_out_subcommands_opens_whole(computer):
    """It was saved, with a GPU test, before advice held the subcommands that it names as parameters."""
    path = FORMATS / "report-1-with-test.json"
    report = json.loads(path.read_text())
    now = computer.gpuenv("check", "--from", path, "--json").json["findings"]
    assert now[0]["commands"] == report["findings"][0]["commands"] == ["export CUDA_HOME=/b"]
    tested = report["test"]["result"]["findings"]
    english = computer.gpuenv("steps", path, "--json").json["steps"][1:-1]
    assert [(step["codes"], step["lines"], step["commands"]) for step in english] == [
        ([finding["code"]], [finding["advice"]["id"]], finding["commands"]) for finding in tested
    ]
    chinese = computer.gpuenv("steps", path, "--user-lang", "zh_TW").out
    assert "「gpuenv recommend cupy」" in chinese
    assert "“gpuenv" not in chinese


@pytest.mark.parametrize("options", [(), ("--yes",), ("--dry-run",)])
def test_fix_given_a_report_changes_nothing_here(computer, index, broken, options):
    computer.gpuenv("report", "-o", "r.json", "--python", broken.python)
    before = broken.contents()
    run = computer.gpuenv("fix", "--from", "r.json", *options)
    assert (run.code, run.out) == (0, computer.gpuenv("steps", "r.json").out)
    assert "Nothing was changed on this one" in run.err
    assert broken.contents() == before
    assert "gpuenv steps r.json" in computer.gpuenv("check", "--from", "r.json").out


@pytest.mark.parametrize(
    ("shell", "command"),
    [
        ("cmd", r'"%USERPROFILE%\tools\gpuenv.exe" fix --python "D:\%USERNAME%\R&D\python.exe" --yes'),
        ("PowerShell", r'& "$env:USERPROFILE\tools\gpuenv.exe" fix --python "D:\${env:USERNAME}\R&D\python.exe" --yes'),
    ],
)
def test_hidden_names_come_back_as_variables(steps_for, shell, command):
    there = environment(CPU_TORCH, windows=True, python=r"D:\<user>\R&D\python.exe")
    document = steps_for(ON_WINDOWS, there, options=("--shell", shell))
    assert kinds(document) == ["terminal", "preview", "fix", "verify"]
    assert document["steps"][2]["commands"] == [command]


def test_a_path_that_cmd_would_change_is_sent_for_powershell(steps_for):
    there = environment(CPU_TORCH, windows=True, python=r"D:\100%\!work\python.exe")
    assert steps_for(ON_WINDOWS, there)["shell"] == "powershell"
    assert "locate" in kinds(steps_for(ON_WINDOWS, there, options=("--shell", "cmd")))


@pytest.mark.parametrize("python", ["/home/<user-2>/bin/python", "/sbin/reboot", "--help/python", "//server/python"])
def test_a_path_that_cannot_be_written_is_left_to_the_user(steps_for, python):
    document = steps_for(LINUX, environment(CPU_TORCH, python=python))
    assert commands_in(document)[:2] == [f"{GPUENV} check --all", f"{GPUENV} fix --python 'YOUR_PYTHON' --dry-run"]
    assert python in document["remarks"][0]


@pytest.mark.parametrize("program", [(), ("/bin/rm",), ("/bin/sh", "-m", "gpuenv_gui"), ("/bin/python", "-c", "1")])
def test_a_report_cannot_name_another_program(steps_for, program):
    document = steps_for(LINUX, environment(TORCH), program=program)
    assert commands_in(document) == [f"gpuenv test --python {PYTHON}"]
    assert "If gpuenv is not found" in document["text"]


def test_the_steps_are_in_the_user_s_language_and_the_remarks_in_the_sender_s(steps_for):
    there, failure = environment(CPU_TORCH), verbatim("The index did not answer.")
    title = msg("{framework} is a build without CUDA", framework=CPU_TORCH.title)
    with in_language("zh_TW"):
        chinese = str(title)
    assert chinese != str(title)
    document = steps_for(LINUX, there, language="zh_TW", failure=failure)
    assert chinese in document["text"]
    assert document["remarks"] == [f"Their last attempt failed, and these steps may fail in the same way: {failure}"]
    english = steps_for(LINUX, there, language="zh_TW", options=("--user-lang", "en", "--lang", "zh_CN"))
    assert commands_in(english) == commands_in(document)
    assert english["text"].isascii()


def test_a_healthy_machine_is_only_tested(steps_for):
    document = steps_for(LINUX, environment(TORCH))
    assert (kinds(document), document["remarks"]) == (["terminal", "verify"], [])
    assert document["text"].startswith("Your report shows nothing that has to be changed.")


def test_the_driver_comes_first_and_the_environment_after_it(steps_for):
    machine = replace(LINUX, driver=NO_DRIVER, os_release=OsRelease("ubuntu", "Ubuntu 24.04", version="24.04"))
    document = steps_for(machine, environment(CPU_TORCH))
    assert [step["codes"] for step in document["steps"] if step["codes"]] == [["driver-missing"], ["cpu-only-build"]]
    assert "sudo ubuntu-drivers install nvidia:580-open" in commands_in(document)


def test_without_a_driver_windows_shows_no_gpu_and_is_still_repaired(steps_for):
    document = steps_for(replace(ON_WINDOWS, gpus=(), driver=NO_DRIVER), environment(CPU_TORCH, windows=True))
    assert kinds(document) == ["advice", "terminal", "preview", "fix", "verify"]


def test_a_driver_that_no_build_suits_is_updated(steps_for):
    machine = replace(
        LINUX, gpus=(Gpu("RTX 2080", "nvml", "7.5"),), driver=Driver("410.48", "10.0", "nvml", "410.48", OK, OK, 1)
    )
    document = steps_for(machine, environment(replace(TORCH, architectures=("sm_75",))))
    assert [(step["kind"], step["codes"]) for step in document["steps"] if step["codes"]] == [
        ("advice", ["driver-too-old"])
    ]


@pytest.mark.parametrize(
    "there",
    [
        environment(CPU_TORCH, kind="system"),
        environment(CPU_TORCH, site="/elsewhere"),
        environment(CPU_TORCH, python_version="3.5.9"),
    ],
    ids=["the system's", "installed outside", "no build for this Python"],
)
def test_what_fix_would_refuse_gets_a_new_environment(steps_for, there):
    assert commands_in(steps_for(LINUX, there)) == [
        f'{GPUENV} setup torch==2.7.1 "$HOME"/torch-gpu --carry-from {PYTHON} --yes --no-test',
        f'{GPUENV} test --python "$HOME"/torch-gpu',
    ]


def test_frameworks_without_gpu_support_on_windows(steps_for):
    late = Framework("tensorflow", "2.15.0", "tensorflow", "", False)
    document = steps_for(ON_WINDOWS, environment(late, windows=True))
    assert r' setup tensorflow "%USERPROFILE%\tensorflow-gpu" ' in commands_in(document)[0]
    assert "wsl --install" in steps_for(ON_WINDOWS, environment(CPU_JAX, windows=True))["text"]


def test_commands_for_windows_are_not_sent_to_bash(steps_for):
    log = log_of("Windows 10, RTX 3060, TensorFlow 2.15.0\nNum GPUs Available: 0")
    document = steps_for(LINUX, environment(TORCH), log=log)
    assert document["steps"][0]["codes"] == ["platform-unsupported"]
    assert document["steps"][0]["commands"] == []


def test_two_builds_take_two_repairs(steps_for):
    assert (
        steps_for(LINUX, environment(CPU_TORCH, CPU_JAX))["steps"][2]["commands"]
        == [f"{GPUENV} fix --python {PYTHON} --yes"] * 2
    )


def test_a_library_that_is_forced_is_removed_by_hand(steps_for):
    forced = replace(CUDNN, version="9.1.0", found_by="LD_PRELOAD")
    document = steps_for(LINUX, environment(replace(TORCH, libraries=(forced,))))
    assert "Remove this library from the setting LD_PRELOAD" in document["steps"][0]["lines"][0]


def test_a_framework_that_only_a_later_version_knows(steps_for):
    assert kinds(steps_for(LINUX, environment(replace(CPU_TORCH, name="other")))) == ["advice", "terminal", "verify"]


def test_an_interrupted_repair_is_run_again(steps_for):
    assert "fix" in kinds(steps_for(LINUX, environment(TORCH, unfinished_repair=True)))


def test_a_workaround_from_the_log_is_not_for_the_terminal(steps_for):
    log = log_of("RuntimeError: Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing")
    step = steps_for(LINUX, environment(TORCH), log=log)["steps"][0]
    assert (step["kind"], step["commands"][-1]) == ("code", "    multiprocessing.set_start_method('spawn')")


@pytest.mark.parametrize(
    "fields",
    [
        {"log": log_of("Traceback (most recent call last):\nOddError: something")},
        {"test": SavedTest(environment().python, Result((Step("kernel", verbatim("Kernel"), "failed"),)))},
    ],
)
def test_an_unexplained_failure_is_never_called_healthy(steps_for, fields):
    document = steps_for(LINUX, environment(TORCH), **fields)
    assert document["text"].startswith("Your report does not show the cause yet.")
    assert document["remarks"]


def test_a_cause_that_only_the_test_saw_is_passed_on_if_it_is_in_our_words(steps_for):
    def document_for(advice):
        title = msg("The GPU stopped answering")
        fault = Finding("hardware-fault", "error", "gpu", title, advice, actions=("planted",))
        result = Result((Step("kernel", verbatim("Kernel"), "failed"),), (fault,))
        return steps_for(LINUX, environment(TORCH), test=SavedTest(environment().python, result))

    ours = document_for(msg("Then restart the computer."))
    assert (ours["steps"][0]["codes"], ours["steps"][0]["commands"], ours["remarks"]) == (["hardware-fault"], [], [])
    for advice in (
        Text("Run planted."),
        verbatim("planted"),
        msg("Driver {first} or newer is needed.", first="planted"),
    ):
        theirs = document_for(advice)
        assert "planted" not in theirs["text"]
        assert "Read that test" in theirs["remarks"][0]


def test_which_environments_are_mended(steps_for):
    three = [environment(framework, name=name) for framework, name in ((TORCH, "a"), (CPU_TORCH, "b"), (CPU_JAX, "c"))]

    def environments_fixed(document):
        return [command.split("/")[-3] for command in commands_in(document) if command.endswith("--yes")]

    assert environments_fixed(steps_for(LINUX, *three)) == ["b", "c"]
    assert environments_fixed(steps_for(LINUX, *three, python=three[1].python, options=("--python", "c"))) == ["c"]
    chosen = steps_for(LINUX, *three, python=three[1].python)
    assert environments_fixed(chosen) == ["b"]
    assert chosen["remarks"] == ["1 other environment in the report has a problem, which these steps leave alone."]


def test_the_steps_are_saved_as_notepad_reads_them(computer, steps_for):
    document = steps_for(ON_WINDOWS, environment(CPU_TORCH, name="项目", windows=True), options=("-o", "fix.txt"))
    assert computer.gpuenv("steps", "r.json", "-o", "fix.txt").code == 0  # earlier steps may be replaced
    assert Path("fix.txt").read_bytes() == document["text"].replace("\n", "\r\n").encode("utf-8-sig")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("steps", "r.json", "--shell", "cmd"), "Choose from: bash"),
        (("steps", "r.json", "--user-lang", "tlh"), "zh_CN"),
        (("steps", "r.json", "--python", "other"), "does not name one"),
        (("steps", "r.json", "-o", "r.json"), "left as it is"),
        (("steps", "r.json", "-o", "nowhere/fix.txt"), "nowhere"),
        (("steps", "none.json"), "could not be read"),
        (("fix", "--from", ""), "could not be read"),
        (("fix", "--from", "r.json", "--offline"), "--offline"),
        (("fix", "--shell", "bash"), "--from"),
    ],
)
def test_bad_requests(computer, arguments, cause):
    report = saved(computer.home / "r.json", LINUX, environment(CPU_TORCH))
    run = computer.gpuenv(*arguments, "--json")
    assert run.code == 2
    assert cause in run.json["error"]
    assert json.loads(report.read_text())["snapshot"]
