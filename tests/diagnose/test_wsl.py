"""WSL, where the driver belongs to Windows."""

import shutil

import pytest

from tests.support import standin
from tests.support.platforms import linux_only

pytestmark = linux_only("WSL is Linux")
STATUS = """\
Package: libnvidia-compute-535
Status: install ok installed

Package: nvidia-driver-470
Status: deinstall ok config-files

Package: nvidia-container-toolkit
Status: install ok installed

Package: nvidia-utils-535
Status: hold ok installed
"""


@pytest.fixture
def wsl(computer):
    computer.write(computer.root / "proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n")
    computer.write(computer.root / "dev/dxg", "")
    computer.lent = computer.root / "usr/lib/wsl/lib"
    computer.lent.mkdir(parents=True)
    for name in (standin.CUDA, standin.NVML):
        shutil.copy(computer.driver / name, computer.lent)
    computer.search_first(computer.lent)
    return computer


def only(computer):
    (finding,) = computer.gpuenv("check", "--json").json["findings"]
    return finding


def install_linux_driver(computer):
    computer.write(computer.root / "var/lib/dpkg/status", STATUS)
    return standin.install(computer.driver, computer.root / "usr/lib", "535.183.01")


def test_a_healthy_wsl_whose_tools_print_another_version(wsl):
    wsl.play(driver="621.01")
    wsl.write(wsl.bin / "nvidia-smi", "#!/bin/sh\necho 'NVIDIA-SMI 620.67.01  Driver Version: 621.01'\n")
    wsl.write(wsl.root / "var/lib/dpkg/status", "Package: cuda-toolkit-12-4\nStatus: install ok installed\n")
    run = wsl.gpuenv("check", "--json").json
    assert (run["findings"], run["machine"]["driver"], run["machine"]["wsl"]["version"]) == ([], "621.01", 2)


def test_a_kernel_of_the_users_own_is_still_wsl(wsl):
    wsl.write(wsl.root / "proc/sys/kernel/osrelease", "6.6.36-mine\n")
    wsl.write(wsl.root / "proc/sys/fs/binfmt_misc/WSLInterop", "enabled\n")
    assert wsl.host().system == "wsl"


@pytest.mark.parametrize("fault", [100, "crash"])
def test_a_linux_driver_that_is_loaded_is_named_with_its_packages(wsl, fault):
    wsl.play(cuInit=fault)
    wsl.search_first(install_linux_driver(wsl))
    finding = only(wsl)
    assert (finding["code"], finding["severity"]) == ("stub-driver-loaded", "error")
    assert finding["commands"][0] == "sudo apt-get purge libnvidia-compute-535 nvidia-utils-535"


def test_a_linux_driver_that_is_only_installed_is_a_warning(wsl):
    install_linux_driver(wsl)
    assert (only(wsl)["code"], only(wsl)["severity"]) == ("stub-driver-loaded", "warning")


def test_wsl_1(wsl):
    wsl.remove_driver()
    wsl.write(wsl.root / "proc/sys/kernel/osrelease", "4.4.0-19041-Microsoft\n")
    wsl.environ["WSL_DISTRO_NAME"] = "Ubuntu-22.04"
    finding = only(wsl)
    assert (finding["code"], finding["commands"][-1]) == ("platform-unsupported", "wsl --set-version Ubuntu-22.04 2")


@pytest.mark.parametrize(
    ("gone", "code", "words"),
    [
        ("usr/lib/wsl/lib/libcuda.so.1", "driver-missing", "missing or too old"),
        ("dev/dxg", "driver-not-ready", "wsl --update"),
        (None, "driver-not-ready", "library search"),
    ],
)
def test_what_windows_should_lend_is_not_there_or_not_found(wsl, gone, code, words):
    wsl.remove_driver()
    wsl.write(wsl.root / "etc/os-release", 'ID=ubuntu\nVERSION_ID="24.04"\n')
    if gone:
        (wsl.root / gone).unlink()
    finding = only(wsl)
    assert finding["code"] == code
    assert words in finding["advice"]
    assert not any("install" in command for command in finding["commands"])


def test_a_container_on_wsl_is_told_to_ask_for_the_gpu(wsl):
    wsl.remove_driver()
    shutil.rmtree(wsl.lent)
    wsl.write(wsl.root / ".dockerenv", "")
    assert "--gpus all" in only(wsl)["advice"]
