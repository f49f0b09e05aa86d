"""In WSL the driver belongs to Windows. Is it lent to Linux, and does nothing inside stand in its way?"""

import re

from gpuenv_gui.diagnose.rules.driver_files import removal
from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, machine_finding
from gpuenv_gui.diagnose.rules.guidance import Guidance
from gpuenv_gui.knowledge.drivers import is_driver_package
from gpuenv_gui.model.actions import Run, run_all
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import DriverFile, Machine, Wsl
from gpuenv_gui.model.text import Text, msg, paragraph


def first_version(machine: Machine) -> Finding | None:
    wsl = machine.wsl
    if wsl is None or wsl.version != 1 or machine.driver.cuda_api.state == "ok":
        return None
    advice = msg(
        "Convert this Linux to WSL 2: save your work, and run these commands in Windows' PowerShell. The first lists "
        "the names. Your files are kept. Never install a driver inside WSL."
    )
    # WSL allows only letters, digits, dots, dashes and underscores in a name.
    name = wsl.distribution or ""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]*", name):
        name = "NAME"
    actions = [Run("wsl --list --verbose"), Run("wsl --set-version {} 2", (name,))]
    seen = msg("The kernel's name shows that this is WSL 1.")
    title = msg("WSL 1 can't use a GPU")
    return machine_finding(machine, "platform-unsupported", title, advice, seen, actions=actions)


def linux_driver_loaded(machine: Machine) -> Finding | None:
    file = _loaded_linux_library(machine)
    if file is None or (machine.driver.cuda_api.state == "ok" and not cuda_fails(machine)):
        return None
    if machine.gpus and machine.visible_devices is not None and not file.variable:
        return None  # that setting may be all that is wrong
    remedy = _remedy(machine, file)
    title = msg("A Linux driver inside WSL hides the one from Windows")
    return machine_finding(machine, "stub-driver-loaded", title, remedy.advice, actions=remedy.actions)


def linux_driver_installed(machine: Machine) -> Finding | None:
    """Return a warning about a Linux driver inside WSL, where CUDA starts all the same."""
    if machine.wsl is None or machine.wsl.linux_library is None or machine.in_container or cuda_fails(machine):
        return None
    remedy = _remedy(machine, _loaded_linux_library(machine) or DriverFile(machine.wsl.linux_library))
    advice = paragraph([msg("CUDA starts, but programs that load this driver's files can crash."), remedy.advice])
    seen = msg("{path} belongs to a driver for Linux.", path=machine.wsl.linux_library)
    title = msg("A Linux driver is installed inside WSL")
    return machine_finding(
        machine, "stub-driver-loaded", title, advice, seen, actions=remedy.actions, severity="warning"
    )


def nothing_lent(machine: Machine, install: Guidance) -> Finding | None:
    wsl, driver = machine.wsl, machine.driver
    if wsl is None or machine.in_container or not cuda_fails(machine):
        return None
    if wsl.library is None and driver.cuda_api.state == "absent":
        seen = [msg("There is no libcuda.so.1 in /usr/lib/wsl/lib, where Windows puts it."), *_no_device(wsl)]
        why = msg("If this computer has an NVIDIA GPU, its driver in Windows is missing or too old for WSL.")
        advice = paragraph([why, install.advice, *([] if wsl.has_device else [_update()])])
        return machine_finding(machine, "driver-missing", msg("Windows gives WSL no NVIDIA driver"), advice, *seen)
    if wsl.library and not wsl.has_device and not machine.gpus:
        title = msg("WSL has no access to the GPU")
        return machine_finding(machine, "driver-not-ready", title, _update(), *_no_device(wsl))
    if wsl.library and driver.cuda_api.state == "absent":
        advice = msg("Add its folder to the library search with these commands. Never install a driver inside WSL.")
        actions = run_all("echo /usr/lib/wsl/lib | sudo tee /etc/ld.so.conf.d/wsl-gpu.conf", "sudo ldconfig")
        unloaded = msg("{path} is there, but is not loaded.", path=wsl.library)
        title = msg("Programs in WSL don't find the driver from Windows")
        return machine_finding(machine, "driver-not-ready", title, advice, unloaded, actions=actions)
    return None


def _no_device(wsl: Wsl) -> list[Text]:
    return [] if wsl.has_device else [msg("There is no /dev/dxg, through which WSL reaches the GPU.")]


def _update() -> Text:
    return msg(
        "In Windows' PowerShell, run “wsl --update” and then “wsl --shutdown”. WSL needs Windows 10 21H2 or later "
        "for a GPU, and no “gpuSupport=false” in your .wslconfig file."
    )


def _loaded_linux_library(machine: Machine) -> DriverFile | None:
    # The library that Windows provides has no driver version in its name.
    file = machine.driver.cuda_file
    if machine.os != "wsl" or file is None or file.version is None:
        return None
    return None if "/usr/lib/wsl/" in file.path or file.kind != "driver" else file


def _remedy(machine: Machine, file: DriverFile) -> Guidance:
    wsl = machine.wsl or Wsl()
    actions: tuple[Run, ...] = ()
    if packages := tuple(filter(is_driver_package, wsl.packages)):  # a report could name any
        how = msg("Remove it with these commands. apt first lists what else would go, such as its own CUDA toolkit.")
        actions = (Run("sudo apt-get purge {}", packages), Run("sudo ldconfig"))
    elif wsl.runfile:
        how, actions = msg("Remove it with these commands."), run_all("sudo nvidia-uninstall", "sudo ldconfig")
    else:
        how = removal(machine, file)
    advice = [how, msg("WSL uses the driver that is installed in Windows. Never install a driver inside WSL.")]
    if machine.wsl and wsl.library is None and not machine.in_container and cuda_fails(machine):
        advice.append(msg("Windows provides none yet: install it there, from nvidia.com/drivers."))
    return Guidance(paragraph(advice), actions)
