"""Puts the machine that a text describes before the rules that judge a live one."""

from collections.abc import Iterator
from typing import NamedTuple, cast

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import FRAMEWORK_RULES
from gpuenv_gui.diagnose.numbers import explain_numbers, explain_toolkit
from gpuenv_gui.diagnose.rules import driver_fit, install
from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.logs.facts.builds import cuda_of_version
from gpuenv_gui.logs.facts.claims import spans_of
from gpuenv_gui.logs.facts.gathered import Facts, value
from gpuenv_gui.logs.facts.packages import framework_of
from gpuenv_gui.model.explanation import Span
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import ApiStatus, Driver, Gpu, Machine, System, Toolkit
from gpuenv_gui.model.snapshot import Companion, Distribution, Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import builds_of, known_build
from gpuenv_gui.packages.entries import entry_of


class Ruling(NamedTuple):
    finding: Finding
    sure: bool  # it holds for every build and GPU that the text could mean
    spans: tuple[Span, ...]


class Judgement(NamedTuple):
    rulings: list[Ruling]
    notes: list[Finding]
    gpu_fits: bool


def machine_of(facts: Facts) -> Machine:
    system = cast(System, facts.os if facts.os in ("windows", "wsl") else "linux")
    version, supported = value(facts.drivers), facts.driver_cuda
    exact = version if version and "." in version else None
    driver = Driver(exact, supported, "described", cuda_api=ApiStatus("ok")) if supported else Driver()
    gpus = tuple(Gpu(gpu.claim.value, "described", gpu.capability) for gpu in facts.present_gpus)
    toolkit = facts.installed_cuda
    return Machine(system, gpus, driver, toolkits=(Toolkit(None, toolkit),) if toolkit else ())


def judge(facts: Facts) -> Judgement:
    machine, environment = machine_of(facts), _environment(facts)
    without_cuda = list(_of_build(facts, machine, environment))
    rulings = [*without_cuda, *_of_driver(facts, machine), *_of_python(facts)]
    builds, settled = _possible_builds(facts)
    machines = [replace(machine, gpus=(gpu,)) for gpu in machine.gpus if gpu.capability] or [replace(machine, gpus=())]
    subjects = [Subject(one_gpu, environment, build) for build in builds for one_gpu in machines]
    rules = [rule for rule in FRAMEWORK_RULES if rule.for_logs]
    verdicts = [[finding for rule in rules for finding in rule.check(subject)] for subject in subjects]
    for finding in {finding.code: finding for found in reversed(verdicts) for finding in found}.values():
        holds = [
            any((verdict.code, verdict.severity) == (finding.code, "error") for verdict in found) for found in verdicts
        ]
        everywhere = all(holds)
        if finding.code == "driver-too-old" and any(holds) and not everywhere and not facts.cuda:
            continue  # the release has a build for this driver too, and the text doesn't say which is installed
        if finding.code != "not-checked" and not without_cuda:
            rulings.append(Ruling(finding, everywhere and settled, _spans(facts, finding.code)))
    doubts = {finding.code for found in verdicts for finding in found} & {"gpu-too-new", "gpu-too-old", "not-checked"}
    gpu_fits = bool(subjects and settled and facts.capability and not doubts)
    notes = list(explain_numbers(subjects[:1]) if settled and len(builds) == 1 else explain_toolkit(machine))
    explained = facts.driver_cudas and not any(
        ruling.finding.code == "driver-too-old" for ruling in rulings if ruling.sure
    )
    return Judgement(rulings, notes if explained else [], gpu_fits)


def _of_build(facts: Facts, machine: Machine, environment: Environment) -> Iterator[Ruling]:
    version = facts.version or ""
    has_windows_build = entry_of(facts.framework or "").uses_gpu_on_windows(version) or "+cuda" in version
    unsupported = facts.os == "windows" and not has_windows_build
    if facts.framework and (unsupported or facts.without_cuda):
        claims = [facts.without_cuda] if facts.without_cuda else facts.versions[:1]
        framework = replace(_framework(facts, None), cuda_build=False)
        for finding in install.check_build(Subject(machine, environment, framework)):
            yield Ruling(replace(finding, evidence=()), True, spans_of(claims))


def _of_driver(facts: Facts, machine: Machine) -> Iterator[Ruling]:
    """Yield that the driver can't run the card, unless a program lists the card and so shows that it does."""
    listed = any(claim.shown for claim in (*(gpu.claim for gpu in facts.gpus), *facts.capabilities))
    if not listed and (finding := driver_fit.runs_no_gpu(machine, driver_guidance(machine))):
        yield Ruling(finding, False, _spans(facts, "driver-too-old"))


def _possible_builds(facts: Facts) -> tuple[list[Framework], bool]:
    """Return the builds that may have run, the likeliest first, and whether the one that did is surely among them."""
    name, version = facts.framework or "", facts.version
    published = [build for build in builds_of(name) if version and release(build.version) == release(version)]
    cudas = list(dict.fromkeys(build.cuda for build in published))
    if facts.cuda:
        stated = facts.cuda.value
        vague = [cuda for cuda in cudas if len(parts(stated)) == 1 and major(cuda) == major(stated)]
        return [_framework(facts, cuda) for cuda in vague or [stated]], len(parts(stated)) > 1 or bool(vague)
    guess = facts.installed_cuda
    if not cudas or not version:
        ignores_toolkit = version and entry_of(name).carries_its_libraries
        return [_framework(facts, guess)] if guess and not ignores_toolkit else [], False
    usual = known_build(name, version, None)
    cudas.sort(key=lambda cuda: (not guess or release(cuda) != release(guess), not usual or cuda != usual.cuda))
    own_build = any(mark in version for mark in ("+nv", "+git", "dev", "a0"))
    return [_framework(facts, cuda) for cuda in cudas], not own_build


def _framework(facts: Facts, cuda: str | None) -> Framework:
    companions = tuple(
        Companion(name, version, cuda_of_version(version), False if version.endswith("+cpu") else None)
        for name in entry_of(facts.framework or "").companions
        if facts.version and (version := value(facts.packages.get(name, [])))
    )
    name = facts.framework or ""
    return Framework(name, facts.version or "", name, "", True, cuda, None, facts.architectures, companions=companions)


def _environment(facts: Facts) -> Environment:
    known = facts.packages.items() if facts.version else ()
    installed = tuple(Distribution(name, claims[0].value, "", "") for name, claims in known)
    return Environment("", python_version=value(facts.pythons), distributions=installed)


def _spans(facts: Facts, code: str) -> tuple[Span, ...]:
    claims = [*facts.versions[:1], *([facts.cuda] if facts.cuda else [])]
    if code == "package-conflict":
        others = ("numpy", "protobuf", *entry_of(facts.framework or "").companions)
        claims += [facts.packages[name][0] for name in others if name in facts.packages]
    elif code == "driver-too-old":
        claims += (facts.driver_cudas or facts.drivers)[:1]
    else:
        claims += [gpu.claim for gpu in facts.present_gpus]
    return spans_of(claims)


def _of_python(facts: Facts) -> Iterator[Ruling]:
    """Yield why pip found nothing, where the tables show that the release has no wheel for this Python."""
    python = value(facts.pythons)
    if not (facts.requested and python):
        return
    package, version = facts.requested
    ranges = [
        platform.python
        for build in builds_of(framework_of(package) or "")
        if version and release(build.version) == release(version)
        for platform in (build.linux, build.windows)
        if platform
    ]
    if not ranges or any(python in pythons for pythons in ranges):
        return
    first = min((pythons.first for pythons in ranges), key=release)
    last = max((pythons.last for pythons in ranges), key=release)
    title = msg("{package} has no build for Python {python}", package=f"{package} {version}", python=python)
    advice = msg(
        "It is built for Python {first} to {last}. Make a new environment with one of those.", first=first, last=last
    )
    yield Ruling(Finding("python-unsupported", "error", "framework", title, advice), True, (facts.pythons[0].span,))
