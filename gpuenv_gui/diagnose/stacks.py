"""Which chains an environment shows. However many GPU packages it has, they stay few."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.chain import chain, packages_link
from gpuenv_gui.diagnose.numbers import cuda_numbers
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding, Stack, without_notes
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage, Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.incidental import gpu_frameworks

_MOST_PACKAGE_CHAINS = 2


def stacks_of(snapshot: Snapshot, findings: Sequence[Finding]) -> tuple[Stack, ...]:
    """Return every environment's chains, or the machine's alone if there is no environment."""
    stacks: list[Stack] = []
    for environment in snapshot.environments:
        own = [finding for finding in findings if finding.python in (None, environment.python)]
        stacks += _of_environment(snapshot.machine, environment, own)
    return tuple(stacks) or (_stack(snapshot.machine, None, None, findings),)


def _of_environment(machine: Machine, environment: Environment, findings: Sequence[Finding]) -> list[Stack]:
    if not environment.packages:
        return [_stack(machine, environment, framework, findings) for framework in environment.frameworks or [None]]
    frameworks = gpu_frameworks(environment)
    packages = sorted(environment.packages, key=_prominence)
    chained = _with_own_problems(packages, frameworks, findings)[:_MOST_PACKAGE_CHAINS]
    if frameworks:
        stacks = [_stack(machine, environment, package, findings) for package in chained]
        for framework in frameworks:
            stacks.append(_with_packages(_stack(machine, environment, framework, findings), packages, findings))
        failing = {finding.framework for finding in findings if finding.severity == "error" and not finding.package}
        return sorted(stacks, key=lambda stack: stack.framework not in failing)
    chained = chained or packages[:1]
    first, *rest = (_stack(machine, environment, package, findings) for package in chained)
    others = [package for package in packages if package not in chained]
    return [_with_packages(first, others, findings) if others else first, *rest]


def _prominence(package: GpuPackage) -> tuple[bool, ...]:
    """Sort first the packages that a user is likeliest to know, and of which there is most to show."""
    return package.cuda_build is False, not package.display_name, bool(package.required_by), not package.libraries


def _with_own_problems(
    packages: Sequence[GpuPackage], frameworks: Sequence[Framework], findings: Sequence[Finding]
) -> list[GpuPackage]:
    """Return the packages with a problem that no framework's chain shows, the broken ones first."""
    problems = [finding for finding in without_notes(findings) if finding.code != "not-checked"]
    names = {framework.name for framework in frameworks}
    shown = {problem.code for problem in problems if problem.framework in names}
    # Beside a framework, the link for all packages says enough of a fault that lies in the package itself.
    problems = [
        problem for problem in problems if problem.code not in shown and not (names and problem.link == "framework")
    ]
    troubled = {problem.framework for problem in problems}
    broken = {problem.framework for problem in problems if problem.severity == "error"}
    return sorted((package for package in packages if package.name in troubled), key=lambda one: one.name not in broken)


def _stack(
    machine: Machine, environment: Environment | None, framework: Framework | None, findings: Sequence[Finding]
) -> Stack:
    python = environment.python if environment else None
    name = framework.name if framework else None
    own = [finding for finding in findings if finding.python in (None, python) and finding.framework in (None, name)]
    return Stack(python, name, chain(machine, framework, own), cuda_numbers(machine, framework, environment, own))


def _with_packages(stack: Stack, packages: Sequence[GpuPackage], findings: Sequence[Finding]) -> Stack:
    numbers = replace(stack.numbers, explanation=(*stack.numbers.explanation, *_built_for(packages)))
    return replace(stack, chain=(*stack.chain, packages_link(packages, findings)), numbers=numbers)


def _built_for(packages: Sequence[GpuPackage]) -> Iterator[Text]:
    """Yield a sentence for each major CUDA release, with the packages that were built for it."""
    by_major: dict[int, list[GpuPackage]] = defaultdict(list)
    for package in packages:
        if package.cuda:
            by_major[major(package.cuda)].append(package)
    for number, alike in sorted(by_major.items()):
        cuda = alike[0].cuda if len({package.cuda for package in alike}) == 1 else number
        yield msg("Built for CUDA {cuda}: {packages}.", cuda=cuda, packages=wording.few([one.title for one in alike]))
