"""The Linux archive, built as for a release and used away from the checkout."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from elftools.elf.elffile import ELFFile

from tests.support.add_ons import AddOns
from tests.support.computer import PROJECT
from tests.support.installing import install_from_pypi, opens_a_window

# What every desktop has, and what must come from it: the C library, the graphics driver's and the display's.
FROM_THE_SYSTEM = (
    r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv|GL|EGL|drm|xcb|wayland-(client|cursor|egl)))\.so(\.\d+)?"
)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "builder"], check=True)
    python = folder / "builder/bin/python"
    install_from_pypi(python, "-r", PROJECT / "pyproject.toml", "--extra", "bundle")
    subprocess.run([python, "-m", "installers.build", "--into", folder / "dist"], cwd=PROJECT, check=True)
    [archive] = folder.glob("dist/*.tar.gz")
    (place := folder / "王 小明's $apps").mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", place], check=True)
    subprocess.run(["rm", "-r", folder / "builder", folder / "dist"], check=True)
    return SimpleNamespace(folder=place / "gpuenv", gpuenv=place / "gpuenv/gpuenv", wizard=place / "gpuenv/gpuenv-gui")


def test_it_repairs_real_tensorflow_with_nothing_on_path(online, from_pypi, bundle):
    environment = from_pypi("tensorflow==2.19.1")
    before, gpus = environment.contents(), "len(tf.config.list_physical_devices('GPU'))"
    assert os.listdir(online.environ["PATH"]) == []
    assert online.ask_tensorflow(environment, gpus) == 0
    assert online.run([bundle.gpuenv, "fix", "--yes", "--python", environment.python]).code == 0
    assert online.ask_tensorflow(environment, gpus) == 1
    assert online.run([bundle.gpuenv, "undo", "--yes", "--python", environment.python]).code == 0
    assert environment.contents() == before


def test_it_works_with_no_variable_at_all(computer, bundle):
    computer.environ = {}
    log = computer.write(computer.home / "log.txt", "RTX 3090, tf1.15")
    assert computer.run([bundle.gpuenv, "explain", "--json", log]).codes() == ["gpu-too-new"]
    assert "太新" in computer.run([bundle.gpuenv, "explain", "--lang", "zh_CN", log]).out


def test_it_tests_the_gpu_and_leaks_none_of_its_paths(computer, bundle):
    assert computer.run([bundle.gpuenv, "test", "--json"]).json["passed"]
    spy = computer.write(computer.bin / "python", f"#!/bin/sh\n/usr/bin/env > {computer.folder}/seen\n")
    computer.run([bundle.gpuenv, "check", "--python", spy])
    seen = (computer.folder / "seen").read_text()
    assert f"LD_LIBRARY_PATH={computer.driver}\n" in seen
    assert str(bundle.folder) not in seen


def test_the_window_opens_and_keeps_a_log(computer, bundle, display):
    computer.environ["DISPLAY"] = display
    assert opens_a_window([bundle.wizard], computer)
    assert "GPU Env Assistant" in (computer.folder / "state/logs/gpuenv.log").read_text()


def test_it_brings_its_libraries_and_their_licences(bundle):
    files = {path.name: path for path in bundle.folder.rglob("*.so*")}
    needed = set()
    for path in files.values():
        with path.open("rb") as file:
            needed |= {tag.needed for tag in ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_NEEDED")}
    assert [name for name in needed - files.keys() if not re.fullmatch(FROM_THE_SYSTEM, name)] == []
    assert {"libqxcb.so", "libxcb-cursor.so.0"} <= files.keys()
    licences = {path.stem for path in (bundle.folder / "licences").iterdir()}
    assert {"gpuenv", "Python", "LGPL-3.0", "pyside6-essentials", "uv", "pysocks", "libxcb-cursor0"} <= licences


def test_the_menu_entry_is_added_and_removed(computer, bundle):
    computer.environ["PATH"] = os.defpath
    entry = computer.home / ".local/share/applications/gpuenv-gui.desktop"
    assert computer.run([bundle.folder / "add-to-menu.sh"]).code == 0
    assert f'Exec="{bundle.wizard}" %f'.replace("$", r"\\$") in entry.read_text().splitlines()
    assert computer.run([bundle.folder / "add-to-menu.sh", "--remove"]).code == 0
    assert not entry.exists()


def test_it_reads_a_log_in_a_code_page(computer, bundle):
    line = "ImportError: DLL load failed while importing _pywrap_tensorflow_internal: 找不到指定的模块。"
    log = computer.write(computer.home / "log.txt", line.encode("gbk"))
    explained = computer.run([bundle.gpuenv, "explain", "--json", log])
    assert any(line in evidence for finding in explained.json["findings"] for evidence in finding["evidence"])


def test_it_holds_the_add_ons_own_rules(computer, wheels, bundle):
    make = AddOns(wheels)
    environment = computer.environment(
        make.package("xgboost-cpu", "3.2.0", "xgboost", {"lib/libxgboost.so": make.for_cpu()})
    )
    checked = computer.run([bundle.gpuenv, "check", "--json", "--python", environment.python])
    assert checked.finding("cpu-only-build")["severity"] == "info"
