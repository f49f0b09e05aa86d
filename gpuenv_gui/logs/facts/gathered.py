"""Everything that a text says of its computer, with one value chosen for each fact."""

from gpuenv_gui.knowledge.cuda import cuda_of_driver, driver_floor
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.logs.excerpt import Excerpt
from gpuenv_gui.logs.facts import builds, gpus, packages, stack
from gpuenv_gui.logs.facts.claims import Claim, first, given
from gpuenv_gui.logs.facts.gpus import NamedGpu
from gpuenv_gui.logs.facts.systems import system_of
from gpuenv_gui.logs.libraries import Mention
from gpuenv_gui.logs.matching import Hit
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.versions import major, parts, release
from gpuenv_gui.packages.builds import builds_of, known_build
from gpuenv_gui.packages.entries import entry_of


class Known(Record, frozen=True):
    """Of a program that we ran ourselves. It overrules the text."""

    os: str | None = None
    gpu: str | None = None
    capability: str | None = None
    driver: str | None = None
    driver_cuda: str | None = None
    framework: str | None = None
    version: str | None = None
    cuda: str | None = None
    without_cuda: bool = False
    conditions: tuple[str, ...] = ()  # of signatures, that hold


class Facts(Record, frozen=True):
    """In each list, the first is the one to believe."""

    os: str | None
    gpus: list[NamedGpu]
    other_gpus: list[Claim]  # of other makers
    capabilities: list[Claim]
    drivers: list[Claim]
    driver_libraries: list[Claim]
    driver_cudas: list[Claim]
    toolkits: list[Claim]
    cudas_said: list[Claim]
    cudnns: list[Claim]
    cudnn_built_for: str | None
    pythons: list[Claim]
    prefixes: list[Claim]
    packages: dict[str, list[Claim]]
    requested: tuple[str, str | None] | None
    tools: set[str]
    libraries: list[Mention]
    framework: str | None
    versions: list[Claim]  # the framework's
    cuda: Claim | None  # that it was built for
    without_cuda: Claim | None
    architectures: tuple[str, ...]
    conditions: tuple[str, ...]  # that are known to hold

    @property
    def present_gpus(self) -> list[NamedGpu]:
        """Return each model once. What a program lists overrules what a person says."""
        trusted = [gpu for gpu in self.gpus if gpu.claim.shown] or self.gpus
        stated = value(self.capabilities)
        if stated and not any(gpu.capability == stated for gpu in trusted):
            unplaced = next((gpu.claim for gpu in trusted if gpu.capability is None), None)
            return [NamedGpu(unplaced or self.capabilities[0]._replace(value=f"GPU ({stated})"), stated)]
        by_capability = {gpu.capability: gpu for gpu in reversed(trusted) if not stated or gpu.capability == stated}
        return sorted(by_capability.values(), key=trusted.index)

    @property
    def capability(self) -> str | None:
        return next((gpu.capability for gpu in self.present_gpus if gpu.capability), None)

    @property
    def version(self) -> str | None:
        return value(self.versions)

    @property
    def installed_cuda(self) -> str | None:
        """Return the toolkit's CUDA, or else one that is named without saying which."""
        return value(self.toolkits) or value(self.cudas_said)

    @property
    def driver_cuda(self) -> str | None:
        """Return the driver's CUDA as reported, or else from the driver's number."""
        driver = value(self.drivers)
        if self.driver_cudas or driver is None:
            return value(self.driver_cudas)
        cuda = cuda_of_driver(driver)
        floor = cuda and driver_floor(cuda, "windows" if self.os == "windows" else "linux")
        if cuda and floor and major(cuda) < 11 and "." in driver and parts(driver) < parts(floor):
            earlier = [row["cuda"] for row in table("cuda") if release(row["cuda"]) < release(cuda)]
            return earlier[-1] if earlier else None  # an early release of its branch
        return cuda

    @property
    def cuda_in_use(self) -> str | None:
        """Return the build's CUDA, if the text or our tables settle it. Other programs use the toolkit's."""
        if self.cuda:
            return self.cuda.value
        name = self.framework or ""
        if entry_of(name).one_build_per_release and self.version and (build := known_build(name, self.version, None)):
            return build.cuda
        return None if builds_of(name) else self.installed_cuda

    def summary(self) -> dict[str, str]:
        named = [gpu for gpu in self.gpus if gpu.capability == self.capability] or self.gpus
        whole = [gpu.claim for gpu in named if not gpu.claim.value.endswith("...")]
        known = {
            "os": None if self.os == "macos" else self.os,
            "gpu": value(whole) or value([gpu.claim for gpu in named]) or value(self.other_gpus),
            "capability": self.capability,
            "driver": value(self.drivers),
            "driver_cuda": value(self.driver_cudas),
            "toolkit": value(self.toolkits),
            "framework": self.framework,
            "framework_version": self.version,
            "cuda": self.cuda.value if self.cuda else None,
            "cudnn": value(self.cudnns),
            "python_version": value(self.pythons),
            "environment": value(self.prefixes),
        }
        return {key: fact for key, fact in known.items() if fact}


def value(claims: list[Claim]) -> str | None:
    return claims[0].value if claims else None


def gather(excerpt: Excerpt, hits: list[Hit], libraries: list[Mention], known: Known) -> Facts:
    installed = packages.packages(excerpt)
    framework = known.framework or packages.main_framework(excerpt, installed, hits)
    own = {name: claims for name, claims in installed.items() if framework and packages.framework_of(name) == framework}
    # A framework's parts have versions of their own, but only they name the CUDA.
    has_parts = bool(entry_of(framework or "").parts)
    by_name = sorted(own, key=lambda name: (has_parts and name != framework, not name.endswith("-gpu")))
    claims = sorted((claim for name in by_name for claim in own[name]), key=lambda claim: not claim.shown)
    claims = given(known.version) or claims
    driver_cudas = given(known.driver_cuda) or stack.driver_cudas(excerpt)
    cuda = first(given(known.cuda)) or builds.build_cuda(excerpt, framework or "", claims, libraries)
    return Facts(
        os=known.os or system_of(excerpt, [hit.signature.os for hit in hits if hit.signature.os]),
        gpus=[NamedGpu(claim, known.capability) for claim in given(known.gpu)] or gpus.nvidia_gpus(excerpt),
        other_gpus=gpus.other_makers_gpus(excerpt),
        capabilities=given(known.capability) or gpus.capabilities(excerpt),
        drivers=given(known.driver) or stack.drivers(excerpt),
        driver_libraries=stack.driver_libraries(excerpt),
        driver_cudas=driver_cudas,
        toolkits=stack.toolkits(excerpt),
        cudas_said=stack.cudas_said(excerpt, driver_cudas),
        cudnns=stack.cudnns(excerpt),
        cudnn_built_for=stack.cudnn_built_for(excerpt),
        pythons=stack.pythons(excerpt),
        prefixes=stack.prefixes(excerpt),
        packages=installed,
        requested=packages.requested(excerpt),
        tools=packages.tools(excerpt) | {*filter(None, [known.framework])},
        libraries=libraries,
        framework=framework,
        versions=_fullest_first(claims),
        cuda=cuda,
        without_cuda=first(claims) if known.without_cuda else builds.without_cuda(excerpt, framework or "", own),
        architectures=gpus.built_architectures(excerpt),
        conditions=known.conditions,
    )


def _fullest_first(claims: list[Claim]) -> list[Claim]:
    """Put first the claim that says more of the same thing, as "2.1.2+cpu" does of "2.1"."""
    if not claims:
        return []
    same = [claim for claim in claims if claim.value.startswith(tuple(claims[0].value + mark for mark in ".+"))]
    return [*same[:1], *claims]
