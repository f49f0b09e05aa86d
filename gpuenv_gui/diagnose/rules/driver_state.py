"""A finding about the machine, with the driver's answers as its last evidence."""

import re
from collections.abc import Iterable, Iterator

from gpuenv_gui.knowledge import errors
from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.finding import Finding, LinkName, Severity
from gpuenv_gui.model.machine import ApiStatus, Machine
from gpuenv_gui.model.text import Text, msg


def machine_finding(
    machine: Machine,
    code: str,
    title: Text,
    advice: Text,
    *seen: Text,
    actions: Iterable[Action] = (),
    severity: Severity = "error",
) -> Finding:
    link: LinkName = "driver" if "driver" in code or code == "not-checked" else "gpu"
    return Finding(code, severity, link, title, advice, (*seen, *_readings(machine)), actions=tuple(actions))


def named_cause(machine: Machine) -> str | None:
    """Return the finding code that the driver's own error points to."""
    driver = machine.driver
    cause = errors.CUDA_CAUSES.get(driver.cuda_api.code or 0) or errors.NVML_CAUSES.get(driver.nvml.code or 0)
    return None if cause is None or only_nvml_is_refused(machine) else cause[1] or None


def only_nvml_is_refused(machine: Machine) -> bool:
    """Return whether CUDA works although NVML is refused, as in a job that was given some of a server's GPUs."""
    return bool(machine.driver.cuda_devices) and machine.driver.nvml.code in errors.NVML_REFUSALS


def cuda_fails(machine: Machine) -> bool:
    """Return whether CUDA is known to fail. If it gave no answer, it is not."""
    return machine.driver.cuda_api.state in ("error", "absent") or machine.driver.cuda_devices == 0


def driver_lists_a_gpu(machine: Machine) -> bool:
    return any(gpu.source != "pci" for gpu in machine.gpus)


def names_no_gpu(visible_devices: str) -> bool:
    """Return whether CUDA_VISIBLE_DEVICES starts with something that is no GPU, which is where CUDA stops reading."""
    return not re.match(r"\s*(\d|GPU-|MIG-)", visible_devices)


def _readings(machine: Machine) -> Iterator[Text]:
    driver = machine.driver
    for gpu in machine.gpus:
        yield msg("GPU: {name}.", name=gpu.name)
    if driver.kernel_module and machine.os == "windows":
        yield msg("Device Manager has NVIDIA's driver {version}.", version=driver.kernel_module)
    elif driver.kernel_module and (file := machine.kernel.module_file):
        yield msg("The NVIDIA kernel module is version {version}, by {file}.", version=driver.kernel_module, file=file)
    elif driver.kernel_module:
        yield msg("The NVIDIA kernel module is version {version}.", version=driver.kernel_module)
    for library in filter(None, (driver.nvml_file, driver.cuda_file)):
        if library.version:
            yield msg("{path} is loaded, and is version {version}.", path=library.path, version=library.version)
        else:
            yield msg("{path} is loaded.", path=library.path)
    yield _reading("NVML", driver.nvml, errors.NVML_CAUSES)
    yield _reading("CUDA", driver.cuda_api, errors.CUDA_CAUSES)


def _reading(library: str, status: ApiStatus, causes: dict[int, tuple[str, str]]) -> Text:
    if status.state == "ok":
        return msg("The driver's {library} library starts.", library=library)
    if status.state == "absent":
        return msg("The driver's {library} library was not found.", library=library)
    if status.state == "unknown":
        return msg(
            "The driver's {library} library could not be asked: {reason}.", library=library, reason=status.detail
        )
    error = f"{causes[status.code][0]} ({status.code})" if status.code in causes else status.detail or status.code
    return msg("The driver's {library} library answered with an error: {error}.", library=library, error=error)
