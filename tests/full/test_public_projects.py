"""Dry runs of `setup` on real projects, one in each subfolder of GPUENV_TEST_PROJECTS, with the real PyPI.

A plan is held against the project's own file and lock, and against what plain uv makes of the same requirements.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.plan.setup.goal import framework_of
from tests.support.computer import closed_port_url
from tests.support.project_files import machine, read, wanted

FOLDER = os.environ.get("GPUENV_TEST_PROJECTS")
PROJECTS = sorted(path for path in Path(FOLDER).iterdir() if path.is_dir()) if FOLDER else []
# PyPI's builds of every age have code for this GPU, so no maker's server is needed.
GPU, DRIVER = "RTX 2080 Ti", "595.58.03"

pytestmark = pytest.mark.skipif(not FOLDER, reason="GPUENV_TEST_PROJECTS names no folder of projects")


@pytest.fixture
def only_pypi(online):
    """Return a computer that reaches no other host that a project may name."""
    online.environ["HTTP_PROXY"] = closed_port_url().removesuffix("/simple")
    return online


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def plain_uv_solves(computer, project, python):
    """Tell whether uv finds wheels for the requirements. It runs no package's code for that."""
    requirements = computer.write(computer.folder / "plain.in", "\n".join(project.requirements))
    overrides = computer.write(computer.folder / "overrides.in", "\n".join(project.overrides))
    words = ["pip", "compile", requirements, "--overrides", overrides, "--no-build", "--python-version", python]
    command = [sys.executable, "-m", "uv", *words, "--no-config", "--system-certs", "--python", sys.executable]
    return subprocess.run(command, env=computer.environ, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize("folder", PROJECTS, ids=lambda folder: folder.name)
def test_a_project_gives_a_sound_plan_or_a_reason(only_pypi, folder):
    before = listing(folder)
    options = ("--dry-run", "--json", "--gpu", GPU, "--driver", DRIVER)
    run = only_pypi.gpuenv("setup", folder, only_pypi.home / "env", *options)
    print(run.out)
    assert listing(folder) == before
    if run.code == 2:
        assert str(folder) in run.json["error"]
        return
    project = read(folder, {}, on=machine(GPU, DRIVER))
    if run.code != 0:
        assert "pypi.org/simple could not be reached" not in run.json["error"]
        is_the_machines = run.json["findings"] or re.search(r"at https://(?!pypi)\S+ could not be", run.json["error"])
        pythons = [
            python
            for python in ("3.12", "3.11", "3.10", "3.9", "3.8")
            if f"{python}.99" in SpecifierSet(project.python)
        ]
        assert is_the_machines or not any(plain_uv_solves(only_pypi, project, python) for python in pythons)
        return

    environments, notes = run.json["environments"], " ".join(run.json["notes"])
    python = f"{environments[0]['python_version']}.99"
    assert python in SpecifierSet(project.python)
    assert project.path in " ".join(environments[0]["reasons"])
    assert all(framework["cuda"] for environment in environments for framework in environment["frameworks"])
    planned = dict(line.split("==") for line in run.json["requirements"])
    planned = {canonicalize_name(name): Version(Version(version).public) for name, version in planned.items()}
    built = {name for environment in environments for name in environment["from_source"]}
    assert not set(project.excluded) & {*planned, *built}
    for line in map(Requirement, wanted(project, python)):
        name = canonicalize_name(line.name)
        if name in planned and name not in notes and "+" not in str(line.specifier):
            assert line.specifier.contains(planned[name], prereleases=True), line
        elif name not in planned:
            assert name in built or name in notes or framework_of(name) or is_cuda_package(name), line
    locked = {}
    for line in map(Requirement, project.preferred_for(environments[0]["python_version"])):
        locked.setdefault(line.name, set()).update(Version(Version(pin.version).public) for pin in line.specifier)
    moved = [name for name in locked.keys() & planned.keys() if planned[name] not in locked[name]]
    assert all(is_cuda_package(name) for name in moved) or "→" in notes, moved
