"""A start-up hook steps aside when its files have changed, `check` names it, and `fix` can always remove it."""

import os
import shutil

import pytest

from tests.support import stack
from tests.support.computer import Environment, closed_port_url, steps
from tests.support.hooks import (
    GOOD_VERSION,
    NEWER_CUDNN,
    NEWER_VERSION,
    as_first_released,
    cudnn_after,
    cudnn_on_search_path,
    printed,
    replace_wheel,
)
from tests.support.miniatures import assert_loads_what_was_predicted
from tests.support.platforms import WINDOWS, linux_only
from tests.support.stack import CUDNN, CUDNN_VERSION, OLD_CUDNN

REMOVAL = "Remove the start-up hook for TensorFlow"
ADDITION = "Add a small start-up hook, so that TensorFlow uses the right CUDA files"
OTHER_TENSORFLOW = "2.9.3" if WINDOWS else "2.19.0"


@pytest.fixture
def hooked(computer, healthy, wheels):
    """The hook overcomes an old cuDNN, which is then taken off the search path again."""
    plain = dict(computer.environ)
    cudnn_on_search_path(computer, wheels)
    assert steps(computer.on(healthy, "fix", "--yes", "--offline")) == [ADDITION]
    computer.environ.update(plain)
    return healthy


def hook_files(environment):
    return list(environment.site.glob("_gpuenv_hook*"))


def all_codes(run):
    return run.codes("error", "warning", "info")


def assert_fix_removes_it(computer, environment, *options):
    before = environment.contents()
    assert steps(computer.on(environment, "fix", "--yes", *options)) == [REMOVAL]
    assert hook_files(environment) == []
    assert "hook-outdated" not in all_codes(computer.on(environment, "check"))
    assert "Removed a start-up hook" in computer.gpuenv("history", "--python", environment.python).out
    assert computer.on(environment, "undo", "--yes").code == 0
    assert environment.contents() == before


@pytest.mark.parametrize("change", ["downgraded", "overwritten", "removed", "framework upgraded"])
def test_it_steps_aside_after_a_later_install(computer, hooked, wheels, change):
    if change == "overwritten":
        hooked.install(wheels.cuda(f"nvidia-cudnn-cu{12 if WINDOWS else 13}", CUDNN_VERSION))
    elif change == "framework upgraded":
        replace_wheel(hooked, "tensorflow", wheels.tensorflow(OTHER_TENSORFLOW))
    else:
        replace_wheel(hooked, CUDNN, wheels.cuda(CUDNN, OLD_CUDNN) if change == "downgraded" else None)
    for folder in hooked.site.glob("nvidia/*/bin") if WINDOWS else ():
        computer.search_first(folder)
    folder = cudnn_on_search_path(computer, wheels, NEWER_CUDNN)
    assert cudnn_after(computer, hooked) == NEWER_VERSION
    checked = computer.on(hooked, "check")
    assert checked.finding("hook-outdated")["title"] == "The start-up hook for TensorFlow has stepped aside"
    assert {os.path.dirname(file["path"]) for name, file in checked.libraries().items() if "cudnn" in name} == {
        str(folder)
    }


def test_it_is_renewed_for_an_upgraded_wheel(computer, hooked, wheels):
    cudnn_on_search_path(computer, wheels)
    replace_wheel(hooked, CUDNN, wheels.cuda(CUDNN, NEWER_CUDNN))
    checked = computer.on(hooked, "check")
    cause, *others = (finding for finding in checked.json["findings"] if finding["severity"] == "error")
    assert cause["code"] == "hook-outdated"
    assert "cudnn" in cause["evidence"][0]
    assert {finding["follows"] for finding in others} == {"hook-outdated"}
    fixed = computer.on(hooked, "fix", "--yes", "--offline")
    assert steps(fixed) == [ADDITION]
    assert fixed.codes() == []
    assert cudnn_after(computer, hooked) == NEWER_VERSION


@linux_only("on Windows TensorFlow always needs it")
def test_one_that_nothing_needs_is_only_a_note(computer, hooked, wheels):
    replace_wheel(hooked, CUDNN, wheels.cuda(CUDNN, NEWER_CUDNN))
    checked = computer.on(hooked, "check")
    assert checked.codes() == []
    assert checked.finding("hook-outdated")["severity"] == "info"
    assert_fix_removes_it(computer, hooked)


@pytest.mark.parametrize("first_release", [False, True])
def test_it_is_removed_once_the_framework_is_gone(computer, hooked, first_release):
    if first_release:
        as_first_released(hooked)
    replace_wheel(hooked, "tensorflow")
    assert "start-up hook for TensorFlow" in computer.gpuenv("check", "--python", hooked.python).out
    assert computer.on(hooked, "check").codes() == []
    assert_fix_removes_it(computer, hooked)


@pytest.mark.parametrize("lacking", ["network", "GPU", "journal", "a version that suits all"])
@pytest.mark.parametrize("first_release", [False, True])
def test_fix_removes_it_whatever_is_lacking(computer, hooked, wheels, lacking, first_release):
    if first_release:
        as_first_released(hooked)
    replace_wheel(hooked, CUDNN, wheels.cuda(CUDNN, OLD_CUDNN))
    printed(computer, hooked, "import sys; sys.dont_write_bytecode = False; import _gpuenv_hook as hook; hook.watch")
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    if lacking == "GPU":
        computer.plug_in(0x8086, 0x9BC4)
        computer.remove_driver()
    elif lacking == "journal":
        shutil.rmtree(hooked.prefix / ".gpuenv")
        shutil.rmtree(computer.folder / "state")
    elif lacking == "a version that suits all":
        hooked.install(wheels.wheel("whisper", "1.0", {}, [f"{CUDNN}=={OLD_CUDNN}"]))
    assert "hook-outdated" in computer.on(hooked, "check").codes()
    assert_fix_removes_it(computer, hooked)


@pytest.mark.parametrize("damage", [os.unlink, lambda path: os.truncate(path, 40)], ids=["missing", "cut short"])
@pytest.mark.parametrize("file", [".pth", "/settings.json", "/__init__.py", "/rivals.py"])
def test_a_damaged_one_is_named_and_replaced(computer, hooked, wheels, damage, file):
    cudnn_on_search_path(computer, wheels)
    path = hooked.site / f"_gpuenv_hook{file}"
    damage(path)
    assert computer.run([hooked.python, "-B", "-c", "import tensorflow; print(tensorflow.cudnn)"]).out.strip() != str(
        GOOD_VERSION
    )
    finding = computer.on(hooked, "check").finding("hook-outdated")
    assert finding["title"] == "The start-up hook for TensorFlow is damaged"
    assert str(path) in finding["evidence"][0]
    assert computer.on(hooked, "fix", "--yes", "--offline").codes() == []
    assert cudnn_after(computer, hooked) == GOOD_VERSION


@linux_only("Windows' environments can't be copied")
def test_it_stays_in_a_copy_and_after_the_same_wheels_are_installed_again(computer, hooked, wheels):
    cudnn_on_search_path(computer, wheels)
    copy = Environment(shutil.copytree(hooked.prefix, computer.home / "copy", True, copy_function=shutil.copy))
    shutil.rmtree(hooked.prefix)
    replace_wheel(copy, CUDNN, wheels.cuda(CUDNN, CUDNN_VERSION))
    replace_wheel(copy, "tensorflow", wheels.tensorflow())
    assert cudnn_after(computer, copy) == GOOD_VERSION
    assert "hook-outdated" not in all_codes(computer.on(copy, "check"))


@linux_only("the miniatures of other frameworks")
def test_a_repair_of_one_framework_keeps_anothers_hook_at_work(computer, miniatures, wheels, index):
    others = [wheel for wheel in miniatures.cuda_12() if "cudnn" not in wheel.name]
    environment = computer.environment(miniatures.onnxruntime(), *others, wheels.cuda(CUDNN, OLD_CUDNN))
    assert computer.on(environment, "fix", "--yes").codes() == []
    environment.install(wheels.tensorflow())
    assert computer.on(environment, "fix", "--yes").json["requirements"] == [f"{CUDNN}=={CUDNN_VERSION}"]
    assert_loads_what_was_predicted(computer, environment, "onnxruntime")


@linux_only("symbolic links")
def test_paddles_links_stay_while_it_uses_them_and_leave_with_the_hook(computer, miniatures, wheels, index):
    environment = computer.environment(miniatures.paddle(), *miniatures.cuda_12())
    assert computer.on(environment, "fix", "--yes").codes() == []
    replace_wheel(environment, CUDNN, wheels.cuda(CUDNN, NEWER_CUDNN))
    assert "hook-outdated" not in all_codes(computer.on(environment, "fix", "--yes"))
    assert_loads_what_was_predicted(computer, environment, "paddle")
    computer.on(environment, "fix", "--yes", "--remove-hook")
    assert [path.name for path in (environment.site / "paddle/libs").iterdir()] == ["libphi.so"]


def test_a_refused_undo_says_how_to_remove_it(computer, broken, wheels, index):
    cudnn_on_search_path(computer, wheels)
    computer.on(broken, "fix", "--yes")
    broken.install(wheels.wheel("whisper", "1.0", {}, [CUDNN]))
    assert "gpuenv fix --remove-hook --python" in computer.on(broken, "undo", "--yes").json["error"]
    assert_fix_removes_it(computer, broken, "--remove-hook")
    computer.on(broken, "fix", "--yes", "--remove-hook")
    assert steps(computer.on(broken, "fix", "--yes", "--remove-hook")) == []


def test_the_first_releases_hook_is_left_alone_where_all_is_well(computer, hooked, wheels):
    as_first_released(hooked)
    replace_wheel(hooked, CUDNN, wheels.cuda(CUDNN, NEWER_CUDNN))
    run = computer.on(hooked, "fix", "--yes", "--offline")
    assert steps(run) == []
    assert [code for code in all_codes(run) if code.startswith("hook")] == []
    assert cudnn_after(computer, hooked) == NEWER_VERSION


def test_the_first_releases_hook_is_replaced_where_it_forces_a_wrong_cudnn(computer, hooked, wheels, index):
    as_first_released(hooked)
    replace_wheel(hooked, CUDNN, wheels.cuda(CUDNN, OLD_CUDNN))
    assert cudnn_after(computer, hooked) < GOOD_VERSION
    checked = computer.on(hooked, "check")
    assert checked.codes() == ["cudnn-version-mismatch", "hook-outdated"]
    assert str(hooked.site / "nvidia" / stack.CUDNN_FILE) in checked.finding("hook-outdated")["evidence"][0]
    assert computer.on(hooked, "fix", "--yes").codes() == []
    assert cudnn_after(computer, hooked) == GOOD_VERSION
    replace_wheel(hooked, CUDNN)
    assert "has stepped aside" in computer.on(hooked, "check").finding("hook-outdated")["title"]


def test_the_first_releases_hook_is_named_when_cut_short(computer, hooked):
    as_first_released(hooked)
    os.truncate(hooked.site / "_gpuenv_hook/__init__.py", 700)
    assert "is damaged" in computer.on(hooked, "check").finding("hook-outdated")["title"]
