import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from gpuenv_gui.i18n.language import set_language
from tests.support import machine_toolkit, standin
from tests.support.computer import Computer, closed_port_url
from tests.support.index import Index
from tests.support.miniatures import Miniatures
from tests.support.platforms import UNDER_WINE, WINDOWS
from tests.support.recording import Recording
from tests.support.setups import torch_wheels
from tests.support.wheels import Wheels
from tests.support.windows_wheels import WindowsWheels

TESTS = Path(__file__).parent
UNHIDDEN = machine_toolkit.hide()  # before any thread starts, since only a process without threads may do this
os.environ["QT_QPA_PLATFORM"] = "offscreen"
if WINDOWS:  # where Qt's offscreen platform would otherwise have no font
    os.environ.setdefault("QT_QPA_FONTDIR", os.path.join(os.environ["SYSTEMROOT"], "Fonts"))
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the full tests, which download gigabytes")
    parser.addoption("--record", metavar="FOLDER", type=os.path.abspath, help="save what each command printed")


def pytest_sessionstart():
    if sys.platform not in ("linux", "win32"):
        pytest.exit("The tests need Linux or Windows: the stand-in driver is built for those.", 2)
    if WINDOWS and not UNDER_WINE and not shutil.which("gcc"):
        pytest.exit("The tests need MinGW-w64's gcc on PATH, to build the stand-in driver.", 2)


def pytest_ignore_collect(collection_path, config):
    others = TESTS / ("full" if WINDOWS else "windows")
    return collection_path == others or (collection_path.name == "full" and not config.getoption("--full")) or None


def pytest_report_header(config):
    lines = [] if config.getoption("--full") else ["the full tests are left out: add --full to run them"]
    if UNHIDDEN:
        lines.append(f"this system refuses namespaces, so real frameworks can still see {UNHIDDEN[0]}")
    return lines


@pytest.fixture(autouse=True)
def _english(monkeypatch):
    monkeypatch.setenv("LANGUAGE", "en")
    set_language("en")


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    return standin.build(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    return (WindowsWheels if WINDOWS else Wheels)(tmp_path_factory.mktemp("wheels"))


@pytest.fixture(scope="session")
def miniatures(wheels):
    return Miniatures(wheels)


@pytest.fixture
def computer(tmp_path, tmp_path_factory, driver, monkeypatch, request):
    """Has an RTX 3090 on driver 535 (536 on Windows), and no toolkit."""
    made = Computer(tmp_path, driver)
    if folder := request.config.getoption("--record"):
        made.recording = Recording(folder, request.node.name, [tmp_path, tmp_path_factory.getbasetemp()])
    monkeypatch.chdir(made.home)
    yield made
    if made.registry:
        made.registry.remove()


@pytest.fixture
def index(wheels, computer):
    served = Index(wheels.pinned())
    computer.environ["PIP_INDEX_URL"] = served.url
    yield served
    served.close()


@pytest.fixture
def torch_index(computer, index, wheels, miniatures):
    """With all that `setup torch==2.7.1` asks for, on a driver that suits its build for CUDA 12.6."""
    computer.play(driver="560.94", cuda=12060)
    index.add(*torch_wheels(wheels, miniatures), miniatures.plain("pip", "25.0"))
    return index


@pytest.fixture
def broken(computer, wheels):
    """Plain TensorFlow."""
    return computer.environment(wheels.tensorflow())


@pytest.fixture
def healthy(computer, wheels):
    return computer.environment(wheels.tensorflow(), *wheels.pinned())


@pytest.fixture
def working(computer, healthy):
    """On Windows the wheels are not enough: only the hook makes them found."""
    if WINDOWS:
        assert computer.on(healthy, "fix", "--yes", "--offline").code == 0
    return healthy


@pytest.fixture
def open_wizard(qtbot, computer):
    from tests.support.wizard import Wizard  # only the window's tests need Qt's libraries

    opened = []

    def open_one():
        opened.append(Wizard(qtbot, computer))
        return opened[-1]

    yield open_one
    for wizard in opened:
        wizard.close()
        wizard.window.deleteLater()


@pytest.fixture
def stick(computer):
    return computer.folder / "U 盘, #1"


@pytest.fixture
def connected(computer, driver, index):
    """Another computer, without a GPU. The test's own is cut off."""
    other = Computer(computer.folder / "other", driver)
    other.remove_driver()
    other.environ["PIP_INDEX_URL"], computer.environ["PIP_INDEX_URL"] = index.url, closed_port_url()
    yield other
    if other.registry:
        other.registry.remove()
