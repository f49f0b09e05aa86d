"""What a plan would break: the requirements that it leaves unmet, and the packages for which it was rejected."""

from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirements import allows, is_met, requirements_through_extras


class Breakage(Record, frozen=True):
    package: str
    version: str
    requirement: str
    gets: str | None  # None when the required package is removed


class Rejection(Record, frozen=True):
    """A plan that was tried and taken back, and is not to be offered again."""

    plan: Plan
    packages: tuple[str, ...] = ()  # the distributions that it would have broken


def broken_by(plan: Plan) -> list[Breakage]:
    """Return the requirements that are met now, and would not be after the plan."""
    environment = plan.environment
    after: dict[str, str | None] = dict.fromkeys(removal.name for removal in plan.removals)
    after |= {wheel.name: wheel.version for wheel in plan.installed_wheels if environment.distribution(wheel.name)}
    found = [
        Breakage(installed.name, installed.version, f"{needed.name}{needed.specifier}", after[needed.name])
        for installed in environment.distributions
        if after and installed.name not in (*after, *plan.project_packages)
        for needed in requirements_through_extras(installed, environment)
        if needed.name in after and is_met(needed, environment) and not allows(needed, after[needed.name])
    ]
    return list(dict.fromkeys(found))
