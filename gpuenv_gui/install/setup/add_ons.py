"""Puts one add-on into a new environment, with whatever it requires that is not there yet."""

from collections.abc import Sequence

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.download.downloader import download
from gpuenv_gui.download.hashes import allowed_file
from gpuenv_gui.install.pylock import LockedPackage, read_lock
from gpuenv_gui.install.setup.building import Builder
from gpuenv_gui.install.setup.create import add_wheels, local_wheel
from gpuenv_gui.install.setup.source_archives import read_source
from gpuenv_gui.install.uv import CONSTRAINTS, EXCLUDES, REQUIREMENTS, resolution_failure, uv_compile
from gpuenv_gui.model.add_ons import AddOn, SourceFacts
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.requirement_lines import applying
from gpuenv_gui.model.requirements import demands, is_met
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.plan.setup.goal import framework_of, name_of, require_hashes
from gpuenv_gui.plan.setup.plans import EnvironmentPlan
from gpuenv_gui.plan.setup.stacks import excluded_packages, hashed_lines


def add(
    builder: Builder, plan: EnvironmentPlan, add_on: AddOn, environment: Environment, on_progress: OnProgress
) -> None:
    """Install the add-on. If this raises, the environment is as it was."""
    host, name = builder.host, add_on.name

    def built(archive: Wheel, facts: SourceFacts | None) -> Wheel:
        [path] = download(
            host, [archive], builder.sources, lambda _: None
        )  # which checks its hash before its code runs
        note = msg("Building {name} {version}", name=archive.name, version=archive.version)
        on_progress(Progress("build", note=note))
        facts = facts or read_source(host, archive, builder.sources)
        return local_wheel(builder.wheel(archive.name, path, facts, environment))

    if add_on.folder:  # what it requires is among the project's own requirements
        on_progress(Progress("build", note=msg("Looking at {packages}", packages=add_on.folder)))
        wheels = [local_wheel(builder.editable_wheel(name, add_on.folder, add_on.facts, environment))]
    else:
        if add_on.prebuilt:
            [path] = download(host, [add_on.prebuilt.wheel], builder.sources, on_progress)
            wheel = local_wheel(path)
        else:
            assert add_on.archive is not None
            wheel = built(add_on.archive, add_on.facts)
        files = _files_for(plan, builder, _lock(builder, plan, add_on, wheel, environment), name)
        wheels = [wheel, *(file if file.filename.endswith(".whl") else built(file, None) for file in files)]
    packages = replace(plan.packages, environment=environment)
    add_wheels(host, packages, wheels, on_progress, check=lambda now: _require_met(plan, now, add_on, wheels))


def _lock(
    builder: Builder, plan: EnvironmentPlan, add_on: AddOn, wheel: Wheel, environment: Environment
) -> list[LockedPackage]:
    """Return what the wheel requires and the environment lacks, which is certain only once the wheel is at hand."""
    folder = builder.new_folder()
    planned = (other.name for other in plan.add_ons.add_ons if other.name != add_on.name)
    files = {
        REQUIREMENTS: [f"{wheel.name}[{','.join(add_on.extras)}] @ {wheel.url}"],
        CONSTRAINTS: [line.requirement for line in applying(plan.goal.constraints, environment.markers)],
        EXCLUDES: [
            *(installed.name for installed in environment.distributions),
            *planned,
            *excluded_packages(plan.stack, plan.goal),
        ],
    }
    for name, content in files.items():
        (folder / name).write_text("\n".join(content), encoding="utf-8")
    outcome = uv_compile(builder.host, builder.sources, environment.python, folder)
    if not outcome.ok:
        raise resolution_failure(outcome, builder.sources.name, "pypi")
    return [package for package in read_lock(folder) if package.name != wheel.name]


def _files_for(plan: EnvironmentPlan, builder: Builder, packages: Sequence[LockedPackage], user: str) -> list[Wheel]:
    if framework := next((package.name for package in packages if framework_of(package.name)), None):
        raise Failure(msg("{packages} requires {name}: list that too.", packages=user, name=framework))
    hashed = applying((*hashed_lines(plan.stack, plan.goal), *plan.goal.constraints), plan.packages.environment.markers)
    files = [allowed_file(package.files, hashed, builder.host.cancel) for package in packages]
    require_hashes(plan.goal, [file.name for file in files if not file.hashed_by])
    return files


def _require_met(plan: EnvironmentPlan, environment: Environment, add_on: AddOn, added: Sequence[Wheel]) -> None:
    """Raise if the new packages and the installed ones disagree on a version, unless the project overrides that."""
    names = {wheel.name for wheel in added} if not add_on.folder else set()
    overridden = {name_of(Requirement(line)) for line in plan.goal.project.overrides} if plan.goal.project else set()
    for name, demanded in demands(environment).items():
        for demand in demanded if name not in overridden and environment.distribution(name) else ():
            wanted = Requirement(name + demand.specifier)
            if not names.isdisjoint((demand.by, name)) and not is_met(wanted, environment):
                text = msg(
                    "{package} requires {requirement}: add that to the requirements.",
                    package=demand.by,
                    requirement=wanted,
                )
                raise Failure(text)
