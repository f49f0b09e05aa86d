"""Repairs the packages around a framework that stays: NumPy, its companions, or a damaged copy of itself."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import Demand, can_agree, demands, dependencies_of
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.builds import index_of_variant, known_build
from gpuenv_gui.packages.frameworks import is_cuda_package
from gpuenv_gui.packages.recipes import only_variant


def repair_packages(subject: Subject, findings: Sequence[Finding]) -> Proposal:
    environment, framework = subject.environment, subject.framework
    requirements = tuple(line for finding in findings for line in finding.requirements)
    if not requirements:
        return Proposal()
    reinstall = tuple(name for finding in findings for name in finding.reinstall)
    own = {framework.distribution, *(companion.name for companion in framework.companions)}
    loosened = {name for name in dependencies_of(own, environment) - own if not is_cuda_package(name)}
    if clash := clash_with_others(subject, requirements, {*loosened, *reinstall}, demands(environment)):
        return Proposal(obstacles=(clash,))
    build = known_build(framework.name, framework.version, framework.cuda)
    platform = build and build.on(subject.machine)
    index = (platform and platform.index_url) or index_of_variant(framework.name, framework.version)
    return Proposal(
        tuple(only_variant(line, build) if build else line for line in requirements),
        reinstall=reinstall,
        retired=framework.overwritten if framework.distribution in reinstall else (),
        loosened=tuple(sorted(loosened | {Requirement(line).name for line in requirements})),
        index_urls=(index,) if index else (),
        find_links=(platform.find_links,) if platform and platform.find_links else (),
    )


def clash_with_others(
    subject: Subject, requirements: Sequence[str], changing: Collection[str], demanded: Mapping[str, list[Demand]]
) -> Finding | None:
    """Return a finding if a package that stays rules out one of these requirements."""
    asked = [Requirement(line) for line in requirements]
    changing = {*changing, *(requirement.name for requirement in asked)}
    clashes = [
        (demand, ours)
        for ours in asked
        for demand in demanded.get(ours.name, ())
        if demand.by not in changing and not can_agree(str(ours.specifier), demand.specifier)
    ]
    if not clashes:
        return None
    seen = [
        msg(
            "{other} requires {theirs}, but the repair needs {ours}.",
            other=demand.by,
            theirs=ours.name + demand.specifier,
            ours=ours,
        )
        for demand, ours in clashes
    ]
    return would_break(subject, {demand.by for demand, _ in clashes}, seen)


def would_break(subject: Subject, others: Iterable[str], seen: Iterable[Text]) -> Finding:
    names = {"framework": subject.framework.title, "others": ", ".join(sorted(others))}
    title = msg("Repairing {framework} would break {others}", **names)
    advice = msg(
        "Uninstall {others}, repair again, and then install a release that fits. Or give {framework} an environment "
        "of its own.",
        **names,
    )
    return subject.finding("package-conflict", "framework", title, advice, seen)
