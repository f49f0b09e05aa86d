"""Which driver to install for this machine's GPUs, and how on this system."""

import re
from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.driver_range import DriverRange, driver_range, rules_out
from gpuenv_gui.knowledge.drivers import JETSON_CAPABILITIES, Recipe, family_of, recipes_for
from gpuenv_gui.model.actions import Action, Run, run_all
from gpuenv_gui.model.machine import Gpu, Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major

_DKMS_KEY = ("sudo mokutil --import /var/lib/dkms/mok.pub",)
_ENROLMENT = {
    "ubuntu": ("sudo update-secureboot-policy --enroll-key",),
    "debian": _DKMS_KEY,
    "rhel": _DKMS_KEY,
    "fedora": (
        "sudo kmodgenca -a",
        "sudo mokutil --import /etc/pki/akmods/certs/public_key.der",
        "sudo akmods --force --rebuild",
    ),
}
_REBUILD = {"debian": "sudo dkms autoinstall", "rhel": "sudo dkms autoinstall", "fedora": "sudo akmods --force"}


class Guidance(Record, frozen=True):
    advice: Text
    actions: tuple[Action, ...] = ()
    possible: bool = True  # False when no driver runs this CUDA on these GPUs


def driver_guidance(machine: Machine, cuda: str | None = None, *, for_ptx: bool = False) -> Guidance:
    """Return how to get a driver that runs the GPUs and `cuda`, and with `for_ptx` also compiles that CUDA's PTX."""
    gpus = machine.usable_gpus
    if cuda and gpus and all(rules_out(gpu, cuda, machine.os) for gpu in gpus):
        advice = msg(
            "No NVIDIA driver runs CUDA {cuda} on the {gpu}, so changing the driver will not help. Use a build for a "
            "CUDA release that supports this GPU.",
            cuda=cuda,
            gpu=gpus[0].name,
        )
        return Guidance(advice, possible=False)
    if gpus and all(gpu.capability in JETSON_CAPABILITIES for gpu in gpus):
        return Guidance(msg("On a Jetson the driver is part of NVIDIA's JetPack: install or update JetPack itself."))
    fitting = driver_range(machine, cuda, for_ptx=for_ptx)
    which = [_versions(fitting, cuda), *map(_left_out, fitting.left_out)]
    if machine.os == "wsl":
        where = msg("Install or update NVIDIA's driver in Windows, and use WSL 2. Never install a driver inside WSL.")
        return Guidance(paragraph([where, *which, msg("Get it from nvidia.com/drivers, then restart Windows.")]))
    if machine.os != "linux":
        where = msg("Install NVIDIA's driver from nvidia.com/drivers.")
        return Guidance(paragraph([where, *which, msg("Then restart the computer.")]))
    if machine.in_container:
        where = msg("Install or update the driver on the computer that runs this container, and never inside it.")
        return Guidance(paragraph([where, *which, *_module(fitting), msg("Then restart that computer.")]))
    how, actions = installation(machine, fitting)
    restart = msg("Then restart the computer. You do not need the CUDA toolkit.")
    return Guidance(paragraph([*which, *_module(fitting), *how, restart]), actions)


def _versions(fitting: DriverRange, cuda: str | None) -> Text:
    first, last = fitting.first, fitting.last
    if cuda and not fitting.known:
        return msg(
            "Take the newest driver that NVIDIA lists for this GPU, and see that it supports CUDA {cuda}.", cuda=cuda
        )
    if first is None or not fitting.known:
        return msg("Take the newest driver that NVIDIA lists for this GPU.")
    if last is None:
        return msg("Driver {first} or newer is needed.", first=first)
    if major(first) == last:
        return msg("Only a driver of the {last} series fits.", last=last)
    return msg("It takes a driver from {first} to the {last} series, and no newer one.", first=first, last=last)


def _left_out(gpu: Gpu) -> Text:
    return msg("No such driver also runs the {gpu}, which will be left without CUDA.", gpu=gpu.name)


def _module(fitting: DriverRange) -> Iterator[Text]:
    if fitting.modules == {"open"}:
        yield msg("It must be the kind with the open kernel module.")
    elif fitting.modules == {"proprietary"}:
        yield msg("It must be the kind with the proprietary kernel module, and not the “open” one.")


def installation(machine: Machine, fitting: DriverRange) -> tuple[list[Text], tuple[Run, ...]]:
    """Return the sentences and the commands that install a fitting driver on this Linux distribution."""
    recipes = recipes_for(machine.os_release) if machine.processor == "x86_64" else []
    recipe = next((recipe for recipe in recipes if _fits(recipe, fitting)), None)
    if recipe is None:
        generic = msg(
            "Install it, with its CUDA library, from your distribution's packages. If they have no such version, "
            "see nvidia.com/drivers."
        )
        return [generic, *([enrolment_advice()] if machine.kernel.secure_boot else [])], ()
    how = [_offer(machine, recipe), *_source(recipe)]
    commands = [Run(command.replace("{headers}", _headers(machine))) for command in recipe.commands]
    if machine.kernel.runfile:
        how.append(msg("The first command removes the driver that NVIDIA's own installer put here."))
        commands.insert(0, Run("sudo nvidia-uninstall"))
    if machine.kernel.secure_boot:
        how.append(enrolment_advice())
        # Ubuntu's modules come signed, and its installer offers to enrol a key where one is needed.
        commands += () if family_of(machine.os_release) == "ubuntu" else enrolment_commands(machine)
    return how, tuple(commands)


def enrolment_advice() -> Text:
    return msg(
        "Secure Boot lets only signed modules load. If you are asked to choose a password, pick “Enroll MOK” on the "
        "blue screen at the next start, and type it there. Turning Secure Boot off in the firmware also works."
    )


def enrolment_commands(machine: Machine) -> tuple[Run, ...]:
    return () if machine.kernel.runfile else run_all(*_ENROLMENT.get(family_of(machine.os_release) or "", ()))


def rebuild_commands(machine: Machine) -> tuple[Run, ...]:
    """Return the commands that build the module again, which installing a package that is there does not do."""
    command = _REBUILD.get(family_of(machine.os_release) or "")
    return (Run(command),) if command else ()


def _fits(recipe: Recipe, fitting: DriverRange) -> bool:
    if recipe.module not in ("any", *fitting.modules):
        return False
    if recipe.branch == "any":
        return True
    if recipe.branch == "newest":
        return fitting.last is None
    return fitting.known and major(fitting.first or "") <= int(recipe.branch) <= (fitting.last or int(recipe.branch))


def _offer(machine: Machine, recipe: Recipe) -> Text:
    system = machine.os_release.name if machine.os_release else "Linux"
    if recipe.branch == "any":
        return msg(
            "On {system} these commands install the driver that it recommends; see that its version fits.",
            system=system,
        )
    if recipe.branch == "newest":
        return msg("On {system} these commands install the current driver.", system=system)
    return msg("On {system} these commands install driver {branch}.", system=system, branch=recipe.branch)


def _source(recipe: Recipe) -> list[Text]:
    notes = {
        "non-free": msg("First add contrib, non-free and non-free-firmware to apt's sources."),
        "nvidia": msg("They add NVIDIA's own repository: first remove any driver that came from another."),
        "rpmfusion": msg("They add the RPM Fusion repository. Afterwards, allow five minutes for the module to build."),
        "aur": msg("It comes from the AUR, so you need yay or a similar tool."),
    }
    return [notes[recipe.source]] if recipe.source in notes else []


def _headers(machine: Machine) -> str:
    """Return the package of kernel headers that also follows later updates."""
    family, kernel = family_of(machine.os_release), machine.kernel.release or ""
    if family == "debian":
        flavour = re.search(r"-(cloud|rt)-amd64$", kernel)
        return f"linux-headers{flavour.group() if flavour else '-amd64'}"
    if family == "arch":
        # Only a plain word, since a report's kernel can have any name.
        flavour = re.search(r"-(lts|zen|hardened|cachyos(?:-\w+)?)$", kernel, re.ASCII)
        return f"linux{flavour.group() if flavour else ''}-headers"
    is_rhel_8 = machine.os_release is not None and major(machine.os_release.version) == 8
    return "kernel-devel-$(uname -r)" if is_rhel_8 else "kernel-devel-matched"
