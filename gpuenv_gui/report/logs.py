"""A log as a report holds it, and its explanation from there."""

from msgspec.structs import replace

from gpuenv_gui.logs.against_machine import LocalCheck
from gpuenv_gui.logs.excerpt import GAP, Excerpt
from gpuenv_gui.logs.explaining import explain
from gpuenv_gui.model.explanation import Explanation, Passage
from gpuenv_gui.model.finding import Diagnosis, without_notes
from gpuenv_gui.model.report import SavedLog, SavedPassage
from gpuenv_gui.model.text import Text, msg


def saved_log(excerpt: Excerpt, *, checked: bool, python: str | None) -> SavedLog:
    passages, position = [], 0
    for text in excerpt.text.split(GAP):
        passages.append(SavedPassage.of(Passage(excerpt.line_number(position), text)))
        position += len(text) + len(GAP)
    return SavedLog(tuple(passages), checked, python)


def explained(log: SavedLog, diagnosis: Diagnosis, excerpt: Excerpt | None = None) -> Explanation:
    """Explain the log. A caller that passes its excerpt can then ask that for the searches that were made."""
    environment = next((found for found in diagnosis.snapshot.environments if found.python == log.python), None)
    return explain(excerpt or excerpt_of(log), LocalCheck(diagnosis, environment) if log.checked else None)


def excerpt_of(log: SavedLog) -> Excerpt:
    return Excerpt([saved.passage for saved in log.passages] or [Passage(1, "")])


def answer(explanation: Explanation) -> object:
    """Return all that an explanation says, without its quotations from the log."""
    findings = [replace(finding, evidence=()) for finding in explanation.findings]
    return explanation.verdict, explanation.certain, explanation.facts, findings


def mismatch_warnings(whole: Explanation | None, part: Explanation | None) -> tuple[Text, ...]:
    """Return a warning for the reader, if the part of a log that a report holds misleads."""
    if whole is None or part is None or _codes(whole) == _codes(part):
        return ()
    warning = msg(
        "The lines that were taken from the log give another answer than the whole log, which gives: {codes}.",
        codes=", ".join(_codes(whole)),
    )
    return (warning,)


def _codes(explanation: Explanation) -> list[str]:
    codes = [finding.code for finding in without_notes(explanation.findings)]
    return codes if explanation.verdict == "cause" else [explanation.verdict, *codes]
