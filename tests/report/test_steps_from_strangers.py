"""Whatever a report holds stays text in the commands that are made from it."""

import ast
import json
import random
import re
from itertools import pairwise

import pytest
from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.logs.catalogue import meanings
from gpuenv_gui.model.actions import AddCode, run_all
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.machine import ApiStatus, ClosedNode, DriverFile, Kernel, OsRelease, Toolkit, Windows, Wsl
from gpuenv_gui.model.report import HOME, USER
from gpuenv_gui.model.snapshot import Framework, Library
from gpuenv_gui.model.text import Text
from gpuenv_gui.operations import support
from gpuenv_gui.operations.report import open_report
from gpuenv_gui.report.file import fields_of
from gpuenv_gui.report.support import pasting
from gpuenv_gui.report.support.shells import path_word, shells_of
from tests.support.platforms import WINDOWS, linux_only
from tests.support.support_steps import (
    CPU_TORCH,
    LINUX,
    NO_DRIVER,
    ON_WINDOWS,
    TORCH,
    TRICKS,
    arguments_received,
    environment,
    pasted,
    report_of,
    tricky_paths,
)

FAILING = replace(LINUX.driver, cuda_api=ApiStatus("error", 100), cuda_devices=None)
OLD_TENSORFLOW = Framework("tensorflow", "2.4.1", "tensorflow", "", True, "11.0", "8", ("sm_80",))
TOOLKITS = (Toolkit("/a/bin/nvcc", "11.8", "/a", chosen_by="default"), Toolkit("/b/bin/nvcc", "12.6", f"{HOME}/b"))
LINUX_DRIVER = "/usr/lib/libcuda.so.535.1"
# Between them they reach every rule that puts a snapshot's value into a command.
REPORTS = [
    report_of(LINUX, environment(replace(TORCH, not_checked=Text("{why} here", {"why": "odd"}, "twice {why}", 2)))),
    report_of(LINUX, environment(CPU_TORCH)),
    report_of(LINUX, environment(CPU_TORCH, kind="system"), program=("/usr/bin/python3", "-m", "gpuenv_gui")),
    report_of(LINUX, environment(replace(TORCH, architectures=("sm_70", "compute_70")))),
    report_of(LINUX, environment(replace(OLD_TENSORFLOW, libraries=(Library("libcudart.so.11.0", "cudart"),)))),
    report_of(replace(LINUX, toolkits=TOOLKITS), environment(TORCH, packages=[("deepspeed", "0.16")])),
    report_of(replace(LINUX, driver=NO_DRIVER, os_release=OsRelease("rhel", "RHEL", version="8"))),
    report_of(replace(LINUX, driver=NO_DRIVER, os_release=OsRelease("arch"), kernel=Kernel("6.1-cachyos-lto"))),
    report_of(replace(LINUX, driver=FAILING, kernel=Kernel(closed_nodes=(ClosedNode("/dev/nvidiactl", "video"),)))),
    report_of(replace(LINUX, os="wsl", driver=NO_DRIVER, wsl=Wsl(1, "Ubuntu"))),
    report_of(
        replace(
            LINUX,
            os="wsl",
            driver=replace(FAILING, cuda_file=DriverFile(LINUX_DRIVER, "535.1")),
            wsl=Wsl(linux_library=LINUX_DRIVER, packages=("nvidia-driver-535",)),
        )
    ),
    report_of(replace(ON_WINDOWS, windows=Windows(watchdog_seconds=1)), environment(CPU_TORCH, windows=True)),
    report_of(ON_WINDOWS, environment(replace(TORCH, architectures=("sm_70", "compute_70")), windows=True)),
    report_of(ON_WINDOWS, environment(Framework("tensorflow", "2.15.0", "tensorflow", "", False), windows=True)),
]
# With no PATH, bash hands every command to this function, which only writes it down.
RECORDER = "command_not_found_handle() { printf '%s\\0' \"$@\" >>calls; printf '\\1' >>calls; }\n"


def strings_in(value):
    """Yield each string as its holder and its key there."""
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(part, str):
            yield value, key
        elif isinstance(part, dict | list):
            yield from strings_in(part)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """With a trick before, inside or after each string in turn: the reports that still open, and their steps."""
    chance, path, opened = random.Random(8), tmp_path_factory.mktemp("planted") / "r.json", []
    for report in REPORTS:
        fields = json.loads(json.dumps(fields_of(report)))
        for holder, key in list(strings_in(fields)):
            honest = holder[key]
            for place in (0, max(honest.rfind("/"), honest.rfind("\\"), 0) or len(honest) // 2, len(honest)):
                holder[key] = honest[:place] + "".join(chance.choices(TRICKS[:28], k=2)) + honest[place:]
                path.write_text(json.dumps(fields))
                try:
                    opened.append(open_report(str(path)))
                except BadInput:
                    continue
            holder[key] = honest
    assert len(opened) > 300
    return [
        (report, support.steps_for(report, shell=shell))
        for report in opened
        for shell in shells_of(report.report.snapshot.machine.os)
    ]


def all_commands(planted, *shells):
    """Of the steps, and of the findings as they are shown."""
    chosen = [(*written.steps, *opened.diagnosis.findings) for opened, written in planted if written.shell in shells]
    return {command for holders in chosen for holder in holders for command in holder.commands}


def test_the_reports_reach_the_rules_that_write_commands():
    commands = "\n".join(
        command for report in REPORTS for found in diagnose(report.snapshot).findings for command in found.commands
    )
    for part in (
        "recommend",
        "CUDA_HOME",
        "uname",
        "cachyos",
        "usermod",
        "set-version",
        "purge",
        "reg delete",
        "tf210",
    ):
        assert part in commands


def test_our_own_commands_are_never_withheld():
    for report in REPORTS:
        findings = diagnose(report.snapshot).findings
        for before, after in zip(findings, pasting.pasteable(findings, report.snapshot.machine.os), strict=True):
            assert len(after.commands) == len(before.commands)
            assert HOME not in "".join(after.commands)
    for row in table("driver_packages"):
        commands = tuple(re.sub(r"\{\w+\}", "8", row["commands"]).split(" ; "))
        assert pasting.commands_of(replace(findings[0], actions=run_all(*commands)), "bash", None) == commands


def test_a_command_that_was_saved_as_text_is_never_passed_on():
    finding = replace(diagnose(REPORTS[1].snapshot).findings[0], actions=("planted",))
    assert pasting.commands_of(finding, "bash", None) is None


def test_a_log_s_workarounds_are_told_from_commands():
    for actions in {actions for meaning in meanings().values() for actions in meaning.actions.values()}:
        commands = tuple(map(str, actions))
        try:  # “wsl --update” also parses, as arithmetic
            is_code = any(
                isinstance(node, ast.Call | ast.Import | ast.Assign)
                for node in ast.walk(ast.parse("\n".join(commands)))
            )
        except SyntaxError:
            is_code = False
        assert {isinstance(action, AddCode) for action in actions} == {is_code}, commands


@linux_only("bash")
def test_nothing_planted_runs_in_bash(planted, tmp_path, monkeypatch):
    commands = all_commands(planted, "bash")
    work = tmp_path / "work"
    work.mkdir()
    monkeypatch.chdir(work)
    # A program named by its path would not come to the recorder.
    lines = [re.sub(r"^(?=[\"'/])", "named ", command) for command in sorted(commands)]
    (tmp_path / "script").write_text(RECORDER + "\n".join(lines), "utf-8")
    run = pasted(f". '{tmp_path}/script'", {"PATH": "/nowhere", "HOME": "/home/li", "USER": "li", "OS": "planted"})
    assert (run.err, [path.name for path in work.iterdir()]) == ("", ["calls"])
    calls = [call.split("\0")[:-1] for call in (work / "calls").read_text("utf-8").split("\1")[:-1]]
    assert {call[0] for call in calls} == {"named", "gpuenv", "sudo", "uname", "wsl"}
    holding = [(before, word) for call in calls for before, word in pairwise(call) if "planted" in word]
    assert holding
    for before, word in holding:
        assert before == "-aG" or (word.startswith("/") and before in ("named", "--python"))


def test_nothing_planted_is_outside_a_quoted_path_on_windows(planted):
    commands = all_commands(planted, "cmd", "powershell")
    assert any("planted" in command for command in commands)
    for command in commands:
        rest = re.sub(r'"(%USERPROFILE%|\$env:USERPROFILE)\\[^"]*"|^& |"numpy<2"|.YOUR_PYTHON.', "", command)
        assert re.fullmatch(r"[\w =.\\/\"-]*", rest), command
        assert "planted" not in rest


def test_nothing_planted_gets_into_a_command_that_advice_quotes(planted):
    for _, written in planted:
        lines = written.as_text().splitlines()
        assert len([*filter(None, lines)]) == 1 + sum(
            1 + len(step.lines) + len(step.commands) for step in written.steps
        )
        prose = "\n".join(line for line in lines if not line.startswith(" " * 7))
        assert not re.search("[$`|&]|“(conda|gpuenv|wsl) [^”]*planted", prose)


@pytest.mark.parametrize("options", [(), ("/v:on",)] if WINDOWS else [()])
def test_a_path_reaches_the_program_as_it_is(computer, options):
    shell, home, user = ("cmd", r"C:\R&D (王)", "li ming") if WINDOWS else ("bash", "/home/$(x) *", "li ming")
    environ = computer.environ | {"HOME": home, "USERPROFILE": home, "USER": user, "USERNAME": user, "OS": "x"}
    words = {path: word for path in tricky_paths(WINDOWS) if (word := path_word(path, shell))}
    assert len(words) > 30
    received = arguments_received(list(words.values()), lambda line: pasted(line, environ, *options), computer.folder)
    assert received == [path.replace(HOME, home).replace(USER, user) for path in words]
