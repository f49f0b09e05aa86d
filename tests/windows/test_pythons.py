"""Finding Pythons on Windows."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.probe.discovery.pythons import default_interpreters, interpreter_named, search
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.scan import examined

ALIASES = "AppData/Local/Microsoft/WindowsApps"


def python_in(computer, folder):
    return str(computer.write(computer.home / folder / "python.exe", ""))


def register(computer, registry, key, folder):
    registry.put(rf"{key}\InstallPath", {"": f"{computer.home / folder}\\"})
    return python_in(computer, folder)


def test_every_kind_of_installation_is_found_once(computer, registry):
    expected = [
        register(computer, registry, r"HKCU\Software\Python\PythonCore\3.9", "a/王 小明"),
        register(computer, registry, r"HKLM\SOFTWARE\Python\ContinuumAnalytics\Anaconda39-64", "a/conda"),
        register(computer, registry, r"HKLM\SOFTWARE\WOW6432Node\Python\PythonCore\3.8-32", "a/32"),
    ]
    registry.put(r"HKCU\Software\Python\PythonCore\3.7\InstallPath", {"": str(computer.home / "uninstalled")})
    registry.put(r"HKCU\Software\Python\Other\1\InstallPath", {"ExecutablePath": expected[0].upper()})
    folders = (
        "AppData/Local/Python/pythoncore-3.14-64",
        "AppData/Local/Programs/Python/Python312",
        "AppData/Roaming/uv/python/cpython-3.12.8-windows-x86_64-none",
        "AppData/Local/pypoetry/Cache/virtualenvs/shop-abcdefgh-py3.11/Scripts",
        ".pyenv/pyenv-win/versions/3.10.11",
        "miniconda3/envs/tf",
        "../root/ProgramData/Anaconda3",
        "../root/Python38",
        "Downloads/ComfyUI_windows_portable_nvidia/ComfyUI_windows_portable/python_embeded",
        "a/listed",
    )
    expected += [os.path.normpath(python_in(computer, folder)) for folder in folders]
    computer.write(computer.home / ".conda/environments.txt", f"{computer.home / 'a/listed'}\r\n")
    computer.write(computer.root / "opt/linux/pyvenv.cfg", "")
    assert sorted(map(str.lower, search(computer.host())[0])) == sorted(map(str.lower, expected))


def test_with_none_on_path_the_default_is_the_py_launchers(computer, registry):
    found = {
        tag: register(computer, registry, rf"HKCU\Software\Python\PythonCore\{tag}", tag)
        for tag in ("3.9", "3.12-32", "3.12", "3.13t")
    }
    assert default_interpreters(computer.host()) == [found["3.12"]]
    computer.write(computer.home / "AppData/Local/py.ini", "[defaults]\r\npython=3.9\r\n".encode("utf-16"))
    assert interpreter_named(computer.host(), "py") == found["3.9"]


def test_the_stores_alias_stands_for_a_real_python_or_for_none(computer):
    alias = python_in(computer, ALIASES)
    python_in(computer, f"{ALIASES}/Microsoft.DesktopAppInstaller_8wekyb3d8bbwe")
    computer.write(computer.home / ALIASES / "PythonSoftwareFoundation.PythonManager_3847v3x7pw1km/python.exe", "")
    computer.search_first(f"{computer.home / ALIASES}\\")
    assert search(computer.host())[0] == []
    for name in ("python", alias):
        with pytest.raises(BadInput, match="Microsoft Store"):
            interpreter_named(computer.host(), name)
    managed = python_in(computer, "AppData/Local/Python/pythoncore-3.14-64")
    assert interpreter_named(computer.host(), "python") == managed
    real = python_in(computer, f"{ALIASES}/PythonSoftwareFoundation.Python.3.11_qbz5n2kfra8p0")
    assert search(computer.host())[0] == [real, managed]


def test_pyenvs_shim_stands_for_the_chosen_version(computer):
    root = computer.home / ".pyenv/pyenv-win"
    chosen, _ = (python_in(computer, root / "versions" / name) for name in ("3.10.11", "3.12.8"))
    for name, text in {"shims/python": "#!/bin/sh", "shims/python.bat": "@echo off", "version": "3.10.11\r\n"}.items():
        computer.write(root / name, text)
    computer.search_first(root / "shims")
    assert default_interpreters(computer.host()) == [chosen] == [interpreter_named(computer.host(), "python")]


def test_a_venv_under_a_chinese_name_however_it_is_typed(computer, wheels):
    venv = computer.environment(wheels.tensorflow(), name="王 小明/项目/.venv")
    for typed in (f'"{venv.python}"', f'{venv.prefix.parent}"', venv.python.removesuffix(".exe")):
        assert interpreter_named(computer.host(), typed) == venv.python
    found = probe_packages(computer.host(), venv.python)
    assert found.kind == "venv"
    assert found.markers["pointer_bits"] == "64"
    assert found.distribution("tensorflow")
    assert os.path.samefile(found.markers["base_executable"], Path(sys.base_prefix, "python.exe"))
    computer.write(venv.prefix / "pyvenv.cfg", f"home = {computer.home / 'Python39'}\r\n")
    assert "a Python that no longer exists" in str(examined(computer.host(), venv.python).not_checked)


def test_a_portable_python_is_described_as_it_runs_but_is_not_run(computer):
    portable = computer.home / "ComfyUI_windows_portable"
    own, base, name = portable / "python_embeded", Path(sys.base_prefix), "python{}{}".format(*sys.version_info)
    site, trace = own / "Lib/site-packages", computer.home / "trace"
    computer.write(site / "traced.pth", "import os; open('trace', 'w').close()\n")
    for folder, package in ((site, "inside"), (portable / "ComfyUI", "listed"), (computer.home / "other", "ignored")):
        computer.write(folder / f"{package}-1.dist-info/METADATA", f"Name: {package}\nVersion: 1\n")
    for file in (base / "python.exe", base / f"{name}.dll", *base.glob("vcruntime*.dll"), *base.glob("zlib.dll")):
        shutil.copy(file, own)
    computer.write(own / f"{name}._pth", f"../ComfyUI\r\n{base / 'Lib'}\r\n.\r\n\r\n# Uncomment\r\nimport site\r\n")
    computer.environ["PYTHONPATH"] = str(computer.home / "other")
    python = interpreter_named(computer.host(), str(portable / "ComfyUI"))
    assert python == interpreter_named(computer.host(), str(portable)) == str(own / "python.exe")
    found = probe_packages(computer.host(), python)
    assert [distribution.name for distribution in found.distributions] == ["inside", "listed"]
    assert not trace.exists()
    command = [python, "-I", "-S", "-c", "import sys; print(*sys.version_info[:3], sep='.')"]
    said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout
    assert said.strip() == found.python_version
    assert trace.exists()
