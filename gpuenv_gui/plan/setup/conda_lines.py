"""Loosens what an environment.yml asks of conda, where PyPI's packages can't meet it."""

import re

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.plan.setup.goal import Goal, name_of


def loosened(goal: Goal, cause: str, lacking: str | None, *, is_unknown: bool) -> Goal | None:
    """Return the goal with less asked of the conda packages that the failure names, or None if it names none.

    `lacking` has no fitting release on the index, or none at all if it `is_unknown`. In a conflict, conda's versions
    give way, as they do when conda runs pip afterwards.
    """
    project = goal.project
    suspects = set(project.from_conda if project else ()) & set(
        re.findall(r"[a-z0-9]+(?:-[a-z0-9]+)*", lacking or cause)
    )
    if not (project and suspects):
        return None
    written = {name_of(line): line for line in map(Requirement, project.requirements)}
    others, notes = [], list(goal.notes)
    for line in map(Requirement, goal.others):
        name = name_of(line)
        if name == lacking and name in suspects and (is_unknown or not line.specifier):
            notes = [note for note in notes if note != _another_release(written[name])]
            notes.append(
                msg("The index has no {name} for this computer, so it is left out: install it with conda.", name=name)
            )
            continue
        if name in suspects and line.specifier:
            # The same major release is tried first, since the project's code was written for it.
            pin = re.search(r"==(\d+)\.", str(line.specifier))
            line.specifier = SpecifierSet(f"<{int(pin[1]) + 1}" if pin else "")
            notes.append(_another_release(written[name]))
        others.append(str(line))
    if others == [str(Requirement(line)) for line in goal.others]:
        return None
    return replace(goal, others=tuple(others), notes=tuple(notes))


def _another_release(line: Requirement) -> Text:
    return msg(
        "The index has no {requirement} that goes with the other packages, so another release is taken.",
        requirement=line.name + str(line.specifier),
    )
