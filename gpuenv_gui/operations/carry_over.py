"""The part of a set-up that gives the new environment an old one's packages."""

from pathlib import Path
from tempfile import TemporaryDirectory

from gpuenv_gui.download.indexes import sources_for
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.setup.carried import carried_packages
from gpuenv_gui.install.setup.carrying import Carrier, Solve
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.setup import Project, SetupRequest
from gpuenv_gui.plan.setup.plans import COPIES_PREFIX, EnvironmentPlan
from gpuenv_gui.plan.wanted import Wanted
from gpuenv_gui.probe.environment import probe_environment


class CarryOver:
    """A plan's copies of packages lie in a temporary folder, which lasts as long as this does."""

    _copies: TemporaryDirectory[str] | None = None

    def plans(self, host: Host, request: SetupRequest, wanted: Wanted | Project, solve: Solve) -> list[EnvironmentPlan]:
        old = probe_environment(host, request.carry_from or "")
        if old.not_checked:
            raise BadInput(old.why_not_checked)
        self._copies = TemporaryDirectory(prefix=COPIES_PREFIX, ignore_cleanup_errors=True)
        packages = carried_packages(host, old, sources_for(host, "", request.options), Path(self._copies.name))
        is_free = request.python is None and request.python_version is None
        return Carrier(wanted, old, packages, solve).plans(may_choose_python=is_free)
