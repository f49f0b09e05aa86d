"""The variables that a newly started program gets, from the registry."""

import pytest

from gpuenv_gui.host.registry import SYSTEM_VARIABLES, USER_VARIABLES, Expandable, Registry
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.setting import setting_of, where_set
from gpuenv_gui.probe.terminal import activated, with_terminal_variables


def started_with(computer, registry, **variables):
    return with_terminal_variables(Host(variables, computer.root, registry=registry))


def place(host, entry, variable="PATH"):
    return str(where_set(variable, setting_of(host.settings, variable, entry)))


def test_the_real_registry_is_read_and_an_absent_key_is_empty():
    real = Registry()
    assert "system32" in real.variables().system["PATH"].lower()
    assert (real.subkeys(r"HKLM\SOFTWARE\no such key"), real.values(r"HKCU\no such key")) == ([], {})


def test_the_system_path_comes_before_the_users(computer, registry):
    path = Expandable('%cuda_path%\\bin\\;;"C:\\a b";%Unknown%\\bin')
    registry.put(SYSTEM_VARIABLES, {"Path": path, "CUDA_PATH": r"C:\cuda", "USERNAME": "SYSTEM", "CUDA_X": b"\0"})
    registry.put(USER_VARIABLES, {"path": Expandable(r"C:\Users\%USERNAME%\bin;c:\CUDA\bin"), "CUDA_HOME": "%A%"})
    host = started_with(computer, registry, UserName="王 小明", A="a")
    assert host.search_path() == [r"C:\cuda\bin", r"C:\a b", r"%Unknown%\bin", r"C:\Users\王 小明\bin"]
    assert r"C:\a b" not in host.dll_path()
    assert host.environ["CUDA_HOME"] == "%A%"
    assert "CUDA_X" not in host.environ
    assert place(host, "c:/cuda/BIN/") == "the system PATH (for newly started programs only)"
    assert place(host, r"C:\Users\王 小明\bin").startswith("your user PATH")


def test_what_a_terminal_set_stays_in_front(computer, registry):
    registry.put(SYSTEM_VARIABLES, {"Path": r"C:\new;C:\a;C:\b", "CUDA_PATH": r"C:\saved"})
    host = started_with(computer, registry, Path="C:\\venv;c:\\A\\;C:\\b;C:\\last", CUDA_PATH=r"C:\typed")
    assert host.search_path() == [r"C:\venv", r"C:\new", r"c:\A", r"C:\b", r"C:\last"]
    assert (place(host, r"C:\a"), place(host, r"C:\venv")) == ("the system PATH", "the setting PATH")
    assert (host.environ["CUDA_PATH"], setting_of(host.settings, "CUDA_PATH", r"C:\typed")) == (r"C:\typed", None)


def test_a_later_scan_follows_what_was_removed_moved_and_changed(computer, registry):
    saved = {"PATH": r"C:\stale;C:\a;C:\b", "CUDA_PATH": r"C:\old", "CUDA_VISIBLE_DEVICES": "-1"}
    registry.put(USER_VARIABLES, saved)
    host = Host({**saved, "PATH": rf"C:\venv;{saved['PATH']}"}, computer.root, registry=registry)
    assert with_terminal_variables(host).environ == host.environ
    registry.put(USER_VARIABLES, {"PATH": r"C:\b;C:\a", "CUDA_PATH": r"C:\new", "CUDA_VISIBLE_DEVICES": None})
    assert with_terminal_variables(host.without_cache()).environ == {
        "PATH": r"C:\venv;C:\b;C:\a",
        "CUDA_PATH": r"C:\new",
    }


def test_a_saved_variable_that_hides_the_gpu_is_named_with_its_place(computer, registry):
    registry.put(USER_VARIABLES, {"cuda_visible_devices": "-1"})
    advice = computer.gpuenv("check", "--json").finding("gpu-hidden")["advice"]
    assert "your user variable CUDA_VISIBLE_DEVICES" in advice
    assert "Edit environment variables for your account" in advice


@pytest.mark.parametrize("saved", [False, True])
def test_activating_a_conda_environment_replaces_the_active_one(computer, registry, saved):
    base, own = computer.home / "miniconda3", computer.home / "miniconda3/envs/tf"
    computer.write(own / "conda-meta/state", '{"env_vars": {"cuda_path": "C:/own"}}')
    libraries = str(base / "Library/bin")
    registry.put(USER_VARIABLES, {"Path": libraries if saved else ""})
    host = activated(started_with(computer, registry, CONDA_PREFIX=str(base), PATH=libraries), str(own))
    assert host.search_path()[0] == str(own)
    assert str(own / "Library/bin") in host.search_path()
    assert (libraries in host.search_path(), host.environ["CUDA_PATH"]) == (saved, "C:/own")
