"""A repair among Windows' files: those in use, read-only, too deep, or spelt in another case."""

import contextlib
import os
import shutil
import stat
import subprocess
import threading
from pathlib import Path

import pytest

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.file_holders import ask_restart_manager
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.files import rename
from gpuenv_gui.install import pipeline
from gpuenv_gui.model.plan import IndexOptions
from tests.support import mingw
from tests.support.stack import CUDNN, CUDNN_FILE, OLD_CUDNN, PINS

# Wine's own answers nobody. This one is compiled against Windows' header, so that the structure is checked.
_RESTART_MANAGER = """#include <windows.h>
#include <restartmanager.h>
static WCHAR last[256];
DWORD WINAPI RmStartSession(DWORD *session, DWORD flags, WCHAR *key) { *session = 7; return 0; }
DWORD WINAPI RmEndSession(DWORD session) { return 0; }
DWORD WINAPI RmRegisterResources(DWORD session, UINT count, LPCWSTR *files, UINT a, RM_UNIQUE_PROCESS *b, UINT c,
                                 LPCWSTR *d) { lstrcpyW(last, files[count - 1]); return session != 7; }
DWORD WINAPI RmGetList(DWORD session, UINT *needed, UINT *count, RM_PROCESS_INFO *found, DWORD *reasons) {
    for (*count = 0; *count < 2; ++*count) {
        found[*count].Process.dwProcessId = 40 + *count;
        lstrcpyW(found[*count].strAppName, *count ? last : L"Python");
    }
    return 0;
}
"""


@pytest.fixture
def outdated(computer, wheels, index):
    return computer.environment(wheels.tensorflow(), *(wheels.cuda(*pin) for pin in {**PINS, CUDNN: OLD_CUDNN}.items()))


@contextlib.contextmanager
def running(computer, environment, code):
    """Yields the process ID of the real Python, which the environment's python.exe starts."""
    command = [environment.python, "-B", "-c", f"import ctypes, os; {code}; print(os.getpid(), flush=True); input()"]
    with subprocess.Popen(command, env=computer.environ, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        try:
            yield int(child.stdout.readline())
        finally:
            child.communicate(b"\n")


def refused(computer, environment, command):
    before = environment.contents()
    run = computer.on(environment, command, "--yes")
    assert (run.code, environment.contents()) == (1, before)
    return run.json["error"]


@pytest.mark.parametrize("mode", [stat.S_IWRITE, stat.S_IREAD])
def test_a_loaded_dll_stops_a_repair_before_any_download(computer, outdated, index, mode):
    dll = outdated.site / "nvidia" / CUDNN_FILE
    dll.chmod(mode)
    with running(computer, outdated, f"ctypes.CDLL({str(dll)!r})") as pid:
        error = refused(computer, outdated, "fix")
    assert error.startswith(f"{dll} is in use by ")
    assert f"(PID {pid})" in error
    assert index.downloads == []
    assert computer.on(outdated, "fix", "--yes").code == 0


def test_a_file_opened_during_the_download_is_noticed(computer, outdated, monkeypatch):
    download = pipeline.download
    with contextlib.ExitStack() as opened:

        def meanwhile(*arguments):
            opened.enter_context(open(outdated.site / "nvidia/cudnn/include/only_in_0/cudnn.h"))
            return download(*arguments)

        monkeypatch.setattr(pipeline, "download", meanwhile)
        assert "cudnn.h is in use" in refused(computer, outdated, "fix")


def test_a_running_tensorflow_stops_an_undo_but_not_a_repair_that_only_adds(computer, broken, index):
    before = broken.contents()
    with running(computer, broken, "import tensorflow"):
        assert computer.on(broken, "fix", "--yes").code == 0
    with running(computer, broken, "import tensorflow") as pid:
        assert f"(PID {pid})" in refused(computer, broken, "undo")
    with running(computer, broken, f"os.chdir({str(broken.site / 'nvidia')!r})"):
        assert "nvidia is in use" in refused(computer, broken, "undo")
    for path in (broken.site / "nvidia").rglob("*"):
        path.chmod(stat.S_IREAD)
    assert computer.on(broken, "undo", "--yes").code == 0
    assert broken.contents() == before


def test_restart_managers_answer_is_read(computer):
    manager = computer.write(computer.folder / "manager.dll", mingw.dll("manager.dll", _RESTART_MANAGER))
    files = [Path("C:/a.dll"), Path("C:/王 b.dll")]
    assert ask_restart_manager(files, str(manager)) == {40: "Python", 41: "C:\\王 b.dll"}


def test_a_rename_outwaits_a_scanner(tmp_path):
    with open(tmp_path / "new", "w") as scanned:
        threading.Timer(0.1, scanned.close).start()
        rename(tmp_path / "new", tmp_path / "moved")
    assert os.listdir(tmp_path) == ["moved"]


def test_programs_case_and_read_only_files_are_replaced_and_restored(computer, working, wheels, index):
    old = wheels.wheel("numpy", "2.2.6", {"numpy/Core.py": "old", "numpy/kept.py": "old"})
    files = {"numpy/core.py": "def main(): print('ran')", "numpy/kept.py": "new"}
    files["numpy-1.26.4.dist-info/entry_points.txt"] = "[console_scripts]\nf2py = numpy.core:main\n"
    index.add(wheels.wheel("numpy", "1.26.4", files))
    (working.install(old).site / "numpy/kept.py").chmod(stat.S_IREAD)
    computer.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    before = working.contents()
    computer.killed_at_rename(1, "fix", working)
    assert computer.on(working, "undo", "--yes").code == 0
    assert working.contents() == before
    assert computer.on(working, "fix", "--yes").json["requirements"] == ["numpy==1.26.4"]
    assert computer.run([working.scripts / "f2py.exe"]).out == "ran\n"
    assert computer.on(working, "undo", "--yes").code == 0
    assert working.contents() == before


def test_a_path_past_the_limit_is_refused_unless_long_paths_are_on(computer, working, wheels, index, registry):
    deep = "numpy/" + "d" * (240 - len(str(working.site))) + ".py"  # it fits, but not while it is staged
    index.add(wheels.wheel("numpy", "1.26.4", {deep: ""}))
    working.install(wheels.wheel("numpy", "2.2.6", {}))
    assert "ddd.py, which is longer than Windows allows" in refused(computer, working, "fix")
    registry.put(r"HKLM\SYSTEM\CurrentControlSet\Control\FileSystem", {"LongPathsEnabled": 1})
    assert computer.on(working, "fix", "--yes").code == 0


def test_a_path_too_long_to_set_aside_is_refused_before_any_download(computer, working, wheels, index):
    index.add(wheels.wheel("numpy", "1.26.4", {}))
    working.install(wheels.wheel("numpy", "2.2.6", {"numpy/" + "d" * (240 - len(str(working.site))): ""}))
    assert "long paths are off" in refused(computer, working, "fix")
    assert index.downloads == []


@pytest.mark.parametrize(
    ("address", "path"),
    [
        ("file:///C:/my%20wheels", r"C:\my wheels"),
        ("file://C:/wheels", r"C:\wheels"),
        (r"file:///d:\轮子", r"d:\轮子"),
        ("file://localhost/C:/wheels", r"C:\wheels"),
        ("file://server/share/wheels", r"\\server\share\wheels"),
        (r"C:\wheels", r"C:\wheels"),
    ],
)
def test_file_addresses(address, path):
    assert local_path(address) == path


def test_an_index_in_a_folder_written_with_its_drive(computer, broken, wheels):
    folder = computer.folder / "索 引"
    for name, wheel in zip(PINS, wheels.pinned(), strict=True):
        computer.write(folder / name / "index.html", f'<a href="{wheel.name}">{wheel.name}</a>')
        shutil.copy(wheel, folder / name)
    assert computer.on(broken, "fix", "--yes", "--index-url", f"file://{folder}").codes() == []


def test_pip_ini_in_the_code_page(computer, native_name):
    folder = computer.folder / native_name
    folder.mkdir()
    computer.write(computer.home / "pip/pip.ini", f"[global]\r\ncert = {folder}\r\n".encode("mbcs"))
    assert sources_for(computer.host(), "", IndexOptions()).cert == str(folder)
