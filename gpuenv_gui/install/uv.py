"""Runs uv and reads its errors. It resolves and unpacks, but is never allowed to write into an environment."""

import math
import os
import re
import sys
import sysconfig
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpuenv_gui.download.http_errors import meaning_of
from gpuenv_gui.download.indexes import Sources, ca_bundle
from gpuenv_gui.download.proxies import child_variables
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import Contradiction, Failure, IndexFailure, Unsatisfiable
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.progress import Origin
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.versions import parts
from gpuenv_gui.packages.makers import is_makers_index
from gpuenv_gui.probe.base_pythons import base_pythons
from gpuenv_gui.probe.programs import is_script

REQUIREMENTS, CONSTRAINTS, EXCLUDES, LOCK = "requirements.in", "constraints.txt", "excludes.txt", "pylock.toml"
_SECONDS, _SECONDS_TO_BUILD = 3600, 24 * 3600
_KEPT = ("UV_HTTP_",)  # time limits and retries


def run_uv(
    host: Host,
    arguments: Sequence[str],
    python: str | None,
    cache: Path,
    variables: Mapping[str, str | None],
    seconds: int = _SECONDS,
) -> Outcome:
    """Run uv with none of the user's settings for it, and with those of `variables` that have a value."""
    # The user's UV_* variables could redirect the install, or turn an option below into an error.
    environ = {name: value for name, value in host.environ.items() if not name.startswith("UV_")}
    environ["UV_CREDENTIALS_DIR"] = str(cache / "credentials")  # or it leaves a lock in the home folder
    environ["UV_NO_WRAP"] = "1"
    environ |= {name: value for name, value in variables.items() if value}
    environ |= {name: value for name, value in host.environ.items() if name.startswith(_KEPT)}
    words = [uv_program(), *arguments, *(["--python", python] if python else []), "--cache-dir", str(cache)]
    words += ["--no-config", "--no-python-downloads", "--system-certs", "--color", "never", "--no-progress"]
    return host.run(words, seconds, environ=environ)


def uv_compile(host: Host, sources: Sources, python: str | None, folder: Path, options: Sequence[str] = ()) -> Outcome:
    """Resolve the input files in `folder` to its pylock.toml, from these sources."""
    words = ["pip", "compile", "--directory", str(folder), REQUIREMENTS, "-c", CONSTRAINTS, "--excludes", EXCLUDES]
    words += ["--format", "pylock.toml", "-o", LOCK, "--no-header", *options]
    # As pip chooses; with a single index it would only hide that the index refused access.
    if sources.extra_urls and not sources.first_index:
        words += ["--index-strategy", "unsafe-best-match"]
    if cert := ca_bundle(host, sources):
        words.append(f"--cert={cert}")
    words += [f"--allow-insecure-host={name}" for name in sources.trusted_hosts]
    # uv takes a release that several indexes have from the first. A maker's would send NVIDIA's wheels elsewhere.
    makers = [url for url in sources.extra_urls if is_makers_index(url)]
    in_order = [*(url for url in sources.extra_urls if url not in makers), sources.index_url or "", *makers]
    variables = {
        "UV_DEFAULT_INDEX": in_order[-1],
        "UV_INDEX": " ".join(in_order[:-1]),
        "UV_HTTP_TIMEOUT": str(math.ceil(sources.timeout)) if sources.timeout else None,
        "UV_HTTP_RETRIES": None if sources.retries is None else str(sources.retries),
    }
    return _run_online(host, sources, words, python, Path(sources.cache or folder / "_cache"), variables)


def uv_build(host: Host, sources: Sources, python: str, source: Path, into: Path, *, isolated: bool = True) -> Outcome:
    """Build a wheel from source. An isolated build's own tools, such as setuptools, come from these sources."""
    words = ["build", "--wheel", str(source), "--out-dir", str(into), *([] if isolated else ["--no-build-isolation"])]
    variables = _index_variables(host, sources)
    return _run_online(host, sources, words, python, into.with_name("_cache"), variables, _SECONDS_TO_BUILD)


def uv_install(host: Host, sources: Sources, python: str, wanted: Sequence[str], into: Path) -> Outcome:
    """Install into a folder of its own, which is no environment."""
    words, variables = ["pip", "install", "--target", str(into), *wanted], _index_variables(host, sources)
    return _run_online(host, sources, words, python, into.with_name("_cache"), variables, _SECONDS_TO_BUILD)


def _index_variables(host: Host, sources: Sources) -> dict[str, str | None]:
    return {
        "UV_DEFAULT_INDEX": sources.index_url,
        "UV_INSECURE_HOST": " ".join(sources.trusted_hosts),
        "SSL_CERT_FILE": ca_bundle(host, sources),  # `uv build` has no option --cert
    }


def _run_online(
    host: Host,
    sources: Sources,
    words: list[str],
    python: str | None,
    cache: Path,
    variables: Mapping[str, str | None],
    seconds: int = _SECONDS,
) -> Outcome:
    # Addresses go in variables: other users can read a command line, passwords included.
    links = ",".join(map(as_find_links, sources.find_links))
    variables = {**variables, "UV_FIND_LINKS": links, "SSL_CLIENT_CERT": sources.client_cert}
    host = host.with_variables(child_variables(host, sources), ())
    return run_uv(host, words if sources.index_url else [*words, "--no-index"], python, cache, variables, seconds)


def as_find_links(place: str | Path) -> str:
    """Return the place as a URL with its commas escaped, because uv splits the value at them."""
    url = str(place) if "://" in str(place) else Path(os.path.abspath(place)).as_uri()
    return url.replace(",", "%2C")


def error_text(outcome: Outcome) -> str:
    """Return uv's message on one line."""
    return without_credentials(" ".join(outcome.stderr.split())) or str(outcome.problem)


def root_cause(outcome: Outcome) -> str:
    """Return the innermost cause. uv lists causes from the outermost in, and hints after them."""
    lines = [line.strip(" ×╰─▶├│") for line in outcome.stderr.partition("hint:")[0].splitlines() if line.strip()]  # noqa: RUF001
    last = lines[-1] if lines else str(outcome.problem)
    for label in ("error:", "Caused by:", "cause:"):
        last = last.removeprefix(label)
    # Windows' own messages end in a full stop.
    return without_credentials(last).replace(". (os error", " (os error").strip().rstrip(".")


def uv_program() -> str:
    if bundle := getattr(sys, "_MEIPASS", None):
        return os.path.join(bundle, "uv.exe" if sys.platform == "win32" else "uv")
    import uv  # not in a bundle, where the program takes this package's name

    return uv.find_uv_bin()


def resolver_python(host: Host, environment: Environment) -> tuple[str, list[str]]:
    """Return the interpreter that uv starts while it resolves, and the options that make it stand for the real one.

    That happens before the user has agreed to anything, and starting an environment's own Python would run whatever
    its folder holds. Any other Python of the same kind serves as well, once uv is told which version to choose for.
    """
    markers = environment.markers
    is_usual = markers.get("implementation_name") == "cpython" and markers.get("pointer_bits") == "64"
    if is_usual and "free_threaded" not in markers and (other := _usual_python(host)):
        return other, [f"--python-version={markers['implementation_version']}"]
    # The installation's own interpreter reads none of a venv's start-up files.
    base = markers.get("base_executable")
    if base and is_script(base):
        raise _no_python()
    return base or environment.python, []


def _usual_python(host: Host) -> str | None:
    if not getattr(sys, "frozen", False) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
        return sys.executable
    newest = max(base_pythons(host), key=lambda python: parts(python.version), default=None)
    return newest.path if newest else None


def is_network_failure(outcome: Outcome) -> bool:
    return bool(re.search(r"Failed to (fetch|download|read)|Request failed|error sending request", outcome.stderr))


def missing_requirement(outcome: Outcome) -> str | None:
    """Return the requirement for which uv found no release or no wheel, if that is why it failed."""
    pattern = r"there (?:is|are) no versions? of (\S+)|(\S+) was not found in|(\S+) has no (?:usable )?wheels"
    pattern += r"|(?:is|are) available\b.*? and you require (?:one of: )?(\S+?),? "
    found = None if outcome.ok else re.search(pattern, error_text(outcome))
    return next(filter(None, found.groups())) if found else None


def resolution_failure(outcome: Outcome, index: str, origin: Origin) -> Failure:
    text = error_text(outcome)
    if "No interpreter found" in text:
        return _no_python()
    if status := re.search(r"\b(401|403) (?:Unauthorized|Forbidden)", text):
        return index_refused(index, int(status[1]), origin)
    if is_network_failure(outcome):
        status = re.search(r"HTTP status \w+ error \((\d{3})", text)
        return index_unreachable(index, meaning_of(int(status[1])) if status else root_cause(outcome), origin)
    sources_only = tuple(dict.fromkeys(re.findall(r"Wheels are required for `([^`]+)`", text)))
    if package := missing_requirement(outcome):
        lacks = msg("{index} has no {package} for this Python, so nothing was changed.", index=index, package=package)
        return Unsatisfiable(lacks, origin, sources_only)
    # The last line of uv's reasoning names no clash.
    reasoning = re.search(r"Because .*?(?= hint:|$)", text)
    cause = textwrap.shorten(reasoning[0], 1000, placeholder=" …").rstrip(".") if reasoning else root_cause(outcome)
    unmet = msg("No fitting set of packages was found, so nothing was changed: {cause}.", cause=cause)
    return Contradiction(unmet, origin, sources_only)


def name_in(requirement: str | None) -> str:
    return re.split(r"[^\w.-]", requirement or "")[0]


def index_refused(index: str, status: int, origin: Origin) -> Failure:
    text = msg(
        "The package index at {index} refused access ({cause}), so nothing was changed.",
        index=index,
        cause=meaning_of(status),
    )
    return IndexFailure(text, origin)


def index_unreachable(index: str, cause: object, origin: Origin) -> Failure:
    text = msg(
        "The package index at {index} could not be reached ({cause}), so nothing was changed.", index=index, cause=cause
    )
    return IndexFailure(text, origin)


def _no_python() -> Failure:
    return Failure(msg("Choosing packages needs a Python of any version on this computer, and none was found."))
