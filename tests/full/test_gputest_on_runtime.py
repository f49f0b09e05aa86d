"""Real frameworks take their GPU paths on the stand-in runtime. No kernel runs, so only cuDNN's LSTM can be right."""

import json

import pytest

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest.steps import script_files
from tests.support import runtime_standin
from tests.support.gputest import failure, statuses, step

# The test's own script would stop at the first wrong number.
EVERY_CHECK = """
import json, sys
sys.path.insert(0, sys.argv[1])
from gpu_checks import load
from gpu_checks.checks import CHECKS
from gpu_checks.operations import NotOffered, WrongAnswer
framework, outcomes = load(sys.argv[2]).Framework("GPU"), {}
for name, check in CHECKS:
    try:
        check(framework)
        outcomes[name] = "right" if name == "lstm" else "ran"  # what is left in memory can pass for random numbers
    except NotOffered:
        outcomes[name] = "not offered"
    except WrongAnswer as error:
        outcomes[name] = "another shape" if "shape" in str(error) else "ran"
print("\\n" + json.dumps(outcomes))
"""
# JAX passes CUDA over unless it sees one of the driver's device files.
DEVICE_FILE = "import os\nexists = os.path.exists\nos.path.exists = lambda path: path == '/dev/nvidia0' or exists(path)"
OPERATIONS = ["product", "convolution", "training", "random", "one_hot", "lstm", "modulo", "compiled"]
TORCH, JAX, ONNXRUNTIME = "torch==2.16.0", "jax[cuda12]==0.10.2", "onnxruntime-gpu[cuda,cudnn]==1.32.0"


@pytest.fixture
def on_runtime(online, from_pypi):
    def build(requirement, *libraries):
        environment = from_pypi(requirement)
        (environment.site / "sitecustomize.py").write_text(DEVICE_FILE)
        online.play(driver="595.71.05", cuda=13020)
        online.environ.update(runtime_standin.build(online.folder / "runtime", online.driver, environment, *libraries))
        # Tuning aborts when a kernel writes nothing, and the stand-in has no CUDA graphs.
        online.environ["XLA_FLAGS"] = "--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer="
        return environment

    return build


@pytest.mark.parametrize(
    ("name", "requirement", "special"),
    [
        ("tensorflow", "tensorflow[and-cuda]==2.19.1", {"lstm": "right"}),
        ("tensorflow", "tensorflow[and-cuda]==2.22.0", {"lstm": "right"}),
        ("torch", TORCH, {"lstm": "right"}),
        ("jax", JAX, {}),
        ("onnxruntime", "onnxruntime-gpu[cuda,cudnn]==1.22.0", {"lstm": "right", "compiled": "not offered"}),
        ("onnxruntime", ONNXRUNTIME, {"lstm": "right", "compiled": "not offered"}),
    ],
)
def test_every_operation_is_placed_on_the_gpu_and_accepted(online, on_runtime, name, requirement, special):
    run = online.run([on_runtime(requirement).python, "-c", EVERY_CHECK, resource("scripts"), script_files(name)[1]])
    assert run.code == 0, run.err
    assert json.loads(run.out.splitlines()[-1]) == dict.fromkeys(OPERATIONS, "ran") | special


@pytest.mark.parametrize(("name", "requirement"), [("torch", TORCH), ("jax", JAX)])
def test_a_framework_starts_with_its_own_cublas_and_cudnn_as_the_check_expects(online, on_runtime, name, requirement):
    run = online.on(on_runtime(requirement, ["cudart"]), "test")
    assert statuses(run) == ["passed"] * 3 + ["failed", "skipped", "skipped"], failure(run)
    loaded = step(run, name)["libraries"]
    assert any("/nvidia/cudnn/lib/libcudnn.so.9" in library["path"] for library in loaded)
    # Both also open the wheel's runtime by its path, which the preloaded one overrides.
    assert [library for library in loaded if library["instead_of"] and "libcudart" not in library["path"]] == []


def test_onnx_runtimes_documented_install_reaches_the_gpu_before_and_after_a_repair(online, on_runtime):
    environment = on_runtime(ONNXRUNTIME)
    run = online.on(environment, "test")
    assert "wrong answer" in step(run, "cublas")["detail"], failure(run)
    assert "preload_dlls()" in run.finding("cuda-library-missing")["advice"]

    preloaded = online.environ.pop("LD_PRELOAD")
    assert online.on(environment, "fix", "--yes", "--offline").code == 0
    online.environ["LD_PRELOAD"] = preloaded
    with open(environment.site / "sitecustomize.py", "a") as start:
        start.write("\nimport onnxruntime\nonnxruntime.preload_dlls = None")  # as in a program that never calls it
    run = online.on(environment, "test")
    assert "wrong answer" in step(run, "cublas")["detail"], failure(run)
    assert "cuda-library-missing" not in run.codes()
