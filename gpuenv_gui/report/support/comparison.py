"""How two reports differ, with what matters first."""

from collections.abc import Iterator, Sequence
from typing import Literal, get_args

from packaging.requirements import InvalidRequirement, Requirement

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding, root_causes, without_notes
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.report import OpenedReport
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, nmsg, verbatim
from gpuenv_gui.report.support.facts import BUILT_ON, Fact, environment_facts, machine_facts

Rank = Literal["outcome", "cause", "stack", "other"]
RANKS: tuple[Rank, ...] = get_args(Rank)


class Difference(Record, frozen=True):
    rank: Rank
    key: str
    subject: Text
    first: Text
    second: Text


class Comparison(Record, frozen=True):
    names: tuple[str, str]
    pythons: tuple[str | None, str | None]  # the environments that were compared
    differences: tuple[Difference, ...]
    only_first: tuple[Finding, ...]  # root causes
    only_second: tuple[Finding, ...]
    shared: tuple[Finding, ...]

    def ranked(self) -> list[tuple[Rank, list[Difference]]]:
        groups = [(rank, [difference for difference in self.differences if difference.rank == rank]) for rank in RANKS]
        return [group for group in groups if group[1]]

    @property
    def summary(self) -> Text:
        if not self.differences:
            return msg("The two reports do not differ in anything that is compared.")
        return nmsg("There is {count} difference.", "There are {count} differences.", len(self.differences))


def rank_name(rank: Rank) -> Text:
    return {
        "outcome": msg("Problems and tests"),
        "cause": msg("What may explain them"),
        "stack": msg("In the GPU stack"),
        "other": msg("Other differences"),
    }[rank]


def compare(first: OpenedReport, second: OpenedReport, python: str | None = None) -> Comparison:
    """Compare one environment of each report. `python` names the first's, in place of its user's choice."""
    wanted = python or first.python
    ours = next((found for found in first.diagnosis.snapshot.environments if found.python == wanted), None)
    theirs = _counterpart(second, ours, named=python is not None)
    sides = ((first, ours), (second, theirs))
    pythons = ours.python if ours else None, theirs.python if theirs else None
    before, after = first.diagnosis.findings_for(pythons[0]), second.diagnosis.findings_for(pythons[1])
    # A report that says nothing of other GPU packages does not show that their problems are gone.
    comparable = not any(opened.report.snapshot.coverage.frameworks_only for opened in (first, second))
    gone, new = _lacking_in(after, before), _lacking_in(before, after)
    shared = tuple(cause for cause in root_causes(before) if cause not in gone)
    if not comparable:
        gone, new = (tuple(finding for finding in side if not finding.package) for side in (gone, new))
    suspects = {name for finding in (*gone, *new) for name in _suspects(finding)}
    facts = [
        [*machine_facts(opened.report), *(environment_facts(found, with_packages=comparable) if found else ())]
        for opened, found in sides
    ]
    differences = [
        *_findings_apart(gone, new),
        *_facts_apart([*_test_facts(first, pythons[0])], [*_test_facts(second, pythons[1])], None),
        *_facts_apart(facts[0], facts[1], suspects),
    ]
    differences.sort(key=lambda difference: RANKS.index(difference.rank))
    return Comparison((first.name, second.name), pythons, tuple(differences), gone, new, shared)


def _counterpart(opened: OpenedReport, other: Environment | None, *, named: bool) -> Environment | None:
    """Return the report's environment that is most like `other`.

    Its user's choice comes before the same path, since the repair may have been a new environment.
    """
    if other is None:
        return opened.diagnosis.environment(opened.python) if opened.python is not None else None
    frameworks = {framework.name for framework in other.frameworks or other.packages}

    def likeness(environment: Environment) -> tuple[bool, ...]:
        same_path, chosen = environment.python == other.python, environment.python == opened.report.python
        alike = any(framework.name in frameworks for framework in environment.gpu_users)
        return named and same_path, chosen and alike, same_path, alike, environment.python == opened.python

    return max(opened.diagnosis.snapshot.environments, key=likeness, default=None)


def _lacking_in(others: Sequence[Finding], findings: Sequence[Finding]) -> tuple[Finding, ...]:
    there = {(finding.code, finding.framework, finding.severity) for finding in without_notes(others)}
    return tuple(cause for cause in root_causes(findings) if (cause.code, cause.framework, cause.severity) not in there)


def _suspects(finding: Finding) -> set[str]:
    names = {finding.link, *finding.components, *CODES[finding.code].comes_from}
    if finding.framework and ("framework" in names or finding.components):
        names.add(finding.framework)
    if finding.package:
        names |= {finding.package, BUILT_ON}
    for line in finding.requirements:
        try:
            names.add(Requirement(line).name)
        except InvalidRequirement:
            continue
    return names


def _findings_apart(gone: Sequence[Finding], new: Sequence[Finding]) -> Iterator[Difference]:
    for finding in sorted([*new, *gone], key=lambda finding: finding.severity != "error"):
        subject = msg("{title} [{code}]", title=finding.title, code=finding.code)
        present, absent = wording.severity_name(finding.severity), msg("Not seen")
        first, second = (present, absent) if finding in gone else (absent, present)
        yield Difference("outcome", f"finding:{finding.code}", subject, first, second)


def _test_facts(opened: OpenedReport, python: str | None) -> Iterator[Fact]:
    tested = opened.result if opened.report.test and opened.report.test.python == python else None
    if tested is None:
        outcome = msg("Not run")
    elif failed := next((step for step in tested.steps if step.status == "failed"), None):
        outcome = msg("Failed at {step}", step=verbatim(failed.name))
    else:
        outcome = msg("Passed") if tested.passed else msg("Not complete")
    yield Fact("test", msg("GPU test"), outcome)


def _facts_apart(first: Sequence[Fact], second: Sequence[Fact], suspects: set[str] | None) -> Iterator[Difference]:
    """Yield the facts that differ. Without `suspects`, they are ranked as outcomes."""
    before, after = ({fact.key: fact for fact in facts} for facts in (first, second))
    places = {fact.key: place / len(facts) for facts in (second, first) for place, fact in enumerate(facts)}
    for key in sorted(places, key=places.__getitem__):
        fact = before.get(key) or after[key]
        one, other = (side[key].value if key in side else msg("None") for side in (before, after))
        if one == other:
            continue
        rank: Rank = "stack" if fact.in_stack else "other"
        if suspects is None:
            rank = "outcome"
        elif not suspects.isdisjoint(fact.bears_on):
            rank = "cause"
        yield Difference(rank, key, fact.subject, one, other)
