"""A framework, another package and a Python version, as people type them."""

import re
import unicodedata
from difflib import get_close_matches

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.setup import Project
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.packages.catalogue import ADD_ON_TITLES, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries

_VERSION = re.compile(r"\d{1,4}(\.\d{1,4}){0,3}(\.post\d{1,3}|\.\*)?(\+cu\d{2,3})?", re.ASCII)
# Strangers have published packages under such names as requirements.txt.
_FILE = re.compile(r"\.(whl|gz|zip|txt|in|toml|lock|ya?ml)$", re.IGNORECASE)


class Wanted(Record, frozen=True):
    framework: str
    version: str | None = None  # as `fitting_builds` takes it

    @property
    def title(self) -> str:
        return " ".join(filter(None, (FRAMEWORK_TITLES[self.framework], self.version)))


def parse_wanted(typed: str) -> Wanted:
    """Parse NAME or NAME==VERSION. Extras are ignored, since choosing them is our job."""
    text = re.sub(r"\[[\w, -]*\]", "", unicodedata.normalize("NFKC", typed).strip().lower())
    if re.search(r"[<>~!]", text):
        raise BadInput(msg("“{text}” gives a range. Name one release or series, as in torch==2.7.", text=typed))
    name, *versions = re.split(r"\s?={1,3}|\s(?=v?\d)", " ".join(text.split()), maxsplit=1)
    framework = _framework_named(name)
    if framework is None:
        known = ", ".join(FRAMEWORK_TITLES)
        raise BadInput(msg("“{name}” is not one of these frameworks: {known}.", name=name, known=known))
    if not versions:
        return Wanted(framework)
    version = re.sub(r"\.x$", ".*", versions[0].strip().removeprefix("v"))
    if not _VERSION.fullmatch(version):
        problem = msg("“{version}” is not a GPU release such as 2.10, 2.10.1 or 2.7.1+cu128.", version=version)
        raise BadInput(problem)
    return Wanted(framework, version)


def parse_package(typed: str, *, framework_ranges: bool = True) -> Wanted | Project:
    """Parse a framework as `parse_wanted` does, or any other requirement as a project of one line and no file."""
    text = " ".join(unicodedata.normalize("NFKC", typed).split())
    name = re.split(r"[\[<>~!=]|\s(?=v?\d)", text)[0]
    framework = _framework_named(name.lower())
    if framework and not (framework_ranges and re.search(r"[<>~!]", text)):
        return parse_wanted(typed)
    if framework:
        text = framework + re.sub(r"\[.*\]", "", text.removeprefix(name))
    try:
        # As for a framework, "name 1.2" and "name=1.2" mean that release.
        requirement = Requirement(re.sub(r"(?<=[\w\]])(?: ?=(?!=) ?| )v?(?=\d)", "==", text, count=1))
    except InvalidRequirement:
        requirement = None
    if requirement is None or requirement.url or requirement.marker or _FILE.search(requirement.name):
        problem = msg("“{text}” is not a package's name, such as vllm or “faster-whisper>=1.1”.", text=typed)
        raise BadInput(problem)
    requirement.name = canonicalize_name(requirement.name)
    return Project("", (str(requirement),))


def unknown_package(name: str, index: str) -> BadInput:
    sentences = [msg("{index} has no package named “{name}”, so nothing was changed.", index=index, name=name)]
    known = [*FRAMEWORK_TITLES, *(title.lower() for title in ADD_ON_TITLES.values())]
    for close in get_close_matches(name, known, 1, 0.75):
        sentences.append(msg("Did you mean {name}?", name=close))
    return BadInput(paragraph([*sentences, msg("For a project, give the path of its file or folder.")]))


def _framework_named(name: str) -> str | None:
    squeezed = re.sub(r"[\s_-]", "", name)
    return next((entry.name for entry in entries() if re.fullmatch(entry.typed_names, squeezed)), None)


def parse_python_version(typed: str) -> str:
    text = unicodedata.normalize("NFKC", typed).strip().lower()
    found = re.fullmatch(r"(?:python ?|py|cp)?([23])\.?(\d{1,2})(?:\.(?:\d{1,3}|x|\*))?", text, re.ASCII)
    if not found:
        raise BadInput(msg("“{version}” is not a Python version such as 3.12.", version=typed))
    return f"{found[1]}.{int(found[2])}"
