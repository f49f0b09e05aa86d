"""A cluster keeps its GPUs on compute nodes, and gives them only to jobs that ask."""

from gpuenv_gui.diagnose.rules.readings import machine_finding
from gpuenv_gui.knowledge.errors import CUDA_ERROR_NO_DEVICE
from gpuenv_gui.model.actions import Run, mention
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg

# The other schedulers' names for a GPU differ from site to site.
_CHECK_IN_A_JOB = {"Slurm": Run("srun --gres=gpu:1 gpuenv check"), "LSF": Run('bsub -I -gpu "num=1" gpuenv check')}


def node_without_gpu(machine: Machine) -> Finding | None:
    """Such a node may have all, some or none of the driver's files, and none of that is a fault."""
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
    if any(gpu.source != "pci" for gpu in machine.gpus):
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
