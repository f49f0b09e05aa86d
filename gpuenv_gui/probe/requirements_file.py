"""Reads requirements and constraints files, in pip's format. Nothing in them is run."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urljoin

from msgspec.structs import replace
from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from gpuenv_gui.host import disk
from gpuenv_gui.host.file_urls import local_path
from gpuenv_gui.host.safe_reads import read_text, real_key
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.requirement_lines import RequirementLine, require_none_missing
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.model.text import Text, msg, size_text
from gpuenv_gui.packages.makers import is_of_one_build

LARGEST_FILE = 2_000_000
_MOST_FILES = 100
_LONGEST_SHOWN = 200
_SHORT_OPTIONS = {"-r": "--requirement", "-c": "--constraint", "-e": "--editable", "-i": "--index-url"}
_SHORT_OPTIONS["-f"] = "--find-links"
_OPTION = re.compile(r"(--[a-z-]+|-[a-zA-Z])[\s=]*(.*)")
_SOURCE_CODE = re.compile(r"[./\\~]|[A-Za-z]:[/\\]|[\w+]+://|file:|[\w.-]+[/\\]|[^\s@]+\.(whl|zip|tar\.gz)$")
_STRONG_HASHES = ("sha256", "sha384", "sha512")
_HASH_IN_ADDRESS = re.compile(r"[#&](sha512|sha384|sha256|sha224|sha1|md5)=([^&]*)")
_NO_RELEASE = "<0.dev0"
# conda-build and rattler-build work in NAME_TIME/work, and `pip freeze` gives that as each package's origin.
_CONDA_BUILD = re.compile(
    r"(_\d{13}|/rattler-build_[^/]+|/(bld|ci|ci_\w+|build/[0-9a-f]{8})/[^/]+_\d{10}"
    r"|/(croots?|conda-bld|feedstock_root/build_artifacts)/.+)/work(/|$)"
)


def read_project(host: Host, path: Path) -> Project:
    """Read the file alone. What the local packages in `editable` require is not looked into."""
    reader = Reader(host, [path.parent, Path()])
    reader.read(str(path), constraining=False)
    return reader.project(path)


def is_package_folder(folder: Path) -> bool:
    return any(disk.isfile(folder / name) for name in ("pyproject.toml", "setup.py", "setup.cfg"))


def read_constraints(host: Host, places: Sequence[str], fetch: Callable[[str], str]) -> Constraints:
    """Read the files at these paths or addresses. Whatever they include is a constraint too."""
    reader = Reader(host, [Path()], fetch, of_project=False)
    for place in places:
        path = local_path(place)
        reader.read(os.path.abspath(path) if path else place, constraining=True)
    return Constraints(tuple(reader.constraints), tuple(reader.notes.values()))


class Reader:
    """A relative path is looked for beside the file that names it, and then in `folders`."""

    def __init__(
        self, host: Host, folders: Sequence[Path], fetch: Callable[[str], str] | None = None, *, of_project: bool = True
    ) -> None:
        self._host, self._folders, self._fetch, self._of_project = host, folders, fetch, of_project
        self._seen: set[tuple[str, bool]] = set()
        self.requirements: list[RequirementLine] = []
        self.constraints: list[RequirementLine] = []
        self.missing: list[RequirementLine] = []
        self.requires_hashes = False
        self.index_url: str | None = None
        self.extra_urls: list[str] = []
        self.find_links: list[str] = []
        self.notes: dict[str, Text] = {}
        self.packages: list[tuple[Path, str]] = []  # the folders of local packages, each with its line

    def project(self, path: Path, *, has_own_package: bool = False) -> Project:
        require_none_missing([line for line in self.missing if not line.marker])
        if not (self.requirements or self.packages or has_own_package):
            raise BadInput(msg("{path} lists no package to install.", path=path))
        return Project(
            str(path),
            tuple(dict.fromkeys(map(_with_marker, self.requirements))),
            tuple(self.constraints),
            self.index_url,
            tuple(dict.fromkeys(self.extra_urls)),
            tuple(dict.fromkeys(self.find_links)),
            tuple(self.notes.values()),
            tuple(line for line in self.requirements if line.hashes),
            self.requires_hashes,
            tuple(self.missing),
            editable=tuple(str(folder) for folder, _ in self.packages),
        )

    def read(self, file: str, *, constraining: bool) -> None:
        remote = "://" in file
        if (key := (file if remote else real_key(file), constraining)) in self._seen:
            return
        self._seen.add(key)
        if len(self._seen) > _MOST_FILES:
            raise BadInput(msg("A project can include at most {limit} requirements files.", limit=_MOST_FILES))
        self.read_text(self._fetch(file) if remote and self._fetch else _text(file), file, constraining=constraining)

    def read_text(self, text: str, file: str, first_line: int = 1, *, constraining: bool = False) -> None:
        """Read lines in pip's format, which may stand in a file of another kind."""
        for offset, written in _lines(text):
            shown = without_credentials(_without_options(written))[:_LONGEST_SHOWN]
            line = RequirementLine("", "", without_credentials(file), first_line + offset - 1, shown)
            filled = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: self._host.environ.get(found[1], found[0]), written)
            try:
                if option := _OPTION.fullmatch(filled):
                    name, value = _SHORT_OPTIONS.get(option[1], option[1]), option[2].strip("\"'")
                    self._follow(name, value, line, file, constraining=constraining)
                else:
                    self._add(filled, line, constraining=constraining)
            except (InvalidRequirement, InvalidWheelFilename, ValueError, RecursionError):
                raise _unreadable(line) from None

    def _follow(self, option: str, value: str, line: RequirementLine, file: str, *, constraining: bool) -> None:
        if option in ("--requirement", "--constraint"):
            # As in pip, what a project's constraints include with -r is installed.
            self.read(self._included(value, file), constraining=option == "--constraint" or not self._of_project)
        elif option == "--editable" and not constraining:
            self._add_source_code(_without_options(value), line)
        elif option == "--require-hashes" and self._of_project:
            self.requires_hashes = True
        elif option not in ("--index-url", "--extra-index-url", "--find-links") or not self._of_project:
            self.note(msg("The option {option} in {path} is not followed.", option=option, path=line.file))
        elif is_of_one_build(value):
            self.note(msg("“{line}” is not followed: the build is chosen for this GPU.", line=line.shown))
        elif option == "--index-url":
            self.index_url = value
        elif option == "--extra-index-url":
            self.extra_urls.append(value)
        elif "://" in value:
            self.find_links.append(value)
        else:
            self.find_links.append(Path(os.path.abspath(Path(file).parent / value)).as_uri())

    def _included(self, value: str, file: str) -> str:
        if "://" in file and not value.startswith("file:"):
            return urljoin(file, value)
        if path := local_path(value):
            return os.path.abspath(Path(file).parent / path.replace("\\", "/"))
        if not self._fetch:
            raise BadInput(msg("{path} includes a file on the web: save that beside it, and name the copy.", path=file))
        return value

    def _add(self, filled: str, line: RequirementLine, *, constraining: bool) -> None:
        text = _without_options(filled)
        line = replace(line, hashes=_hashes(filled.removeprefix(text), line))
        if _SOURCE_CODE.match(text):
            place, _, marker = (part.strip() for part in text.partition(";"))
            if not _file_name(place).endswith(".whl"):
                self._add_source_code(text, line)
                return
            requirement = Requirement(parse_wheel_filename(_file_name(place))[0] + (f" ; {marker}" if marker else ""))
            requirement.url = place
        else:
            requirement = Requirement(text)
        line = replace(line, name=canonicalize_name(requirement.name), marker=str(requirement.marker or ""))
        requirement.marker = None
        if constraining:
            requirement.extras = set()
        if requirement.url:
            self._add_address(requirement, line, constraining=constraining)
        else:
            self._keep(requirement, line, constraining=constraining)

    def _add_address(self, requirement: Requirement, line: RequirementLine, *, constraining: bool) -> None:
        url, requirement.url = requirement.url or "", None
        found = self._find(url, line)
        if found is None and _is_conda_build_path(url):
            self.note(msg("Packages that are listed with conda's build paths are taken from the index."))
            if _file_name(url).endswith(".whl"):
                requirement.specifier &= f"=={parse_wheel_filename(_file_name(url))[1].public}"
            self._keep(requirement, line, constraining=constraining)
        elif found and _file_name(url).endswith(".whl"):
            parse_wheel_filename(_file_name(url))
            if in_address := tuple(f"{name}:{digest.lower()}" for name, digest in _HASH_IN_ADDRESS.findall(url)):
                only_file = None if line.hashes else _file_name(url)
                line = replace(line, hashes=(*line.hashes, *in_address), only_file=only_file)
            requirement.url = found.partition("#")[0]
            self._keep(requirement, line, constraining=constraining)
        elif constraining:
            # It allows only a file that can't be installed here, which matters only if the package is needed.
            self._keep(Requirement(requirement.name + _NO_RELEASE), line, constraining=True)
        elif found:
            self._leave_out(line)
        else:
            self.missing.append(line)

    def _add_source_code(self, text: str, line: RequirementLine) -> None:
        place, _, marker = (part.strip() for part in text.partition(";"))
        if found := self._find(re.sub(r"^[\w.-]+(\[.*\])?\s*@\s*(?=\S*:)", "", place), line):
            folder = local_path(found) if "+file:" not in place else None
            if self._of_project and folder and is_package_folder(Path(folder)):
                self.packages.append((Path(folder), text))
            else:
                self._leave_out(line)
        else:
            self.missing.append(replace(line, marker=str(Marker(marker)) if marker else ""))

    def _find(self, place: str, line: RequirementLine) -> str | None:
        """Return the place as an address, or None if it is a local one that is not there."""
        if "://" in place and not re.match(r"(\w+\+)?file:", place, re.IGNORECASE):
            return place
        path = _local_file(place, [Path(line.file).parent, *self._folders])
        return path.as_uri() if path else None

    def _keep(self, requirement: Requirement, line: RequirementLine, *, constraining: bool) -> None:
        (self.constraints if constraining else self.requirements).append(replace(line, requirement=str(requirement)))

    def _leave_out(self, line: RequirementLine) -> None:
        self.note(msg("“{line}” is source code, and is left out: install it with pip.", line=line.shown))

    def note(self, note: Text) -> None:
        self.notes[str(note)] = note


def _text(path: str) -> str:
    if disk.isfile(path) and disk.getsize(path) > LARGEST_FILE:
        size = size_text(LARGEST_FILE)
        raise BadInput(msg("A requirements file can be {size} at most: {path}", size=size, path=path))
    # The null device is how people switch a constraints file off.
    text = "" if path == os.path.abspath(os.devnull) else read_text(path)
    if text is None:
        raise BadInput(msg("The requirements file {path} does not exist, or can't be read.", path=path))
    return text


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, without comments, and joined to the next where it ends in a backslash."""
    # Without its byte-order mark, UTF-16 reads as each character beside a zero.
    text = re.sub("[\0\ufeff\u200b\x1a]", "", text).replace("\xa0", " ").replace("\u3000", " ")
    held, first = "", 1
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = re.sub(r"(^|\s)#.*", "", raw).rstrip()
        if line.endswith("\\"):
            held += line[:-1]
            continue
        if whole := (held + line).strip():
            yield first, whole
        held, first = "", number + 1


def _without_options(line: str) -> str:
    return re.split(r"\s+(?=--[a-z])", line)[0]


def _hashes(options: str, line: RequirementLine) -> tuple[str, ...]:
    hashes = tuple(given.strip("\"'").lower() for given in re.findall(r"--hash[=\s]*(\S*)", options))
    for given in hashes:
        algorithm, _, digest = given.partition(":")
        if algorithm not in _STRONG_HASHES or not digest:
            text = msg(
                "Line {number} of {path}, “{line}”, has a hash that does not start with sha256:, sha384: or sha512:.",
                **line.place,
            )
            raise BadInput(text)
    return hashes


def _with_marker(line: RequirementLine) -> str:
    return str(Requirement(f"{line.requirement} ; {line.marker}")) if line.marker else line.requirement


def _file_name(place: str) -> str:
    return re.split(r"[/\\]", unquote(re.split("[#?]", place)[0]))[-1]


def _unreadable(line: RequirementLine) -> BadInput:
    if re.fullmatch(r"[\w.-]+=[\w.*]+(=\S+)?", line.shown):
        text = msg("Line {number} of {path}, “{line}”, is in conda's format: pip's has two equals signs.", **line.place)
        return BadInput(text)
    return BadInput(msg("Line {number} of {path}, “{line}”, is not a requirement such as numpy==2.1.", **line.place))


def _is_conda_build_path(place: str) -> bool:
    return place.startswith("file:") and bool(_CONDA_BUILD.search(unquote(place).replace("\\", "/")))


def _local_file(place: str, folders: Sequence[Path]) -> Path | None:
    """Return the file or folder that a local place names, trying a relative one in each of `folders`."""
    if address := re.match(r"(\w+\+)?file(:[^#?]*)", place, re.IGNORECASE):
        # A repository's address may end in a revision.
        url = re.sub(r"@[^@]*$", "", address[2]) if address[1] else address[2]
        place = local_path(f"file{url}") or ""
    spellings = (place, re.sub(r"\[[^\]]*\]$", "", place.partition("#")[0]).replace("\\", "/"))
    paths = (folder / os.path.expanduser(spelling) for folder in folders for spelling in spellings)
    return next((Path(os.path.abspath(path)) for path in paths if disk.exists(path)), None)
