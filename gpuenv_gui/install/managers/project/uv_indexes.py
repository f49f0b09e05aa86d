"""Keeps the user's own mirrors out of uv.lock, which colleagues share."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from gpuenv_gui.install.managers.project.manifests import Manifest
from gpuenv_gui.model.hosts import without_credentials

_PACKAGE = re.compile(r"(?m)^(?=\[\[package\]\]$)")
_DEFAULT_VARIABLES = ("UV_DEFAULT_INDEX", "UV_INDEX_URL")


class UvIndexes:
    def __init__(
        self, old: Mapping[str, Any], manifests: Sequence[Manifest], uv_toml: Mapping[str, Any] | None
    ) -> None:
        self._old = old
        settings = uv_toml if uv_toml is not None else manifests[0].get("tool", "uv") or {}
        urls = [entry.get("url") for entry in settings.get("index", ())]
        urls += [settings.get("index-url"), *settings.get("extra-index-url", ()), *settings.get("find-links", ())]
        self.own = [without_credentials(url) for url in urls if url]  # those that the project's settings name
        self._has_default = "index-url" in settings or any(entry.get("default") for entry in settings.get("index", ()))
        named = set(map(_plain, (*self.own, *index_urls(manifests))))
        # These came from the settings of whoever made the lock, or are PyPI.
        self._unnamed = [url for url in _registries(old) if "://" in url and _plain(url) not in named]

    def with_default(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return the variables with which uv asks the index that the lock was made with."""
        if not (self._has_default or len(self._unnamed) == 1):
            return dict(environ)
        known = set(map(_plain, _registries(self._old)))
        # A variable may hold the password for that index.
        same = (url for url in map(environ.get, _DEFAULT_VARIABLES) if url and _plain(url) in known)
        default = next(same, None if self._has_default else self._unnamed[0])
        kept = {name: value for name, value in environ.items() if name not in _DEFAULT_VARIABLES}
        return kept | ({"UV_DEFAULT_INDEX": default} if default else {})

    def foreign_in(self, lock: Mapping[str, Any], manifests: Sequence[Manifest]) -> str | None:
        """Return an index of the new lock that neither the old one nor the project names."""
        if not (self._has_default or self._unnamed):
            return None  # nothing tells which index the project's people use
        known = set(map(_plain, (*_registries(self._old), *index_urls(manifests), *self.own)))
        return next((url for url in _registries(lock) if "://" in url and _plain(url) not in known), None)

    def without_mirrors(self, text: str, mirrors: Mapping[str, str]) -> str:
        """Put the maker's own addresses in the place of the mirror's."""
        files = (file for package in self._old.get("package", ()) for file in package.get("wheels", ()))
        urls = {filename_of(file): file["url"] for file in files if "url" in file}
        blocks = _PACKAGE.split(text)
        for real, mirror in mirrors.items():

            def own(found: re.Match[str], real: str = real) -> str:
                name = filename_of({"url": found[1]})
                return 'url = "{}"'.format(urls.get(name) or f"{_plain(real)}/{quote(name)}")

            address = f'"{re.escape(_plain(mirror))}/?"'
            for position, block in enumerate(blocks):
                if re.search(f"(?m)^source = {{ registry = {address}", block):
                    block = re.sub(r'url = "([^"]+)"', own, block)
                blocks[position] = re.sub(address, f'"{real}"', block)
        return "".join(blocks)


def with_mirrors(lock: str, mirrors: Mapping[str, str]) -> str:
    for real, mirror in mirrors.items():
        lock = lock.replace(f'registry = "{real}"', f'registry = "{without_credentials(mirror)}"')
    return lock


def index_urls(manifests: Sequence[Manifest]) -> Iterator[str]:
    for manifest in manifests:
        yield from (str(entry["url"]) for entry in manifest.get("tool", "uv", "index") or () if "url" in entry)


def filename_of(file: Mapping[str, str]) -> str:
    return unquote(os.path.basename(file.get("filename") or file.get("path") or urlsplit(file.get("url", "")).path))


def _registries(lock: Mapping[str, Any]) -> list[str]:
    sources = (package["source"] for package in lock.get("package", ()))
    return list(dict.fromkeys(source["registry"] for source in sources if "registry" in source))


def _plain(url: str) -> str:
    return without_credentials(url).rstrip("/")
