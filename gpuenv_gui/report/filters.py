"""Chooses the variables that a report takes, and reduces their values and other programs' output to allowed words."""

import re
from collections.abc import Mapping
from functools import cache
from typing import TypeVar

from msgspec.structs import replace

from gpuenv_gui.knowledge.applications import application_files
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.log_filter import relevant_passages
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.machine import Adapter, Gpu, OsRelease
from gpuenv_gui.model.report import HOME, Report, SavedTest
from gpuenv_gui.model.setting import Setting, windows_key
from gpuenv_gui.model.snapshot import Distribution, Snapshot
from gpuenv_gui.model.text import Text
from gpuenv_gui.report.key_lines import Fragment, LogCutter
from gpuenv_gui.report.redaction.allowlist import Allowlist
from gpuenv_gui.report.traversal import map_parts, walk

T = TypeVar("T")
_GPU_VARIABLE = re.compile(
    r"(?:CUDA|CUDNN|CUBLAS|NVIDIA|NVCC|NCCL|TF|XLA|JAX|TORCH|PYTORCH|CUPY|ORT|FLAGS)_\w+"
    r"|CUDAHOSTCXX|LD_LIBRARY_PATH|LD_PRELOAD"
)
# Terraform's variables start with TF_ too, and TF_CONFIG lists a cluster's computers.
_PRIVATE_VARIABLE = re.compile(
    "TOKEN|SECRET|PASS|PWD|KEY|CREDENTIAL|AUTH|^TF_(?:VAR_|CLI_|CLOUD_|HTTP_|CONFIG$)|^NVIDIA_REQUIRE", re.I
)
_GPU_FOLDER = re.compile("cuda|cudnn|nvidia|tensorrt", re.IGNORECASE)
_MAX_VALUE_LENGTH = 32_768
_NAMES_A_PATH = re.compile(r"PATH|HOME|DIR|ROOT|PRELOAD|CXX|CCBIN")
_PATH_START = rf"(?:{HOME}|[/\\~….$%]|[A-Za-z]:[\\/])"
_PATH = re.compile(rf'[":;]*{_PATH_START}[^=\n]*')
_OPTION_WITH_A_PATH = re.compile(
    r"(?<!\S)(?:--?[\w-]{0,60}(?:dir|path|root|home|_to|ccbin)[= ]|-[IL])"
    rf"""(?P<path>["']{_PATH_START}[^"'=\n]*|{_PATH_START}[^\s=]*)"""
)
_SENTENCE = re.compile(r"\s*(?:[^\s/\\]+\s+){2}")  # which starts with two words, as no path does
_NAME_OR_VERSION = re.compile(r"[\w.+!-]*")  # of a package
_OWN_SOURCE_LINE = re.compile(r"(?<=[( ])[a-z_]+\.py:\d+(?=(?:, \w+\.py:\d+)*\)$)")  # in our code, after our own error
_WITH_LONG_NAMES = (Gpu, Adapter, OsRelease, Distribution)


def gpu_variables(variables: Mapping[str, str], separator: str) -> dict[str, str]:
    """Return the variables that concern GPUs, and of PATH only the folders that are named for a part of the stack."""
    taken = {name: value for name, value in variables.items() if _is_gpu_variable(name)}
    if folders := [*filter(_GPU_FOLDER.search, variables.get("PATH", "").split(separator))]:
        taken["PATH"] = separator.join(folders)
    return {name: value[:_MAX_VALUE_LENGTH] for name, value in sorted(taken.items())}


def keep_gpu_settings(snapshot: Snapshot) -> Snapshot:
    """Keep the settings of those same variables, and the entry of PATH that the driver is loaded from."""
    machine = snapshot.machine
    used = {windows_key(file.entry or "") for file in (machine.driver.cuda_file, machine.driver.nvml_file) if file}

    def is_kept(setting: Setting) -> bool:
        if setting.variable == "PATH":
            return bool(_GPU_FOLDER.search(setting.value)) or windows_key(setting.value) in used
        return _is_gpu_variable(setting.variable)

    machine = replace(machine, settings=tuple(filter(is_kept, machine.settings)))
    environments = tuple(replace(env, settings=tuple(filter(is_kept, env.settings))) for env in snapshot.environments)
    return replace(snapshot, machine=machine, environments=environments, coverage=snapshot.coverage.without_examples())


def filter_snapshot(report: Report) -> Report:
    """Filter the values of variables, and the output that the snapshot quotes in a message or in any other field."""
    quoted = set(filter(_SENTENCE.match, _strings(report.snapshot, skip=(Text, Setting, *_WITH_LONG_NAMES))))
    quoted -= application_files().keys()
    allowlist = Allowlist(_strings(report.snapshot, skip=(Text, Setting)) - quoted)

    def filter_value(name: str, value: str) -> str:
        if _NAMES_A_PATH.search(name) and _PATH.fullmatch(value):
            return value
        return allowlist.filter(value, [option.span("path") for option in _OPTION_WITH_A_PATH.finditer(value)])

    snapshot = map_parts(report.snapshot, str, lambda text: allowlist.filter(text) if text in quoted else text)
    snapshot = _filter_messages(snapshot, allowlist)
    snapshot = map_parts(snapshot, Setting, lambda old: replace(old, value=filter_value(old.variable, old.value)))
    variables = {name: filter_value(name, value) for name, value in report.variables.items()}
    return replace(report, snapshot=snapshot, variables=variables)


def allowlist_for(diagnosis: Diagnosis) -> Allowlist:
    """Return an allowlist that also has what the snapshot and its findings say, such as the names of packages."""
    return Allowlist(_strings((diagnosis.snapshot, diagnosis.findings)))


def filter_output(report: Report, allowlist: Allowlist) -> Report:
    """Filter the error that the window showed, what the GPU test printed, and what repairs changed."""

    def filter_change(text: str) -> str:
        return text if _NAME_OR_VERSION.fullmatch(text) else allowlist.filter(text)

    def filter_failure(text: str) -> str:
        return allowlist.filter(text, [place.span() for place in _OWN_SOURCE_LINE.finditer(text)])

    return replace(
        report,
        test=report.test and _filter_test(report.test, allowlist),
        failure=map_parts(report.failure, str, filter_failure),
        repairs=map_parts(report.repairs, Text, lambda change: map_parts(change, str, filter_change)),
    )


def _filter_test(test: SavedTest, allowlist: Allowlist) -> SavedTest:
    @cache
    def filter_printed(output: str) -> str:
        excerpt = Excerpt(relevant_passages([output]))
        passages = LogCutter(excerpt, allowlist).passages([Fragment(((0, len(excerpt.text)),))])
        return "\n".join(passage.text for passage in passages)

    result = _filter_messages(test.result, allowlist)
    steps = []
    for step in result.steps:
        attempts = tuple(replace(attempt, output=filter_printed(attempt.output)) for attempt in step.attempts)
        steps.append(replace(step, output=filter_printed(step.output), attempts=attempts))
    findings = tuple(replace(finding, actions=()) for finding in result.findings)  # no reader shows their commands
    return replace(test, result=replace(result, steps=tuple(steps), findings=findings))


def _filter_messages(value: T, allowlist: Allowlist) -> T:
    return map_parts(value, Text, lambda message: map_parts(message, str, allowlist.filter))


def _strings(value: object, skip: tuple[type, ...] = ()) -> set[str]:
    return {part for part in walk(value, stop_at=skip) if isinstance(part, str)}


def _is_gpu_variable(name: str) -> bool:
    return bool(_GPU_VARIABLE.fullmatch(name)) and not _PRIVATE_VARIABLE.search(name)
