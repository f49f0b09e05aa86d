"""What is read from an interpreter's files is what the interpreter says, and a broken one is told apart."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from packaging.markers import default_environment

from gpuenv_gui.host.system import Host
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.interpreters.common import read_build
from gpuenv_gui.probe.interpreters.reading import read_interpreter
from tests.support.platforms import WINDOWS, linux_only

ASK = """
import json, sys, sysconfig
print(json.dumps([sys.prefix, sysconfig.get_path("purelib"), sys.path, sys.version.split()[0]]))
"""
INSTALLED = [
    sys.executable,
    *filter(os.path.isfile, [] if WINDOWS else ["/usr/bin/python3"]),
    *map(str, Path.home().glob(".pyenv/versions/3.*/bin/python")),
]


def package_folders(paths):
    return [
        *dict.fromkeys(os.path.realpath(path) for path in paths if path.endswith("-packages") and os.path.isdir(path))
    ]


def assert_agrees(python, environ):
    said = subprocess.run([python, "-B", "-c", ASK], env=environ, stdin=subprocess.DEVNULL, capture_output=True)
    prefix, site, path, version = json.loads(said.stdout)
    facts = read_interpreter(Host(environ), str(python))
    assert os.path.samefile(facts.prefix, prefix)
    assert facts.markers["python_full_version"] == version
    assert package_folders(facts.sites) == package_folders(path)
    # Up to Python 3.9 Debian's sysconfig names a folder that it does not use.
    assert os.path.realpath(facts.site) == os.path.realpath(site) or not facts.venv
    return facts


@pytest.mark.parametrize("python", INSTALLED)
def test_each_python_on_this_computer(python):
    assert_agrees(python, {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")})


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("name", ["plain", "环境 😀 it's", *([] if WINDOWS else ['"a\\b"'])])
def test_a_venv_is_described_as_pip_would(tmp_path, name, shared):
    builder = venv.EnvBuilder(symlinks=not (WINDOWS or shared), system_site_packages=shared)
    builder.create(tmp_path / name)
    user = {"userbase": str(tmp_path / "user")}
    os.makedirs(sysconfig.get_path("purelib", f"{os.name}_user", user))
    environ = {**os.environ, "PYTHONUSERBASE": user["userbase"], "PYTHONPATH": ""}
    facts = assert_agrees(builder.ensure_directories(tmp_path / name).env_exe, environ)
    assert facts.venv
    assert not Path(facts.markers["base_executable"]).is_relative_to(tmp_path)
    expected = default_environment()
    for marker in expected.keys() - {"platform_release", "platform_version"}:
        assert facts.markers[marker] == expected[marker]


@pytest.mark.parametrize(
    ("texts", "version", "free_threaded"),
    [
        (b"|.cpython-313t-x86_64-linux-gnu.so|3.13.0rc2|", "3.13.0rc2", True),
        (b"|/envs/3.11.5|3.2.0|3.11.9+|.cpython-311-aarch64-linux-gnu.so|", "3.11.9+", False),
        (b"|tags/v3.8.10|.cp38-win_amd64.pyd|", "3.8.10", False),
    ],
)
def test_the_version_is_the_one_in_the_binary(tmp_path, texts, version, free_threaded):
    (tmp_path / "runtime").write_bytes(texts.replace(b"|", b"\0"))
    build = read_build(tmp_path / "runtime")
    assert build.version == version
    assert build.free_threaded == free_threaded


def test_pyvenv_cfg_may_name_an_earlier_patch_release(computer):
    environment = computer.environment()
    settings = environment.prefix / "pyvenv.cfg"
    version = sys.version.split()[0]
    settings.write_text(settings.read_text().replace(f"version = {version}", "version = 3.1.4"))
    assert probe_packages(computer.host(), environment.python).python_version == version


def installation(computer, wheels, lib="lib", site="", needs=()):
    """Lay out a Python 3.12 whose program holds only the texts that are read."""
    prefix = computer.folder / "prefix"
    source = 'const char texts[] = "\\0.cpython-312-x86_64-linux-gnu.so\\0" "3.12.7";'
    computer.write(prefix / lib / "python3.12/os.py", "")
    computer.write(prefix / lib / "python3.12/site.py", site)
    return computer.write(prefix / "bin/python3", wheels.library("python3", source, needs))


@linux_only("Fedora's layout")
def test_fedora_has_lib64_and_puts_pips_packages_in_local(computer, wheels):
    python = installation(computer, wheels, "lib64", "if ENABLE_USER_SITE and 'RPM_BUILD_ROOT' not in os.environ:")
    facts = read_interpreter(computer.host(), str(python))
    folders = [Path(site).parents[1] for site in facts.sites]
    shared = [python.parents[1] / name for name in ("local/lib64", "local/lib", "lib64", "lib")]
    assert folders == [computer.home / ".local/lib", *shared]
    assert Path(facts.site).parents[1] == shared[1]


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("cut short", "damaged"),
        ("emptied", "damaged"),
        ("for another processor", "not a program for this system"),
        ("not executable", "may not run it"),
        ("without libpython", "libpython3.12.so.1.0, which is missing"),
        ("without its library", "standard library is missing"),
    ],
)
@linux_only("ELF")
def test_a_python_that_cannot_start_is_not_checked(computer, wheels, fault, words):
    python = installation(computer, wheels)
    assert probe_packages(computer.host(), str(python)).python_version == "3.12.7"
    data = python.read_bytes()
    damaged = {"cut short": data[:3000], "emptied": b"", "for another processor": data[:18] + b"\x16\0" + data[20:]}
    python.write_bytes(damaged.get(fault, data))
    if fault == "not executable":
        python.chmod(0o644)
    if fault == "without libpython":
        installation(computer, wheels, needs=["libpython3.12.so.1.0"])
    if fault == "without its library":
        shutil.rmtree(python.parents[1] / "lib")
    assert words in str(probe_packages(computer.host(), str(python)).not_checked)


@linux_only("symbolic links")
def test_a_venv_whose_python_was_upgraded_is_not_taken_for_an_empty_one(computer, broken):
    broken.site.parent.rename(broken.site.parent.with_name("python3.8"))
    assert "made for Python 3.8, but now starts" in str(probe_packages(computer.host(), broken.python).not_checked)


@linux_only("ELF")
def test_texts_that_an_optimizer_has_moved_to_another_section(wheels, tmp_path):
    """BOLT, with which uv's Pythons are built, can keep the first .rodata under another name."""
    texts = 'char texts[] = "\\0.cpython-312-x86_64-linux-gnu.so\\0" "3.12.7";'
    source = f'const char other[] = "x"; __attribute__((section(".bolt.org.rodata"))) const {texts}'
    (tmp_path / "python").write_bytes(wheels.library("python", source))
    assert read_build(tmp_path / "python").version == "3.12.7"


@pytest.mark.parametrize(
    ("record", "text", "kind"),
    [("pyvenv.cfg", "version = 3.9.18", "venv"), ("conda-meta/python-3.9.18-h0_cpython.json", "{}", "conda")],
)
@linux_only("shell scripts")
def test_an_environment_whose_only_python_is_a_script_is_read_from_its_records(computer, record, text, kind):
    prefix = computer.home / "wrapped"
    computer.write(prefix / record, text)
    computer.write(prefix / "lib/python3.9/site-packages/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    found = probe_packages(computer.host(), str(computer.program(prefix / "bin/python")))
    assert found.kind == kind
    assert found.python_version == "3.9.18"
    assert len(found.distributions) == 1


@linux_only("shell scripts")
def test_a_wrapper_that_passes_itself_off_as_the_interpreter(computer):
    """Nix's do so, to make Python take their folder for its prefix."""
    prefix, library = computer.home / "profile", Path(os.__file__).parent
    own = prefix / library.relative_to(sys.base_prefix)
    computer.write(own / "site-packages/mine-1.dist-info/METADATA", "Name: mine\nVersion: 1\n")
    for entry in library.iterdir():
        if entry.name != "site-packages":
            (own / entry.name).symlink_to(entry)
    computer.write(prefix / "bin/python", f'#!/bin/bash\nexec -a "$0" "{os.path.realpath(sys.executable)}" "$@"\n')
    computer.environ["PATH"] = str(prefix / "bin")
    assert probe_packages(computer.host(), str(prefix / "bin/python")).prefix == str(prefix)
