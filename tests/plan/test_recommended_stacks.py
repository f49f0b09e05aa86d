"""Every recommendation, once installed as pip would install it, draws no error from the rules."""

from hypothesis import given, settings
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.knowledge.components import component_of_package
from gpuenv_gui.model.snapshot import Companion, CompilerTools, Distribution, Environment, Framework, Library, Snapshot
from gpuenv_gui.model.versions import major, short
from gpuenv_gui.plan.recommendation import choose
from tests.support.machines import situations

# Releases on PyPI and conda-forge, newest first. pip takes the first that it may.
PUBLISHED = {
    "numpy": "2.5.1 2.4.6 2.1.3 2.0.2 1.26.4 1.24.3 1.23.5 1.21.6 1.19.5 1.18.5",
    "protobuf": "6.33.0 4.25.8 3.20.3 3.19.6",
    "nvidia-cudnn-cu13": "9.29.0.40 9.12.0.46",
    "nvidia-cudnn-cu12": "9.29.0.40 9.10.2.21 9.3.0.75 9.1.0.70 8.9.7.29 8.9.4.25",
    "nvidia-cudnn-cu11": "9.10.2.21 8.9.6.50 8.9.5.29 8.7.0.84",
    "nvidia-cuda-nvcc-cu12": "12.9.86 12.8.93",
}
NEWEST_OF_MAJOR = {11: "11.8", 12: "12.9", 13: "13.5"}
SITE = "/environment/lib/python/site-packages"


def newest(package, *specifiers):
    allowed = SpecifierSet(",".join(filter(None, map(str, specifiers))))
    return next(version for version in PUBLISHED[package].split() if allowed.contains(version))


def loaded_cudnn(build, recipe, asked):
    package = f"nvidia-cudnn-cu{major(build.cuda)}"
    if from_conda := [spec.partition("=")[2] for spec in recipe.conda if spec.startswith("cudnn")]:
        return from_conda[0]
    with_extras = "[" in recipe.requirements[0]
    if package in asked or with_extras:
        return newest(package, asked.get(package, ""), build.cudnn_range if with_extras else "")
    return build.cudnn if build.brings_libraries or recipe.needs_toolkit else None


def installed(result):
    build, recipe, machine = result.build, result.recipe, result.machine
    asked = {requirement.name: requirement.specifier for requirement in map(Requirement, recipe.requirements)}
    versions = {
        name: next(iter(asked[name])).version for name in (build.package, "torchvision", "torchaudio") if name in asked
    }
    companions = tuple(
        Companion(name, version, build.cuda, True) for name, version in versions.items() if name != build.package
    )
    versions["numpy"] = newest("numpy", asked.get("numpy", ""), build.numpy)
    versions |= {name: newest(name, asked.get(name, "")) for name in ("protobuf", "nvidia-cuda-nvcc-cu12")}
    requires = {build.package: (f"numpy{build.numpy}",)}
    libraries = [Library("libcudart.so.0", "cudart", "found", f"{SITE}/libcudart")]
    if build.cudnn:
        cudnn = loaded_cudnn(build, recipe, asked)
        state, name = "found" if cudnn else "missing", f"libcudnn.so.{major(build.cudnn)}"
        libraries.append(Library(name, "cudnn", state, cudnn and f"{SITE}/{name}", version=cudnn))
    has_ptxas = build.extras or any(getattr(component_of_package(name), "name", "") == "nvcc" for name in asked)
    tools = (
        CompilerTools("ptxas", NEWEST_OF_MAJOR.get(major(build.cuda)), "libdevice") if has_ptxas else CompilerTools()
    )
    framework = Framework(
        build.framework,
        versions[build.package],
        build.package,
        SITE,
        cuda_build=True,
        cuda=build.cuda,
        cudnn=build.cudnn,
        architectures=build.on(machine).architectures,
        libraries=tuple(libraries),
        compiler=tools if build.framework in ("tensorflow", "jax") and not recipe.needs_toolkit else None,
        companions=companions,
        built_for_python=short(result.python_version),
    )
    distributions = (
        Distribution(name, version, SITE, name, requires.get(name, ())) for name, version in versions.items()
    )
    return Environment(
        "python",
        "/environment",
        result.python_version,
        "venv",
        SITE,
        distributions=tuple(distributions),
        frameworks=(framework,),
    )


def test_no_recommendation_draws_an_error():
    recommended = set()

    @settings(max_examples=600)
    @given(situations())
    def check(situation):
        machine, python, wanted = situation
        result = choose(machine, wanted, python)
        if result.build:
            recommended.add((result.build.framework, machine.os))
            findings = diagnose(Snapshot(machine, (installed(result),))).findings
            assert [str(finding.title) for finding in findings if finding.severity == "error"] == []

    check()
    assert len(recommended) == 17  # six frameworks on three systems, but for JAX on Windows
