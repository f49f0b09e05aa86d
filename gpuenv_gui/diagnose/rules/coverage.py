"""What did the scan leave out?"""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.model.actions import Subcommand
from gpuenv_gui.model.coverage import Coverage
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Environment, Snapshot
from gpuenv_gui.model.text import Text, msg, nmsg
from gpuenv_gui.packages.catalogue import ADD_ON_TITLES, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.incidental import uses_the_gpu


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
    if environments and not any(uses_the_gpu(found) or found.not_checked for found in environments):
        yield _no_framework(coverage)
    for environment in environments if coverage.frameworks_only else ():
        yield from _left_out_by_an_earlier_release(environment)


def _left_out_by_an_earlier_release(environment: Environment) -> Iterator[Finding]:
    """Yield a note for each installed package that has an entry. Any other can't be told from its name."""
    listed = {user.distribution for user in environment.gpu_users}
    for installed in environment.distributions:
        entry = entry_of(installed.name.replace("-", "_"))
        if entry.name in ADD_ON_TITLES and installed.name not in listed:
            title = msg("{framework} was not checked", framework=f"{installed.name} {installed.version}")
            advice = msg("It may work or not: {reason}.", reason=saved_by_an_earlier_release())
            finding = Finding("not-checked", "info", "framework", title, advice, python=environment.python)
            yield replace(finding, framework=entry.name, package=installed.name)


def saved_by_an_earlier_release() -> Text:
    return msg("the version that saved this report examined only frameworks")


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
    advice = msg("Nor was any other GPU package. If your program uses the GPU, its environment is somewhere else.")
    if coverage.frameworks_only:
        advice = msg(
            "Only these are checked: {frameworks}. If your program uses one on the GPU, its environment is somewhere "
            "else.",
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
