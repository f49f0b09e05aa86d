"""Whether a build can share an environment with the other frameworks."""

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.cuda import cudnn_satisfies
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import major
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.plan.setup.own_cuda import cuda_in_name
from gpuenv_gui.plan.wheels import different_files


def lending_neighbours(subject: Subject) -> list[Framework]:
    """Return the other frameworks that load NVIDIA's wheels."""
    others = (other for other in subject.environment.frameworks if other.name != subject.framework.name)
    return [other for other in others if any(library.owner for library in other.libraries)]


def can_share(build: Build, other: Framework) -> bool:
    """Tell whether the build and this other framework can have their libraries in one environment.

    Wheels for two of CUDA's majors overwrite or displace each other.
    """
    shares_cudnn = build.cudnn and other.cudnn_library
    if major(other.cuda or "") != major(build.cuda):
        pairs = ((other.name, other.cuda or ""), (build.framework, build.cuda))
        return not (shares_cudnn or any(entry_of(name).prefers_older_wheels(cuda) for name, cuda in pairs))
    if not (build.cudnn and shares_cudnn and other.cudnn_wanted):
        return True
    is_pinned = build.brings_libraries or "==" in build.cudnn_range
    same_major = major(build.cudnn) == major(other.cudnn_wanted)
    return same_major and (not is_pinned or cudnn_satisfies(build.cudnn, other.cudnn_wanted))


def clash_with_neighbour(subject: Subject, build: Build) -> Finding | None:
    for other in lending_neighbours(subject):
        if not can_share(build, other):
            names = {"other": other.title, "build": build.title}
            if major(other.cuda or "") == major(build.cuda):
                names |= {"theirs": other.cudnn_wanted or "", "ours": build.cudnn or ""}
                seen = msg("{other} needs cuDNN {theirs}, and {build} needs cuDNN {ours}.", **names)
            else:
                names |= {"theirs": other.cuda or "", "ours": build.cuda}
                seen = msg("{other} uses CUDA {theirs}, and {build} needs CUDA {ours}.", **names)
            return different_files(subject, other.title, [seen])
    return None


def lent_wheels(subject: Subject) -> set[str]:
    """Return the wheels that another framework loads, which it may do without requiring them."""
    return {wheel for other in lending_neighbours(subject) for wheel in own_wheels(other)}


def own_wheels(user: Framework) -> set[str]:
    """Return the wheels that it loads, without another CUDA's whose library only has the same name."""
    owners = {library.owner for library in user.libraries if library.owner}
    return {wheel for wheel in owners if not user.cuda or cuda_in_name(wheel, "") in (None, 0, major(user.cuda))}
