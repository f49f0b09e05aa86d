"""What a scan saw. Paths are text of the machine described; None means unknown unless a field says otherwise."""

import re
from typing import Literal

from gpuenv_gui.model.coverage import Coverage
from gpuenv_gui.model.hook import Hook, IdleHook
from gpuenv_gui.model.machine import CudnnCopy, Machine, Toolkit
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.packages.catalogue import title_of

FoundBy = Literal["LD_PRELOAD", "hook", "framework", "RPATH", "LD_LIBRARY_PATH", "RUNPATH", "system", "program", "PATH"]


class Distribution(Record, frozen=True):
    name: str  # normalised
    version: str
    site: str
    info: str  # the name of its .dist-info or .egg-info
    requires: tuple[str, ...] = ()
    damaged: bool = False  # a CUDA wheel with a binary that is missing, cut short or unusable
    overwritten_by: str | None = None  # its twin for another CUDA
    from_conda: bool = False
    hides: str | None = None  # the record of another copy, later on sys.path


class Library(Record, frozen=True):
    name: str
    component: str
    state: Literal["found", "missing", "damaged"] = "missing"
    path: str | None = None
    found_by: FoundBy | None = None
    version: str | None = None
    built_for_cuda: str | None = None
    owner: str | None = None  # the wheel that the file came from
    hides: tuple[str, ...] = ()
    unreachable_copy: str | None = None  # installed in the environment, in a folder that is not searched
    lacks_symbols_for: str | None = None  # the path of a library that needs a newer release of this one
    setting: Setting | None = None  # the start-up file's line that makes this the copy that is loaded
    soname: str | None = None  # the file's own, where it was asked for by another name such as libcudnn.so
    spare: tuple[str, ...] = ()  # a fitting copy outside any wheel that is not the one loaded, after those it links to
    spare_version: str | None = None
    spare_is_own: bool = False  # it lies inside the environment

    @property
    def set_by_user(self) -> bool:
        return self.found_by in ("LD_PRELOAD", "LD_LIBRARY_PATH", "PATH")

    @property
    def is_part(self) -> bool:
        """Tell whether this is one of the files that cuDNN's main one dispatches to."""
        return "cudnn_" in self.name

    @property
    def is_forced(self) -> bool:
        """Tell whether it wins even over a copy that the hook has loaded, which answers to its full name only."""
        return self.found_by == "LD_PRELOAD" or (self.set_by_user and self.name.endswith(".so"))


class SystemFault(Record, frozen=True):
    """A library that is not CUDA's and that the framework can't start without."""

    name: str
    needed_by: str
    path: str | None = None  # None when it is missing
    lacks: str | None = None  # a symbol version such as GLIBCXX_3.4.30, or the oldest version of a DLL that will do
    version: str | None = None  # a DLL's
    hides: str | None = None  # a copy that would do


class Companion(Record, frozen=True):
    """A package that is compiled against the framework, or is a part of it."""

    name: str
    version: str
    cuda: str | None = None
    cuda_build: bool | None = None


class CompilerTools(Record, frozen=True):
    """What a framework will compile GPU code with at run time. A path of None means not found."""

    ptxas: str | None = None
    ptxas_version: str | None = None
    libdevice: str | None = None
    flagged: bool = False  # the user's `variable` names a folder for them, which the hook does not override
    variable: str = "XLA_FLAGS"


class Framework(Record, frozen=True):
    name: str
    version: str
    distribution: str
    site: str
    cuda_build: bool | None = None
    cuda: str | None = None
    cudnn: str | None = None
    architectures: tuple[str, ...] = ()  # sm_XY is machine code, compute_XY is PTX
    libraries: tuple[Library, ...] = ()
    unsearched: tuple[str, ...] = ()  # components whose wheel, once installed, would not be found or not come first
    compiler: CompilerTools | None = None
    damage: Text | None = None
    not_checked: Text | None = None
    companions: tuple[Companion, ...] = ()
    overwritten: tuple[str, ...] = ()  # other variants that are installed, and that own the same files
    system_faults: tuple[SystemFault, ...] = ()
    built_for_python: str | None = None  # set where its wheel suits one Python only
    lacks_headers: bool = False  # CUDA's, for a framework that compiles its kernels from source
    rivals: tuple[Library, ...] = ()  # unfit copies that another package could load before its hook does

    @property
    def title(self) -> str:
        return f"{title_of(self.name)} {self.version}".rstrip()

    @property
    def cudnn_wanted(self) -> str | None:
        """Return the cuDNN that it was built for: the major alone, where only the library's name tells."""
        library = self.cudnn_library
        named = re.search(r"(?:\.so\.|64_)(\d+)", library.name) if library else None
        return self.cudnn or (named[1] if named else None)

    @property
    def cudnn_library(self) -> Library | None:
        """Return cuDNN's main file, and not one of its parts."""
        return next(
            (library for library in self.libraries if library.component == "cudnn" and not library.is_part), None
        )


class MissingSymbols(Record, frozen=True):
    """Functions that a binary imports from a framework, and that the installed release does not define."""

    binary: str
    framework: str
    count: int
    example: str
    are_lazy: bool = False  # the binary loads, and the program ends when one of them is called


class GpuPackage(Framework, frozen=True):
    """A package other than the frameworks that computes on the GPU, or is compiled against one of them.

    Its `name` is its distribution's with underscores, so that it can name a hook.
    """

    module: str = ""  # what a program imports to use it
    binaries: tuple[str, ...] = ()  # those that it would load here, which its other fields describe
    loads_after: tuple[str, ...] = ()  # the frameworks that its import loads before its own binaries
    missing_symbols: tuple[MissingSymbols, ...] = ()
    facts: dict[str, str] = {}  # noqa: RUF012 - what its own probe tells its own rules
    display_name: str = ""  # its entry's title, if it has one
    # Its import fails without those binaries; may fail; or catches their failure. Optional ones are for some uses only.
    need: Literal["required", "unknown", "guarded", "optional"] = "required"
    missing_from_framework: tuple[str, ...] = ()  # the framework's libraries that it links to, and that are not there
    required_by: tuple[str, ...] = ()  # the installed packages that need it, directly or not, and that nothing needs
    is_auxiliary: bool = False  # it has no entry, and came with an application that computes with a framework
    found_after: str | None = None  # the framework whose import, if it came first, would supply its missing libraries

    @property
    def title(self) -> str:
        return f"{self.display_name or self.distribution} {self.version}"


class Environment(Record, frozen=True):
    python: str
    prefix: str = ""
    python_version: str | None = None
    kind: Literal["venv", "conda", "system", "standalone"] = "standalone"
    site: str = ""  # where packages are installed
    activate: str | None = None  # the script that activates it
    markers: dict[str, str] = {}  # noqa: RUF012 - msgspec copies mutable defaults
    distributions: tuple[Distribution, ...] = ()
    frameworks: tuple[Framework, ...] = ()
    hooks: tuple[Hook, ...] = ()  # those that run
    unreadable: tuple[str, ...] = ()  # package records and folders that could not be read
    not_checked: Text | None = None
    unfinished_repair: bool = False
    toolkits: tuple[Toolkit, ...] = ()  # its own, from conda or wheels
    cudnn_copies: tuple[CudnnCopy, ...] = ()  # its own, whether or not they are loaded
    settings: tuple[Setting, ...] = ()  # what shell start-up files and its activation set
    idle_hooks: tuple[IdleHook, ...] = ()
    packages: tuple[GpuPackage, ...] = ()
    application: str | None = None  # the title of the portable application that it belongs to
    owner: Owner | None = None  # the project whose tool installs its packages

    @property
    def gpu_users(self) -> tuple[Framework, ...]:
        """The frameworks, and then the other GPU packages."""
        return *self.frameworks, *self.packages

    @property
    def on_windows(self) -> bool:
        return self.markers.get("sys_platform") == "win32"

    @property
    def why_not_checked(self) -> Text:
        return msg("{path} can't be examined: {reason}.", path=self.python, reason=self.not_checked)

    def hook_for(self, framework: str) -> Hook | None:
        return next((hook for hook in self.hooks if hook.framework == framework), None)

    def distribution(self, name: str) -> Distribution | None:
        return next((item for item in self.distributions if item.name == name), None)


class Snapshot(Record, frozen=True):
    machine: Machine
    environments: tuple[Environment, ...] = ()
    coverage: Coverage = Coverage()

    def including(self, newer: Environment) -> "Snapshot":
        """Return a copy with this environment in the place of the one with its interpreter, or else last."""
        environments = {environment.python: environment for environment in self.environments} | {newer.python: newer}
        return Snapshot(self.machine, tuple(environments.values()), self.coverage)
