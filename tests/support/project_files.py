"""Writes a project's files, and reads them as `setup` does."""

from textwrap import dedent

import pytest
from packaging.requirements import Requirement

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.plan.described import describe, markers_of, target_on
from gpuenv_gui.probe.project_files.reading import read_project

PROJECT = '[project]\nname = "app"\nversion = "1"\n'
BUILT = '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'


def machine(gpu="RTX 3060", driver="570.86", system="linux"):
    return describe(Machine(system), gpu, driver)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return folder


def read(folder, files, name="", extras=(), groups=(), on=None):
    return read_project(Host({}), write(folder, files) / name, extras, groups, on or machine())


def refusal(folder, files, name="", **more):
    with pytest.raises(BadInput) as raised:
        read(folder, files, name, **more)
    return str(raised.value.text).replace(str(folder), "").replace("\\", "/")


def wanted(project, python="3.11.7", system="linux"):
    """Return the requirements that apply, without their markers."""
    markers = markers_of(target_on(machine(system=system), python))
    lines = [
        line for line in map(Requirement, project.requirements) if not line.marker or line.marker.evaluate(markers)
    ]
    for line in lines:
        line.marker = None
    return sorted(set(map(str, lines)))


def said(texts):
    return " ".join(map(str, texts))
