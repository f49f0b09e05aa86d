"""Lets a check of this computer confirm, or speak against, what a log suggests."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.logs.facts.gathered import Facts, value
from gpuenv_gui.logs.weighing import CERTAIN, Candidate, ranked
from gpuenv_gui.model.finding import Diagnosis, Finding, without_notes
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import FRAMEWORK_TITLES, Environment, Framework
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import release

_CONFIRMED, _FOUND_HERE, _NOT_SEEN_HERE = 98, 66, 25


class Here(Record, frozen=True):
    diagnosis: Diagnosis
    environment: Environment | None

    def framework(self, facts: Facts) -> Framework | None:
        installed = self.environment.frameworks if self.environment else ()
        if facts.framework is None:
            return installed[0] if len(installed) == 1 else None
        return next((each for each in installed if each.name == facts.framework), None)

    def problems(self) -> list[Finding]:
        return without_notes(self.diagnosis.findings_for(self.environment.python if self.environment else None))


def is_another_computer(facts: Facts, here: Here) -> bool:
    return any(True for _ in _machine_differences(facts, here))


def mismatch(facts: Facts, here: Here) -> Finding | None:
    seen = [*_machine_differences(facts, here), *_environment_differences(facts, here)]
    if not seen:
        return None
    title = msg("The log does not seem to come from this environment")
    advice = msg("Choose the environment that the program really ran in, on the computer where it ran.")
    python = here.environment.python if here.environment else None
    return Finding("environment-mismatch", "warning", "framework", title, advice, tuple(seen), python)


def confronted(found: list[Candidate], facts: Facts, here: Here, trouble: bool) -> list[Candidate]:
    framework = here.framework(facts)
    related = [
        problem
        for problem in here.problems()
        if problem.framework is None or (framework and problem.framework == framework.name)
    ]
    live = {each.code: each for each in reversed(related) if each.code != "not-checked"}
    # A CPU build that came with another package is only a note, until a log shows that it is wanted on the GPU.
    for note in here.diagnosis.findings_for(here.environment.python if here.environment else None):
        if (note.code, note.severity, note.framework) == ("cpu-only-build", "info", facts.framework):
            live.setdefault(note.code, replace(note, severity="warning"))
    unsure = any(problem.code == "not-checked" for problem in related)
    examined = ("machine", "framework") if framework else ("machine",)
    # A check can't see an extension's build, or what a program does.
    visible = {name for name, code in CODES.items() if code.always_found_in in examined and not unsure}
    result = []
    for each in found:
        if confirmed := live.pop(each.finding.code, None):
            weight = (
                _CONFIRMED if confirmed.severity == "error" and not confirmed.follows else max(each.weight, CERTAIN)
            )
            each = Candidate(confirmed, weight - (each.weight < found[0].weight), each.spans)
        elif each.finding.code in visible and each.weight >= CERTAIN:
            absent = msg("A check does not show this here now: it has been mended, or only that program meets it.")
            each = each._replace(finding=replace(each.finding, advice=paragraph([absent, each.finding.advice])))
        elif each.finding.code in visible:
            each = each._replace(weight=each.weight - _NOT_SEEN_HERE)
        result.append(each)
    root = next((each for each in related if each.severity == "error" and each.code in live), None)
    if root and trouble:
        result.append(Candidate(root, _FOUND_HERE, (), msg("Does the error remain once this is mended?")))
    return ranked(result)


def _machine_differences(facts: Facts, here: Here) -> Iterator[Text]:
    machine = here.diagnosis.snapshot.machine
    if facts.os and (facts.os == "windows") != (machine.os == "windows"):
        yield msg("The log comes from {there}, and this is {here}.", there=facts.os, here=machine.os)
    capabilities = {gpu.capability for gpu in machine.gpus}
    named = [gpu for gpu in facts.present_gpus if gpu.capability]
    if named and None not in capabilities and capabilities.isdisjoint(gpu.capability for gpu in named):
        yield msg("The log is about the {gpu}, which was not found in this computer.", gpu=named[0].claim.value)


def _environment_differences(facts: Facts, here: Here) -> Iterator[Text]:
    environment, framework = here.environment, here.framework(facts)
    if environment is None:
        return
    if framework and facts.version and release(facts.version) != release(framework.version):
        yield msg(
            "The log is about version {version}, and here is {title}.", version=facts.version, title=framework.title
        )
    if framework is None and facts.framework in FRAMEWORK_TITLES and not facts.requested:
        yield msg("{framework} is not installed here.", framework=FRAMEWORK_TITLES[facts.framework or ""])
    if facts.prefixes and not any(ran_in(environment, each.value) for each in facts.prefixes):
        yield msg(
            "The log's packages are in {there}, and this is {here}.",
            there=value(facts.prefixes),
            here=environment.prefix,
        )


def ran_in(environment: Environment, prefix: str) -> bool:
    """Compared as text: a path from a log is never opened."""

    def plain(path: str) -> str:
        return "/".join(filter(None, path.replace("\\", "/").lower().split("/"))) + "/"

    places = (environment.site, f"{environment.prefix}/lib", *(framework.site for framework in environment.frameworks))
    return any(plain(prefix) + "lib" in plain(place) for place in places)
