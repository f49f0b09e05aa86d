"""Will a GPU package's binaries load: with this Python, this framework and these libraries?"""

from collections.abc import Iterator

from msgspec.structs import replace

from gpuenv_gui.diagnose.rules import libraries, system
from gpuenv_gui.diagnose.rules.advice import link_of
from gpuenv_gui.diagnose.rules.gpu_package_requirements import absent_supplier, declared_for
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.snapshot import Framework, GpuPackage, Library
from gpuenv_gui.model.text import Text, msg, nmsg, paragraph
from gpuenv_gui.model.versions import short
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK, title_of


def check_build(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    name, again = package.title, [package.distribution]
    if package.damage:
        advice = msg("Uninstall {package}, and install it again.", package=package.distribution)
        title = msg("{framework} is damaged", framework=name)
        yield subject.finding("install-damaged", "framework", title, advice, [package.damage], requirements=again)
    elif package.built_for_python:
        python = short(subject.environment.python_version or "")
        title = msg(
            "{framework} was built for Python {built}, and this is Python {python}",
            framework=name,
            built=package.built_for_python,
            python=python,
        )
        advice = msg("Install it with this Python, and remove any other Python's folders from the setting PYTHONPATH.")
        seen = msg("It is imported from {path}.", path=package.site)
        yield subject.finding("python-unsupported", "framework", title, advice, [seen])
    elif package.cuda_build is False:
        title = msg("{framework} is a build without CUDA", framework=name)
        advice = msg(
            "It can only use the CPU. Install a build of {package} that has CUDA.", package=package.distribution
        )
        seen = msg("None of its binaries holds GPU code or links to CUDA.")
        yield subject.finding(
            "cpu-only-build", "framework", title, advice, [seen], severity="info" if package.required_by else "warning"
        )
    elif package.not_checked:
        title = msg("{framework} was not checked", framework=name)
        advice = msg("It may work or not: {reason}.", reason=package.not_checked)
        yield subject.finding(
            "not-checked", "framework", title, advice, severity="info" if package.required_by else "warning"
        )


def check_framework(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    """Judge whether the framework that it was compiled against is the one that is installed."""
    if not (package.missing_from_framework or package.missing_symbols):
        return
    framework = next((found for found in subject.environment.frameworks if found.name == EXTENDED_FRAMEWORK), None)
    seen = [
        msg("{user} needs {name}, which is not installed.", user=next(iter(package.binaries), package.site), name=name)
        for name in package.missing_from_framework
    ]
    if framework is None:
        names = {"package": package.title, "framework": title_of(EXTENDED_FRAMEWORK)}
        title = msg("{package} needs {framework}, which is not installed", **names)
        advice = msg("Install the release of {framework} that {package} was built for.", **names)
        yield subject.finding("package-conflict", "framework", title, advice, [*seen, *_declared(subject, package)])
    elif framework.cuda_build is False and package.missing_from_framework and package.cuda_build:
        names = {"package": package.title, "framework": framework.title}
        title = msg("{package} needs CUDA, and {framework} is a build without it", **names)
        advice = msg("Replace {framework} with a build that has CUDA, and check again.", **names)
        yield replace(subject.finding("package-conflict", "framework", title, advice, seen), follows="cpu-only-build")
    else:
        yield _mismatch(subject, package, framework, seen)


def symbol_evidence(package: GpuPackage) -> list[Text]:
    return [
        nmsg(
            "{path} needs {count} function that the installed {framework} lacks: {example}",
            "{path} needs {count} functions that the installed {framework} lacks, such as {example}",
            missing.count,
            path=missing.binary,
            framework=title_of(missing.framework),
            example=missing.example,
        )
        for missing in package.missing_symbols
    ]


def _mismatch(subject: Subject, package: GpuPackage, framework: Framework, seen: list[Text]) -> Finding:
    name = package.display_name or package.distribution
    title = msg(
        "{package} {version} does not match {framework}",
        package=name,
        version=package.version,
        framework=framework.title,
    )
    advice = msg(
        "It was compiled against another release. Install a build of {package} that was made for {framework}, or "
        "compile it again in this environment.",
        package=package.distribution,
        framework=framework.title,
    )
    seen = [*seen, *symbol_evidence(package), *_declared(subject, package)]
    is_lazy = not package.missing_from_framework and all(missing.are_lazy for missing in package.missing_symbols)
    if is_lazy:
        seen.append(msg("It loads, and stops the program when one of them is called."))
    finding = subject.finding("package-conflict", "framework", title, advice, seen, requirements=[package.distribution])
    return replace(finding, severity="warning") if is_lazy else finding


def _declared(subject: Subject, package: GpuPackage) -> list[Text]:
    declared = declared_for(subject, package, {EXTENDED_FRAMEWORK})
    return [msg("It requires {needed}.", needed=line.name + str(line.specifier)) for line in declared if line.specifier]


def check_system_libraries(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    """Give one finding, since the libraries that a package lacks mostly come together, as FFmpeg's do."""
    if package.missing_symbols or package.missing_from_framework:
        return
    found = list(system.check_system_libraries(subject))
    if not found:
        return
    seen = list(found[0].evidence)
    for fault, finding in zip(package.system_faults[1:], found[1:], strict=True):
        if fault.path is None:
            seen.append(msg("{name} is in none of the folders that are searched.", name=fault.name))
        else:
            seen += finding.evidence
    finding = replace(found[0], evidence=tuple(seen))
    missing = (fault.name for fault in package.system_faults if fault.path is None)
    if needed := next(filter(None, (absent_supplier(subject, package, name) for name in missing)), None):
        title = msg("{package} needs {framework}, which is not installed", package=package.title, framework=needed)
        advice = msg("Install the Python package {needed} in this environment, and check again.", needed=needed)
        finding = replace(finding, title=title, advice=advice)
    yield finding


def check_libraries(subject: Subject, package: GpuPackage) -> Iterator[Finding]:
    # A build for another release of the framework is usually for another CUDA too, and its successor brings its own.
    if package.missing_from_framework or package.missing_symbols:
        return
    yield from libraries.check_damaged(subject)
    for finding in libraries.check_missing(subject):
        if package.found_after:
            other_way = msg(
                "A program that imports {framework} first is not affected, because that loads the same files.",
                framework=title_of(package.found_after),
            )
            yield replace(finding, advice=paragraph([finding.advice, other_way]))
        else:
            yield finding
    for library in package.libraries:
        if library.lacks_symbols_for and not library.is_part:
            yield _too_old(subject, package, library)
    yield from (finding for finding in libraries.check_cudnn_version(subject) if finding.code == "gpu-too-old")


def _too_old(subject: Subject, package: GpuPackage, library: Library) -> Finding:
    title = msg("{framework} needs a newer {name}", framework=package.title, name=library.name)
    seen = [
        *libraries.evidence_of([library]),
        msg("{path} needs a newer {name}.", path=library.lacks_symbols_for, name=library.name),
    ]
    advice = msg(
        "It was built with a later CUDA than this copy. Install a build of {package} for an earlier CUDA, or update "
        "what brought this copy.",
        package=package.distribution,
    )
    link = link_of(library.component)
    return subject.finding("cuda-library-conflict", link, title, advice, seen, requirements=[package.distribution])
