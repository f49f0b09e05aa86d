"""Proposes repairs within the constraints that the user has set for pip."""

from gpuenv_gui.host.system import Host
from gpuenv_gui.install.constraints import configured_constraints
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.plan import IndexOptions, Proposal
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.plan.proposal import propose, propose_within


def proposals_for(
    host: Host, diagnosis: Diagnosis, environment: Environment, options: IndexOptions
) -> tuple[Proposal, Proposal]:
    """Return the whole repair, and the one that replaces no framework's build.

    The constraints are read only if a package is to be installed.
    """
    facts = diagnosis.snapshot.machine, environment, diagnosis.findings
    whole = propose(*facts)
    if not whole.requirements:
        return whole, propose(*facts, replacing=False)
    constraints = configured_constraints(host, environment.prefix, options)
    return propose_within(*facts, constraints), propose_within(*facts, constraints, replacing=False)
