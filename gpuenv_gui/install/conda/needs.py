"""Turns an environment's findings, and the releases that the user has decided on, into requests to conda."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from gpuenv_gui.install.conda.least_change import Request, conda_spec, cpu_markers
from gpuenv_gui.install.conda.records import Records, name_in
from gpuenv_gui.install.conda.solver import NoSolution, Solver
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.conda import CondaChange, CondaPackage
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.requirements import allows, is_met
from gpuenv_gui.model.snapshot import Distribution, Framework, GpuPackage
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, short
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import driver_cuda
from gpuenv_gui.plan.conda_builds import Builds, cuda_of, cuda_range, has_cuda, spec_for
from gpuenv_gui.plan.decided import read_decisions
from gpuenv_gui.plan.replacement import needs_another_build

_MOST_BUILDS, _MOST_OF_A_RELEASE = 8, 4  # each takes a solve
# From CUDA 12, conda has a package for each component, which is named libNAME unless it is listed here.
_COMPONENTS = {"nccl": "nccl", "cusparselt": "cusparselt", "nvcc": "cuda-nvcc-tools", "nvvm": "cuda-nvvm-tools"}
_COMPONENTS |= {name: f"cuda-{name}" for name in ("cudart", "nvrtc", "cupti", "nvtx")}


class Need(NamedTuple):
    title: str
    frameworks: tuple[str, ...]  # the GPU packages that it repairs
    packages: tuple[str, ...]  # conda's names
    by_hand: tuple[str, ...]  # the specs to suggest where nothing can be solved
    ways: Callable[[Solver], Sequence[Request]]  # the best first; it raises NoSolution if there is none


class Needs:
    def __init__(self, machine: Machine, records: Records, findings: Sequence[Finding], use: Sequence[str]) -> None:
        self._machine, self._records, self._findings = machine, records, findings
        self._environment = records.environment
        self._use = _decided(records, use)

    @property
    def driver_cuda(self) -> str:
        """Return the CUDA that the driver supports. One that is yet to be installed is taken to be the newest."""
        return driver_cuda(self._machine) or table("cuda")[-1]["cuda"]

    @property
    def is_decided(self) -> bool:
        """Tell whether the user has named a release of one of conda's packages."""
        return any(map(self._package_of, self._use))

    def of_builds(self) -> list[Need]:
        """Return a need for each GPU package of conda's that has to become another build, and for other decisions."""
        needs, covered = [], set()
        for user in self._environment.gpu_users:
            codes = [finding.code for finding in self._own(user) if needs_another_build(finding)]
            wanted = self._use.get(user.distribution)
            is_wanted = wanted and (user.cuda_build is False or not self._is_met(user.distribution))
            if (codes or is_wanted) and (holders := self._holders(user)):
                needs.append(self._of_build(user, holders, codes))
                covered.add(user.distribution)
        unmet = [name for name in self._use.keys() - covered if not self._is_met(name)]
        if not needs and any(map(self._package_of, unmet)):
            needs.append(self.of_request(Request(), ()))
        return needs

    def of_request(self, request: Request, frameworks: Sequence[str]) -> Need:
        request = request.joined(self._decisions())
        names = tuple(sorted(request.names))
        return Need(", ".join(names), tuple(frameworks), names, request.specs, lambda _: [request])

    def of_libraries(self) -> list[Need]:
        """Return a need for each of conda's GPU packages whose CUDA files are missing, or are conda's and unfit."""
        needs = []
        for user in self._environment.gpu_users:
            faulty = {name for finding in self._own(user) if finding.severity == "error" for name in finding.components}
            # A copy from outside would still come first.
            faulty -= {library.component for library in user.libraries if library.set_by_user}
            if faulty and user.cuda and user.distribution in self._records.distributions:
                specs = dict.fromkeys(_library_spec(user, name) for name in sorted(faulty))
                lost = {library.component for library in user.libraries if library.state != "found"} & faulty
                owners = self._owners_of_files(user, lost)
                again = (self._records.packages[name].spec for name in owners if name not in map(name_in, specs))
                request = Request((*specs, *again, f"cuda-version={major(user.cuda)}"), tuple(owners))
                needs.append(self.of_request(request, [user.name])._replace(title=user.title))
        return needs

    def notes(self, needs: Sequence[Need], changes: Sequence[CondaChange]) -> Iterator[Text]:
        """Yield what to know about a change of release, and about decisions that are not conda's to carry out."""
        moved = {
            item.name: item.after.version for item in changes if item.after and item.after.version != item.old_version
        }
        repaired = {name for need in needs for name in need.frameworks}
        for user in self._environment.gpu_users:
            new = moved.get(self._records.distributions.get(user.distribution, ""))
            if new and user.name in repaired and user.distribution not in self._use:
                yield msg(
                    "Your channels have no build of {package} that fits, so the clone gets the nearest release that "
                    "does, {version}.",
                    package=user.title,
                    version=new,
                )
                yield from entry_of(user.name).porting_notes(user.version, new)
        for name, wanted in self._use.items():
            if not self._package_of(name) and not is_met(wanted, self._environment):
                yield msg("{package} is not conda's: ask for it again when you repair the clone.", package=str(wanted))

    def _own(self, user: Framework) -> list[Finding]:
        return [finding for finding in self._findings if finding.framework == user.name]

    def _package_of(self, name: str) -> str | None:
        """Return the installed conda package that goes by pip's name, or by its own."""
        own = (package for package in self._records.packages if canonicalize_name(package) == name)
        if self._environment.distribution(name):
            return self._records.distributions.get(name)
        return next(own, None)

    def _is_met(self, name: str) -> bool:
        package = self._package_of(name)
        return bool(package and allows(self._use[name], self._records.packages[package].version))

    def _decisions(self) -> Request:
        named = ((self._package_of(name), wanted) for name, wanted in self._use.items())
        return Request(tuple(conda_spec(package, wanted.specifier) for package, wanted in named if package))

    def _holders(self, user: Framework) -> list[CondaPackage]:
        """Return the packages that may hold its GPU code, the likeliest first: libxgboost before py-xgboost."""
        records, entry = self._records, entry_of(user.name)
        own = records.distributions.get(user.distribution)
        if own is None:
            return []
        binaries = user.binaries if isinstance(user, GpuPackage) else ()
        parts = [package for name, package in records.distributions.items() if re.fullmatch(entry.parts, name)]
        names = dict.fromkeys(filter(None, [*map(records.owner_of, binaries), *parts, own]))
        return [records.packages[name] for name in names]

    def _of_build(self, user: Framework, holders: Sequence[CondaPackage], codes: Collection[str]) -> Need:
        def ways(solver: Solver) -> list[Request]:
            found = ((holder, solver.search(holder.name)) for holder in holders)
            holder, published = next((pair for pair in found if any(map(has_cuda, pair[1]))), (holders[0], []))
            builds = Builds(self._machine, self._environment, user, holder, codes)
            published = self._as_decided(user, holder, published)
            common = Request(dropped=cpu_markers(self._records, holder.name)).joined(self._decisions())
            specs: list[tuple[str, ...]] = [(spec_for(build),) for build in _some_of_each(builds.fitting(published))]
            # A package such as CuPy may be the same for every CUDA, and only its libraries are too new.
            if user.cuda_build and codes and not has_cuda(holder) and (fitting := cuda_range(self._machine)):
                specs.append((holder.name, fitting))
            if not specs:
                raise NoSolution(builds.why_none(published))
            return [Request(each).joined(common) for each in specs]

        by_hand = [f"{holders[0].name}=*=*cuda*", *filter(None, [cuda_range(self._machine)])]
        return Need(user.title, (user.name,), tuple(holder.name for holder in holders), tuple(by_hand), ways)

    def _as_decided(self, user: Framework, holder: CondaPackage, published: list[CondaPackage]) -> list[CondaPackage]:
        """Return the builds that the user's decision leaves, where the holder is numbered as the package is."""
        own = self._records.packages[self._records.distributions[user.distribution]]
        names = [name for name in self._use if self._package_of(name) in (holder.name, own.name)]
        for name in names:
            if self._package_of(name) == holder.name or holder.version == own.version:
                version, _, variant = str(self._use[name].specifier).partition("+")
                left = [build for build in published if SpecifierSet(version).contains(build.version, prereleases=True)]
                left = [build for build in left if variant in ("", f"cu{cuda_of(build)}".replace(".", ""))]
                if published and not any(map(has_cuda, left)):
                    wanted = holder.name + str(self._use[name].specifier)
                    raise NoSolution(msg("your channels have no CUDA build of {package}", package=wanted))
                published = left
        return published

    def _owners_of_files(self, user: Framework, components: Collection[str]) -> list[str]:
        """Return the packages that should have put these components' files there, and so must be installed again."""
        lost = {library.name for library in user.libraries if library.component in components}
        owners = self._records.files.items()
        return [name for name, files in owners if any(file.rpartition("/")[2] in lost for file in files)]


def _decided(records: Records, use: Sequence[str]) -> dict[str, Requirement]:
    """Read the user's decisions, in which conda's names count as installed too."""
    environment = records.environment
    of_conda = (Distribution(canonicalize_name(name), "0", "", "") for name in records.packages)
    decided = read_decisions(use, replace(environment, distributions=(*environment.distributions, *of_conda)))
    return {name: Requirement(f"{name}=={version}") for name, version in decided.items()}


def _some_of_each(builds: Sequence[CondaPackage]) -> list[CondaPackage]:
    seen: Counter[str] = Counter()
    chosen = []
    for build in builds:
        seen[build.version] += 1
        if seen[build.version] <= (_MOST_OF_A_RELEASE if build.version == builds[0].version else 1):
            chosen.append(build)
    return chosen[:_MOST_BUILDS]


def _library_spec(user: Framework, component: str) -> str:
    if component == "cudnn":
        wanted = user.cudnn_wanted
        return f"cudnn>={short(wanted)},<{major(wanted) + 1}" if wanted else "cudnn"
    if major(user.cuda or "") < 12 and component != "nccl":
        return f"cudatoolkit={major(user.cuda or '')}"
    return _COMPONENTS.get(component, f"lib{component}")
