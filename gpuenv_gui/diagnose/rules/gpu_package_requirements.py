"""Are a GPU package's declared requirements on the frameworks and on other GPU packages met?"""

import re
from collections.abc import Collection, Iterator

from msgspec.structs import replace
from packaging.requirements import Requirement

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.dependents import name_in
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.requirements import allows, can_agree, requirements_of
from gpuenv_gui.model.snapshot import GpuPackage
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major, short
from gpuenv_gui.packages.catalogue import ADD_ON_TITLES, FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of


def declared_for(subject: Subject, package: GpuPackage, names: Collection[str]) -> list[Requirement]:
    """Return what the package requires of these others."""
    installed = subject.environment.distribution(package.distribution)
    if installed is None:
        return []
    lines = tuple(line for line in installed.requires if name_in(line) in names)
    return list(requirements_of(replace(installed, requires=lines), subject.environment))


def absent_supplier(subject: Subject, package: GpuPackage, library: str) -> str | None:
    """Return its requirement, perhaps an extra's, that is named after this library and is not installed."""
    installed = subject.environment.distribution(package.distribution)
    lines = [line for line in (installed.requires if installed else ()) if _stem(name_in(line)) == _stem(library)]
    if any(subject.environment.distribution(name_in(line)) for line in lines):
        return None
    # There may be one for each CUDA.
    lines.sort(key=lambda line: not name_in(line).endswith(f"cu{major(package.cuda or '')}"))
    return next((line.partition(";")[0].replace(" ", "") for line in lines), None)


def _stem(name: str) -> str:
    """Return rmm for librmm.so, rmm64_1.dll and rmm-cu13."""
    return re.sub(r"^(nvidia-)?(lib)?|(-cu\d+|(64_\d+)?\.(so|dll).*)$", "", name.lower())


def check_requirements(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    """Its binaries would load, so an unmet requirement is a risk and not yet a fault."""
    environment = subject.environment
    listed = (name.replace("_", "-") for name in (*FRAMEWORK_TITLES, *ADD_ON_TITLES))
    names = {*listed, *(user.distribution for user in environment.gpu_users)}
    for requirement in declared_for(subject, package, names):
        needed, installed = requirement.name + str(requirement.specifier), environment.distribution(requirement.name)
        seen = [msg("It requires {needed}.", needed=needed)]
        is_minor = package.is_auxiliary
        if installed is None:
            # A variant, such as one for Windows or for the GPU, serves under another name.
            wanted = entry_of(requirement.name.replace("-", "_")).name
            if any(entry_of(user.name).name == wanted for user in environment.gpu_users):
                continue
            title = msg(
                "{package} needs {framework}, which is not installed", package=package.title, framework=requirement.name
            )
        elif allows(requirement, installed.version) or allows(requirement, installed.version.partition("+")[0]):
            continue
        else:
            title = msg("{package} asks for another release of {other}", package=package.title, other=installed.name)
            seen.append(msg("{package} {version} is installed.", package=installed.name, version=installed.version))
            # Another patch release is a fault to pip, and none when they run.
            is_minor = is_minor or can_agree(str(requirement.specifier), f"=={short(installed.version)}.*")
        advice = msg(
            "It may work or not. If it fails, install {needed}, or a release of {package} that fits what you have.",
            needed=needed,
            package=package.distribution,
        )
        yield subject.finding(
            "package-conflict", "framework", title, advice, seen, severity="info" if is_minor else "warning"
        )
