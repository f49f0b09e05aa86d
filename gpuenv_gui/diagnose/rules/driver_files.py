"""Is the wrong file loaded for one of the driver's libraries?"""

from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, machine_finding, named_cause
from gpuenv_gui.diagnose.rules.guidance import Guidance
from gpuenv_gui.knowledge.errors import CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import DriverFile, Machine
from gpuenv_gui.model.setting import setting_of, where_set
from gpuenv_gui.model.text import Text, msg, paragraph


def stub_loaded(machine: Machine, install: Guidance) -> Finding | None:
    file = machine.driver.cuda_file
    if named_cause(machine) != "stub-driver-loaded" and not (file and file.kind == "stub"):
        return None
    title = msg("A placeholder is loaded instead of the NVIDIA driver")
    return machine_finding(machine, "stub-driver-loaded", title, _stub_advice(machine, install, file))


def stub_nvml_only(machine: Machine, install: Guidance) -> Finding | None:
    file = machine.driver.nvml_file
    if file is None or file.kind != "stub" or machine.driver.cuda_api.state != "ok":
        return None
    title = msg("A placeholder is loaded instead of the driver's monitoring library")
    advice = paragraph(
        [msg("CUDA starts, but nvidia-smi and work on several GPUs can fail."), _stub_advice(machine, install, file)]
    )
    return machine_finding(machine, "stub-driver-loaded", title, advice, severity="warning")


def versions_differ(machine: Machine) -> Finding | None:
    driver = machine.driver
    files = [file for file in (driver.cuda_file, driver.nvml_file) if file]
    # A compatibility library is meant to differ, so only the driver's own error counts against it.
    odd = [
        file
        for file in files
        if file.kind == "driver" and file.version and driver.kernel_module and file.version != driver.kernel_module
    ]
    by_version = driver.cuda_file in odd and cuda_fails(machine) and named_cause(machine) is None
    if named_cause(machine) != "driver-library-mismatch" and not by_version:
        return None
    title = msg("The running NVIDIA driver and its libraries are different versions")
    if driver.cuda_file and _is_failing_compat(machine, driver.cuda_file):
        why = msg(
            "CUDA's compatibility library (cuda-compat) is loaded in place of the driver's. It works only on "
            "data-centre GPUs, and only over certain older drivers."
        )
        advice = paragraph([why, removal(machine, driver.cuda_file)])
    elif leftover := next((file for file in odd if file.fitting_copy), None):
        why = msg("A library of another driver hides the right one, {path}.", path=leftover.fitting_copy)
        advice = paragraph([why, removal(machine, leftover)])
    elif machine.in_container:
        advice = msg(
            "Remove any NVIDIA driver or cuda-compat package from the container's image: the driver belongs on the "
            "host. If the host's driver was just updated, restart the host."
        )
    elif machine.os == "windows":
        advice = msg(
            "Restart the computer: this usually follows a driver update. If it stays, install the driver from "
            "nvidia.com/drivers again, and choose “Perform a clean installation”."
        )
    elif machine.os == "wsl":
        advice = msg("Restart Windows: this usually follows a driver update. Never install a driver inside WSL.")
    else:
        advice = msg(
            "Restart the computer: this usually follows a driver update. If it stays, remove any cuda-compat "
            "package or leftover of an older driver, then reinstall the driver."
        )
    return machine_finding(machine, "driver-library-mismatch", title, advice)


def _is_failing_compat(machine: Machine, file: DriverFile) -> bool:
    if machine.os == "windows":
        return False
    refused = machine.driver.cuda_api.code == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
    # An update that awaits a restart can give that error too, but then NVML fails with it.
    brought_in = bool(machine.in_container or file.variable) and machine.driver.nvml.state == "ok"
    return cuda_fails(machine) and (file.kind == "compat" or (refused and brought_in))


def _stub_advice(machine: Machine, install: Guidance, file: DriverFile | None) -> Text:
    if machine.os == "windows":
        return install.advice
    if file is None:
        return msg("Remove the CUDA toolkit's “stubs” folder from LD_LIBRARY_PATH. Its files are only for compiling.")
    return paragraph([msg("The CUDA toolkit's “stubs” are only for compiling."), removal(machine, file)])


def removal(machine: Machine, file: DriverFile) -> Text:
    if file.variable and file.entry:
        setting = where_set(file.variable, setting_of(machine.settings, file.variable, file.entry))
        return msg("Remove {entry} from {setting}, then open a new terminal.", entry=file.entry, setting=setting)
    return msg(
        "Remove {path} or the package that it came with, or take its folder out of /etc/ld.so.conf.d. Then run "
        "“sudo ldconfig”.",
        path=file.path,
    )
