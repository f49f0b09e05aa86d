"""Child processes, pipes and consoles, in whichever code page Windows has."""

import ctypes
import json
import os
import subprocess
import sys
import time

import pytest

from tests.support import mingw
from tests.support.computer import PROJECT, processes_with
from tests.support.platforms import UNDER_WINE

# Runs its arguments in its own console, which it types into. With Ctrl+C it waits for a line from the test first.
_AT_A_CONSOLE = """
import ctypes, io, json, msvcrt, signal, struct, subprocess, sys
typed, *command = sys.argv[1:]
kernel = ctypes.windll.kernel32
kernel.SetConsoleCtrlHandler(None, False)
signal.signal(signal.SIGINT, lambda *_: None)
with io.FileIO("CONIN$", "r+") as keyboard, io.FileIO("CONOUT$", "r+") as screen:
    child = subprocess.Popen(command, stdin=keyboard, stdout=screen, stderr=screen)
    if typed == "^C":
        input()
        kernel.GenerateConsoleCtrlEvent(0, 0)
    else:
        keys = b"".join(struct.pack("H2xiHHHHI", 1, 1, 1, ord(key.upper()), 0, ord(key), 0) for key in typed + "\\r")
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(keyboard.fileno()))
        kernel.WriteConsoleInputW(handle, keys, len(typed) + 1, ctypes.byref(ctypes.c_uint()))
    code, text = child.wait(), ctypes.create_unicode_buffer(30000)
    handle = ctypes.c_void_p(msvcrt.get_osfhandle(screen.fileno()))
    kernel.ReadConsoleOutputCharacterW(handle, text, len(text) - 1, 0, ctypes.byref(ctypes.c_uint()))
print(json.dumps([code, "".join(text.value.split())]))
"""


def at_a_console(computer, typed, command, ready=lambda: True):
    """The exit code, and what the screen then shows, less its spaces."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "creationflags": subprocess.CREATE_NO_WINDOW}
    with subprocess.Popen(
        [sys.executable, "-c", _AT_A_CONSOLE, typed, *command], env=computer.environ, **options
    ) as it:
        while not ready() and it.poll() is None:
            time.sleep(0.05)
        return json.loads(it.communicate(b"\n", timeout=120)[0])


def test_a_child_has_no_window_and_may_show_no_error_dialog(computer):
    source = "#include <windows.h>\nint main() { return IsWindowVisible(GetConsoleWindow()) ? -1 : GetErrorMode(); }"
    program = computer.write(computer.bin / "asks.exe", mingw.program(source))
    ctypes.windll.kernel32.SetErrorMode(0)
    mode = computer.host().run([str(program)], 60).code
    assert ctypes.windll.kernel32.GetErrorMode() & 3 == 3
    assert mode == (0 if UNDER_WINE else ctypes.windll.kernel32.GetErrorMode())  # Wine does not pass it on


def test_a_program_that_lacks_a_dll(computer):
    program = computer.write(computer.bin / "needy.exe", mingw.program("int main(void) {}", imports=["absent.dll"]))
    outcome = computer.host().run([str(program)], 60)
    assert str(outcome.problem) == "it crashed (0xC0000135: a DLL that it needs was not found)"


def test_children_end_when_this_program_is_killed(computer):
    child = [sys.executable, "-c", "print('up', flush=True); import time; time.sleep(600)"]
    code = f"import os, sys; sys.path.insert(0, {str(PROJECT)!r}); from gpuenv_gui.host.system import Host\n"
    code += f"Host().run({child!r}, 600, on_line=lambda _: os.kill(os.getpid(), 9))"
    assert computer.run([sys.executable, "-c", code]).code == 9
    deadline = time.monotonic() + 30
    while processes_with(computer) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert processes_with(computer) == []


@pytest.mark.parametrize("encoding", ["mbcs", "utf-8"])
def test_a_childs_output_in_either_encoding(computer, native_name, encoding):
    program = computer.program(computer.bin / "speaks", f"{native_name}\n".encode(encoding))
    assert computer.host().run([str(program)], 60).stdout == f"{native_name}\n"


def test_piped_text_is_in_the_code_page_and_its_command_can_be_pasted(computer, wheels, native_name):
    environment = computer.environment(wheels.tensorflow(), name=f"R&D {native_name}")
    run = computer.run(computer.command("check", "--python", environment.python))
    assert (run.code, run.err) == (1, "")
    pasted = run.out.splitlines()[-1].partition(": ")[2]
    assert pasted == f'gpuenv fix --python "{environment.python}"'
    echo = f'"{sys.executable}" -c "import sys; print(ascii(sys.argv[-1]))"{pasted.removeprefix("gpuenv")}'
    assert subprocess.check_output(echo, shell=True, text=True).strip() == ascii(environment.python)


def test_a_name_outside_the_code_page_is_escaped_in_a_pipe(computer):
    run = computer.run(computer.command("check", "--python", "\U0001f600"))
    assert run.code == 2
    assert "\\U0001f600" in run.err
    assert "Traceback" not in run.err


def test_a_reader_that_has_gone(computer):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(computer.command("check"), env=computer.environ, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")


def test_nul_is_not_a_person(computer, broken, index):
    run = computer.run(computer.command("fix", "--python", broken.python))
    assert run.code == 2
    assert "--yes" in run.err


@pytest.mark.parametrize(("typed", "code"), [("y", 0), ("n", 1)])
def test_a_person_at_a_console_is_asked_and_reads_chinese(computer, wheels, index, typed, code):
    environment = computer.environment(wheels.tensorflow(), name="項目")
    ended, screen = at_a_console(computer, typed, computer.command("fix", "--python", environment.python))
    assert (ended, (environment.site / "nvidia").exists()) == (code, code == 0)
    assert "Goahead?" in screen
    assert "項" in screen
    assert "\x1b" not in screen


def test_ctrl_c_during_a_download(computer, broken, index):
    before = broken.contents()
    index.flowing.clear()
    command = computer.command("fix", "--yes", "--python", broken.python)
    code, screen = at_a_console(computer, "^C", command, ready=lambda: index.downloads)
    assert code == 1
    assert screen.endswith("Stopped.Nothingwaschanged.")
    assert broken.contents() == before
