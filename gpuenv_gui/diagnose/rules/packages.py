"""Do the framework and the packages around it fit each other?"""

from collections.abc import Iterator

from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.requirements import can_agree, is_met, requirements_of
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.builds import pins
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import is_gpu_variant, same_release


def check_variants(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    others = list(filter(None, map(subject.environment.distribution, framework.overwritten)))
    entry = entry_of(framework.name)
    if entry.renamed_at and framework.cuda_build:
        # For a while after a change of name, one build is published under both.
        others = [other for other in others if other.version != framework.version]
    if not others:
        return
    names = {"package": framework.distribution, "others": ", ".join(other.name for other in others)}
    title = msg("{package} and {others} are both installed, and overwrite each other", **names)
    seen = [msg("The files that are there now are those of {package} {version}.", version=framework.version, **names)]
    lost_gpu = not framework.cuda_build and any(is_gpu_variant(other.name) for other in others)
    if lost_gpu or framework.damage or entry.refuses_two_variants:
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
