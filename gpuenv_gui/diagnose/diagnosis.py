"""Runs every rule, and ranks what they find."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from gpuenv_gui.diagnose.applications import with_applications
from gpuenv_gui.diagnose.numbers import explain_numbers
from gpuenv_gui.diagnose.package_rules import rules_of
from gpuenv_gui.diagnose.ranking import ranked
from gpuenv_gui.diagnose.rules import (
    compiler,
    coverage,
    driver,
    fit,
    hooks,
    install,
    libraries,
    packages,
    settings,
    sync,
    system,
    toolkit,
    wheels,
)
from gpuenv_gui.diagnose.rules.driver_range import highest_need
from gpuenv_gui.diagnose.rules.gpu_packages import check_gpu_packages
from gpuenv_gui.diagnose.stacks import stacks_of
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Diagnosis, Finding
from gpuenv_gui.model.snapshot import Snapshot


class Rule(NamedTuple):
    check: Callable[[Subject], Iterable[Finding]]
    for_logs: bool = False  # it needs only versions, so it also judges the machine that a log describes


# In order of cause: what an earlier rule finds would still stand if a later one's fault were fixed.
FRAMEWORK_RULES = (
    Rule(settings.check_activation),
    Rule(install.check_origin),
    Rule(packages.check_variants),
    Rule(install.check_build),
    Rule(fit.check_gpu_age, for_logs=True),
    Rule(fit.check_driver_age, for_logs=True),
    Rule(system.check_system_libraries),
    Rule(packages.check_limits, for_logs=True),
    Rule(lambda subject: rules_of(subject.framework.name).check_parts(subject)),
    Rule(wheels.check_overwritten_wheels),
    Rule(libraries.check_damaged),
    Rule(wheels.check_damaged_wheels),
    Rule(libraries.check_mixed_releases),
    Rule(libraries.check_releases),
    Rule(lambda subject: rules_of(subject.framework.name).check_libraries(subject)),
    Rule(libraries.check_missing),
    Rule(libraries.check_cudnn_version),
    Rule(lambda subject: rules_of(subject.framework.name).check_companions(subject), for_logs=True),
    Rule(compiler.check_compiler),
    Rule(compiler.check_headers),
    Rule(toolkit.check_toolkit),
    Rule(settings.check_unread_settings),
    Rule(wheels.explain_unsearched_wheels),
    Rule(settings.explain_terminal_only),
)


def diagnose(snapshot: Snapshot) -> Diagnosis:
    machine = snapshot.machine
    of_machine = list(driver.check_driver(machine, highest_need(snapshot)))
    findings = [*of_machine]
    for environment in snapshot.environments:
        findings += install.check_environment(environment)
        subjects = [Subject(machine, environment, framework) for framework in environment.frameworks]
        own = [finding for subject in subjects for rule in FRAMEWORK_RULES for finding in rule.check(subject)]
        own += check_gpu_packages(machine, environment, tuple(own))
        findings += [*hooks.check_hooks(environment, own), *own]
        findings += [*sync.check_next_sync(machine, environment, findings)]
        findings += explain_numbers(subjects, [*of_machine, *own])
    findings = with_applications(snapshot, findings)
    stacks = stacks_of(snapshot, findings)
    findings += coverage.check_coverage(snapshot)  # after the chains, since these say nothing about any link
    return Diagnosis(snapshot, ranked(findings), stacks)
