"""The GPU packages' steps, on made-up packages with real binaries."""

import errno
import os

import pytest
from msgspec.structs import replace

from gpuenv_gui.gputest import package_runner
from tests.support.add_ons import AddOns, gpu_code
from tests.support.computing import ARRAY, CUPY, torch_wheel
from tests.support.gputest import step
from tests.support.headers import script
from tests.support.platforms import linux_only
from tests.support.standin import RTX_3090

pytestmark = linux_only("the binaries are ELF")

OPEN = "import ctypes, os\nctypes.CDLL(os.path.join(os.path.dirname(__file__), 'libkernels.so'))\n"
SWALLOW = f"try:\n    exec({OPEN!r})\nexcept OSError:\n    pass\n"
# No check can see that this will not load, since whatever is loaded first might define it.
UNDEFINED = "extern int nowhere; int *uses = &nowhere;"


@pytest.fixture
def package(wheels):
    def make(name="fastops", source=OPEN, *, code="", targets=(86,), requires=(), files=None):
        binary = wheels.library("libkernels.so", gpu_code(*targets) + code, ["libcuda.so.1"])
        files = {"__init__.py": source, "libkernels.so": binary, **(files or {})}
        return AddOns(wheels).package(name, "1.0", name.replace("-", "_"), files, requires)

    return make


@pytest.fixture
def application(wheels):
    return wheels.wheel("painter", "2.0", {"painter.py": ""}, ["fastops"])


@pytest.fixture
def computing(monkeypatch, tmp_path):
    """Give every package a gpu_check.py whose function has this body."""

    def give(body):
        file = tmp_path / "gpu_check.py"
        file.write_text(f"import os\nfrom gpu_checks.operations import *\ndef compute(kind, module):\n    {body}\n")
        request_for = package_runner.request_for
        monkeypatch.setattr(package_runner, "request_for", lambda *of: replace(request_for(*of), gpu_check=str(file)))

    return give


def verdict(computer, environment):
    return " ".join(computer.gpuenv("test", "--python", environment.python).out.split())


def test_a_package_without_an_entry_is_only_loaded_and_the_verdict_says_so(computer, package):
    environment = computer.environment(package("fast-ops"))
    run = computer.on(environment, "test")
    assert run.code == 0
    assert step(run, "fast-ops")["status"] == "passed"
    assert "only loaded" in step(run, "fast-ops")["detail"]
    assert "passed the test. Only loaded, without computing: fast-ops." in verdict(computer, environment)


def test_with_no_framework_the_verdict_names_what_computed(computer, package, computing):
    computing("return 'attention'")
    assert "fastops computed the right answers on the GPU." in verdict(computer, computer.environment(package()))


@pytest.mark.parametrize("name", ["kernel", "endurance"])
def test_a_package_never_takes_another_steps_name(computer, package, name):
    names = [found["name"] for found in computer.on(computer.environment(package(name)), "test").json["steps"]]
    assert names == ["driver", "memory", "kernel", "cublas", "cudnn", f"package:{name}"]


@pytest.mark.parametrize("source", [OPEN, SWALLOW, f"def later():\n    exec({OPEN!r})"], ids=["raised", "hid", "lazy"])
def test_a_binary_that_does_not_load_fails_the_step_however_the_package_treats_it(computer, package, source):
    run = computer.on(computer.environment(package(source=source, code=UNDEFINED)), "test")
    assert run.code == 1
    assert step(run, "fastops")["status"] == "failed"
    assert "undefined symbol: nowhere" in step(run, "fastops")["detail"]
    assert run.json["findings"][0]["package"] == "fastops"


@pytest.mark.parametrize(
    ("source", "words"),
    [("import os; os.kill(os.getpid(), 9)", "crashed"), ("raise SystemExit('no')", "“no”"), ("while 1: 1", "in time")],
)
def test_one_packages_failure_does_not_skip_the_next(computer, package, monkeypatch, source, words):
    monkeypatch.setattr(package_runner, "FRAMEWORK_TIME_LIMIT", 5)
    run = computer.on(computer.environment(package("first", OPEN + source), package("second")), "test")
    assert words in step(run, "first")["detail"]
    assert step(run, "second")["status"] == "passed"
    assert run.finding("not-checked")["title"].startswith("first 1.0 failed the test")


def test_a_failure_gets_the_checks_finding_which_knows_the_repair(computer, wheels):
    add_ons = AddOns(wheels)
    files = {"__init__.py": OPEN, "libkernels.so": add_ons.for_cuda("libcublas.so.12")}
    run = computer.on(computer.environment(add_ons.package("fastops", "1.0", "fastops", files)), "test")
    assert run.codes("error") == ["cuda-library-missing"]
    assert run.finding("cuda-library-missing")["package"] == "fastops"
    assert step(run, "cublas")["detail"] == "Left to the steps of the packages that use it."


def test_loading_does_not_clear_a_package_that_has_no_code_for_the_gpu(computer, package):
    run = computer.on(computer.environment(package(targets=(90,))), "test")
    assert step(run, "fastops")["status"] == "failed"
    assert run.codes("error") == ["gpu-too-old"]


def test_a_helper_that_cannot_be_imported_alone_is_named_and_fails_nothing(computer, package, application):
    environment = computer.environment(package(source=OPEN + "raise ImportError('import painter')"), application)
    run = computer.on(environment, "test")
    assert run.code == 0
    assert run.codes("error", "warning") == []
    assert step(run, "fastops")["status"] == "skipped"
    assert "came with painter" in step(run, "fastops")["detail"]
    assert "Could not be tested: fastops." in verdict(computer, environment)


def test_a_wrong_answer_counts_even_in_a_helper(computer, package, application, computing):
    computing("raise WrongAnswer('off by 50%')")
    run = computer.on(computer.environment(package(), application), "test")
    assert run.code == 1
    assert "wrong answer (off by 50%)" in step(run, "fastops")["detail"]


def test_a_package_that_the_framework_brought_does_not_fail_it(computer, wheels, package):
    cupy = wheels.wheel("cupy-cuda12x", "13.6.0", {"cupy/__init__.py": ARRAY + CUPY}, ["triton"])
    run = computer.on(computer.environment(cupy, package("triton", "import absent")), "test")
    assert run.code == 0
    assert "came with cupy" in step(run, "triton")["detail"]


@pytest.mark.parametrize(("on_the_other", "code"), [("return 'attention'", 0), ("raise WrongAnswer('1')", 1)])
def test_a_gpu_that_a_package_is_not_made_for_hides_nothing_of_another(
    computer, package, computing, on_the_other, code
):
    computer.play(gpus=[RTX_3090] * 2)
    computing(f"if os.environ['CUDA_VISIBLE_DEVICES'] == '0': raise UnsupportedGpu\n    {on_the_other}")
    run = computer.on(computer.environment(package()), "test")
    assert run.code == code
    assert "not made for this generation" in step(run, "fastops")["gpus"][0]["detail"]


def test_a_package_with_nothing_to_compute_is_loaded_once_for_all_gpus(computer, package, tmp_path):
    computer.play(gpus=[RTX_3090] * 3)
    log = tmp_path / "imports"
    run = computer.on(computer.environment(package(source=f"{OPEN}open({str(log)!r}, 'a').write('x')")), "test")
    assert [gpu["status"] for gpu in step(run, "fastops")["gpus"]] == ["passed"] * 3
    assert log.read_text() == "x"


@pytest.mark.parametrize(("wrong", "status"), [("", "passed"), ("import broken", "skipped")])
def test_its_framework_is_imported_first_and_answers_for_its_own_failure(computer, wheels, package, wrong, status):
    computer.environ["WRONG"] = wrong
    needs_torch = package(source=f"{OPEN}import sys\nsys.modules['torch']", requires=["torch"])
    run = computer.on(computer.environment(torch_wheel(wheels, "2.7.1", "12.6"), needs_torch), "test")
    assert step(run, "fastops")["status"] == status


def test_a_cpu_build_fails_unless_nothing_needs_it_on_the_gpu(computer, wheels):
    add_ons = AddOns(wheels)
    offloads_not = {"__init__.py": "llama_supports_gpu_offload = bool", "lib/libllama.so": add_ons.for_cpu()}
    llama = add_ons.package("llama-cpp-python", "0.3.9", "llama_cpp", offloads_not)
    xgboost = add_ons.package("xgboost-cpu", "3.0.0", "xgboost", {"lib/libxgboost.so": add_ons.for_cpu()})
    run = computer.on(computer.environment(llama, xgboost), "test")
    assert "would have run on the CPU" in step(run, "llama-cpp-python")["detail"]
    assert run.codes("error") == ["cpu-only-build"]
    assert step(run, "xgboost-cpu")["status"] == "skipped"


def test_an_import_leaves_nothing_behind(computer, package, monkeypatch, tmp_path):
    monkeypatch.chdir(working := computer.write(tmp_path / "working/kept", "").parent)
    writes = (
        "for folder in ('.', os.environ['TRITON_CACHE_DIR']): print(os.path.abspath(open(folder + '/x', 'w').name))"
    )
    environment = computer.environment(package(source=OPEN + writes))
    before = environment.contents()
    written = step(computer.on(environment, "test"), "fastops")["gpus"][0]["output"].splitlines()
    assert list(map(os.path.exists, written)) == [False, False]
    assert os.listdir(working) == ["kept"]
    assert environment.contents() == before


def test_a_package_that_needs_the_network_is_stopped_and_not_blamed(computer, package):
    # This only announces a look-up, as Python's sockets do before they make one.
    source = f"{OPEN}import sys\nsys.audit('socket.getaddrinfo', 'updates.invalid', 443, 0, 0, 0)"
    run = computer.on(computer.environment(package(source=source)), "test")
    assert run.code == 0
    assert "needs the network" in step(run, "fastops")["detail"]


@pytest.mark.parametrize(
    ("address", "code"),
    [(("192.0.2.1", 80), errno.ENETUNREACH), (("127.0.0.1", 80), None), (("::1", 80, 0, 0), None), ("/socket", None)],
)
def test_only_other_computers_are_refused(address, code):
    refused = None
    try:
        script("isolation").refuse_network("socket.connect", (None, address))
    except OSError as error:
        refused = error.errno
    assert refused == code


def test_a_report_keeps_the_packages_steps_and_the_verdict(computer, package, application, tmp_path):
    environment = computer.environment(package(source=OPEN + "import absent"), application, package("other"))
    computer.on(environment, "report", "-o", tmp_path / "report.json", "--test")
    computer.gpuenv("report", "--from", tmp_path / "report.json", "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Only loaded, without computing: other. Could not be tested: fastops." in page


def test_what_the_framework_brought_counts_beside_a_package_that_must_have_it(computer, wheels, package):
    cupy = wheels.wheel("cupy-cuda12x", "13.6.0", {"cupy/__init__.py": ARRAY + CUPY}, ["triton"])
    unsloth = wheels.wheel("unsloth", "2026.1", {"unsloth.py": ""})
    run = computer.on(computer.environment(cupy, package("triton", "import absent"), unsloth), "test")
    assert step(run, "triton")["status"] == "failed"
