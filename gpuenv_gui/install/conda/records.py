"""Reads what conda has recorded in an environment: its packages, their files, and what the user asked for."""

import ast
import contextlib
import json
import os
import re
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from packaging.utils import canonicalize_name

from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.safe_reads import children, read_text
from gpuenv_gui.model.conda import CondaPackage
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg

META = "conda-meta"
_PYTHON_RECORD = re.compile(r"site-packages/(([^/-]+)(?:-[^/]*)?\.(?:dist|egg)-info)(?:/|$)")


class Records:
    """Packages are keyed by conda's names, and `distributions` are named as pip does: torch is pytorch there."""

    def __init__(self, environment: Environment) -> None:
        self.environment, self.prefix = environment, Path(environment.prefix)
        self.packages: dict[str, CondaPackage] = {}
        self.files: dict[str, list[str]] = {}  # relative to the prefix, with forward slashes
        self.paths: dict[str, Path] = {}
        for path in record_files(self.prefix):
            package, files = _read(path)
            self.packages[package.name], self.paths[package.name] = package, path
            self.files.setdefault(package.name, []).extend(files)  # an interrupted conda can leave two records

    @cached_property
    def infos(self) -> dict[str, dict[str, str]]:
        """Return the distribution of each .dist-info or .egg-info, for each package that has any."""
        found: dict[str, dict[str, str]] = {}
        for name, files in self.files.items():
            for file in files:
                if "-info" in file and (match := _PYTHON_RECORD.search(file)):
                    found.setdefault(name, {})[match[1]] = canonicalize_name(match[2])
        return found

    @cached_property
    def distributions(self) -> dict[str, str]:
        """Return the package of each distribution that is still as conda installed it."""
        owners = {info: name for name, infos in self.infos.items() for info in infos}
        own = (item for item in self.environment.distributions if item.site == self.environment.site)
        return {item.name: owners[item.info] for item in own if item.info in owners}

    def affected_by(self, changed: Collection[str]) -> set[str]:
        """Return the distributions in these packages, and in all that depend on them by conda's records."""
        names = set(changed)
        while more := {name for name, item in self.packages.items() if names.intersection(item.dependencies)} - names:
            names |= more
        found = {distribution for name in names for distribution in self.infos.get(name, {}).values()}
        found |= set(map(canonicalize_name, changed))
        return set(filter(self.environment.distribution, found))

    def owner_of(self, path: str) -> str | None:
        with contextlib.suppress(ValueError):
            relative = Path(path).relative_to(self.prefix).as_posix()
            return next((name for name, files in self.files.items() if relative in files), None)
        return None

    @cached_property
    def history(self) -> str:
        return read_text(self.prefix / META / "history") or ""

    @cached_property
    def requested(self) -> set[str]:
        """Return the installed packages that the user has asked for by name."""
        names: set[str] = set()
        for verb, listed in re.findall(r"^# (create|install|update|remove) specs: (\[.*\])", self.history, re.M):
            with contextlib.suppress(ValueError, SyntaxError):
                named = set(map(name_in, map(str, ast.literal_eval(listed))))
                names = names - named if verb == "remove" else names | named
        return names & self.packages.keys()

    def channels(self, first: Iterable[str]) -> list[str]:
        """Return the channels that the packages came from: those of `first`, and then by how many each has."""
        counted = Counter(map(channel_of, self.packages.values()))
        leading = (channel_of(self.packages[name]) for name in first if name in self.packages)
        channels = filter(None, dict.fromkeys([*leading, *(channel for channel, _ in counted.most_common())]))
        # A package may have been installed from a file, or from a folder that is gone.
        return [name for name in channels if not name.startswith("file:") or _is_channel(Path(local_path(name) or ""))]


def record_files(prefix: Path) -> list[Path]:
    return sorted(path for path in children(prefix / META) if path.suffix == ".json")


def name_in(spec: str) -> str:
    return re.split(r"[\s=<>!~\[]", spec.strip().rpartition("::")[2])[0].lower()


def channel_of(package: CondaPackage) -> str | None:
    """Return the channel by its name where it has one, so that a mirror in the user's .condarc counts."""
    address = urlsplit(package.url or "")
    if not address.scheme or address.path.count("/") < 2:
        return None
    path = re.sub(r"^/t/[^/]+", "", address.path).rsplit("/", 2)[0]  # without a token, which conda adds itself
    if address.hostname == "conda.anaconda.org":
        return path.strip("/")
    if address.hostname == "repo.anaconda.com":
        return "defaults"
    return f"{address.scheme}://{address.netloc.rpartition('@')[2]}{path}"


def _is_channel(folder: Path) -> bool:
    return os.path.isfile(folder / "noarch/repodata.json")


def _read(path: Path) -> tuple[CondaPackage, list[str]]:
    try:
        fields = json.loads(read_text(path) or "")
        named = dict(zip(("name", "version", "build"), path.stem.rsplit("-", 2), strict=False))
        files = [str(name).replace("\\", "/") for name in fields.get("files", ())]
        return package_from(named | fields), files
    except (ValueError, AttributeError, TypeError):
        raise Failure(msg("conda's record {path} can't be read, so nothing was changed.", path=path)) from None


def package_from(fields: dict[str, object]) -> CondaPackage:
    """Convert a record, or an entry of a program's answer. Raise ValueError if it is misshapen."""
    known = {name: fields[name] for name in CondaPackage.__struct_fields__ if fields.get(name) not in (None, "")}
    try:
        return msgspec.convert({"build": fields.get("build_string", ""), **known}, CondaPackage, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(error) from None
