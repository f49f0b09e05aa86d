"""Chooses a project's extras and groups: those asked for, its default ones, and the one that is meant for this GPU."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import some_of
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.model.versions import parts
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.packages.fit import fitting_builds
from gpuenv_gui.packages.makers import OWN_PACKAGES, is_makers_index
from gpuenv_gui.probe.project_files.manifest import MOST_PARTS, Dependency, Manifest, names, too_many_parts

Part = tuple[str, str]  # "extra" or "group", and its name
_FOR_NVIDIA = re.compile(r"(?:^|-)(?:gpu|nvidia|cuda|cu(?=\d))-?(\d[\d-]*)?x?$")
_FOR_OTHER_HARDWARE = re.compile(r"(^|-)(cpu|rocm[\d-]*|amd|xpu|intel|mps|metal|mac(os)?|tpu|npu|dml|directml)(-|$)")


@dataclass
class Selection:
    parts: list[Part]
    asked: list[Part]  # those that the project's own tool has to be told of
    explanations: list[Text] = field(default_factory=list)

    def of_kind(self, kind: str) -> list[str]:
        return [name for its_kind, name in self.parts if its_kind == kind]


def select(manifest: Manifest, extras: Sequence[str], groups: Sequence[str], machine: Machine | None) -> Selection:
    offered = [*(("extra", name) for name in manifest.extras), *(("group", name) for name in manifest.groups)]
    if len(offered) > MOST_PARTS:
        raise too_many_parts(manifest.path)
    asked = [
        (kind, name)
        for kind, typed in (("extra", extras), ("group", groups))
        for name in names(",".join(typed).split(","))
    ]
    for part in asked:
        if part not in offered:
            text = msg("{path} does not offer {option}.", path=manifest.path, option=options([part]))
            raise BadInput(msg("{first} {second}", first=text, second=_offer(offered)) if offered else text)
    if clash := _clash(manifest, asked):
        raise BadInput(
            msg("{path} does not allow these together: {options}", path=manifest.path, options=options(clash))
        )
    explanations = []
    if chosen := _for_the_gpu(manifest, offered, asked, machine):
        asked.append(chosen)
        explanations.append(msg("{option} is taken, as the project's choice for this GPU.", option=options([chosen])))
    defaults = [("group", name) for name in manifest.default_groups if not _clash(manifest, [*asked, ("group", name)])]
    selected = list(dict.fromkeys([*asked, *defaults]))
    if named := [part for part in selected if part != chosen]:
        explanations.append(msg("The plan includes: {options}", options=options(named)))
    reached = _reached(manifest, selected)
    if others := [part for part in offered if part not in reached and not _clash(manifest, [*selected, part])]:
        explanations.append(_offer(others))
    return Selection(selected, asked, explanations)


def options(chosen: Sequence[Part]) -> str:
    return " ".join(f"--{kind} {name}" for kind, name in chosen)


def framework_named(package: str) -> str | None:
    return next((entry.name for entry in entries() if re.fullmatch(entry.distributions, package)), None)


def is_frameworks_index(dependency: Dependency) -> bool:
    """Tell whether its index only selects a framework's build, which is chosen for the GPU instead."""
    is_own = any(dependency.name in packages for packages in OWN_PACKAGES.values()) or framework_named(dependency.name)
    return is_makers_index(dependency.index) and bool(is_own or dependency.index.startswith(tuple(OWN_PACKAGES)))


def variant_in(text: str) -> str | None:
    """Return the CUDA build that an address or a version names."""
    return found[1] if (found := re.search(r"(?:/|\+|%2B)(cu\d{2,3})(?!\d)", text)) else None


def _offer(offered: Sequence[Part]) -> Text:
    return msg("It also offers: {options}", options=some_of([options([part]) for part in offered]))


def _listed(manifest: Manifest, part: Part) -> list[Dependency]:
    return (manifest.extras if part[0] == "extra" else manifest.groups).get(part[1], [])


def _reached(manifest: Manifest, chosen: Sequence[Part]) -> list[Part]:
    """Return these parts, and the extras that they ask of the project itself."""
    found, seen = list(chosen), set(chosen)
    for part in found:
        own = (item for item in _listed(manifest, part) if item.name == manifest.name)
        found += (more := sorted({("extra", name) for item in own for name in item.extras} - seen))
        seen.update(more)
    return found


def _clash(manifest: Manifest, chosen: Sequence[Part]) -> list[Part]:
    reached = set(_reached(manifest, chosen))
    return next((sorted(conflict & reached) for conflict in manifest.conflicts if len(conflict & reached) > 1), [])


def _for_the_gpu(manifest: Manifest, offered: list[Part], asked: list[Part], machine: Machine | None) -> Part | None:
    """Return the part that selects a framework's CUDA build, unless the user has chosen the hardware."""

    def frameworks(part: Part) -> list[Dependency]:
        listed = (item for reached in _reached(manifest, [part]) for item in _listed(manifest, reached))
        return [item for item in listed if framework_named(item.name)]

    def is_for_nvidia(part: Part) -> bool:
        if _FOR_OTHER_HARDWARE.search(part[1]):
            return False
        if any(part in conflict for conflict in manifest.conflicts):
            return bool(_FOR_NVIDIA.search(part[1])) or any(variant_in(item.index) for item in frameworks(part))
        return bool(_FOR_NVIDIA.match(part[1]) and frameworks(part))

    if any(is_for_nvidia(part) or _FOR_OTHER_HARDWARE.search(part[1]) for part in _reached(manifest, asked)):
        return None
    candidates = [part for part in offered if is_for_nvidia(part) and not _clash(manifest, [*asked, part])]
    defaults = [("group", name) for name in manifest.default_groups]

    def merit(part: Part) -> tuple[object, ...]:
        cuda = _cuda_of(part[1], frameworks(part))
        fits = [_fit(framework, cuda, machine) for framework in frameworks(part)] if machine else []
        closeness, rank = min(fits, default=(0, 0))
        return closeness, part in defaults, rank, cuda, -len(part[1])

    return max(candidates, key=merit, default=None)


def _cuda_of(name: str, frameworks: list[Dependency]) -> tuple[int, ...]:
    """Return as much of its CUDA release as a part's sources or its name tell."""
    variants = (variant_in(item.index + item.url + item.specifier) for item in frameworks)
    named = _FOR_NVIDIA.search(name)
    digits = re.sub(r"\D", "", next(filter(None, variants), None) or (named and named[1]) or "")
    major = 2 if digits.startswith("1") else 1
    return tuple(int(number) for number in (digits[:major], digits[major:]) if number)


def _fit(framework: Dependency, cuda: tuple[int, ...], machine: Machine) -> tuple[int, int]:
    """Return how closely a build that runs here matches (the very CUDA, its major release, or any), and its rank."""
    allowed = SpecifierSet(re.sub(r"\+[\w.]+", "", framework.specifier))
    builds = fitting_builds(machine, None, framework_named(framework.name) or "")
    fitting = [parts(build.cuda) for build in builds if allowed.contains(build.version)]
    for closeness, wanted in ((3, cuda), (2, cuda[:1]), (1, ())):
        if ranks := [rank for rank, other in enumerate(fitting) if other[: len(wanted)] == wanted]:
            return closeness, -ranks[0]
    return 0, 0
