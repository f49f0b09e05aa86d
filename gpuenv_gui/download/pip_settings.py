"""Reads pip's configuration files and variables, in pip's order."""

import configparser
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.text import msg

_SETTINGS = (
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "trusted-host",
    "cert",
    "client-cert",
    "proxy",
    "timeout",
    "default-timeout",
    "retries",
    "constraint",
)


def pip_settings(host: Host, prefix: str, command: str = "install") -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {"global": {}, command: {}}
    for path in _pip_files(host, prefix):
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#", ";"))
        try:
            parser.read_string((read_text(path) or "").lstrip())
        except configparser.Error as error:
            line = getattr(error, "lineno", None) or getattr(error, "errors", [(1,)])[0][0]
            raise BadInput(
                msg("pip's settings file {path} can't be read at line {line}.", path=path, line=line)
            ) from None
        for name, values in sections.items():
            if parser.has_section(name):
                for key, value in parser.items(name):
                    values[key.replace("_", "-").lstrip("-")] = value.strip().strip("\"'")
    variables = {name: host.environ.get("PIP_" + name.upper().replace("-", "_")) for name in _SETTINGS}
    # An empty value takes back an earlier file's, but does not override another section's.
    layers: list[Mapping[str, str | None]] = [*sections.values(), variables]
    return {name: value for layer in layers for name, value in layer.items() if value}


def _pip_files(host: Host, prefix: str) -> Iterator[Path]:
    """Yield pip's settings files. Later ones override earlier ones."""
    named = host.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    if host.system == "windows":
        name = "pip.ini"
        shared = [Path(host.environ.get("PROGRAMDATA", "C:/ProgramData"), "pip")]
        personal = [host.home / "pip", Path(host.environ.get("APPDATA") or host.home, "pip")]
    else:
        name = "pip.conf"
        folders = host.search_path("XDG_CONFIG_DIRS") or [str(host.system_path("/etc/xdg"))]
        shared = [*(Path(folder, "pip") for folder in folders), host.system_path("/etc")]
        personal = [host.home / ".pip", Path(host.environ.get("XDG_CONFIG_HOME") or host.home / ".config", "pip")]
    yield from (folder / name for folder in shared)
    if not (named and os.path.exists(named)):
        yield from (folder / name for folder in personal)
    if prefix:
        yield Path(prefix, name)
    if named:
        yield Path(named)
