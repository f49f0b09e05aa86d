"""Which of a publisher's wheels fit a Python, a framework, its CUDA and C++ ABI, a system and its GPUs."""

import re
from collections.abc import Iterable
from functools import lru_cache

from packaging import tags
from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import InvalidVersion, Version

from gpuenv_gui.knowledge import cuda as cudas
from gpuenv_gui.knowledge.publishers import Publisher
from gpuenv_gui.knowledge.tables import within
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.plan import Wheel
from gpuenv_gui.model.prebuilt import Prebuilt, WheelNeeds
from gpuenv_gui.model.versions import major, parts, release, short
from gpuenv_gui.packages.catalogue import EXTENDED_FRAMEWORK
from gpuenv_gui.packages.entries import entry_of
from gpuenv_gui.packages.fit import capabilities, driver_cuda, driver_knows

# As in cu12torch2.9cxx11abitrue, cu.12.8.torch.2.11, cu124torch2.5 and cu128torch2.9.0andhigher.post4.
_LABEL = re.compile(
    r"cu\.?(?P<major>1\d)\.?(?P<minor>\d)?\.?torch\.?(?P<framework>\d\.\d{1,2}(?:\.\d{1,2})?)(?P<later>andhigher)?"
    r"(?:\.?cxx11abi\.?(?P<abi>true|false))?(?:\.post\d+)?"
)
_OLD_MANYLINUX = {5: "manylinux1", 12: "manylinux2010", 17: "manylinux2014"}
_USUAL_GLIBC = "2.28"


def addresses(publisher: Publisher, name: str, needs: WheelNeeds) -> dict[str, str]:
    """Return the publisher's lists that could hold a fitting wheel, each with the CUDA that it is for."""
    if publisher.tied_by and not (needs.framework and needs.cuda):
        return {}
    wanted = [cuda for cuda in publisher.cudas if _runs(publisher, cuda, needs)] if publisher.cudas else [needs.cuda]
    series = short(needs.framework or "")
    return {
        publisher.address.format(name=name, series=series, variant="cu" + short(cuda).replace(".", "")): cuda
        for cuda in wanted
        if cuda
    }


def fitting(
    publisher: Publisher, requirement: Requirement, files: Iterable[Wheel], cuda: str, needs: WheelNeeds
) -> list[Prebuilt]:
    """Return those of the files that fit. `cuda` is their list's, and counts unless a label says otherwise."""
    name, found = canonicalize_name(requirement.name), []
    accepted = accepted_tags(needs.target, publisher.glibc)
    for file in files:
        try:
            named, version, _, its_tags = parse_wheel_filename(file.filename)
        except (InvalidWheelFilename, InvalidVersion):
            continue
        if named != name or accepted.isdisjoint(its_tags) or not within(version.public, publisher.versions):
            continue
        if not requirement.specifier.contains(version, prereleases=bool(requirement.specifier.prereleases)):
            continue
        built_for = _labelled_cuda(version, needs) if publisher.tied_by == "label" else cuda
        if publisher.tied_by not in ("", "label") and not _has_abi(None, needs):
            continue
        if built_for and _runs(publisher, built_for, needs):
            wheel = Wheel(name, str(version), file.url, file.filename, file.sha256, file.size)
            found.append(Prebuilt(wheel, publisher.name, built_for, publisher.is_third_party))
    return found


def merit(prebuilt: Prebuilt, needs: WheelNeeds) -> tuple[object, ...]:
    """Rank a fitting wheel: first by sharing the environment's CUDA libraries, then by its release."""
    version, cuda = Version(prebuilt.wheel.version), release(prebuilt.cuda)
    label = _LABEL.fullmatch(version.local or "")
    at_hand = needs.cuda or driver_cuda(needs.machine)
    is_known = not at_hand or cuda <= release(at_hand)
    return (
        not needs.cuda or cuda[0] == major(needs.cuda),
        Version(version.public),
        is_known,
        cuda if is_known else tuple(-number for number in cuda),
        parts(label["framework"]) == parts(needs.framework or "") if label else False,
        version,
        "manylinux" in prebuilt.wheel.filename,
    )


def accepts_framework(requires: Iterable[str], needs: WheelNeeds) -> bool:
    """Tell whether a wheel's requirements name the framework, and allow this release of it."""
    limits = [line.specifier for line in map(Requirement, requires) if line.name == EXTENDED_FRAMEWORK]
    version = (needs.framework or "").partition("+")[0]
    return any(limits) and all(limit.contains(version, prereleases=True) for limit in limits)


def _labelled_cuda(version: Version, needs: WheelNeeds) -> str | None:
    """Return the CUDA that the version's label names, if that label fits the framework."""
    label = _LABEL.fullmatch(version.local or "")
    if not (label and needs.framework and needs.cuda):
        return None
    theirs, ours = release(label["framework"]), release(needs.framework)
    if not (ours >= theirs if label["later"] else ours == theirs) or int(label["major"]) != major(needs.cuda):
        return None
    if not _has_abi(label["abi"] == "true" if label["abi"] else None, needs):
        return None
    cuda = ".".join(filter(None, (label["major"], label["minor"])))
    return cuda if release(cuda) <= release(needs.cuda) or driver_knows(cuda, needs.machine) else None


def _has_abi(labelled: bool | None, needs: WheelNeeds) -> bool:
    """Compare the C++ ABIs. A wheel that does not say was built against the framework maker's own build."""
    if needs.target.system == "windows":
        return True
    usual = entry_of(EXTENDED_FRAMEWORK).has_cxx11_abi(needs.framework or "", needs.cuda or "")
    return (usual if labelled is None else labelled) == (usual if needs.cxx11_abi is None else needs.cxx11_abi)


def _runs(publisher: Publisher, cuda: str, needs: WheelNeeds) -> bool:
    """Tell whether the driver runs a wheel for this CUDA, and whether the wheel has code for the newest GPU."""
    machine, reported = needs.machine, driver_cuda(needs.machine)
    if publisher.cudas and reported and not cudas.driver_runs(cuda, reported, machine.driver.version, machine.os):
        return False
    # A label with a major release alone does not tell the compiler, so the table's list stands as it is.
    targets = [
        target
        for target in publisher.architectures
        if "." not in cuda or cudas.compiler_targets(cuda, re.sub(r"\D+(\d+)(\d)", r"\1.\2", target))
    ]
    for capability in capabilities(machine)[:1]:
        fit = cudas.code_fit(targets, capability, cuda) if targets else cudas.release_fit(cuda, capability)
        return fit == "native" or (fit == "ptx-only" and bool(targets) and driver_knows(cuda, machine))
    return True


@lru_cache
def accepted_tags(target: Target, glibc_of_untagged: str) -> frozenset[tags.Tag]:
    platforms = ["win_amd64"]
    if target.system == "linux":
        newest = release(target.glibc or _USUAL_GLIBC)
        names = [f"manylinux_2_{minor}" for minor in range(5, newest[1] + 1)]
        names += [name for minor, name in _OLD_MANYLINUX.items() if minor <= newest[1]]
        names += ["linux"] if not target.glibc or newest >= release(glibc_of_untagged) else []
        platforms = [f"{name}_{target.processor}" for name in names]
    python = release(target.python_version)
    interpreter = "cp{}{}".format(*python)
    abi = interpreter + "m" * (python < (3, 8))
    return frozenset(
        (*tags.cpython_tags(python, [abi], platforms), *tags.compatible_tags(python, interpreter, platforms))
    )
