"""The commands that install a fitting driver on this Linux distribution."""

import re

from gpuenv_gui.diagnose.rules.driver_range import DriverRange
from gpuenv_gui.knowledge.drivers import Recipe, family_of, recipes_for
from gpuenv_gui.model.actions import Run, run_all
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg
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


def installation(machine: Machine, fitting: DriverRange) -> tuple[list[Text], tuple[Run, ...]]:
    """What to say, and the commands."""
    recipes = recipes_for(machine.os_release) if machine.processor == "x86_64" else []
    recipe = next((each for each in recipes if _fits(each, fitting)), None)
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
    """Installing a package that is already there does not build its module again."""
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
    """The package of kernel headers that also follows later updates."""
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
