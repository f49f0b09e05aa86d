"""Scores `explain` on folders of cases: python -m tools.score_logs FOLDER...

Each case is a folder with input.txt and expect.json. docs/explain.md gives the format and what counts as right.
"""

import argparse
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.explanation import Explanation
from gpuenv_gui.operations.explain import explain, read_file


def wrong_findings(result: Explanation, expected: dict[str, Any]) -> Iterator[str]:
    problems = [finding.code for finding in result.findings if finding.severity != "info"]
    if expected["cause"] == "none":
        if problems or result.verdict != "harmless":
            yield f"{result.verdict} with {problems}, and not harmless"
    elif not problems or problems[0] not in (expected["cause"], *expected.get("also_ok", ())):
        yield f"{result.verdict} with {problems}, and not {expected['cause']}"
    elif result.verdict != "cause":
        yield f"{problems[0]} is first, but the verdict is {result.verdict}"
    for code in set(expected.get("must_also", ())).difference(finding.code for finding in result.findings):
        yield f"{code} is missing"


def wrong_facts(result: Explanation, expected: dict[str, Any]) -> Iterator[str]:
    for key, value in expected.get("facts", {}).items():
        found = result.facts.get(key, "")
        if not (_same_gpu(found, value) if key == "gpu" else _same_version(found, value)):
            yield f"{key} is {found or 'unknown'}, and not {value}"


def _same_version(found: str, expected: str) -> bool:
    return found == expected or found.startswith((f"{expected}.", f"{expected}+"))


def _same_gpu(found: str, expected: str) -> bool:
    """Compare two names, with or without the maker's and the series' names."""
    first, second = (
        re.sub(r"nvidia|geforce|tesla|amd|radeon|[rg]tx|\W", "", name.lower()) for name in (found, expected)
    )
    return bool(first) and (first.startswith(second) or second.startswith(first))


def score(folder: Path, *, quiet: bool) -> bool:
    cases = sorted(path.parent for path in folder.rglob("expect.json"))
    right = with_facts = false_alarms = confidently_wrong = 0
    for case in cases:
        expected = json.loads((case / "expect.json").read_bytes())
        try:
            result = explain(read_file(Host(), str(case / "input.txt")))
        except Failure as failure:
            print(f"{case.name}: {failure.text}")
            continue
        missed, facts = list(wrong_findings(result, expected)), list(wrong_facts(result, expected))
        right += not missed
        with_facts += not (missed or facts)
        false_alarms += expected["cause"] == "none" and any(finding.severity != "info" for finding in result.findings)
        confidently_wrong += result.certain and any("and not" in mistake for mistake in missed)
        if (missed or facts) and not quiet:
            print(f"{case.name}: {'; '.join([*missed, *facts])}")
    print(
        f"{folder.name}: {right} of {len(cases)} right, {with_facts} with every fact; {confidently_wrong} certain and "
        f"wrong; {false_alarms} with an error or warning where nothing is wrong"
    )
    return bool(cases) and right == len(cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--quiet", action="store_true", help="only the totals, which keeps the cases unseen")
    arguments = parser.parse_args()
    all_right = [score(folder, quiet=arguments.quiet) for folder in arguments.folders]
    return 0 if all(all_right) else 1


if __name__ == "__main__":
    raise SystemExit(main())
