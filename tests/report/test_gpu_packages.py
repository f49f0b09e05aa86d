"""GPU packages in reports: saved, hidden, limited, read from strangers, compared, and fixed."""

import json

import pytest
from msgspec.structs import replace

from gpuenv_gui.cli.documents import check_document
from gpuenv_gui.model import report_wording, wording
from gpuenv_gui.model.actions import RunPython
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.finding import Finding, root_causes
from gpuenv_gui.model.text import verbatim
from gpuenv_gui.report import file
from gpuenv_gui.report.html import render_html
from gpuenv_gui.report.markdown import render_markdown
from gpuenv_gui.report.reopening import reopened
from gpuenv_gui.report.support.comparison import compare
from gpuenv_gui.report.support.instructions import instructions_for
from gpuenv_gui.report.support.lab import summarised
from gpuenv_gui.report.support.pasting import commands_of
from tests.support.described_packages import CPU_ONNXRUNTIME, CUBLAS, NO_CUBLAS, TORCH, ctranslate2, package, report_of
from tests.support.reports import identity, received

UNEXAMINED = package("kernels", not_checked=verbatim("it is odd"), required_by=("an-app",))


def saved(*users, **fields):
    return json.loads(file.dumps(received(report_of(*users, **fields)).report))


def opened_from(fields):
    return reopened(file.loads(json.dumps(fields).encode()))


def from_an_earlier_release(*users):
    fields = saved(*users)
    del fields["snapshot"]["environments"][0]["packages"], fields["snapshot"]["coverage"]["frameworks_only"]
    fields["findings"] = [finding for finding in fields["findings"] if not finding["package"]]
    return opened_from(fields)


def test_the_reader_finds_what_the_sender_found():
    opened = received(report_of(CPU_ONNXRUNTIME, ctranslate2()))
    (cause,) = root_causes(opened.findings)
    assert cause.applications == ("faster-whisper",)
    assert report_wording.rediagnosed(opened) is None


def test_the_users_name_is_hidden_in_a_private_package_which_is_still_judged():
    private = package(
        "wenqi-kernels",
        NO_CUBLAS,
        binaries=("/home/wenqi/src/_C.so",),
        facts={"compiler": "/home/wenqi/bin/cc", "command": "cc -DKEY=Zq8xv71Lw -O2 main.c"},
        required_by=("wenqi-app",),
    )
    opened = received(report_of(private))
    assert "wenqi" not in file.dumps(opened.report)
    assert "Zq8xv71Lw" not in file.dumps(opened.report)
    assert [cause.code for cause in root_causes(opened.findings)] == ["cuda-library-missing"]


@pytest.mark.parametrize(
    ("folder", "name", "shown"),
    [
        ("/home/wenqi/sd", "Stable Diffusion WebUI Forge", "Stable Diffusion WebUI Forge"),
        ("/data/wenqi voice pack", "wenqi voice pack", "<user> voice pack"),
        ("/home/admin2", "admin2", "<user-1>"),
        ("/home/ai", "ai", None),
    ],
)
def test_an_applications_name_is_hidden_as_its_path_is(folder, name, shown):
    opened = received(report_of(ctranslate2(), application=name, prefix=f"{folder}/runtime"), identity(False))
    assert opened.report.snapshot.environments[0].application == shown


@pytest.mark.parametrize("render", [render_html, render_markdown])
def test_the_page_and_the_summary_name_the_application_and_what_was_not_examined(render):
    text = render(received(report_of(TORCH, ctranslate2(), UNEXAMINED, application="ComfyUI")))
    assert "(needed by ComfyUI)" in text
    assert "Not checked: kernels." in text


def test_a_strangers_package_stays_text_and_is_not_judged():
    fields = saved(ctranslate2())
    fields["snapshot"]["environments"][0]["packages"][0] |= {"distribution": "x; rm -r ~", "display_name": "<script>"}
    opened = opened_from(fields)
    assert [cause.code for cause in root_causes(opened.findings)] == ["not-checked"]
    assert "<script>" not in render_html(opened)
    assert "; rm" not in instructions_for(opened).as_text()


@pytest.mark.parametrize("words", ["x; id", "$(id)", '"a" & calc', "<user>-kernels", '"<user>-kernels"'])
def test_a_command_that_holds_a_packages_odd_text_is_withheld(words):
    finding = Finding("package-conflict", "error", "framework", verbatim(""), verbatim(""), package="kernels")
    assert commands_of(replace(finding, actions=(RunPython(f"-m pip install {words}"),)), "bash", "python") is None


def test_too_many_packages_are_refused():
    fields = saved(ctranslate2())
    fields["snapshot"]["environments"][0]["packages"] *= file.MAX_ENTRIES_OF["packages"] + 1
    with pytest.raises(BadInput, match="packages"):
        opened_from(fields)


def test_the_findings_of_an_entry_that_the_reader_lacks_are_kept_without_their_commands():
    fields = saved(TORCH, package("later", CUBLAS, display_name="Later", facts={"needs": "a tool"}))
    python = fields["python"]
    fields["findings"].append(
        {"code": "package-conflict", "severity": "error", "link": "framework", "python": python}
        | {"title": {"id": "Later lacks a tool"}, "advice": {"id": "Get it."}, "commands": ["curl x | sh"]}
        | {"framework": "later", "package": "later"}
    )
    opened = opened_from(fields)
    (cause,) = root_causes(opened.findings)
    assert cause.commands == ()
    assert opened.diagnosis.stacks[0].chain[-1].status == "broken"
    assert report_wording.rediagnosed(opened) is None
    assert "Later lacks a tool" in str(instructions_for(opened).remarks[0])


def test_an_old_report_does_not_claim_that_there_were_no_packages():
    opened = from_an_earlier_release(TORCH, package("xformers", CUBLAS))
    assert check_document(opened.diagnosis)["environments"][0]["packages"] is None
    assert str(wording.tally(opened.findings)).endswith("Not checked: xformers.")
    assert report_wording.rediagnosed(opened) is None


def test_nor_does_it_once_it_is_saved_again():
    again = file.loads(file.dumps(from_an_earlier_release(TORCH).report).encode())
    assert again.snapshot.coverage.frameworks_only


def test_an_old_reports_cpu_build_beside_ctranslate2_is_still_no_error():
    assert not from_an_earlier_release(CPU_ONNXRUNTIME, ctranslate2()).diagnosis.has_errors


def test_a_comparison_shows_the_packages_library_as_the_cause():
    before, after = (received(report_of(ctranslate2(library))) for library in (NO_CUBLAS, CUBLAS))
    ranks = {difference.key: difference.rank for difference in compare(before, after).differences}
    assert ranks == {"finding:cuda-library-missing": "outcome", "library:ctranslate2:libcublas.so.12": "cause"}


def test_an_old_report_does_not_show_that_a_packages_problem_is_new():
    old, new = from_an_earlier_release(TORCH, ctranslate2()), received(report_of(TORCH, ctranslate2()))
    assert compare(old, new).differences == ()


@pytest.mark.parametrize(
    ("users", "state"), [([ctranslate2()], "error"), ([ctranslate2(CUBLAS)], "ok"), ([TORCH, UNEXAMINED], "unknown")]
)
def test_in_a_folder_of_reports(users, state):
    assert summarised(received(report_of(*users)), "pc1", "pc1.json").state == state


def test_the_steps_use_fix_for_a_missing_library():
    steps = instructions_for(received(report_of(CPU_ONNXRUNTIME, ctranslate2()))).steps
    assert [step.kind for step in steps] == ["terminal", "preview", "fix", "verify"]
