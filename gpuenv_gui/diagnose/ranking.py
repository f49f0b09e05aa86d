"""Puts root causes first, and marks the findings that only follow from another."""

from collections.abc import Iterable

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.model.finding import Finding, severity_rank


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return the findings by severity. Within one the order given stands, which is that of cause."""
    result: list[Finding] = []
    for finding in sorted(findings, key=lambda finding: severity_rank(finding.severity)):
        root = next((earlier for earlier in result if earlier.follows is None and _explains(earlier, finding)), None)
        # A package's rule may name its framework's fault as the cause.
        given = finding.follows if finding.package else None
        result.append(replace(finding, follows=root.code if root else given))
    return tuple(result)


def _explains(root: Finding, other: Finding) -> bool:
    if root.severity != "error" or other.severity == "info" or not root.covers(other):
        return False
    code = CODES[root.code]
    if root.components:
        is_among_them = bool(other.components) and set(other.components) <= set(root.components)
        return is_among_them and other.code in code.explains_in_its_components
    if root.reinstall and root.framework and code.explains_if_reinstalled:
        return other.code in code.explains_if_reinstalled and other.link == "framework"
    return other.code in (*code.explains, *code.explains_in_check)
