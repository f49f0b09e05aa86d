"""Which builds suit a machine. The rules, `recommend` and `fix` all ask here."""

from functools import lru_cache
from typing import Literal

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.drivers import branches_for
from gpuenv_gui.knowledge.tables import final_version, table, within
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import builds_of, later_patch_builds
from gpuenv_gui.packages.entries import entry_of

Obstacle = Literal["platform", "gpu", "driver", "glibc", "python"]

# Before the 470 series, only preview drivers had CUDA in WSL.
OLDEST_CUDA_IN_WSL = "11.4"

_WORTH = {"native": 2, "ptx-only": 1}


def fitting_builds(
    machine: Machine, python_version: str | None, framework: str, version: str | None = None
) -> list[Build]:
    """Return the builds that fit, best first.

    All serve the same GPUs equally well: every one if any build can, or else the newest. What is unknown does not limit
    the choice, except the GPU: without one whose capability is known, nothing fits.
    """
    builds = [
        candidate for candidate in candidates(framework, version) if not obstacles(candidate, machine, python_version)
    ]
    coverage = [_coverage(build, machine) for build in builds]
    best = max(coverage, default=None)
    builds = [build for build, served in zip(builds, coverage, strict=True) if served == best]
    return sorted(builds, key=lambda build: _merit(build, machine), reverse=True)


def nearest_builds(
    machine: Machine, python_version: str | None, framework: str, installed: str, version: str | None = None
) -> list[Build]:
    """Return the builds that serve the most GPUs: first those that serve them best, then the nearest to `installed`.

    Of another series the last patch release comes first, and of two series that are equally near, the later.
    """
    own = candidates(framework, installed.partition("+")[0]) if version is None else []
    known = dict.fromkeys((*candidates(framework, version), *own))
    builds = [build for build in known if not obstacles(build, machine, python_version)]
    most = max((tuple(map(bool, _coverage(build, machine))) for build in builds), default=None)
    builds = [build for build in builds if tuple(map(bool, _coverage(build, machine))) == most]
    series = sorted({release(installed), *(release(build.version) for build in builds_of(framework))})

    def nearness(build: Build) -> tuple[object, ...]:
        is_same = parts(build.version)[:3] == parts(installed)[:3]
        distance = abs(series.index(release(build.version)) - series.index(release(installed)))
        return _coverage(build, machine), is_same, build.defect != "search", -distance, _merit(build, machine)

    return sorted(builds, key=nearness, reverse=True)


def candidates(framework: str, version: str | None) -> list[Build]:
    """Return the builds of a release (2.10.1), a series (2.10 or 2.10.*), or a variant (2.7.1+cu128)."""
    builds = [build for build in builds_of(framework) if build.confirmed]
    if version is None:
        return builds
    number, _, variant = version.removesuffix(".*").partition("+")
    if entry_of(framework).variant_in_post_release and ".post" in number:
        number, variant = number.replace(".post", "+cu").split("+")[:2]
    if len(parts(number)) < 3 or version.endswith(".*"):
        builds = [build for build in builds if f"{build.version}.".startswith(f"{number}.")]
    else:
        builds = [build for build in (*builds, *later_patch_builds(framework, number)) if build.version == number]
    return [build for build in builds if build.confirmed and variant in ("", build.variant)]


def obstacles(build: Build, machine: Machine, python_version: str | None) -> set[Obstacle]:
    """Return everything that keeps this build from working on at least one of the machine's GPUs."""
    platform = build.on(machine)
    if platform is None:
        return {"platform"}
    found: set[Obstacle] = set()
    with_code = [capability for capability in capabilities(machine) if gpu_fit(build, machine, capability) in _WORTH]
    if not with_code:
        found.add("gpu")
    if not (_driver_runs(build, machine) and (not with_code or any(_worth(build, machine, c) for c in with_code))):
        found.add("driver")
    if machine.glibc and platform.glibc and release(machine.glibc) < release(platform.glibc):
        found.add("glibc")
    if python_version and python_version not in platform.python:
        found.add("python")
    return found


def gpu_fit(build: Build, machine: Machine, capability: str) -> cuda.CodeFit:
    """Tell whether the build, and a cuDNN that it accepts, have code for this GPU."""
    platform = build.on(machine)
    fit = code_fit(build.framework, build.version, build.cuda, platform.architectures if platform else (), capability)
    if build.cudnn and not cuda.cudnn_supports(build.cudnn, capability):
        return "gpu-too-old"
    # NVIDIA builds the libraries for a Jetson apart, so PTX in the framework does not help.
    return "gpu-too-new" if fit == "ptx-only" and capability in cuda.JETSONS else fit


@lru_cache(maxsize=8192)
def code_fit(framework: str, version: str, built_for: str, targets: tuple[str, ...], capability: str) -> cuda.CodeFit:
    """Judge by the known-bad pairs, then by the build's own targets, or without those by what its CUDA can target."""
    fit = cuda.code_fit(targets, capability, built_for) if targets else cuda.release_fit(built_for, capability)
    # Only a private build can hold real code for the GPU of a known-bad pair, and reports are not about those.
    if targets and fit == "native" and cuda.compiler_targets(built_for, capability):
        return fit
    return known_bad(framework, version, built_for, capability) or fit


def known_bad(framework: str, version: str, built_for: str | None, capability: str) -> cuda.CodeFit | None:
    for row in (*table("known_bad"), *entry_of(framework).table("known_bad")):
        if (
            within(version, row["versions"])
            and (within(built_for, row["cuda"]) if built_for else not row["cuda"])
            and within(capability, row["capability"])
        ):
            return "gpu-too-old" if row["code"] == "gpu-too-old" else "gpu-too-new"
    return None


def capabilities(machine: Machine) -> list[str]:
    """Return the GPUs' known compute capabilities, newest first."""
    return sorted({gpu.capability for gpu in machine.usable_gpus if gpu.capability}, key=release, reverse=True)


def served(build: Build, machine: Machine) -> list[str]:
    """Return the capabilities on which the build will run here."""
    return [capability for capability in capabilities(machine) if _worth(build, machine, capability)]


def driver_cuda(machine: Machine) -> str | None:
    driver = machine.driver
    if not driver.works:
        return None
    return driver.cuda or (cuda.cuda_of_driver(driver.version) if driver.version else None)


def driver_against_gpu(machine: Machine, capability: str) -> Literal["too-old", "too-new"] | None:
    """Return how the driver misses the GPU, if it does. A driver that has itself reported the GPU is not doubted."""
    reported = driver_cuda(machine)
    if reported is None or "described" not in (machine.driver.source, *(gpu.source for gpu in machine.gpus)):
        return None
    first, last = _reported_by_its_drivers(capability)
    if first and release(reported) < release(first):
        return "too-old"
    return "too-new" if last and release(reported) > release(last) else None


def driver_knows(built_for: str, machine: Machine) -> bool:
    """Tell whether the driver is as new as this CUDA, as it must be to compile its PTX. An unknown one counts."""
    reported = driver_cuda(machine)
    return reported is None or release(reported) >= release(built_for)


@lru_cache
def _reported_by_its_drivers(capability: str) -> tuple[str | None, ...]:
    """Return the CUDA of the GPU's first and last branch: Windows numbers drivers past their branch's number."""
    return tuple(cuda.cuda_of_driver(str(branch)) if branch else None for branch in branches_for([capability]))


def _driver_runs(build: Build, machine: Machine) -> bool:
    if machine.os == "wsl" and not driver_knows(OLDEST_CUDA_IN_WSL, machine):
        return False
    reported = driver_cuda(machine)
    return reported is None or cuda.driver_runs(build.cuda, reported, machine.driver.version, machine.os)


def _worth(build: Build, machine: Machine, capability: str) -> int:
    fit = gpu_fit(build, machine, capability)
    if driver_against_gpu(machine, capability) or (fit == "ptx-only" and not driver_knows(build.cuda, machine)):
        return 0
    return _WORTH.get(fit, 0)


def _coverage(build: Build, machine: Machine) -> tuple[int, ...]:
    return tuple(_worth(build, machine, capability) for capability in capabilities(machine))


def _merit(build: Build, machine: Machine) -> tuple[object, ...]:
    # A package such as cupy-cuda12x is meant for every driver of its major release.
    known = driver_knows(build.cuda, machine) or build.package.endswith(f"cuda{major(build.cuda)}x")
    return (
        build.defect != "search",  # a faulty extra is simply not used
        final_version(build.version),
        # Kernels that are compiled while the program runs need a compiler that knows the GPU.
        all(cuda.compiler_targets(build.cuda, capability) for capability in served(build, machine)),
        known,
        bool(build.linux and build.linux.on_pypi),
        # The newest CUDA that the driver knows, or else the one that is least ahead of it.
        release(build.cuda) if known else tuple(-number for number in release(build.cuda)),
    )
