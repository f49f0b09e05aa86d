"""In the window, advice names its buttons and not the command line."""

from gpuenv_gui.ui.report_dialog import ReportDialog
from tests.support.logs import NO_CUDNN

TOO_NEW = "Windows 10, RTX 3090, TensorFlow 1.15\nfailed to run cuBLAS routine: CUBLAS_STATUS_EXECUTION_FAILED"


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
