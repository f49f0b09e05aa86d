"""Poetry 1.8 and 2, and older releases of uv, on projects of miniatures. Only the tools come from PyPI."""

import pytest

from tests.install.test_uv_projects import LINUX, PYTORCH, RTX_5090, served, torch  # noqa: F401
from tests.support.index import serving
from tests.support.locked_projects import (
    ELSEWHERE,
    HERE,
    PYTHON,
    PoetryProject,
    UvProject,
    pyproject,
    tagged,
    tool_from_pypi,
)
from tests.support.setups import source_archive

# Poetry's release, and whether the project has the standard tables.
FORMS = [("1.8.5", False), ("", False), ("", True)]


@pytest.fixture(params=FORMS, ids=["1.8", "2", "2-standard"])
def project(request, computer, tmp_path_factory):
    index = request.getfixturevalue("served")
    release, is_standard = request.param

    def make(*options, more="", **versions):
        text = f'[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "own"\nurl = "{index.url}"\n'
        if is_standard:
            text = pyproject(*(name + limit for name, limit in versions.items())) + text
        else:
            text += f'[tool.poetry.dependencies]\npython = "^{PYTHON}"\n'
            text += "".join(f'{name} = "{limit}"  # {name}\n' for name, limit in versions.items())
        made = PoetryProject(computer, text + more, tool_from_pypi(tmp_path_factory, "poetry", release))
        return made.sync(*options)

    return make


@pytest.mark.usefixtures("online")
def test_poetry_gets_an_extra_with_no_upgrade_and_no_build(project, computer, miniatures, request):
    index, witness = request.getfixturevalue("served"), computer.folder / "ran"
    index.add(source_archive(miniatures.plain("legacy", "0.6", "other"), f"open({str(witness)!r}, 'a').close()"))
    computer.environ["PIP_INDEX_URL"] = "https://pypi.org/simple"  # Poetry 1.8 builds with tools from there
    thesis = project(tensorflow="==2.19.1", legacy=">=0.1")
    computer.environ["PIP_INDEX_URL"] = index.url
    index.add(miniatures.plain("other", "2.0"))
    witness.unlink()
    before = sorted(computer.home.rglob("*")), thesis.files()
    planned = thesis.gpuenv("fix", "--dry-run").json
    assert planned["project_files"], planned.get("error")
    assert not witness.exists()
    assert (sorted(computer.home.rglob("*")), thesis.files()) == before
    thesis.fix()
    assert "and-cuda" in thesis.manifest.read_text()
    assert ("other", "1.0") in thesis.locked
    assert f'lock-version = "{"2.0" if thesis.is_old else "2.1"}"' in thesis.lock.read_text()


def test_poetry_swaps_a_package_in_its_group(project):
    thesis = project(other=">=1", more='[tool.poetry.group.ml.dependencies]\nonnxruntime = "^1.20"\n')
    thesis.fix()
    group = thesis.settings["tool"]["poetry"]["group"]["ml"]["dependencies"]
    assert group["onnxruntime"] == {"version": "^1.20", "markers": ELSEWHERE}
    assert group["onnxruntime-gpu"]["markers"] == HERE


def test_poetry_cannot_leave_out_what_another_package_requires(project):
    thesis = project(rembg=">=2")
    before = thesis.files(), thesis.environment.contents()
    refused = thesis.gpuenv("fix", "--yes")
    assert refused.code == 1
    assert "Poetry has no way to leave it out" in refused.out
    assert (thesis.files(), thesis.environment.contents()) == before
    assert thesis.gpuenv("fix", "--yes", "--env-only").codes() == ["sync-reverts"]


def test_poetry_gets_a_makers_source_and_not_the_mirror(project, computer, wheels, request):
    computer.play(**RTX_5090)
    request.getfixturevalue("served").add(torch(wheels, "2.7.1", "12.6", "sm_75 sm_86 sm_90"))
    thesis = project(torch=">=2.5")
    with serving(*tagged(torch(wheels, "2.7.1+cu128", "12.8", "sm_75 sm_90 sm_120"), LINUX)) as mirror:
        thesis.fix("--torch-mirror", mirror.root)
    source = {"name": "pytorch-cu128", "url": f"{PYTORCH}/cu128", "priority": "explicit"}
    assert thesis.settings["tool"]["poetry"]["source"][-1] == source
    assert {version for name, version in thesis.locked if name == "torch"} == {"2.7.1", "2.7.1+cu128"}
    assert mirror.root + "/" not in thesis.lock.read_text()


@pytest.mark.parametrize("limit", ["==2.6.0", ">=2.5"])
def test_poetry_moves_to_the_repairs_release_and_no_further(project, computer, wheels, request, limit):
    computer.play(**RTX_5090)
    index = request.getfixturevalue("served")
    index.add(torch(wheels, "2.6.0", "12.4", "sm_75 sm_86 sm_90"))
    thesis = project(torch=limit)
    index.add(*(torch(wheels, version, "12.8", "sm_75 sm_90 sm_120") for version in ("2.8.0", "2.9.0")))
    thesis.fix("--use", "torch==2.8.0")
    assert {version for name, version in thesis.locked if name == "torch"} == {"2.8.0"}


@pytest.mark.parametrize("release", ["0.5.11", "0.8.4"])
@pytest.mark.parametrize("is_on_path", [True, False])
@pytest.mark.usefixtures("served")
def test_an_older_uv_reads_the_lock_and_leaves_it_as_it_is(computer, tmp_path_factory, release, is_on_path):
    program = tool_from_pypi(tmp_path_factory, "uv", release)
    if is_on_path:
        (computer.bin / "uv").symlink_to(program)
    thesis = UvProject(computer, pyproject("rembg"), program).sync()
    head = thesis.lock.read_text().partition("requires-python")[0]
    thesis.fix(synced_with=["--locked"])
    assert thesis.lock.read_text().startswith(head) or not is_on_path
