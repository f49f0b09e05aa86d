"""Repairs that change a framework's build, or the packages around it."""

import pytest

from gpuenv_gui.operations.check import check
from gpuenv_gui.plan.proposal import propose
from tests.support.computer import steps
from tests.support.miniatures import BUILT_FOR_NUMPY_1, fix_and_undo
from tests.support.platforms import WINDOWS, linux_only

CU12, CU13 = ("nvidia-cudnn-cu12", "9.10.2.21"), ("nvidia-cudnn-cu13", "9.24.0.43")
MATHS = (("nvidia-cublas-cu12", "12.5.3.2"), ("nvidia-cusparse-cu12", "12.5.1.3"))


@pytest.fixture(autouse=True)
def _every_cuda_wheel(index, miniatures, wheels):
    if not WINDOWS:
        index.add(*miniatures.cuda_12(), wheels.cuda(*CU12))


@pytest.fixture
def too_new_for_the_driver(computer, wheels, index):
    """PyPI's torch 2.14.1, for CUDA 13, on driver 535."""
    if WINDOWS:
        return computer.environment(wheels.torch("2.14.1+cu130", "13.0", ()))
    index.add(wheels.torch("2.14.1+cu126", "12.6", (CU12, *MATHS)))
    return computer.environment(wheels.torch("2.14.1", "13.0", (CU13,)), wheels.cuda(*CU13))


@linux_only("torch's twin wheels of cuDNN")
def test_the_installed_version_stays_where_a_variant_of_it_fits(computer, too_new_for_the_driver, miniatures):
    environment = too_new_for_the_driver.install(miniatures.plain("pins-torch", "1.0", "torch==2.14.1"))
    before = environment.contents()
    assert computer.on(environment, "check").codes() == ["driver-too-old"]
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert fixed.codes() == []
    assert {"Replace torch 2.14.1 with 2.14.1+cu126", "Remove nvidia-cudnn-cu13 9.24.0.43"} <= set(steps(fixed))
    assert computer.on(environment, "check").libraries("torch")["libcudnn.so.9"]["version"] == "9.10.2"
    computer.on(environment, "undo", "--yes")
    assert environment.contents() == before


@linux_only("torch's twin wheels of cuDNN")
def test_a_twin_that_another_package_requires_stops_the_swap(computer, too_new_for_the_driver, miniatures):
    environment = too_new_for_the_driver.install(miniatures.plain("engine", "1.0", CU13[0]))
    run = computer.on(environment, "fix", "--yes")
    assert run.code == 1
    assert steps(run) == []
    assert run.codes()[0] == "package-conflict"


def test_the_makers_index_is_asked_only_for_what_the_users_lacks(computer, too_new_for_the_driver, index):
    index.wheels = {name: wheel for name, wheel in index.wheels.items() if "torch" not in name}
    error = computer.on(too_new_for_the_driver, "fix", "--yes").json["error"]
    assert "https://download.pytorch.org/whl/cu126 could not be reached" in error


def test_only_the_dependencies_that_the_new_build_needs_changed_are_changed(computer, wheels, miniatures, index):
    def onnxruntime(gpu, *requires):
        files = {"onnxruntime/__init__.py": "loaded = []"}
        return wheels.wheel("onnxruntime-gpu" if gpu else "onnxruntime", "1.22.0", files, requires)

    plain = miniatures.plain
    # "private" is on no index, as if it came from git.
    installed = [plain("sympy", "1.12"), plain("flatbuffers", "23.1"), plain("private", "0.1", "sympy<1.14")]
    environment = computer.environment(onnxruntime(False, "sympy", "flatbuffers"), *installed)
    index.add(onnxruntime(True, "sympy>=1.13", "flatbuffers"), plain("flatbuffers", "25.2"))
    index.add(plain("sympy", "1.13.3"), plain("sympy", "1.14.0"))
    assert computer.on(environment, "fix", "--dry-run").json["requirements"] == [
        "onnxruntime-gpu==1.22.0",
        "sympy==1.13.3",
    ]


@pytest.mark.parametrize("overwrote_a_gpu_build", [False, True])
@linux_only("ELF miniatures")
def test_a_cpu_onnx_runtime_becomes_the_gpu_one(computer, miniatures, index, overwrote_a_gpu_build):
    index.add(miniatures.onnxruntime())
    earlier = [miniatures.onnxruntime()] if overwrote_a_gpu_build else []
    user = miniatures.plain("rembg", "2.0", "onnxruntime")
    environment = computer.environment(*earlier, miniatures.onnxruntime(gpu=False), user)
    assert computer.on(environment, "check").codes() == ["package-conflict"] * len(earlier) + ["cpu-only-build"]
    fixed = fix_and_undo(computer, environment, "onnxruntime")
    assert "onnxruntime-gpu==1.22.0" in fixed.json["requirements"]
    assert "Remove onnxruntime 1.22.0" in steps(fixed)


@linux_only("ELF miniatures")
def test_a_gpu_build_that_overwrote_the_cpu_one_is_left_alone(computer, miniatures):
    environment = computer.environment(miniatures.onnxruntime(gpu=False), miniatures.onnxruntime())
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert fixed.codes("warning") == ["package-conflict"]
    assert not any("onnxruntime" in step for step in steps(fixed))


@linux_only("ELF miniatures")
def test_jax_without_a_plugin_gets_one_and_stays(computer, miniatures, index):
    index.add(*miniatures.jax())
    environment = computer.environment(*miniatures.jax(cuda=False))
    assert computer.on(environment, "check").codes() == ["cpu-only-build"]
    requirements = fix_and_undo(computer, environment, "jax").json["requirements"]
    assert "jax-cuda12-plugin==0.5.3" in requirements
    assert not {"jax==0.5.3", "jaxlib==0.5.3"} & set(requirements)


@linux_only("ELF miniatures")
def test_a_framework_of_condas_is_refused_before_any_download(computer, miniatures, index):
    index.add(miniatures.onnxruntime())
    environment = computer.environment(miniatures.onnxruntime(gpu=False))
    (next(environment.site.glob("onnxruntime-*")) / "INSTALLER").write_text("conda")
    assert "onnxruntime belongs to conda" in computer.on(environment, "fix", "--yes").json["error"]
    assert index.downloads == []


@pytest.fixture
def with_numpy_2(computer, wheels, miniatures, index):
    index.add(miniatures.plain("numpy", "1.26.4"), miniatures.plain("numpy", "2.2.6"))
    installed = [wheels.tensorflow(BUILT_FOR_NUMPY_1), *wheels.pinned(), miniatures.plain("numpy", "2.2.6")]
    environment = computer.environment(*installed[:-1])
    if WINDOWS:  # for the hook
        computer.on(environment, "fix", "--yes")
    return environment.install(installed[-1])


def test_numpy_2_is_taken_back_for_a_framework_built_against_1(computer, with_numpy_2):
    assert computer.on(with_numpy_2, "check").codes() == ["package-conflict"]
    assert steps(fix_and_undo(computer, with_numpy_2, "tensorflow")) == ["Replace numpy 2.2.6 with 1.26.4"]


def test_numpy_stays_if_another_package_needs_it(computer, with_numpy_2, miniatures):
    run = computer.on(with_numpy_2.install(miniatures.plain("opencv-python", "4.12", "numpy>=2")), "fix", "--yes")
    assert run.code == 1
    assert steps(run) == []
    assert run.json["findings"][0]["title"] == f"Repairing TensorFlow {BUILT_FOR_NUMPY_1} would break opencv-python"


@linux_only("ELF miniatures")
def test_a_cpu_wheel_that_is_on_offer_does_not_win(computer, wheels, index):
    computer.play(driver="580.95.05", cuda=13000)
    cpu = wheels.wheel("torch", "2.14.1+cpu", {"torch/version.py": "cuda = None"})
    index.add(cpu, wheels.torch("2.14.1", "13.0", (CU13,)), wheels.cuda(*CU13))
    fixed = computer.on(computer.environment(cpu), "fix", "--yes")
    assert fixed.codes() == []
    assert fixed.json["requirements"][-1] == "torch==2.14.1"


def test_a_cpu_release_newer_than_the_tables_is_not_taken_back(computer, wheels):
    cpu = wheels.wheel("torch", "3.1.0+cpu", {"torch/version.py": "cuda = None"})
    run = computer.on(computer.environment(cpu), "fix", "--yes")
    assert run.code == 1
    assert steps(run) == []
    assert run.codes() == ["not-checked", "cpu-only-build"]


@linux_only("ELF miniatures")
def test_a_build_that_cannot_be_had_does_not_hold_up_another_framework(computer, broken, miniatures):
    fixed = computer.on(broken.install(miniatures.onnxruntime(gpu=False)), "fix", "--yes")
    assert fixed.codes() == ["cpu-only-build"]
    assert computer.ask_tensorflow(broken, "tf.usable")


@pytest.mark.parametrize(
    ("neighbour", "title", "nearest"),
    [
        ("jax", "would break torch", "jax[cuda12]==0.5.3"),
        ("onnxruntime", "different CUDA files", "onnxruntime-gpu[cuda,cudnn]==1.23.2"),
    ],
)
@linux_only("ELF miniatures")
def test_a_new_build_that_a_neighbour_rules_out_gives_way_to_one_that_shares(
    computer, wheels, miniatures, neighbour, title, nearest
):
    computer.play(driver="580.95.05", cuda=13000)
    pins = {**wheels.pins, "nvidia-cudnn-cu12": "9.1.0.70"}
    cpu = miniatures.jax("0.6.2", cuda=False) if neighbour == "jax" else [miniatures.onnxruntime("1.30.0", gpu=False)]
    torch = wheels.torch("2.5.1", "12.4", tuple(pins.items()))
    environment = computer.environment(torch, *cpu, *(wheels.cuda(*pin) for pin in pins.items()))
    diagnosis = check(computer.host(), environment.python)
    assert (
        nearest
        in propose(diagnosis.snapshot.machine, *diagnosis.snapshot.environments, diagnosis.findings).requirements
    )
    run = computer.on(
        environment, "fix", "--yes", "--use", {"jax": "jax==0.6.2"}.get(neighbour, "onnxruntime-gpu==1.30.0")
    )
    assert run.code == 1
    assert steps(run) == []
    assert title in run.json["error"]


@linux_only("ELF miniatures")
def test_the_plan_names_a_package_that_asks_for_the_removed_variant(computer, miniatures, index):
    index.add(miniatures.onnxruntime())
    environment = computer.environment(miniatures.onnxruntime(gpu=False), miniatures.plain("rembg", "2", "onnxruntime"))
    assert "onnxruntime-gpu serves rembg" in computer.gpuenv("fix", "--dry-run", "--python", environment.python).out
