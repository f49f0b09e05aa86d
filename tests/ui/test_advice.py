"""In the window, advice names its buttons and not the command line."""

import re

from babel.messages.pofile import read_po

from gpuenv_gui.i18n.language import LANGUAGES, in_language
from gpuenv_gui.i18n.translations import catalogue_file
from gpuenv_gui.model.text import Text
from gpuenv_gui.ui.advice import BUTTONS, as_calls, with_buttons
from gpuenv_gui.ui.report_dialog import ReportDialog
from tests.support.logs import NO_CUDNN

TOO_NEW = "Windows 10, RTX 3090, TensorFlow 1.15\nfailed to run cuBLAS routine: CUBLAS_STATUS_EXECUTION_FAILED"


def test_every_message_gets_the_same_buttons_in_each_language():
    with catalogue_file("zh_CN").open("rb") as file:
        messages = [each.id for each in read_po(file) if re.search(f"“gpuenv ({'|'.join(BUTTONS)})", str(each.id))]
    assert len(messages) > 20
    for message in messages:
        results = []
        for language in LANGUAGES:
            with in_language(language):
                words, calls = with_buttons(Text(message, {"name": "torch"}))
                assert all(str(BUTTONS[call.command]) in words for call in calls)
                results.append((set(calls), words.count("gpuenv ")))
        assert results == results[:1] * len(LANGUAGES), message
        assert not results[0][1] or re.search("wsl --install|in the wizard|gives the (whole )?command", message)


def test_a_list_of_steps_is_kept_whole():
    assert as_calls(["py -3.10 -m venv tf210", "gpuenv fix --python tf210"]) == []
    assert as_calls(['gpuenv recommend "torch==2.7.1" --os windows', "gpuenv toolkit --python p"]) == [
        ("recommend", "torch==2.7.1"),
        ("toolkit", ""),
    ]


def test_the_button_that_advice_names_leads_to_the_plan(open_wizard, broken, index):
    wizard = open_wizard()
    wizard.explain(NO_CUDNN)
    assert "“Repair…” installs" in wizard.text
    assert "gpuenv " not in wizard.text
    wizard.click(wizard.buttons()["Repair…"])
    wizard.settle()
    assert wizard.session.page == "plan"
    assert wizard.session.plan.steps


def test_a_recommended_release_is_a_button_that_fills_in_the_set_up(open_wizard):
    wizard = open_wizard()
    wizard.explain(TOO_NEW)
    assert "gpuenv " not in wizard.text
    wizard.click(wizard.buttons()["New environment for TensorFlow 2.10.1"])
    assert (wizard.session.page, wizard.page.form.request.wanted) == ("setup", "tensorflow==2.10.1")


def test_a_test_that_fails_for_no_known_cause_offers_a_report(open_wizard, working):
    """The miniature can't compute."""
    wizard = open_wizard()
    wizard.settle()
    wizard.session.test()
    wizard.settle()
    wizard.click(wizard.buttons()["Save report…"])
    wizard.until(lambda: "Traceback" in wizard.window.findChild(ReportDialog).preview.toPlainText())
