"""JAX's own rules: its parts must agree, and it checks its libraries' versions as it starts."""

import re
from collections.abc import Iterator

from gpuenv_gui.diagnose.package_rules import PackageRules
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.requirements import is_met, requirements_of
from gpuenv_gui.model.snapshot import Library
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.jax.entry import JAX_PARTS

_OLDEST_ACCEPTED = {"cudart": (12, 1), "cublas": (12, 1), "cusparse": (12, 1)}


class Rules(PackageRules):
    def check_parts(self, subject: Subject) -> Iterator[Finding]:
        framework, environment = subject.framework, subject.environment
        distribution = environment.distribution(framework.distribution)
        if not framework.cuda or distribution is None:
            return
        versions = {companion.name: companion.version for companion in framework.companions}
        seen = [
            msg("{package} is version {version}.", package=name, version=version) for name, version in versions.items()
        ]
        if len({companion.cuda for companion in framework.companions if companion.cuda}) > 1:
            title = msg("{framework} has plugins for two releases of CUDA", framework=framework.title)
            advice = msg("Only one may be installed. Uninstall the plugin and pjrt packages of the other.")
            yield subject.finding("package-conflict", "framework", title, advice, seen)
            return
        always = [
            requirement for requirement in requirements_of(distribution, environment) if requirement.name == "jaxlib"
        ]
        extra = requirements_of(distribution, environment, f"cuda{major(framework.cuda)}")
        with_cuda = [requirement for requirement in extra if re.fullmatch(JAX_PARTS, requirement.name)]
        # A few releases name a plugin and a jaxlib that differ.
        agree = len({parts(version)[:3] for version in versions.values()}) <= 1 or (
            len(with_cuda) > len(always) and all(is_met(requirement, environment) for requirement in with_cuda)
        )
        if not (agree and all(is_met(requirement, environment) for requirement in always)):
            title = msg("The parts of {framework} are from different releases", framework=framework.title)
            advice = msg("Repair this environment to bring them to the same release.")
            named = {requirement.name for requirement in with_cuda}
            needed = [
                *(requirement.name + str(requirement.specifier) for requirement in with_cuda),
                *sorted(versions.keys() - named),
            ]
            yield subject.finding("package-conflict", "framework", title, advice, seen, requirements=needed)

    def refusal_of(self, subject: Subject, library: Library) -> Text | None:
        oldest = _OLDEST_ACCEPTED.get(library.component)
        if oldest is None or not library.version or "Lt" in library.name:
            return None
        if not (oldest[0], 0) <= release(library.version) < oldest:
            return None
        name = library.soname or library.name
        return msg("{framework} refuses a {name} from before CUDA 12.1", framework=subject.framework.title, name=name)
