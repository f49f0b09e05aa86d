"""A mount that has stopped answering costs one warning, and holds nothing up."""

import json
import os
import re
import signal
import subprocess
import sys
import time

import pytest

from gpuenv_gui.host import disk, mounts
from tests.support.computer import PROJECT, Run
from tests.support.dead_mount import ASKED, among_dead_mounts, may_mount
from tests.support.platforms import linux_only

mounting = pytest.mark.skipif(not may_mount(), reason="needs the right to mount")
HANG = 90  # seconds after which a process counts as hung
SHORT_TIMEOUT = "from gpuenv_gui.host import mounts; mounts.TIMEOUT = 1"
LONG_TIMEOUT = "from gpuenv_gui.host import mounts; mounts.TIMEOUT = 1000"
# Stands for a file system that is not known as a remote one, or that dies after it was asked.
STALLING = """
import os, threading
def stalling(call):
    def stalled(path=".", *arguments, **options):
        if str(path).startswith(%r):
            open(%r, "w").close()
            threading.Event().wait()
        return call(path, *arguments, **options)
    return stalled
for name in {"stat", "lstat", "statvfs", "scandir", "listdir"} & set(dir(os)):
    setattr(os, name, stalling(getattr(os, name)))
os.path.isfile = stalling(os.path.isfile)
"""
WINDOW = """
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QLabel
from gpuenv_gui import launch
from gpuenv_gui.ui import window
class Window(window.Window):
    def _refresh(self):
        super()._refresh()
        if self.session.diagnosis and self.session.page == "start":
            self.session.go("stack")
            print(*(label.text().replace("\\u200b", "") for label in self.findChildren(QLabel)), sep="\\n")
            QTimer.singleShot(0, self.close)
window.Window = Window
sys.exit(launch.wizard())
"""
PICKING = WINDOW.replace(
    "QTimer.singleShot(0, self.close)",
    """from PySide6.QtWidgets import QApplication
            QTimer.singleShot(1000, lambda: (QApplication.activeModalWidget().reject(), self.close()))
            QTimer.singleShot(0, self.pages["stack"].browse.click)""",
)


def finished(process):
    out, err = process.communicate(timeout=HANG)
    return Run(process.returncode, out, err)


def check(computer, folders, *arguments):
    command = computer.command("check", "--json", *arguments, before=SHORT_TIMEOUT)
    with among_dead_mounts(folders, command, computer.environ) as process:
        return finished(process)


def wait_for(path):
    deadline = time.monotonic() + HANG
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    assert path.exists()


def warned_of(run):
    assert run.codes() == ["not-checked"]
    finding = run.finding("not-checked")
    return " ".join([finding["title"], *finding["evidence"]])


@mounting
def test_every_way_into_one_dead_mount_costs_one_warning(computer, healthy):
    dead = computer.home / "lab share"
    computer.environ["PATH"] = f"{dead}/bin:{computer.bin}"
    computer.environ.update(CUDA_HOME=f"{dead}/cuda", WORKON_HOME=f"{dead}/envs")
    start_up = f'export LD_LIBRARY_PATH="{dead}/lib:$LD_LIBRARY_PATH"\n[ -d "{dead}/x" ] && . "{dead}"/x/*.sh\n'
    computer.write(computer.home / ".bashrc", f'{start_up}export PYTHONPATH="{dead}/code"\n')
    computer.write(computer.home / ".conda/environments.txt", f"{dead}/conda/envs/a\n")
    recent = json.dumps({"folder": (dead / "project").as_uri()})
    computer.write(computer.home / ".config/Code/User/workspaceStorage/1/workspace.json", recent)
    computer.write(healthy.site / "editable.pth", f"{dead}/source\n")
    computer.write(computer.home / "orphan/pyvenv.cfg", f"home = {dead}/python/bin\n")
    for link in ("cuda", "data", "miniconda3", ".pyenv"):
        (computer.home / link).symlink_to(f"lab share/{link}")
    run = check(computer, [dead], "--all")
    assert str(dead) in warned_of(run)
    assert run.json["coverage"]["dead_folders"] == [str(dead)]
    assert [found["python"] for found in run.json["environments"]] == [healthy.python]
    assert run.libraries()["libcudnn.so.9"]["path"].startswith(str(healthy.site))
    assert run.json["machine"]["gpus"]
    assert run.code == 0


@mounting
def test_only_the_dead_mounts_that_matter_are_asked(computer, broken):
    on_path, unrelated = computer.folder / "tools", computer.home / "music"
    computer.environ["PATH"] = f"{on_path}:{broken.scripts}"
    run = check(computer, [on_path, unrelated])
    assert run.json["coverage"]["dead_folders"] == [str(on_path)]
    assert run.finding("cudnn-missing")["python"] == broken.python
    assert not (computer.home / f"music.{ASKED}").exists()


@mounting
@pytest.mark.parametrize("how", ["named", "active", "project's"])
def test_a_chosen_python_in_a_dead_mount_is_not_checked(computer, how):
    dead, project = computer.folder / "share", computer.home / "project"
    project.mkdir()
    (project / ".venv").symlink_to(dead / "env")
    computer.environ["VIRTUAL_ENV"] = str(dead / "env")
    arguments = {"named": ["--python", dead / "env"], "active": [], "project's": ["--python", project]}
    run = check(computer, [dead], *arguments[how])
    assert f"the folder {dead} does not answer" in warned_of(run)
    assert run.json["machine"]["gpus"]


@mounting
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_wait_for_a_mount(computer, number):
    dead = computer.home / "share"
    computer.environ["PATH"] += f":{dead}"
    command = computer.command("check", before=LONG_TIMEOUT)
    with among_dead_mounts([dead], command, computer.environ) as process:
        wait_for(computer.home / f"share.{ASKED}")
        process.send_signal(number)
        run = finished(process)
    assert run.code == 1
    assert run.err.strip() == "Stopped. Nothing was changed."


@mounting
def test_the_window_names_a_dead_mount_and_closes(computer, healthy):
    dead = computer.home / "share"
    computer.environ.update(PATH=f"{dead}:{computer.bin}", QT_QPA_PLATFORM="offscreen")
    with among_dead_mounts([dead], computer.command(before=SHORT_TIMEOUT + WINDOW), computer.environ) as process:
        run = finished(process)
    assert f"The folder {dead} does not answer" in run.out
    assert run.code == 0


@mounting
def test_picking_a_folder_does_not_begin_beside_a_dead_mount(computer, healthy):
    computer.environ["QT_QPA_PLATFORM"] = "offscreen"
    command = computer.command(before=SHORT_TIMEOUT + PICKING)
    with among_dead_mounts([computer.home / "share"], command, computer.environ) as process:
        assert finished(process).code == 0


@mounting
def test_a_repair_goes_through_beside_a_dead_mount(computer, broken, index):
    dead = computer.home / "share"
    computer.environ["PATH"] = f"{dead}/bin:{computer.bin}"
    command = computer.command("fix", "--yes", "--json", "--python", broken.python, before=SHORT_TIMEOUT)
    with among_dead_mounts([dead], command, computer.environ) as process:
        assert str(dead) in warned_of(finished(process))
    assert computer.on(broken, "check").codes() == []


@mounting
def test_the_window_closes_while_it_waits_for_a_mount(computer):
    dead = computer.home / "share"
    computer.environ["QT_QPA_PLATFORM"] = "offscreen"
    command = computer.command(before=LONG_TIMEOUT + WINDOW)
    with among_dead_mounts([dead], command, computer.environ) as process:
        wait_for(computer.home / f"share.{ASKED}")
        process.terminate()
        assert finished(process).code == 0


def stalling_check(computer, dead, before, *arguments):
    code = f"{before}\n{STALLING % (str(dead), f'{dead}.{ASKED}')}"
    launching = "from gpuenv_gui import launch; sys.exit(launch.command_line())"
    return computer.command("check", *arguments, before=code + launching)


def test_a_call_that_stalls_unforeseen_costs_one_warning(computer, working):
    dead = computer.folder / "stalling"
    computer.environ["PATH"] = os.pathsep.join([str(dead / "a/bin"), str(dead / "b"), computer.environ["PATH"]])
    run = computer.run(stalling_check(computer, dead, SHORT_TIMEOUT, "--json", "--python", working.python))
    assert run.json["coverage"]["dead_folders"] == [str(dead)]
    assert run.json["environments"][0]["libraries"]


@linux_only("signals")
def test_a_signal_ends_a_call_that_stalls(computer):
    dead = computer.folder / "stalling"
    computer.environ["CUDA_HOME"] = str(dead)
    command = stalling_check(computer, dead, LONG_TIMEOUT)
    with subprocess.Popen(command, env=computer.environ, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(computer.folder / f"stalling.{ASKED}")
            process.terminate()
            run = finished(process)
        finally:
            process.kill()
    assert run.code == 1
    assert run.err.strip() == "Stopped. Nothing was changed."


@pytest.fixture
def share(computer, monkeypatch):
    """Make a plain folder that the table of mounts lists as a remote one."""
    (folder := computer.home / "share").mkdir()
    monkeypatch.setattr(mounts, "remote_mounts", lambda: {str(folder): False})
    yield folder
    disk.forget_mounts()


def hang_the_probe(patch):
    hanging = "import time; print('asking', flush=True); time.sleep(600)"
    patch.setattr(mounts, "worker_command", lambda *_: [sys.executable, "-c", hanging])
    patch.setattr(mounts, "TIMEOUT", 0.1)


def test_a_mount_that_has_come_back_is_examined_without_a_word(computer, share, wheels, monkeypatch):
    inside = computer.environment(wheels.tensorflow(), name="share/project/.venv")
    with monkeypatch.context() as patch:
        hang_the_probe(patch)
        run = computer.gpuenv("check", "--all", "--json")
        assert str(share) in warned_of(run)
        assert run.json["environments"] == []
    run = computer.gpuenv("check", "--all", "--json")
    assert run.finding("cudnn-missing")["python"] == inside.python
    assert "not-checked" not in run.codes()


def test_a_child_process_is_not_given_a_dead_folder(computer, share, monkeypatch):
    hang_the_probe(monkeypatch)
    path = computer.environ["PATH"]
    computer.environ.update(PATH=f"{share / 'bin'}{os.pathsep}{path}", CUDA_HOME=str(share))
    code = "import os; print(os.environ['PATH'], os.environ.get('CUDA_HOME'))"
    assert computer.host().run([sys.executable, "-c", code], HANG).stdout == f"{path} None\n"


def test_a_dead_mount_leaves_the_chain_of_a_healthy_environment_whole(computer, share, working, monkeypatch):
    hang_the_probe(monkeypatch)
    out = computer.gpuenv("check", "--all").out
    assert f"The folder {share} does not answer" in out
    assert "Not checked" not in out


def test_no_probe_looks_at_a_path_but_through_the_guard():
    direct = re.compile(r"os\.path\.(l?exists|is(file|dir|link)|realpath|getsize|getmtime)|os\.(access|stat|listdir)\b")
    folders = [PROJECT / "gpuenv_gui" / name for name in ("probe", "loader", "packages")]
    modules = [path for folder in folders for path in folder.rglob("*.py") if path.parent.name != "workers"]
    assert [path.name for path in modules if direct.search(path.read_text("utf-8"))] == []


def test_the_table_of_mounts():
    table = rb"""1 0 8:1 / / rw - fuse.fuse-overlayfs overlay rw
2 1 0:5 / /home/me/lab\040share rw,relatime shared:3 - nfs4 server:/lab rw,hard
3 1 8:2 / /media/me/usb rw - fuseblk /dev/sdb1 rw
4 1 0:6 / /net rw - autofs -hosts rw,fd=7,indirect,pipe_ino=1
5 1 0:7 / /mnt/nas rw - autofs systemd-1 rw,fd=8,direct
6 1 0:8 / /proc/sys/fs/binfmt_misc rw - autofs systemd-1 rw,direct
7 1 0:9 / /run/user/1000/gvfs rw - fuse.gvfsd-fuse gvfsd-fuse rw
8 1 0:10 / /covered rw - cifs //server/a rw
9 8 0:11 / /covered rw - tmpfs tmpfs rw
"""
    expected = {"/home/me/lab share": False, "/net": True, "/mnt/nas": False, "/run/user/1000/gvfs": True}
    assert mounts.parse_mounts(table) == expected
