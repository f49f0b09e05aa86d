"""Whatever is saved opens again: a report past a limit is trimmed and says so, or is refused before it is saved."""

import json

import pytest
from msgspec.structs import replace

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import Identity, SavedLog, SavedPassage
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework
from gpuenv_gui.model.text import msg, paragraph, verbatim
from gpuenv_gui.operations import reporting
from gpuenv_gui.report import file
from gpuenv_gui.report.prepare import prepare_report
from tests.support import reports
from tests.support.log_cases import ASSERT

DRAFT = replace(reports.draft(False), log=None)
CHOSEN = DRAFT.snapshot.environments[0]
RESULT = DRAFT.test.result


def with_environments(*environments):
    return replace(DRAFT, snapshot=replace(DRAFT.snapshot, environments=environments))


def with_machine(**fields):
    return replace(DRAFT, snapshot=replace(DRAFT.snapshot, machine=replace(DRAFT.snapshot.machine, **fields)))


def with_result(**fields):
    return replace(DRAFT, test=replace(DRAFT.test, result=replace(RESULT, **fields)))


def others(count, **fields):
    return [Environment(f"/envs/{number}/python", **fields) for number in range(count)]


def packages(count):
    return tuple(Distribution(f"a{number}", "1", "", "") for number in range(count))


def with_figure(figure):
    step = RESULT.steps[1]
    return with_result(steps=(replace(step, attempts=(replace(step.attempts[0], figures={"x": figure}),)),))


TOO_MUCH = {
    "environments": (lambda: with_environments(*others(305), CHOSEN), "6 environments are left out"),
    "frameworks": (
        lambda: with_environments(*others(41, frameworks=(Framework("torch", "2.5.1", "torch", ""),) * 10), CHOSEN),
        "2 environments are left out",
    ),
    "packages": (
        lambda: with_environments(replace(CHOSEN, distributions=(*packages(5010), *CHOSEN.distributions))),
        "12 entries of “distributions”",
    ),
    "another list": (
        lambda: with_environments(replace(CHOSEN, unreadable=("/x",) * 1003)),
        "3 entries of “unreadable”",
    ),
    "GPUs": (lambda: with_machine(gpus=DRAFT.snapshot.machine.gpus * 130), "2 entries of “gpus”"),
    "variables": (lambda: replace(DRAFT, variables={f"CUDA_{n}": "1" for n in range(1001)}), "1 entry of “variables”"),
    "a text": (lambda: replace(DRAFT, variables={"CUDA_X": "a " * 60_000}), "1 entry of “CUDA_X”"),
    "a message": (lambda: replace(DRAFT, failure=paragraph([verbatim("a " * 30_000)] * 2)), "1 entry of “message”"),
    "changes": (
        lambda: replace(DRAFT, repairs=(replace(DRAFT.repairs[0], changes=(msg("Added"),) * 600),) * 10),
        "1000 entries of “changes”",
    ),
    "a repair's date": (lambda: replace(DRAFT, repairs=(replace(DRAFT.repairs[0], created="?"),)), "of “repairs”"),
    "a test's findings": (lambda: with_result(findings=RESULT.findings * 301), "1 entry of “findings”"),
    "a figure": (lambda: with_figure(float("inf")), "1 entry of “figures”"),
}


def received(draft, identity=None):
    return reports.received(draft, identity)


def notes(opened):
    return " ".join(map(str, opened.report.left_out))


@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much_is_trimmed_with_a_statement(case):
    make, statement = TOO_MUCH[case]
    opened = received(make())
    assert statement in notes(opened)
    assert statement in reporting.written(opened, "html")
    assert opened.python == CHOSEN.python
    assert {"cuda-library-missing", "cudnn-version-mismatch"} <= {finding.code for finding in opened.findings}
    assert opened.diagnosis.environment(CHOSEN.python).distribution("tensorflow")


def test_a_report_within_the_limits_loses_nothing():
    opened = received(with_environments(*others(299), CHOSEN))
    assert len(opened.report.snapshot.environments) == 300
    assert opened.report.left_out == ()


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 60_000), ("_MAX_VALUES", 2500)])
def test_too_large_a_file_keeps_the_environments_that_fit(monkeypatch, limit, value):
    monkeypatch.setattr(file, limit, value)
    opened = received(with_environments(*others(20, distributions=packages(30)), CHOSEN))
    kept = opened.report.snapshot.environments
    assert 1 < len(kept) < 21
    assert kept[-1].python == CHOSEN.python
    assert f"{21 - len(kept)} environments are left out" in notes(opened)


def test_too_long_a_log_keeps_its_cause(monkeypatch):
    monkeypatch.setattr(file, "MAX_LOG_LENGTH", 5000)
    filler = ("step done",) * 1000
    opened = received(replace(DRAFT, log=SavedLog((SavedPassage(1, (*filler, ASSERT.strip(), *filler)),))))
    assert "from the middle of the log are left out" in notes(opened)
    assert [(mark.role, mark.line) for mark in opened.explanation.marks] == [("cause", 1001)]


def test_a_message_of_many_sentences_keeps_them_all():
    failure = paragraph([verbatim(number) for number in range(90)])
    assert str(received(replace(DRAFT, failure=failure)).report.failure) == str(failure)


def test_two_paths_that_get_one_mark_are_one_environment():
    draft = with_environments(CHOSEN, Environment("/home/wenqi/python"), Environment("/data/wenqi/python"))
    opened = received(draft, Identity(("/home/wenqi", "/data/wenqi")))
    assert "1 environment is left out" in notes(opened)


def test_a_name_that_is_no_unicode_opens_again():
    opened = received(with_environments(CHOSEN, Environment("/envs/\udcff/python")), reports.identity(False))
    assert len(opened.report.snapshot.environments) == 2


@pytest.mark.parametrize(
    ("draft", "reason"),
    [
        (replace(DRAFT, created="1970-01-01T00:00:09+00:00"), "could not be opened again. Its “created”"),
        (with_result(steps=(*RESULT.steps[:1] * 220, RESULT.steps[1])), "would change what it says is wrong"),
    ],
)
def test_what_cannot_be_trimmed_is_refused(draft, reason):
    with pytest.raises(BadInput) as refusal:
        prepare_report(draft, None)
    assert reason in str(refusal.value.text)


def test_the_commands_say_what_was_left_out(computer):
    computer.environ.update({f"CUDA_{number}": "1" for number in range(1100)})
    saved = computer.folder / "report.json"
    assert "entries of “variables” are left out" in computer.gpuenv("report", "-o", saved).out
    assert "entries of “variables” are left out" in computer.gpuenv("check", "--from", saved).out
    assert len(computer.gpuenv("check", "--from", saved, "--json").json["report"]["left_out"]) == 1


def test_a_report_that_grows_when_it_is_written_out_again_still_opens(computer, monkeypatch):
    fields = json.loads(file.dumps(prepare_report(with_environments(CHOSEN, *others(60)), None).report))
    theirs, ours = reports.write(computer.folder / "theirs.json", fields), computer.folder / "ours.json"
    monkeypatch.setattr(file, "MAX_BYTES", len(json.dumps(fields)))
    assert "environments are left out" in computer.gpuenv("report", "--from", theirs, "-o", ours).out
    assert computer.gpuenv("check", "--from", ours).code == 1
