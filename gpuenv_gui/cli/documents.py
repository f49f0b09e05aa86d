"""The JSON that commands print. Keys are a public interface: add to them, and rename none."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import asdict

from gpuenv_gui.diagnose.applications import applications_of
from gpuenv_gui.model.breakage import broken_by
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.finding import Diagnosis, Finding, package_status
from gpuenv_gui.model.hosts import sources_of
from gpuenv_gui.model.imports import PlanRejected
from gpuenv_gui.model.machine import CudnnCopy, Machine, Toolkit, Windows, Wsl
from gpuenv_gui.model.offers import RepairBlocked
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.results import Attempt, TestResult, TestStep
from gpuenv_gui.model.snapshot import Environment, Library

Document = dict[str, object]


def findings_document(findings: Iterable[Finding]) -> Document:
    return {
        "findings": [
            {
                "code": finding.code,
                "severity": finding.severity,
                "title": str(finding.title),
                "evidence": [str(line) for line in finding.evidence],
                "advice": str(finding.advice),
                "commands": list(finding.commands),
                "follows": finding.follows,
                "python": finding.python,
                "framework": None if finding.package else finding.framework,
                "package": finding.package or finding.companion,
                "applications": list(finding.applications),
            }
            for finding in findings
        ]
    }


def check_document(diagnosis: Diagnosis) -> Document:
    return {
        **findings_document(diagnosis.findings),
        "machine": _machine(diagnosis.snapshot.machine),
        "environments": [_environment(diagnosis, environment) for environment in diagnosis.snapshot.environments],
        "coverage": asdict(diagnosis.snapshot.coverage),
    }


def fix_document(plan: Plan | None, findings: Iterable[Finding]) -> Document:
    return {
        **findings_document(findings),
        "steps": [{"kind": step.kind, "title": str(step.title)} for step in plan.steps] if plan else [],
        "requirements": [wheel.requirement for wheel in plan.wheels] if plan else [],
        "notes": [str(note) for note in plan.notes] if plan else [],
        "download_bytes": plan.download_bytes if plan else None,
        "sources": [asdict(source) for source in sources_of(plan.downloads)] if plan else [],
        "changes": _changes(plan) if plan else [],
        "breaks": [asdict(broken) for broken in broken_by(plan)] if plan else [],
        "imports": list(plan.imports) if plan else [],
        "choices": _choices(plan) if plan else [],
        "project_files": _project_files(plan) if plan else [],
        "project_lines": list(plan.project_lines) if plan else [],
        "clone": None,
        "third_party_offers": [asdict(offer) for offer in plan.offers] if plan else [],
        "not_mended": findings_document(plan.obstacles if plan else ())["findings"],
    }


def _choices(plan: Plan) -> list[Document]:
    return [
        {
            "title": str(choice.title),
            "detail": str(choice.detail or ""),
            "use": list(choice.use),
            "commands": list(map(str, choice.actions_in(plan.environment))),
        }
        for choice in plan.choices
    ]


def _project_files(plan: Plan) -> list[Document]:
    return [{"path": file.path, "diff": None if file.is_lock else file.diff} for file in plan.project_files]


def refusal_document(failure: Failure) -> Document:
    """Return what the user can do instead, if the failure is a refusal that offers something."""
    if isinstance(failure, PlanRejected):
        return {"would_break": list(failure.packages)}
    if not isinstance(failure, RepairBlocked):
        return {}
    return {
        "commands": list(failure.commands),
        "new_environments": [{"framework": offer.wanted, "command": offer.command} for offer in failure.instead],
    }


def test_document(result: TestResult) -> Document:
    steps = [
        {
            "name": step.name,
            **_outcome(step),
            "libraries": msgspec.to_builtins(step.libraries),
            "gpus": [
                {"device": attempt.device, "name": attempt.gpu, **_outcome(attempt), "figures": attempt.figures}
                for attempt in step.attempts
            ],
        }
        for step in result.steps
    ]
    return {**findings_document(result.findings), "passed": result.passed, "steps": steps}


def _outcome(of: TestStep | Attempt) -> Document:
    return {"status": of.status, "detail": str(of.detail or ""), "output": of.output}


def _changes(plan: Plan) -> list[Document]:
    changes = [(wheel.name, wheel.replaces, wheel.version) for wheel in plan.installed_wheels]
    removals = [(removal.name, removal.version, None) for removal in plan.removals]
    return [{"name": name, "before": before, "after": after} for name, before, after in (*changes, *removals)]


def _machine(machine: Machine) -> Document:
    return {
        "os": machine.os,
        "gpus": [
            {"name": gpu.name, "capability": gpu.capability, "memory_bytes": gpu.memory_bytes, "source": gpu.source}
            for gpu in machine.gpus
        ],
        "driver": machine.driver.version,
        "driver_cuda": machine.driver.cuda if machine.driver.works else None,
        **_installs(machine.toolkits, machine.cudnn_copies),
        "cuda_home": machine.cuda_home.value if machine.cuda_home else None,
        "gcc": machine.compiler.gcc if machine.compiler else None,
        "usable_gpus": [gpu.name for gpu in machine.usable_gpus],
        "kernel_module": machine.driver.kernel_module,
        "libcuda": machine.driver.cuda_file.path if machine.driver.cuda_file else None,
        "distribution": machine.os_release.name if machine.os_release else None,
        "processor": machine.processor,
        "glibc": machine.glibc,
        "in_container": machine.in_container,
        "msvc": machine.compiler.msvc if machine.compiler else None,
        "windows": _windows(machine, machine.windows) if machine.windows else None,
        "wsl": _wsl(machine.wsl) if machine.wsl else None,
        "system_log": msgspec.to_builtins(machine.system_log),
    }


def _windows(machine: Machine, windows: Windows) -> Document:
    return {
        "driver_models": [gpu.driver_model for gpu in machine.gpus],
        "adapters": [
            {
                "name": adapter.name,
                "pci_id": f"{adapter.pci.vendor:04x}:{adapter.pci.device:04x}",
                "present": adapter.present,
                "problem": adapter.problem,
                "driver": adapter.driver_version,
            }
            for adapter in windows.adapters
        ],
        "tdr_seconds": windows.watchdog_seconds,
        "page_file_bytes": windows.page_file_bytes,
        "long_paths": windows.long_paths,
        "visual_cpp": {"installed": windows.has_visual_cpp, "version": windows.visual_cpp},
    }


def _wsl(wsl: Wsl) -> Document:
    return {"version": wsl.version, "windows_libcuda": wsl.library, "linux_libcuda": wsl.linux_library}


def _installs(toolkits: Iterable[Toolkit], cudnn: Iterable[CudnnCopy]) -> Document:
    return {
        "toolkits": [
            {"nvcc": toolkit.nvcc, "version": toolkit.version, "root": toolkit.root, "origin": toolkit.origin}
            for toolkit in toolkits
        ],
        "cudnn": [{"path": copy.path, "version": copy.version, "origin": copy.origin} for copy in cudnn],
    }


def _environment(diagnosis: Diagnosis, environment: Environment) -> Document:
    is_unknown = diagnosis.snapshot.coverage.frameworks_only
    return {
        "python": environment.python,
        "python_version": environment.python_version,
        "application": environment.application,
        "frameworks": [
            {"name": framework.name, "version": framework.version, "cuda": framework.cuda, "cudnn": framework.cudnn}
            for framework in environment.frameworks
        ],
        "packages": None if is_unknown else _packages(environment, diagnosis.findings_for(environment.python)),
        **_installs(environment.toolkits, environment.cudnn_copies),
        "libraries": [
            {"framework": framework.name, **_library(library)}
            for framework in environment.frameworks
            for library in framework.libraries
        ],
    }


def _packages(environment: Environment, findings: Sequence[Finding]) -> list[Document]:
    return [
        {
            "name": package.distribution,
            "version": package.version,
            "title": package.display_name or package.distribution,
            "status": package_status(package, findings),
            "not_checked": str(package.not_checked) if package.not_checked else None,
            "applications": list(applications_of(environment, package)),
            "cuda_build": package.cuda_build,
            "cuda": package.cuda,
            "cudnn": package.cudnn_wanted,
            "architectures": list(package.architectures),
            "binaries": list(package.binaries),
            "libraries": [{**_library(library), "state": library.state} for library in package.libraries],
        }
        for package in environment.packages
    ]


def _library(library: Library) -> Document:
    return {"name": library.name, "path": library.path, "version": library.version, "hides": list(library.hides)}
