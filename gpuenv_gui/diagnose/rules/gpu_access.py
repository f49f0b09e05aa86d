"""Is a GPU there, but kept from this user's programs? A cluster gives its GPUs only to jobs that ask."""

from gpuenv_gui.diagnose.rules.driver_range import is_reserved
from gpuenv_gui.diagnose.rules.driver_state import (
    cuda_fails,
    driver_lists_a_gpu,
    machine_finding,
    named_cause,
    names_no_gpu,
)
from gpuenv_gui.diagnose.rules.guidance import Guidance
from gpuenv_gui.knowledge import errors
from gpuenv_gui.knowledge.errors import CUDA_ERROR_NO_DEVICE
from gpuenv_gui.model.actions import Run, mention
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Gpu, Machine
from gpuenv_gui.model.setting import how_to_edit, setting_of, where_set
from gpuenv_gui.model.text import Text, msg, paragraph

_VARIABLE = "CUDA_VISIBLE_DEVICES"
# The other schedulers' names for a GPU differ from site to site.
_CHECK_IN_A_JOB = {"Slurm": Run("srun --gres=gpu:1 gpuenv check"), "LSF": Run('bsub -I -gpu "num=1" gpuenv check')}


def refused(machine: Machine) -> Finding | None:
    if named_cause(machine) == "gpu-hidden":
        advice = msg(
            "In a container or a scheduled job, ask for a GPU when you start it. Otherwise ask the administrator."
        )
        if machine.os == "wsl" and not machine.in_container:
            advice = msg(
                "In Windows' PowerShell, run “wsl --update” and then “wsl --shutdown”. If it stays, see that "
                "nvidia-smi lists the GPU in Windows itself. Never install a driver inside WSL."
            )
        return machine_finding(machine, "gpu-hidden", msg("The system blocks this program's access to the GPU"), advice)
    nodes = machine.kernel.closed_nodes
    # A shared server closes the other users' GPUs, and a device file can outlast its driver.
    shut_out = machine.driver.kernel_module and not machine.scheduler and _are_needed(machine)
    if named_cause(machine) != "driver-not-ready" and not (shut_out and machine.driver.cuda_api.state == "error"):
        return None
    seen = [msg("You may not open {path}.", path=node.path) for node in nodes]
    actions = []
    if machine.os == "windows":
        advice = msg("Ask the administrator to let your account use the GPU.")
    elif (group := next((node.group for node in nodes if node.group), None)) and not machine.in_container:
        advice = msg("Join the group “{group}” with this command, then log out and in again.", group=group)
        actions = [Run('sudo usermod -aG {} "$USER"', (group,))]
    else:
        advice = msg("Ask the administrator for access to the /dev/nvidia* devices, which often means joining a group.")
    title = msg("You don't have permission to use the GPU")
    return machine_finding(machine, "driver-not-ready", title, advice, *seen, actions=actions)


def _are_needed(machine: Machine) -> bool:
    nodes = machine.kernel.closed_nodes
    return any(not node.path[-1:].isdigit() for node in nodes) or len(nodes) >= max(len(machine.gpus), 1)


def hidden_by_variable(machine: Machine) -> Finding | None:
    value, driver = machine.visible_devices, machine.driver
    listed = [gpu for gpu in machine.gpus if gpu.source != "pci"]
    if value is None or not listed or driver.source == "described":
        return None
    no_device = driver.cuda_api.code in (errors.CUDA_ERROR_NO_DEVICE, errors.CUDA_ERROR_INVALID_DEVICE)
    if not (names_no_gpu(value) or ((no_device or driver.cuda_devices == 0) and not _names_a_gpu(value, listed))):
        return None
    origin = setting_of(machine.settings, _VARIABLE, value)
    setting = where_set(_VARIABLE, origin)
    if machine.scheduler:
        advice = job_advice(machine)
    else:
        advice = msg("Remove {setting}, or set it to 0 for the first GPU. Then open a new terminal.", setting=setting)
        advice = paragraph([advice, *how_to_edit(origin)])
    title = msg("The setting CUDA_VISIBLE_DEVICES hides the GPU")
    return machine_finding(machine, "gpu-hidden", title, advice, msg("CUDA_VISIBLE_DEVICES is “{value}”.", value=value))


def _names_a_gpu(value: str, gpus: list[Gpu]) -> bool:
    entries = [entry.strip() for entry in value.split(",")]
    if len(set(entries)) < len(entries):
        return False  # CUDA refuses a list that names a GPU twice
    return any(entries[0] == str(index) or (gpu.uuid or "").startswith(entries[0]) for index, gpu in enumerate(gpus))


def reserved_for_virtual_machine(machine: Machine) -> Finding | None:
    if not (machine.gpus and all(map(is_reserved, machine.gpus))):
        return None
    seen = [
        msg("The card at {address} is held by {driver}.", address=gpu.pci.address, driver=gpu.pci.kernel_driver)
        for gpu in machine.gpus
        if gpu.pci
    ]
    advice = msg(
        "Use it inside that virtual machine. To use it here, shut that machine down, remove any vfio-pci or pci-stub "
        "setting for the card from /etc/modprobe.d and the kernel's command line, and restart the computer."
    )
    return machine_finding(machine, "gpu-hidden", msg("The GPU is set aside for a virtual machine"), advice, *seen)


def container_without_gpu(machine: Machine, install: Guidance) -> Finding | None:
    driver = machine.driver
    if not machine.in_container or not cuda_fails(machine):
        return None
    absent = driver.cuda_api.state == "absent"
    listed = driver_lists_a_gpu(machine)
    unreached = (
        driver.nvml.code == errors.NVML_ERROR_DRIVER_NOT_LOADED or driver.cuda_api.code == errors.CUDA_ERROR_NO_DEVICE
    )
    if not (absent or (driver.kernel_module and unreached and not listed)):
        return None
    if listed:
        advice = msg(
            "It was given the GPU without the driver's CUDA library. Start it with the setting "
            "NVIDIA_DRIVER_CAPABILITIES=compute,utility. The driver belongs on the host."
        )
    elif driver.kernel_module or machine.os != "linux" or not _host_lacks_driver(machine):
        advice = paragraph([_start_advice(machine), msg("The driver belongs on the host.")])
    else:
        advice = paragraph([_start_advice(machine), msg("The host also lacks a driver."), install.advice])
    return machine_finding(machine, "gpu-hidden", msg("This container has no access to a GPU"), advice)


def _host_lacks_driver(machine: Machine) -> bool:
    return bool(machine.gpus) and all(gpu.pci and gpu.pci.kernel_driver != "nvidia" for gpu in machine.gpus)


def _start_advice(machine: Machine) -> Text:
    if machine.container == "kubernetes":
        return msg("Ask for a GPU in the pod's resource limits, with “nvidia.com/gpu: 1”.")
    examples = {
        "docker": "docker run --gpus all",
        "podman": "podman run --device nvidia.com/gpu=all",
        "apptainer": "apptainer run --nv",
    }
    if machine.container is None:
        return msg("Pass the GPU through in the container's settings, and start it again.")
    return msg("Start the container with the GPU, as in “{example}”.", example=examples[machine.container])


def node_without_gpu(machine: Machine) -> Finding | None:
    """Return the finding for a node with no GPU. It may have any of the driver's files, and that is no fault."""
    if machine.gpus or machine.display_devices is None or machine.driver.cuda_devices:
        return None
    if machine.scheduler:
        return _job_has_none(machine)
    if machine.cluster is None:
        return None
    title = msg("This looks like a cluster's login node, so its GPUs and their driver were not checked")
    advice = msg(
        "The GPUs are on the compute nodes: check again inside a job that asks {scheduler} for one. To repair an "
        "environment from here, give “{fix}” those nodes' GPU and driver with --gpu and --driver.",
        scheduler=machine.cluster,
        fix=mention("fix"),
    )
    seen = msg(
        "This computer has no NVIDIA GPU of its own, and it can submit jobs to {scheduler}.", scheduler=machine.cluster
    )
    actions = tuple(filter(None, [_CHECK_IN_A_JOB.get(machine.cluster)]))
    return Finding("not-checked", "warning", "gpu", title, advice, (seen,), actions=actions)


def job_without_gpu(machine: Machine) -> Finding | None:
    if not machine.scheduler or machine.driver.cuda_api.code != CUDA_ERROR_NO_DEVICE:
        return None
    if driver_lists_a_gpu(machine):
        return None
    return _job_has_none(machine)


def job_advice(machine: Machine) -> Text:
    if machine.scheduler == "Slurm":
        return msg(
            "Ask Slurm for a GPU when you submit the job, with “--gres=gpu:1”. After salloc, start programs with srun."
        )
    return msg("Ask {scheduler} for a GPU when you submit the job.", scheduler=machine.scheduler)


def _job_has_none(machine: Machine) -> Finding:
    return machine_finding(machine, "gpu-hidden", msg("This job was given no GPU"), job_advice(machine))
