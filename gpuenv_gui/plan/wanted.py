"""A framework and a Python version, as people type them."""

import re
import unicodedata

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries

_VERSION = re.compile(r"\d{1,4}(\.\d{1,4}){0,3}(\.post\d{1,3}|\.\*)?(\+cu\d{2,3})?", re.ASCII)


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
    squeezed = re.sub(r"[\s_-]", "", name)
    framework = next((entry.name for entry in entries() if re.fullmatch(entry.typed_names, squeezed)), None)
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


def parse_python_version(typed: str) -> str:
    text = unicodedata.normalize("NFKC", typed).strip().lower()
    found = re.fullmatch(r"(?:python ?|py|cp)?([23])\.?(\d{1,2})(?:\.(?:\d{1,3}|x|\*))?", text, re.ASCII)
    if not found:
        raise BadInput(msg("“{version}” is not a Python version such as 3.12.", version=typed))
    return f"{found[1]}.{int(found[2])}"
