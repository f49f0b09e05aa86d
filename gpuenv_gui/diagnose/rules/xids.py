"""What the driver has logged since the computer started: faults of the hardware, and errors of programs."""

from collections.abc import Iterator, Sequence

from gpuenv_gui.diagnose.rules.driver_state import cuda_fails, driver_lists_a_gpu, machine_finding, named_cause
from gpuenv_gui.knowledge import xids
from gpuenv_gui.knowledge.errors import CUDA_ERROR_NO_DEVICE
from gpuenv_gui.model.actions import Run
from gpuenv_gui.model.finding import Finding, Severity
from gpuenv_gui.model.machine import Machine, Xid
from gpuenv_gui.model.text import Text, msg, nmsg

_HOUR, _DAY = 3600, 24 * 3600
_RECENT = 7 * _DAY
_READ_THE_LOG = Run("sudo dmesg | grep -i -e xid -e nvrm")


def fatal_error(machine: Machine) -> Finding | None:
    """Return the logged fault that explains why CUDA does not start."""
    fatal = [xid for xid in _of_our_gpus(machine) if xids.is_fatal(xid.number)]
    named = named_cause(machine)
    if not fatal or named not in (None, "hardware-fault") or not (named or cuda_fails(machine)):
        return None
    # A GPU that is listed again may have recovered, and CUDA may fail for a reason of its own.
    if named is None and driver_lists_a_gpu(machine):
        hidden = machine.driver.cuda_api.code == CUDA_ERROR_NO_DEVICE and machine.visible_devices is not None
        if hidden or all(xid.seconds_ago > _RECENT for xid in fatal):
            return None
    return _hardware_finding(machine, fatal, "error")


def logged_errors(machine: Machine, cause: Finding | None) -> Iterator[Finding]:
    """Yield what the log adds to `cause`, the fault that stops CUDA."""
    logged = _of_our_gpus(machine)
    of_hardware = [xid for xid in logged if xids.hardware_fault(xid.number)]
    of_programs = [xid for xid in logged if xid.number in xids.OF_PROGRAMS]
    if of_hardware and not (cause and cause.code == "hardware-fault"):
        recent = any(xid.seconds_ago <= _RECENT for xid in of_hardware)
        yield _hardware_finding(machine, of_hardware, "warning" if recent else "info")
    if of_programs:
        title = msg("A program has made an error on the GPU")
        advice = msg(
            "This kind is nearly always a bug in that program, and leaves the GPU sound. Reinstalling will not help. "
            "Suspect the card only if many different programs meet it."
        )
        yield Finding("application-bug", "info", "gpu", title, advice, tuple(map(_seen, of_programs)))
    if others := [xid for xid in logged if xid not in (*of_hardware, *of_programs)]:
        title = msg("The driver has logged an error whose cause is not known")
        advice = msg("It can come from a program, the driver or the card. If programs crash, run the GPU test.")
        yield Finding("not-checked", "info", "gpu", title, advice, tuple(map(_seen, others)))
    if machine.driver.works or machine.driver.kernel_module:
        yield from _unread(machine)


def _of_our_gpus(machine: Machine) -> list[Xid]:
    """Return the errors of the GPUs that we can use. A job or a container sees the whole server's log."""
    hidden = {gpu.uuid for gpu in machine.gpus if gpu not in machine.usable_gpus}
    ours = {gpu.uuid for gpu in machine.usable_gpus if gpu.uuid}
    shared = bool(ours and (machine.scheduler or machine.in_container))
    return [
        xid
        for xid in (machine.system_log.xids if machine.system_log else ())
        if xid.number not in xids.IGNORED
        and not (xid.uuid and (xid.uuid in hidden or (shared and xid.uuid not in ours)))
    ]


def _hardware_finding(machine: Machine, logged: Sequence[Xid], severity: Severity) -> Finding:
    title = msg("The driver has logged a fault in the GPU")
    advice = msg(
        "Switch the computer off and on. If the fault returns, undo any overclocking, and have the card's power "
        "cables, seating and cooling checked. Reinstalling Python packages will not help."
    )
    if severity == "info":
        advice = msg("That was over a week ago. Have the card checked if it happens again.")
    actions = (_READ_THE_LOG,) if machine.os == "linux" else ()
    if severity == "error":
        return machine_finding(machine, "hardware-fault", title, advice, *map(_seen, logged), actions=actions)
    return Finding("hardware-fault", severity, "gpu", title, advice, tuple(map(_seen, logged)), actions=actions)


def _seen(xid: Xid) -> Text:
    error = msg("An error without a number") if xid.number is None else msg("Xid {number}", number=xid.number)
    if xid.address:
        error = msg("{error} on the GPU at {address}", error=error, address=xid.address)
    if fault := xids.hardware_fault(xid.number):
        error = msg("{error} ({meaning})", error=error, meaning=fault)
    return nmsg(
        "{error} was logged {count} time, {when}.",
        "{error} was logged {count} times, most recently {when}.",
        xid.count,
        error=error,
        when=_when(xid.seconds_ago),
    )


def _when(seconds_ago: int) -> Text:
    if seconds_ago >= _DAY:
        return nmsg("{count} day ago", "{count} days ago", seconds_ago // _DAY)
    if seconds_ago >= _HOUR:
        return nmsg("{count} hour ago", "{count} hours ago", seconds_ago // _HOUR)
    return msg("within the past hour")


def _unread(machine: Machine) -> Iterator[Finding]:
    if machine.system_log is None or machine.system_log.read == "whole":
        return
    if machine.system_log.read == "end":
        title = msg("Only the end of the system's log was searched for GPU errors (Xid)")
    else:
        title = msg("The system's log could not be read, so past GPU errors (Xid) were not checked")
    actions: tuple[Run, ...] = ()
    if machine.os == "linux":
        advice = msg("This matters only if programs crash on the GPU. An administrator can read it with this command.")
        actions = (_READ_THE_LOG,)
    else:
        advice = msg(
            "This matters only if programs crash on the GPU. In Windows' Event Viewer, look for “nvlddmkm” in the "
            "System log."
        )
    yield Finding("not-checked", "info", "gpu", title, advice, actions=actions)
