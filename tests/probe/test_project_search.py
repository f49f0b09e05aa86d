"""Finding projects where people keep them, and saying what was left out."""

import contextlib
import json
import os
import sqlite3

import pytest

from gpuenv_gui.host.preferences import read_preferences, remember_folder, remember_language
from gpuenv_gui.host.system import Host
from gpuenv_gui.probe import scan
from gpuenv_gui.probe.discovery import folder_search, prefixes
from gpuenv_gui.probe.discovery.pythons import interpreter_named
from tests.support.discovery import SETTINGS, conda, found, listed, save, sketch
from tests.support.platforms import WINDOWS, linux_only


def fill(folder, pattern, count):
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / pattern.format(number)).touch()


def test_projects_are_found_at_any_depth_and_under_any_name(computer):
    names = ["Desktop/thesis/.venv", "Documents/论文/tf env", "code/group/app/.venv", "桌面/a/b/c/d/e/f/gpu"]
    names += ["OneDrive - Uni/文档/x/venv", "work/.py311", "work/.direnv/python-3.11", "Downloads/tool-main/env"]
    made = [sketch(computer, name) for name in names]
    made += [conda(computer, name) for name in ("apps/forge", "apps/forge/envs/a", "work/.pixi/envs/default")]
    assert found(computer) == listed(*made)


def test_many_files_hide_no_project(computer):
    fill(computer.home, "a{}.jpg", 1100)
    fill(computer.home / "zoo", "a{}.txt", 1100)
    python = sketch(computer, "zoo/zebra")
    assert found(computer) == listed(python)
    assert interpreter_named(computer.host(), str(computer.home / "zoo")) == python


def test_a_folders_name_or_neighbours_hide_no_project(computer):
    fill(computer.home / "photos", "{}.png", 1100)
    names = ["projects/SNAP/.venv", "code/wandb/.venv", "projects/cache/tf", ".pyvenvs/tf", ".local/venvs/tf"]
    names += ["repo/.worktrees/feature/.venv", "photos/code/.venv", "whole", "whole/part/.venv"]
    made = [sketch(computer, name) for name in names]
    assert found(computer) == listed(*made)


def test_what_is_hopeless_is_not_searched(computer, monkeypatch):
    monkeypatch.setattr(folder_search, "DATA_SET_ENTRIES", 1000)
    fill(computer.home / "photos", "{}.png", 1100)
    made = [sketch(computer, "app/.venv"), sketch(computer, "photos/.venv")]
    for name in ("app/node_modules/a/env", ".cache/uv/builds/a", "app/.venv/lib/a", "photos/a/b", "app/.git/a"):
        sketch(computer, name)
    save(computer, "copied/.venv/pyvenv.cfg", "")
    save(computer, f"copied/.venv/{'bin/python' if WINDOWS else 'Scripts/python.exe'}", "")
    assert found(computer) == listed(*made)


@linux_only("symbolic links")
def test_links_are_followed_but_not_in_circles_or_upwards(computer):
    sketch(computer, computer.folder / "disk/a/b/c/.venv")
    sketch(computer, computer.folder / "someone else/.venv")
    for link, target in {"home/work": "../disk", "disk/back": "../home", "home/up": "..", "home/self": "self"}.items():
        (computer.folder / link).symlink_to(target)
    assert found(computer) == [str(computer.home / "work/a/b/c/.venv/bin/python")]


@linux_only("XDG's folders and removable disks")
def test_user_folders_on_other_disks(computer):
    save(computer, ".config/user-dirs.dirs", f'# written by xdg\nXDG_DOCUMENTS_DIR="{computer.folder}/disk/文 档"\n')
    computer.environ["USER"] = "li"
    places = (computer.folder / "disk/文 档/a/b/.venv", computer.root / "media/li/SSD/thesis/.venv")
    made = [sketch(computer, place) for place in places]
    sketch(computer, computer.root / "media/wang/SSD/thesis/.venv")
    assert found(computer) == listed(*made)


def vs_code_database(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE ItemTable (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
        row = ("history.recentlyOpenedPathsList", json.dumps({"entries": entries}))
        database.execute("INSERT INTO ItemTable VALUES (?, ?)", row)


def test_editors_recent_projects(computer):
    names = ("code", "shared", "cursor", "profile", "multi", "pycharm", "older", "spyder")
    folders = {name: computer.folder / "else where" / f"{name} 项目#" for name in names}
    made = [sketch(computer, folder / ".venv") for folder in folders.values()]
    uris = {name: folder.as_uri() for name, folder in folders.items()}
    workspace = save(
        computer, computer.folder / "a.code-workspace", '{"folders": [{"path": "else where/multi 项目#"},]}'
    )
    entries = [{"folderUri": uris["code"]}, {"workspace": {"configPath": workspace.as_uri()}}]
    entries += [{"folderUri": "vscode-remote://ssh-remote%2Bhost/a"}, {"folderUri": 3}, None]
    entries.append({"folderUri": "file:///no such name \ud800"})
    vs_code_database(computer.home / SETTINGS / "Code/User/globalStorage/state.vscdb", *entries)
    vs_code_database(computer.home / ".vscode-shared/sharedStorage/state.vscdb", {"folderUri": uris["shared"]})
    save(computer, f"{SETTINGS}/Cursor/User/workspaceStorage/1/workspace.json", json.dumps({"folder": uris["cursor"]}))
    save(computer, f"{SETTINGS}/Cursor/User/globalStorage/state.vscdb", "damaged")
    profiles = {"profileAssociations": {"workspaces": {uris["profile"]: "__default__profile__"}}}
    save(computer, f"{SETTINGS}/VSCodium/User/globalStorage/storage.json", json.dumps(profiles), "utf-16")
    newer = '<a><map><entry key="$USER_HOME$/../else where/pycharm 项目#"/><entry key="$OTHER$/a"/></map></a>'
    save(computer, f"{SETTINGS}/JetBrains/PyCharm2025.1/options/recentProjects.xml", newer, "utf-8-sig")
    older = f'<a><option name="recentPaths"><list><option value="{folders["older"]}"/></list></option></a>'
    save(computer, ".PyCharm2019.1/config/options/recentProjectDirectories.xml", older)
    save(computer, ".config/spyder-py3/config/transient.ini", f"[a]\nrecent_projects = {[str(folders['spyder'])]}\n")
    before = sorted(computer.home.rglob("*"))
    assert found(computer) == listed(*made)
    assert sorted(computer.home.rglob("*")) == before


def test_a_folder_picked_in_the_window_is_found_again(computer, open_wizard, wheels, monkeypatch):
    picked = computer.environment(wheels.tensorflow(), name=computer.folder / "far/away/.venv")
    assert computer.gpuenv("check", "--python", picked.prefix.parent).code == 1
    assert not computer.host().settings_file.exists()
    wizard = open_wizard()
    wizard.settle()
    wizard.press("Check this computer")
    monkeypatch.setattr("PySide6.QtWidgets.QFileDialog.getExistingDirectory", lambda *_: str(picked.prefix.parent))
    wizard.click(wizard.buttons()["Pick a folder…"])
    wizard.settle()
    later = open_wizard()
    later.settle()
    assert [environment.python for environment in later.session.environments] == [picked.python]


def test_folders_and_the_language_are_remembered_side_by_side(computer):
    host, (first, second) = computer.host(), (str(computer.home / name) for name in "ab")
    remember_folder(host, first)
    remember_language(host, "zh_CN")
    for folder in (second, first):
        remember_folder(host, folder)
    assert read_preferences(host).folders == (first, second)
    assert read_preferences(host).language == "zh_CN"


def test_a_whole_search_draws_no_note(computer, working):
    run = computer.gpuenv("check", "--all")
    assert "cut short" not in run.out
    assert run.out.endswith("No problem was found.\n")


def test_running_out_of_time_is_a_note_everywhere(computer, working, open_wizard, monkeypatch):
    monkeypatch.setattr(folder_search, "SECONDS_FAR", 0)
    sketch(computer, "a/b/c/d/e/f/.venv")
    left = str(computer.home / "a/b/c/d/e")
    run = computer.gpuenv("check", "--all", "--json")
    assert run.code == 0
    assert run.codes() == []
    assert [environment["python"] for environment in run.json["environments"]] == [working.python]
    assert left in run.json["coverage"]["unsearched"]
    assert f"Not searched: {left}" in run.finding("search-incomplete")["evidence"]
    assert computer.gpuenv("check", "--all").out.endswith("but the search was cut short.\n")
    wizard = open_wizard()
    wizard.settle()
    assert "Some folders were not searched." in wizard.text
    wizard.press("Check this computer")
    assert "The search for environments was cut short" in wizard.text
    assert wizard.session.problems == []


def test_a_report_says_that_time_ran_out_but_not_in_which_folders(computer, monkeypatch):
    monkeypatch.setattr(folder_search, "SECONDS_FAR", 0)
    (computer.home / "a/b/c/d/diaries").mkdir(parents=True)
    report = computer.folder / "report.json"
    computer.gpuenv("report", "--all", "-o", report)
    assert "diaries" not in report.read_text()
    assert "search-incomplete" in computer.gpuenv("check", "--from", report, "--json").codes("info")


def test_environments_beyond_the_most_are_counted(computer, monkeypatch):
    monkeypatch.setattr(scan, "MOST_ENVIRONMENTS", 1)
    for name in "abc":
        sketch(computer, name)
    run = computer.gpuenv("check", "--all", "--json")
    assert len(run.json["environments"]) == 1
    assert run.finding("search-incomplete")["evidence"] == ["2 more environments were found than one check examines."]


def test_what_is_kept_online_is_named_and_not_read(computer, monkeypatch):
    online = [computer.home / "OneDrive/archive", computer.home / "OneDrive/thesis/.venv/pyvenv.cfg"]
    monkeypatch.setattr(prefixes, "is_online_only", lambda path: os.fspath(path) in map(str, online))
    sketch(computer, "OneDrive/archive/a/.venv")
    sketch(computer, "OneDrive/thesis/.venv")
    run = computer.gpuenv("check", "--all", "--json")
    assert run.json["environments"] == []
    assert run.codes() == []
    assert run.json["coverage"]["online_only"] == [str(online[0]), str(online[1].parent)]


@pytest.mark.parametrize(("name", "inside"), [(".venv", "."), (".venv", "src/models"), ("tf-gpu", ".")])
def test_a_plain_check_inside_a_project_examines_it(computer, wheels, monkeypatch, name, inside):
    default = computer.environment(name="default")
    own = computer.environment(wheels.tensorflow(), name=f"thesis/{name}")
    computer.environ["VIRTUAL_ENV"] = str(default.prefix)
    (computer.home / "thesis" / inside).mkdir(parents=True, exist_ok=True)
    monkeypatch.chdir(computer.home / "thesis" / inside)
    run = computer.gpuenv("check", "--json")
    assert [environment["python"] for environment in run.json["environments"]] == [default.python, own.python]
    assert run.code == 1
    assert run.finding("cudnn-missing")["python"] == own.python


def test_a_default_python_without_a_framework_gives_no_all_clear(computer, broken):
    computer.environ["VIRTUAL_ENV"] = str(computer.environment(name="default").prefix)
    run = computer.gpuenv("check")
    assert "gpuenv check --all" in run.out
    assert run.out.endswith("No framework was checked.\n")
    assert run.code == 0


@pytest.mark.parametrize("options", [["--all"], ["--python", "project"]])
def test_nor_does_a_search_or_a_named_python_without_one(computer, options):
    computer.environment()
    assert computer.gpuenv("check", *options).out.endswith("No framework was checked.\n")


def test_nor_does_a_computer_without_a_python(computer):
    assert computer.gpuenv("check").out.endswith("No framework was checked.\n")


def test_packages_that_a_pth_file_lends_are_examined(computer, broken):
    borrower = computer.environment(name="borrower")
    computer.write(borrower.site / "shared.pth", f"import site; site.addsitedir({str(broken.site)!r})\n")
    assert "cudnn-missing" in computer.on(borrower, "check").codes()


@linux_only("the password database")
def test_an_account_without_a_home_folder(computer, monkeypatch):
    def unknown(user_id):
        raise KeyError(user_id)

    monkeypatch.setattr("pwd.getpwuid", unknown)
    for name in ("HOME", "GPUENV_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
        computer.environ.pop(name, None)
    host = Host(computer.environ)
    for path in (host.home, host.state_folder, host.download_folder, host.settings_file):
        assert path.is_absolute()
    assert computer.gpuenv("check", "--all").code == 0
