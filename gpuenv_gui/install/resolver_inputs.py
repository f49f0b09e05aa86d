"""Tells uv what is wanted, and what of the environment has to stay as it is."""

import re
import zipfile
from collections import defaultdict
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpuenv_gui.install.uv import CONSTRAINTS, EXCLUDES, LOCK, REQUIREMENTS
from gpuenv_gui.model.plan import Proposal
from gpuenv_gui.model.requirements import demands, is_met
from gpuenv_gui.model.snapshot import Environment

INSTALLED = "installed"  # the folder of stub wheels
_WHEEL = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# These bring other packages through their extras, so their real metadata is needed.
_ASKED_FOR_EXTRAS = r"cuda-toolkit|jax-cuda\d+-plugin"


def write_inputs(environment: Environment, proposal: Proposal, folder: Path, *, offline: bool) -> None:
    """Write uv's input files. When `offline`, a folder of wheels need not hold what is installed already."""
    versions = _versions(environment)
    pins = [f"{name}=={versions[name]}" for name in pinned_packages(environment, proposal)]
    files = {
        REQUIREMENTS: [*proposal.requirements],
        CONSTRAINTS: [*pins, *proposal.constraints],
        EXCLUDES: [*proposal.provided],
    }
    kept = {name: versions[name] for name in stubbed_packages(environment, proposal)}
    has_stubs = proposal.loosened or offline
    forced = _write_stub_wheels(environment, proposal, kept, folder / INSTALLED) if has_stubs else {}
    if proposal.loosened:
        # With all that stays as part of the request, no new version can break what one of those requires.
        files[REQUIREMENTS] += [forced.get(pin.partition("==")[0], pin) for pin in pins]
        kept |= {name: versions[name] for name in _needed_for_extras(proposal) if name in versions}
        # uv keeps the versions in its output file wherever it can.
        files[LOCK] = ['lock-version = "1.0"', 'created-by = "gpuenv"']
        files[LOCK] += [f'[[packages]]\nname = "{name}"\nversion = "{version}"' for name, version in kept.items()]
        if not kept:
            files[LOCK].append("packages = []")
    for file, lines in files.items():
        (folder / file).write_text("\n".join(lines), encoding="utf-8")


def pinned_packages(environment: Environment, proposal: Proposal) -> list[str]:
    """Return the installed packages that have to keep their versions."""
    asked = (canonicalize_name(Requirement(line).name) for line in proposal.requirements)
    free = {*asked, *proposal.loosened, *proposal.retired}
    return [name for name in _versions(environment) if name not in free]


def stubbed_packages(environment: Environment, proposal: Proposal) -> list[str]:
    """Return the installed packages for which uv needs no real wheel."""
    real = {*proposal.reinstall, *_needed_for_extras(proposal)}
    real |= {canonicalize_name(line.name) for line in map(Requirement, proposal.requirements) if line.extras}
    return [name for name in _versions(environment) if name not in real]


def _needed_for_extras(proposal: Proposal) -> list[str]:
    return [name for name in proposal.loosened if re.fullmatch(_ASKED_FOR_EXTRAS, name)]


def _versions(environment: Environment) -> dict[str, Version]:
    """Return the installed versions, without any package whose name or version no requirement could spell."""
    versions = {}
    for distribution in environment.distributions:
        try:
            if re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", distribution.name):
                versions[distribution.name] = Version(distribution.version)
        except InvalidVersion:
            continue
    return versions


def _write_stub_wheels(
    environment: Environment, proposal: Proposal, kept: dict[str, Version], folder: Path
) -> dict[str, str]:
    """Write a wheel of metadata alone for each kept package, so that one from conda, git or source counts too.

    Return a requirement by address for each that leaves something out, since uv prefers the index's compiled wheel.
    """
    requires: dict[str, set[str]] = defaultdict(set)
    abridged, forced = set(), {}
    for name, demanded in demands(environment).items():
        # A requirement that is broken already is not this repair's to fix, and a retired variant has a successor.
        stays = name in proposal.loosened or name not in proposal.retired
        for demand in demanded:
            if stays and is_met(Requirement(name + demand.specifier), environment):
                requires[demand.by].add(name + demand.specifier)
            else:
                abridged.add(demand.by)
    folder.mkdir()
    for name, version in kept.items():
        stem = f"{name.replace('-', '_')}-{version}"
        lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        lines += [f"Requires-Dist: {line}" for line in sorted(requires[name])]
        path = folder / f"{stem}-py3-none-any.whl"
        if name in abridged:
            forced[name] = f"{name} @ {path.as_uri()}"
        with zipfile.ZipFile(path, "w") as wheel:
            for file, text in {"METADATA": "\n".join(lines), "WHEEL": _WHEEL, "RECORD": ""}.items():
                wheel.writestr(f"{stem}.dist-info/{file}", text)
    return forced
