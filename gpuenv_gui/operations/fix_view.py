"""Words a repair's plan for the user."""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.model.breakage import broken_by
from gpuenv_gui.model.hosts import places_of, source_notes
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.text import Text, msg, nmsg, size_text
from gpuenv_gui.operations.operation import PlanSection, PlanView, plan_title


def view_of(plan: Plan) -> PlanView[Plan]:
    choices = tuple(replace(choice, actions=choice.actions_in(plan.environment)) for choice in plan.choices)
    if not plan.steps:
        return PlanView(plan, summary=plan.notes, offers=plan.offers, choices=choices)
    folder = plan.environment.prefix
    return PlanView(
        plan,
        (PlanSection(plan_title(folder), plan.steps, folder, cautions=plan.notes),),
        broken_requirements=tuple(_broken_requirements(plan)),
        obstacles=plan.obstacles,
        notes=() if plan.recover else tuple(_notes(plan)),
        recovers=plan.recover,
        choices=choices,
        offers=plan.offers,
        diffs=tuple(file.diff for file in plan.project_files if not file.is_lock),
    )


def pip_command(plan: Plan) -> str:
    """Return the command that installs the same packages by hand, without the hook or a way back."""
    requirements = [wheel.requirement for wheel in plan.installed_wheels]
    words = [plan.environment.python, "-m", "pip", "install", "--no-deps", *requirements]
    return command_line(words, plan.environment.on_windows)


def _notes(plan: Plan) -> Iterator[Text]:
    changed = plan.changed_packages
    repaired = [package for package in plan.environment.packages if package.name in plan.frameworks]
    users = (*plan.environment.frameworks, *repaired)
    kept = ", ".join(user.title for user in users if user.distribution not in changed)
    if kept:
        yield msg("The driver and {frameworks} are left as they are, and the repair can be undone.", frameworks=kept)
    else:
        yield msg("The driver is left as it is, and the repair can be undone.")
    if (changed or plan.wheels) and users and not broken_by(plan):
        yield msg("No other package changes, and no installed package's requirements are broken.")
    if plan.imports:
        yield msg(
            "These packages are imported before and after the change, which runs their code: {packages}. If one no "
            "longer loads, the repair is reversed.",
            packages=", ".join(plan.imports),
        )
    if plan.shared:
        yield nmsg(
            "{count} CUDA package that is already installed fits, and stays.",
            "{count} CUDA packages that are already installed fit, and stay.",
            len(plan.shared),
        )
    if not plan.downloads:
        return
    source = places_of(plan.downloads)
    if plan.download_bytes is None or plan.disk_bytes is None:
        yield msg("The packages come from {source}, which does not say how large they are.", source=source)
    else:
        sizes = {"download": size_text(plan.download_bytes), "disk": size_text(plan.disk_bytes)}
        yield msg("{download} comes from {source}, and takes about {disk} once unpacked.", source=source, **sizes)
    yield from source_notes(plan.downloads)
    if any(wheel.name.startswith("nvidia-") or "+cu" in wheel.version for wheel in plan.wheels):
        yield msg("Installing accepts NVIDIA's licences for CUDA and cuDNN: docs.nvidia.com/cuda/eula")


def _broken_requirements(plan: Plan) -> Iterator[Text]:
    for broken in broken_by(plan):
        names = {"package": broken.package, "version": broken.version, "requirement": broken.requirement}
        if broken.gets is None:
            yield msg("{package} {version} requires {requirement}, which this plan removes.", **names)
        else:
            yield msg("{package} {version} requires {requirement}, but gets {gets}.", gets=broken.gets, **names)
