"""`gpuenv fix` on environments that it can fix."""

import os
import shlex
import shutil

import pytest

from tests.support import stack, standin
from tests.support.platforms import EXE, WINDOWS, linux_only
from tests.support.stack import CUDNN, CUDNN_VERSION, OLD_CUDNN, PINS
from tests.support.wheels import SEARCHED, unpack

ALL_PINS = [f"{name}=={version}" for name, version in PINS.items()]
# On Windows no wheel is found without the hook.
HOOK = ["hook"] if WINDOWS else []


def kinds(run):
    return [step["kind"] for step in run.json["steps"]]


def fix_and_undo(computer, environment, *options):
    """Holds a repair to all its promises, and returns its result."""
    before = environment.contents()
    fixed = computer.on(environment, "fix", "--yes", *options)
    assert fixed.code == 0, fixed.out
    assert fixed.codes() == []
    checked = computer.on(environment, "check")
    assert checked.code == 0
    assert checked.codes() == []
    usable, cudnn, loaded = computer.ask_tensorflow(environment, "[tf.usable, tf.cudnn, tf.loaded]")
    assert usable
    assert cudnn >= (8905 if WINDOWS else 90300)
    predicted = {library["path"] for library in checked.libraries().values()}
    # Of cuDNN 8's parts, the hook may load more than are predicted, and cuDNN itself fewer.
    assert all(WINDOWS and "cudnn_" in os.path.basename(path) for path in predicted ^ set(loaded))
    assert computer.on(environment, "fix", "--yes", *options).json["steps"] == []
    assert computer.on(environment, "undo", "--yes").code == 0
    assert environment.contents() == before
    return fixed


def others(wheels, *left_out):
    return [wheels.cuda(name, version) for name, version in PINS.items() if name not in left_out]


def test_plain_tensorflow_gets_the_wheels_of_its_own_metadata(computer, broken, index):
    checked = computer.on(broken, "check")
    assert checked.code == 1
    assert checked.codes() == ["cuda-library-missing", "cudnn-missing", "compiler-tools-missing"]
    fixed = fix_and_undo(computer, broken)
    assert fixed.json["requirements"] == ALL_PINS
    assert set(kinds(fixed)) == {"install", *HOOK}
    assert fixed.json["download_bytes"] == sum(wheel.stat().st_size for wheel in index.wheels.values())


def test_a_dry_run_downloads_and_changes_nothing(computer, broken, index):
    before = broken.contents()
    run = computer.on(broken, "fix", "--dry-run")
    assert run.code == 0
    assert run.json["requirements"] == ALL_PINS
    assert "cudnn-missing" in run.codes()
    assert index.downloads == []
    assert broken.contents() == before


def test_a_working_environment_is_left_alone_without_asking_an_index(computer, working):
    run = computer.on(working, "fix", "--offline")
    assert run.code == 0
    assert run.json["steps"] == []
    assert run.json["download_bytes"] == 0


def test_a_second_repair_uses_the_downloads_of_the_first(computer, broken, index):
    fix_and_undo(computer, broken)
    fix_and_undo(computer, broken)
    assert sorted(index.downloads) == sorted(index.wheels)


@pytest.mark.parametrize(
    "package", [*map(stack.package, ["cudnn", "cuda-nvcc", "cusolver", "curand" if WINDOWS else "nvjitlink"])]
)
def test_only_what_is_missing_is_added(computer, wheels, index, package):
    environment = computer.environment(wheels.tensorflow(), *others(wheels, package))
    assert fix_and_undo(computer, environment).json["requirements"] == [f"{package}=={PINS[package]}"]


def test_an_old_cudnn_is_replaced_without_writing_into_its_files(computer, wheels, index):
    environment = computer.environment(wheels.tensorflow(), *others(wheels, CUDNN), wheels.cuda(CUDNN, OLD_CUDNN))
    library = environment.site / "nvidia" / stack.CUDNN_PART
    os.link(library, computer.folder / "in-another-environment")
    original = library.read_bytes()
    assert WINDOWS or computer.on(environment, "check").codes() == ["cudnn-version-mismatch"]
    assert kinds(fix_and_undo(computer, environment)) == ["replace", *HOOK]
    computer.on(environment, "fix", "--yes")
    assert (computer.folder / "in-another-environment").read_bytes() == original != library.read_bytes()
    assert [path.name for path in environment.site.glob("nvidia_cudnn*")] == [
        f"{CUDNN.replace('-', '_')}-{CUDNN_VERSION}.dist-info"
    ]
    assert not (environment.site / f"nvidia/cudnn/include/only_in_{OLD_CUDNN[2]}").exists()


def test_a_truncated_library_is_reinstalled(computer, working, index):
    os.truncate(working.site / "nvidia" / stack.CUSOLVER_FILE, 2000)
    codes = computer.on(working, "check").codes()
    if WINDOWS:  # where the hook steps aside, and nothing is found without it
        assert {"install-damaged", "hook-outdated"} <= set(codes)
    else:
        assert codes == ["install-damaged"]
    package = stack.package("cusolver")
    assert fix_and_undo(computer, working).json["steps"][0]["title"] == f"Reinstall {package} {PINS[package]}"


@pytest.mark.parametrize(
    ("path", "damage"),
    [
        (stack.CUFFT_FILE, lambda path: path.write_bytes(bytes(path.stat().st_size))),
        (f"cuda_nvcc/bin/ptxas{EXE}", lambda path: os.truncate(path, 100) if WINDOWS else path.chmod(0o644)),
        ("cuda_nvcc/nvvm/libdevice/libdevice.10.bc", lambda path: path.write_bytes(b"")),
    ],
)
def test_other_damage_is_found_and_mended(computer, working, index, path, damage):
    damage(working.site / "nvidia" / path)
    assert "install-damaged" in computer.on(working, "check").codes()
    assert kinds(fix_and_undo(computer, working)) == ["replace", *HOOK]


def test_the_users_own_xla_flag_is_named_and_not_overridden(computer, working):
    computer.compiler(computer.folder / "cuda/bin/ptxas", "13.0")
    if WINDOWS:  # where no wheel's is searched for
        computer.write(computer.folder / "cuda/nvvm/libdevice/libdevice.10.bc", "BC")
    computer.environ["XLA_FLAGS"] = f"--xla_gpu_cuda_data_dir={os.path.relpath(computer.folder / 'cuda')}"
    run = computer.on(working, "fix", "--yes")
    assert run.json["steps"] == []
    assert "XLA_FLAGS" in run.finding("compiler-tools-missing")["advice"]


def test_a_garbled_record_of_another_package_is_no_obstacle(computer, broken, index):
    computer.write(broken.site / "odd-1.0.dist-info/METADATA", "Name: odd\nVersion: 1.0\n")
    computer.write(broken.site / "odd-1.0.dist-info/RECORD", "od\0d/a.py,,\n")
    fix_and_undo(computer, broken)


def test_files_that_a_killed_pip_left_are_set_aside(computer, broken, index):
    computer.write(broken.site / "nvidia" / stack.CUSOLVER_FILE, b"\x7fELF cut short")
    assert fix_and_undo(computer, broken).json["requirements"] == ALL_PINS


@pytest.mark.parametrize(
    ("package", "version", "code"),
    [(CUDNN, "9.1.0.70", "cudnn-version-mismatch"), ("nvidia-nvjitlink-cu12", "12.1.105", "cuda-library-conflict")],
)
@linux_only("LD_LIBRARY_PATH and RUNPATH")
def test_a_stale_copy_on_the_library_path_is_overcome_by_the_hook(computer, healthy, wheels, package, version, code):
    unpack(wheels.cuda(package, version), computer.folder / "stale")
    computer.search_first(next(computer.folder.glob("stale/nvidia/*/lib")))
    checked = computer.on(healthy, "check")
    assert checked.codes() == [code]
    assert "LD_LIBRARY_PATH" in " ".join(checked.finding(code)["evidence"])
    assert kinds(fix_and_undo(computer, healthy)) == ["hook"]


@linux_only("LD_LIBRARY_PATH and RUNPATH")
def test_a_stale_copy_that_would_hide_a_new_wheel_is_foreseen(computer, broken, wheels, index):
    unpack(wheels.cuda("nvidia-nvjitlink-cu12", "12.1.105"), computer.folder / "stale")
    computer.search_first(computer.folder / "stale/nvidia/nvjitlink/lib")
    assert kinds(fix_and_undo(computer, broken))[-1] == "hook"


@linux_only("LD_LIBRARY_PATH and RUNPATH")
def test_a_release_that_does_not_search_a_wheels_folder_gets_the_hook(computer, wheels, index):
    searched = tuple(folder for folder in SEARCHED if folder != "cusolver")
    environment = computer.environment(wheels.tensorflow("2.21.0", searched), name="项目 one/it's $HOME")
    assert kinds(fix_and_undo(computer, environment))[-1] == "hook"


def test_a_folder_with_an_awkward_name(computer, wheels, index):
    fix_and_undo(computer, computer.environment(wheels.tensorflow(), name="許功蓋 项目/it's $HOME, 100% #1"))


@linux_only("LD_LIBRARY_PATH and RUNPATH")
def test_a_toolkit_that_serves_is_not_duplicated(computer, broken, wheels, index):
    for wheel in others(wheels, CUDNN):
        unpack(wheel, computer.folder / "unpacked")
    toolkit = computer.root / "usr/local/cuda"
    shutil.copytree(computer.folder / "unpacked/nvidia/cuda_nvcc", toolkit)
    for folder in computer.folder.glob("unpacked/nvidia/*/lib"):
        shutil.copytree(folder, toolkit / "lib64", dirs_exist_ok=True)
    computer.search_first(toolkit / "lib64")
    assert fix_and_undo(computer, broken).json["requirements"] == [f"{CUDNN}==9.3.0.75"]


def test_a_ptxas_too_new_for_the_driver_is_passed_over(computer, broken, index):
    computer.compiler(computer.bin / "ptxas", "13.0")
    assert kinds(fix_and_undo(computer, broken))[-1] == "hook"
    computer.on(broken, "fix", "--yes")
    flags = computer.ask_tensorflow(broken, "os.environ['XLA_FLAGS']")
    assert shlex.split(flags) == [f"--xla_gpu_cuda_data_dir={broken.site / 'nvidia/cuda_nvcc'}"]


def test_the_hook_is_idle_without_its_framework_and_harmless_when_damaged(computer, broken, index):
    computer.compiler(computer.bin / "ptxas", "13.0")
    computer.on(broken, "fix", "--yes")
    probe = [broken.python, "-B", "-c", "import os, sys; print('XLA_FLAGS' in os.environ, 'ctypes' in sys.modules)"]
    assert computer.run(probe) == (0, "False False\n", "")
    (broken.site / "_gpuenv_hook/settings.json").write_text("{")
    assert computer.ask_tensorflow(broken, "tf.usable") is not WINDOWS  # it still imports
    shutil.rmtree(broken.site / "_gpuenv_hook")
    assert computer.run(probe) == (0, "False False\n", "")
    assert kinds(computer.on(broken, "fix", "--yes")) == ["hook"]


def test_offline_from_a_folder(computer, broken, wheels):
    folder = computer.folder / "my wheels, 轮子 #1"
    folder.mkdir()
    for wheel in wheels.pinned():
        shutil.copy(wheel, folder)
    assert fix_and_undo(computer, broken, "--offline", "--find-links", folder).json["download_bytes"] > 0


def test_a_dropped_connection_is_tried_again(computer, broken, index):
    index.drops = 1
    fix_and_undo(computer, broken)
    assert len(index.downloads) == len(index.wheels) + 1


def test_a_described_gpu_stands_in_for_a_missing_one(computer, broken, index):
    computer.plug_in(0x8086, 0x9BC4)  # Intel's graphics
    computer.remove_driver()
    refused = computer.on(broken, "fix", "--yes")
    assert refused.code == 1
    assert refused.json["steps"] == []
    assert refused.codes()[0] == "no-nvidia-gpu"
    fixed = computer.on(broken, "fix", "--yes", "--gpu", "rtx3090", "--driver", standin.VERSION)
    assert fixed.code == 0
    assert fixed.json["requirements"] == ALL_PINS


def test_an_error_that_remains_gives_exit_code_1(computer, broken, index):
    computer.play(cuInit=803)
    fixed = computer.on(broken, "fix", "--yes")
    assert fixed.code == 1
    assert fixed.codes() == ["driver-library-mismatch"]
    assert fixed.json["requirements"] == ALL_PINS


@linux_only("root and file owners")
def test_files_belong_to_the_environments_owner_whoever_repairs_it(computer, broken, index):
    owner = 12345 if os.geteuid() == 0 else os.geteuid()
    for path in (broken.prefix, *broken.prefix.rglob("*")):
        os.chown(path, owner, -1, follow_symlinks=False)
    computer.on(broken, "fix", "--yes")
    assert {path.lstat().st_uid for path in (broken.site / "nvidia", *broken.prefix.rglob("*"))} == {owner}
