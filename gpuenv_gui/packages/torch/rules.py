"""PyTorch's own rules: torchvision and torchaudio must match it."""

from collections.abc import Iterator

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.requirements import can_agree, requirements_of
from gpuenv_gui.model.snapshot import Companion
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import parts, release
from gpuenv_gui.packages.builds import known_build
from gpuenv_gui.packages.recipes import requirements_for
from gpuenv_gui.packages.torch.entry import companion_versions

# Before these, a companion refuses to start unless CUDA's minor release is torch's too.
_MINOR_MAY_DIFFER_FROM = {"torchvision": (0, 15, 0), "torchaudio": (2, 11, 1)}


class Rules(PackageRules):
    def check_companions(self, subject: Subject) -> Iterator[Finding]:
        framework = subject.framework
        if not framework.cuda:
            return
        build = known_build("torch", framework.version, framework.cuda)
        for companion in framework.companions:
            if (misfit := _misfit(subject, companion)) is None:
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
            finding = replace(finding, companion=companion.name)
            yield replace(finding, requirements=tuple(needed), reinstall=(companion.name,)) if needed else finding

    def unfit_companions(self, subject: Subject) -> list[str]:
        companions = subject.framework.companions if subject.framework.cuda else ()
        return [companion.name for companion in companions if _misfit(subject, companion)]


def _misfit(subject: Subject, companion: Companion) -> tuple[Text, Severity] | None:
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
