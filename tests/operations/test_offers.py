"""A plan names what it would break, and a refusal offers a way round, in the terminal and the window."""

import json
import shlex
import subprocess
import sys

import pytest

from gpuenv_gui.model.breakage import broken_by
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.snapshot import Distribution, Environment
from tests.support import interruptions, stack, standin
from tests.support.environments import cuda_set, standalone, with_torch
from tests.support.platforms import WINDOWS, linux_only
from tests.support.stack import CUDNN, OLD_CUDNN, TENSORFLOW
from tests.support.witness import Witness

WANTED = f"tensorflow=={TENSORFLOW.split()[1]}"


@pytest.fixture
def plan_page(open_wizard):
    def open_for(environment):
        wizard = open_wizard()
        wizard.session.scan(environment.python)
        wizard.settle()
        wizard.to_the_plan()
        return wizard

    return open_for


def assert_offers_a_new_environment(wizard):
    asked = []
    wizard.session.setup_asked.connect(asked.append)
    wizard.press(f"New environment for {TENSORFLOW}")
    assert wizard.session.page == "setup"
    assert [(request.wanted, request.carry_from) for request in asked] == [(WANTED, wizard.session.python)]


def carrying_over(environment):
    return ["gpuenv", "setup", WANTED, "tensorflow-env", "--carry-from", environment.python]


def test_which_requirements_count_as_broken():
    def installed(name, version, *requires):
        return Distribution(name, version, "site", "", requires)

    packages = (
        installed("numpy", "2.2.6"),
        installed("old", "1"),
        installed("kit", "1", 'numpy>=2.1; extra == "fast"'),
        installed("pinned", "3", "NumPy >= 2", "old"),
        installed("through", "4", "kit[fast]"),
        installed("content", "1", "numpy>=1.20", 'numpy>=2; sys_platform == "darwin"', "not a requirement"),
        installed("unmet", "1", "numpy>=3"),
    )
    environment = Environment("python", distributions=packages, markers={"sys_platform": "linux"})
    plan = Plan(environment, (Wheel("numpy", "1.26.4", "", ""),), removals=packages[1:2])
    assert [(broken.package, broken.requirement, broken.gets) for broken in broken_by(plan)] == [
        ("pinned", "numpy>=2", "1.26.4"),
        ("pinned", "old", None),
        ("through", "numpy>=2.1", "1.26.4"),
    ]


@linux_only("the miniature of ONNX Runtime")
def test_both_views_show_every_change_and_what_it_breaks(computer, miniatures, index, plan_page):
    index.add(miniatures.onnxruntime(), *miniatures.cuda_12())
    environment = computer.environment(miniatures.onnxruntime(gpu=False), miniatures.plain("rembg", "2", "onnxruntime"))
    preview = computer.on(environment, "fix", "--dry-run").json
    assert preview["breaks"] == [{"package": "rembg", "version": "2", "requirement": "onnxruntime", "gets": None}]
    for text in (computer.gpuenv("fix", "--dry-run", "--python", environment.python).out, plan_page(environment).text):
        assert "rembg 2 requires onnxruntime, which this plan removes." in text
        assert "no installed package's requirements are broken" not in text
        assert all(step["title"] in text for step in preview["steps"])

    def versions():
        return dict(path.stem.replace("_", "-").rsplit("-", 1) for path in environment.site.glob("*.dist-info"))

    before = versions()
    computer.on(environment, "fix", "--yes")
    after = versions()
    changed = {(name, before.get(name), after.get(name)) for name, _ in before.items() ^ after.items()}
    assert {tuple(change.values()) for change in preview["changes"]} == changed


def test_a_system_python_is_offered_a_new_environment(computer, wheels, index, plan_page):
    environment = standalone(computer, wheels)
    computer.write(next(environment.prefix.glob("Lib" if WINDOWS else "lib/python3*")) / "EXTERNALLY-MANAGED", "")
    [offer] = computer.on(environment, "fix", "--yes").json["new_environments"]
    assert shlex.split(offer["command"]) == carrying_over(environment)
    described = computer.on(environment, "fix", "--yes", "--gpu", "RTX 3060", "--driver", standin.VERSION).json
    assert f"--driver {standin.VERSION}" in described["new_environments"][0]["command"]
    assert_offers_a_new_environment(plan_page(environment))


def test_condas_package_is_left_to_the_exact_conda_command(computer, wheels, index, plan_page):
    environment = standalone(computer, wheels).install(wheels.cuda(CUDNN, OLD_CUDNN))
    files = [*environment.site.glob("nvidia/cudnn/*/*"), *environment.site.glob("nvidia_cudnn*/*")]
    record = {"files": [file.relative_to(environment.prefix).as_posix() for file in files]}
    computer.write(environment.prefix / f"conda-meta/cudnn-{OLD_CUDNN}-h1_0.json", json.dumps(record))
    computer.write(environment.prefix / "conda-meta/history", "# cmd: micromamba create -n work\n")
    before = environment.contents()
    [command] = computer.on(environment, "fix", "--yes").json["commands"]
    words = [word.strip("\"'") for word in shlex.split(command, posix=not WINDOWS)]
    assert words[:4] == ["micromamba", "install", "--prefix", str(environment.prefix)]
    assert [word[:5] for word in words[4:]] == ["cudnn"]
    wizard = plan_page(environment)
    assert command in wizard.text.splitlines()
    assert_offers_a_new_environment(wizard)
    assert environment.contents() == before
    assert index.downloads == []


@linux_only("frameworks that share NVIDIA's wheels")
def test_clashing_frameworks_are_offered_separate_environments(computer, wheels, index, plan_page):
    environment = with_torch(computer, wheels, "12.4", cuda_set(4, "9.1.0.70"))
    [command] = computer.on(environment, "fix", "--yes").finding("package-conflict")["commands"]
    assert shlex.split(command) == carrying_over(environment)
    assert command in computer.gpuenv("fix", "--yes", "--python", environment.python).out
    assert_offers_a_new_environment(plan_page(environment))


@linux_only("/proc; tests/windows has Windows' locks")
def test_a_library_that_a_running_program_has_loaded_is_not_replaced(computer, wheels, index):
    environment = interruptions.outdated(computer, wheels)
    witness, library = Witness(computer, environment), environment.site / "nvidia" / stack.CUDNN_PART
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1]); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, library], **pipes) as program:
        program.stdout.readline()
        error = computer.on(environment, "fix", "--yes").json["error"]
    assert f"{library} is in use by" in error
    assert str(program.pid) in error
    assert index.downloads == []
    witness.assert_as_before()
