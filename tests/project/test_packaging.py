"""The program works when installed, away from the checkout."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from installers import contents
from tests.support import standin
from tests.support.computer import PROJECT
from tests.support.installing import copy_of_project, opens_a_window
from tests.support.platforms import EXE, UNDER_WINE, WINDOWS, linux_only

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.suffix != ".pyc"}


def test_the_bundle_holds_each_file_of_a_package_as_a_module_or_as_a_plain_file():
    plain = {Path(folder, Path(source).name) for source, folder in contents.resources()}
    modules = contents.modules()
    for file in files_in(PROJECT / "gpuenv_gui/packages"):
        path = "gpuenv_gui/packages" / file
        is_module = path.suffix == ".py" and path.name != "gpu_check.py"
        assert (".".join(path.with_suffix("").parts).removesuffix(".__init__") in modules) is is_module
        assert (path in plain) is not is_module


@pytest.mark.parametrize(
    "source", ["wheel", pytest.param("git", marks=pytest.mark.skipif(UNDER_WINE, reason="the bench has no git"))]
)
def test_pip_gives_working_commands_with_their_resources(computer, broken, index, source):
    project, target = copy_of_project(computer.folder / "project"), computer.environment(name="app")
    # Dependencies are borrowed from the tests' own environment, so that no network is needed.
    (target.site / "dependencies.pth").write_text(f"{sysconfig.get_path('purelib')}\n")
    pip = [target.python, "-m", "pip", "--isolated", "--quiet", "--disable-pip-version-check"]
    options = ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *options, "."], cwd=project, check=True)
        requirement = next(project.glob("*.whl"))
    else:
        for step in ("init --quiet", "add .", "commit --quiet -m all"):
            subprocess.run([*GIT, *step.split()], cwd=project, check=True)
        requirement = f"git+{project.as_uri()}"
    subprocess.run([*pip, "install", "--ignore-installed", *options, requirement], check=True)
    installed = target.site / "gpuenv_gui"
    assert files_in(installed / "resources") == files_in(project / "resources")
    assert files_in(installed / "packages") == files_in(project / "gpuenv_gui/packages")

    gpuenv = target.scripts / f"gpuenv{EXE}"
    assert (
        computer.run([gpuenv, "check", "--json", "--python", broken.python]).json["machine"]["driver"]
        == standin.VERSION
    )
    assert computer.run([gpuenv, "test", "--json"]).json["passed"]
    assert "没有" in computer.run([gpuenv, "check", "--json", "--python", "", "--lang", "zh_CN"]).json["error"]
    if not WINDOWS:
        without_display = computer.run([target.scripts / "gpuenv-gui"])
        assert without_display.code == 1
        assert "no display" in without_display.err
        computer.environ["QT_QPA_PLATFORM"] = "offscreen"
    assert opens_a_window([target.scripts / f"gpuenv-gui{EXE}"], computer)


def run_py(computer, *arguments, before=""):
    code = f"import os, runpy, sys; sys.path.insert(0, {str(PROJECT)!r})\n{before}\n"
    code += f"runpy.run_path({str(PROJECT / 'run.py')!r}, run_name='__main__')"
    return computer.run([sys.executable, "-c", code, *arguments])


@pytest.mark.parametrize("root", [False, True])
@linux_only("system packages")
def test_missing_system_packages_are_installed_by_root_and_otherwise_named(computer, root):
    computer.write(computer.bin / "apt-get", f'#!/bin/sh\necho "$@" >> {computer.folder}/apt\nexit 100\n')
    computer.write(computer.folder / "lost/libEGL.so.1", "")
    computer.search_first(computer.folder / "lost")
    run = run_py(computer, "selftest", before=f"os.geteuid = lambda: {int(not root)}")
    assert run.code == 2
    assert {"sudo", "apt-get", "install", "gcc", "libegl1"} <= set(run.err.splitlines()[-1].split())
    asked = (computer.folder / "apt").read_text().split() if (computer.folder / "apt").exists() else []
    assert ({"install", "gcc", "libegl1"} <= set(asked)) is root


@linux_only("system packages")
def test_the_wizard_names_a_missing_library_and_does_not_abort(computer):
    computer.write(computer.folder / "lost/libxcb-cursor.so.0", "")
    computer.search_first(computer.folder / "lost")
    computer.environ.update(DISPLAY=":999", PYTHONPATH=str(PROJECT))
    run = computer.run([sys.executable, "-c", "from gpuenv_gui.launch import wizard; raise SystemExit(wizard())"])
    assert run.code == 1
    assert "sudo apt-get install" in run.err
    assert "libxcb-cursor0" in run.err


def test_an_old_python_is_told_so(computer):
    run = run_py(computer, before="sys.version_info = (3, 8, 10)")
    assert run.code == 2
    assert run.err == "GPU Env Assistant needs Python 3.10 or later; this is 3.8.\n"


def test_a_folder_that_is_not_ours_is_not_made_into_the_venv(computer):
    computer.write(computer.home / "thesis.tex", "")
    computer.environ["GPUENV_VENV"] = str(computer.home)
    assert run_py(computer, "check").code == 2
    assert set(os.listdir(computer.home)) - {"AppData"} == {"thesis.tex"}
