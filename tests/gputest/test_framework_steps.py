"""The GPU test's steps that run in the environment's Python, on miniatures that compute in plain Python."""

import os

import pytest

from gpuenv_gui.gputest import loaded, runner
from gpuenv_gui.gputest.steps import script_files, script_options
from gpuenv_gui.host.worker import answers
from gpuenv_gui.model import results
from gpuenv_gui.model.snapshot import CompilerTools, Environment, Framework, Library
from gpuenv_gui.operations.check import check
from tests.support import standin
from tests.support.computing import ARRAY, CUPY, torch_wheel
from tests.support.gputest import failure, statuses, step
from tests.support.platforms import WINDOWS, linux_only
from tests.support.standin import RTX_3090

PADDLE = """
array.place, array.numpy = Space(is_gpu_place=lambda: True), lambda self: self
to_tensor, matmul, set_device, is_compiled_with_cuda = array, array.__matmul__, str, lambda: True
device, nn = Space(get_cudnn_version=lambda: %s), Space(functional=Space())
"""


@pytest.fixture
def with_cupy(computer, wheels):
    return computer.environment(wheels.wheel("cupy-cuda12x", "13.6.0", {"cupy/__init__.py": ARRAY + CUPY}))


@pytest.fixture
def with_torch(computer, wheels):
    return computer.environment(torch_wheel(wheels, "2.7.1", "12.6"))


def test_a_framework_runs_on_each_gpu_alone_and_changes_nothing(computer, with_cupy):
    computer.play(gpus=[RTX_3090] * 3)
    computer.environ["CUDA_VISIBLE_DEVICES"] = "2,0"
    before = with_cupy.contents()
    run = computer.on(with_cupy, "test")
    assert run.code == 0
    assert statuses(run) == ["passed"] * 4 + ["skipped", "passed"]
    assert [gpu["output"].split() for gpu in step(run, "cupy")["gpus"]] == [["sees", "2"], ["sees", "0"]]
    assert "Not offered by this framework: an LSTM." in step(run, "cupy")["detail"]
    assert with_cupy.contents() == before


@pytest.mark.parametrize(
    ("wrong", "name", "words"),
    [
        ("device", "cupy", "would have run on the CPU"),
        ("sum", "cublas", "wrong answer"),
        ("nan", "cublas", "wrong answer (nan in place of"),
        ("abort", "cublas", "crashed"),
        ("random", "cupy", "failed at random numbers"),
        ("modulo", "cupy", "failed at an integer modulo"),
        ("compiled", "cupy", "libnvrtc-builtins"),
    ],
)
def test_a_frameworks_answers_are_checked(computer, with_cupy, wrong, name, words):
    computer.environ["WRONG"] = wrong
    run = computer.on(with_cupy, "test")
    assert run.code == 1
    assert failure(run)["name"] == name
    assert statuses(run).count("failed") == 1
    assert words in failure(run)["detail"]
    assert step(run, "cupy")["status"] != "passed"


@pytest.mark.parametrize(
    ("wrong", "name", "code"),
    [
        ("", "cudnn", "cudnn-version-mismatch"),
        ("raise CUDA out of memory. Tried to allocate 2 MiB", "cublas", "out-of-memory"),
        ("import numpy.core.multiarray failed to import", "torch", "package-conflict"),
    ],
)
def test_a_frameworks_output_is_explained(computer, with_torch, wrong, name, code):
    computer.environ["WRONG"] = wrong
    run = computer.on(with_torch, "test")
    assert failure(run)["name"] == name
    assert run.codes()[0] == code
    assert run.json["findings"][0]["python"] == with_torch.python
    assert "Traceback" in failure(run)["output"]


def test_what_a_framework_prints_is_kept(computer, wheels):
    source = "print('EP Error libcudnn.so.9: cannot open shared object file'); raise SystemExit(1)"
    environment = computer.environment(wheels.wheel("cupy-cuda12x", "13.6.0", {"cupy/__init__.py": source}))
    assert "EP Error" in failure(computer.on(environment, "test"))["output"]


@pytest.mark.parametrize(("version", "asked"), [("2.9.3", False), ("2.10.1", False), ("2.11.0", True)])
def test_tensorflow_is_not_asked_to_compile_without_tools_that_it_does_not_need(version, asked):
    framework = Framework("tensorflow", version, "tensorflow", "", True, "11.2", compiler=CompilerTools())
    assert script_options(Environment("python"), framework) == ([] if asked else ["--no-compiling"])


def test_compiling_can_be_left_out(computer, with_cupy):
    computer.environ["WRONG"] = "compiled"
    run = computer.run([with_cupy.python, "-B", *script_files("cupy"), "GPU", "--no-compiling"])
    assert answers(run.out)[-2:] == [{"check": check, "offered": False} for check in ("modulo", "compiled")]


def test_a_convolution_without_cudnn_is_no_pass(computer, with_torch):
    computer.environ["WRONG"] = "no cudnn"
    assert "without cuDNN" in step(computer.on(with_torch, "test"), "cudnn")["detail"]


@pytest.mark.parametrize(("cudnn", "words"), [(None, "without cuDNN"), (-1, "without cuDNN"), (8907, "conv2d")])
def test_paddle_does_not_pass_the_convolution_on_its_kernel_for_a_missing_cudnn(computer, cudnn, words):
    environment = computer.environment()
    (environment.site / "paddle.py").write_text(ARRAY + PADDLE % cudnn)
    run = computer.run([environment.python, "-B", *script_files("paddle"), "GPU"])
    assert answers(run.out)[-1]["check"] == "convolution"
    assert words in answers(run.out)[-1]["message"]


def test_a_second_framework_runs_what_the_first_could_not(computer, wheels, with_cupy):
    with_cupy.install(wheels.wheel("jax", "0.10.2", {"jax/__init__.py": "raise SystemExit(3)"}))
    run = computer.on(with_cupy, "test")
    assert {entry["name"]: entry["status"] for entry in run.json["steps"][3:]} == {
        "cublas": "passed",
        "cudnn": "skipped",
        "jax": "failed",
        "cupy": "passed",
    }


def test_a_long_compilation_of_ptx_is_explained(computer, wheels, monkeypatch):
    environment = computer.environment(torch_wheel(wheels, "2.7.1", "12.6"))
    monkeypatch.setattr(runner, "has_only_ptx", lambda *_: True)
    monkeypatch.setattr(runner, "PTX_TIME_LIMIT", 10 if WINDOWS else 3)
    computer.environ["WRONG"] = "hang"
    host, said = computer.host(), set()
    diagnosis = check(host, environment.python)
    result = runner.run_test(
        host,
        diagnosis,
        diagnosis.snapshot.environments[0],
        results.TestOptions(),
        lambda steps: said.update(str(entry.detail) for entry in steps),
    )
    assert any("is not a hang" in detail for detail in said)
    assert "did not finish compiling" in str(result.findings[0].title)


def test_a_python_that_cannot_be_examined_prevents_a_pass(computer):
    computer.program(computer.bin / "python", code=1)
    assert computer.gpuenv("test").code == 1
    assert "None installed" not in computer.gpuenv("check").out


def test_the_libraries_that_were_really_loaded_are_listed(computer, with_cupy, libraries):
    computer.environ["WRONG"] = f"load {libraries['cublas']}"
    listed = step(computer.on(with_cupy, "test"), "cupy")["libraries"]
    assert [os.path.samefile(library["path"], libraries["cublas"]) for library in listed] == [True]


@linux_only("a link to a library")
def test_a_library_other_than_the_predicted_one_is_flagged(computer):
    ours, other = (computer.write(computer.home / folder / "libcudnn.so.9.3.0", "") for folder in "ab")
    link = ours.with_name("libcudnn.so.9")
    link.symlink_to(ours)
    framework = Framework("torch", "2.7.1", "torch", "", libraries=(Library(link.name, "cudnn", "found", str(link)),))
    seen = loaded.compared(framework, [str(ours), str(other), "/usr/lib/libcudnn_ops.so.9"])
    assert [library.instead_of for library in seen] == [None, str(link), None]
    (finding,) = loaded.unexpected_libraries(Environment("python"), framework, seen)
    assert finding.severity == "warning"
    assert str(other) in str(finding.evidence[0])


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return standin.build_libraries(tmp_path_factory.mktemp("libraries"))


@pytest.mark.parametrize(
    ("fault", "expected", "words"),
    [
        ({}, ["passed", "passed"], "matches"),
        ({"cublasSgemm": "nothing"}, ["failed", "skipped"], "wrong answer"),
        ({"cudnnConvolutionForward": "garble"}, ["passed", "failed"], "wrong answer"),
        ({"cudnnCreate": 2007}, ["passed", "failed"], "cudnnCreate: CUDNN_STATUS_VERSION_MISMATCH"),
    ],
)
def test_an_environment_with_no_framework_has_its_own_libraries_run(computer, libraries, fault, expected, words):
    environment = computer.environment()
    for name, file in libraries.items():
        computer.write(
            environment.site / "nvidia" / name / ("bin" if WINDOWS else "lib") / file.name, file.read_bytes()
        )
    computer.play(**fault)
    run = computer.on(environment, "test")
    assert run.code == int(bool(fault))
    assert statuses(run)[3:] == expected
    assert any(words in entry["detail"] for entry in run.json["steps"][3:])
