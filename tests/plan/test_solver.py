"""Every recommendation, against rules that are written out here and share no code with the solver."""

from hypothesis import given, settings
from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.version import Version

from gpuenv_gui.model.machine import Gpu
from gpuenv_gui.packages.alternatives import driver_range
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.fit import fitting_builds
from gpuenv_gui.packages.recipes import recipe_for, requirements_for
from gpuenv_gui.plan.described import other_machine, with_parts
from gpuenv_gui.plan.recommendation import choose
from gpuenv_gui.plan.wanted import Wanted
from tests.support.machines import GPUS, situations

FLOORS = {11: ("450.80.02", "452.39"), 12: ("525.60.13", "528.33"), 13: ("580.65.06", "580")}
OLDEST_GPU = {9: "3.0", 10: "3.0", 11: "3.5", 12: "5.0", 13: "7.5"}


def code_for(build, platform, gpu):
    """Machine code, PTX, or None."""
    cuda, cudnn, version = Version(build.cuda), Version(build.cudnn or "0"), Version(build.version)
    too_old = gpu < Version(OLDEST_GPU[cuda.major]) or (build.framework == "tensorflow" and gpu < Version("3.5"))
    too_old |= (cudnn >= Version("8.8") and gpu.major < 5) or (cudnn >= Version("9.11") and gpu < Version("7.5"))
    too_new = cuda.major < 11 and gpu.major >= 8
    too_new |= build.framework == "tensorflow" and version < Version("2.23") and gpu.major == 12
    too_new |= build.framework == "torch" and cuda < Version("12.8") and gpu.major >= 10
    if too_old or too_new:
        return None
    if not platform.architectures:
        return "machine" if gpu.major <= 8 else "ptx"
    number = gpu.major * 10 + gpu.minor
    family = [f"sm_{target}{suffix}" for target in range(gpu.major * 10, number + 1) for suffix in ("", "f")]
    if {*family, f"sm_{number}a"} & set(platform.architectures):
        return "machine"
    return "ptx" if {f"compute_{target}" for target in range(number + 1)} & set(platform.architectures) else None


def works(build, machine, python):
    platform = build.windows if machine.os == "windows" else build.linux
    if not (platform and build.confirmed):
        return None
    gpu, driver, cuda = machine.gpus[0].capability, Version(machine.driver.version), Version(build.cuda)
    code = code_for(build, platform, Version(gpu))
    runs = Version(machine.driver.cuda) >= cuda
    if code == "machine" and cuda.major in FLOORS:
        runs |= driver >= Version(FLOORS[cuda.major][machine.os != "linux"])
    runs &= machine.os != "wsl" or driver.major >= 470
    runs &= GPUS[gpu][0] <= driver.major <= GPUS[gpu][1]
    runs &= Version(platform.python.first) <= Version(python) <= Version(platform.python.last)
    runs &= not (machine.glibc and platform.glibc and Version(machine.glibc) < Version(platform.glibc))
    return code if runs else None


@settings(max_examples=250)
@given(situations())
def test_the_newest_build_that_works_is_recommended_or_else_a_cause_and_ways_out_that_work(situation):
    machine, python, wanted = situation
    result = choose(machine, wanted, python)
    asked_for = [build for build in builds_of(wanted.framework) if wanted.version in (None, build.version)]
    working = {build: code for build in asked_for if (code := works(build, machine, python))}
    errors = [finding for finding in result.findings if finding.severity == "error"]
    assert all(str(finding.title) and str(finding.advice) for finding in result.findings)
    assert bool(working) == bool(result.build) == (not errors)
    if working:
        merits = {
            kept: (code == "machine", kept.defect != "search", Version(kept.version)) for kept, code in working.items()
        }
        assert merits[result.build] == max(merits.values())
        assert (working[result.build] == "ptx") == any(finding.code == "gpu-too-new" for finding in result.findings)
        check_requirements(result)
    for way in result.alternatives:
        changed = way.machine
        if "driver" in way.changes:
            oldest = driver_range(way.build, changed)[0]
            changed = with_parts(changed, None, oldest if "." in oldest else f"{oldest}.99")
        assert works(way.build, changed, way.python_version)


def check_requirements(result):
    build, gpu = result.build, Version(result.machine.gpus[0].capability)
    required = {requirement.name: requirement.specifier for requirement in map(Requirement, result.recipe.requirements)}
    assert len(required) == len(result.recipe.requirements)
    pinned = str(required[build.package])
    assert pinned.startswith(f"=={build.version}")
    if build.framework == "torch":
        assert ("+cu" in pinned) == bool(result.recipe.index_url)
        assert "+cu" in pinned or result.machine.os != "windows"
    elif build.cudnn and gpu < Version("7.5") and not (build.brings_libraries or "==" in build.cudnn_range):
        cudnn = required.get(f"nvidia-cudnn-cu{Version(build.cuda).major}")
        assert "9.11.0.98" not in cudnn if cudnn else result.recipe.conda or result.recipe.needs_toolkit
    if build.framework == "tensorflow" and Version(build.version) < Version("2.18"):
        assert "2.0.0" not in required["numpy"]


def with_gpus(driver, *capabilities):
    machine = other_machine("linux", capabilities[0], driver)
    return replace(
        machine, gpus=tuple(Gpu(f"GPU {capability}", "described", capability) for capability in capabilities)
    )


def test_one_build_serves_every_gpu_where_one_can():
    assert fitting_builds(with_gpus("580.95", "8.9", "6.1"), "3.12", "torch")[0].variant == "cu126"


def test_otherwise_the_newest_gpu_is_served_and_the_other_is_named():
    result = choose(with_gpus("580.95", "6.1", "12.0"), Wanted("torch"), "3.12")
    assert result.build.cuda.startswith("13.")
    assert [(finding.code, finding.severity) for finding in result.findings if "GPU 6.1" in str(finding.title)] == [
        ("gpu-too-old", "warning")
    ]


def test_within_a_version_the_build_that_the_driver_and_gpu_fully_support_comes_first():
    def variant(driver, capability, version):
        return fitting_builds(with_gpus(driver, capability), "3.11", "torch", version)[0].variant

    assert [variant(driver, "8.6", "2.10") for driver in ("550.54", "560.35", "580.95")] == ["cu128", "cu126", "cu128"]
    assert [variant("535.183", capability, "2.0.1") for capability in ("8.6", "8.9")] == ["cu117", "cu118"]


def test_only_the_companions_that_are_named_and_exist_are_required():
    machine = with_gpus("560.35", "8.6")
    build = fitting_builds(machine, None, "torch", "2.5.1+cu121")[0]
    assert requirements_for(build, machine, "3.12", ["torchvision"]) == (
        "torch==2.5.1+cu121",
        "torchvision==0.20.1+cu121",
    )
    assert requirements_for(build, machine, "3.13", ["torchvision"]) == ("torch==2.5.1+cu121",)


def test_libraries_that_pypi_lacks_come_from_conda():
    machine = with_gpus("535.183", "7.5")
    recipe = recipe_for(fitting_builds(machine, "3.7", "tensorflow", "1.15")[0], machine, "3.7")
    assert recipe.conda == ("cudatoolkit=10.0", "cudnn=7.6")
    assert not any(requirement.startswith("nvidia") for requirement in recipe.requirements)
