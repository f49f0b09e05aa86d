"""Which of a conda package's builds suit the machine, and in which order to try them."""

import re
from collections.abc import Iterable, Sequence

from gpuenv_gui.knowledge import cuda
from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.conda import CondaPackage
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import major, parts, release, short
from gpuenv_gui.packages.fit import capabilities, code_fit, driver_cuda, driver_knows
from gpuenv_gui.plan.replacement import needs_another_build

_STATES_CUDA = ("cuda-version", "cudatoolkit", "pytorch-cuda", "cuda-cudart")
_HASH_AND_NUMBER = re.compile(r"h[0-9a-f]{7}_\d+")


def lacks_conda_build(environment: Environment, findings: Sequence[Finding]) -> bool:
    """Tell whether one of conda's packages has to become another build."""
    own = (finding for finding in findings if finding.python == environment.python)
    faulty = {finding.framework for finding in own if needs_another_build(finding)}
    installed = (environment.distribution(user.distribution) for user in environment.gpu_users if user.name in faulty)
    return environment.kind == "conda" and any(package and package.from_conda for package in installed)


def cuda_of(package: CondaPackage) -> str | None:
    """Return the CUDA that a build is for: as in cuda126_mkl or py3.11_cuda12.1, or else the least that it requires."""
    if named := re.search(r"cuda_?(\d\d?)\.?(\d)(?!\d)", package.build):
        return f"{named[1]}.{named[2]}"
    for line in package.depends:
        name, _, limit = line.partition(" ")
        if name in _STATES_CUDA and (lowest := re.match(r"(?:>=|==?)?(\d[\d.]*)", limit)):
            return short(lowest[1])
    return None


def has_cuda(package: CondaPackage) -> bool:
    if "cpu" in package.build:
        return False
    return bool(re.search("cuda|gpu", package.build) or {"__cuda", *_STATES_CUDA} & set(package.dependencies))


def spec_for(package: CondaPackage) -> str:
    """Return a spec for this kind of build, which leaves the choice among its rebuilds to the solver."""
    return f"{package.name}={package.version}={_HASH_AND_NUMBER.sub('*', package.build)}"


def cuda_range(machine: Machine) -> str | None:
    """Return the spec of the CUDA releases that the driver knows and that can compile for the GPU."""
    fitting = [
        row["cuda"]
        for row in table("cuda")
        if driver_knows(row["cuda"], machine)
        and all(cuda.compiler_targets(row["cuda"], gpu) for gpu in capabilities(machine)[:1])
    ]
    return f"cuda-version>={fitting[0]},<={fitting[-1]}" if fitting else None


class Builds:
    """The builds of the conda package that holds a GPU package's code."""

    def __init__(
        self, machine: Machine, environment: Environment, user: Framework, installed: CondaPackage, codes: Iterable[str]
    ) -> None:
        self._machine, self._user, self._installed, self._codes = machine, user, installed, set(codes)
        self._python = short(environment.python_version or "")
        self._others = {major(other.cuda) for other in environment.gpu_users if other.cuda and other is not user}

    def fitting(self, published: Iterable[CondaPackage]) -> list[CondaPackage]:
        """Return one build of each kind that should work here, with the least change first."""
        builds = [build for build in published if self._suits_python(build) and self._runs(build)]
        return list({spec_for(build): build for build in sorted(builds, key=self._distance)}.values())

    def why_none(self, published: Sequence[CondaPackage]) -> Text:
        """Say, as a clause, why no build is `fitting`."""
        name, with_cuda = self._installed.name, list(filter(has_cuda, published))
        if not with_cuda:
            return msg("your channels have no CUDA build of {package}", package=name)
        for_python = list(filter(self._suits_python, with_cuda))
        if not for_python:
            return msg(
                "your channels have no CUDA build of {package} for Python {python}", package=name, python=self._python
            )
        return msg(
            "your channels' other builds of {package} are for CUDA {releases}, and none suits both the {gpu} and a "
            "driver for CUDA {driver}",
            package=name,
            releases=", ".join(sorted(set(filter(None, map(cuda_of, for_python))), key=release)) or "?",
            gpu=self._machine.gpus[0].name,
            driver=driver_cuda(self._machine) or "?",
        )

    def _suits_python(self, build: CondaPackage) -> bool:
        named = re.search(r"py(\d)\.?(\d\d?)(?!\d)", build.build)
        return not named or f"{named[1]}.{named[2]}" == self._python

    def _runs(self, build: CondaPackage) -> bool:
        machine, built_for, reported = self._machine, cuda_of(build), driver_cuda(self._machine)
        if not has_cuda(build) or spec_for(build) == spec_for(self._installed) or not self._moves_on(build):
            return False
        if built_for is None:
            return True
        if reported and not cuda.driver_runs(built_for, reported, machine.driver.version, machine.os):
            return False
        return all(self._has_code(build, gpu) for gpu in capabilities(machine)[:1])

    def _moves_on(self, build: CondaPackage) -> bool:
        """Tell whether it can have code for a GPU that the installed build lacks, which no index states."""
        theirs = (parts(build.version), release(cuda_of(build) or ""))
        ours = (parts(self._installed.version), release(cuda_of(self._installed) or ""))
        if "gpu-too-new" in self._codes:
            return theirs[0] > ours[0] or theirs[1] > ours[1]
        return "gpu-too-old" not in self._codes or theirs[0] < ours[0] or theirs[1] < ours[1]

    def _has_code(self, build: CondaPackage, capability: str) -> bool:
        built_for = cuda_of(build)
        return not built_for or code_fit(self._user.name, build.version, built_for, (), capability) == "native"

    def _distance(self, build: CondaPackage) -> tuple[object, ...]:
        version, installed, built_for = parts(build.version), parts(self._installed.version), cuda_of(build) or ""
        known = driver_knows(built_for, self._machine)
        shared_words = set(build.build.split("_")) & set(self._installed.build.split("_"))
        return (
            version != installed,
            version[:2] != installed[:2],
            version < installed,
            version if version > installed else tuple(-number for number in version),
            -sum(self._has_code(build, gpu) for gpu in capabilities(self._machine)),
            bool(self._others) and major(built_for) not in self._others,
            not known,
            -len([word for word in shared_words if word.isalpha()]),  # such as mkl, which decides NumPy's BLAS too
            tuple(-number for number in release(built_for)) if known else release(built_for),
            -build.build_number,
        )
