"""By default a report takes only a log's key lines, and only known words of what other programs printed."""

import json
import random
from typing import Literal

import pytest
from msgspec.structs import replace

from gpuenv_gui.model import report_wording
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.snapshot import Snapshot
from gpuenv_gui.model.text import msg
from gpuenv_gui.operations import reporting
from gpuenv_gui.operations.report import open_report
from gpuenv_gui.report import key_lines
from gpuenv_gui.report.prepare import prepare_report
from gpuenv_gui.report.reopening import reopened
from tests.support import mangling, reports
from tests.support.computer import FORMATS
from tests.support.leaky_logs import BESIDE_A_CLUE, OUTPUT, PROMPTS, SOURCE, SOURCE_WORDS, planted
from tests.support.log_cases import ASSERT, CASES, MISSING, NO_IMAGE
from tests.support.reports import BARE_REPORT, IDENTITY, received, with_log

LEAKS = {**SOURCE, **PROMPTS, **OUTPUT, **BESIDE_A_CLUE}


def every_form(opened):
    return "".join(reporting.written(opened, form, for_reading=True) for form in ("json", "html", "md"))


def answer(opened):
    explanation = opened.explanation
    findings = [(finding.code, finding.severity) for finding in explanation.findings]
    return explanation.verdict, explanation.certain, findings, explanation.facts


@pytest.mark.parametrize("known_cause", [True, False])
@pytest.mark.parametrize("leak", LEAKS)
def test_no_secret_and_no_source_is_taken_and_the_answer_stays(leak, known_cause):
    ending = f"RTX 5080\n{NO_IMAGE}" if known_cause else "OddError: something\n"
    log, secrets = planted(LEAKS[leak] + ending, random.Random(leak))
    draft = with_log(log)
    opened = received(draft)
    text = every_form(opened)
    assert [word for word in (*secrets, *SOURCE_WORDS) if word in text] == []
    assert answer(opened) == answer(reopened(draft))


@pytest.mark.parametrize("prefix", ["[rank0]: ", "trainer-1  | ", "2025-03-04 05:06:07,891 - INFO - "])
def test_source_is_known_behind_a_loggers_prefix(prefix):
    log, _ = planted(SOURCE["a Python traceback"] + SOURCE["IPython"] + SOURCE["a shell"], random.Random(1))
    excerpt = received(with_log(mangling.prefixed(f"{log}OddError: something", prefix))).explanation.excerpt
    assert [word for word in SOURCE_WORDS if word in excerpt] == []
    assert "OddError: something" in excerpt


def test_lines_that_the_diagnosis_does_not_rest_on_are_left_out_and_numbers_stay():
    log = f"loading the training data\nepoch 1 loss 0.5\n{MISSING.format('libcudnn.so.8')}saved the model\n"
    opened = received(with_log(log))
    assert [(saved.line, saved.lines) for saved in opened.report.log.passages] == [(3, (log.split("\n")[2],))]
    assert str(opened.explanation.findings[0].evidence[0]).startswith("Line 3: ")


def test_of_a_command_only_the_words_that_decide_are_taken():
    opened = received(with_log("RTX 5080\n$ pip install --upgrade torch==2.5.1+cu124 --no-cache-dir\n"))
    assert opened.explanation.excerpt == "RTX 5080\n… torch==2.5.1+cu124 …"
    assert opened.explanation.findings[0].code == "gpu-too-new"


@pytest.mark.parametrize("mangle", [lambda log: mangling.wrapped(log, 47), mangling.TEXTS["joined"]])
def test_a_wrapped_or_joined_log_keeps_its_answer(mangle):
    for name, case in [*CASES.items()][::5]:
        draft = with_log(mangle(case.log))
        assert answer(received(draft)) == answer(reopened(draft)), name


def test_a_log_without_a_known_cause_keeps_its_error_and_the_librarys_frames():
    frame = 'File "/opt/venv/lib/python3.11/site-packages/torch/nn/modules/linear.py", line 125, in forward'
    error = "ValueError: could not broadcast input array from shape (3,4) into shape (5,) for {}"
    log = f"Traceback (most recent call last):\n  {frame}\n    return cholesky(x)\n{error.format('Wq7xZp')}\n"
    opened = received(with_log(log))
    assert opened.explanation.verdict == "unknown"
    assert opened.explanation.excerpt.split("\n")[1:] == [frame, "[…]", error.format("___")]


def test_an_underline_as_long_as_its_source_is_no_wrapped_line():
    source = "    raise cholesky('this is the longest line of the log by far')"
    log = f'  File "a.py", line 1, in f\n{source}\n    {"^" * (len(source) - 4)}\nOddError: something\n'
    assert received(with_log(log)).explanation.excerpt == "OddError: something"


def test_a_box_whose_lines_are_equally_long_is_no_wrapped_line():
    log = SOURCE["rich"].replace("@@", "ab") + "OddError: something\n"
    assert received(with_log(log)).explanation.excerpt == "OddError: something"


def test_a_log_without_any_error_keeps_its_end():
    log = "".join(f"step {number} done\n" for number in range(50))
    assert received(with_log(log)).explanation.excerpt.split("\n") == [f"step {last} done" for last in range(45, 50)]


def test_key_lines_that_give_another_answer_say_so(monkeypatch):
    monkeypatch.setattr(key_lines.LogCutter, "passages", lambda *_: [])
    assert "another answer than the whole log, which gives: application-bug" in every_form(received(with_log(ASSERT)))


@pytest.mark.parametrize("windows", [False, True])
def test_other_free_text_keeps_no_secret(windows):
    templates = [*SOURCE.values(), *PROMPTS.values(), *OUTPUT.values()]
    said, secrets = planted(f"https://@@.example/@@ {''.join(templates)}", random.Random(3))
    draft = reports.draft(windows, said=said)
    (flags, address), more = zip(*(planted(text, random.Random(text)) for text in ("--x=@@", "@@:80")), strict=True)
    machine = replace(draft.snapshot.machine, settings=(Setting("XLA_FLAGS", flags, "/etc/profile", 3),))
    variables = {**draft.variables, "NCCL_COMM_ID": address, "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    draft = replace(draft, snapshot=replace(draft.snapshot, machine=machine), variables=variables)
    opened = prepare_report(draft, reports.identity(windows))
    text = every_form(opened)
    assert [secret for secret in (*secrets, *more[0], *more[1]) if secret in text] == []
    assert opened.report.variables["PYTORCH_CUDA_ALLOC_CONF"] == "expandable_segments:True"
    assert opened.report.variables["CUDA_HOME"].replace("\\", "/") == "<home>/envs/cuda"
    assert [finding.code for finding in opened.findings] == [
        finding.code for finding in prepare_report(draft, None).findings
    ]


def test_a_failure_names_a_public_index_and_hides_a_companys():
    def shown(url):
        failure = msg("{url} can't be reached: {cause}", url=url, cause="connection refused")
        return str(received(replace(BARE_REPORT, log=None, failure=failure)).report.failure)

    assert shown("https://pypi.org/simple") == "https://pypi.org/simple can't be reached: connection refused"
    assert (
        shown("https://pip.initech.example/a/b") == "https://<host-1>/<secret-1> can't be reached: connection refused"
    )
    assert shown("pip.initech.example") == "___ can't be reached: connection refused"


def test_a_requirements_url_goes_and_its_marker_and_four_part_versions_stay():
    environment = BARE_REPORT.snapshot.environments[0]
    requires = ("tool @ git+https://github.com/initech/tool ; extra == 'a'", "nvidia-curand-cu12==10.3.5.147")
    package = replace(environment.distributions[1], name="kit", version="10.20.30.40", requires=requires)
    snapshot = Snapshot(BARE_REPORT.snapshot.machine, (replace(environment, distributions=(package,)),))
    [kept] = received(replace(BARE_REPORT, snapshot=snapshot, log=None)).report.snapshot.environments[0].distributions
    assert kept.version == "10.20.30.40"
    assert kept.requires == ("tool ; extra == 'a'", requires[1])


class Later(Record, frozen=True):
    states: dict[str, Literal["home", "ok"]]
    pairs: list[tuple[str, Literal["home", "ok"]]]
    line: str


class LaterMachine(Machine, frozen=True):
    added: Later | None = None


def test_a_field_that_is_added_later_is_redacted_too():
    line = "NVRM: Xid (PCI:0000:01:00): 79, pid=41, name={}, GPU has fallen off the bus."
    added = Later({"/home/wenqi/a": "ok"}, [("/net/10.20.30.40/a", "home")], line.format("Wq7xZp"))
    draft = replace(BARE_REPORT, snapshot=Snapshot(LaterMachine("linux", added=added)), log=None)
    kept = prepare_report(draft, IDENTITY).report.snapshot.machine.added
    assert kept == Later({"<home>/a": "ok"}, [("/net/<host-1>/a", "home")], line.format("___"))


def test_what_a_report_says_of_itself_is_true():
    def statement(opened):
        return str(report_wording.privacy(opened.report))

    draft = with_log(f"Wq7xZp\n{ASSERT}")
    default, whole = received(draft), received(draft, whole_log=True)
    assert "Wq7xZp" not in every_form(default)
    assert "only common words" in statement(default)
    assert "Wq7xZp" in every_form(whole)
    for opened in (whole, open_report(str(FORMATS / "report-1.json"))):
        assert "not recognised are still in it" in statement(opened)
        assert "only common words" not in statement(opened)


@pytest.fixture
def log(computer):
    return computer.write(computer.home / "train.log", f"Wq7xZp {computer.home}\n{ASSERT}")


def test_the_command_takes_the_whole_log_only_on_consent(computer, log):
    saved = computer.folder / "report.json"

    def report(*options):
        return computer.gpuenv("report", "-o", saved, "--json", "--log", log, *options)

    refused = report("--whole-log")
    assert refused.code == 2
    assert not saved.exists()
    assert "--preview" in refused.json["error"]
    assert "Wq7xZp <home>" in report("--whole-log", "--preview").json["text"]
    assert report().json["whole_log"] is False
    assert "Wq7xZp" not in saved.read_text()
    assert report("--whole-log", "--yes").json["whole_log"] is True
    assert json.loads(saved.read_bytes())["log"]["passages"][0]["lines"][0] == "Wq7xZp <home>"
    assert "needs a log" in computer.gpuenv("report", "--preview", "--whole-log").err


@pytest.mark.parametrize("reply", ["y", ""])
def test_at_a_terminal_the_whole_log_is_shown_before_the_question(computer, log, monkeypatch, reply):
    monkeypatch.setattr("gpuenv_gui.cli.terminal._person_is_there", lambda: True)
    monkeypatch.setattr("sys.stdin.readline", lambda: reply, raising=False)
    saved = computer.folder / "report.json"
    run = computer.gpuenv("report", "-o", saved, "--log", log, "--whole-log")
    assert run.err.index("Wq7xZp <home>") < run.err.index("[y/N]")
    assert saved.exists() == bool(reply)
