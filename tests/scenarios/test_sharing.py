"""A repair of TensorFlow breaks nothing of another package's."""

import pytest

from tests.support.environments import CUDNN, NVCC, NVJITLINK, cuda_set, with_torch
from tests.support.platforms import linux_only
from tests.support.wheels import TENSORFLOW_PINS

pytestmark = linux_only("frameworks that share NVIDIA's wheels")


def test_libraries_that_fit_both_are_shared(computer, wheels, index):
    environment = with_torch(computer, wheels, "12.6", cuda_set(6, "9.5.1.17"))
    before, torch_before = environment.contents(), computer.on(environment, "check").libraries("torch")
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert fixed.codes() == []
    assert fixed.json["requirements"] == [f"{NVCC}==12.5.82"]
    assert before.items() <= environment.contents().items()
    assert computer.on(environment, "check").libraries("torch") == torch_before != {}


def test_a_missing_wheel_comes_in_the_version_that_torch_pins(computer, wheels, index):
    environment = with_torch(computer, wheels, "12.6", cuda_set(6, "9.5.1.17"), missing=[CUDNN])
    index.add(wheels.cuda(CUDNN, "9.5.1.17"), wheels.cuda(CUDNN, "9.24.0.43"))
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert fixed.json["requirements"] == [f"{NVCC}==12.5.82", f"{CUDNN}==9.5.1.17"]


@pytest.mark.parametrize(
    ("cuda", "pins", "words"),
    [
        ("12.4", cuda_set(4, "9.1.0.70"), f"torch requires {CUDNN}==9.1.0.70"),
        ("13.0", {"nvidia-cudnn-cu13": "9.24.0.43"}, f"{CUDNN} would overwrite the files of nvidia-cudnn-cu13"),
        ("12.1", {CUDNN: "9.5.1.17", NVJITLINK: "12.1.105"}, f"torch requires {NVJITLINK}==12.1.105"),
    ],
)
def test_a_clash_is_explained_and_nothing_changes(computer, wheels, index, cuda, pins, words):
    computer.play(driver="580.95.05", cuda=13000)
    environment = with_torch(computer, wheels, cuda, pins)
    before = environment.contents()
    run = computer.on(environment, "fix", "--yes")
    assert run.code == 1
    assert run.codes()[0] == "package-conflict"
    assert run.json["steps"] == []
    clash = run.finding("package-conflict")
    assert clash["title"] == "TensorFlow 2.19.1 and torch need different CUDA files"
    assert words in clash["evidence"][0]
    assert environment.contents() == before
    assert index.downloads == []


def test_pins_made_through_another_packages_extras_count(computer, wheels, index):
    toolkit = wheels.wheel("cuda-toolkit", "12.4.0", {}, [f'{CUDNN}==9.1.0.70.*; extra == "dnn"'])
    user = wheels.wheel("trainer", "1.0", {}, ["cuda-toolkit[dnn]==12.4.0"])
    environment = computer.environment(wheels.tensorflow(), toolkit, user, wheels.cuda(CUDNN, "9.1.0.70"))
    assert computer.on(environment, "fix", "--yes").codes()[0] == "package-conflict"


def test_an_extra_that_is_in_use_counts(computer, wheels, index):
    plugin = wheels.wheel("plugin", "1.0", {}, [f'{CUDNN}<9.2; extra == "with-cuda"'])
    environment = computer.environment(wheels.tensorflow(), plugin)
    assert computer.on(environment, "fix", "--dry-run").json["steps"]
    environment.install(wheels.cuda(CUDNN, "9.1.0.70"))
    assert computer.on(environment, "fix", "--dry-run").codes()[0] == "package-conflict"


def test_a_newer_wheel_stays_and_gets_a_dependency_to_match(computer, wheels, index):
    environment = computer.environment(wheels.tensorflow(), wheels.cuda("nvidia-cusparse-cu12", "12.8.1"))
    index.add(wheels.cuda(NVJITLINK, "12.9.86"))
    fixed = computer.on(environment, "fix", "--yes")
    assert fixed.code == 0
    assert {step["kind"] for step in fixed.json["steps"]} == {"install"}
    assert f"{NVJITLINK}==12.9.86" in fixed.json["requirements"]
    assert computer.ask_tensorflow(environment, "tf.usable")


def test_a_range_is_not_resolved_past_a_dependency_that_stays(computer, broken, wheels, index):
    metadata = next(broken.site.glob("tensorflow-*/METADATA"))
    metadata.write_text(metadata.read_text().replace("==11.6.3.83", "<12,>=11.6.3.83"))
    index.add(wheels.cuda("nvidia-cusolver-cu12", "11.7.5.82"))
    broken.install(wheels.cuda("nvidia-cublas-cu12", "12.5.3.2"))
    assert "nvidia-cusolver-cu12==11.6.3.83" in computer.on(broken, "fix", "--yes").json["requirements"]
    assert computer.ask_tensorflow(broken, "tf.usable")


@pytest.mark.parametrize(
    ("user", "dependency"),
    [
        (("nvidia-cusolver-cu12", "11.7.5.82"), ("nvidia-cublas-cu12", "12.9.1.4")),
        (("nvidia-cusparse-cu12", "12.8.1"), (NVJITLINK, "12.9.86")),
    ],
)
def test_a_library_that_another_has_outgrown_is_upgraded(computer, wheels, index, user, dependency):
    installed = [wheels.cuda(*pin) for pin in {**TENSORFLOW_PINS, **dict([user])}.items()]
    environment = computer.environment(wheels.tensorflow(), *installed)
    index.add(wheels.cuda(*dependency))
    assert not computer.ask_tensorflow(environment, "tf.usable")
    assert computer.on(environment, "check").codes() == ["cuda-library-conflict"]
    assert computer.on(environment, "fix", "--yes").json["requirements"] == ["==".join(dependency)]
    assert computer.ask_tensorflow(environment, "tf.usable")


def test_an_old_gpu_gets_a_cudnn_that_still_supports_it(computer, broken, wheels, index):
    metadata = next(broken.site.glob("tensorflow-*/METADATA"))
    metadata.write_text(metadata.read_text().replace("==9.3.0.75", "<10.0,>=9.3.0.75"))
    index.add(wheels.cuda(CUDNN, "9.10.2.21"), wheels.cuda(CUDNN, "9.24.0.43"))
    assert f"{CUDNN}==9.24.0.43" in computer.on(broken, "fix", "--yes").json["requirements"]
    computer.play(gpus=[("NVIDIA GeForce GTX 1080", "6.1", 8192)])
    assert computer.on(broken, "check").codes() == ["gpu-too-old"]
    fixed = computer.on(broken, "fix", "--yes")
    assert fixed.code == 0
    assert fixed.json["requirements"] == [f"{CUDNN}==9.10.2.21"]


@pytest.mark.parametrize("has_other_error", [True, False])
def test_a_repair_that_harms_another_framework_is_reversed(computer, wheels, index, has_other_error):
    """This torch declares no requirements, so only the check of the staged wheels can notice."""
    environment = computer.environment(wheels.tensorflow(), wheels.torch("2.14.1", "13.0", ()))
    computer.play(driver="580.95.05", cuda=13000)
    if has_other_error:
        environment.install(wheels.wheel("numpy", "2.1.0", {}), wheels.wheel("other", "1.0", {}, ["numpy>=2"]))
        next(environment.site.glob("torch-*/METADATA")).write_text(
            "Name: torch\nVersion: 2.14.1\nRequires-Dist: numpy<2"
        )
    environment.install(wheels.cuda("nvidia-cudnn-cu13", "9.24.0.43"))
    for file in next(environment.site.glob("nvidia_cudnn_cu13-*")).iterdir():
        file.unlink()
    before = environment.contents()
    run = computer.on(environment, "fix", "--yes")
    assert run.code == 1
    assert "because the repair would cause a new problem. PyTorch" in run.json["error"]
    assert environment.contents() == before
