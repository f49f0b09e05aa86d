"""Without a driver, the advice names one that runs what is installed, and a plan says that it comes first."""

import pytest

from tests.support.platforms import WINDOWS, linux_only

NVIDIA, RTX_3090, GTX_680 = 0x10DE, 0x2204, 0x1180
# The miniature for Windows is TensorFlow 2.10, whose CUDA 11 needs less than the GPU itself does.
FLOOR = "455" if WINDOWS else "525.60.13"


@pytest.fixture
def driverless(computer):
    computer.remove_driver()
    computer.plug_in(NVIDIA, RTX_3090)
    return computer


def test_the_driver_that_is_advised_runs_the_installed_framework(driverless, broken):
    advice = driverless.on(broken, "check").finding("driver-missing")["advice"]
    assert f"Driver {FLOOR} or newer is needed." in advice


@linux_only("the kernel module")
def test_so_does_one_that_is_advised_in_place_of_one_that_does_not_load(computer, broken):
    computer.play(gpus=[], nvmlInit=9)
    computer.plug_in(NVIDIA, RTX_3090)
    assert FLOOR in computer.on(broken, "check").finding("driver-missing")["advice"]


@linux_only("the miniature of torch is ELF")
def test_of_several_environments_the_most_demanding_decides(driverless, broken, wheels):
    driverless.environment(wheels.torch("2.14.1", "13.0", ()), name="other/.venv")
    advice = driverless.gpuenv("check", "--all", "--json").finding("driver-missing")["advice"]
    assert "Driver 580" in advice


def test_a_framework_that_no_driver_of_this_gpu_runs_leaves_the_gpus_own_range(computer, broken):
    computer.remove_driver()
    computer.plug_in(NVIDIA, GTX_680)
    assert "to the 470 series" in computer.on(broken, "check").finding("driver-missing")["advice"]


def test_a_recommendation_names_one_driver(driverless):
    run = driverless.gpuenv("recommend", "tensorflow==2.10.1" if WINDOWS else "tensorflow==2.19.1", "--json")
    assert f"Driver {run.json['alternatives'][0]['oldest_driver']} or newer" in run.finding("driver-missing")["advice"]


def test_a_plan_says_that_the_driver_comes_first(driverless, broken, index):
    plan = driverless.on(broken, "fix", "--dry-run").json
    assert plan["steps"]
    assert "The driver comes first" in plan["notes"][0]
    assert [finding["code"] for finding in plan["not_mended"]] == ["driver-missing"]
    words = driverless.gpuenv("fix", "--dry-run", "--python", broken.python).out
    assert words.index("The driver comes first") < words.index("Add nvidia")
    assert FLOOR in words


def test_with_a_working_driver_it_does_not(computer, broken, index):
    plan = computer.on(broken, "fix", "--dry-run").json
    assert plan["steps"]
    assert plan["not_mended"] == []
