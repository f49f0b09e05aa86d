"""The chain GPU, driver, CUDA libraries, cuDNN, framework, other GPU packages, with the state of each link."""

from collections.abc import Sequence
from typing import get_args

from gpuenv_gui.knowledge.errors import NVML_ERROR_DRIVER_NOT_LOADED
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import Finding, Link, LinkName, PackageStatus, Status, package_status
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg, nmsg, verbatim
from gpuenv_gui.packages.entries import entry_of

Reading = tuple[Status, Text]
_AS_A_LINK: dict[PackageStatus, Status] = {
    "broken": "broken",
    "warning": "warning",
    "blocked": "warning",
    "not-checked": "unknown",
    "ok": "ok",
    "note": "ok",
    "cpu-only": "absent",
}


def chain(machine: Machine, framework: Framework | None, findings: Sequence[Finding]) -> tuple[Link, ...]:
    readings: dict[LinkName, tuple[Text, Reading]] = {
        "gpu": (msg("GPU"), _gpu(machine)),
        "driver": (msg("Driver"), _driver(machine)),
        "cuda": (msg("CUDA libraries"), _cuda(framework, findings)),
        "cudnn": (msg("cuDNN"), _cudnn(framework)),
        "framework": (
            msg("GPU package") if isinstance(framework, GpuPackage) else msg("Framework"),
            _framework(framework),
        ),
    }
    if framework is None and any(finding.code == "not-checked" and finding.python for finding in findings):
        for name in list(readings)[2:]:
            readings[name] = (readings[name][0], ("unknown", msg("Unknown")))
    return tuple(
        Link(name, title, _worst([finding for finding in findings if finding.link == name]) or status, summary)
        for name, (title, (status, summary)) in readings.items()
    )


def packages_link(packages: Sequence[GpuPackage], findings: Sequence[Finding]) -> Link:
    """Return one link for all these packages, which names those that stand worst."""
    statuses = [package_status(package, findings) for package in packages]
    worst = min(statuses, key=get_args(PackageStatus).index)
    titles = [package.title for package, status in zip(packages, statuses, strict=True) if status == worst]
    summary = wording.few(titles, 2)
    if worst in ("blocked", "note", "cpu-only"):  # which the link's own status does not tell
        summary = msg("{status}: {packages}", status=wording.package_status_name(worst), packages=summary)
    return Link("packages", msg("GPU packages"), _AS_A_LINK[worst], summary)


def _worst(findings: Sequence[Finding]) -> Status | None:
    if any(finding.code == "no-nvidia-gpu" for finding in findings):
        return "absent"  # not having one is no defect
    if any(finding.severity == "error" for finding in findings):
        return "broken"
    warnings = {finding.code for finding in findings if finding.severity == "warning"}
    if warnings == {"not-checked"}:
        return "unknown"
    return "warning" if warnings else None


def _gpu(machine: Machine) -> Reading:
    if not machine.gpus:
        return "unknown", msg("None found")
    names = [gpu.name for gpu in machine.gpus]
    counted = (name if names.count(name) == 1 else f"{name} ({names.count(name)})" for name in dict.fromkeys(names))
    return "ok", verbatim(", ".join(counted))


def _driver(machine: Machine) -> Reading:
    driver = machine.driver
    version = driver.version or driver.kernel_module
    if driver.cuda_api.state == driver.nvml.state == "absent" and not version:
        return "absent", msg("Not installed")
    if driver.nvml.code == NVML_ERROR_DRIVER_NOT_LOADED and not driver.works:
        return "absent", msg("Not running")
    status: Status = "ok" if driver.cuda_api.state == "ok" else "unknown"
    return status, verbatim(version) if version else msg("Version unknown")


def _framework(framework: Framework | None) -> Reading:
    if isinstance(framework, GpuPackage) and framework.not_checked:
        return "unknown", verbatim(framework.title)
    return ("ok", verbatim(framework.title)) if framework else ("absent", msg("None installed"))


def _unexamined(framework: Framework | None) -> Reading:
    if framework is None or framework.cuda_build is False:
        return "absent", msg("Not used")
    if isinstance(framework, GpuPackage) and not framework.not_checked:
        return "absent", msg("Not used")  # its binaries were read, and ask for none
    return "unknown", msg("Not checked")


def _cuda(framework: Framework | None, findings: Sequence[Finding]) -> Reading:
    libraries = [library for library in framework.libraries if library.component != "cudnn"] if framework else []
    if not libraries and isinstance(framework, GpuPackage) and framework.cuda and not framework.not_checked:
        return "ok", msg("Built in")
    if not libraries:
        return _unexamined(framework)
    if missing := sum(library.state == "missing" for library in libraries):
        return "broken", msg("{missing} of {total} missing", missing=missing, total=len(libraries))
    if any(library.state == "damaged" for library in libraries):
        return "broken", msg("Damaged")
    codes = {finding.code for finding in findings}
    if "cuda-library-conflict" in codes:
        return "broken", msg("Releases are mixed")
    if "compiler-tools-missing" in codes:
        return "ok", msg("No fitting compiler")
    return "ok", nmsg("{count} found", "All {count} found", len(libraries))


def _cudnn(framework: Framework | None) -> Reading:
    cudnn = framework.cudnn_library if framework else None
    if cudnn is None and framework and framework.libraries:
        built_in = entry_of(framework.name).carries_its_libraries
        return ("ok", msg("Built in")) if built_in else ("absent", msg("Not used"))
    if cudnn is None:
        return _unexamined(framework)
    if cudnn.state != "found":
        return "broken", msg("Missing") if cudnn.state == "missing" else msg("Damaged")
    return "ok", verbatim(cudnn.version) if cudnn.version else msg("Version unknown")
