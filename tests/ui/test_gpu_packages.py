"""GPU packages and portable applications in the window."""

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import verbatim
from tests.support.described_packages import MACHINE, PYTHON, TORCH, ctranslate2, environment, package


def showing(open_wizard, *environments):
    wizard = open_wizard()
    wizard.settle()
    wizard.session.adopt(diagnose(Snapshot(MACHINE, environments)), PYTHON)
    wizard.press("Check this computer")
    return wizard


def first_row(wizard):
    return [wizard.page.list.topLevelItem(0).text(column) for column in range(3)]


def test_an_environment_with_only_a_package_is_listed_first_and_by_its_application(open_wizard):
    empty = Environment("/usr/bin/python3", "/usr")
    wizard = showing(open_wizard, empty, replace(environment(ctranslate2()), application="RVC"))
    assert first_row(wizard) == ["RVC", "CTranslate2 4.6.0", "1 problem"]
    assert wizard.chain()[-1] == "GPU package: OK, CTranslate2 4.6.0"


def test_a_package_that_was_not_examined_is_named_beside_the_chain(open_wizard):
    unexamined = package("kernels", not_checked=verbatim("it is odd"), required_by=("an-app",))
    wizard = showing(open_wizard, environment(TORCH, unexamined))
    assert first_row(wizard)[2] == "Partly checked"
    assert "Not checked: kernels." in wizard.text
    assert wizard.chain()[-1] == "GPU packages: Not checked, kernels 1.0"
