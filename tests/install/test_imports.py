"""Importing an environment's packages in child processes."""

import pytest

from gpuenv_gui.install import imports
from gpuenv_gui.probe.environment import probe_environment
from gpuenv_gui.probe.modules import modules_of
from tests.support.extensions import OLD, SUFFIX, Extensions, fatbin, naming
from tests.support.platforms import linux_only


def imported(computer, environment, *names, on_progress=lambda _: None):
    host = computer.host()
    return imports.import_packages(host, probe_environment(host, environment.python), names, on_progress)


def modules(computer, environment, name):
    return modules_of(probe_environment(computer.host(), environment.python).distribution(name))


def plain(wheels, name, code="", requires=()):
    return wheels.wheel(name, "1.0", {f"{name}/__init__.py": f"{code}\n"}, requires)


@pytest.mark.parametrize(
    ("name", "files", "expected"),
    [
        ("Py-YAML", ["yaml/__init__.py", "yaml/a.py", "_yaml/__init__.py"], ["yaml"]),
        ("six", ["six.py"], ["six"]),
        ("my-tool", ["my_tool/__init__.py", "other/__init__.py"], ["my_tool"]),
        ("careless", ["core/__init__.py", "tests/__init__.py", "examples/run.py", "setup.py"], ["core"]),
        ("protobuf", ["google/protobuf/__init__.py", "google/_upb/_message.abi3.so"], ["google.protobuf"]),
        ("backports.zstd", ["backports/__init__.py", "backports/zstd/__init__.py"], ["backports.zstd"]),
        ("native", ["_native.cp311-win_amd64.pyd"], ["_native"]),
        ("libraries", ["libraries/lib/libmath.so"], []),
        ("meta", [], []),
    ],
)
def test_the_modules_come_from_the_record(computer, wheels, name, files, expected):
    environment = computer.environment(wheels.wheel(name, "1.0", dict.fromkeys(files, "x = 1")))
    assert modules(computer, environment, name.lower().replace(".", "-")) == expected


def test_a_folder_that_the_wheel_adds_to_the_path(computer, wheels):
    wheel = wheels.wheel("viewer-sdk", "1.0", {"viewer.pth": "viewer_sdk\n", "viewer_sdk/viewer/__init__.py": "x = 1"})
    assert imported(computer, computer.environment(wheel), "viewer-sdk")["viewer-sdk"].modules == {"viewer": "loaded"}


def test_editable_installs_and_eggs(computer, wheels):
    project = computer.home / "thesis"
    for name in ("model/__init__.py", "tests/__init__.py", "train.py", "setup.py"):
        computer.write(project / name, "")
    finder = "MAPPING: dict[str, str] = {'lab': '/lab/lab', 'tests': '/lab/tests'}\n"
    environment = computer.environment(
        wheels.wheel("thesis", "1.0", {"_thesis.pth": f"{project}\n"}),
        wheels.wheel("my-lab", "1.0", {"__editable___my_lab_1_0_finder.py": finder}),
    )
    computer.write(environment.site / "old_egg-1.0.egg-info/PKG-INFO", "Name: old-egg\nVersion: 1.0\n")
    computer.write(environment.site / "old_egg-1.0.egg-info/top_level.txt", "yolk\n")
    computer.write(environment.site / "yolk/__init__.py", "")
    assert modules(computer, environment, "my-lab") == ["lab"]
    found = imported(computer, environment, "thesis", "old-egg")
    assert found["thesis"].modules == {"model": "loaded"}
    assert found["old-egg"].modules == {"yolk": "loaded"}


def test_each_way_to_fail_has_its_cause(computer, wheels):
    cases = {
        "fine": ("print('hello')", "loaded", "None"),
        "lacking": ("import absent", "failed", "ModuleNotFoundError: No module named 'absent'"),
        "leaving": ("raise SystemExit(0)", "failed", "SystemExit: 0"),
        "dying": ("import os; os._exit(3)", "failed", "it ended with exit code 3"),
        "asking": ("input()", "failed", "EOFError: EOF when reading a line"),
    }
    environment = computer.environment(*(plain(wheels, name, code) for name, (code, *_) in cases.items()))
    found = imported(computer, environment, *cases, "Absent")
    assert str(found.pop("absent").cause) == "it is not installed"
    assert {name: (one.status, str(one.cause)) for name, one in found.items()} == {
        name: case[1:] for name, case in cases.items()
    }


def test_a_hang_is_a_failure(computer, wheels, monkeypatch):
    monkeypatch.setattr(imports, "TIME_LIMIT", 1)
    environment = computer.environment(plain(wheels, "hanging", "import time; time.sleep(600)"))
    found = imported(computer, environment, "hanging")["hanging"]
    assert (found.status, str(found.cause)) == ("failed", "it did not answer in time")


def test_nothing_is_written_into_the_environment_or_the_current_folder(computer, wheels):
    environment = computer.environment(
        plain(wheels, "logs", "open('log.txt', 'w').close()"),
        plain(wheels, "caches", "try: open(__file__ + '.cache', 'w')\nexcept OSError: pass"),
        plain(wheels, "insists", "import os; os.mkdir(__file__ + '.d')"),
    )
    before = environment.contents()
    found = imported(computer, environment, "logs", "caches", "insists")
    assert [one.status for one in found.values()] == ["loaded", "loaded", "untried"]
    assert environment.contents() == before
    assert not (computer.home / "log.txt").exists()


def test_the_current_folder_is_not_imported_from(computer, wheels):
    computer.write(computer.home / "tool.py", "raise ValueError")
    environment = computer.environment(plain(wheels, "tool"))
    computer.environ["PYTHONPATH"] = "."
    assert imported(computer, environment, "tool")["tool"].status == "loaded"


def test_many_packages_share_processes_and_none_is_blamed_for_another(computer, wheels):
    record = computer.folder / "processes"
    note = f"import os; open({str(record)!r}, 'a').write(f'{{os.getpid()}} ')"
    packages = {f"package{number:02}": note for number in range(60)}
    packages["package01"] = "import sys; sys.modules['json'] = None"
    packages["package02"] = "import json"
    packages["package08"] = "import os; os._exit(1)"
    environment = computer.environment(*(plain(wheels, name, code) for name, code in packages.items()))
    progress = []
    found = imported(computer, environment, *packages, on_progress=progress.append)
    assert [name for name, one in found.items() if one.status != "loaded"] == ["package08"]
    assert len(set(record.read_text().split())) <= 14
    assert [str(step.figures) for step in progress] == [f"{done} of 60" for done in range(61)]


@linux_only("the miniature extensions are ELF")
def test_a_swallowed_failure_and_a_library_that_is_opened_late_count(computer, wheels):
    made = Extensions(wheels)
    guarded = "import torch\ntry: from . import _C\nexcept ImportError: pass"
    late = made.extension(naming("libcublas.so.11") + fatbin("sm_86"))
    environment = computer.environment(
        *made.torch(),
        made.package(guarded, {f"_C{SUFFIX}": made.for_torch(OLD)}, ["torch"]),
        made.package(guarded, {f"_C{SUFFIX}": made.for_torch()}, ["torch"], name="fitting"),
        made.package("from . import _C", {f"_C{SUFFIX}": late}, name="late"),
    )
    found = imported(computer, environment, "kernels", "late", "fitting", "torch", "nvidia-cublas-cu12")
    assert [one.status for one in found.values()] == ["partly", "partly", "loaded", "loaded", "untried"]
    assert f"undefined symbol: {OLD}" in str(found["kernels"].cause)
    assert "libcublas.so.11" in str(found["late"].cause)
