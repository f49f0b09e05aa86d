"""The Windows set-up program, built as for a release. It installs for the user who runs the tests, and uninstalls."""

import os
import subprocess
import sys
import time
import winreg
import zipfile
from pathlib import Path

import pefile
import pytest

from gpuenv_gui import __version__
from tests.support.computer import PROJECT
from tests.support.installing import install_from_pypi, opens_a_window
from tests.support.linux_side import BENCH, check_output, linux_path
from tests.support.platforms import UNDER_WINE

pytestmark = pytest.mark.skipif(not UNDER_WINE, reason="it would replace this user's own copy and history")
LISTED = r"Software\Microsoft\Windows\CurrentVersion\Uninstall\gpuenv"
GPUS = "len(tf.config.list_physical_devices('GPU'))"


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    tools, folder = tmp_path_factory.mktemp("tools"), tmp_path_factory.mktemp("dist")
    install_from_pypi(sys.executable, "--target", tools, "pyinstaller>=6.16,<7")
    freeze = [sys.executable, "-m", "installers.build", "--freeze-only", "--into", folder]
    subprocess.run(freeze, cwd=PROJECT, env={**os.environ, "PYTHONPATH": str(tools)}, check=True)
    options = ["--package", linux_path(folder / "gpuenv"), "--into", linux_path(folder)]
    check_output([BENCH["python"], "-m", "installers.build", *options], PROJECT)
    return folder


@pytest.fixture
def installed(dist):
    assert subprocess.run([*dist.glob("*-setup.exe"), "/S"]).returncode == 0
    with winreg.OpenKey(winreg.HKEY_CURRENT_USER, LISTED) as key:
        return Path(winreg.QueryValueEx(key, "InstallLocation")[0])


def shortcuts():
    return list(Path(os.environ["APPDATA"]).rglob("GPU Env Assistant.lnk"))


def is_listed():
    try:
        winreg.OpenKey(winreg.HKEY_CURRENT_USER, LISTED).Close()
    except FileNotFoundError:
        return False
    return True


def uninstall(folder, *options, until):
    """The uninstaller hands over to a copy of itself, and returns at once."""
    subprocess.run([folder / "uninstall-gpuenv.exe", "/S", *options], check=True)
    for _ in range(1200):
        if until():
            return
        time.sleep(0.1)
    pytest.fail("The uninstaller did not finish.")


def test_it_installs_repairs_real_tensorflow_and_uninstalls(online, from_pypi, installed):
    environment = from_pypi("tensorflow==2.10.1", "numpy<2")
    assert not any(list(Path(entry).glob("py*.exe")) for entry in online.environ["PATH"].split(";"))
    assert (len(shortcuts()), online.ask_tensorflow(environment, GPUS)) == (1, 0)
    fixed = online.run([installed / "gpuenv.exe", "fix", "--yes", "--python", environment.python])
    assert fixed.code == 0, fixed
    uninstall(installed, until=lambda: not is_listed())
    assert not installed.exists()
    assert shortcuts() == []
    assert online.ask_tensorflow(environment, GPUS) == 1


def test_the_window_opens_and_the_programs_carry_their_details(computer, installed):
    assert computer.run([installed / "gpuenv.exe", "test", "--json"]).json["passed"]
    assert opens_a_window([installed / "gpuenv-gui.exe"], computer)
    for name, subsystem in (("gpuenv-gui.exe", "GUI"), ("gpuenv.exe", "CUI")):
        program = pefile.PE(data=(installed / name).read_bytes())
        assert program.OPTIONAL_HEADER.Subsystem == pefile.SUBSYSTEM_TYPE[f"IMAGE_SUBSYSTEM_WINDOWS_{subsystem}"]
        assert program.FileInfo[0][0].StringTable[0].entries[b"ProductVersion"] == __version__.encode()
    uninstall(installed, until=lambda: not is_listed())


def test_history_stays_unless_asked_and_the_users_files_always(dist, installed):
    state = Path(os.environ["LOCALAPPDATA"], "gpuenv")
    journal, toolkit, own = state / "journals/a.json", state / "toolkits/nvcc.exe", installed / "notes.txt"
    for path in (journal, toolkit, own):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    uninstall(installed, until=lambda: not is_listed())
    assert journal.exists()
    assert list(installed.iterdir()) == [own]
    subprocess.run([*dist.glob("*-setup.exe"), "/S"], check=True)
    own.unlink()
    uninstall(installed, "/PURGE", until=lambda: not journal.parent.exists())
    toolkit.unlink()


def test_a_running_copy_is_not_replaced(dist, installed):
    with subprocess.Popen([installed / "gpuenv.exe", "explain", "-"], stdin=subprocess.PIPE) as running:
        assert subprocess.run([*dist.glob("*-setup.exe"), "/S"]).returncode == 2
        running.communicate(b"RTX 3090, tf1.15")
    assert (installed / "_internal/uv.exe").exists()
    uninstall(installed, until=lambda: not is_listed())


def test_the_portable_zip_runs_where_it_is_unpacked(computer, dist):
    with zipfile.ZipFile(*dist.glob("*-portable.zip")) as archive:
        archive.extractall(computer.home / "王 小明")
    assert computer.run([computer.home / "王 小明/gpuenv/gpuenv.exe", "--version"]).out.split() == [
        "gpuenv",
        __version__,
    ]
    assert "LGPL" in (computer.home / "王 小明/gpuenv/licences/README.txt").read_text()
