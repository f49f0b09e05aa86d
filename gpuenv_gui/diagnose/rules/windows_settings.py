"""Settings of Windows that someone has changed to a GPU program's harm. Those that it comes with draw nothing."""

from collections.abc import Iterator

from gpuenv_gui.model.actions import Run, run_all
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine, Windows
from gpuenv_gui.model.text import msg, size_text

_SMALLEST_PAGE_FILE = 2 << 30


def harmful_settings(machine: Machine) -> Iterator[Finding]:
    if machine.windows and machine.gpus:
        yield from filter(None, (_short_watchdog(machine, machine.windows), _small_page_file(machine.windows)))


def _short_watchdog(machine: Machine, windows: Windows) -> Finding | None:
    seconds, default = windows.watchdog_seconds, Windows().watchdog_seconds or 0
    if seconds is None or seconds >= default or all(gpu.driver_model == "TCC" for gpu in machine.usable_gpus):
        return None
    seen = msg("TdrDelay is {seconds} in the registry. The default is {default}.", seconds=seconds, default=default)
    advice = msg(
        "A long computation can end with “the launch timed out”. To go back to the default, run this command as an "
        "administrator and restart the computer."
    )
    command = Run(r"reg delete HKLM\SYSTEM\CurrentControlSet\Control\GraphicsDrivers /v TdrDelay")
    title = msg("Windows is set to reset a busy GPU unusually soon")
    return Finding("watchdog-timeout", "warning", "gpu", title, advice, (seen,), actions=(command,))


def _small_page_file(windows: Windows) -> Finding | None:
    size = windows.page_file_bytes
    if size is None or size >= _SMALLEST_PAGE_FILE:
        return None
    if size:
        title = msg("Windows' page file is very small")
        seen = msg("It is limited to {size}.", size=size_text(size))
    else:
        title, seen = msg("Windows' page file is switched off"), msg("The registry's PagingFiles names no file.")
    advice = msg(
        "CUDA's libraries reserve gigabytes in each process, so a program can stop with “The paging file is too "
        "small” (error 1455). This command opens the setting: choose Advanced, then Change, let Windows manage the "
        "size, and restart the computer."
    )
    return Finding(
        "out-of-memory", "warning", "gpu", title, advice, (seen,), actions=run_all("SystemPropertiesPerformance")
    )
