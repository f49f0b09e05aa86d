"""What is said of the three CUDA numbers agrees with the findings beside it."""

import pytest

from tests.support.platforms import linux_only

pytestmark = linux_only("the miniatures with ptxas are ELF")
FINE = "cuda-versions-explained"


def with_toolkit(computer, release):
    for program in ("nvcc", "ptxas"):
        computer.compiler(computer.folder / f"cuda-{release}/bin" / program, release)
    computer.write(computer.folder / f"cuda-{release}/version.json", f'{{"cuda": {{"version": "{release}.0"}}}}')
    computer.environ["PATH"] = f"{computer.folder}/cuda-{release}/bin:{computer.environ['PATH']}"


def shown(computer, environment):
    return computer.gpuenv("check", "--python", environment.python).out


def test_a_ptxas_that_is_too_new_for_the_driver_is_not_also_called_fine(computer, healthy):
    computer.play(driver="560.94", cuda=12060)
    with_toolkit(computer, "13.0")
    run = computer.on(healthy, "check")
    assert run.codes() == ["compiler-tools-missing"]
    assert FINE not in run.codes("info")
    words = shown(computer, healthy)
    assert "need not match" not in words
    assert "Here the versions do matter: TensorFlow 2.19.1 finds a GPU compiler that does not fit" in words


def test_another_framework_beside_it_does_not_call_the_numbers_fine_either(computer, healthy, miniatures):
    computer.play(driver="560.94", cuda=12060)
    healthy.install(*miniatures.jax(), *miniatures.cuda_12())
    assert computer.on(healthy, "check").codes("info").count(FINE) == 1
    with_toolkit(computer, "13.0")
    run = computer.on(healthy, "check")
    assert run.finding("compiler-tools-missing")["framework"] == "tensorflow"
    assert FINE not in run.codes("info")


def test_libraries_that_are_installed_but_not_searched_are_not_blamed_on_the_toolkit(computer, miniatures):
    environment = computer.environment(miniatures.onnxruntime(), *miniatures.cuda_12())
    with_toolkit(computer, "13.0")
    assert "cuda-library-missing" in computer.on(environment, "check").codes()
    assert "versions do matter" not in shown(computer, environment)


def test_a_toolkit_of_another_minor_release_is_fine(computer, healthy):
    computer.play(driver="560.94", cuda=12060)
    with_toolkit(computer, "12.9")
    run = computer.on(healthy, "check")
    assert run.codes() == []
    assert FINE in run.codes("info")


@pytest.mark.parametrize(("release", "fine"), [("13.0", False), ("12.1", True)])
def test_missing_libraries_beside_a_toolkit_of_another_major_release(computer, broken, release, fine):
    with_toolkit(computer, release)
    run = computer.on(broken, "check")
    assert run.codes()[0] == "cuda-library-missing"
    assert (FINE in run.codes("info")) == fine


def test_a_driver_that_lacks_the_builds_ptx_is_not_said_to_work(computer, healthy):
    computer.play(gpus=[("NVIDIA B200", "10.0", 183359)], driver="535.54.03", cuda=12020)
    assert computer.on(healthy, "check").codes("error") == ["driver-too-old"]
    assert "and that works" not in shown(computer, healthy)


def test_a_log_that_blames_the_toolkit_does_not_also_call_the_numbers_fine(computer):
    log = (
        "| NVIDIA-SMI 560.94   Driver Version: 560.94   CUDA Version: 12.6 |\n"
        "Cuda compilation tools, release 11.8, V11.8.89\n"
        "RuntimeError: The detected CUDA version (11.8) mismatches the version that was used to compile "
        "PyTorch (12.4). Please make sure to use the same CUDA versions.\n"
    )
    run = computer.gpuenv("explain", "--json", computer.write(computer.home / "build.log", log))
    assert run.codes() == ["toolkit-mismatch"]
    assert FINE not in run.codes("info")
