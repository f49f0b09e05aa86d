"""Brings a saved report up to date. Its messages' identifiers are English sentences, which can be reworded."""

import re

from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.coverage import saved_by_an_earlier_release
from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.model.actions import BUTTON_NAMES, mention
from gpuenv_gui.model.report import Report
from gpuenv_gui.model.snapshot import Environment, GpuPackage
from gpuenv_gui.model.text import Text
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.report.traversal import map_parts

_REWORDED = {" mends ": " fixes ", " mended": " fixed", " mend ": " fix "}  # a part of a sentence, and what it is now
# Releases that examined only frameworks knew these to use the GPU, and so took a CPU build beside them for no fault.
_KNOWN_BY_NAME = re.compile("ctranslate2|llama-cpp-python|tensorrt")


def with_frameworks_only(report: Report) -> Report:
    """Mark a report that was saved before other GPU packages were examined, so that their absence says nothing."""
    coverage = replace(report.snapshot.coverage, frameworks_only=True)
    return replace(report, snapshot=replace(report.snapshot, coverage=coverage))


def packages_known_by_name(environment: Environment) -> tuple[GpuPackage, ...]:
    """Return the GPU packages of such a report that its release took into account."""
    reason = saved_by_an_earlier_release()
    return tuple(
        GpuPackage(found.name.replace("-", "_"), found.version, found.name, found.site, not_checked=reason)
        for found in environment.distributions
        if _KNOWN_BY_NAME.fullmatch(found.name)
    )


def with_current_messages(report: Report) -> Report:
    """Update the parts that can't be worked out again: the GPU test's result, and the last failure."""
    test, failure = map_parts((report.test, report.failure), Text, current_message)
    return replace(report, test=test, failure=failure)


def current_message(text: Text) -> Text:
    """Return the message under its present identifier. One that no release of ours wrote stays as it is."""
    params = {name: current_message(value) if isinstance(value, Text) else value for name, value in text.params.items()}
    if is_our_message(text.id):
        return replace(text, params=params)
    wording, added = text.id, {}
    for former, present in _REWORDED.items():
        wording = wording.replace(former, present)
    # Subcommands were spelt out. A few still are, where the terminal is the point.
    for name in BUTTON_NAMES:
        for wanted in ("", "{name}", *FRAMEWORK_TITLES):
            if (spelt_out := f"“{mention(name, wanted)}”") in wording and not is_our_message(wording):
                wording = wording.replace(spelt_out, f"“{{{name}}}”")
                added[name] = mention(name, str(Text(wanted, params)))
    return replace(text, id=wording, params=params | added) if is_our_message(wording) else replace(text, params=params)
