"""Are the CUDA libraries and cuDNN that will be loaded present, whole and of the right release?"""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.package_rules import rules_of
from gpuenv_gui.diagnose.rules.advice import link_of, wheel_advice
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.components import soname, split_cuda_suffix
from gpuenv_gui.knowledge.cuda import cudnn_satisfies, cudnn_supports
from gpuenv_gui.model.finding import Finding, LinkName
from gpuenv_gui.model.requirements import requirements_of
from gpuenv_gui.model.setting import where_set
from gpuenv_gui.model.snapshot import GpuPackage, Library
from gpuenv_gui.model.text import Text, msg, nmsg
from gpuenv_gui.model.versions import major, parts, short
from gpuenv_gui.packages.entries import entry_of


def check_missing(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    missing = [library for library in framework.libraries if library.state == "missing"]
    rules = rules_of(framework.name)
    if missing and (finding := _without_pathfinder(subject, missing) or rules.finding_for_missing(subject, missing)):
        yield finding
        return
    if of_cuda := [library for library in missing if library.component != "cudnn"]:
        title = nmsg(
            "{framework} can't find a CUDA library that it needs",
            "{framework} can't find {count} CUDA libraries that it needs",
            len(of_cuda),
            framework=framework.title,
        )
        yield _about(subject, "cuda-library-missing", "cuda", title, of_cuda)
    if of_cudnn := [library for library in missing if library.component == "cudnn"]:
        names = {"framework": framework.title, "major": major(framework.cudnn_wanted or "")}
        if framework.cudnn_library in of_cudnn:
            title = msg("{framework} can't find cuDNN {major}", **names)
        else:
            title = msg("{framework} finds only part of cuDNN {major}", **names)
        yield _about(subject, "cudnn-missing", "cudnn", title, of_cudnn)


def _without_pathfinder(subject: Subject, missing: list[Library]) -> Finding | None:
    """Return the finding for a framework that requires cuda-pathfinder, if that is not installed."""
    framework, environment = subject.framework, subject.environment
    installed = environment.distribution(framework.distribution)
    if installed is None or environment.distribution("cuda-pathfinder"):
        return None
    declared = requirements_of(installed, environment)
    needed = next((line.name + str(line.specifier) for line in declared if line.name == "cuda-pathfinder"), None)
    if needed is None:
        return None
    title = msg("{framework} needs the package cuda-pathfinder to find its CUDA libraries", framework=framework.title)
    advice = msg("Repair this environment to install {needed}.", needed=needed)
    components = [library.component for library in missing]
    return subject.finding(
        "cuda-library-missing", "cuda", title, advice, evidence_of(missing), components, requirements=[needed]
    )


def check_damaged(subject: Subject) -> Iterator[Finding]:
    for library in subject.framework.libraries:
        if library.state == "damaged":
            title = msg("The file {name} is damaged", name=library.name)
            yield _about(subject, "install-damaged", link_of(library.component), title, [library])


def check_mixed_releases(subject: Subject) -> Iterator[Finding]:
    for library in subject.framework.libraries:
        if library.lacks_symbols_for and library.component != "cudnn":
            title = msg("{framework} mixes libraries from different CUDA releases", framework=subject.framework.title)
            why = msg("{path} needs a newer {name}.", path=library.lacks_symbols_for, name=library.name)
            yield _about(subject, "cuda-library-conflict", "cuda", title, [library], why)


def check_releases(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    # Another rule judges a wheel that has overwritten the framework's own.
    twins = {package.overwritten_by for package in subject.environment.distributions}
    for library in framework.libraries:
        names = {"framework": framework.title, "name": library.soname or library.name, "cuda": framework.cuda}
        expected = soname(library.component, framework.cuda or "")
        if library.name.endswith(".so") and library.soname and expected and library.soname != expected:
            title = msg("{framework} was built for CUDA {cuda}, but loads {name}", **names)
            yield replace(_about(subject, "cuda-library-conflict", "cuda", title, [library]), severity="warning")
        elif (
            library.component != "cudnn"
            and library.owner not in twins
            and _is_for_another_cuda(library.owner, framework.cuda)
        ):
            title = msg(
                "{framework} was built for CUDA {cuda}, but takes {name} from {package}", package=library.owner, **names
            )
            advice = msg(
                "It may work or not. Keep packages for different major releases of CUDA in separate environments."
            )
            yield subject.finding(
                "cuda-library-conflict", "cuda", title, advice, evidence_of([library]), severity="warning"
            )
        elif refusal := rules_of(framework.name).refusal_of(subject, library):
            yield _about(subject, "cuda-library-conflict", "cuda", refusal, [library])


def _is_for_another_cuda(wheel: str | None, cuda: str | None) -> bool:
    """Return whether the wheel is for another major release. Before CUDA 13 every wheel's name ends in its CUDA."""
    if not (wheel and cuda):
        return False
    made_for = split_cuda_suffix(wheel)[1]
    return int(made_for) != major(cuda) if made_for else major(cuda) < 13


def check_cudnn_version(subject: Subject) -> Iterator[Finding]:
    framework = subject.framework
    cudnn = framework.cudnn_library
    if cudnn is None or cudnn.state != "found":
        return
    others = [library for library in framework.libraries if library.component == "cudnn" and library is not cudnn]
    files = [cudnn, *[library for library in others if library.hides][:1]]
    old_part = next((part for part in framework.libraries if part.is_part and part.lacks_symbols_for), None)
    if old_part:
        files = [replace(cudnn, version=None), old_part]  # the version that cuDNN reports is its part's
    names = {"framework": framework.title, "found": cudnn.version}
    capabilities = subject.capabilities
    if cudnn.version is None:
        title = msg("The version of cuDNN could not be read")
        advice = msg("Run the GPU test to see whether it works.")
        yield subject.finding("not-checked", "cudnn", title, advice, evidence_of([cudnn]), severity="warning")
    elif framework.cudnn and not cudnn_satisfies(cudnn.version, framework.cudnn):
        title = msg(
            "{framework} loads cuDNN {found}, but needs {needed} or later", needed=short(framework.cudnn), **names
        )
        finding = _about(subject, "cudnn-version-mismatch", "cudnn", title, files)
        tolerated = entry_of(framework.name).tolerates_older_cudnn and major(cudnn.version) == major(framework.cudnn)
        yield replace(finding, severity="warning") if tolerated and not old_part else finding
    elif old_part:
        title = msg("{framework} mixes files from different cuDNN releases", framework=framework.title)
        why = msg("{path} needs a newer {name}.", path=cudnn.path, name=old_part.name)
        yield _about(subject, "cudnn-version-mismatch", "cudnn", title, files, why)
    elif cudnn.built_for_cuda and framework.cuda and major(cudnn.built_for_cuda) != major(framework.cuda):
        title = msg(
            "{framework} uses CUDA {cuda}, but loads a cuDNN made for CUDA {other}",
            framework=framework.title,
            cuda=major(framework.cuda),
            other=major(cudnn.built_for_cuda),
        )
        yield _about(subject, "cudnn-version-mismatch", "cudnn", title, files)
    elif parts(cudnn.version)[:3] == entry_of(framework.name).refused_cudnn:
        title = msg("{framework} refuses cuDNN {found}, which has a known fault", **names)
        yield _about(subject, "cudnn-version-mismatch", "cudnn", title, files)
    elif dropped := [capability for capability in capabilities if not cudnn_supports(cudnn.version, capability)]:
        gpu = next(card.name for card in subject.machine.gpus if card.capability == dropped[-1])
        title = msg("The {gpu} is too old for cuDNN {found}, which {framework} loads", gpu=gpu, **names)
        needs = msg("It needs cuDNN {last} or earlier.", last="9.10" if cudnn_supports("9.10", dropped[-1]) else "8.7")
        finding = _about(subject, "gpu-too-old", "cudnn", title, files, needs)
        yield finding if dropped == capabilities else replace(finding, severity="warning")


def _about(subject: Subject, code: str, link: LinkName, title: Text, libraries: list[Library], *more: Text) -> Finding:
    seen = [*evidence_of(libraries), *more]
    if isinstance(subject.framework, GpuPackage):
        consequence = msg("These are NVIDIA's libraries, which the package uses to compute on the GPU.")
    elif link == "cudnn":
        consequence = msg("cuDNN is NVIDIA's library for neural networks, and the framework relies on it.")
    else:
        consequence = msg("CUDA's libraries do the GPU's arithmetic, and the framework needs every one of them.")
    components = [library.component for library in libraries]
    return subject.finding(code, link, title, wheel_advice(subject, consequence, libraries), seen, components)


def evidence_of(libraries: Iterable[Library]) -> list[Text]:
    return [line for library in libraries for line in _evidence(library)]


def _evidence(library: Library) -> Iterator[Text]:
    if library.path is None:
        yield msg("{name} is in none of the folders that are searched.", name=library.name)
    elif library.state == "damaged":
        yield msg("{path} is cut short, or is not a library.", path=library.path)
    elif library.version:
        yield msg("{path} is loaded. It is version {version}.", path=library.path, version=library.version)
    else:
        yield msg("{path} is loaded.", path=library.path)
    if library.found_by == "program":
        yield msg("It is chosen because it lies beside python.exe, where Windows looks first.")
    elif library.found_by == "system" and library.name.endswith(".dll"):
        yield msg("It is chosen because Windows looks in its own folders before PATH.")
    elif library.set_by_user:
        yield msg("It is chosen because of {setting}.", setting=where_set(library.found_by or "", library.setting))
    for hidden in library.hides:
        if hidden == next(reversed(library.spare), None) and library.spare_version:
            yield msg("It hides your version {version} at {path}.", path=hidden, version=library.spare_version)
        else:
            yield msg("It hides {path}.", path=hidden)
    if library.path is None and (copy := library.unreachable_copy or next(reversed(library.spare), None)):
        yield msg("A copy is installed at {path}, where the framework does not look.", path=copy)
