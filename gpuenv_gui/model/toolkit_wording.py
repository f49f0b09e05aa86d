"""Words about the toolkit that the window and the command line share."""

from collections.abc import Iterator

from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import Text, msg, size_text
from gpuenv_gui.model.toolkit import StoredToolkit, ToolkitPlan

LICENCE_PAGE = "docs.nvidia.com/cuda/eula"


def steps(plan: ToolkitPlan) -> Iterator[tuple[str, Text]]:
    """Each with its kind."""
    if plan.verdict == "recover":
        yield "recover", msg("Reverse the repair that was interrupted, then plan again")
    if plan.verdict == "install":
        yield "install", msg("Install CUDA toolkit {label} in {folder}", label=plan.label, folder=plan.root)
        yield "tie", msg("Add a small start-up hook, so that builds in this environment use it")
    if plan.verdict == "tie":
        title = msg(
            "Add a small start-up hook, so that builds in this environment use CUDA {cuda}, which you have in {folder}",
            cuda=plan.cuda,
            folder=plan.root,
        )
        yield "tie", title


def notes(plan: ToolkitPlan) -> Iterator[Text]:
    if plan.archives:
        sizes = {"download": size_text(plan.download_bytes), "disk": size_text(plan.disk_bytes)}
        yield msg("{download} comes from {source}, and takes about {disk} once unpacked.", source=plan.source, **sizes)
    if plan.verdict in ("install", "tie"):
        yield msg("The driver, your other environments and your system's settings are left as they are.")


def acceptance(plan: ToolkitPlan) -> Text:
    names = ", ".join(licence.name for licence in plan.licences)
    return msg("Installing accepts NVIDIA's licence terms ({names}): {page}", names=names, page=LICENCE_PAGE)


def licence_text(plan: ToolkitPlan) -> str:
    absent = msg("The text was not found in the archives. Read it at {page}", page=LICENCE_PAGE)
    return "\n\n".join(
        f"=== {licence.name} ===\n\n{(licence.text or str(absent)).strip()}" for licence in plan.licences
    )


def done(plan: ToolkitPlan) -> Text:
    return msg(
        "Builds in this environment now use CUDA {cuda}, from a terminal or an IDE. Restart any running Python.",
        cuda=plan.cuda,
    )


def build_command(environment: Environment) -> str:
    """Without that option, pip would build against a PyTorch of its own choice."""
    words = [environment.python, "-m", "pip", "install", "--no-build-isolation", "PACKAGE"]
    return command_line(words, environment.on_windows)


def removal(toolkit: StoredToolkit) -> Iterator[Text]:
    names = {"label": toolkit.label, "folder": toolkit.root, "size": size_text(toolkit.size)}
    yield msg("Removing CUDA {label} deletes {folder}, and frees {size}.", **names)
    for site in toolkit.tied:
        yield msg("The environment of {path} uses it, and will need a toolkit again to compile.", path=site)
