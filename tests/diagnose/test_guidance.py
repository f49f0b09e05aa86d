"""Which driver is advised, and with which commands."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuenv_gui.diagnose.rules.driver_range import driver_range
from gpuenv_gui.diagnose.rules.guidance import driver_guidance
from gpuenv_gui.knowledge.cuda import cuda_of_driver, driver_runs
from gpuenv_gui.knowledge.drivers import branches_for, family_of
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.machine import Gpu, Kernel, Machine, OsRelease
from gpuenv_gui.model.versions import major

KEPLER, PASCAL, AMPERE, BLACKWELL = "3.5", "6.1", "8.6", "12.0"
SYSTEMS = {
    "ubuntu": OsRelease("ubuntu", "Ubuntu", ("debian",), "24.04", "noble"),
    "old ubuntu": OsRelease("ubuntu", "Ubuntu", ("debian",), "20.04", "focal"),
    "mint": OsRelease("linuxmint", "Mint", ("ubuntu", "debian"), "21.3", "jammy"),
    "lmde": OsRelease("linuxmint", "LMDE", ("debian",), "6", "bookworm"),
    "pop": OsRelease("pop", "Pop!_OS", ("ubuntu", "debian"), "24.04", "noble"),
    "debian": OsRelease("debian", "Debian", (), "13", "trixie"),
    "fedora": OsRelease("fedora", "Fedora", (), "44"),
    "silverblue": OsRelease("fedora", "Fedora", (), "44", immutable=True),
    "amazon": OsRelease("amzn", "Amazon Linux", ("fedora",), "2023"),
    "rocky": OsRelease("rocky", "Rocky", ("rhel", "centos", "fedora"), "9.5"),
    "alma": OsRelease("almalinux", "Alma", ("rhel", "centos", "fedora"), "10.0"),
    "arch": OsRelease("arch", "Arch"),
    "manjaro": OsRelease("manjaro", "Manjaro", ("arch",)),
    "tumbleweed": OsRelease("opensuse-tumbleweed", "Tumbleweed", ("opensuse", "suse"), "20261201"),
    "leap": OsRelease("opensuse-leap", "Leap", ("suse", "opensuse"), "15.6"),
    "gentoo": OsRelease("gentoo", "Gentoo"),
}


def commands_of(guidance):
    return tuple(map(str, guidance.actions))


def machine(*capabilities, system="ubuntu", os="linux", **fields):
    gpus = tuple(Gpu(f"GPU {capability}", "pci", capability) for capability in capabilities)
    return Machine(os, gpus, os_release=SYSTEMS[system], **fields)


@pytest.mark.parametrize(
    ("system", "capability", "cuda", "ending"),
    [
        ("ubuntu", BLACKWELL, None, "nvidia:580-open"),
        ("mint", PASCAL, "12.6", "nvidia:580"),
        ("ubuntu", None, None, "ubuntu-drivers install"),
        ("old ubuntu", AMPERE, None, "ubuntu-drivers install"),
        ("pop", PASCAL, None, "nvidia-driver-580"),
        ("lmde", KEPLER, "11.8", "nvidia-tesla-470-smi"),
        ("debian", AMPERE, "12.8", "linux-headers-amd64 nvidia-driver libcuda1 nvidia-smi"),
        ("debian", AMPERE, "13.0", "nvidia-open"),
        ("debian", BLACKWELL, None, "nvidia-open"),
        ("fedora", AMPERE, None, "akmod-nvidia xorg-x11-drv-nvidia-cuda"),
        ("fedora", PASCAL, None, "xorg-x11-drv-nvidia-580xx-cuda"),
        ("rocky", PASCAL, None, "cuda-drivers"),
        ("alma", AMPERE, None, "nvidia-open"),
        ("arch", AMPERE, None, "linux-headers nvidia-open-dkms nvidia-utils"),
        ("arch", PASCAL, None, "nvidia-580xx-utils"),
        ("manjaro", PASCAL, None, "nonfree 0300"),
        ("tumbleweed", BLACKWELL, None, "nvidia-compute-utils-G07"),
        ("leap", PASCAL, None, "nvidia-driver-G06-kmp-meta nvidia-video-G06 nvidia-compute-utils-G06"),
    ],
)
def test_commands_fit_the_distribution_and_the_gpu(system, capability, cuda, ending):
    assert commands_of(driver_guidance(machine(capability, system=system), cuda))[-1].endswith(ending)


@pytest.mark.parametrize("system", ["gentoo", "amazon", "silverblue", "alma"])
def test_without_a_known_package_the_range_is_still_given(system):
    guidance = driver_guidance(machine(PASCAL, system=system), "12.6")
    assert commands_of(guidance) == ()
    assert "from 525.60.13 to the 580 series" in str(guidance.advice)


@pytest.mark.parametrize(
    ("capability", "cuda"), [(PASCAL, "13.0"), (KEPLER, "12.1"), ("3.0", "11.0"), (PASCAL, "19.0")]
)
def test_no_driver_satisfies_both(capability, cuda):
    guidance = driver_guidance(machine(capability), cuda)
    assert guidance.possible is False
    assert commands_of(guidance) == (())
    assert "will not help" in str(guidance.advice)


@pytest.mark.parametrize(
    ("capabilities", "cuda", "said"),
    [
        ((PASCAL, AMPERE), "13.0", "Only a driver of the 580 series fits. It must be the kind with the proprietary"),
        ((PASCAL, BLACKWELL), None, "also runs the GPU 6.1"),
        ((KEPLER, AMPERE), "12.1", "also runs the GPU 3.5"),
        ((AMPERE,), "19.0", "see that it supports CUDA 19.0"),
        (("8.7",), "12.6", "JetPack"),
    ],
)
def test_unusual_machines(capabilities, cuda, said):
    assert said in str(driver_guidance(machine(*capabilities), cuda).advice)


@pytest.mark.parametrize(
    ("place", "said"),
    [
        ({"os": "windows"}, "nvidia.com/drivers. Driver 528.33 or newer"),
        ({"os": "wsl", "in_container": True}, "Never install a driver inside WSL. Driver 528.33 or newer"),
        ({"in_container": True}, "never inside it. Driver 525.60.13 or newer"),
    ],
)
def test_no_linux_driver_is_advised_where_it_does_not_belong(place, said):
    guidance = driver_guidance(machine(AMPERE, **place), "12.4")
    assert commands_of(guidance) == (())
    assert said in str(guidance.advice)


def test_secure_boot_and_the_kernels_flavour_shape_the_commands():
    kernel = Kernel("6.12.48+deb13-cloud-amd64", secure_boot="/sys/kernel/security/lockdown")
    commands = commands_of(driver_guidance(machine(AMPERE, system="debian", kernel=kernel)))
    assert "linux-headers-cloud-amd64" in commands[1]
    assert "mokutil --import" in commands[2]


def test_a_runfile_driver_is_removed_first():
    assert commands_of(driver_guidance(machine(AMPERE, kernel=Kernel(runfile=True))))[0] == "sudo nvidia-uninstall"


def test_every_row_of_packages_is_well_formed_and_reachable():
    for row in table("driver_packages"):
        assert row["branch"].isdecimal() or row["branch"] in ("newest", "any")
        assert row["module"] in ("open", "proprietary", "any")
        assert row["family"] in map(family_of, SYSTEMS.values())


@given(
    st.lists(st.sampled_from([row["from_capability"] for row in table("drivers")]), min_size=1, max_size=3),
    st.sampled_from([row["cuda"] for row in table("cuda")]),
    st.sampled_from(sorted(SYSTEMS)),
)
def test_the_oldest_driver_advised_runs_the_cuda_and_the_gpus(capabilities, cuda, system):
    described = machine(*capabilities, system=system)
    guidance, fitting = driver_guidance(described, cuda), driver_range(described, cuda)
    assert "{" not in f"{guidance.advice}{[shlex.split(command) for command in commands_of(guidance)]}"
    if guidance.possible:
        first, last = branches_for(gpu.capability for gpu in described.gpus if gpu not in fitting.left_out)
        assert (first or 0) <= major(fitting.first) <= (last or 999)
        assert driver_runs(cuda, cuda_of_driver(fitting.first), fitting.first, "linux")
