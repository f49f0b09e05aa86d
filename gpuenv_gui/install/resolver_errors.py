"""Reads why uv could not resolve, and puts that into a sentence."""

import re

from gpuenv_gui.download.http_errors import meaning_of
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.install.uv import complaint, root_cause
from gpuenv_gui.model.errors import Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.text import msg


def is_network_failure(outcome: Outcome) -> bool:
    return bool(re.search(r"Failed to (fetch|download|read)|Request failed|error sending request", outcome.stderr))


def lacking_requirement(outcome: Outcome) -> str | None:
    pattern = r"there (?:is|are) no versions? of (\S+)|(\S+) was not found in|(\S+) has no (?:usable )?wheels"
    pattern += r"|(?:is|are) available\b.*? and you require (?:one of: )?(\S+?),? "
    found = None if outcome.ok else re.search(pattern, complaint(outcome))
    return next(filter(None, found.groups())) if found else None


def explained(outcome: Outcome, index: str, origin: Origin) -> Failure:
    text = complaint(outcome)
    if "No interpreter found" in text:
        return Failure(msg("Choosing packages needs a Python of any version on this computer, and none was found."))
    if status := re.search(r"\b(401|403) (?:Unauthorized|Forbidden)", text):
        return refused(index, int(status[1]), origin)
    if is_network_failure(outcome):
        status = re.search(r"HTTP status \w+ error \((\d{3})", text)
        return unreachable(index, meaning_of(int(status[1])) if status else root_cause(outcome), origin)
    sources_only = tuple(dict.fromkeys(re.findall(r"Wheels are required for `([^`]+)`", text)))
    if package := lacking_requirement(outcome):
        lacks = msg("{index} has no {package} for this Python, so nothing was changed.", index=index, package=package)
        return Unsatisfiable(lacks, origin, sources_only)
    unmet = msg("No fitting set of packages was found, so nothing was changed: {cause}.", cause=root_cause(outcome))
    return Unsatisfiable(unmet, origin, sources_only)


def name_in(requirement: str | None) -> str:
    return re.split(r"[^\w.-]", requirement or "")[0]


def refused(index: str, status: int, origin: Origin) -> Failure:
    text = msg(
        "The package index at {index} refused access ({cause}), so nothing was changed.",
        index=index,
        cause=meaning_of(status),
    )
    return IndexFailure(text, origin)


def unreachable(index: str, cause: object, origin: Origin) -> Failure:
    text = msg(
        "The package index at {index} could not be reached ({cause}), so nothing was changed.", index=index, cause=cause
    )
    return IndexFailure(text, origin)
