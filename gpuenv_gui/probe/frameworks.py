"""The frameworks of one environment: which are there, and what each was built for and will load."""

import os
import re
from pathlib import Path

from msgspec.structs import replace

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, read_text
from gpuenv_gui.knowledge.components import soname
from gpuenv_gui.loader.elf import DamagedElf, read_elf
from gpuenv_gui.loader.pe import read_pe
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework
from gpuenv_gui.model.text import msg
from gpuenv_gui.packages.frameworks import DISTRIBUTIONS, with_known_versions
from gpuenv_gui.probe import cupy, jax, onnxruntime, paddle, tensorflow, torch
from gpuenv_gui.probe.dlls import frameworks as dlls
from gpuenv_gui.probe.packages import has_size, modified, recorded_files
from gpuenv_gui.probe.rivals import with_hooks

_READERS = {
    "tensorflow": (tensorflow.read_build, tensorflow.resolve),
    "torch": (torch.read_build, torch.resolve),
    "jax": (jax.read_build, jax.resolve),
    "onnxruntime": (onnxruntime.read_build, onnxruntime.resolve),
    "cupy": (cupy.read_build, cupy.resolve),
    "paddle": (paddle.read_build, paddle.resolve),
}
_BINARY = r"\.(so[\d.]*|pyd|dll)"
_ESSENTIAL = (f"{_BINARY},", r"\n\w+/__init__\.py,")
# People delete these to save space.
_OPTIONAL = re.compile(r"tensorrt|test|^\.\.|\binclude\b")


def probe_frameworks(host: Host, environment: Environment) -> tuple[Framework, ...]:
    found = []
    for name, pattern in DISTRIBUTIONS.items():
        if variants := [
            distribution for distribution in environment.distributions if re.fullmatch(pattern, distribution.name)
        ]:
            found.append(_examined(host, environment, _installed(name, variants)))
    return tuple(found)


def _installed(name: str, variants: list[Distribution]) -> Framework:
    """Variants such as tensorflow and tensorflow-cpu own the same files, and one has written over the others."""
    standings = {variant.name: _standing(variant) for variant in variants} if len(variants) > 1 else {}
    chosen = max(variants, key=lambda each: standings.get(each.name, ()))
    # One with no binaries only pulls another in, as tensorflow does on Windows.
    overwritten = [
        variant.name
        for variant in variants
        if variant is not chosen and variant.site == chosen.site and standings[variant.name][0]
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


def _standing(variant: Distribution) -> tuple[bool, bool, float]:
    """Whether it has binaries, whether they are as it recorded them, and when it was installed."""
    info = Path(variant.site, variant.info)
    binaries = [(path, size) for path, size in recorded_files(info, _BINARY) if re.search(f"{_BINARY}$", path)]
    return bool(binaries), all(has_size(*binary) for binary in binaries), modified(info)


def _examined(host: Host, environment: Environment, framework: Framework) -> Framework:
    if not disk.isdir(os.path.join(framework.site, framework.name)) and _is_editable(environment, framework):
        return replace(framework, not_checked=msg("it is installed from a source folder"))
    read_build, resolve = _READERS[framework.name]
    try:
        framework = read_build(framework, environment)
        if not framework.cuda_build:
            return framework
        framework = with_known_versions(framework)
        _require_whole(environment, framework)
        if host.system == "other":
            return replace(framework, not_checked=msg("library loading is followed on Linux and Windows only"))
        if framework.cuda is None:
            return replace(framework, not_checked=msg("its files do not say which CUDA it was built for"))
        # torch names its libraries in its binaries. The others' are known only from our table.
        if framework.name != "torch" and soname("cudart", framework.cuda) is None:
            return replace(framework, not_checked=msg("this release is newer than our tables"))
        return with_hooks(host, environment, framework, dlls.resolve if host.system == "windows" else resolve)
    except (OSError, DamagedElf) as error:
        path = getattr(error, "filename", None) or error.args[0]
        return replace(framework, damage=msg("{path} is missing, unreadable or cut short.", path=path))


def _require_whole(environment: Environment, framework: Framework) -> None:
    """A binary that is only smaller than recorded may have been stripped, so its own headers decide."""
    names = [framework.distribution, *(companion.name for companion in framework.companions if framework.name == "jax")]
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
