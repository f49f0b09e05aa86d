"""The three CUDA numbers: what the driver supports, the toolkit, and what the framework was built for."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from gpuenv_gui.diagnose.codes import CODES
from gpuenv_gui.diagnose.ranking import ranked
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.cuda import driver_runs
from gpuenv_gui.model.finding import CudaNumbers, Finding, root_causes
from gpuenv_gui.model.machine import Machine, Toolkit
from gpuenv_gui.model.snapshot import Environment, Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.toolkit import TIE
from gpuenv_gui.model.versions import major, release


def cuda_numbers(
    machine: Machine,
    framework: Framework | None,
    environment: Environment | None = None,
    findings: Sequence[Finding] = (),
) -> CudaNumbers:
    """Return the numbers with an explanation that agrees with `findings`, which are those of this framework."""
    driver = machine.driver.cuda if machine.driver.works else None
    toolkit = _toolkit(machine, environment)
    built_for = framework.cuda if framework else None
    of_driver, of_toolkit = _driver_verdict(machine, driver, built_for), _toolkit_verdict(toolkit, framework)
    package = (framework.display_name or framework.distribution) if isinstance(framework, GpuPackage) else None
    if package and driver and built_for:
        of_driver = _driver_verdict_for_package(machine, driver, built_for, package)
    if fault := _version_fault(toolkit, framework, findings):
        of_toolkit = msg("Here the versions do matter: {problem}.", problem=fault.title)
    verdicts = (of_toolkit,) if fault and fault.link == "driver" else (of_driver, of_toolkit)
    return CudaNumbers(driver, toolkit.version if toolkit else None, built_for, verdicts, package)


def explain_numbers(subjects: Sequence[Subject], findings: Sequence[Finding] = ()) -> Iterator[Finding]:
    """Yield one note that an environment's differing numbers are fine, unless one of `findings` says otherwise."""
    for subject in subjects:
        own = [finding for finding in findings if finding.framework in (None, subject.framework.name)]
        if _version_fault(_toolkit(subject.machine, subject.environment), subject.framework, own):
            return
    for subject in subjects:
        machine, framework = subject.machine, subject.framework
        numbers = cuda_numbers(machine, framework, subject.environment)
        if not (numbers.driver and numbers.framework) or framework.not_checked:
            continue
        is_drivers_major = numbers.framework == str(major(numbers.driver))  # a package may tell no more than that
        built_for = numbers.driver if is_drivers_major else numbers.framework
        differ = len({numbers.driver, numbers.toolkit or numbers.driver, built_for}) > 1
        if differ and driver_runs(numbers.framework, numbers.driver, machine.driver.version, machine.os):
            yield replace(_all_is_fine(numbers), python=subject.environment.python, framework=framework.name)
            return


def explain_toolkit(machine: Machine) -> Iterator[Finding]:
    """Yield the note that the numbers may differ, where only nvidia-smi's and nvcc's are known."""
    numbers = cuda_numbers(machine, None)
    driver, toolkit = numbers.driver, numbers.toolkit
    if not (driver and toolkit) or release(driver) == release(toolkit):
        return
    if driver_runs(toolkit, driver, machine.driver.version, machine.os):
        yield _all_is_fine(numbers)


def _toolkit(machine: Machine, environment: Environment | None) -> Toolkit | None:
    """Return the nvcc that is tied to the environment, or that activating it puts on PATH, or else the machine's."""
    installed = environment.toolkits if environment else ()
    own = [toolkit for toolkit in installed if toolkit.nvcc and toolkit.chosen_by in (TIE, "PATH")]
    return next(iter((*own, *machine.toolkits)), None)


def _version_fault(toolkit: Toolkit | None, framework: Framework | None, findings: Sequence[Finding]) -> Finding | None:
    """Return the first problem that comes from CUDA releases that don't go together."""
    codes = {name for name, code in CODES.items() if code.is_version_clash == "always"}
    if framework and framework.compiler and framework.compiler.ptxas and framework.compiler.libdevice:
        codes.add("compiler-tools-missing")  # both are found, so the finding is that ptxas does not fit
    if framework and toolkit and _lacks_another_toolkit(framework, toolkit):
        codes.add("cuda-library-missing")
    return next((finding for finding in root_causes(ranked(findings)) if finding.code in codes), None)


def _lacks_another_toolkit(framework: Framework, toolkit: Toolkit) -> bool:
    """Tell whether a library is installed nowhere that a toolkit of the framework's release would have had."""
    absent = any(library.state == "missing" and not library.unreachable_copy for library in framework.libraries)
    return bool(absent and framework.cuda and toolkit.version and major(toolkit.version) != major(framework.cuda))


def _all_is_fine(numbers: CudaNumbers) -> Finding:
    title = msg("The CUDA version numbers differ, and that is fine")
    advice = msg("They do not have to be equal. Leave the driver as it is.")
    return Finding("cuda-versions-explained", "info", "driver", title, advice, numbers.explanation)


def _driver_verdict(machine: Machine, driver: str | None, built_for: str | None) -> Text:
    if driver is None:
        return msg("No working driver reports a CUDA version, so there is nothing to compare with.")
    if built_for is None:
        return msg("The driver's {driver} is the CUDA that it supports, not one that is installed.", driver=driver)
    names = {"driver": driver, "framework": built_for}
    if release(driver) >= release(built_for):
        return msg("The driver's {driver} covers the framework's {framework}: a driver also runs older CUDA.", **names)
    if driver_runs(built_for, driver, machine.driver.version, machine.os):
        return msg(
            "The driver's {driver} is below the framework's {framework}, and that works: a driver also runs later "
            "releases of the same major version. It only can't compile their newest code (PTX) itself.",
            **names,
        )
    return msg("The driver's {driver} is too old for the framework's {framework}.", **names)


def _driver_verdict_for_package(machine: Machine, driver: str, built_for: str, package: str) -> Text:
    names = {"driver": driver, "cuda": built_for, "package": package}
    if driver_runs(built_for, driver, machine.driver.version, machine.os):
        return msg("The driver's {driver} can run CUDA {cuda}, which {package} was built for.", **names)
    return msg("The driver's {driver} is too old for CUDA {cuda}, which {package} was built for.", **names)


def _toolkit_verdict(toolkit: Toolkit | None, framework: Framework | None) -> Text:
    outside = [library for library in framework.libraries if library.path and not library.owner] if framework else []
    if framework and any(not (library.path or "").startswith(framework.site) for library in outside):
        if isinstance(framework, GpuPackage):
            return msg("This package loads some CUDA libraries that no wheel brought, so their versions matter.")
        return msg("This framework loads some CUDA libraries from outside its packages, so their versions matter.")
    if toolkit is None:
        return msg("No toolkit is needed: CUDA's libraries can be installed inside a Python environment.")
    if toolkit.chosen_by == TIE:
        return msg("This toolkit is tied to the environment: builds use it, whichever nvcc a terminal finds.")
    return msg("The toolkit need not match. It matters only when CUDA code is compiled with it.")
