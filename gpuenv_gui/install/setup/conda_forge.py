"""Fills a folder from conda-forge. conda chooses the packages and links them; the download between is ours."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from gpuenv_gui.download.downloader import download_files
from gpuenv_gui.download.indexes import Sources, authorities, without_credentials
from gpuenv_gui.download.proxies import child_variables
from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.preflight import require_space
from gpuenv_gui.install.setup.conda_programs import fetch_micromamba, platform_of
from gpuenv_gui.knowledge.mirrors import CONDA_FORGE
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import Failure, IndexFailure
from gpuenv_gui.model.progress import OnProgress, Progress
from gpuenv_gui.model.snapshot import Machine
from gpuenv_gui.model.text import msg

_SECONDS_TO_SOLVE, _SECONDS_TO_LINK = 1800, 3600
_ROOM_PER_BYTE = 4  # the archive and what it unpacks to
# conda adds these to every Python unasked. A wheel could not replace them, and many projects pin them.
_LEFT_TO_WHEELS = ("pip", "setuptools", "wheel", "packaging")
_Package = dict[str, Any]


class _Broken(Failure):
    """The program gave no answer of the kind that conda gives."""


class CondaForge:
    def __init__(
        self, host: Host, machine: Machine, sources: Sources, prefix: Path, work: Path, on_progress: OnProgress
    ) -> None:
        self._host, self._machine, self._sources, self._on_progress = host, machine, sources, on_progress
        self._prefix, self._work = prefix, work / "conda"
        self._cache = self._work / "pkgs"
        self._shown = without_credentials(sources.conda_mirror or CONDA_FORGE)

    def install(self, specs: Sequence[str], program: str | None) -> str:
        """Returns the program that did it. One of the user's that does not work is passed over."""
        self._cache.mkdir(parents=True)
        # Both refuse to create an environment in a folder that holds anything, and both take this for an empty one.
        (self._prefix / "conda-meta").mkdir()
        (self._prefix / "conda-meta/history").touch()
        packages = None
        try:
            packages = self._solve(program, specs) if program else None
        except _Broken as broken:
            self._on_progress(Progress("create", note=broken.text))
        if packages is None or program is None:
            program = fetch_micromamba(self._host, self._machine, self._sources, self._work, self._on_progress)
            packages = self._solve(program, specs)
        self._download(packages)
        self._link(program, packages)
        return program

    def _solve(self, program: str, specs: Sequence[str]) -> list[_Package]:
        self._on_progress(Progress("create", note=msg("Asking {channel} for its packages", channel=self._shown)))
        # By its name, so that a mirror in the user's .condarc counts.
        channel = self._shown if self._sources.conda_mirror else "conda-forge"
        words = ["--dry-run", "--no-pin", "--override-channels", "--channel", channel, *specs]
        outcome = self._run(program, words, _SECONDS_TO_SOLVE)
        answer = _answer(outcome)
        if outcome.ok and (listed := answer.get("actions", {}).get("FETCH")):
            return [each for each in listed if each["name"] not in _LEFT_TO_WHEELS]
        if not answer or outcome.ok:
            raise _Broken(msg("{program} does not work: {why}.", program=program, why=outcome.problem))
        text = msg(
            "{channel} could not supply {packages} ({cause}), so nothing was changed.",
            channel=self._shown,
            packages=", ".join(specs),
            cause=_cause(answer, outcome),
        )
        raise IndexFailure(text, "conda")

    def _download(self, packages: list[_Package]) -> None:
        require_space([(self._prefix, _ROOM_PER_BYTE * sum(package["size"] for package in packages))])
        files = [
            Download(e["url"], e["fn"], e.get("sha256") or None, e["size"], "conda", f"{e['name']} {e['version']}")
            for e in packages
        ]
        for path in download_files(self._host, files, self._sources, self._on_progress):
            try:
                os.link(path, self._cache / path.name)
            except OSError:
                shutil.copyfile(path, self._cache / path.name)

    def _link(self, program: str, packages: list[_Package]) -> None:
        self._on_progress(Progress("create", note=msg("Unpacking conda-forge's packages")))
        urls = [without_credentials(package["url"]) for package in packages]
        # conda takes an archive in its cache for the one at an address only if this file lists that.
        (self._cache / "urls.txt").write_text("".join(f"{url}\n" for url in urls), encoding="utf-8")
        lines = [f"{url}#{each['md5']}" if each.get("md5") else url for url, each in zip(urls, packages, strict=True)]
        listing = self._work / "packages.txt"
        listing.write_text("\n".join(["@EXPLICIT", *lines, ""]), encoding="utf-8")
        outcome = self._run(program, ["--offline", "--file", str(listing)], _SECONDS_TO_LINK)
        if not outcome.ok:
            cause = _cause(_answer(outcome), outcome)
            raise Failure(msg("conda-forge's packages could not be installed ({cause}).", cause=cause))

    def _run(self, program: str, words: Sequence[str], seconds: float) -> Outcome:
        own = {
            # A cache of our own: a kill must not damage the user's, and links into it die with the work folder.
            "CONDA_PKGS_DIRS": str(self._cache),
            "MAMBA_ROOT_PREFIX": str(self._work),
            "CONDA_SUBDIR": platform_of(self._machine),
            "CONDA_NUMBER_CHANNEL_NOTICES": "0",
            "CONDA_NOTIFY_OUTDATED_CONDA": "false",
            "CONDA_AUTO_UPDATE_CONDA": "false",
            "CONDA_ALWAYS_SOFTLINK": "false",
            "CONDA_ALLOW_SOFTLINKS": "false",
            "MAMBA_ALWAYS_SOFTLINK": "false",
            "MAMBA_ALLOW_SOFTLINKS": "false",
        }
        if bundle := authorities(self._host, self._sources):
            own |= {"CONDA_SSL_VERIFY": bundle, "MAMBA_SSL_VERIFY": bundle}
        command = [program, "install", "--json", "--yes", "--prefix", str(self._prefix), *words]
        with self._password() as more:
            environ = {**child_variables(self._host, self._sources), **own, **more}
            return self._host.run(command, seconds, environ=environ)

    @contextlib.contextmanager
    def _password(self) -> Iterator[dict[str, str]]:
        """A mirror's goes in a private file that lasts for the command: other users can read a command line."""
        credentials = self._sources.credentials_for(self._shown)
        if credentials is None:
            yield {}
            return
        with tempfile.TemporaryDirectory(prefix="gpuenv-") as folder:
            netrc = Path(folder, "netrc")
            login, password = (json.dumps(each) if re.search(r'[\s"\\]', each) else each for each in credentials)
            netrc.write_text(f"machine {urlsplit(self._shown).hostname} login {login} password {password}\n", "utf-8")
            yield {"NETRC": str(netrc)}


def _answer(outcome: Outcome) -> dict[str, Any]:
    """Scripts inside packages print before it, and progress lines end in a zero."""
    text = outcome.stdout.rpartition("\0")[2]
    with contextlib.suppress(ValueError):
        start = re.search(r"^\{", text, re.MULTILINE)
        return dict(json.JSONDecoder().raw_decode(text[start.start() :])[0]) if start else {}
    return {}


def _cause(answer: dict[str, Any], outcome: Outcome) -> str:
    logged = [each.get("message") for each in answer.get("log_history", ()) if each.get("level") != "warning"]
    said = answer.get("message") or next(filter(None, logged), None) or outcome.problem
    return without_credentials(" ".join(str(said).split()))[:300].rstrip(".")
