"""Writes docs/findings.md from the catalogue of codes: python -m tools.finding_reference"""

from pathlib import Path

from gpuenv_gui.diagnose.codes import CODES, Code

PAGE = Path(__file__).parents[1] / "docs" / "findings.md"
_INTRODUCTION = """\
# Finding codes

<!-- Written by `python -m tools.finding_reference`. Edit gpuenv_gui/diagnose/codes.py. -->

A finding is an error unless its row says warning or note. `check`, [`explain`](explain.md) and the
[GPU test](gputest.md) share these codes. `fix` also reports `package-conflict` when a repair would break another
package, and [`recommend`](recommend.md#when-nothing-fits) uses them for what blocks a build.

A finding that follows from another has that one's code in `follows`. A check sees every fault that there is, so it
passes over those that a bigger change makes moot. A log shows only symptoms, so there a cause explains the messages
that it leads to.

| Code | When | What follows from it |
|---|---|---|
"""


def page() -> str:
    rows = (f"| `{name}` | {code.meaning} | {_consequences(code)} |\n" for name, code in sorted(CODES.items()))
    return _INTRODUCTION + "".join(rows)


def _consequences(code: Code) -> str:
    groups = {
        "Always": code.explains,
        "In a check": code.explains_in_check,
        "In a check, for the same components": code.explains_in_its_components,
        "In a check, if the framework is to be installed again": code.explains_if_reinstalled,
        "In a log": code.explains_in_log,
    }
    return " ".join(f"{where}: `{'`, `'.join(names)}`." for where, names in groups.items() if names)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
