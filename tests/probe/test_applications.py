"""Portable applications are found, and called by their own name."""

import pytest

from gpuenv_gui.probe.discovery.applications import application_of
from gpuenv_gui.probe.discovery.pythons import interpreter_named, search
from tests.support.platforms import WINDOWS

COMFY = "comfy/model_management.py"
PROGRAM = "python.exe" if WINDOWS else "bin/python"


def lay_out(computer, files):
    for name in files.split():
        computer.write(computer.home / "pack" / name, "")
    return computer.home / "pack"


@pytest.mark.parametrize(
    ("python", "files", "name"),
    [
        ("python_embeded", f"ComfyUI/{COMFY}", "ComfyUI"),
        ("python", f"ComfyUI/{COMFY}", "ComfyUI"),
        (".venv", f"{COMFY} .venv/pyvenv.cfg custom_nodes/a models/a user/a", "ComfyUI"),
        (".venv", ".venv/pyvenv.cfg custom_nodes/a models/a user/a", "ComfyUI Desktop"),
        ("venv", "launch.py modules/sd_hijack.py", "Stable Diffusion web UI"),
        (
            "system/python",
            "webui/launch.py webui/modules/sd_hijack.py webui/modules_forge/a",
            "Stable Diffusion WebUI Forge",
        ),
        ("python_embeded", "Fooocus/fooocus_version.py", "Fooocus"),
        ("runtime", "infer-web.py", "RVC"),
        ("runtime", "GPT_SoVITS/inference_webui.py", "GPT-SoVITS"),
        ("installer_files/env", "one_click.py server.py", "Text generation web UI"),
        ("runtime", "app.py", "pack"),
        (".venv", "app.py", None),
        ("python", "app.py", None),
        ("venv", f"ComfyUI/{COMFY}", None),
        ("envs/runtime", "app.py", None),
    ],
)
def test_its_name(computer, python, files, name):
    assert application_of(computer.host(), lay_out(computer, files) / python) == name


def test_the_home_folder_is_no_application(computer):
    assert application_of(computer.host(), computer.home / "runtime") is None


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (r"py310\python.exe app.py", "pack"),
        (r'"%~dp0py310\python.exe" app.py', "pack"),
        ("rem 启动\r\nSET PYTHON_PATH=%cd%\\py310\\", "pack"),
        (r"D:\elsewhere\py310\python.exe app.py", None),
    ],
)
def test_a_one_click_pack_is_known_by_its_batch_file(computer, line, name):
    pack = lay_out(computer, "py310/python.exe")
    computer.write(pack / "一键启动.bat", line.encode("gbk"))
    assert application_of(computer.host(), pack / "py310") == name


@pytest.mark.parametrize(
    ("python", "picked"),
    [("runtime", "."), ("system/python", "."), ("system/python", "webui"), ("python_embeded", "Fooocus")],
)
def test_its_folder_stands_for_its_python(computer, python, picked):
    pack = lay_out(computer, f"{python}/{PROGRAM} {picked}/launch.py")
    assert interpreter_named(computer.host(), str(pack / picked)) == str(pack / python / PROGRAM)


def test_the_search_finds_a_whole_python_in_a_runtime_folder(computer):
    pack = lay_out(computer, f"runtime/{PROGRAM} other/runtime/bin/java")
    assert [python for python in search(computer.host())[0] if "pack" in python] == [str(pack / "runtime" / PROGRAM)]


def test_a_check_calls_it_by_its_name(computer):
    made = computer.environment(name="pack/runtime")
    pack = lay_out(computer, "infer-web.py")
    assert computer.gpuenv("check", "--python", pack).out.count(f"RVC · {made.python}") == 1
    assert computer.on(made, "check").json["environments"][0]["application"] == "RVC"
