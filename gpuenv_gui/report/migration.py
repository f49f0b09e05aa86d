"""Brings a saved report's messages up to date. Their identifiers are English sentences, which can be reworded."""

from msgspec.structs import replace

from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.model.actions import BUTTON_NAMES, mention
from gpuenv_gui.model.report import Report
from gpuenv_gui.model.text import Text
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.report.traversal import map_parts

_REWORDED = {" mends ": " fixes ", " mended": " fixed", " mend ": " fix "}  # a part of a sentence, and what it is now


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
