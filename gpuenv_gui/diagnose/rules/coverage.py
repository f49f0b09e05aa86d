"""What did the scan leave out?"""

from collections.abc import Iterator

from gpuenv_gui.model.actions import Subcommand
from gpuenv_gui.model.coverage import Coverage
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Snapshot
from gpuenv_gui.model.text import Text, msg, nmsg
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.incidental import gpu_frameworks


def check_coverage(snapshot: Snapshot) -> Iterator[Finding]:
    coverage = snapshot.coverage
    for folder in coverage.dead_folders:
        title = msg("The folder {path} does not answer", path=folder)
        seen = msg("Nothing in {path} was examined, even if PATH or another setting leads there.", path=folder)
        advice = msg(
            "It may be a network drive whose server is away. Reconnect or unmount it, then check again. "
            "Until then, any program that looks there can hang."
        )
        yield Finding("not-checked", "warning", "framework", title, advice, (seen,))
    if coverage.cut_short:
        title = msg("The search for environments was cut short")
        advice = msg("If your project is missing, pick its folder in the window, or name it with --python.")
        yield Finding("search-incomplete", "info", "framework", title, advice, tuple(_limits(coverage)))
    environments = snapshot.environments
    if environments and not any(gpu_frameworks(found) or found.not_checked for found in environments):
        yield _no_framework(coverage)


def _no_framework(coverage: Coverage) -> Finding:
    if coverage.default_only:
        title = msg("No framework was found, but other environments were not searched for")
        advice = msg("Your project may have an environment of its own. Name its folder with --python, or search:")
        return Finding(
            "no-framework-checked",
            "info",
            "framework",
            title,
            advice,
            actions=(Subcommand("check", options=("--all",)),),
        )
    title = msg("No framework that is meant for the GPU was found in what was examined")
    advice = msg(
        "Only these are checked: {frameworks}. If your program uses one on the GPU, its environment is somewhere else.",
        frameworks=", ".join(FRAMEWORK_TITLES.values()),
    )
    return Finding("no-framework-checked", "info", "framework", title, advice)


def _limits(coverage: Coverage) -> Iterator[Text]:
    if coverage.unsearched_count:
        yield nmsg(
            "Time ran out with {count} folder still to search.",
            "Time ran out with {count} folders still to search.",
            coverage.unsearched_count,
        )
    if coverage.online_only_count:
        yield nmsg(
            "{count} folder is kept online only, and was not downloaded.",
            "{count} folders are kept online only, and were not downloaded.",
            coverage.online_only_count,
        )
    for folder in (*coverage.unsearched, *coverage.online_only):
        yield msg("Not searched: {path}", path=folder)
    if coverage.surplus:
        yield nmsg(
            "{count} more environment was found than one check examines.",
            "{count} more environments were found than one check examines.",
            coverage.surplus,
        )
