"""Why the driver is not installed, not loaded, or not ready for CUDA."""

from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, driver_lists_a_gpu, machine_finding
from gpuenv_gui.diagnose.rules.guidance import Guidance, enrolment_advice, enrolment_commands, rebuild_commands
from gpuenv_gui.knowledge import errors
from gpuenv_gui.model.actions import Run, run_all
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg, paragraph

_FREE_DRIVERS = ("nouveau", "nova_core", "NovaCore")
_KERNEL_LOG = Run("sudo dmesg | grep -i -e NVRM -e nvidia")


def not_installed(machine: Machine, install: Guidance) -> Finding | None:
    driver = machine.driver
    if driver.cuda_api.state != "absent":
        return None
    advice = install.advice
    if driver.version or driver.kernel_module:
        title = msg("The CUDA part of the NVIDIA driver is missing")
    else:
        title = msg("No NVIDIA driver was found")
    if machine.os == "windows" and not machine.gpus:
        advice = msg("If this computer has an NVIDIA GPU, install its driver from nvidia.com/drivers and restart.")
    return machine_finding(machine, "driver-missing", title, advice, *_holders(machine), actions=install.actions)


def not_loaded(machine: Machine, install: Guidance) -> Finding | None:
    driver = machine.driver
    if driver.cuda_api.state == "ok" or driver.kernel_module:
        return None
    no_module = driver.nvml.state == "absent" and driver.cuda_api.code == errors.CUDA_ERROR_NO_DEVICE
    if driver.nvml.code != errors.NVML_ERROR_DRIVER_NOT_LOADED and not (no_module and machine.os == "linux"):
        return None
    why, remedy = _why_not_loaded(machine, install) if _runs_its_own_driver(machine) else ([], install)
    title = msg("The NVIDIA driver is installed but not running")
    seen = [*_holders(machine), *why]
    return machine_finding(machine, "driver-missing", title, remedy.advice, *seen, actions=remedy.actions)


def _runs_its_own_driver(machine: Machine) -> bool:
    return machine.os == "linux" and not machine.in_container


def _holders(machine: Machine) -> list[Text]:
    bound = {device.kernel_driver for device in machine.display_devices or ()}
    return [
        msg("The open-source {name} driver, which has no CUDA, holds the GPU.", name=name)
        for name in _FREE_DRIVERS
        if name in bound
    ]


def _why_not_loaded(machine: Machine, install: Guidance) -> tuple[list[Text], Guidance]:
    kernel = machine.kernel
    if kernel.removed and kernel.modules_for:
        return [_kernel_removed(machine)], Guidance(msg("Restart the computer, to finish the kernel's update."))
    if kernel.release and kernel.modules_for is not None and kernel.release not in kernel.modules_for:
        seen = [msg("/lib/modules/{kernel} has no NVIDIA module for the running kernel.", kernel=kernel.release)]
        if not kernel.modules_for:
            advice = msg("The driver's kernel module was never built, or has been removed.")
        else:
            seen.append(msg("There is one for {kernels}.", kernels=", ".join(kernel.modules_for)))
            advice = msg(
                "The driver was built for another kernel, as can happen in an update. Choose that kernel in the boot "
                "menu, or install the driver again."
            )
        actions = (*install.actions, *rebuild_commands(machine)) if install.actions else ()
        return seen, Guidance(paragraph([advice, install.advice]), actions)
    if kernel.blocked_by:
        seen = [msg("{file} keeps the nvidia module from loading.", file=kernel.blocked_by)]
        if kernel.blocked_by.endswith("/proc/cmdline"):
            advice = msg(
                "Take nvidia off the blacklist in the boot loader's kernel options, then restart the computer."
            )
        else:
            advice = msg(
                "Delete the lines that name nvidia in {file}, then restart the computer.", file=kernel.blocked_by
            )
        return seen, Guidance(advice)
    if kernel.secure_boot:
        seen = [msg("{file} shows that the kernel accepts only signed modules.", file=kernel.secure_boot)]
        likely = msg(
            "Restart the computer first. If the driver still does not load, its signature is the likely cause."
        )
        return seen, Guidance(paragraph([likely, enrolment_advice()]), enrolment_commands(machine))
    if _holders(machine):
        advice = msg(
            "Restart the computer: installing NVIDIA's driver turns the open-source one off from the next start. If it "
            "stays, install the driver again."
        )
    else:
        advice = msg("Restart the computer. If the driver still does not load, install it again.")
    return [], Guidance(paragraph([advice, install.advice]), install.actions)


def _kernel_removed(machine: Machine) -> Text:
    return msg("The running kernel, {kernel}, is no longer in /lib/modules.", kernel=machine.kernel.release)


def not_ready(machine: Machine) -> Finding | None:
    if not cuda_fails(machine):
        return None
    why, remedy = _why_not_ready(machine)
    title = msg("The driver is installed, but CUDA can't start")
    return machine_finding(machine, "driver-not-ready", title, remedy.advice, *why, actions=remedy.actions)


def _why_not_ready(machine: Machine) -> tuple[list[Text], Guidance]:
    kernel, code = machine.kernel, machine.driver.cuda_api.code
    if machine.os == "wsl":
        return [], Guidance(msg("Restart Windows. If it stays, update the driver there, and never inside WSL."))
    if machine.os != "linux":
        advice = msg("Restart the computer: this often follows sleep or an update. If it stays, reinstall the driver.")
        return [], Guidance(advice)
    why: list[Text] = []
    if code == errors.CUDA_ERROR_SYSTEM_NOT_READY:
        advice = msg(
            "A server whose GPUs are joined by NVSwitch needs the service nvidia-fabricmanager, in exactly the "
            "driver's version. Install it if it is missing, and start it."
        )
        remedy = Guidance(advice, run_all("sudo systemctl enable --now nvidia-fabricmanager"))
    elif machine.driver.nvml.state != "absent" and not driver_lists_a_gpu(machine):
        advice = msg("The driver has started no GPU. Restart the computer. If it stays, the kernel's log says why.")
        remedy = Guidance(advice, (_KERNEL_LOG,))
    elif kernel.uvm_loaded is False and kernel.removed and not machine.in_container:
        why, remedy = [_kernel_removed(machine)], Guidance(msg("Restart the computer, to finish the kernel's update."))
    elif kernel.uvm_loaded is False:
        why = [msg("/sys/module has no nvidia_uvm, the part of the driver that CUDA needs.")]
        remedy = Guidance(msg("Load that module, or restart the computer."), run_all("sudo modprobe nvidia_uvm"))
    elif code == errors.CUDA_ERROR_UNKNOWN:
        advice = msg(
            "This often follows sleep. Restart the computer, or close the programs that use CUDA and reload the "
            "driver's nvidia_uvm module."
        )
        remedy = Guidance(advice, run_all("sudo rmmod nvidia_uvm", "sudo modprobe nvidia_uvm"))
    else:
        advice = msg("Restart the computer: this often follows sleep or an update. If it stays, read the kernel's log.")
        remedy = Guidance(advice, (_KERNEL_LOG,))
    if machine.in_container:
        where = msg("Do this on the container's host, and then start the container again.")
        remedy = Guidance(paragraph([remedy.advice, where]), remedy.actions)
    return why, remedy
