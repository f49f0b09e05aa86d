"""Reports come from strangers: a bad one gets a sentence, and an odd one breaks nothing."""

import json
import random

import pytest

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import Text
from gpuenv_gui.operations.report import is_report, open_report
from gpuenv_gui.report import file
from gpuenv_gui.report.page import page
from gpuenv_gui.report.reopening import reopened
from gpuenv_gui.report.summary import summary
from tests.support import reports
from tests.support.computer import FORMATS
from tests.support.reports import places, value_at, with_value

SAMPLE = (FORMATS / "report-1.json").read_bytes()
FIELDS = json.loads(SAMPLE)
ENVIRONMENT = FIELDS["snapshot"]["environments"][0]
ODD = {
    str: [
        "",
        " ",
        "0",
        "-1",
        "1.",
        "v1..2",
        "9" * 5000,
        "1e999",
        "٣.²",
        "\0",
        "\ud800",
        "/",
        "\\\\",
        "{x}",
        "a\nb",
        "sm_",
    ],
    int: [0, -1, 2**63, -(2**63)],
    list: [[]],
    dict: [None, {}],
}


def nested(depth, message="{x}"):
    text = {"id": "word"}
    for _ in range(depth):
        text = {"id": message, "params": {"x": text}}
    return text


def test_a_report_of_format_1_opens_whole():
    opened = open_report(str(FORMATS / "report-1.json"))
    kept = json.loads(file.dumps(opened.report))
    leaves = [path for path in places(FIELDS) if not isinstance(value_at(FIELDS, path), dict | list)]
    assert [value_at(kept, path) for path in leaves] == [value_at(FIELDS, path) for path in leaves]
    assert [finding.code for finding in opened.findings[:3]] == [
        "hardware-fault",
        "cuda-library-missing",
        "cudnn-version-mismatch",
    ]
    assert opened.explanation.verdict == "cause"
    assert opened.result.passed is False


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32", "gbk"])
def test_one_that_was_saved_again_opens_the_same(tmp_path, encoding):
    text = "\r\n" + json.dumps(FIELDS, indent=4, sort_keys=True).replace("\n", "\r\n") + "\r\n"
    path = reports.write(tmp_path / "again.txt", text.encode(encoding))
    assert is_report(path)
    assert open_report(path).report == file.loads(SAMPLE)


def test_one_that_was_pasted_into_a_ticket_opens_the_same(tmp_path):
    pasted = b"```json\n" + SAMPLE.replace(b'"format": 1', b'"format": 1.0') + b"```\n"
    assert is_report(path := reports.write(tmp_path / "ticket.txt", pasted))
    assert open_report(path).report == file.loads(SAMPLE)


def test_what_a_later_version_adds_is_passed_over_and_its_findings_are_not_believed(computer):
    later = {**FIELDS, "version": "9.0", "added": [1], "findings": []}
    run = computer.gpuenv("check", "--from", reports.write(computer.folder / "later.json", later))
    assert run.code == 1
    assert "version, 9.0, found something else" in run.out
    assert "[cudnn-version" in run.out


@pytest.mark.parametrize("path", [("name",), ("libraries", 0, "component")])
def test_what_only_a_later_version_knows_is_not_checked_and_not_called_healthy(tmp_path, path):
    later = with_value({**FIELDS, "test": None}, ("snapshot", "environments", 0, "frameworks", 0, *path), "novel")
    assert [finding.code for finding in open_report(reports.write(tmp_path / "later.json", later)).findings] == [
        "not-checked"
    ]


BAD = {
    "empty": (lambda: b" \r\n", "It is empty"),
    "a picture": (lambda: b"\x89PNG\r\n\x1a\n", "not a report"),
    "other JSON": (lambda: {"format": 1, "findings": []}, "not a report"),
    "cut short": (lambda: SAMPLE[:2000], "It is damaged"),
    "a stray byte": (lambda: SAMPLE.replace(b"RTX", b"\xff"), "It is damaged"),
    "a wrong type": (lambda: with_value(FIELDS, ("snapshot", "machine", "gpus"), 3), "$.snapshot.machine.gpus"),
    "a missing part": (lambda: {"kind": "gpuenv-report", "format": 1}, "missing required field"),
    "no format": (lambda: {**FIELDS, "format": True}, "It is damaged (format)"),
    "a newer format": (lambda: {"kind": "gpuenv-report", "format": 2}, "newer version"),
    "a newer choice": (
        lambda: {**with_value(FIELDS, ("snapshot", "machine", "os"), "plan9"), "version": "9.0"},
        "newer version",
    ),
    "too large": (lambda: SAMPLE + b" " * file.LARGEST, "larger than 32 MB"),
    "too deep": (lambda: {**FIELDS, "failure": nested(100)}, "nested more than"),
    "far too deep": (lambda: b'{"kind": "gpuenv-report", "x": ' + b"[" * 200_000, "nested more than"),
    "a message that multiplies": (lambda: {**FIELDS, "failure": nested(40, "{x}" * 9)}, "“params” is too large"),
    "too many": (lambda: with_value(FIELDS, ("snapshot", "environments"), [{"python": "p"}] * 301), "“environments”"),
    "twins": (lambda: with_value(FIELDS, ("snapshot", "environments"), [ENVIRONMENT] * 2), "“environments”"),
    "a long number": (lambda: SAMPLE.replace(b'"line": 1', b'"line": ' + b"1" * 100_000), "It is damaged"),
    "not a number": (lambda: {**FIELDS, "x": float("nan")}, "“x”"),
    "no date": (lambda: {**FIELDS, "created": "0001-01-01T00:00:00+23:00"}, "“created”"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_gets_a_sentence(computer, case):
    make, cause = BAD[case]
    run = computer.gpuenv("check", "--json", "--from", reports.write(computer.folder / "bad.json", make()))
    assert run.code == 2
    assert "bad.json can't be opened." in run.json["error"]
    assert cause in run.json["error"]


@pytest.mark.parametrize("message", ["{x.__class__}", "{x[0]}", "{x:>999999999}", "{x!r}", "{0}", "{y}", "{", "}{", ""])
def test_a_strangers_message_is_never_evaluated(message):
    assert str(Text(message, {"x": "a"})) == str(Text(message, {"x": "a", "count": "b"}, message, -(2**63))) == message


@pytest.mark.parametrize("windows", [False, True])
def test_odd_values_break_no_rule_and_no_view(windows, open_wizard):
    chance, wizard = random.Random(8), open_wizard()
    wizard.settle()
    fields, shown = reports.fields(windows), 0
    spots = [path for path in places(fields) if path[:1] == ("snapshot",) and type(value_at(fields, path)) in ODD]
    for _ in range(80):
        odd = {**fields, "log": fields["log"] if chance.random() < 0.2 else None}
        for path in sorted(chance.sample(spots, 3), key=len, reverse=True):
            odd = with_value(odd, path, chance.choice(ODD[type(value_at(fields, path))]))
        try:
            report = file.loads(json.dumps(odd).encode())
        except BadInput:
            continue
        opened = reopened(report)
        assert page(opened).encode().endswith(b"</html>\n")
        assert summary(opened).encode()
        if (shown := shown + 1) % 6 == 0:
            wizard.session.show_report(opened)
            for name in ("problems", "test", "explain", "history", "start"):
                wizard.session.go(name)
    assert shown > 25
