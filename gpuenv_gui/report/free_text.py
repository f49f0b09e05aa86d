"""Reduces the text that a report takes from other programs and from settings to the words of the vocabulary."""

import re
from functools import cache
from typing import TypeVar

from msgspec.structs import replace

from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.log_filter import sifted
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.machine import Adapter, Gpu, OsRelease
from gpuenv_gui.model.report import HOME, Report, SavedTest
from gpuenv_gui.model.results import Attempt, TestStep
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.snapshot import Distribution
from gpuenv_gui.model.text import Text
from gpuenv_gui.report.log_pieces import Piece, Pieces
from gpuenv_gui.report.vocabulary import Vocabulary
from gpuenv_gui.report.walking import with_records, with_strings, within

T = TypeVar("T")
_NAMES_A_PATH = re.compile(r"PATH|HOME|DIR|ROOT|PRELOAD|CXX|CCBIN")
_PATH_START = rf"(?:{HOME}|[/\\~….$%]|[A-Za-z]:[\\/])"
_PATH = re.compile(rf'[":;]*{_PATH_START}[^=\n]*')
_OPTION_WITH_A_PATH = re.compile(
    r"(?<!\S)(?:--?[\w-]{0,60}(?:dir|path|root|home|_to|ccbin)[= ]|-[IL])"
    rf"""(?P<path>["']{_PATH_START}[^"'=\n]*|{_PATH_START}[^\s=]*)"""
)
_SENTENCE = re.compile(r"\s*(?:[^\s/\\]+\s+){2}")  # which starts with two words, as no path does
_NAME_OR_VERSION = re.compile(r"[\w.+!-]*")  # of a package
_OWN_PLACE = re.compile(r"(?<=[( ])[a-z_]+\.py:\d+(?=(?:, \w+\.py:\d+)*\)$)")  # in our code, after our own error
_WITH_LONG_NAMES = (Gpu, Adapter, OsRelease, Distribution)


def with_filtered_snapshot(report: Report) -> Report:
    """Filter the values of variables, and the output that the snapshot quotes in a message or in any other field."""
    quoted = set(filter(_SENTENCE.match, _strings(report.snapshot, skipping=(Text, Setting, *_WITH_LONG_NAMES))))
    vocabulary = Vocabulary(_strings(report.snapshot, skipping=(Text, Setting)) - quoted)
    snapshot = with_strings(report.snapshot, lambda text: vocabulary.filtered(text) if text in quoted else text)

    def value_of(name: str, value: str) -> str:
        if _NAMES_A_PATH.search(name) and _PATH.fullmatch(value):
            return value
        return vocabulary.filtered(value, [option.span("path") for option in _OPTION_WITH_A_PATH.finditer(value)])

    snapshot = with_records(
        _with_filtered_messages(snapshot, vocabulary),
        Setting,
        lambda setting: replace(setting, value=value_of(setting.variable, setting.value)),
    )
    variables = {name: value_of(name, value) for name, value in report.variables.items()}
    return replace(report, snapshot=snapshot, variables=variables)


def vocabulary_of(diagnosis: Diagnosis) -> Vocabulary:
    """Return one that also has what the snapshot and its findings say, such as the names of packages and folders."""
    return Vocabulary(_strings((diagnosis.snapshot, diagnosis.findings)))


def with_filtered_output(report: Report, vocabulary: Vocabulary) -> Report:
    """Filter the error that the window showed, what the GPU test printed, and what repairs changed."""

    def of_change(change: Text) -> Text:
        return with_strings(
            change, lambda text: text if _NAME_OR_VERSION.fullmatch(text) else vocabulary.filtered(text)
        )

    def of_failure(text: str) -> str:
        return vocabulary.filtered(text, [place.span() for place in _OWN_PLACE.finditer(text)])

    test = report.test and _filtered_test(report.test, vocabulary)
    failure = with_strings(report.failure, of_failure)
    return replace(report, test=test, failure=failure, repairs=with_records(report.repairs, Text, of_change))


def _filtered_test(test: SavedTest, vocabulary: Vocabulary) -> SavedTest:
    @cache
    def printed(output: str) -> str:
        excerpt = Excerpt(sifted([output]))
        passages = Pieces(excerpt, vocabulary).passages([Piece(((0, len(excerpt.text)),))])
        return "\n".join(passage.text for passage in passages)

    def of_attempt(attempt: Attempt) -> Attempt:
        return replace(attempt, output=printed(attempt.output))

    def of_step(step: TestStep) -> TestStep:
        return replace(step, output=printed(step.output), attempts=tuple(map(of_attempt, step.attempts)))

    def of_finding(finding: Finding) -> Finding:
        return replace(finding, actions=())  # no reader shows them

    result = _with_filtered_messages(test.result, vocabulary)
    steps, findings = tuple(map(of_step, result.steps)), tuple(map(of_finding, result.findings))
    return replace(test, result=replace(result, steps=steps, findings=findings))


def _strings(value: object, skipping: tuple[type, ...] = ()) -> set[str]:
    return {part for part in within(value, skipping=skipping) if isinstance(part, str)}


def _with_filtered_messages(value: T, vocabulary: Vocabulary) -> T:
    return with_records(value, Text, lambda message: with_strings(message, vocabulary.filtered))
