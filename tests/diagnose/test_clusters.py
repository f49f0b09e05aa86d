"""A cluster's login node has no GPU, and nothing is wrong with that."""

import pytest

from tests.support.platforms import linux_only

pytestmark = linux_only("clusters run Linux")


@pytest.fixture
def node(computer):
    computer.remove_driver()
    computer.plug_in(0x1A03, 0x2000)  # a server's management graphics
    return computer


@pytest.mark.parametrize(
    ("programs", "scheduler"),
    [
        ("sbatch", "Slurm"),
        ("qsub", "PBS"),
        ("qsub qconf", "Grid Engine"),
        ("bsub", "LSF"),
        ("condor_submit", "HTCondor"),
    ],
)
def test_a_login_node_is_sent_to_a_job(node, healthy, programs, scheduler):
    for program in programs.split():
        node.program(node.bin / program)
    run = node.on(healthy, "check")
    assert (run.code, run.codes()) == (0, ["not-checked"])
    assert f"a job that asks {scheduler} for one" in run.finding("not-checked")["advice"]


def test_one_with_the_drivers_libraries_and_slurm_not_on_path(computer, healthy):
    computer.play(gpus=[], nvmlInit=9)
    computer.write(computer.root / "etc/slurm/slurm.conf", "ClusterName=a\n")
    run = computer.on(healthy, "check")
    assert run.codes() == ["not-checked"]
    assert run.finding("not-checked")["commands"] == ["srun --gres=gpu:1 gpuenv check"]


def test_an_environments_faults_show_there_and_can_be_fixed_for_the_compute_nodes(node, broken, index):
    node.program(node.bin / "sbatch")
    assert node.on(broken, "check").finding("cuda-library-missing")["follows"] is None
    assert node.on(broken, "fix", "--yes", "--gpu", "A100", "--driver", "560.94").code == 0
    assert node.on(broken, "check").codes() == ["not-checked"]


def test_a_job_on_a_node_without_a_gpu_is_told_to_ask_for_one(node, healthy):
    node.environ["SLURM_JOB_ID"] = "7"
    run = node.on(healthy, "check")
    assert run.codes() == ["gpu-hidden"]
    assert "--gres=gpu:1" in run.finding("gpu-hidden")["advice"]


def test_a_node_with_a_gpu_still_needs_its_driver(node, healthy):
    node.program(node.bin / "sbatch")
    node.plug_in(0x10DE, 0x2204)
    assert node.on(healthy, "check").codes() == ["driver-missing"]


def test_without_a_scheduler_there_is_simply_no_gpu(node, healthy):
    assert node.on(healthy, "check").codes() == ["no-nvidia-gpu"]
