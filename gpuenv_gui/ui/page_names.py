"""Every page's name and title, and when it can be shown."""

from typing import Literal, NamedTuple

from gpuenv_gui.model.text import Text, msg

StepName = Literal["start", "stack", "problems", "plan", "install", "test", "done"]
ToolName = Literal["explain", "setup", "toolkit", "offline", "history", "send", "compare", "lab"]
PageName = StepName | ToolName
# With this computer, with an opened report, or with either.
Scope = Literal["local", "report", "both"]


class Entry(NamedTuple):
    title: Text
    scope: Scope


STEPS: dict[PageName, Entry] = {
    "start": Entry(msg("Start"), "both"),
    "stack": Entry(msg("Your stack"), "both"),
    "problems": Entry(msg("Problems"), "both"),
    "plan": Entry(msg("Plan"), "local"),
    "install": Entry(msg("Install"), "local"),
    "test": Entry(msg("GPU test"), "both"),
    "done": Entry(msg("Done"), "local"),
}
# Each has a button at the side, which works from any page.
TOOLS: dict[PageName, Entry] = {
    "explain": Entry(msg("Explain an error"), "both"),
    "setup": Entry(msg("Set up a framework"), "local"),
    "toolkit": Entry(msg("CUDA toolkit"), "local"),
    "offline": Entry(msg("Work offline"), "local"),
    "history": Entry(msg("History"), "both"),
    "send": Entry(msg("Send the fix"), "report"),
    "compare": Entry(msg("Compare"), "report"),
    "lab": Entry(msg("Many computers"), "both"),
}
PAGES = STEPS | TOOLS
