"""A CPU build that another package pulled in, beside a CUDA framework, is a note: no repair and no test step."""

import pytest

from gpuenv_gui.gputest.steps import planned_steps
from gpuenv_gui.operations.check import check
from tests.support.platforms import linux_only

pytestmark = linux_only("the miniatures are ELF")


def severity_of_cpu_build(computer, environment):
    return computer.on(environment, "check").finding("cpu-only-build")["severity"]


@pytest.fixture(params=["onnxruntime", "jax"])
def pulled_in(request, healthy, miniatures):
    build = miniatures.jax(cuda=False) if request.param == "jax" else [miniatures.onnxruntime(gpu=False)]
    return healthy.install(*build, miniatures.plain("some-app", "1.0", f"{request.param.title()}>=0.1"))


def test_it_is_a_note_that_names_the_package(computer, pulled_in):
    run = computer.on(pulled_in, "check")
    assert (run.code, run.codes()) == (0, [])
    assert run.finding("cpu-only-build")["evidence"] == ["It is required by some-app."]


def test_a_repair_leaves_it_alone(computer, pulled_in, index):
    before = pulled_in.contents()
    run = computer.on(pulled_in, "fix", "--yes")
    assert (run.code, run.json["steps"]) == (0, [])
    assert pulled_in.contents() == before


def test_the_gpu_test_has_no_step_for_it(computer, pulled_in):
    (environment,) = check(computer.host(), pulled_in.python).snapshot.environments
    assert [step.name for step in planned_steps(environment)][-2:] == ["cudnn", "tensorflow"]


def test_beside_a_framework_that_needs_a_repair_only_that_is_repaired(computer, broken, miniatures, index):
    broken.install(miniatures.onnxruntime(gpu=False), miniatures.plain("chromadb", "1.0", "onnxruntime"))
    run = computer.on(broken, "fix", "--yes")
    assert (run.code, run.codes()) == (0, [])
    assert (broken.site / "onnxruntime-1.22.0.dist-info").exists()


@pytest.mark.parametrize("requires", [(), ('onnxruntime; extra == "onnx"',), ('onnxruntime; os_name == "java"',)])
def test_one_that_nothing_requires_is_the_users_own_choice(computer, healthy, miniatures, requires):
    healthy.install(miniatures.onnxruntime(gpu=False), miniatures.plain("some-app", "1.0", *requires))
    assert severity_of_cpu_build(computer, healthy) == "error"


def test_the_only_framework_is_the_one_that_should_use_the_gpu(computer, miniatures):
    alone = computer.environment(miniatures.onnxruntime(gpu=False), miniatures.plain("rembg", "2.0", "onnxruntime"))
    assert severity_of_cpu_build(computer, alone) == "error"


@pytest.mark.parametrize("library", ["flax", "jaxopt", "orbax-checkpoint", "equinox"])
def test_so_is_one_that_models_are_written_in(computer, healthy, miniatures, library):
    healthy.install(*miniatures.jax(cuda=False), miniatures.plain(library, "0.10", "jax"))
    assert severity_of_cpu_build(computer, healthy) == "error"


def test_unless_that_library_was_pulled_in_too(computer, healthy, miniatures):
    healthy.install(*miniatures.jax(cuda=False), miniatures.plain("flax", "0.10", "jax"))
    healthy.install(miniatures.plain("tensorflowjs", "4.22", "Flax>=0.7"))
    assert computer.on(healthy, "check").finding("cpu-only-build")["evidence"] == ["It is required by tensorflowjs."]


@pytest.mark.parametrize("name", ["ctranslate2", "llama-cpp-python"])
def test_beside_another_gpu_package_it_is_a_note(computer, miniatures, name):
    application = miniatures.plain("some-app", "1.2", name, "onnxruntime")
    made = computer.environment(miniatures.onnxruntime(gpu=False), miniatures.plain(name, "4.5"), application)
    findings = computer.on(made, "check").json["findings"]
    assert [finding["severity"] for finding in findings if finding["framework"] == "onnxruntime"] == ["info"]


def test_one_that_wrote_over_the_gpu_build_is_still_a_fault(computer, healthy, miniatures):
    healthy.install(miniatures.onnxruntime(), miniatures.onnxruntime(gpu=False))
    healthy.install(miniatures.plain("chromadb", "1.0", "onnxruntime"))
    assert computer.on(healthy, "check").codes()[0] == "package-conflict"
