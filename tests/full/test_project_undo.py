"""Undo restores a project of the real uv or Poetry byte for byte, also after a kill. The packages are miniatures."""

import itertools
import pickle
import shutil

import pytest

from gpuenv_gui.install import pipeline
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.fix import Fix
from tests.install.test_uv_projects import served  # noqa: F401
from tests.support.computer import Environment
from tests.support.interruptions import killed
from tests.support.locked_projects import PYTHON, PoetryProject, UvProject, pyproject, tool_from_pypi
from tests.support.witness import Witness

# Just before each step on a journal or on a project's file, and before every twentieth on the environment's files.
_AT_STEP = """
import itertools, os, re
steps, others = itertools.count(1), itertools.count(1)
def dying(event, details):
    writes = event == "open" and details[2] & os.O_EXCL
    paths = str(details[:2])
    if (writes or event in ("os.rename", "os.link")) and ".gpuenv" in paths:
        is_step = re.search(r"(ing|done)[.]json|pyproject[.]toml|(uv|poetry)[.]lock", paths) or next(others) %% 20 == 0
        if is_step and next(steps) == %d:
            os.kill(os.getpid(), 9)
sys.addaudithook(dying)
"""
# Planning takes most of a repair's time, and gives the same plan for every kill.
_CARRY_OUT = """
import pickle
from gpuenv_gui.host.system import Host
from gpuenv_gui.install import pipeline
pipeline.carry_out(Host(), pickle.loads(%r), lambda _: None, lambda: None)
sys.exit()
"""


@pytest.fixture(params=["uv", "poetry 1.8.5", "poetry"])
def project(request, computer, tmp_path_factory):
    """Its repair swaps a package, adds wheels and a hook, and changes both of the project's files."""
    index = request.getfixturevalue("served")
    tool, _, release = request.param.partition(" ")
    if tool == "uv":
        made = UvProject(computer, pyproject("onnxruntime==1.22.0", "other")).sync()
    else:
        text = f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{index.url}"\n'
        text += f'[tool.poetry.dependencies]\npython = "^{PYTHON}"\nonnxruntime = "1.22.0"  # mine\nother = "*"\n'
        made = PoetryProject(computer, text, tool_from_pypi(tmp_path_factory, "poetry", release)).sync()
    made.manifest.chmod(0o640)
    return made


def files_of(project):
    return project.files(), project.manifest.stat().st_mode, project.lock.stat().st_mode


def undo(project):
    run = project.gpuenv("undo", "--yes")
    assert run.code == 0, run.err


@pytest.mark.parametrize("project", ["uv", "poetry"], indirect=True)
@pytest.mark.parametrize("command", ["fix", "undo"])
def test_a_kill_at_each_step(computer, project, command):
    environment = project.environment
    witness, before, mixed = Witness(computer, environment), files_of(project), False
    fix = Fix(check(computer.host(), environment.python), environment.python)
    plan = fix.plan(computer.host(), IndexOptions()).details
    for number in itertools.count(1):
        if command == "undo":
            pipeline.carry_out(computer.host(), plan, lambda _: None, lambda: None)
            stopped = killed(computer, environment, "undo", _AT_STEP % number)
        else:
            stopped = killed(computer, environment, "fix", _AT_STEP % number + _CARRY_OUT % pickle.dumps(plan))
        changed = [name for name in ("pyproject.toml", project.lock_name) if project.files()[name] != before[0][name]]
        if len(changed) == 1 and not mixed:
            mixed = True
            assert project.gpuenv("check").codes()[0] == "install-damaged"
            project.fix()
        undo(project)
        witness.assert_as_before()
        assert files_of(project) == before
        if not stopped:
            print(f"{command}: {number - 1} kills")
            break
    assert mixed


def test_undo_after_the_tools_own_sync(computer, project):
    witness, before = Witness(computer, project.environment), files_of(project)
    project.fix()
    assert project.gpuenv("history").json["repairs"][0]["state"] == "done"
    undo(project)
    witness.assert_as_before()
    assert files_of(project) == before

    assert project.gpuenv("fix", "--yes", "--env-only").codes() == ["sync-reverts"]
    project.sync()
    assert project.gpuenv("history").json["repairs"][0]["state"] == "reverted"
    undo(project)
    witness.assert_as_before()
    assert files_of(project) == before


def test_a_repair_of_the_project_alone(computer, project):
    assert project.gpuenv("fix", "--yes", "--env-only").code == 0
    computer.run([project.environment.python, "-c", "pass"])  # compiles the hook, as Poetry's next start would
    witness, before = Witness(computer, project.environment), files_of(project)
    assert {step["kind"] for step in project.fix().json["steps"]} == {"project"}
    undo(project)
    witness.assert_as_before()
    assert files_of(project) == before
    assert project.gpuenv("check").codes() == ["sync-reverts"]


@pytest.mark.parametrize("project", ["poetry"], indirect=True)
def test_an_environment_in_poetrys_cache(computer, project):
    shutil.rmtree(project.folder / ".venv")
    computer.environ["POETRY_VIRTUALENVS_USE_POETRY_PYTHON"] = "true"
    project.sync()
    environment = Environment(next(computer.home.glob(".cache/pypoetry/virtualenvs/*-py*")))
    witness, before = Witness(computer, environment), files_of(project)
    assert computer.run(computer.command("fix", "--yes", "--python", project.folder)).code == 0
    assert files_of(project) != before
    assert computer.run(computer.command("undo", "--yes", "--python", environment.python)).code == 0
    witness.assert_as_before()
    assert files_of(project) == before
