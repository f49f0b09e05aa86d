"""`gpuenv report`, and `gpuenv check --from`."""

import json
import shutil

import pytest

from tests.support import stack
from tests.support.log_cases import ASSERT
from tests.support.platforms import linux_only


@pytest.fixture
def saved(computer):
    return computer.folder / "report.json"


def test_a_report_opens_with_the_same_findings_once_its_environment_is_gone(computer, broken, saved):
    live = computer.on(broken, "check")
    made = computer.on(broken, "report", "-o", saved)
    assert made.code == 1
    assert made.json["file"] == str(saved)
    assert made.codes() == live.codes()
    shutil.rmtree(broken.prefix)
    opened = computer.gpuenv("check", "--from", saved, "--json")
    assert opened.code == 1
    assert [finding["title"] for finding in opened.json["findings"]] == [
        finding["title"] for finding in live.json["findings"]
    ]
    assert opened.json["environments"][0]["python"] == broken.python.replace(str(computer.home), "<home>")
    text = computer.gpuenv("check", "--from", saved).out
    assert text.startswith("This is the report report.json, not this computer")
    assert "To see the repair" not in text


def test_it_holds_the_log_the_test_and_the_repairs(computer, broken, index, saved):
    assert computer.on(broken, "fix", "--yes").code == 0
    log = computer.write(computer.home / "train.log", f"{computer.home / 'train.py'}\n{ASSERT}".encode("utf-16"))
    assert computer.on(broken, "report", "-o", saved, "--log", log, "--test").code == 0
    held = computer.gpuenv("check", "--from", saved, "--json").json["report"]
    assert held["log"]["findings"][0]["code"] == "application-bug"
    assert held["log"]["lines"][0]["number"] == 2
    assert [step["status"] for step in held["test"]["steps"][:3]] == ["passed"] * 3
    assert f"Added {stack.CUDNN} {stack.CUDNN_VERSION}" in held["repairs"][0]["changes"]
    assert json.dumps(str(computer.home))[1:-1] not in saved.read_text()
    text = computer.gpuenv("check", "--from", saved).out
    assert all(words in text for words in ("[application-bug]", "Passed", "In place"))


def test_only_variables_of_the_gpu_are_taken(computer, broken, saved):
    computer.environ.update(CUDA_MODULE_LOADING="LAZY", EDITOR="my-editor", TF_VAR_db="my-db", NVIDIA_API_KEY="my-key")
    computer.write(computer.home / ".bashrc", "export PATH=/srv/my-tools:$PATH PYTHONPATH=/srv/my-code\n")
    computer.on(broken, "report", "-o", saved, "--no-redact")
    fields = json.loads(saved.read_bytes())
    assert fields["variables"]["CUDA_MODULE_LOADING"] == "LAZY"
    assert fields["redacted"] is False
    assert fields["python"] == broken.python
    assert "my-" not in saved.read_text()


def test_the_preview_is_what_is_saved_and_saves_nothing(computer, broken, saved):
    shown = json.loads(computer.gpuenv("report", "--python", broken.python, "-o", saved, "--preview").out)
    assert not saved.exists()
    computer.on(broken, "report", "-o", saved)
    assert {**shown, "created": ""} == {**json.loads(saved.read_bytes()), "created": ""}


def test_the_name_chooses_the_form_and_a_report_converts(computer, broken, saved):
    computer.on(broken, "report", "-o", saved)
    page, summary = saved.with_suffix(".HTML"), saved.with_suffix(".md")
    for path in (page, summary, page, summary):  # an earlier one is replaced
        assert computer.gpuenv("report", "--from", saved, "-o", path).code == 1
        assert "cudnn-missing" in path.read_text(encoding="utf-8")
    assert page.read_bytes().startswith(b"<!doctype html>")
    assert computer.gpuenv("report", "--from", saved, "-o", "-", "--format", "md").out == summary.read_bytes().decode()
    assert "Ask for the .json file" in computer.gpuenv("check", "--from", page).err


def test_python_and_all_choose_among_the_reports_environments(computer, broken, wheels, saved):
    computer.environment(wheels.tensorflow(), name=".virtualenvs/vision")
    computer.environ["VIRTUAL_ENV"] = str(broken.prefix)
    computer.gpuenv("report", "--all", "-o", saved)

    def chosen(*options):
        environments = computer.gpuenv("check", "--from", saved, "--json", *options).json["environments"]
        return ["vision" in environment["python"] for environment in environments]

    assert chosen() == [False]
    assert sorted(chosen("--all")) == [False, True]
    assert chosen("--python", "Vision") == chosen("--python", "<home>/.virtualenvs/vision/") == [True]
    assert "1 more environment" in computer.gpuenv("check", "--from", saved).out
    for typed in ("<home>", "vis", ""):
        refused = computer.gpuenv("check", "--from", saved, "--python", typed)
        assert refused.code == 2
        assert "Choose from: <home>" in refused.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "Name the file to save"),
        (("-o", "."), "is a folder"),
        (("-o", "nowhere/report.json"), "could not be made"),
        (("-o", "thesis.md"), "is not a report, so it was left"),
        (("-o", "report.json", "--log", "nowhere.log"), "could not be read"),
        (("-o", "report.json", "--from", "thesis.md", "--test"), "can't go with --from"),
    ],
)
def test_a_bad_request_is_refused_and_nothing_is_lost(computer, options, cause):
    thesis = computer.write(computer.home / "thesis.md", "# Thesis")
    before = {*computer.home.iterdir()}
    refused = computer.gpuenv("report", "--json", *options)
    assert refused.code == 2
    assert cause in refused.json["error"]
    assert {*computer.home.iterdir()} == before
    assert thesis.read_text() == "# Thesis"


@linux_only("devices")
def test_a_device_is_written_to_and_not_replaced(computer):
    run = computer.run(computer.command("report", "-o", "/dev/stdout", "--format", "md"))
    assert run.out.startswith("**GPU Env Assistant**")
