"""Finds and runs conda, mamba or micromamba, which take the same commands and answer in JSON."""

import contextlib
import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from gpuenv_gui.download.indexes import Sources, ca_bundle
from gpuenv_gui.download.proxies import child_variables
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.probe import conda
from gpuenv_gui.probe.terminal import with_terminal_variables

PROGRAMS = ("conda", "mamba", "micromamba")
SECONDS_TO_SOLVE, SECONDS_TO_LINK = 1800, 3600
_VARIABLES = {
    "CONDA_NUMBER_CHANNEL_NOTICES": "0",
    "CONDA_NOTIFY_OUTDATED_CONDA": "false",
    "CONDA_AUTO_UPDATE_CONDA": "false",
    "CONDA_ALWAYS_SOFTLINK": "false",
    "CONDA_ALLOW_SOFTLINKS": "false",
    "MAMBA_ALWAYS_SOFTLINK": "false",
    "MAMBA_ALLOW_SOFTLINKS": "false",
}


class Answer(NamedTuple):
    fields: dict[str, Any]  # empty if the program printed no JSON
    outcome: Outcome

    @property
    def cause(self) -> str:
        """Say in one line why the program failed."""
        logged = (entry.get("message") for entry in self.fields.get("log_history", ()) if entry["level"] != "warning")
        said = (
            self.fields.get("message")
            or next(filter(None, logged), None)
            or "; ".join(self.fields.get("solver_problems", ()))
            or self.outcome.stderr.partition("critical libmamba")[2]
            or self.outcome.problem
        )
        return without_credentials(" ".join(re.sub("[├└│─]", "", str(said)).split()))[:600].rstrip(".")


def run_conda(
    host: Host, sources: Sources, command: Sequence[str], seconds: float, variables: Mapping[str, str]
) -> Answer:
    own = {**_VARIABLES, **variables}
    if bundle := ca_bundle(host, sources):
        own |= {"CONDA_SSL_VERIFY": bundle, "MAMBA_SSL_VERIFY": bundle}
    with _netrc_variable(sources) as more:
        outcome = host.run(command, seconds, environ={**child_variables(host, sources), **own, **more})
    return Answer(_json_output(outcome), outcome)


def link_packages(cache: Path, packages: Sequence[tuple[str, str | None]]) -> list[str]:
    """Return the arguments that install exactly these files, each given by its address and MD5, without solving."""
    urls = [without_credentials(url) for url, _ in packages]
    # conda takes an archive in its cache for the one at an address only if this file lists that.
    (cache / "urls.txt").write_text("".join(f"{url}\n" for url in urls), encoding="utf-8")
    lines = [f"{url}#{md5}" if md5 else url for url, (_, md5) in zip(urls, packages, strict=True)]
    listing = cache.with_name("packages.txt")
    listing.write_text("\n".join(["@EXPLICIT", *lines, ""]), encoding="utf-8")
    return ["--file", str(listing)]


def find_program(host: Host, prefix: Path, history: str) -> str | None:
    """Return one of the user's programs, by preference the kind that last changed this environment."""
    host = with_terminal_variables(host)
    used = _used(history)
    folders = ("Scripts", "Library/bin", "") if host.system == "windows" else ("bin",)
    roots = [*conda.roots(host), *([prefix.parent.parent] if prefix.parent.name == "envs" else [])]
    known = [host.environ.get("CONDA_EXE"), host.environ.get("MAMBA_EXE"), *PROGRAMS]
    known += [str(root / folder / name) for root in roots for folder in folders for name in PROGRAMS]
    known += [re.sub(r"-script\.py$", ".exe", path) for path in used if os.path.isabs(path) and _is_trusted(path)]
    # Not a batch file, whose arguments the command prompt would interpret.
    found = [
        path
        for path in map(host.which, filter(None, known))
        if path and name_of(path) in PROGRAMS and not path.lower().endswith((".bat", ".cmd"))
    ]
    preferred = (path for name in map(name_of, used) for path in found if name_of(path) == name)
    return next(preferred, None) or next(iter(found), None)


def last_used(history: str) -> str:
    """Return the name of the program that last changed the environment, which may not be here any more."""
    return next((name for name in map(name_of, _used(history)) if name in PROGRAMS), "conda")


def _used(history: str) -> list[str]:
    return re.findall(r"^# cmd: (.+?) (?:env |create|install|update|remove)", history, re.MULTILINE)[::-1]


def name_of(program: str) -> str:
    return Path(program).stem.lower().removesuffix("-script")


def as_typed(host: Host, program: str) -> str:
    """Return the program's name if a terminal finds it by that, and else its path."""
    return name_of(program) if with_terminal_variables(host).which(name_of(program)) else program


def _is_trusted(path: str) -> bool:
    """Tell whether the program is the user's own or the system's: another account may have written the history."""
    try:
        return os.name != "nt" and os.stat(path).st_uid in (0, os.stat(os.path.expanduser("~")).st_uid)
    except OSError:
        return False


@contextlib.contextmanager
def _netrc_variable(sources: Sources) -> Iterator[dict[str, str]]:
    """Keep a mirror's password in a private file for one command: other users can read a command line."""
    mirror = without_credentials(sources.conda_mirror or "")
    credentials = sources.credentials_for(mirror) if mirror else None
    if credentials is None:
        yield {}
        return
    with tempfile.TemporaryDirectory(prefix="gpuenv-") as folder:
        netrc = Path(folder, "netrc")
        login, password = (json.dumps(word) if re.search(r'[\s"\\]', word) else word for word in credentials)
        netrc.write_text(f"machine {urlsplit(mirror).hostname} login {login} password {password}\n", "utf-8")
        yield {"NETRC": str(netrc)}


def _json_output(outcome: Outcome) -> dict[str, Any]:
    """Return conda's JSON answer. Scripts inside packages print before it, and progress lines end in a zero."""
    text = outcome.stdout.rpartition("\0")[2]
    with contextlib.suppress(ValueError):
        start = re.search(r"^\{", text, re.MULTILINE)
        return dict(json.JSONDecoder().raw_decode(text[start.start() :])[0]) if start else {}
    return {}
