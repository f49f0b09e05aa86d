"""Which steps the test has for an environment, and who runs them."""

import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.bundled import resource
from gpuenv_gui.gputest.package_steps import planned_step
from gpuenv_gui.model.results import TestOptions, TestStep
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import parts
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import missing_compiler_severity
from gpuenv_gui.packages.incidental import gpu_frameworks

LIBRARY_CHECKS = {"product": "cublas", "convolution": "cudnn"}
# Each after those that it links to.
_FILES = {
    name: rf"(?:lib)?{name}(?:\.so\.\d+(?:\.\d)?|64_\d+\.dll)" for name in ("cudart", "cublasLt", "cublas", "cudnn")
}


def planned_steps(environment: Environment | None, options: TestOptions | None = None) -> tuple[TestStep, ...]:
    steps = [
        TestStep("driver", msg("Start the driver")),
        TestStep("memory", msg("Copy data to the GPU and back")),
        TestStep("kernel", msg("Run a small program on the GPU")),
    ]
    packages = environment.packages if environment else ()
    used_by_packages = {library.component for package in packages for library in package.libraries}
    for name, title in (("cublas", msg("Multiply matrices (cuBLAS)")), ("cudnn", msg("Run a convolution (cuDNN)"))):
        step = TestStep(name, title)
        if environment and environment.not_checked:
            step = replace(step, status="skipped", detail=environment.why_not_checked)
        elif not (environment and _has_use_for(environment, name)):
            detail = msg("Nothing here uses this library.")
            if name in used_by_packages:
                detail = msg("Left to the steps of the packages that use it.")
            step = replace(step, status="skipped", detail=detail, applies=False)
        steps.append(step)
    for framework in gpu_frameworks(environment) if environment else ():
        steps.append(TestStep(framework.name, msg("Train with {framework}", framework=framework.title)))
    steps += map(planned_step, packages)
    if options and options.repeat:
        steps.append(TestStep("endurance", msg("Keep computing for {seconds} s", seconds=options.repeat)))
    return tuple(steps)


def libraries_run_by(framework: str) -> list[str]:
    return [name for name in LIBRARY_CHECKS.values() if name != "cudnn" or entry_of(framework).uses_cudnn]


def script_files(framework: str | None) -> list[str]:
    """Return the test's script, and the file that computes for it: the framework's, or else that for bare libraries."""
    bare = resource("scripts", "gpu_checks", "with_libraries.py")
    return [
        str(resource("scripts", "framework_test.py")),
        str(entry_of(framework).file("gpu_check.py") if framework else bare),
    ]


def script_options(environment: Environment, framework: Framework) -> list[str]:
    """Return the options that make the script start a framework as the check expects the user's program to."""
    options = entry_of(framework.name).test_arguments(environment, framework)
    tools = framework.compiler
    # Such a release needs the tools only when it is asked to compile, and would then abort.
    if tools and not (tools.ptxas and tools.libdevice) and missing_compiler_severity(framework) != "error":
        return [*options, "--no-compiling"]
    return options


def own_libraries(environment: Environment) -> dict[str, list[str]]:
    """Return the libraries of the environment's wheels or conda packages, in every release.

    cuDNN may need an older cuBLAS.
    """
    if not environment.site:
        return {}
    wheels = Path(environment.site, "nvidia")
    folders = [folder for pattern in ("*/lib", "*/bin", "*/bin/x86_64") for folder in wheels.glob(pattern)]
    if environment.kind == "conda":
        folders += [Path(environment.prefix, folder) for folder in ("lib", "bin", "Library/bin", "Library/bin/x64")]
    files = [file for folder in folders for file in folder.glob("*cu*")]
    newest_first = sorted(files, key=lambda file: parts(re.findall(r"\d+|$", file.name.replace("64_", ""))[0]))[::-1]
    found = {
        name: [str(file) for file in newest_first if re.fullmatch(like, file.name)] for name, like in _FILES.items()
    }
    return {name: paths for name, paths in found.items() if paths}


def _has_use_for(environment: Environment, library: str) -> bool:
    if frameworks := gpu_frameworks(environment):
        return any(library in libraries_run_by(framework.name) for framework in frameworks)
    return library in own_libraries(environment)
