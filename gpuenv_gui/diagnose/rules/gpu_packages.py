"""Will the GPU packages other than the frameworks load, and run on this GPU?"""

from collections.abc import Iterator

from gpuenv_gui.diagnose.package_rules import rules_of
from gpuenv_gui.diagnose.rules import libraries
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment


def check_gpu_packages(machine: Machine, environment: Environment) -> Iterator[Finding]:
    for package in environment.packages:
        subject = Subject(machine, environment, package)
        yield from rules_of(package.name).check_add_on(subject, package)
        yield from libraries.check_missing(subject)
