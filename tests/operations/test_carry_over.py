"""`setup --carry-from`, which gives a new environment the packages of an old one."""

import json
import subprocess

import pytest
from msgspec.structs import replace

from gpuenv_gui.operations import carry_over
from tests.support.computer import Environment
from tests.support.setups import LABEL, set_up

TOOL = {
    "lab_tool/__init__.py": "def main(): print('ours')",
    "lab_tool-1.0.dist-info/entry_points.txt": "[console_scripts]\nlab-tool = lab_tool:main\n",
}


def carry(computer, old, *options, wanted="torch==2.7.1"):
    return set_up(computer, wanted, "--carry-from", old.python, *(options or ("--yes", "--no-test")))


def installed(computer):
    names = (path.stem.split("-") for path in Environment(computer.home / "envs/new").site.glob("*.dist-info"))
    return {name.replace("_", "-"): version for name, version in names}


def notes(run):
    return " ".join(run.json["notes"])


def record_origin(old, stem, origin):
    (old.site / f"{stem}.dist-info/direct_url.json").write_text(json.dumps(origin))
    with open(old.site / f"{stem}.dist-info/RECORD", "a") as record:
        record.write(f"{stem}.dist-info/direct_url.json,,\n")


def test_packages_keep_their_versions_unless_they_do_not_fit(computer, torch_index, miniatures):
    pandas, accelerate = miniatures.plain("pandas", "2.1"), miniatures.plain("accelerate", "0.9", "torch<2.7")
    torch_index.add(pandas, miniatures.plain("pandas", "2.3"))
    torch_index.add(accelerate, miniatures.plain("accelerate", "1.0", "torch"))
    stuck = miniatures.plain("stuck", "1.0", "torch<2.7")
    torch_index.add(stuck)
    old = computer.environment(pandas, accelerate, stuck)
    before = old.contents()
    run = carry(computer, old)
    assert run.code == 0, run.out
    assert installed(computer).items() >= {"pandas": "2.1", "accelerate": "1.0", "torch": f"2.7.1{LABEL}"}.items()
    assert "stuck" not in installed(computer)
    assert run.json["environments"][0]["differences"] == [{"name": "accelerate", "preferred": "0.9", "version": "1.0"}]
    assert "stay in the old environment alone: stuck." in notes(run)
    assert old.contents() == before


@pytest.mark.parametrize("origin", [None, {"url": "https://example.org/lab.git", "vcs_info": {"vcs": "git"}}])
def test_a_package_that_no_index_has_is_copied_and_never_a_strangers(computer, torch_index, wheels, miniatures, origin):
    torch_index.add(miniatures.plain("lab-tool", "1.0" if origin else "99"))
    user = miniatures.plain("uses-it", "1.0", "lab-tool")
    torch_index.add(user)
    old = computer.environment(wheels.wheel("lab-tool", "1.0", TOOL), user)
    if origin:
        record_origin(old, "lab_tool-1.0", origin)
    run = carry(computer, old)
    assert run.code == 0, run.out
    command = Environment(computer.home / "envs/new").scripts / "lab-tool"
    assert subprocess.run([command], capture_output=True, text=True).stdout == "ours\n"


def test_an_editable_install_stays_editable_and_its_folder_is_not_touched(computer, torch_index, wheels, miniatures):
    code = computer.write(computer.home / "thesis/thesis.py", "chapter = 1")
    torch_index.add(miniatures.plain("pandas", "2.1"))
    old = computer.environment(wheels.wheel("thesis", "0.1", {"thesis.pth": str(code.parent)}, ["pandas"]))
    record_origin(old, "thesis-0.1", {"url": code.parent.as_uri(), "dir_info": {"editable": True}})
    run = carry(computer, old)
    assert run.code == 0, run.out
    assert list(code.parent.iterdir()) == [code]
    code.write_text("chapter = 2")
    new = Environment(computer.home / "envs/new")
    assert computer.run([new.python, "-c", "import thesis, pandas; print(thesis.chapter)"]).out.strip() == "2"
    listed = json.loads((new.site / "thesis-0.1.dist-info/direct_url.json").read_text())
    assert listed["dir_info"] == {"editable": True}


def test_own_code_that_pins_another_release_gets_its_command(computer, torch_index, wheels):
    folder = computer.home / "thesis"
    folder.mkdir()
    old = computer.environment(wheels.wheel("thesis", "0.1", {"thesis.pth": str(folder)}, ["torch==2.0.1"]))
    record_origin(old, "thesis-0.1", {"url": folder.as_uri(), "dir_info": {"editable": True}})
    run = carry(computer, old, "--dry-run")
    assert run.code == 0, run.out
    assert f"pip install --no-deps -e {folder}" in notes(run)


def test_a_package_with_files_missing_is_named_and_not_half_copied(computer, torch_index, wheels):
    old = computer.environment(wheels.wheel("lab-tool", "1.0", TOOL))
    (old.site / "lab_tool/__init__.py").unlink()
    run = carry(computer, old, "--dry-run")
    assert run.code == 0, run.out
    assert "can't be copied, so they are left out: lab-tool." in notes(run)


def test_a_clashing_framework_stays_behind_with_what_needs_it(computer, torch_index, wheels, miniatures):
    other, plain = wheels.wheel("tensorflow", "2.13.1", {"tensorflow/x.py": ""}), miniatures.plain("pandas", "2.1")
    user = miniatures.plain("tf-models", "1.0", "tensorflow")
    torch_index.add(other, plain, user)
    run = carry(computer, computer.environment(other, plain, user), "--dry-run")
    assert run.code == 0, run.out
    assert len(run.json["environments"]) == 1
    assert "pandas==2.1" in run.json["requirements"]
    assert "alone: tensorflow, tf-models." in notes(run)


def test_an_old_environment_that_is_not_there_is_refused(computer, torch_index):
    run = set_up(computer, "torch", "--carry-from", str(computer.home / "gone"), "--dry-run")
    assert run.code == 2
    assert "gone" in run.json["error"]


def test_what_has_to_move_stays_near_and_its_users_are_imported(computer, torch_index, wheels, miniatures):
    base, forcing = miniatures.plain("base", "1.19"), miniatures.plain("forcing", "1.0", "base>=1.21")
    user = wheels.wheel("user", "1.0", {"user/__init__.py": "raise ImportError('base is too new')"}, ["base"])
    torch_index.add(base, forcing, user, *(miniatures.plain("base", version) for version in ("1.21", "1.26", "2.0")))
    run = carry(computer, computer.environment(base, forcing, user))
    assert installed(computer)["base"] == "1.21"
    assert run.code == 1
    assert "base is too new" in run.out


def test_a_python_that_no_build_supports_gives_way(computer, torch_index, miniatures, monkeypatch):
    torch_index.add(pandas := miniatures.plain("pandas", "2.1"))
    probe = carry_over.probe_environment
    monkeypatch.setattr(carry_over, "probe_environment", lambda *args: replace(probe(*args), python_version="3.6.15"))
    run = carry(computer, computer.environment(pandas), "--dry-run", wanted="torch>=2")
    assert run.code == 0, run.out
    assert "pandas==2.1" in run.json["requirements"]


def test_the_systems_own_packages_are_not_said_to_be_off_the_index(computer, torch_index, wheels):
    old = computer.environment(wheels.wheel("lab-tool", "1.0", TOOL))
    (old.site / "lab_tool-1.0.dist-info/INSTALLER").write_text("debian")
    assert "no wheel of their releases, so they are left out: lab-tool." in notes(carry(computer, old, "--dry-run"))
