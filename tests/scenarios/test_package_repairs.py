"""A GPU package that is no framework gets its CUDA files, and no framework loses any."""

import json
import shutil

import pytest
from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.model.pack import REQUEST
from gpuenv_gui.operations.check import check
from gpuenv_gui.plan.proposal import propose
from tests.support.computer import steps
from tests.support.cuda_users import (
    FOLDER,
    cublas,
    cudnn_8,
    file_name,
    folders_loaded,
    imports,
    package,
    with_cudnns_main_file,
)
from tests.support.environments import CUDNN, cuda_set, standalone
from tests.support.hooks import printed, replace_wheel
from tests.support.interruptions import after_state, at_operation, killed
from tests.support.platforms import WINDOWS, linux_only
from tests.support.setups import cpu_torch, torch_wheels
from tests.support.witness import Witness

CUBLAS, CUDNN_8 = "libcublas.so.12", "libcudnn.so.8"
HOOK = "Add a small start-up hook, so that fast-math uses the right CUDA files"
REMOVAL = "Remove the start-up hook for fast-math"
ADD_PRIVATE = "Add nvidia-cublas-cu12 12.9.1.4 for fast-math alone"
SHARED = f"nvidia/cublas/{FOLDER}"
PRIVATE = f"_gpuenv_hook_fast_math/cublas/{SHARED}"
OPENS_TORCH = "import ctypes, torch; ctypes.CDLL(torch.__path__[0] + '/lib/libtorch_cuda.so')"
with_torch_from_wheels = linux_only("a PyTorch that takes its libraries from NVIDIA's wheels")


@pytest.fixture
def index(index, wheels):
    nvrtc = wheels.cuda("nvidia-cuda-nvrtc-cu12", "12.9.86")
    index.add(cublas(wheels, "12.9.1.4", ("nvidia-cuda-nvrtc-cu12",)), nvrtc, cudnn_8(wheels))
    return index


@pytest.fixture
def alone(computer, wheels, index):
    return computer.environment(package(wheels, CUBLAS))


@pytest.fixture
def beside_cuda_11(computer, wheels, index):
    """The wheel that the package needs is the twin of one that is installed."""
    return computer.environment(package(wheels, CUBLAS), cublas(wheels, "11.11.3.6"))


def torch_12(wheels, cudnn="9.1.0.70"):
    pins = cuda_set(4, cudnn)
    return wheels.torch("2.6.0", "12.4", tuple(pins.items())), *(wheels.cuda(*pin) for pin in pins.items())


def torch_13(wheels):
    pin = ("nvidia-cudnn-cu13", "9.24.0.43")
    return wheels.torch("2.14.1", "13.0", (pin,)), wheels.cuda(*pin)


def fixed(computer, environment, *options):
    """Repair it, after which there must be nothing left to do."""
    run = computer.on(environment, "fix", "--yes", *options)
    assert (run.code, run.codes("error", "warning")) == (0, []), run.out
    assert steps(computer.on(environment, "fix", "--yes", *options)) == []
    return run


def test_without_a_framework_the_wheel_is_installed_with_what_it_requires(computer, alone):
    witness = Witness(computer, alone)
    assert not imports(computer, alone)
    run = fixed(computer, alone)
    assert steps(run) == ["Add nvidia-cublas-cu12 12.9.1.4", "Add nvidia-cuda-nvrtc-cu12 12.9.86", HOOK]
    assert folders_loaded(computer, alone) == {SHARED}
    assert folders_loaded(computer, alone, "pass") == set()
    assert computer.on(alone, "undo", "--yes").code == 0
    witness.assert_as_before()


def test_an_installed_wheel_needs_only_the_hook(computer, wheels):
    environment = computer.environment(package(wheels, CUBLAS), cublas(wheels, "12.4.5.8"))
    assert steps(fixed(computer, environment, "--offline")) == [HOOK]
    assert folders_loaded(computer, environment) == {SHARED}


@linux_only("RPATH")
def test_a_package_that_finds_the_wheel_gets_no_hook(computer, wheels, index):
    environment = computer.environment(package(wheels, CUBLAS, rpath=(f"$ORIGIN/../{SHARED}",)))
    assert HOOK not in steps(fixed(computer, environment))
    assert folders_loaded(computer, environment) == {SHARED}


def test_the_twin_of_an_installed_wheel_is_private(computer, beside_cuda_11, index):
    environment, witness = beside_cuda_11, Witness(computer, beside_cuda_11)
    planned = computer.on(environment, "fix", "--dry-run")
    assert steps(planned) == [ADD_PRIVATE, HOOK]
    assert "a folder that only fast-math uses" in planned.json["notes"][0]
    assert planned.json["changes"] == []
    witness.assert_as_before()

    assert steps(fixed(computer, environment)) == steps(planned)
    assert folders_loaded(computer, environment) == {PRIVATE}
    assert witness.before.items() <= environment.contents().items()
    assert not list(environment.site.glob("nvidia_*cu12*"))
    assert computer.on(environment, "undo", "--yes").code == 0
    witness.assert_as_before()


@with_torch_from_wheels
def test_an_older_cuda_stays_out_of_the_folders_that_pytorch_searches(computer, wheels, index):
    computer.play(driver="580.95.05", cuda=13000)
    environment = computer.environment(package(wheels, CUBLAS), *torch_13(wheels))
    assert steps(fixed(computer, environment)) == [ADD_PRIVATE, HOOK]
    assert [folder.parent.name for folder in environment.site.glob("nvidia/*/lib")] == ["cudnn"]


@with_torch_from_wheels
def test_another_major_of_the_cudnn_that_pytorch_pins(computer, wheels, index):
    environment = computer.environment(package(wheels, CUBLAS, CUDNN_8), *torch_12(wheels))
    constraints = computer.write(computer.folder / "frozen.txt", f"{CUDNN}==9.1.0.70")
    computer.environ["PIP_CONSTRAINT"] = str(constraints)
    witness, checked = Witness(computer, environment), computer.on(environment, "check")
    assert "Repair this environment" in checked.finding("cudnn-missing")["advice"]
    run = fixed(computer, environment)
    assert steps(run) == [f"Add {CUDNN} 8.9.7.29 for fast-math alone", HOOK]
    assert run.json["breaks"] == []
    assert computer.on(environment, "check").libraries("torch") == checked.libraries("torch") != {}
    for code in (f"import fastmath; {OPENS_TORCH}", f"{OPENS_TORCH}; import fastmath"):
        private = "_gpuenv_hook_fast_math/cudnn/nvidia/cudnn/lib"
        assert folders_loaded(computer, environment, code) == {SHARED, "nvidia/cudnn/lib", private}
    assert computer.on(environment, "undo", "--yes").code == 0
    witness.assert_as_before()


@with_torch_from_wheels
@pytest.mark.parametrize(("function", "is_loaded"), [("cudnnConvolutionForward", False), ("cudnnRNNForward", True)])
def test_cudnn_8s_recurrent_parts_are_loaded_only_if_called(computer, wheels, index, function, is_loaded):
    environment = computer.environment(with_cudnns_main_file(wheels, function), *torch_12(wheels))
    fixed(computer, environment)
    mapped = printed(computer, environment, "import fastmath; print(open('/proc/self/maps').read())")
    assert "libcudnn_ops_infer.so.8" in mapped
    assert ("libcudnn_adv_infer.so.8" in mapped) == is_loaded


@linux_only("NVTX has no wheel for Windows that packages link to")
def test_a_release_that_has_dropped_the_library_stays_as_it_is(computer, wheels, index):
    def nvtx(version, soname):
        return wheels.wheel("nvidia-nvtx-cu12", version, {f"nvidia/nvtx/lib/{soname}": wheels.library(soname)})

    newest = nvtx("12.9.79", "libnvtx3interop.so.1")
    index.add(nvtx("12.8.90", "libnvToolsExt.so.1"), newest)
    environment = computer.environment(package(wheels, CUBLAS, "libnvToolsExt.so.1"), newest)
    assert "Add nvidia-nvtx-cu12 12.8.90 for fast-math alone" in steps(fixed(computer, environment))
    assert imports(computer, environment)


@with_torch_from_wheels
def test_a_library_that_has_the_name_of_pytorchs_is_refused(computer, wheels, index):
    computer.play(driver="580.95.05", cuda=13000)
    environment = computer.environment(package(wheels, CUBLAS, "libcudnn.so.9"), *torch_13(wheels))
    witness = Witness(computer, environment)
    run = computer.on(environment, "fix", "--yes")
    clash = run.finding("package-conflict")
    assert clash["title"] == "fast-math 1.0 and PyTorch 2.14.1 need different CUDA files"
    [command] = clash["commands"]
    assert command.startswith("gpuenv setup fast-math fast-math-env --carry-from ")
    assert "only one library of that name" in run.finding("cudnn-missing")["advice"]
    assert index.downloads == []
    witness.assert_as_before()


@pytest.mark.skipif(not WINDOWS, reason="only PyTorch for Windows carries CUDA's libraries")
def test_the_copy_that_pytorch_carries_is_borrowed(computer, wheels):
    environment = computer.environment(package(wheels, CUBLAS), wheels.torch("2.7.1", "12.6", ()))
    assert steps(fixed(computer, environment, "--offline")) == [HOOK]
    assert folders_loaded(computer, environment, "import fastmath, torch") == {"torch/lib"}


@linux_only("TensorFlow with cuDNN 9")
def test_a_framework_and_a_package_are_repaired_together(computer, wheels, index):
    environment = computer.environment(wheels.tensorflow(), package(wheels, CUBLAS, CUDNN_8))
    run = fixed(computer, environment)
    assert f"Add {CUDNN} 9.3.0.75" in steps(run)
    assert f"Add {CUDNN} 8.9.7.29 for fast-math alone" in steps(run)
    assert imports(computer, environment)
    assert computer.ask_tensorflow(environment, "tf.cudnn") == 90300


def test_two_packages_get_a_hook_each_from_one_download(computer, wheels, beside_cuda_11, index):
    environment = beside_cuda_11.install(package(wheels, CUBLAS, name="Other.Kernels", module="kernels"))
    assert len(steps(fixed(computer, environment))) == 4
    assert len(index.downloads) == 1
    assert imports(computer, environment, "kernels")
    assert folders_loaded(computer, environment, "import fastmath, kernels") == {PRIVATE}


def test_after_an_upgrade_the_private_wheel_serves_again(computer, wheels, beside_cuda_11):
    environment = beside_cuda_11
    fixed(computer, environment)
    replace_wheel(environment, "fast-math", package(wheels, CUBLAS, version="2.0"))
    assert not imports(computer, environment)
    assert computer.on(environment, "check").finding("hook-outdated")["package"] == "fast-math"
    witness = Witness(computer, environment)
    assert steps(fixed(computer, environment, "--offline")) == [HOOK]
    assert folders_loaded(computer, environment) == {PRIVATE}
    assert computer.on(environment, "undo", "--yes").code == 0
    witness.assert_as_before()


def test_a_damaged_private_wheel_is_unpacked_again(computer, beside_cuda_11):
    environment = beside_cuda_11
    fixed(computer, environment)
    (environment.site / PRIVATE / file_name(CUBLAS)).write_bytes(b"cut short")
    assert "is damaged" in computer.on(environment, "check").finding("hook-outdated")["title"]
    assert steps(fixed(computer, environment)) == [ADD_PRIVATE, HOOK]
    assert folders_loaded(computer, environment) == {PRIVATE}


@with_torch_from_wheels
def test_a_framework_that_comes_later_never_gets_the_private_copy(computer, wheels, beside_cuda_11):
    environment = beside_cuda_11
    fixed(computer, environment)
    replace_wheel(environment, "nvidia-cublas-cu11")
    environment.install(*torch_12(wheels))
    first = "try: import fastmath\nexcept OSError: pass"
    assert PRIVATE not in folders_loaded(computer, environment, f"{first}\n{OPENS_TORCH}")
    assert steps(fixed(computer, environment, "--offline")) == [HOOK]
    assert folders_loaded(computer, environment) == {SHARED}
    assert not (environment.site / "_gpuenv_hook_fast_math/cublas").exists()


@with_torch_from_wheels
def test_a_private_copy_gives_way_to_one_that_a_framework_finds_elsewhere(computer, wheels, beside_cuda_11):
    environment = beside_cuda_11
    fixed(computer, environment)
    torch, *libraries = torch_12(wheels)
    elsewhere = computer.environment(*libraries, name="elsewhere")
    for folder in elsewhere.site.glob("nvidia/*/lib"):
        computer.search_first(folder)
    environment.install(torch)
    assert (
        "PyTorch 2.6.0 would get the hook's copy"
        in computer.on(environment, "check").finding("hook-outdated")["evidence"][0]
    )
    fixed(computer, environment, "--offline")
    assert PRIVATE not in folders_loaded(computer, environment, f"import fastmath; {OPENS_TORCH}")


@with_torch_from_wheels
def test_a_new_build_of_pytorch_takes_over_from_the_private_wheel(computer, wheels, miniatures, index):
    computer.play(driver="580.95.05", cuda=13000)
    pin = ("nvidia-cudnn-cu13", "9.24.0.43")
    environment = computer.environment(
        package(wheels, CUBLAS), wheels.torch("2.7.1", "13.0", (pin,)), wheels.cuda(*pin)
    )
    fixed(computer, environment)
    computer.play(driver="560.94", cuda=12060)
    index.add(*torch_wheels(wheels, miniatures))
    assert computer.on(environment, "fix", "--yes").codes() == ["hook-outdated"]
    assert imports(computer, environment)
    assert steps(fixed(computer, environment, "--offline")) == [HOOK]
    assert folders_loaded(computer, environment) == {SHARED}


@with_torch_from_wheels
def test_a_new_build_of_pytorch_leaves_the_wheels_that_a_package_loads(computer, wheels, miniatures, index):
    computer.play(driver="560.94", cuda=12060)
    pins = (("nvidia-cudnn-cu13", "9.24.0.43"), ("nvidia-curand-cu12", "10.3.5.147"))
    user = package(wheels, "libcurand.so.10", rpath=("$ORIGIN/../nvidia/curand/lib",))
    environment = computer.environment(user, wheels.torch("2.7.1", "13.0", pins), *(wheels.cuda(*pin) for pin in pins))
    index.add(*torch_wheels(wheels, miniatures))
    removals = [step for step in steps(fixed(computer, environment)) if step.startswith("Remove")]
    assert removals == ["Remove nvidia-cudnn-cu13 9.24.0.43"]
    assert imports(computer, environment)


def test_a_pytorch_that_cannot_be_replaced_does_not_hold_the_package_up(computer, wheels, index):
    environment = computer.environment(package(wheels, CUBLAS), cpu_torch(wheels, "2.7.1"))
    assert computer.on(environment, "fix", "--yes").codes() == ["cpu-only-build"]
    assert imports(computer, environment)


def without_tensorflow(computer, wheels, *installed):
    environment = standalone(computer, wheels)
    replace_wheel(environment, "tensorflow")
    return environment.install(package(wheels, CUBLAS), *installed)


def test_a_python_that_the_system_manages_is_refused(computer, wheels, index):
    environment = without_tensorflow(computer, wheels)
    (next(environment.prefix.glob("Lib" if WINDOWS else "lib/python3*")) / "EXTERNALLY-MANAGED").touch()
    error = computer.on(environment, "fix", "--yes").json["error"]
    assert "gpuenv setup fast-math fast-math-env --carry-from " in error
    assert index.downloads == []


def test_a_twin_of_condas_is_no_obstacle(computer, wheels, index):
    environment = without_tensorflow(computer, wheels, cublas(wheels, "11.11.3.6"))
    owned = [str(path.relative_to(environment.prefix)) for path in environment.site.glob("nvidia*/**/*.*")]
    computer.write(environment.prefix / "conda-meta/libcublas-11.11-h1_0.json", json.dumps({"files": owned}))
    assert steps(fixed(computer, environment)) == [ADD_PRIVATE, HOOK]


@pytest.mark.parametrize("uninstalled", [True, False])
def test_the_private_wheel_goes_with_the_hook(computer, beside_cuda_11, uninstalled):
    environment = beside_cuda_11
    fixed(computer, environment)
    if uninstalled:
        replace_wheel(environment, "fast-math")
        assert computer.on(environment, "check").finding("hook-outdated")["severity"] == "info"
    witness = Witness(computer, environment)
    options = () if uninstalled else ("--remove-hook",)
    assert steps(computer.on(environment, "fix", "--yes", *options)) == [REMOVAL]
    assert not list(environment.site.glob("_gpuenv*"))
    assert computer.on(environment, "undo", "--yes").code == 0
    witness.assert_as_before()


def test_what_is_left_of_a_hook_is_found_and_removed(computer, wheels):
    environment = computer.environment()
    computer.write(environment.site / PRIVATE / "library", "")
    strangers = [computer.write(environment.site / name, "") for name in ("_gpuenv_hook_a b.pth", "_gpuenv_hook_.pth")]
    assert steps(computer.on(environment, "fix", "--yes")) == [REMOVAL]
    assert sorted(environment.site.glob("_gpuenv*")) == sorted(strangers)


@pytest.mark.parametrize(
    "names",
    [
        {"name": "x; import os"},
        {"name": "../../outside"},
        {"name": "x\n"},
        {"name": "x" * 300},
        {"module": "x'); import os; ('"},
        {"module": ""},
    ],
)
def test_a_name_from_metadata_becomes_neither_code_nor_a_path(computer, alone, names):
    snapshot = check(computer.host(), alone.python).snapshot
    (environment,) = snapshot.environments
    environment = replace(environment, packages=(replace(environment.packages[0], **names),))
    proposal = propose(snapshot.machine, environment, diagnose(snapshot.including(environment)).findings)
    assert not proposal.changes_something
    assert "No start-up hook can be made" in str(proposal.obstacles[0].title)


def test_nothing_is_downloaded_unless_all_can_be_had(computer, wheels, index):
    environment = computer.environment(package(wheels, CUDNN_8, CUBLAS, "libcufft.so.9.0"))
    run = computer.on(environment, "fix", "--yes")
    assert (run.code, steps(run)) == (1, [])
    assert "Repair this" not in run.finding("cuda-library-missing")["advice"]
    assert "Repair this" not in run.finding("cudnn-missing")["advice"]


def test_a_pack_carries_the_private_wheel(computer, beside_cuda_11, connected, stick):
    assert computer.on(beside_cuda_11, "pack", "--request", stick).code == 0
    made = connected.gpuenv("pack", stick, "--yes", "--json")
    assert made.json["requirements"] == ["nvidia-cublas-cu12==12.9.1.4"]
    fixed(computer, beside_cuda_11, "--offline", "--find-links", stick)
    assert folders_loaded(computer, beside_cuda_11) == {PRIVATE}


def test_a_request_names_no_server_for_a_private_wheel(computer, beside_cuda_11, connected, stick, index):
    computer.on(beside_cuda_11, "pack", "--request", stick)
    request = json.loads((stick / REQUEST).read_text())
    request["proposal"]["private"][0]["requirement"] = f"other @ {index.root}/other-1.0-py3-none-any.whl"
    (stick / REQUEST).write_text(json.dumps(request))
    assert "is damaged" in connected.gpuenv("pack", stick, "--yes", "--json").json["error"]


def test_a_private_wheel_that_fails_its_checksum_changes_nothing(computer, wheels, index):
    environment = computer.environment(package(wheels, CUBLAS, CUDNN_8), cublas(wheels, "11.11.3.6"))
    witness = Witness(computer, environment)
    index.tampered = True
    assert computer.on(environment, "fix", "--yes").code != 0
    witness.assert_as_before()


def test_a_moved_environment_keeps_its_repair(computer, beside_cuda_11):
    fixed(computer, beside_cuda_11)
    moved = type(beside_cuda_11)(shutil.move(beside_cuda_11.prefix, computer.home / "moved"))
    assert folders_loaded(computer, moved) == {PRIVATE}


@pytest.mark.parametrize("moment", [after_state("committing"), at_operation(12), at_operation(45)], ids=range(3))
def test_a_kill_while_a_private_wheel_is_put_in(computer, beside_cuda_11, moment):
    environment, witness = beside_cuda_11, Witness(computer, beside_cuda_11)
    assert killed(computer, environment, "fix", moment)
    fixed(computer, environment)
    assert folders_loaded(computer, environment) == {PRIVATE}
    assert computer.on(environment, "undo", "--yes").code == 0
    witness.assert_as_before()
