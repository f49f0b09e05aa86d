"""Chooses the CUDA wheels for one framework, without breaking any other package."""

from collections.abc import Collection

from packaging.specifiers import SpecifierSet

from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.components import CudaWheel, are_twins, components, soname
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import Demand, can_agree, nvidia_demands
from gpuenv_gui.model.snapshot import Distribution, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.frameworks import cuda_wheels_of


class WheelChooser:
    """`wanted` are the framework's own requirements; `faulty` the components that findings name."""

    def __init__(self, subject: Subject, wanted: list[CudaWheel], faulty: Collection[str]) -> None:
        self._subject = subject
        self._environment = subject.environment
        self._wanted = wanted
        self._faulty = faulty
        self._demands = nvidia_demands(subject.environment)
        self._capabilities = subject.capabilities
        self._cudnn_ceiling = cudnn_ceiling(subject.capabilities)

    def choose(self) -> Proposal:
        kept = {wheel.component: self._installed(wheel) for wheel in self._wanted if self._stays(wheel)}
        requirements: list[str] = []
        clashes: list[tuple[Text, list[str]]] = []
        for wheel in self._wanted:
            if wheel.component in kept:
                continue
            if clash := self._clash(wheel):
                clashes.append(clash)
            else:
                requirements.append(wheel.package + str(self._specifier(wheel, kept)))
        if clashes:
            return Proposal(obstacles=(self._obstacle(clashes),))
        changed = [wheel for wheel in self._wanted if wheel.component not in kept]
        return Proposal(
            tuple(requirements),
            tuple(f"{package.name}=={package.version}" for package in kept.values() if package),
            reinstall=tuple(wheel.package for wheel in changed),
            retired=tuple(twin.name for wheel in changed for twin in self._twins(wheel)),
        )

    def _twins(self, wheel: CudaWheel) -> list[Distribution]:
        installed = self._environment.distributions
        return [
            package
            for package in installed
            if are_twins(wheel.package, package.name) and package.site == self._environment.site
        ]

    def _users(self, twin: Distribution) -> list[str]:
        """Return the packages that need this wheel, with the GPU packages that would use it without requiring it."""
        users = [demand.by for demand in self._others(twin.name) if not demand.by.startswith("nvidia-")]
        for other in self._environment.gpu_users:
            wheels = cuda_wheels_of(other, self._environment) if other is not self._subject.framework else []
            users += [other.distribution for wheel in wheels if wheel.package == twin.name]
        return users

    def _intrudes(self, wheel: CudaWheel, twin: Distribution) -> bool:
        """Tell whether the twin's files have taken the place of the framework's."""
        ours = self._installed(wheel)
        loaded = any(library.owner == twin.name for library in self._subject.framework.libraries)
        return loaded or bool(ours and (ours.overwritten_by or twin.overwritten_by or twin.damaged))

    def _installed(self, wheel: CudaWheel) -> Distribution | None:
        """Return the wheel if it is beside the framework, which does not look elsewhere on sys.path."""
        found = self._environment.distribution(wheel.package)
        return found if found and found.site == self._environment.site else None

    def _others(self, package: str) -> list[Demand]:
        """Return the demands of packages other than the framework and the wheels being chosen."""
        ours = {self._subject.framework.distribution, *(wheel.package for wheel in self._wanted)}
        return [demand for demand in self._demands.get(package, ()) if demand.by not in ours]

    def _stays(self, wheel: CudaWheel) -> bool:
        installed = self._installed(wheel)
        if installed is None or (installed.damaged and wheel.component in self._faulty):
            return False
        return self._serves(wheel, installed.version)

    def _serves(self, wheel: CudaWheel, version: str) -> bool:
        """Tell whether this version can stay.

        A newer release is never downgraded. An older one is upgraded unless another package holds it back.
        """
        if not self._works(wheel, version):
            return False
        if release(version) >= release(wheel.lowest):
            return True
        held_back = any(
            not SpecifierSet(demand.specifier).contains(wheel.lowest) for demand in self._others(wheel.package)
        )
        return held_back and not self._needed_by_newer(wheel)

    def _works(self, wheel: CudaWheel, version: str) -> bool:
        if (outgrown := self._outgrown(wheel)) and parts(version) <= parts(outgrown):
            return False
        if wheel.component == "cudnn":
            built_for = self._subject.framework.cudnn or wheel.lowest
            supported = all(cuda.cudnn_supports(version, capability) for capability in self._capabilities)
            refused = parts(version)[:3] == entry_of(self._subject.framework.name).refused_cudnn
            return supported and not refused and cuda.cudnn_satisfies(version, built_for)
        if wheel.component == "nvcc" and "nvcc" in self._faulty and release(version) < release(wheel.lowest):
            return False
        return major(version) == major(wheel.lowest)

    def _outgrown(self, wheel: CudaWheel) -> str | None:
        """Return the installed version, if it lacks functions that another library calls."""
        libraries = self._subject.framework.libraries
        return next(
            (library.version for library in libraries if library.lacks_symbols_for and library.owner == wheel.package),
            None,
        )

    def _needed_by_newer(self, wheel: CudaWheel) -> bool:
        """Tell whether a wheel that links to this one will be at the framework's own release or later."""
        return any(
            release(self._their_version(user) or user.lowest) >= release(user.lowest)
            for user in self._wanted
            if wheel.component in components()[user.component].needs
        )

    def _their_version(self, wheel: CudaWheel) -> str | None:
        """Return the version that another package pins."""
        specifiers = (
            specifier for demand in self._others(wheel.package) for specifier in SpecifierSet(demand.specifier)
        )
        # "==12.8.90.*" is a pin too, but "==12.*" is a range.
        pins = (specifier.version.removesuffix(".*") for specifier in specifiers if specifier.operator == "==")
        return next((version for version in pins if "." in version), None)

    def _specifier(self, wheel: CudaWheel, kept: dict[str, Distribution | None]) -> SpecifierSet:
        installed = self._installed(wheel)
        if installed and self._serves(wheel, installed.version):
            return SpecifierSet(f"=={installed.version}")  # damaged, so it is put back as it was
        theirs = SpecifierSet(",".join(demand.specifier for demand in self._others(wheel.package) if demand.specifier))
        if self._their_version(wheel):
            return theirs
        specifier = SpecifierSet(wheel.specifier)
        # A library needs dependencies that are no older than itself.
        newer_user = any(
            (stays := kept.get(user.component)) and release(stays.version) > release(user.lowest)
            for user in self._wanted
            if wheel.component in components()[user.component].needs
        )
        outgrown = self._outgrown(wheel)
        if newer_user or outgrown or not theirs.contains(wheel.lowest):
            specifier = SpecifierSet(f">={wheel.lowest},<{major(wheel.lowest) + 1}")
            specifier &= f">{outgrown}" if outgrown else ""
        elif any(need in kept for need in components()[wheel.component].needs):
            specifier = SpecifierSet(f"=={wheel.lowest}")
        if wheel.component == "cudnn" and self._cudnn_ceiling and not str(specifier).startswith("=="):
            specifier &= f"<{self._cudnn_ceiling}"
        return specifier & theirs

    def _clash(self, wheel: CudaWheel) -> tuple[Text, list[str]] | None:
        """Return why the wheel can't be put in, and the packages that stand in its way."""
        for twin in self._twins(wheel):
            if (users := self._users(twin)) or not self._intrudes(wheel, twin):
                return msg(
                    "{wanted} would overwrite the files of {installed}.", wanted=wheel.package, installed=twin.name
                ), users
        installed = self._installed(wheel)
        if installed and self._serves(wheel, installed.version):
            return None
        if not installed and (other := self._displaced(wheel)):
            why = msg("{other} would load {wanted} instead of its own.", other=other.title, wanted=wheel.package)
            return why, [other.distribution]
        pinned = self._their_version(wheel)
        usable = f">={wheel.lowest},<{major(wheel.lowest) + 1}"
        for demand in self._others(wheel.package):
            agrees = self._serves(wheel, pinned) if pinned else can_agree(demand.specifier, usable)
            if demand.specifier and not agrees:
                why = msg(
                    "{other} requires {theirs}, but {framework} asks for {ours}.",
                    other=demand.by,
                    theirs=wheel.package + demand.specifier,
                    framework=self._subject.framework.title,
                    ours=wheel.package + wheel.specifier,
                )
                return why, [demand.by]
        return None

    def _displaced(self, wheel: CudaWheel) -> Framework | None:
        """Return a framework for a later CUDA that would prefer this wheel's library to its own of that name."""
        ours = self._subject.framework.cuda or ""
        for other in self._environment.frameworks:
            entry = entry_of(other.name)
            at_risk = entry.prefers_older_wheels(other.cuda or "") and not entry.prefers_older_wheels(ours)
            if at_risk and any(
                library.name == soname(wheel.component, ours) and library.owner for library in other.libraries
            ):
                return other
        return None

    def _obstacle(self, clashes: list[tuple[Text, list[str]]]) -> Finding:
        seen = [why for why, _ in clashes]
        if others := ", ".join(sorted({name for _, names in clashes for name in names})):
            return different_files(self._subject, others, seen)
        title = msg("Packages for another CUDA release are in the way")
        advice = msg("No installed package requires them. If you do not use them, uninstall them and repair again.")
        return self._subject.finding("package-conflict", "cuda", title, advice, seen)


def cudnn_ceiling(capabilities: Collection[str]) -> str | None:
    """Return the first release of cuDNN that has dropped one of the GPUs."""
    releases = (first for first, _ in cuda.CUDNN_FLOORS)
    return next((first for first in releases if not all(cuda.cudnn_supports(first, gpu) for gpu in capabilities)), None)


def different_files(subject: Subject, others: str, seen: list[Text]) -> Finding:
    framework = subject.framework.title
    title = msg("{framework} and {others} need different CUDA files", framework=framework, others=others)
    advice = msg(
        "Repairing one would break the other. Give {framework} an environment of its own.", framework=framework
    )
    return subject.finding("package-conflict", "cuda", title, advice, seen)
