"""What a set-up is asked for, and what it has to start from."""

from pathlib import PureWindowsPath

from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.requirement_lines import RequirementLine
from gpuenv_gui.model.text import Text

FLAT = "#flat"  # after an address in `Project.package_indexes`: it is one page of links to files


class SetupRequest(Record, frozen=True):
    """What to set up, and where. It is saved while a set-up waits for the driver, so its paths are absolute."""

    wanted: str  # NAME[==VERSION], or the path of a project's file or folder
    folder: str
    python: str | None = None  # the interpreter to make the environment from
    python_version: str | None = None
    gpu: str | None = None
    driver: str | None = None
    kernel: bool = False
    options: IndexOptions = IndexOptions()
    extras: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    carry_from: str | None = None  # the interpreter whose packages the new environment gets too

    @property
    def is_described(self) -> bool:
        """Return whether the request is for another GPU or driver than this computer's."""
        return self.gpu is not None or self.driver is not None


class Constraints(Record, frozen=True):
    """What the constraints files of pip's and uv's settings hold."""

    lines: tuple[RequirementLine, ...] = ()
    notes: tuple[Text, ...] = ()  # on lines that are not followed


class Project(Record, frozen=True):
    """What a project's own files ask for, whichever kind they are."""

    path: str
    requirements: tuple[str, ...] = ()
    constraints: tuple[RequirementLine, ...] = ()
    index_url: str | None = None
    extra_urls: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    notes: tuple[Text, ...] = ()  # on lines that are not followed
    hashed: tuple[RequirementLine, ...] = ()  # the requirements that have hashes
    requires_hashes: bool = False
    missing: tuple[RequirementLine, ...] = ()  # paths that are not here, and that count only if their markers hold
    preferred: tuple[str, ...] = ()  # NAME==VERSION, kept wherever it fits, as from a lock. It brings in no package
    forks: tuple[tuple[str, str], ...] = ()  # one of `preferred` that is for some Pythons alone, with each of those
    overrides: tuple[str, ...] = ()  # requirements that replace what packages declare, as uv's do
    python: str = ""  # the Pythons that it allows, as a specifier
    python_version: str | None = None  # the one that its tool would take, unless the user names another
    editable: tuple[str, ...] = ()  # folders to install in editable mode, whose needs are among `requirements`
    explanations: tuple[Text, ...] = ()  # which files, extras and groups were read. They are no warnings
    variant: str | None = None  # the CUDA build that its index or its conda packages name, such as cu128
    excluded: tuple[str, ...] = ()  # names never to take from an index: its own packages, and those from git
    package_indexes: tuple[tuple[str, str], ...] = ()  # a name, and the only index that may supply it
    first_index: bool = False  # as in uv, a package comes from the first index that has it, `extra_urls` first
    conda: tuple[str, ...] = ()  # programs from conda-forge, such as ffmpeg
    from_conda: tuple[str, ...] = ()  # names of `requirements` that are conda's, and that the index may lack

    def preferred_for(self, python: str | None) -> tuple[str, ...]:
        forked = {pin for pin, _ in self.forks} if python else set()
        others = forked - {pin for pin, its_python in self.forks if its_python == python}
        return tuple(pin for pin in self.preferred if pin not in others)

    @property
    def name(self) -> str:
        return PureWindowsPath(self.path).name  # which splits at either slash


class BasePython(Record, frozen=True):
    """An installed interpreter that a virtual environment can be made from."""

    path: str
    version: str
    from_conda: bool = False
