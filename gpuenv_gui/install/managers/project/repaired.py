"""The environment as a repair leaves it, and what a project has to say to get the same."""

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.install.managers.project.edits import Index, public
from gpuenv_gui.knowledge.components import are_twins
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.requirements import Demand, demands, is_met, requirements_through_extras
from gpuenv_gui.model.snapshot import Distribution
from gpuenv_gui.model.versions import parts, release
from gpuenv_gui.packages.builds import builds_of, index_of_variant
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import is_cuda_package


class Repaired:
    def __init__(self, plan: Plan, at_risk: Collection[str] = ()) -> None:
        self.plan, self.before, self.at_risk = plan, plan.environment, at_risk
        self.wheels = {wheel.name: wheel for wheel in plan.installed_wheels}
        site = self.before.site
        kept = (found for found in self.before.distributions if found.name not in plan.changed_packages)
        # What a new wheel requires is not known yet.
        new = (Distribution(wheel.name, wheel.version, site, "") for wheel in self.wheels.values())
        self.environment = replace(self.before, distributions=(*kept, *new))
        self.versions = {found.name: found.version for found in self.environment.distributions if found.site == site}

    @cached_property
    def builds(self) -> dict[str, Build]:
        """The build of each framework that the tables know, by the name of its distribution."""
        found = {}
        for framework in FRAMEWORK_TITLES:
            fitting = [row for row in builds_of(framework) if row.version == public(self.versions.get(row.package, ""))]
            if fitting:
                found[fitting[0].package] = max(fitting, key=self._likelihood)
        return found

    @cached_property
    def gpu_packages(self) -> set[str]:
        """Those that compute on the GPU, as opposed to the libraries and parts that they need."""
        users = self.before.gpu_users
        names = {user.distribution for user in users} | {found.name for user in users for found in user.companions}
        return {name for name in (*names, *self.builds) if name in self.versions and not is_cuda_package(name)}

    def _likelihood(self, build: Build) -> tuple[bool, bool, bool]:
        wheel = self.wheels.get(build.package)
        installed = (user.cuda or "" for user in self.before.frameworks if user.name == build.framework and not wheel)
        is_named = build.variant in self.versions[build.package] + (wheel.url if wheel else "")
        is_installed = any(release(cuda) == release(build.cuda) for cuda in installed)
        return is_named, is_installed, bool(build.linux and build.linux.on_pypi)

    def index_for(self, name: str) -> Index | None:
        """Return the maker's own address for a build that PyPI lacks, whichever mirror the repair uses."""
        version, wheel = self.versions[name], self.wheels.get(name)
        for framework in FRAMEWORK_TITLES:
            entry = entry_of(framework)
            if name not in entry.maker_packages:
                continue
            if url := index_of_variant(framework, version):
                return Index(f"{next(iter(entry.index_urls))}-{version.partition('+')[2]}", url)
            build = next((build for build in self.builds.values() if build.framework == framework), None)
            if build is None or entry.variant_in_local_version or not (name == build.package or "+" in version):
                continue
            platform = build.windows if self.before.on_windows else build.linux
            if platform and (url := platform.index_url or platform.find_links):
                return Index(f"{framework}-{build.variant}", url, "index" if platform.index_url else "page")
        if wheel and re.fullmatch(r"https://[^/@]+/[^?]+/releases/download/[^?]+", wheel.url):
            return Index(name, without_credentials(wheel.url), "file")
        return None

    def extras_for(self, name: str, wanted: Collection[str]) -> tuple[str, ...]:
        """Return the package's extras that bring some of the `wanted` CUDA packages, and nothing that is absent."""
        wanted = set(filter(is_cuda_package, wanted))
        if name in self.wheels:
            build = self.builds.get(name)
            return build.extras if build and wanted and build.defect != "extra" else ()
        brought = {extra: names & wanted for extra, names in self.whole_extras(name)}
        chosen: list[str] = []
        # One that names its CUDA, as cuda12 does, still means the same in the package's later releases.
        for extra in sorted(brought, key=lambda key: (-len(brought[key]), not re.search(r"\d", key), len(key), key)):
            if brought[extra] & wanted:
                chosen.append(extra)
                wanted -= brought[extra]
        return tuple(sorted(chosen))

    def whole_extras(self, name: str) -> Iterator[tuple[str, set[str]]]:
        """Yield each of the package's extras whose requirements are all met, with the packages that it adds."""
        found = self.environment.distribution(name)
        if found is None:
            return
        always = {requirement.name for requirement in requirements_through_extras(found, self.environment)}
        for extra in sorted(set(re.findall(r"""extra\s*==\s*['"]([^'"]+)""", "\n".join(found.requires)))):
            required = list(requirements_through_extras(found, self.environment, [extra]))
            if all(is_met(requirement, self.environment) for requirement in required):
                yield canonicalize_name(extra), {requirement.name for requirement in required} - always

    def reasons_for(self, name: str) -> tuple[str, ...]:
        """Return the packages for whose sake this one is there, the nearest first, under their old names too."""
        users = [user for user in self.before.gpu_users if user.name in self.plan.frameworks]
        users += [user for user in self.before.gpu_users if any(found.owner == name for found in user.libraries)]
        names = [name, *self.variants_of(name)]
        if is_cuda_package(name) or name not in self.gpu_packages:
            names += [user.distribution for user in users or self.before.gpu_users]
            names += [variant for known in tuple(names) for variant in self.variants_of(known)]
        for known in names:  # which grows meanwhile
            names += [demand.by for demand in self._demands.get(known, ()) if demand.by not in names]
        return tuple(dict.fromkeys(names[1:]))

    def variants_of(self, name: str) -> list[str]:
        """Return the other distributions of the same framework, such as its build without CUDA."""
        for framework in FRAMEWORK_TITLES:
            entry = entry_of(framework)
            if re.fullmatch(entry.distributions, name):
                known = (*self.versions, *(found.name for found in self.before.distributions), entry.cpu_distribution)
                return [
                    other
                    for other in dict.fromkeys(known)
                    if other and other != name and re.fullmatch(entry.distributions, other)
                ]
        return []

    def must_stay(self, name: str) -> bool:
        """Tell whether the GPU depends on this package being just as it is, or on its absence."""
        if name not in self.versions:
            return any(name in self.variants_of(other) or are_twins(name, other) for other in self.versions)
        loaded = {library.owner for user in self.before.gpu_users for library in user.libraries}
        return name in self.gpu_packages or name in loaded or is_cuda_package(name) or name in self.at_risk

    def is_required(self, name: str) -> bool:
        """Tell whether a package from an index requires it, as opposed to the project itself."""
        askers = filter(None, (self.before.distribution(demand.by) for demand in self._demands.get(name, ())))
        return any(not Path(asker.site, asker.info, "direct_url.json").exists() for asker in askers)

    def limits_on(self, name: str) -> str:
        """Return what the installed packages ask of this one."""
        return str(SpecifierSet(",".join(demand.specifier for demand in self._demands.get(name, ()))))

    def goes_back(self, name: str, old: str) -> bool:
        return parts(public(self.versions[name])) < parts(public(old))

    @cached_property
    def _demands(self) -> dict[str, list[Demand]]:
        return demands(self.before)
