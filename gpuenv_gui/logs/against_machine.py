"""Lets a check of this computer confirm, or speak against, what a log suggests."""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts.claims import mentions
from gpuenv_gui.logs.facts.gathered import Facts, value
from gpuenv_gui.logs.scoring import CERTAIN, Candidate, ranked
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import release
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.incidental import gpu_frameworks

_CONFIRMED, _FOUND_HERE, _NOT_SEEN_HERE = 98, 66, 25
_MOST_NAMES, _MOST_LINES = 12, 10
_OF_AN_INSTALLATION = ("cpu-only-build", "cuda-library-missing", "cudnn-missing", "package-conflict", "install-damaged")


class LocalCheck(Record, frozen=True):
    diagnosis: Diagnosis
    environment: Environment | None

    def framework(self, facts: Facts) -> Framework | None:
        """Return the framework or other GPU package here that the log comes from."""
        if self.environment is None:
            return None
        if facts.framework is None:
            installed = gpu_frameworks(self.environment) or self.environment.packages
            return installed[0] if len(installed) == 1 else None
        return next((framework for framework in self.environment.gpu_users if framework.name == facts.framework), None)

    @property
    def python(self) -> str | None:
        return self.environment.python if self.environment else None

    def problems(self) -> list[Finding]:
        return without_notes(self.diagnosis.findings_for(self.python))


def is_another_computer(facts: Facts, here: LocalCheck) -> bool:
    return any(_machine_differences(facts, here))


def mismatch(facts: Facts, here: LocalCheck) -> Finding | None:
    seen = [*_machine_differences(facts, here), *_environment_differences(facts, here)]
    if not seen:
        return None
    title = msg("The log does not seem to come from this environment")
    advice = msg("Choose the environment that the program really ran in, on the computer where it ran.")
    return Finding("environment-mismatch", "warning", "framework", title, advice, tuple(seen), here.python)


def reweighed(
    found: list[Candidate], excerpt: Excerpt, facts: Facts, here: LocalCheck, trouble: bool
) -> list[Candidate]:
    """Return the candidates, weighed again by what the check finds or does not find."""
    framework = here.framework(facts)
    packages = _packages_in_log(excerpt, facts, here)
    names = {None, *(user.name for user in (framework, *packages) if user)}
    related = [problem for problem in here.problems() if problem.framework in names]
    # Of two with one code, the one about a package that the log's messages name is meant.
    authors = {package.name for candidate in found for package in _authors(candidate, excerpt, packages)}
    related.sort(key=lambda problem: (problem.severity != "error", problem.framework not in {None, *authors}))
    live = {problem.code: problem for problem in reversed(related) if problem.code != "not-checked"}
    for note in _notes_that_apply(excerpt, facts, here):
        live.setdefault(note.code, replace(note, severity="warning"))
    unsure = any(problem.code == "not-checked" for problem in related) or any(one.not_checked for one in packages)
    examined = ("machine", "framework") if framework else ("machine",)
    # A check can't see an extension's build, or what a program does.
    visible = {name for name, code in CODES.items() if code.always_found_in in examined and not unsure}
    result = []
    for candidate in found:
        finding, weight = candidate.finding, candidate.weight
        # A package's message may guess at another cause than the one that its files show.
        its_own = _about_its_author(candidate, _authors(candidate, excerpt, packages), [*live.values()])
        if confirmed := live.pop(its_own.code if its_own and finding.code not in live else finding.code, None):
            is_root_error = confirmed.severity == "error" and not confirmed.follows
            confirmed_weight = _CONFIRMED if is_root_error else max(weight, CERTAIN)
            candidate = Candidate(confirmed, confirmed_weight - (weight < found[0].weight), candidate.spans)
        elif finding.code in visible and weight >= CERTAIN:
            absent = msg("A check does not show this here now: it has been fixed, or only that program meets it.")
            candidate = candidate._replace(finding=replace(finding, advice=paragraph([absent, finding.advice])))
        elif finding.code in visible:
            candidate = candidate._replace(weight=weight - _NOT_SEEN_HERE)
        result.append(candidate)
    root = next((problem for problem in related if problem.severity == "error" and problem.code in live), None)
    if root and trouble:
        result.append(Candidate(root, _FOUND_HERE, (), msg("Does the error remain once this is fixed?")))
    return ranked(result)


def _notes_that_apply(excerpt: Excerpt, facts: Facts, here: LocalCheck) -> Iterator[Finding]:
    """Yield faults of packages that came with another. They are only notes until a log shows that these are used."""
    packages = {package.name: package for package in here.environment.packages} if here.environment else {}
    for note in here.diagnosis.findings_for(here.python):
        if note.severity != "info" or note.code == "not-checked":
            continue
        package = packages.get(note.framework or "")
        is_cpu_build = (note.code, note.framework) == ("cpu-only-build", facts.framework)
        if is_cpu_build or (package and mentions(excerpt, _names(package))):
            yield note


def _packages_in_log(excerpt: Excerpt, facts: Facts, here: LocalCheck) -> list[GpuPackage]:
    """Return the troubled or unexamined packages that the log names, if only by an application or a lost library."""
    if here.environment is None:
        return []
    troubled = {problem.framework for problem in here.problems()}
    suspects = [package for package in here.environment.packages if package.name in troubled or package.not_checked]
    lacking = {library.name.lower() for library in facts.libraries if library.missing}
    # A framework requires packages that most of its programs never call.
    frameworks = {
        name for found in here.environment.frameworks for name in (found.distribution, *entry_of(found.name).companions)
    }
    return [
        package
        for package in suspects
        if mentions(excerpt, _names(package, *(name for name in package.required_by if name not in frameworks)))
        or any(library.state == "missing" and library.name.lower() in lacking for library in package.libraries)
    ]


def _names(package: GpuPackage, *others: str) -> str:
    """Return a pattern for the package's names and these others, however their words are joined."""
    names = dict.fromkeys(filter(None, (package.distribution, package.module, *others)))
    spelt = ("[-_.]".join(map(re.escape, re.split("[-_.]", name.lower()))) for name in [*names][:_MOST_NAMES])
    return rf"(?<![a-z])(?:lib)?(?:{'|'.join(spelt)})(?![a-z])"


def _authors(candidate: Candidate, excerpt: Excerpt, packages: Sequence[GpuPackage]) -> list[GpuPackage]:
    """Return the packages that are named in the lines on which the candidate rests."""
    lines = "\n".join(excerpt.text[slice(*excerpt.surroundings(span))] for span in candidate.spans[:_MOST_LINES])
    return [package for package in packages if re.search(_names(package), lines, re.IGNORECASE)]


def _about_its_author(
    candidate: Candidate, authors: Sequence[GpuPackage], problems: Sequence[Finding]
) -> Finding | None:
    """Return the check's error about the package whose message says that it is not properly installed."""
    if candidate.finding.code not in _OF_AN_INSTALLATION:
        return None
    names = {package.name for package in authors}
    return next((problem for problem in problems if problem.framework in names and problem.severity == "error"), None)


def _machine_differences(facts: Facts, here: LocalCheck) -> Iterator[Text]:
    machine = here.diagnosis.snapshot.machine
    if facts.os and (facts.os == "windows") != (machine.os == "windows"):
        yield msg("The log comes from {there}, and this is {here}.", there=facts.os, here=machine.os)
    capabilities = {gpu.capability for gpu in machine.gpus}
    named = [gpu for gpu in facts.present_gpus if gpu.capability]
    if named and None not in capabilities and capabilities.isdisjoint(gpu.capability for gpu in named):
        yield msg("The log is about the {gpu}, which was not found in this computer.", gpu=named[0].claim.value)


def _environment_differences(facts: Facts, here: LocalCheck) -> Iterator[Text]:
    environment, framework = here.environment, here.framework(facts)
    if environment is None:
        return
    if framework and facts.version and release(facts.version) != release(framework.version):
        yield msg(
            "The log is about version {version}, and here is {title}.", version=facts.version, title=framework.title
        )
    if framework is None and facts.framework in FRAMEWORK_TITLES and not facts.requested:
        yield msg("{framework} is not installed here.", framework=FRAMEWORK_TITLES[facts.framework or ""])
    if facts.prefixes and not any(ran_in(environment, prefix.value) for prefix in facts.prefixes):
        yield msg(
            "The log's packages are in {there}, and this is {here}.",
            there=value(facts.prefixes),
            here=environment.prefix,
        )


def ran_in(environment: Environment, prefix: str) -> bool:
    """Return whether a log's prefix is the environment's. It is compared as text, and never opened."""

    def plain(path: str) -> str:
        return "/".join(filter(None, path.replace("\\", "/").lower().split("/"))) + "/"

    places = (environment.site, f"{environment.prefix}/lib", *(framework.site for framework in environment.gpu_users))
    return any(plain(prefix) + "lib" in plain(place) for place in places)
