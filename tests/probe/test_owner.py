"""Which project and tool own an environment."""

import pytest

from gpuenv_gui.probe.discovery.managers import folder_digest
from gpuenv_gui.probe.scan import named_environment

PYPROJECT = '[project]\nname = "work"\nversion = "1"\n'


def project(computer, *locks, name="project", text=PYPROJECT):
    computer.write(computer.home / name / "pyproject.toml", text)
    for lock in locks:
        computer.write(computer.home / name / lock, "")
    return computer.home / name


def installed_by(computer, environment, installer, name="thing"):
    info = environment.site / f"{name}-1.dist-info"
    computer.write(info / "METADATA", f"Name: {name}\nVersion: 1\n")
    computer.write(info / "INSTALLER", installer)


def made_by_uv(environment):
    with open(environment.prefix / "pyvenv.cfg", "a") as file:
        file.write("uv = 0.9.0\n")


def owner_of(computer, python):
    owner = named_environment(computer.host(), str(python)).owner
    return owner and (owner.tool, owner.folder)


@pytest.mark.parametrize(
    ("files", "installer", "tool"),
    [
        (["uv.lock"], "uv", "uv"),
        ([], "uv", None),
        (["requirements.txt"], "uv", "requirements"),
        (["uv.lock"], "pip", None),
        (["uv.lock", "requirements.txt"], "pip", "requirements"),
        (["poetry.lock"], "Poetry 2.1.0", "poetry"),
        (["poetry.lock"], "pip", None),
        (["poetry.lock"], "uv", None),
        (["poetry.lock", "uv.lock"], "Poetry 1.8.5", "poetry"),
        (["poetry.lock", "uv.lock"], "uv", "uv"),
        (["pdm.lock"], "pdm", "pdm"),
        (["Pipfile"], "pip", "pipenv"),
    ],
)
def test_the_environment_in_a_project_belongs_to_the_tool_that_fills_it(computer, files, installer, tool):
    folder, environment = project(computer, *files), computer.environment()
    installed_by(computer, environment, installer)
    if installer == "uv":
        made_by_uv(environment)
    assert owner_of(computer, environment.python) == (tool and (tool, str(folder)))


def test_uv_owns_only_the_environment_that_it_would_sync(computer):
    folder = project(computer, "uv.lock")
    usual, other = computer.environment(), computer.environment(name="project/envs/gpu")
    assert owner_of(computer, other.python) is None
    computer.environ["UV_PROJECT_ENVIRONMENT"] = "envs/gpu"
    assert owner_of(computer, other.python) == ("uv", str(folder))
    assert owner_of(computer, usual.python) is None


def test_uv_does_not_own_an_unmanaged_project(computer):
    project(computer, "uv.lock", text=f"{PYPROJECT}[tool.uv]\nmanaged = false\n")
    assert owner_of(computer, computer.environment().python) is None


def test_a_workspaces_member_leads_to_the_roots_environment(computer):
    root = project(computer, "uv.lock", text='[tool.uv.workspace]\nmembers = ["packages/*"]\n')
    member = project(computer, "uv.lock", name="project/packages/one")
    computer.environment()
    assert owner_of(computer, member) == ("uv", str(root))
    assert owner_of(computer, computer.environment(name="project/packages/one/.venv").python) is None


@pytest.mark.parametrize("clue", ["named", "editable", "working folder", "name", None])
def test_an_environment_in_poetrys_cache_is_traced_to_its_project(computer, monkeypatch, clue):
    folder = project(computer, "poetry.lock", name="code/work" if clue == "name" else "a/b/c")
    environment = computer.environment(name=f".cache/pypoetry/virtualenvs/work-{folder_digest(folder)}-py3.11")
    if clue == "named":
        computer.environ["POETRY_VIRTUALENVS_PATH"] = str(environment.prefix.parent)
        assert owner_of(computer, folder) == ("poetry", str(folder))
    elif clue == "editable":
        (folder / "src").mkdir()
        computer.write(environment.site / "work.pth", f"{folder / 'src'}\n")
    elif clue == "working folder":
        monkeypatch.chdir(folder)
    assert owner_of(computer, environment.python) == (clue and ("poetry", str(folder)))


def test_pipenv_and_pixi_are_known_by_where_they_keep_environments(computer):
    folder = project(computer, "Pipfile", "pixi.toml")
    pipenv = computer.environment(name=".local/share/virtualenvs/project-abc")
    computer.write(pipenv.prefix / ".project", str(folder))
    assert owner_of(computer, pipenv.python) == ("pipenv", str(folder))
    assert owner_of(computer, computer.environment(name="project/.pixi/envs/default").python) == ("pixi", str(folder))
