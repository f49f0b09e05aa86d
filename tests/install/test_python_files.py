"""Headers and import libraries for an embedded Python. The probe's part is tested on Windows."""

import pytest
from msgspec.structs import replace

from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.python_files import with_python_files
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import IndexOptions, Plan
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.packages.python_files import nuget_package
from gpuenv_gui.probe.environment import probe_environment
from tests.support.publishers import nuget_python, publishing


@pytest.fixture
def made(computer):
    return computer.environment()


@pytest.fixture
def embedded(computer, made):
    """Return the environment as an embedded Python's would be described."""
    found = probe_environment(computer.host(), made.python)
    markers = {"sys_platform": "win32", "platform_machine": "AMD64", "base_executable": f"{found.prefix}/python.exe"}
    triton = GpuPackage("triton_windows", "3.5.0", "triton-windows", found.site, facts={"python_header": "Python.h"})
    changes = {"kind": "standalone", "python_version": "3.12.10", "packages": (triton,)}
    return replace(found, markers=found.markers | markers, **changes)


def planned(computer, environment, **options):
    return with_python_files(computer.host(), Plan(environment), IndexOptions(**options))


def test_they_are_added_as_a_repair_that_can_be_undone(computer, made, embedded):
    before = made.contents()
    with publishing(computer) as servers:
        servers.documents |= nuget_python("3.12.10")
        plan = planned(computer, embedded)
        assert "“include” and “libs” of Python 3.12.10" in str(plan.steps[0].title)
        assert made.contents() == before
        carry_out(computer.host(), plan, lambda _: None, lambda: None)
    added = {path.replace("\\", "/").lower() for path in made.contents().keys() - before.keys()}
    assert {path for path in added if "." in path and not path.startswith(".gpuenv")} == {
        "include/python.h",
        "include/cpython/object.h",
        "libs/python3.lib",
        "libs/python312.lib",
    }
    assert computer.on(made, "undo", "--yes").code == 0
    assert made.contents() == before


def test_a_package_without_them_changes_nothing(computer, made, embedded):
    before = made.contents()
    with publishing(computer) as servers:
        servers.documents |= nuget_python("3.12.10", series="311")
        with pytest.raises(Failure, match="does not hold this Python's headers"):
            carry_out(computer.host(), planned(computer, embedded), lambda _: None, lambda: None)
    assert made.contents() == before


def test_offline_the_package_comes_from_a_folder(computer, embedded):
    with publishing(computer) as servers:
        with pytest.raises(Failure, match=r"python\.3\.12\.10\.nupkg, which can't be had: this command is offline"):
            planned(computer, embedded, offline=True)
        [content] = nuget_python("3.12.10").values()
        file = computer.write(computer.home / "stick/python.3.12.10.nupkg", content)
        plan = planned(computer, embedded, offline=True, find_links=(str(file.parent),))
    assert plan.python_files.url == file.as_uri()
    assert servers.asked == []


def test_an_unreachable_server_does_not_stop_the_rest_of_a_repair(computer, embedded):
    plan = with_python_files(computer.host(), Plan(embedded, removed_hooks=("torch",)), IndexOptions())
    assert [step.kind for step in plan.steps] == ["remove"]
    assert "which can't be had" in str(plan.notes[0])


def test_another_pythons_installation_is_left_alone(embedded):
    assert nuget_package(embedded) == ("python", "3.12.10")
    assert nuget_package(replace(embedded, kind="venv")) is None
    assert nuget_package(replace(embedded, packages=())) is None
