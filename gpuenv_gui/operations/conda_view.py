"""Words the plan for a clone of a conda environment."""

from collections.abc import Iterator

from gpuenv_gui.install.conda.program import name_of
from gpuenv_gui.model.actions import run_all
from gpuenv_gui.model.conda import CondaClone
from gpuenv_gui.model.hosts import places_of, some_of
from gpuenv_gui.model.plan import Choice, Plan, Wheel
from gpuenv_gui.model.text import Text, msg, size_text
from gpuenv_gui.operations.operation import PlanSection, PlanView, plan_title


def clone_view(plan: Plan, clone: CondaClone) -> PlanView[Plan]:
    section = PlanSection(plan_title(plan.environment.prefix), plan.steps, clone.folder, cautions=plan.notes)
    in_place = Choice(
        msg("make the same change in the original yourself"),
        msg("If conda is interrupted, it can leave the environment broken, and gpuenv can't undo what it does."),
        actions=run_all(*clone.in_place),
    )
    return PlanView(plan, (section,), obstacles=plan.obstacles, notes=tuple(_notes(plan, clone)), choices=(in_place,))


def downloads_of(clone: CondaClone) -> list[Wheel]:
    """Return the files to fetch in the form in which a plan's sources are worked out."""
    return [Wheel(item.name, item.version, item.url or "", item.fn or "", size=item.size) for item in clone.to_download]


def _notes(plan: Plan, clone: CondaClone) -> Iterator[Text]:
    yield msg(
        "{program} has found that this change works out. It can't be made safely in place, so it is made in a clone "
        "that has all your other packages, and {path} is left as it is.",
        program=name_of(clone.program),
        path=plan.environment.prefix,
    )
    if plan.imports:
        yield msg("The clone is kept only if these still load: {packages}.", packages=some_of(plan.imports))
    source, disk = places_of(downloads_of(clone)), size_text(clone.disk_bytes)
    if not clone.to_download:
        yield msg("Nothing has to be downloaded, and the clone takes about {disk}.", disk=disk)
    elif clone.download_bytes is None:
        yield msg("The packages come from {source}, which does not say how large they are.", source=source)
    else:
        download = size_text(clone.download_bytes)
        yield msg(
            "{download} comes from {source}, and the clone takes about {disk}.",
            download=download,
            source=source,
            disk=disk,
        )
    if any(package.name.startswith(("cuda", "cudnn", "libcu")) for package in clone.new_packages):
        yield msg("Installing accepts NVIDIA's licences for CUDA and cuDNN: docs.nvidia.com/cuda/eula")
