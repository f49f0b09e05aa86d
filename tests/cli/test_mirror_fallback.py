"""A mirror, or a way without the proxy, is offered on the spot and keeps what has been downloaded."""

import os
import subprocess

import pytest
from PySide6.QtCore import Qt

from gpuenv_gui.download import http_errors
from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.download.relocate import relocate
from gpuenv_gui.knowledge import mirrors
from gpuenv_gui.model.download import Mirror
from gpuenv_gui.model.errors import IndexFailure
from gpuenv_gui.model.plan import IndexOptions, Wheel
from gpuenv_gui.operations.downloads import fallbacks
from tests.support.computer import closed_port_url, digest
from tests.support.index import serving
from tests.support.platforms import linux_only
from tests.support.witness import Witness


@pytest.fixture
def mirror(wheels, monkeypatch):
    monkeypatch.setattr(http_errors, "_FIRST_PAUSE", 0.01)
    with serving(*wheels.pinned()) as served:
        yield served


def flags(computer, origin, **options):
    return [way.flag for way in fallbacks(computer.host(), IndexOptions(**options), origin)]


def test_what_is_offered(computer):
    assert flags(computer, "pytorch") == ["--no-proxy", "--mirror sjtu", "--mirror nju", "--mirror aliyun"]
    assert flags(computer, "other") == ["--no-proxy"]
    assert flags(computer, "other", no_proxy=True) == flags(computer, "pypi", offline=True) == []
    assert "--mirror tsinghua" in set(flags(computer, "pypi")) & set(flags(computer, "conda"))
    computer.environ["PIP_INDEX_URL"] = "https://pypi.tuna.tsinghua.edu.cn/simple/"
    assert "--mirror tsinghua" not in flags(computer, "pypi")
    assert "--index-url https://pypi.org/simple" in flags(computer, "pypi")


def test_a_named_mirror_serves_all_that_it_has_and_no_option_gives():
    assert all(mirror.url.startswith("https://") for mirror in mirrors.mirrors())
    chosen = mirrors.with_named_mirror(IndexOptions("https://mine.example"), " Aliyun")
    assert chosen == IndexOptions("https://mine.example", torch_mirror="https://mirrors.aliyun.com/pytorch-wheels")


def test_an_unknown_mirror_lists_the_known(computer, broken):
    run = computer.on(broken, "fix", "--mirror", "moon")
    assert run.code == 2
    assert "tsinghua" in run.json["error"]


def test_without_a_terminal_the_options_are_named_and_work(computer, broken, index, mirror):
    witness = Witness(computer, broken)
    computer.environ["PIP_PROXY"] = closed_port_url().removesuffix("/simple").replace("//", "//me:hunter2@")
    run = computer.gpuenv("fix", "--yes", "--python", broken.python)
    assert run.code == 1
    assert "--no-proxy" in run.out
    assert "hunter2" not in run.out + run.err
    index.drops = 99
    assert "--mirror tsinghua" in computer.gpuenv("fix", "--yes", "--python", broken.python, "--no-proxy").out
    witness.assert_as_before()
    assert computer.on(broken, "fix", "--yes", "--no-proxy", "--index-url", mirror.url).code == 0
    assert mirror.offsets[0] > 0
    witness.assert_repaired()


@pytest.mark.parametrize("status", [403, 429, 503])
def test_an_index_that_refuses_its_listing_is_explained(computer, broken, index, status):
    index.listing_status = status
    assert f"HTTP {status}: the server" in computer.on(broken, "fix", "--yes").json["error"]


class Console:
    def __init__(self, computer, *arguments, before=""):
        self._master, slave = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        own = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0)\n"
        command = computer.command(*arguments, before=own + before)
        self.child = subprocess.Popen(command, env=computer.environ, start_new_session=True, **streams)
        os.close(slave)
        self.shown = b""

    def answer(self, prompt, line):
        start = len(self.shown)
        while prompt.encode() not in b" ".join(self.shown[start:].split()):
            self.shown += os.read(self._master, 1)
        os.write(self._master, f"{line}\n".encode())

    def end(self):
        self.answer("To take the repair back", "")
        code = self.child.wait()
        os.close(self._master)
        return code


@linux_only("a pseudo-terminal")
def test_the_terminal_asks_after_a_failure(computer, broken, index, mirror):
    witness = Witness(computer, broken)
    index.faults = ["cut", 403, 403]
    console = Console(computer, "fix", "--python", broken.python)
    console.answer("[y/N]", "y")
    for line in ("77", "1", mirror.url):
        console.answer("press Enter to stop:", line)
    assert console.end() == 0
    assert console.shown.count(b"Go ahead?") == 1
    assert console.shown.count(b"HTTP 403") == 2
    assert mirror.offsets[0] > 0
    witness.assert_repaired()


@linux_only("a pseudo-terminal")
def test_the_terminal_offers_a_way_without_a_slow_proxy_while_it_downloads(computer, broken, index, mirror):
    witness = Witness(computer, broken)
    computer.environ["PIP_PROXY"] = mirror.root
    mirror.flowing.clear()
    sooner = "from gpuenv_gui.download import speed_meter; speed_meter._SECONDS_AVERAGED = 0.5"
    console = Console(computer, "fix", "--yes", "--python", broken.python, before=sooner)
    console.answer("1. Connect without the proxy", "1")
    assert console.end() == 0
    assert b" of 2 MB at " in console.shown
    assert index.offsets[0] > 0
    witness.assert_repaired()


@pytest.mark.parametrize("trouble", ["slow", "failed"])
def test_the_wizard_offers_a_mirror(open_wizard, computer, broken, index, mirror, monkeypatch, trouble):
    monkeypatch.setattr("gpuenv_gui.download.speed_meter._SECONDS_AVERAGED", 0.5)
    monkeypatch.setattr("gpuenv_gui.operations.downloads.mirrors", lambda: [Mirror("near", "Near", "pypi", mirror.url)])
    witness = Witness(computer, broken)
    index.faults = ["stall"] if trouble == "slow" else ["cut", 404]
    wizard = open_wizard()
    wizard.to_the_plan()
    wizard.press("Install", wait=False)
    box = wizard.page.download.mirror_box
    wizard.until(box.isVisible)
    assert ("The download is slow" if trouble == "slow" else "HTTP 404") in wizard.text
    box.choices.setCurrentIndex(box.choices.findText("another mirror", Qt.MatchFlag.MatchContains))
    wizard.qtbot.keyClicks(box.address, "near")
    wizard.click(box.button)
    assert "“near” is not a package index address" in wizard.text
    box.choices.setCurrentIndex(box.choices.findText("Near", Qt.MatchFlag.MatchContains))
    wizard.click(box.button)
    wizard.until(lambda: wizard.session.page == "test")
    wizard.settle()
    assert mirror.offsets[0] > 0
    witness.assert_repaired()


@pytest.mark.parametrize("flat", [False, True])
def test_only_the_very_same_files_are_taken_from_a_mirror(computer, miniatures, monkeypatch, flat):
    monkeypatch.setattr("gpuenv_gui.download.relocate.is_flat", lambda _: flat)
    paths = [
        miniatures.plain(*release) for release in (("torch", "2.7.1+cu128"), ("triton", "3.3.1"), ("sympy", "1.14"))
    ]
    planned = [Wheel(*path.name.split("-")[:2], closed_port_url(), path.name, digest(path)) for path in paths]
    with serving(paths[0], miniatures.plain("triton", "3.3.1", "rebuilt")) as served:
        sources = Sources(None, torch_mirror=served.root)
        moved = relocate(computer.host(), planned, sources, "pytorch")
        assert moved[0].url == f"{served.root}/files/{paths[0].name}"
        assert moved[0].sha256 == planned[0].sha256
        assert moved[1:] == tuple(planned[1:])
        with pytest.raises(IndexFailure, match="has none of the files"):
            relocate(computer.host(), planned[1:], sources, "pytorch")
