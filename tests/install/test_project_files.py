"""A project's own files in a repair's journal."""

import itertools
import json
import os
import shutil

import pytest

from gpuenv_gui.install import pipeline
from gpuenv_gui.install.journals import Journals
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan, ProjectFile
from gpuenv_gui.probe.environment import probe_environment
from tests.support import interruptions
from tests.support.computer import Environment
from tests.support.platforms import linux_only

OLD = {"pyproject.toml": b'\xef\xbb\xbf[project] # mine\r\nname = "work"\r\n', "uv.lock": b"version = 1\n"}
NEW = {name: content + b"# repaired\n" for name, content in OLD.items()}


@pytest.fixture
def project(computer):
    for name, content in OLD.items():
        computer.write(computer.home / "project" / name, content).chmod(0o640)
    return computer.home / "project"


@pytest.fixture
def environment(computer, project):
    return computer.environment()


def plan_for(computer, environment, project):
    files = (ProjectFile(str(project / name), OLD[name], NEW[name], name == "uv.lock") for name in OLD)
    return Plan(probe_environment(computer.host(), environment.python), project_files=tuple(files))


def repair(computer, environment, project, verify=lambda: None):
    plan = plan_for(computer, environment, project)
    pipeline.carry_out(computer.host(), plan, lambda _: None, verify, {"added.txt": b"new"})


def files_of(project):
    return {path.name: path.read_bytes() for path in project.iterdir() if path.is_file()}


def modes_of(project):
    return [(project / name).stat().st_mode for name in OLD]


def undo(computer, environment, *options):
    return computer.on(environment, "undo", "--yes", *options)


def test_undo_restores_bytes_modes_and_hard_links(computer, environment, project):
    twin = computer.home / "twin.toml"
    os.link(project / "pyproject.toml", twin)
    before, modes = environment.contents(), modes_of(project)
    repair(computer, environment, project)
    assert (files_of(project), modes_of(project)) == (NEW, modes)
    assert twin.read_bytes() == OLD["pyproject.toml"]
    assert computer.on(environment, "history").json["repairs"][0]["changes"] == [
        "Changed pyproject.toml",
        "Renewed uv.lock",
    ]
    assert undo(computer, environment).code == 0
    assert (files_of(project), modes_of(project)) == (OLD, modes)
    assert twin.samefile(project / "pyproject.toml")
    assert environment.contents() == before


@linux_only("needs symbolic links and a second disk")
def test_a_link_to_another_disk_stays_a_link(computer, environment, project):
    with interruptions.mounted(computer.folder / "disk", "-t", "tmpfs", "-o", "size=1m", "tmpfs") as disk:
        shutil.move(project / "pyproject.toml", disk / "shared.toml")
        (project / "pyproject.toml").symlink_to(disk / "shared.toml")
        repair(computer, environment, project)
        assert files_of(disk) == {"shared.toml": NEW["pyproject.toml"]}
        assert undo(computer, environment).code == 0
        assert files_of(disk) == {"shared.toml": OLD["pyproject.toml"]}
        assert (project / "pyproject.toml").is_symlink()
        assert modes_of(project) == [0o100640] * 2


def test_a_file_that_changed_after_the_plan_stops_the_repair(computer, environment, project):
    before = environment.contents()
    plan = plan_for(computer, environment, project)

    def edit_at_the_last_moment(progress):
        if progress.phase == "commit":
            (project / "uv.lock").write_bytes(b"mine")

    with pytest.raises(Failure, match="has changed since this plan was made"):
        pipeline.carry_out(computer.host(), plan, edit_at_the_last_moment, lambda: None, {"added.txt": b"new"})
    assert files_of(project) == {**OLD, "uv.lock": b"mine"}
    assert environment.contents() == before


@pytest.mark.parametrize("lasting", [False, True])
def test_a_full_disk_at_any_write_changes_nothing(computer, environment, project, lasting):
    before = environment.contents()
    for number in itertools.count(1):
        try:
            with interruptions.disk_full_at(number, lasting=lasting) as failures:
                repair(computer, environment, project)
        except (OSError, Failure):
            pass
        else:
            assert files_of(project) == NEW
            assert undo(computer, environment).code == 0
        assert files_of(project) == OLD
        assert environment.contents() == before
        if not failures:
            break
    assert number > 10


@pytest.mark.parametrize("name", OLD)
def test_an_edit_since_is_never_lost(computer, environment, project, name):
    before = environment.contents()
    repair(computer, environment, project)
    (project / name).write_bytes(b"mine")
    refused = undo(computer, environment)
    assert refused.code == 1
    assert f"{project / name} has changed since the repair" in refused.json["error"]
    assert "undo --env-only" in refused.json["error"]
    assert (environment.site / "added.txt").exists()
    assert not computer.on(environment, "history").json["repairs"][0]["can_undo"]

    done = undo(computer, environment, "--env-only")
    assert files_of(project) == {**NEW, name: b"mine"}
    assert environment.contents() == before
    earlier = next((computer.folder / "state/journals").glob("*/0001-*/uv.lock")).parent
    assert done.json["note"].endswith(str(earlier))
    assert files_of(earlier) == OLD


def test_files_that_git_has_restored_are_no_obstacle(computer, environment, project):
    repair(computer, environment, project)
    for name, content in OLD.items():
        (project / name).write_bytes(content)
    listed = computer.on(environment, "history").json["repairs"][0]
    assert listed["state"] == "reverted"
    assert listed["since"][0] == "pyproject.toml is as it was before the repair."
    assert undo(computer, environment).code == 0
    assert files_of(project) == OLD


@pytest.mark.parametrize(("edited", "other", "expected"), [("uv.lock", "pyproject.toml", OLD), (*OLD, NEW)])
def test_an_interrupted_repair_is_cleared_up_around_an_edit(computer, environment, project, edited, other, expected):
    before = environment.contents()
    repair(computer, environment, project)
    journals = Journals(computer.host(), probe_environment(computer.host(), environment.python))
    journals.mark(journals.all()[0], "committing")
    (project / edited).write_bytes(b"mine")
    assert "were not put back" in undo(computer, environment).json["note"]
    assert files_of(project) == {edited: b"mine", other: expected[other]}
    assert environment.contents() == before


@pytest.mark.parametrize("how", [shutil.move, lambda *paths: shutil.copytree(*paths, symlinks=True)])
def test_a_moved_or_copied_project_undoes_its_own_files(computer, environment, project, how):
    repair(computer, environment, project)
    how(project, other := computer.home / "other")
    assert undo(computer, Environment(other / ".venv")).code == 0
    assert files_of(other) == OLD
    assert not project.exists() or files_of(project) == NEW


def test_an_environment_outside_its_project_is_undone(computer, project):
    environment = computer.environment(name="elsewhere")
    computer.environ["UV_PROJECT_ENVIRONMENT"] = str(environment.prefix)
    computer.write(environment.site / "work.pth", str(project))
    repair(computer, environment, project)
    del computer.environ["UV_PROJECT_ENVIRONMENT"]
    assert undo(computer, environment).code == 0
    assert files_of(project) == OLD


@pytest.mark.parametrize("trick", ["folder", "depth", "parent", "name", "link"])
def test_a_journal_that_came_with_a_folder_reaches_no_other_file(computer, environment, project, trick):
    repair(computer, environment, project)
    shutil.copytree(project, downloaded := computer.home / "downloaded", symlinks=True)
    saved = next(downloaded.glob(".venv/.gpuenv/*/done.json"))
    journal = json.loads(saved.read_text())
    file = journal["project_files"][0]
    if trick == "folder":
        journal["depth_in_project"] = None
    elif trick == "depth":
        journal["depth_in_project"], file["path"] = 2, "project/pyproject.toml"
    elif trick == "parent":
        file["path"] = "../project/pyproject.toml"
    elif trick == "name":
        file["path"] = "notes.txt"
    else:
        (downloaded / "pyproject.toml").unlink()
        try:
            (downloaded / "pyproject.toml").symlink_to(project / "pyproject.toml")
        except OSError:
            pytest.skip("this account may not make links")
        file["outside"] = str(project / "pyproject.toml")
    saved.write_text(json.dumps(journal))
    assert undo(computer, Environment(downloaded / ".venv")).code == 1
    saved.rename(saved.with_name("committing.json"))
    undo(computer, Environment(downloaded / ".venv"))
    assert files_of(project) == NEW


@linux_only("needs symbolic links")
def test_a_link_in_a_downloaded_environment_leads_no_file_out_of_it(computer, environment, project):
    repair(computer, environment, project)
    saved = next(environment.prefix.glob(".gpuenv/*/done.json"))
    saved.write_text(json.dumps({**json.loads(saved.read_text()), "set_aside": ["door/planted"]}))
    computer.write(saved.parent / "aside/door/planted", "text")
    (environment.prefix / "door").symlink_to(computer.home)
    assert "outside the environment" in undo(computer, environment).json["error"]
    assert not (computer.home / "planted").exists()


def test_clearing_backups_includes_the_projects(computer, environment, project):
    repair(computer, environment, project)
    assert computer.on(environment, "history", "--clear", "backups", "--yes").json["cleared_bytes"] > 0
    assert "no longer in" in undo(computer, environment).json["error"]
    assert files_of(project) == NEW
