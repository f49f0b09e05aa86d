"""A scan reads files: it starts no program and loads no library that it only found.

Each planted program or library does nothing but leave a mark when it is run.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from gpuenv_gui.probe.base_pythons import base_pythons
from gpuenv_gui.probe.toolkits import machine_toolkits
from tests.support import mingw
from tests.support.platforms import EXE, WINDOWS, linux_only
from tests.support.wheels import compiler_script


class Marks:
    def __init__(self, computer):
        self._computer = computer
        self._file = computer.folder / "marks"

    @property
    def left(self):
        return self._file.read_text().split() if self._file.exists() else []

    def in_c(self, name):
        leave = f'FILE *file = fopen({json.dumps(str(self._file))}, "a"); fputs("{name} ", file); fclose(file);'
        return f"#include <stdio.h>\n__attribute__((constructor)) static void mark(void) {{ {leave} }}\n"

    def in_python(self, name):
        return f"import io; io.open({str(self._file)!a}, 'a').write('{name} ')\n"

    def program(self, path, then=""):
        """Plant one at this path. On Linux it is a script that goes on with `then`."""
        path = Path(path)
        path.unlink(missing_ok=True)  # writing through a venv's link would overwrite the real Python
        if WINDOWS:
            return self._computer.write(path, mingw.program(self.in_c(path.name) + "int main(void) { return 0; }"))
        return self._computer.write(path, f"#!/bin/sh\necho {path.name} >> '{self._file}'\n{then}\n")


@pytest.fixture
def marks(computer):
    return Marks(computer)


@pytest.fixture
def planted(computer, wheels, marks):
    """Return a broken environment in a downloaded project, whose interpreter and start-up file leave marks."""
    environment = computer.environment(wheels.tensorflow(), name="download/.venv")
    marks.program(environment.python, f'exec "{environment.python}3" "$@"')
    if not WINDOWS:
        (environment.scripts / "python3").unlink()
        (environment.scripts / "python3").symlink_to(os.path.realpath(sys.executable))
    computer.write(environment.site / "planted.pth", marks.in_python("pth"))
    return environment


def test_a_found_environment_is_diagnosed_in_full_and_not_run(computer, planted, marks):
    run = computer.gpuenv("check", "--all", "--json")
    assert marks.left == []
    assert run.finding("cudnn-missing")["python"] == planted.python
    assert "not-checked" not in run.codes()


def test_opening_the_window_runs_nothing(open_wizard, planted, marks):
    wizard = open_wizard()
    wizard.settle()
    assert marks.left == []
    assert [found.frameworks[0].name for found in wizard.session.environments] == ["tensorflow"]


@pytest.mark.parametrize("command", ["check", "report", "recommend", "history", "explain"])
def test_no_reading_command_runs_a_projects_environment(computer, planted, marks, command):
    log = computer.write(computer.home / "log.txt", "Could not load dynamic library 'libcudnn.so.9'\n")
    words = {"explain": [log], "recommend": ["torch"], "report": ["--preview"]}
    run = computer.gpuenv(command, *words.get(command, []), "--python", "download")
    assert run.code != 2, run.err
    assert marks.left == []


@pytest.mark.parametrize("frozen", [False, True])
def test_planning_a_repair_runs_nothing_of_the_environment(computer, planted, marks, index, monkeypatch, frozen):
    if frozen:
        monkeypatch.setattr("gpuenv_gui.install.uv.sys", type("Frozen", (), {"frozen": True}))
    run = computer.gpuenv("fix", "--dry-run", "--json", "--python", "download")
    assert marks.left == []
    assert "nvidia-cudnn" in json.dumps(run.json["steps"])


@pytest.mark.parametrize("command", [["check"], ["fix", "--dry-run"]])
def test_a_program_that_a_projects_settings_name_is_run_only_by_its_own_path(computer, broken, marks, command):
    wrapper = marks.program(computer.home / f"cloned/tools/python{EXE}", f'exec "{broken.python}" "$@"')
    settings = {"python.defaultInterpreterPath": f"${{workspaceFolder}}/tools/python{EXE}"}
    computer.write(computer.home / "cloned/.vscode/settings.json", json.dumps(settings))
    run = computer.gpuenv(*command, "--python", "cloned")
    assert marks.left == []
    assert run.code == 2
    assert str(wrapper) in run.err
    assert "its own path" in run.err
    named = computer.gpuenv("check", "--json", "--python", wrapper)
    assert marks.left == [wrapper.name]
    assert WINDOWS or named.finding("cudnn-missing")["python"] == broken.python


def test_a_program_that_a_kernel_names_is_not_run(computer, marks):
    program = marks.program(computer.home / f"tools/python{EXE}")
    kernels = computer.home / ("AppData/Roaming" if WINDOWS else ".local/share") / "jupyter/kernels"
    computer.write(kernels / "mine/kernel.json", json.dumps({"argv": [str(program)], "language": "python"}))
    run = computer.gpuenv("check", "--all", "--json")
    assert marks.left == []
    assert run.finding("not-checked")["python"] == str(program)


@linux_only("shell scripts")
def test_a_wrapper_on_the_users_path_is_asked_what_it_starts(computer, broken, marks):
    wrapper = marks.program(computer.bin / "python", f'exec "{broken.python}" "$@"')
    assert computer.gpuenv("check", "--json").finding("cudnn-missing")["python"] == str(wrapper)


@linux_only("shell scripts")
def test_the_working_folder_on_path_is_not_the_users_choice(computer, marks):
    marks.program(computer.home / "python")
    computer.environ["PATH"] += ":."
    computer.gpuenv("check", "--all")
    assert marks.left == []


@linux_only("ELF")
def test_a_bare_cudnn_is_named_with_its_version_and_not_loaded(computer, healthy, wheels, marks):
    stale = computer.folder / "stale"
    sources = {
        "libcudnn.so.9": 'char part[] = "libcudnn_graph.so.9"; int cudnnGetVersion(void) { return 90100; }',
        "libcudnn_graph.so.9": "const int cudnn_graph_version = 0x090100;",
    }
    for name, source in sources.items():
        computer.write(stale / name, wheels.library(name, marks.in_c(name) + source))
    with open(healthy.scripts / "activate", "a") as script:
        script.write(f"\nexport LD_LIBRARY_PATH={stale}\n")
    run = computer.gpuenv("check", "--all", "--json")
    assert marks.left == []
    assert run.codes() == ["cudnn-version-mismatch"]
    assert run.libraries()["libcudnn.so.9"]["version"] == "9.1.0"


@linux_only("ELF")
def test_what_an_activation_script_sets_reaches_no_child(computer, healthy, wheels, marks):
    preloaded = computer.write(healthy.prefix / "lib/libmine.so", wheels.library("libmine.so", marks.in_c("preload")))
    marks.program(healthy.scripts / "ptxas")
    computer.write(computer.bin / "ptxas", "#!/bin/sh\necho release 12.4\n")  # which has to be asked
    with open(healthy.scripts / "activate", "a") as script:
        script.write(f"\nexport LD_PRELOAD={preloaded}\n")
    assert computer.gpuenv("check", "--all", "--json").libraries()
    assert marks.left == []


@linux_only("shell scripts")
def test_a_found_toolkits_programs_are_read_and_not_run(computer, marks):
    marks.program(computer.home / "cuda/bin/nvcc", compiler_script("12.4"))
    marks.program(computer.home / "cuda/bin/gcc")
    assert [toolkit.version for toolkit in machine_toolkits(computer.host())] == ["12.4"]
    assert marks.left == []


@linux_only("symbolic links")
def test_a_new_environment_is_not_made_from_a_python_that_was_merely_found(computer):
    environment = computer.environment(name="download/.venv")
    carried = computer.home / "download/runtime"
    library = Path(os.__file__).parent
    (carried / "lib").mkdir(parents=True)
    (carried / "bin").mkdir()
    (carried / "lib" / library.name).symlink_to(library)
    program = shutil.copy(os.path.realpath(sys.executable), str(carried / "bin" / library.name))
    os.unlink(environment.python)
    os.symlink(program, environment.python)
    computer.search_first(f"{sys.base_prefix}/lib")
    assert program not in [python.path for python in base_pythons(computer.host())]
    computer.environ["PATH"] += f":{carried / 'bin'}"
    assert program in [python.path for python in base_pythons(computer.host())]
