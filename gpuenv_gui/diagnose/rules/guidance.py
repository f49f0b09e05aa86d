"""Which driver to install for this machine's GPUs, and how on this system."""

from collections.abc import Iterator

from gpuenv_gui.diagnose.rules.driver_packages import installation
from gpuenv_gui.diagnose.rules.driver_range import DriverRange, driver_range, rules_out
from gpuenv_gui.knowledge.drivers import JETSON_CAPABILITIES
from gpuenv_gui.model.actions import Action
from gpuenv_gui.model.machine import Gpu, Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.text import Text, msg, paragraph
from gpuenv_gui.model.versions import major


class Guidance(Record, frozen=True):
    advice: Text
    actions: tuple[Action, ...] = ()
    possible: bool = True  # False when no driver runs this CUDA on these GPUs


def driver_guidance(machine: Machine, cuda: str | None = None, *, for_ptx: bool = False) -> Guidance:
    """`cuda` is a release that the driver must also run, or with `for_ptx` must be able to compile for."""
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
        return Guidance(sentences(where, *which, msg("Get it from nvidia.com/drivers, then restart Windows.")))
    if machine.os != "linux":
        where = msg("Install NVIDIA's driver from nvidia.com/drivers.")
        return Guidance(sentences(where, *which, msg("Then restart the computer.")))
    if machine.in_container:
        where = msg("Install or update the driver on the computer that runs this container, and never inside it.")
        return Guidance(sentences(where, *which, *_module(fitting), msg("Then restart that computer.")))
    how, actions = installation(machine, fitting)
    restart = msg("Then restart the computer. You do not need the CUDA toolkit.")
    return Guidance(sentences(*which, *_module(fitting), *how, restart), actions)


def sentences(first: Text, *rest: Text) -> Text:
    return paragraph([first, *rest])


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
