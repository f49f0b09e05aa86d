"""`setup` on pyproject.toml, a lock and environment.yml, from the file to the plan."""

import sys

import pytest

from tests.support.computer import closed_port_url
from tests.support.index import serving
from tests.support.project_files import PROJECT, write
from tests.support.setups import PYTHON, TORCH, set_up


@pytest.fixture
def plan(computer, torch_index):
    def run(files, *options, code=0):
        done = set_up(computer, write(computer.home / "project", files), *(options or ["--dry-run"]))
        assert done.code == code, done.out
        return done.json

    return run


def needing(*lines):
    return f"{PROJECT}dependencies = {['torch==2.7.1', *lines]}\n"


def environment(*lines):
    return {"environment.yml": f"dependencies: [python={PYTHON}, pytorch=2.7.1, {', '.join(lines)}]"}


def test_the_plan_has_the_extra_and_the_locks_version_for_its_python(plan, torch_index, miniatures):
    torch_index.add(*(miniatures.plain("web", version) for version in ("1.0", "2.0", "3.0")))
    source = 'source = {registry = "https://pypi.org/simple"}'
    edges = (
        f'{{name = "web", version = "{version}", {source}, marker = "python_version {test} \'{PYTHON}\'"}}'
        for version, test in (("1.0", "=="), ("2.0", "!="))
    )
    lock = 'version = 1\n[[package]]\nname = "app"\nsource = {virtual = "."}\n'
    lock += f"optional-dependencies.ui = [{', '.join(edges)}]\n"
    lock += "".join(f'[[package]]\nname = "web"\nversion = "{version}"\n{source}\n' for version in ("1.0", "2.0"))
    files = {"pyproject.toml": needing() + 'optional-dependencies.ui = ["web"]', "uv.lock": lock}
    made = plan(files, "--dry-run", "--extra", "ui")
    assert {TORCH, "web==1.0"} <= set(made["requirements"])
    assert "pyproject.toml" in made["environments"][0]["reasons"][0]
    assert made["notes"] == []


def test_uvs_pinned_python_comes_first_unless_the_user_names_one(plan):
    other = "3.12" if PYTHON != "3.12" else "3.11"
    files = {"pyproject.toml": needing() + "[tool.uv]", ".python-version": other}
    assert plan(files)["environments"][0]["python_version"] == other
    assert plan(files, "--dry-run", "--python-version", PYTHON)["environments"][0]["python_version"] == PYTHON


def test_a_package_comes_only_from_the_index_that_it_is_tied_to(computer, plan, torch_index, miniatures):
    torch_index.add(miniatures.plain("ours", "99.0"), miniatures.plain("other", "1.0"))
    with serving(miniatures.plain("ours", "1.0"), miniatures.plain("other", "99.0")) as company:
        company.password = "s3cret"
        computer.environ.update(UV_INDEX_THE_FIRM_USERNAME="user", UV_INDEX_THE_FIRM_PASSWORD="s3cret")
        settings = f'[tool.uv]\nindex = [{{name = "the-firm", url = "{company.url}", explicit = true}}]\n'
        files = {"pyproject.toml": needing("ours", "other") + settings + 'sources.ours.index = "the-firm"'}
        made = plan(files, "--yes", "--no-test")
    assert {"ours==1.0", "other==1.0"} <= set(made["requirements"])
    assert "s3cret" not in str(made)
    assert not [path for path in computer.folder.rglob("*.json") if b"s3cret" in path.read_bytes()]


def test_a_package_can_be_tied_to_a_folder_of_wheels(plan, torch_index, miniatures):
    torch_index.add(miniatures.plain("ours", "99.0"))
    wheel = miniatures.plain("ours", "1.0")
    settings = '[tool.uv]\nindex = [{name = "own", url = "wheels", format = "flat", explicit = true}]\n'
    files = {"pyproject.toml": needing("ours") + settings + 'sources.ours.index = "own"'}
    assert "ours==1.0" in plan({**files, f"wheels/{wheel.name}": wheel.read_bytes()})["requirements"]


def test_a_lock_that_would_put_the_cpu_build_back_draws_a_warning(computer, torch_index):
    lock = """
    version = 1
    [[package]]
    name = "app"
    source = {virtual = "."}
    dependencies = [{name = "torch"}]
    [[package]]
    name = "torch"
    version = "2.7.1+cpu"
    source = {registry = "https://download.pytorch.org/whl/cpu"}
    wheels = []
    """
    folder = write(computer.home / "project", {"pyproject.toml": needing(), "uv.lock": lock})
    run = set_up(computer, folder, into=folder / ".venv")
    assert TORCH in run.json["requirements"], run.out
    assert run.codes() == ["sync-reverts"]


def test_a_uv_projects_own_index_comes_first_and_is_never_passed_over(plan, torch_index, miniatures):
    def files(url):
        return {"pyproject.toml": needing("ours") + f'[[tool.uv.index]]\nurl = "{url}"'}

    torch_index.add(miniatures.plain("ours", "99.0"))
    with serving(miniatures.plain("ours", "1.0")) as company:
        assert "ours==1.0" in plan(files(company.url))["requirements"]
    down = closed_port_url()
    assert f"{down} could not be reached" in plan(files(down), code=1)["error"]


def test_condas_lines_give_way_where_the_index_cannot_meet_them(plan, torch_index, miniatures):
    versions = {"kept": ("1.0", "1.5"), "absent": ("1.5", "2.0"), "clashing": ("1.0", "1.5", "2.0")}
    torch_index.add(*(miniatures.plain(name, version) for name in versions for version in versions[name]))
    torch_index.add(miniatures.plain("app", "1.0", "clashing>1.2"))
    made = plan(environment("kept=1.0", "absent=1.1", "clashing=1.0", "only-in-conda=3", "pip: [app]"))
    assert {TORCH, "kept==1.0", "absent==1.5", "clashing==1.5", "app==1.0"} <= set(made["requirements"])
    assert len(made["notes"]) == 3
    for changed in ("no absent==1.1.*", "no clashing==1.0.*", "no only-in-conda for"):
        assert changed in " ".join(made["notes"])


def test_a_pip_line_that_the_index_lacks_stops_the_set_up(plan):
    assert "has no mistyped" in plan(environment("pip: [mistyped]"), code=1)["error"]


def test_programs_come_from_conda_forge_or_are_named_as_left_out(plan):
    made = plan(environment("ffmpeg=6.1"))
    assert made["environments"][0]["conda"] == [f"python={PYTHON}", "ffmpeg=6"]
    assert "CUDA that it needs" not in " ".join(made["environments"][0]["reasons"])
    made = plan({}, "--dry-run", "--python", sys.executable)
    assert made["environments"][0]["conda"] == []
    assert "left out: ffmpeg" in made["notes"][0]


def test_a_wheels_own_host_is_blamed_when_it_is_down(plan):
    down = closed_port_url().removesuffix("/simple")
    files = {"pyproject.toml": needing(f"model @ {down}/model-1.0-py3-none-any.whl")}
    assert f"{down} could not be reached" in plan(files, code=1)["error"]


def test_a_package_with_only_development_releases_is_planned(plan, torch_index, miniatures):
    torch_index.add(miniatures.plain("weekly", "1.24.0.dev1"))
    assert "weekly==1.24.0.dev1" in plan({"pyproject.toml": needing("weekly")})["requirements"]
