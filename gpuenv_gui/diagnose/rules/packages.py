"""Do the framework and the packages around it fit each other?"""

import re
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.requirements import can_agree, is_met, requirements_of
from gpuenv_gui.model.snapshot import Companion
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import known_build, pins
from gpuenv_gui.packages.frameworks import is_gpu_variant, same_release
from gpuenv_gui.packages.jax.entry import JAX_PARTS
from gpuenv_gui.packages.recipes import requirements_for
from gpuenv_gui.packages.torch.entry import companion_versions

# Before these, a companion refuses to start unless CUDA's minor release is torch's too.
_MINOR_MAY_DIFFER_FROM = {"torchvision": (0, 15, 0), "torchaudio": (2, 11, 1)}


def check_variants(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    others = list(filter(None, map(subject.environment.distribution, framework.overwritten)))
    if framework.name == "tensorflow" and framework.cuda_build:
        # From 2.1 to 2.11, tensorflow and tensorflow-gpu are one build under two names.
        others = [other for other in others if other.version != framework.version]
    if not others:
        return
    names = {"package": framework.distribution, "others": ", ".join(other.name for other in others)}
    title = msg("{package} and {others} are both installed, and overwrite each other", **names)
    seen = [msg("The files that are there now are those of {package} {version}.", version=framework.version, **names)]
    lost_gpu = not framework.cuda_build and any(is_gpu_variant(other.name) for other in others)
    if lost_gpu or framework.damage or framework.name == "cupy":
        advice = msg("Only one may be installed. Repair this environment to keep the one that uses your GPU.")
        again = [same_release(framework)] if framework.cuda_build else []
        yield subject.finding(
            "package-conflict", "framework", title, advice, seen, requirements=again, reinstall=[framework.distribution]
        )
    elif framework.cuda_build:
        advice = msg(
            "It works for now, but updating or uninstalling {others} will break it. Uninstall both, then install "
            "{package} alone.",
            **names,
        )
        yield subject.finding("package-conflict", "framework", title, advice, seen, severity="warning")


def check_limits(subject: Subject) -> Iterator[Finding]:
    framework, environment = subject.framework, subject.environment
    limits = pins(framework.name, framework.version, subject.machine.os, proven=True)
    distribution, numpy = environment.distribution(framework.distribution), environment.distribution("numpy")
    # A NumPy just outside the declared range mostly works. One of another major release does not.
    for declared in requirements_of(distribution, environment) if distribution and numpy else ():
        if numpy and declared.name == "numpy" and not can_agree(str(declared.specifier), f"=={major(numpy.version)}.*"):
            limits["numpy"] = str(declared.specifier & limits.get("numpy", ""))
    for name, limit in limits.items():
        installed = environment.distribution(name)
        if installed and not is_met(Requirement(name + limit), environment):
            names = {"framework": framework.title, "package": name, "version": installed.version}
            title = msg("{framework} does not work with {package} {version}", needed=name + limit, **names)
            advice = msg("It needs {needed}. Repair this environment to install that.", needed=name + limit, **names)
            yield subject.finding("package-conflict", "framework", title, advice, requirements=[name + limit])


def check_torch_companions(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    if framework.name != "torch" or not framework.cuda:
        return
    build = known_build("torch", framework.version, framework.cuda)
    for companion in framework.companions:
        if (misfit := _torch_companion_misfit(subject, companion)) is None:
            continue
        why, severity = misfit
        names = {"package": companion.name, "version": companion.version, "framework": framework.title}
        title = msg("{package} {version} does not match {framework}", **names)
        needed = []
        if build and build.on(subject.machine):
            fitting = requirements_for(build, subject.machine, None, [companion.name])
            needed = [line for line in fitting if Requirement(line).name == companion.name]
        if needed:
            advice = msg("Repair this environment to install {needed}.", needed=needed[0])
        else:
            advice = msg("Install it again from the place that PyTorch came from.")
        finding = subject.finding("package-conflict", "framework", title, advice, [why], severity=severity)
        yield replace(finding, requirements=tuple(needed), reinstall=(companion.name,)) if needed else finding


def check_jax_parts(subject: Subject) -> Iterator[Finding]:
    framework, environment = subject.framework, subject.environment
    distribution = environment.distribution(framework.distribution)
    if framework.name != "jax" or not framework.cuda or distribution is None:
        return
    versions = {companion.name: companion.version for companion in framework.companions}
    seen = [msg("{package} is version {version}.", package=name, version=version) for name, version in versions.items()]
    if len({companion.cuda for companion in framework.companions if companion.cuda}) > 1:
        title = msg("{framework} has plugins for two releases of CUDA", framework=framework.title)
        advice = msg("Only one may be installed. Uninstall the plugin and pjrt packages of the other.")
        yield subject.finding("package-conflict", "framework", title, advice, seen)
        return
    always = [requirement for requirement in requirements_of(distribution, environment) if requirement.name == "jaxlib"]
    extra = requirements_of(distribution, environment, f"cuda{major(framework.cuda)}")
    with_cuda = [requirement for requirement in extra if re.fullmatch(JAX_PARTS, requirement.name)]
    # A few releases name a plugin and a jaxlib that differ.
    agree = len({parts(version)[:3] for version in versions.values()}) <= 1 or (
        len(with_cuda) > len(always) and all(is_met(requirement, environment) for requirement in with_cuda)
    )
    if not (agree and all(is_met(requirement, environment) for requirement in always)):
        title = msg("The parts of {framework} are from different releases", framework=framework.title)
        advice = msg("Repair this environment to bring them to the same release.")
        named = {requirement.name for requirement in with_cuda}
        needed = [
            *(requirement.name + str(requirement.specifier) for requirement in with_cuda),
            *sorted(versions.keys() - named),
        ]
        yield subject.finding("package-conflict", "framework", title, advice, seen, requirements=needed)


def _torch_companion_misfit(subject: Subject, companion: Companion) -> tuple[Text, Severity] | None:
    framework, environment = subject.framework, subject.environment
    installed = environment.distribution(companion.name)
    required = requirements_of(installed, environment) if installed else []
    declared = [requirement for requirement in required if requirement.name == "torch"]
    series = companion_versions(framework.version).get(companion.name)
    # Another patch release of torch is a fault to pip, and none when they run.
    torch_series = "=={}.{}.*".format(*release(framework.version)) if declared else ""
    if declared and not any(can_agree(str(requirement.specifier), torch_series) for requirement in declared):
        return msg("It requires {needed}.", needed=declared[0]), "error"
    if (
        series
        and not any(requirement.specifier for requirement in declared)
        and not can_agree(series, f"=={companion.version}")
    ):
        return msg("This PyTorch goes with {needed}.", needed=companion.name + series), "error"
    if companion.cuda_build is False:
        return msg("It is a build without CUDA, so its own operations can't run on the GPU."), "warning"
    compared = 1 if parts(companion.version) >= _MINOR_MAY_DIFFER_FROM[companion.name] else 2
    if companion.cuda and parts(companion.cuda)[:compared] != parts(framework.cuda or "")[:compared]:
        cudas = {"theirs": companion.cuda, "ours": framework.cuda}
        return msg("It was built for CUDA {theirs}, and PyTorch for CUDA {ours}.", **cudas), "error"
    return None
