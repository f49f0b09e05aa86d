"""Machines, frameworks and Pythons for property tests."""

from hypothesis import strategies as st
from msgspec.structs import replace

from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.plan.described import other_machine
from gpuenv_gui.plan.wanted import Wanted

# Capability: the first and last driver numbers that run it.
GPUS = {"3.0": (367, 479), "3.7": (367, 479), "5.2": (367, 589), "6.1": (367, 589), "7.0": (384, 589)}
GPUS |= {"7.5": (410, 999), "8.0": (450, 999), "8.6": (455, 999), "8.9": (520, 999), "9.0": (520, 999)}
GPUS |= {"10.0": (570, 999), "12.0": (570, 999)}
# Linux's number, Windows's number, and the CUDA that they report.
DRIVERS = [
    ("418.87", "419.67", "10.1"),
    ("450.51.06", "451.82", "11.0"),
    ("470.256.02", "472.12", "11.4"),
    ("525.147.05", "528.49", "12.0"),
    ("535.183.01", "537.13", "12.2"),
    ("570.86.10", "572.16", "12.8"),
    ("580.95.05", "581.57", "13.0"),
    ("620.70.01", "621.01", "13.5"),
]


@st.composite
def situations(draw):
    system = draw(st.sampled_from(["linux", "windows", "wsl"]))
    *numbers, reported = draw(st.sampled_from(DRIVERS))
    machine = other_machine(system, draw(st.sampled_from(list(GPUS))), numbers[system != "linux"])
    assert machine.driver.cuda == reported
    glibc = None if system == "windows" else draw(st.sampled_from(["2.35", "2.27", "2.17", None]))
    framework = draw(st.sampled_from(list(FRAMEWORK_TITLES)))
    version = draw(st.none() | st.sampled_from([build.version for build in builds_of(framework)]))
    python = f"3.{draw(st.sampled_from([10, 11, 12, 9, 8, 13, 7, 14, 6, 15, 16]))}"
    return replace(machine, glibc=glibc), python, Wanted(framework, version)
