"""The frameworks of one environment: which are there, and what each was built for and will load."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.knowledge.components import soname
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.elf import read_elf
from gpuenv_gui.loader.pe import read_pe
from gpuenv_gui.model.snapshot import Companion, Distribution, Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.entries import entries
from gpuenv_gui.packages.frameworks import with_known_versions
from gpuenv_gui.probe.conflicting_copies import resolve_with_hooks
from gpuenv_gui.probe.package_probe import probe_of
from gpuenv_gui.probe.packages import has_size, modified, recorded_files

_BINARY = r"\.(so[\d.]*|pyd|dll)"
_ESSENTIAL = (f"{_BINARY},", r"\n\w+/__init__\.py,")
# People delete these to save space.
_OPTIONAL = re.compile(r"tensorrt|test|^\.\.|\binclude\b")


def probe_frameworks(host: Host, environment: Environment) -> tuple[Framework, ...]:
    found = []
    for entry in entries():
        installed = environment.distributions
        if variants := [package for package in installed if re.fullmatch(entry.distributions, package.name)]:
            found.append(_examine(host, environment, _installed_variant(entry.name, variants)))
    return tuple(found)


def _installed_variant(name: str, variants: list[Distribution]) -> Framework:
    """Return the variant that wrote the files. Those for the CPU and the GPU own the same ones."""
    ranks = {variant.name: _rank(variant) for variant in variants} if len(variants) > 1 else {}
    chosen = max(variants, key=lambda variant: ranks.get(variant.name, ()))
    # One with no binaries only pulls another in.
    overwritten = [
        variant.name
        for variant in variants
        if variant is not chosen and variant.site == chosen.site and ranks[variant.name][0]
    ]
    tags = re.findall(r"^Tag: cp(\d)(\d+)-cp", read_text(Path(chosen.site, chosen.info, "WHEEL")) or "", re.MULTILINE)
    return Framework(
        name,
        chosen.version,
        chosen.name,
        chosen.site,
        overwritten=tuple(overwritten),
        built_for_python=".".join(tags[0]) if len(set(tags)) == 1 else None,
    )


def _rank(variant: Distribution) -> tuple[bool, bool, float]:
    """Return whether it has binaries, whether they are as it recorded them, and when it was installed."""
    info = Path(variant.site, variant.info)
    binaries = [(path, size) for path, size in recorded_files(info, _BINARY) if re.search(f"{_BINARY}$", path)]
    return bool(binaries), all(has_size(*binary) for binary in binaries), modified(info)


def _examine(host: Host, environment: Environment, framework: Framework) -> Framework:
    if not disk.isdir(os.path.join(framework.site, framework.name)) and _is_editable(environment, framework):
        return replace(framework, not_checked=msg("it is installed from a source folder"))
    probe = probe_of(framework.name)
    try:
        framework = probe.read_build(framework, environment)
        if not framework.cuda_build:
            return framework
        framework = with_known_versions(framework)
        _require_whole(environment, framework, *(framework.companions if probe.needs_companions else ()))
        if host.system == "other":
            return replace(framework, not_checked=msg("library loading is followed on Linux and Windows only"))
        if framework.cuda is None:
            return replace(framework, not_checked=msg("its files do not say which CUDA it was built for"))
        if not probe.links_to_cuda and soname("cudart", framework.cuda) is None:
            return replace(framework, not_checked=msg("this release is newer than our tables"))
        return resolve_with_hooks(host, environment, framework, probe.resolve)
    except (OSError, DamagedBinary) as error:
        path = getattr(error, "filename", None) or error.args[0]
        return replace(framework, damage=msg("{path} is missing, unreadable or cut short.", path=path))


def _require_whole(environment: Environment, framework: Framework, *parts: Companion) -> None:
    """Raise for a file that is missing or cut short. A smaller binary may have been stripped, so its headers decide."""
    names = [framework.distribution, *(part.name for part in parts)]
    for distribution in filter(None, map(environment.distribution, names)):
        for path, size in recorded_files(Path(distribution.site, distribution.info), *_ESSENTIAL):
            if _OPTIONAL.search(os.path.relpath(path, distribution.site)):
                continue
            # conda's recipes move DLLs to Library\bin after pip has recorded them.
            if distribution.from_conda and path.endswith(".dll") and not disk.isfile(path):
                continue
            if disk.getsize(path) < (size or 0) and not path.endswith(".py"):
                (read_pe if path.endswith((".dll", ".pyd")) else read_elf)(path)


def _is_editable(environment: Environment, framework: Framework) -> bool:
    distribution = environment.distribution(framework.distribution)
    return bool(distribution and disk.isfile(os.path.join(distribution.site, distribution.info, "direct_url.json")))
