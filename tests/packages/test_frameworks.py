"""JAX, ONNX Runtime, CuPy, Paddle and PyTorch: what they load, and repairs that keep their build."""

import os

import pytest

from tests.support.computer import steps
from tests.support.miniatures import assert_loads_what_was_predicted, fix_and_undo
from tests.support.platforms import linux_only
from tests.support.wheels import TENSORFLOW_PINS, unpack

pytestmark = linux_only("ELF miniatures")

CUDNN = "nvidia-cudnn-cu12"
MISSING = ["cuda-library-missing", "cudnn-missing"]


@pytest.fixture(autouse=True)
def _every_cuda_wheel(index, miniatures):
    index.add(*miniatures.cuda_12())


def kinds(run):
    return [step["kind"] for step in run.json["steps"]]


@pytest.mark.parametrize(
    ("framework", "codes", "last_step"),
    [
        ("onnxruntime", MISSING, "hook"),
        ("cupy", MISSING[:1], "hook"),
        ("paddle", MISSING, "hook"),
        ("jax", [*MISSING, "compiler-tools-missing"], "install"),
    ],
)
def test_each_framework_gets_its_libraries(computer, miniatures, framework, codes, last_step):
    made = getattr(miniatures, framework)()
    environment = computer.environment(*(made if framework == "jax" else [made]))
    assert computer.on(environment, "check").codes() == codes
    assert kinds(fix_and_undo(computer, environment, framework))[-1] == last_step


def test_two_frameworks_are_mended_at_once_each_with_its_own_hook(computer, miniatures):
    environment = computer.environment(miniatures.onnxruntime(), miniatures.cupy())
    assert kinds(computer.on(environment, "fix", "--yes")).count("hook") == 2
    for framework in ("onnxruntime", "cupy"):
        assert_loads_what_was_predicted(computer, environment, framework)


@pytest.mark.parametrize(("version", "errors"), [("1.22.0", []), ("1.19.2", MISSING)])
def test_wheels_that_onnx_runtime_can_be_told_to_preload_are_only_a_warning(computer, miniatures, version, errors):
    environment = computer.environment(miniatures.onnxruntime(version), *miniatures.cuda_12())
    run = computer.on(environment, "check")
    assert run.codes("error") == errors
    assert ("preload_dlls" in run.finding("cuda-library-missing")["advice"]) == (not errors)
    assert kinds(fix_and_undo(computer, environment, "onnxruntime")) == ["hook"]


def test_an_rpath_protects_cudnn_but_not_its_parts(computer, miniatures, wheels):
    environment = computer.environment(*miniatures.jax(), *miniatures.cuda_12())
    unpack(wheels.cuda(CUDNN, "9.1.0.70"), computer.folder / "stale")
    computer.search_first(stale := computer.folder / "stale/nvidia/cudnn/lib")
    run = computer.on(environment, "check")
    paths = {name: os.path.dirname(library["path"]) for name, library in run.libraries("jax").items()}
    assert paths["libcudnn.so.9"] == f"{environment.site}/nvidia/cudnn/lib"
    assert paths["libcudnn_graph.so.9"] == str(stale)
    assert f"{stale}/libcudnn_graph.so.9 is loaded" in " ".join(run.finding("cudnn-version-mismatch")["evidence"])
    assert kinds(fix_and_undo(computer, environment, "jax")) == ["hook"]


def test_jax_and_its_plugin_are_brought_to_one_release(computer, miniatures, index):
    environment = computer.environment(*miniatures.jax()[:2], *miniatures.jax("0.5.1")[2:], *miniatures.cuda_12())
    index.add(*miniatures.jax())
    assert computer.on(environment, "check").codes() == ["package-conflict"]
    fixed = fix_and_undo(computer, environment, "jax")
    assert fixed.json["requirements"] == ["jax-cuda12-pjrt==0.5.3", "jax-cuda12-plugin==0.5.3"]


def test_two_cupys_become_one(computer, miniatures, index):
    environment = computer.environment(miniatures.cupy("cupy-cuda11x"), miniatures.cupy())
    index.add(miniatures.cupy())
    assert computer.on(environment, "check").codes()[0] == "package-conflict"
    assert "Remove cupy-cuda11x 13.6.0" in steps(fix_and_undo(computer, environment, "cupy"))


def test_a_damaged_framework_is_put_in_again(computer, healthy, wheels, index):
    index.add(wheels.tensorflow())
    os.truncate(healthy.site / "tensorflow/libtensorflow_framework.so.2", 3000)
    assert steps(fix_and_undo(computer, healthy, "tensorflow")) == ["Reinstall tensorflow 2.19.1"]


@pytest.fixture
def torch(computer, wheels):
    """For CUDA 13."""
    computer.play(driver="580.95.05", cuda=13000)
    pins = (("nvidia-cudnn-cu13", "9.24.0.43"),)
    return computer.environment(wheels.torch("2.14.1", "13.0", pins), wheels.cuda(*pins[0]))


def overwrite_cudnn(environment, wheels):
    """The miniatures are of one size, and real ones are not."""
    wheel = wheels.cuda(CUDNN, "9.3.0.75")
    environment.install(wheel)
    record = next(environment.site.glob("nvidia_cudnn_cu13-*/RECORD"))
    record.write_text("".join(f"{line}1\n" if ".so" in line else f"{line}\n" for line in record.read_text().split()))


def test_a_cudnn_overwritten_by_its_twin_is_restored(computer, torch, wheels, index):
    overwrite_cudnn(torch, wheels)
    index.add(wheels.cuda("nvidia-cudnn-cu13", "9.24.0.43"))
    before, run = torch.contents(), computer.on(torch, "check")
    assert [(finding["code"], finding["follows"]) for finding in run.json["findings"][:2]] == [
        ("package-conflict", None),
        ("cudnn-version-mismatch", "package-conflict"),
    ]
    text = computer.gpuenv("check", "--python", torch.python).out
    assert text.count("Problem:") == 1
    assert "Following from this: PyTorch 2.14.1 loads cuDNN 9.3.0" in text
    fixed = computer.on(torch, "fix", "--yes")
    assert fixed.codes() == []
    assert steps(fixed) == ["Reinstall nvidia-cudnn-cu13 9.24.0.43", f"Remove {CUDNN} 9.3.0.75"]
    computer.on(torch, "undo", "--yes")
    assert torch.contents() == before


def test_a_twin_that_another_framework_uses_is_not_taken_away(computer, torch, wheels):
    torch.install(wheels.tensorflow(), *(wheels.cuda(*pin) for pin in TENSORFLOW_PINS.items()))
    overwrite_cudnn(torch, wheels)
    run = computer.on(torch, "fix", "--yes")
    assert run.code == 1
    assert steps(run) == []
    assert run.json["findings"][0]["title"] == "PyTorch 2.14.1 and tensorflow need different CUDA files"


def test_a_cudnn_that_pip_lists_but_that_is_gone(computer, torch):
    for library in torch.site.glob("nvidia/cudnn/lib/*.so.9"):
        library.unlink()
    found = [(finding["code"], finding["follows"]) for finding in computer.on(torch, "check").json["findings"]]
    assert found == [("install-damaged", None), ("cudnn-missing", "install-damaged")]


@pytest.mark.parametrize(
    ("version", "variant", "needs", "severity"),
    [
        ("0.29.1", "cu130", ">=2.14.0", None),
        ("0.29.1", "cu132", ">=2.14.0", None),
        ("0.29.1", "cu126", ">=2.14.0", "error"),
        ("0.29.1", "cpu", ">=2.14.0", "warning"),
        ("0.20.1", "cu130", "==2.5.1", "error"),
        ("0.20.1", "cu130", "", "error"),
    ],
)
def test_torchvision_must_match(computer, torch, wheels, version, variant, needs, severity):
    files = {"torchvision/version.py": f"__version__ = '{version}+{variant}'\n"}
    torch.install(wheels.wheel("torchvision", version, files, [f"torch{needs}"]))
    found = [(finding["code"], finding["severity"]) for finding in computer.on(torch, "check").json["findings"]]
    assert found == ([("package-conflict", severity)] if severity else [])


def test_a_mismatched_torchvision_is_replaced_and_torch_is_not(computer, torch, wheels, index):
    torch.install(wheels.wheel("torchvision", "0.20.1", {}, ["torch==2.5.1"]))
    index.add(wheels.wheel("torchvision", "0.29.2", {}, ["torch>=2.14"]))
    fixed = computer.on(torch, "fix", "--yes")
    assert fixed.codes() == []
    assert steps(fixed) == ["Replace torchvision 0.20.1 with 0.29.2"]


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 3000), os.unlink])
def test_damage_to_a_binary_that_loads_no_cuda(computer, miniatures, wheels, harm):
    core = wheels.wheel("jaxlib", "0.5.3", {"jaxlib/libjax_common.so": wheels.library("libjax_common.so")})
    jax, _, *plugin = miniatures.jax()
    environment = computer.environment(jax, core, *plugin, *miniatures.cuda_12())
    harm(environment.site / "jaxlib/libjax_common.so")
    assert computer.on(environment, "check").codes() == ["install-damaged"]


def test_jax_parts_that_differ_as_jax_itself_asks(computer, miniatures):
    jax, _, *plugin = miniatures.jax("0.4.36")
    environment = computer.environment(jax, miniatures.plain("jaxlib", "0.4.34"), *plugin, *miniatures.cuda_12())
    metadata = next(environment.site.glob("jax-*/METADATA"))
    metadata.write_text(metadata.read_text().replace("jaxlib==0.4.36", "jaxlib==0.4.34"))
    assert computer.on(environment, "check").codes() == []


def test_a_second_gpu_that_cudnn_has_dropped(computer, miniatures, wheels):
    computer.play(gpus=[("NVIDIA GeForce RTX 3090", "8.6", 1), ("NVIDIA GeForce GTX 1080 Ti", "6.1", 1)])
    environment = computer.environment(*miniatures.jax(), *miniatures.cuda_12()[4:], *miniatures.cuda_12()[:3])
    run = computer.on(environment.install(wheels.cuda(CUDNN, "9.24.0.43")), "check")
    assert run.code == 0
    assert run.codes() == ["gpu-too-old"]
    assert "GTX 1080 Ti" in run.finding("gpu-too-old")["title"]
