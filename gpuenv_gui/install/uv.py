"""Runs uv, which resolves and unpacks but is never allowed to write into an environment."""

import math
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuenv_gui.download.indexes import Sources, authorities, without_credentials
from gpuenv_gui.download.proxies import child_variables
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.packages.makers import is_makers_index

_KEPT = ("UV_HTTP_",)  # time limits and retries


def run_uv(
    host: Host,
    python: str | None,
    cache: Path,
    arguments: Sequence[str],
    variables: Mapping[str, str] | None = None,
    command: Sequence[str] = ("pip",),
) -> Outcome:
    # The user's UV_* variables could redirect the install, or turn an option below into an error.
    environ = {name: value for name, value in host.environ.items() if not name.startswith("UV_")}
    kept = {name: value for name, value in host.environ.items() if name.startswith(_KEPT)}
    # Or it leaves a lock in the home folder.
    own = {"UV_CREDENTIALS_DIR": str(cache / "credentials"), "UV_NO_WRAP": "1"}
    words = [_program(), *command, *arguments, *(["--python", python] if python else []), "--cache-dir", str(cache)]
    words += ["--no-config", "--no-python-downloads", "--system-certs", "--color", "never", "--no-progress"]
    return host.run(words, 3600, environ={**environ, **own, **(variables or {}), **kept})


def run_uv_with(
    host: Host,
    sources: Sources,
    python: str | None,
    cache: Path,
    arguments: Sequence[str],
    command: Sequence[str] = ("pip",),
) -> Outcome:
    """With these indexes, and their proxy and certificates."""
    # As pip chooses. With a single index it would only hide that the index refused access.
    options = ["--index-strategy", "unsafe-best-match"] if sources.extra_urls else []
    options += [] if sources.index_url else ["--no-index"]
    options += [f"--cert={cert}"] if (cert := authorities(host, sources)) else []
    options += [f"--allow-insecure-host={name}" for name in sources.trusted_hosts]
    # uv takes a release that several indexes have from the first. A maker's would send NVIDIA's wheels elsewhere.
    makers = [url for url in sources.extra_urls if is_makers_index(url)]
    in_order = [*(url for url in sources.extra_urls if url not in makers), sources.index_url or "", *makers]
    # Addresses go in variables: other users can read a command line, passwords included.
    variables = {
        "UV_DEFAULT_INDEX": in_order[-1],
        "UV_INDEX": " ".join(in_order[:-1]),
        "UV_FIND_LINKS": ",".join(map(as_find_links, sources.find_links)),
        "SSL_CLIENT_CERT": sources.client_cert,
        "UV_HTTP_TIMEOUT": str(math.ceil(sources.timeout)) if sources.timeout else None,
        "UV_HTTP_RETRIES": None if sources.retries is None else str(sources.retries),
    }
    given = {name: value for name, value in variables.items() if value}
    host = host.with_variables(child_variables(host, sources), ())
    return run_uv(host, python, cache, [*arguments, *options], given, command)


def as_find_links(place: str | Path) -> str:
    """As a URL with its commas escaped, because uv splits the value at them."""
    url = str(place) if "://" in str(place) else Path(os.path.abspath(place)).as_uri()
    return url.replace(",", "%2C")


def complaint(outcome: Outcome) -> str:
    """uv's message on one line."""
    return without_credentials(" ".join(outcome.stderr.split())) or str(outcome.problem)


def root_cause(outcome: Outcome) -> str:
    """uv lists causes from the outermost in, and hints after them."""
    lines = [line.strip(" ×╰─▶├│") for line in outcome.stderr.partition("hint:")[0].splitlines() if line.strip()]  # noqa: RUF001
    last = lines[-1] if lines else str(outcome.problem)
    for label in ("error:", "Caused by:", "cause:"):
        last = last.removeprefix(label)
    # Windows' own messages end in a full stop.
    return without_credentials(last).replace(". (os error", " (os error").strip().rstrip(".")


def _program() -> str:
    if bundle := getattr(sys, "_MEIPASS", None):
        return os.path.join(bundle, "uv.exe" if sys.platform == "win32" else "uv")
    import uv  # not in a bundle, where the program takes this package's name

    return uv.find_uv_bin()
