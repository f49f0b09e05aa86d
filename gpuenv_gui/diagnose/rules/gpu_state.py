"""Is there a GPU, and is it switched on, sound and free?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, machine_finding, named_cause
from gpuenv_gui.diagnose.rules.windows import remembered
from gpuenv_gui.knowledge.errors import CUDA_ERROR_NO_DEVICE
from gpuenv_gui.model.actions import Run
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Gpu, Machine
from gpuenv_gui.model.text import msg, size_text

_OTHER_MAKERS = {0x1002: "AMD", 0x8086: "Intel"}
_SWITCH_ON = {
    "prime-select": "sudo prime-select on-demand",
    "system76-power": "sudo system76-power graphics hybrid",
    "envycontrol": "sudo envycontrol -s hybrid",
}
# Starting CUDA alone takes a few hundred megabytes.
_TOO_LITTLE_BYTES = 300 << 20
_TOO_LITTLE_SHARE = 0.05


def no_gpu(machine: Machine) -> Finding | None:
    driver = machine.driver
    nothing_answers = driver.cuda_api.state == "absent" or driver.cuda_api.code == CUDA_ERROR_NO_DEVICE
    # Windows keeps the driver of a card that was taken out, and it then fails in more ways than one.
    nothing_answers = nothing_answers or (bool(remembered(machine)) and cuda_fails(machine))
    if machine.gpus or machine.display_devices is None or not (nothing_answers or driver.cuda_devices == 0):
        return None
    makers = sorted(
        {_OTHER_MAKERS[device.vendor] for device in machine.display_devices if device.vendor in _OTHER_MAKERS}
    )
    seen = [msg("None of the computer's PCI devices is an NVIDIA GPU.")]
    seen += [msg("It has {maker} graphics, which CUDA does not run on.", maker=maker) for maker in makers]
    seen += remembered(machine)
    advice = msg(
        "CUDA needs an NVIDIA GPU, so frameworks will use the CPU here, and there is no driver to install. If the "
        "computer should have one, check that it is plugged in, not switched off by a laptop's eco mode, and passed "
        "through to a virtual machine."
    )
    return machine_finding(machine, "no-nvidia-gpu", msg("No NVIDIA GPU was found in this computer"), advice, *seen)


def reported_fault(machine: Machine) -> Finding | None:
    if named_cause(machine) != "hardware-fault":
        return None
    advice = msg(
        "Switch the computer off and on. If the fault returns, have the card's power cables, seating and cooling "
        "checked. Reinstalling Python packages will not help."
    )
    return machine_finding(machine, "hardware-fault", msg("The driver reports a fault in the GPU"), advice)


def switched_off(machine: Machine) -> Finding | None:
    switch = machine.kernel.switched_off
    if switch is None or not cuda_fails(machine):
        return None
    if switch.tool == "asus" and machine.gpus:
        return None  # that switch takes the built-in GPU off the bus, so this is an external one
    command = _SWITCH_ON.get(switch.tool)
    if command and machine.driver.cuda_api.state == "absent":
        return None  # the setting has outlived the driver
    if command:
        advice = msg("Switch to hybrid graphics with this command, then restart the computer.")
    else:
        advice = msg("Change the laptop's graphics mode from eco or integrated to hybrid, then restart the computer.")
    seen = msg("{file} shows that only the built-in graphics are in use.", file=switch.file)
    title = msg("The NVIDIA GPU is switched off to save power")
    return machine_finding(machine, "gpu-disabled", title, advice, seen, actions=[Run(command)] if command else [])


def closed_to_programs(machine: Machine) -> Finding | None:
    gpus = machine.usable_gpus
    if gpus and all(gpu.prohibited for gpu in gpus):
        title = msg("The GPU is set to accept no programs")
        advice = msg("Ask the administrator, or allow them again with this command.")
        seen = msg("Its compute mode is “Prohibited”.")
        command = Run("nvidia-smi -c DEFAULT" if machine.os == "windows" else "sudo nvidia-smi -c DEFAULT")
        return machine_finding(machine, "gpu-disabled", title, advice, seen, actions=[command])
    if gpus and all(gpu.partitioned for gpu in gpus) and machine.driver.cuda_api.code == CUDA_ERROR_NO_DEVICE:
        title = msg("The GPU is set to be shared in parts (MIG), and none is available")
        advice = msg("Ask the administrator for a part, or turn MIG off with this command.")
        return machine_finding(machine, "driver-not-ready", title, advice, actions=[Run("sudo nvidia-smi -mig 0")])
    return None


def memory_faults(machine: Machine) -> Iterator[Finding]:
    gpus = machine.usable_gpus
    if faulty := [gpu for gpu in gpus if gpu.memory_errors]:
        seen = [
            msg("Uncorrected errors in the {gpu}: {count}.", gpu=gpu.name, count=gpu.memory_errors) for gpu in faulty
        ]
        advice = msg("Programs may crash on it. Restart the computer, and have the card checked if the errors return.")
        title = msg("The GPU's memory has had errors")
        yield machine_finding(machine, "hardware-fault", title, advice, *seen, severity="warning")
    if gpus and all(map(_is_full, gpus)):
        seen = [
            msg(
                "The {gpu} has {free} free of {total}.",
                gpu=gpu.name,
                free=size_text(gpu.free_bytes or 0),
                total=size_text(gpu.memory_bytes or 0),
            )
            for gpu in gpus
        ]
        advice = msg(
            "A new program will fail to start, often with a cuDNN or cuBLAS error. Close the one that holds the "
            "memory, such as a notebook left open, or wait for it to end. This command lists them."
        )
        title = msg("Other programs have taken nearly all of the GPU's memory")
        yield machine_finding(
            machine, "out-of-memory", title, advice, *seen, actions=[Run("nvidia-smi")], severity="warning"
        )


def _is_full(gpu: Gpu) -> bool:
    if gpu.free_bytes is None or gpu.memory_bytes is None or gpu.partitioned:
        return False
    return gpu.free_bytes < min(_TOO_LITTLE_BYTES, gpu.memory_bytes * _TOO_LITTLE_SHARE)
