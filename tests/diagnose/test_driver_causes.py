"""Why a driver does not work, read from a built machine's files and the stand-in's answers."""

import os
import subprocess

import pytest
from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.driver import check_driver
from gpuenv_gui.model.machine import ApiStatus, ClosedNode, Driver, DriverFile, Gpu, Kernel, Machine
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.probe.machine import os_release, probe_machine
from tests.support import standin
from tests.support.computer import without_privileges
from tests.support.platforms import linux_only
from tests.support.standin import RTX_3090

pytestmark = linux_only("the kernel module and its files")

NVIDIA, INTEL = 0x10DE, 0x8086
RTX_3090_ID, RTX_5090_ID, GTX_1080_ID, GT_710_ID = 0x2204, 0x2B85, 0x1B80, 0x128B
P40 = ("Tesla P40", "6.1", 24576)
KERNEL, OLD_KERNEL = "6.8.0-52-generic", "6.8.0-49-generic"
UBUNTU = 'PRETTY_NAME="Ubuntu 24.04.1 LTS"\nID=ubuntu\nID_LIKE=debian\nVERSION_ID="24.04"\nUBUNTU_CODENAME=noble\n'
IN_TREE = (
    "kernel/drivers/video/fbdev/nvidia/nvidiafb.ko.zst: kernel/drivers/video/vgastate.ko.zst\n"
    "kernel/drivers/platform/x86/nvidia-wmi-ec-backlight.ko.zst:\nkernel/drivers/usb/typec/typec_nvidia.ko.zst:\n"
)
BUILT = {f"lib/modules/{KERNEL}/modules.dep": IN_TREE + "updates/dkms/nvidia.ko.zst:\n"}
SECURE_BOOT = {"sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c": b"\x06\0\0\0\x01"}


def put(computer, files):
    for name, content in files.items():
        computer.write(computer.root / name, content)


def load_module(computer, version, is_open=False):
    kind = f"Open Kernel Module for x86_64  {version}  Release" if is_open else f"x86_64 Kernel Module  {version}  Sun"
    put(computer, {"proc/driver/nvidia/version": f"NVRM version: NVIDIA UNIX {kind}\nGCC version:  12.3.0 \n"})


def findings(computer, *settings):
    return list(check_driver(probe_machine(computer.host().with_variables(computer.environ, settings))))


def only(computer, *settings):
    (finding,) = findings(computer, *settings)
    return finding


def words(finding):
    return "\n".join(map(str, (finding.title, *finding.evidence, finding.advice, *finding.commands)))


@pytest.fixture
def unloaded(computer):
    """The libraries are installed, and no module is loaded."""
    computer.play(gpus=[], nvmlInit=9)
    computer.plug_in(NVIDIA, RTX_3090_ID)
    put(computer, {"proc/sys/kernel/osrelease": KERNEL + "\n", "etc/os-release": UBUNTU})
    return computer


@pytest.mark.parametrize(
    ("files", "code", "said"),
    [
        (BUILT, "driver-missing", "If the driver still does not load, install it again"),
        ({f"lib/modules/{KERNEL}/modules.dep": IN_TREE}, "driver-missing", "never built"),
        (
            {
                f"lib/modules/{KERNEL}/modules.dep": IN_TREE,
                f"lib/modules/{OLD_KERNEL}/modules.dep": "updates/dkms/nvidia-current.ko:\n",
                **SECURE_BOOT,
            },
            "driver-missing",
            f"There is one for {OLD_KERNEL}",
        ),
        ({"lib/modules/6.9.1/modules.dep": "extramodules/nvidia.ko.zst:\n"}, "driver-missing", "finish the kernel's"),
        ({**BUILT, **SECURE_BOOT}, "driver-missing", "update-secureboot-policy"),
        ({**BUILT, "sys/kernel/security/lockdown": "none [integrity] confidentiality\n"}, "driver-missing", "MOK"),
        ({**SECURE_BOOT, "sys/kernel/security/lockdown": "[none] integrity\n"}, "driver-missing", "install it again"),
        ({"etc/modprobe.d/old.conf": "\ufeff# off\r\nblacklist nvidia\r\n"}, "driver-missing", "old.conf keeps"),
        ({"proc/cmdline": "ro modprobe.blacklist=nouveau,nvidia quiet\n"}, "driver-missing", "boot loader"),
        (
            {
                "etc/modprobe.d/a.conf": "blacklist nvidiafb\n#blacklist nvidia\nblacklist nvidia-drm\n",
                "etc/modprobe.d/b.conf.bak": "blacklist nvidia\n",
                "lib/modprobe.d/a.conf": "blacklist nvidia\n",
            },
            "driver-missing",
            "install it again",
        ),
        ({"etc/prime-discrete": "off\n", "lib/modprobe.d/b.conf": "alias nvidia off\n"}, "gpu-disabled", "on-demand"),
        ({"etc/modprobe.d/system76-power.conf": "blacklist nvidia\n"}, "gpu-disabled", "graphics hybrid"),
    ],
)
def test_why_the_module_is_not_loaded(unloaded, files, code, said):
    put(unloaded, files)
    finding = only(unloaded)
    assert (finding.code, finding.severity) == (code, "error")
    assert said in words(finding)


@pytest.mark.parametrize(
    "files", [{"etc/prime-discrete": "off\n"}, {"sys/devices/platform/asus-nb-wmi/dgpu_disable": "1\n"}]
)
def test_a_gpu_switched_off_the_bus_is_not_called_absent(computer, files):
    computer.play(gpus=[], nvmlInit=9)
    computer.plug_in(INTEL, 0x46A6, driver="i915")
    put(computer, files)
    assert only(computer).code == "gpu-disabled"


def test_a_working_hybrid_laptop_draws_nothing_whatever_its_files_say(computer):
    computer.plug_in(INTEL, 0x46A6, driver="i915")
    computer.plug_in(NVIDIA, RTX_3090_ID, kind=0x030200, driver="nvidia")
    load_module(computer, "535.183.01")
    put(computer, {**SECURE_BOOT, "etc/prime-discrete": "off\n", "etc/modprobe.d/a.conf": "blacklist nvidia\n"})
    assert findings(computer) == []


def test_a_missing_driver_comes_with_this_distributions_commands(unloaded):
    unloaded.remove_driver()
    (finding,) = check_driver(replace(probe_machine(unloaded.host()), processor="x86_64"))
    assert finding.commands[-1] == "sudo ubuntu-drivers install nvidia:580-open"


@pytest.mark.parametrize(
    ("card", "version", "is_open", "code", "said"),
    [
        (RTX_5090_ID, "535.183.01", False, "driver-too-old", "Driver 570 or newer"),
        (RTX_5090_ID, "580.95.05", False, "driver-missing", "with the open kernel module"),
        (GTX_1080_ID, "590.48.01", True, "gpu-too-old", "to the 580 series"),
        (GTX_1080_ID, "580.95.05", True, "driver-missing", "with the proprietary kernel module"),
        (RTX_3090_ID, "580.95.05", True, "driver-not-ready", "started no GPU"),
    ],
)
def test_a_driver_that_starts_no_card(computer, card, version, is_open, code, said):
    computer.play(gpus=[], driver=version)
    computer.plug_in(NVIDIA, card, driver="nvidia")
    load_module(computer, version, is_open)
    finding = only(computer)
    assert (finding.code, finding.severity) == (code, "error")
    assert said in words(finding)


def test_the_librarys_version_tells_why_the_module_would_not_load(computer):
    computer.play(gpus=[], nvmlInit=9)
    computer.search_first(standin.install(computer.driver, computer.folder / "lib", "590.48.01"))
    computer.plug_in(NVIDIA, GTX_1080_ID)
    assert only(computer).code == "gpu-too-old"


@pytest.mark.parametrize(
    ("card", "held_by", "listed", "found"),
    [
        (RTX_5090_ID, None, 2, [("driver-too-old", "warning")]),
        (GT_710_ID, None, 2, [("gpu-too-old", "warning")]),
        (GTX_1080_ID, "nouveau", 2, [("driver-missing", "info")]),
        (RTX_5090_ID, "vfio-pci", 2, []),
        (RTX_3090_ID, "nvidia", 1, []),  # another job's
    ],
)
def test_a_second_card_that_the_driver_does_not_list(computer, card, held_by, listed, found):
    computer.plug_in(NVIDIA, card, driver=held_by)
    computer.plug_in(NVIDIA, RTX_3090_ID, driver="nvidia")
    machine = probe_machine(computer.host())
    assert (len(machine.gpus), [gpu.name for gpu in machine.usable_gpus]) == (listed, [RTX_3090[0]])
    assert [(finding.code, finding.severity) for finding in check_driver(machine)] == found


def test_the_only_card_is_kept_for_a_virtual_machine(computer):
    computer.remove_driver()
    computer.plug_in(NVIDIA, RTX_3090_ID, driver="vfio-pci")
    finding = only(computer)
    assert (finding.code, finding.commands) == ("gpu-hidden", ())


@pytest.mark.parametrize(("value", "usable"), [("1", ["8.6"]), ("1,0", ["6.1", "8.6"]), ("-1", ["6.1", "8.6"])])
def test_usable_gpus_are_those_that_cuda_lists(computer, value, usable):
    computer.play(gpus=[P40, RTX_3090])
    computer.environ["CUDA_VISIBLE_DEVICES"] = value
    assert [gpu.capability for gpu in probe_machine(computer.host()).usable_gpus] == usable


@pytest.mark.parametrize(
    ("used", "visible", "codes"),
    [
        ((24500, 24400), "0,1", ["out-of-memory"]),
        ((100, 24500), "1", ["out-of-memory"]),
        ((100, 24500), "0,1", []),
        ((23000, 23000), "0,1", []),
    ],
)
def test_memory_is_a_warning_only_when_no_visible_gpu_has_any(computer, used, visible, codes):
    computer.play(gpus=[(*RTX_3090, amount) for amount in used])
    computer.environ["CUDA_VISIBLE_DEVICES"] = visible
    assert [(finding.code, finding.severity) for finding in findings(computer)] == [(code, "warning") for code in codes]


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ({"gpus": [(*RTX_3090, 0, 2)]}, "hardware-fault", "Uncorrected errors"),
        ({"mode": "prohibited"}, "gpu-disabled", "-c DEFAULT"),
        ({"mode": "mig", "cuInit": 100}, "driver-not-ready", "-mig 0"),
        ({"cuInit": 802}, "driver-not-ready", "systemctl enable --now nvidia-fabricmanager"),
        ({"cuInit": 999}, "driver-not-ready", "rmmod nvidia_uvm"),
    ],
)
def test_a_listed_gpu_that_is_not_ready(computer, script, code, said):
    computer.play(**script)
    finding = only(computer)
    assert finding.code == code
    assert said in words(finding)


def test_a_valid_variable_is_not_blamed_for_a_missing_module(computer):
    computer.play(cuInit=100)
    computer.environ["CUDA_VISIBLE_DEVICES"] = "0"
    put(computer, {"sys/module/nvidia/version": "535.183.01\n"})
    finding = only(computer)
    assert (finding.code, finding.commands) == ("driver-not-ready", ("sudo modprobe nvidia_uvm",))


def test_the_line_that_hides_the_gpu_is_named(computer):
    computer.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    assert "line 7 of /h/.bashrc" in words(only(computer, Setting("CUDA_VISIBLE_DEVICES", "-1", "/h/.bashrc", 7)))


def test_a_job_without_a_gpu_is_sent_to_its_scheduler(computer):
    computer.play(gpus=[])
    computer.plug_in(NVIDIA, RTX_3090_ID, driver="nvidia")
    computer.environ["SLURM_JOB_ID"] = "17"
    assert "--gres=gpu:1" in words(only(computer))


def test_a_stub_is_named_with_the_line_that_puts_it_first(computer):
    stubs = computer.folder / "cuda/lib64/stubs"
    stubs.mkdir(parents=True)
    source = b"int cuInit(void) { return -1; }"  # as early toolkits' stubs answer
    subprocess.run(["gcc", "-shared", "-xc", "-", "-o", stubs / "libcuda.so.1"], input=source, check=True)
    computer.search_first(stubs)
    finding = only(computer, Setting("LD_LIBRARY_PATH", str(stubs), "/h/.profile", 3))
    assert finding.code == "stub-driver-loaded"
    assert f"Remove {stubs} from the setting LD_LIBRARY_PATH (line 3 of /h/.profile)" in words(finding)


@pytest.mark.parametrize(("faults", "codes"), [({}, []), ({"cuInit": 804}, ["driver-library-mismatch"])])
def test_a_compatibility_library_is_blamed_only_when_it_fails(computer, faults, codes):
    computer.play(**faults)
    compat = standin.install(computer.driver, computer.folder / "cuda/compat", "570.86.10", ["libcuda.so.1"])
    computer.search_first(compat)
    load_module(computer, "535.183.01")
    found = findings(computer)
    assert [finding.code for finding in found] == codes
    assert all(f"Remove {compat} from" in words(finding) for finding in found)


@pytest.mark.parametrize(("right_copy", "said"), [(False, "Restart the computer"), (True, "hides the right one")])
def test_an_update_is_told_from_a_leftover(computer, right_copy, said):
    computer.play(nvmlInit=18, cuInit=803)
    computer.search_first(standin.install(computer.driver, computer.folder / "lib", "550.120"))
    if right_copy:
        standin.install(computer.driver, computer.root / "usr/lib64", "535.183.01")
    load_module(computer, "535.183.01")
    finding = only(computer)
    assert finding.code == "driver-library-mismatch"
    assert all(part in words(finding) for part in (said, "version 550.120", "version 535.183.01"))


def test_a_linux_driver_inside_wsl():
    file = DriverFile("/lib/x86_64-linux-gnu/libcuda.so.1", "535.183.01")
    (finding,) = check_driver(Machine("wsl", driver=Driver(cuda_api=ApiStatus("error", 100), cuda_file=file)))
    assert finding.code == "stub-driver-loaded"
    assert file.path in words(finding)


@pytest.mark.parametrize("mark", [".dockerenv", "run/.containerenv", ".singularity.d/env", "run/systemd/container"])
def test_no_container_is_given_commands_to_install_a_driver(unloaded, mark):
    put(unloaded, {mark: "lxc\n"})
    finding = only(unloaded)
    assert finding.commands == (())
    assert "never inside it" in words(finding)


def test_closed_device_files_and_unreadable_folders(computer):
    computer.play(cuInit=100)
    load_module(computer, "535.183.01")
    put(computer, {"dev/nvidiactl": "", "etc/modprobe.d/a.conf": "", "usr/local/cuda/bin/nvcc": "", **SECURE_BOOT})
    (computer.root / "usr/local/cuda-1").symlink_to("cuda-1")
    os.mkfifo(computer.root / "etc/os-release")
    closed = [computer.root / path for path in ("dev/nvidiactl", "etc/modprobe.d", "usr/local/cuda", "sys/firmware")]
    for path in closed:
        path.chmod(0)
    run = computer.run(without_privileges(computer.command("check", "--json")))
    for path in closed:
        path.chmod(0o700)
    assert run.codes() == ["driver-not-ready"]
    assert "dev/nvidiactl" in run.finding("driver-not-ready")["evidence"][0]


def test_the_group_that_may_use_the_gpu_is_named():
    driver = Driver(nvml=ApiStatus("error", 4), cuda_api=ApiStatus("error", 100))
    kernel = Kernel(closed_nodes=(ClosedNode("/dev/nvidiactl", "gpu users"),))
    (finding,) = check_driver(Machine("linux", driver=driver, kernel=kernel))
    assert finding.commands == ("sudo usermod -aG 'gpu users' \"$USER\"",)


@pytest.mark.parametrize(
    ("system", "capability", "version", "codes"),
    [
        ("linux", "12.0", "535.183.01", ["driver-too-old"]),
        ("linux", "6.1", "590.48.01", ["gpu-too-old"]),
        ("windows", "6.1", "582.16", []),
    ],
)
def test_a_described_pair_is_judged_by_the_table(system, capability, version, codes):
    driver = Driver(version, source="described", nvml=ApiStatus("ok"), cuda_api=ApiStatus("ok"))
    machine = Machine(system, (Gpu("GPU", "described", capability),), driver)
    assert [finding.code for finding in check_driver(machine)] == codes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_os_release_however_it_was_saved(computer, encoding):
    text = (
        "ID=linuxmint # ours\r\n#ID=x\r\nID_LIKE='ubuntu debian'\r\nVERSION_CODENAME=wilma\r\nUBUNTU_CODENAME=noble\r\n"
    )
    put(computer, {"usr/lib/os-release": text.encode(encoding)})
    found = os_release(computer.host())
    assert (found.id, found.like, found.codename) == ("linuxmint", ("ubuntu", "debian"), "noble")
