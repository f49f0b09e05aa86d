"""Asks the user's conda what a change would take. It is shown a copy of the records, and never the environment."""

import contextlib
import json
import shutil
import tempfile
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.host.safe_reads import read_text
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.conda.program import SECONDS_TO_SOLVE, Answer, name_of, run_conda
from gpuenv_gui.install.conda.records import META, Records, name_in, package_from
from gpuenv_gui.model.conda import CondaChange, CondaPackage
from gpuenv_gui.model.errors import Failure, IndexFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.probe.terminal import with_terminal_variables

_NO_SOLUTION = ("Unsatisfiable", "PackagesNotFound", "ResolvePackageNotFound", "SpecsConfigurationConflict")
# Where mamba sees this package, it starts the environment's Python, which a dry run must not do.
_PIP = "pip"


class NoSolution(Failure):
    """The channels answered, and have no set of packages that fits. The text is a clause."""


class Solver:
    def __init__(
        self, host: Host, records: Records, program: str, options: IndexOptions, cuda: str, about: Collection[str]
    ) -> None:
        """`cuda` is what the driver supports, and the channels of the packages in `about` come first."""
        self._host, self._records, self.program = with_terminal_variables(host), records, program
        self._sources, self._offline, self._cuda = connection_for(host, options), options.offline, cuda
        self.channels, self._asks_configured = records.channels(about), False
        if mirror := self._sources.conda_mirror:
            others = (name for name in self.channels if not name.endswith("conda-forge"))
            self.channels = list(dict.fromkeys([without_credentials(mirror).rstrip("/"), *others]))

    @property
    def channel_arguments(self) -> list[str]:
        named = [word for channel in self.channels for word in ("--channel", channel)]
        return ["--override-channels", *named] if named and not self._asks_configured else named

    def widen(self, *, keep_own: bool) -> bool:
        """Ask the channels of the user's settings from now on, and tell whether that adds any.

        They come second, since they may be of another distributor, whose packages don't mix and whose terms differ.
        """
        own = tuple(name if "://" in name else f"/{name}" for name in self.channels)
        configured = (without_credentials(url).rpartition("/")[0] for url in self._info.get("channels") or ())
        is_new = (not url.endswith(own) and not ("/defaults" in own and "/pkgs/" in url) for url in configured)
        if self._asks_configured or self._sources.conda_mirror or not (self.channels and any(is_new)):
            return False
        self._asks_configured, self.channels = True, self.channels if keep_own else []
        return True

    @cached_property
    def _info(self) -> dict[str, Any]:
        return self._run("info", "--json").fields

    @property
    def caches(self) -> tuple[str, ...]:
        return tuple(map(str, self._info.get("pkgs_dirs") or self._info.get("package cache") or ()))

    def search(self, name: str) -> list[CondaPackage]:
        try:
            fields = self._ask("search", name)
        except NoSolution:
            return []
        listed = fields["result"].get("pkgs", ()) if "result" in fields else fields.get(name, ())
        return [package for package in map(self._package, listed) if package.name == name]

    def solve(
        self, specs: Sequence[str], *, pins: Sequence[str], kept: Collection[str], dropped: Collection[str]
    ) -> list[CondaChange]:
        """Return what it takes to meet the specs, as if `dropped` were not installed and `kept` had been asked for."""
        with tempfile.TemporaryDirectory(prefix="gpuenv-", ignore_cleanup_errors=True) as folder:
            self._write_records(Path(folder, "env"), pins, kept, dropped)
            fields = self._ask("install", "--dry-run", "--prefix", str(Path(folder, "env")), *specs)
        actions, installed = fields.get("actions") or {}, self._records.packages
        fetched = {package.record: package for package in map(self._package, actions.get("FETCH", ()))}
        changes = []
        linked = [self._package(entry) for entry in actions.get("LINK", ())]
        for package in linked:
            before = installed.get(package.name)
            if before and before.record == package.record and package.name not in dropped:
                continue  # the same package from another channel or mirror
            if package.name == _PIP and _PIP not in map(name_in, specs):
                continue
            whole = fetched.get(package.record) or (package if package.url else self._cached(package))
            changes.append(CondaChange(before, whole, is_cached=package.record not in fetched))
        gone = {*dropped, *(entry["name"] for entry in actions.get("UNLINK", ()))} - {new.name for new in linked}
        return [*changes, *(CondaChange(installed[name], None) for name in sorted(gone & installed.keys()))]

    @cached_property
    def users_pins(self) -> list[str]:
        lines = map(str.strip, (read_text(self._records.prefix / META / "pinned") or "").splitlines())
        return [line for line in lines if line and not line.startswith("#")]

    def _write_records(
        self, prefix: Path, pins: Sequence[str], kept: Collection[str], dropped: Collection[str]
    ) -> None:
        (prefix / META).mkdir(parents=True)
        for name, path in self._records.paths.items():
            if name not in (*dropped, _PIP):
                shutil.copyfile(path, prefix / META / path.name)
        for settings in (".condarc", "condarc", ".mambarc"):
            with contextlib.suppress(OSError):
                shutil.copyfile(self._records.prefix / settings, prefix / settings)
        # Names alone: an earlier request for the CPU build must not outvote this one.
        of_pip = self._records.packages[_PIP].dependencies if _PIP in self._records.packages else ()
        asked = sorted({*kept, *of_pip}.intersection(self._records.packages) - {*dropped, _PIP})
        history = f"==> 2000-01-01 00:00:00 <==\n# update specs: {json.dumps(asked)}\n"
        (prefix / META / "history").write_text(history, encoding="utf-8")
        (prefix / META / "pinned").write_text("\n".join([*self.users_pins, *pins, ""]), encoding="utf-8")

    def _cached(self, package: CondaPackage) -> CondaPackage:
        """Return the whole record of a package that conda has unpacked already, for which it gives no address."""
        for cache in self.caches:
            with contextlib.suppress(ValueError):
                text = read_text(Path(cache, package.record, "info/repodata_record.json"))
                return package_from(json.loads(text or ""))
        listed = (found for found in self.search(package.name) if found.record == package.record)
        if found := next(listed, None):
            return found
        raise self._broken(msg("it gave no address for {package}", package=package.record))

    def _package(self, fields: dict[str, object]) -> CondaPackage:
        try:
            return package_from(fields)
        except (ValueError, AttributeError):
            raise self._broken(msg("its answer can't be read")) from None

    def _ask(self, verb: str, *words: str) -> dict[str, Any]:
        offline = ["--offline"] if self._offline else []
        answer = self._run(verb, "--json", *offline, *self.channel_arguments, *words)
        fields = answer.fields
        if answer.outcome.ok and fields and fields.get("success") is not False:
            return fields
        kind = str(fields.get("exception_name"))
        if "solver_problems" in fields or any(name in kind for name in _NO_SOLUTION) or "pinned" in answer.cause:
            raise NoSolution(self._explained(answer, words))
        if answer.outcome.status != "exited" or answer.outcome.ok:
            raise self._broken(msg("its answer can't be read") if answer.outcome.ok else answer.outcome.problem)
        text = msg(
            "{program} could not read its channels ({cause}), so nothing was changed.",
            program=name_of(self.program),
            cause=answer.cause,
        )
        raise IndexFailure(text, "conda")

    def _explained(self, answer: Answer, words: Sequence[str]) -> Text:
        said = msg("{program} says “{cause}”", program=name_of(self.program), cause=answer.cause)
        named = {*map(name_in, words), *answer.cause.replace("=", " ").split()}
        if pins := [pin for pin in self.users_pins if name_in(pin) in named]:
            path = self._records.prefix / META / "pinned"
            return msg("{path} pins {pins}, and {cause}", path=path, pins=", ".join(pins), cause=said)
        return said

    def _broken(self, why: Text) -> Failure:
        return Failure(msg("{program} does not work: {why}.", program=self.program, why=why))

    def _run(self, *words: str) -> Answer:
        # conda may itself live in the environment, which must not even gain bytecode.
        variables = {"CONDA_OVERRIDE_CUDA": self._cuda, "PYTHONDONTWRITEBYTECODE": "1"}
        return run_conda(self._host, self._sources, [self.program, *words], SECONDS_TO_SOLVE, variables)
