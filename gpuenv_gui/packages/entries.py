"""What a package's entry can say. `<name>/entry.py` defines the subclass `Entry`, and overrides only what differs.

Patterns are regular expressions. Unless stated otherwise they must match a whole normalised distribution name.
"""

import importlib
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from gpuenv_gui.bundled import PACKAGE
from gpuenv_gui.knowledge.tables import read_table
from gpuenv_gui.model.add_ons import SourceFacts
from gpuenv_gui.model.build import Build
from gpuenv_gui.model.finding import Severity
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.record import Record
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.model.text import Text
from gpuenv_gui.packages.catalogue import ADD_ON_TITLES, FRAMEWORK_TITLES, title_of


class LogPatterns(Record, frozen=True):
    """How logs and people speak of a package. The patterns are searched for as `logs/facts/claims.py` describes."""

    names: str = ""  # whatever may stand before its version, or a companion's
    aliases: Mapping[str, str] = {}  # the distributions that such names stand for, with "?" if the variant is open
    abbreviation: str = ""  # a name that only people write, and never pip
    ambiguous_name: str = ""  # its CPU distribution, if people call the GPU one by that name too
    stem: str = ""  # how its distributions' names begin, if not always with its own name
    heading: str = ""  # what precedes its version in a program's report
    signs: Mapping[str, int] = {}  # weighted: its own log lines and files, then its name, then what is built on it
    wins_ties: bool = False  # its logs also hold another package's signs
    versions: tuple[str, ...] = ()  # messages that state its installed version
    versions_need_name: bool = False  # those count only in a text that names it
    cuda: tuple[str, ...] = ()  # messages that state the CUDA that it was built for
    without_cuda: tuple[str, ...] = ()
    lists_its_libraries: bool = False  # it logs each library that it asks for
    rebuilt_releases: tuple[tuple[int, int], ...] = ()  # those that NVIDIA has built again, for a newer CUDA
    states_one_version: bool = False  # so two in one text come from two environments


class Package:
    """The entry of a package of which only the name is known."""

    # Names
    description: Text | None = None  # what it is used for, in a beginner's words
    distributions = ""  # pattern of the variants that provide it; by default, its name
    typed_names = ""  # pattern of what people type, without spaces, hyphens and underscores; by default, its name
    cpu_distribution = ""  # a variant that has no CUDA
    gpu_distribution = ""  # a variant that has CUDA, although its name does not say so
    renamed_at: Mapping[str, str] = {}  # by distribution, the release from which the GPU build goes by another name
    import_name = ""  # an add-on's, if its files do not tell
    companions: tuple[str, ...] = ()  # compiled against it; each has a column in builds.csv
    companions_left_out: Text | None = None  # said when they have no wheels for the Python
    parts = ""  # pattern of the distributions that hold its native code, if it is itself the same for every CUDA
    cuda_parts = ""  # pattern of its distributions that serve one major release of CUDA
    pinned_by_build: tuple[str, ...] = ()  # dependencies of which each build needs its own release
    ecosystem = ""  # pattern of the packages that follow it into an environment of its own
    model_libraries = ""  # pattern of the libraries whose users mean to compute with it
    always_meant_for_gpu = False  # even where another package has pulled in a CPU build of it
    refuses_two_variants = False  # to start, even where the files of one are whole
    without_cuda_evidence: Text | None = None  # what shows that it lacks CUDA, if not its build information
    logs = LogPatterns()

    # Where its builds are published
    index_urls: Mapping[str, str] = {}  # by the column `index` of builds.csv; they may hold {variant} and {system}
    link_pages: Mapping[str, str] = {}  # likewise, for pip's --find-links
    windows_index = ""  # takes the place of that column for Windows
    maker_url = ""  # how its maker's addresses begin
    maker_packages: tuple[str, ...] = ()  # what the maker builds, and does not merely pass on; itself first
    one_build_address = ""  # pattern that is searched for in an address, to tell that it serves a single build
    one_build_per_release = False  # its version therefore tells its CUDA
    one_build_per_cuda_minor = False  # several for one major release of CUDA, each for other GPUs
    variant_in_local_version = False  # as in 2.7.1+cu128, for its companions too
    variant_in_post_release = False  # as in 2.6.2.post120
    often_built_from_source = False  # so the table says nothing of a copy that does not name its CUDA

    # What it needs from CUDA
    carries_its_libraries = False  # whatever it does not require, it bundles or takes from conda
    components: tuple[str, ...] = ()  # what it loads beside cuDNN, for a build that does not bring them
    compile_components: tuple[str, ...] = ()  # what it needs in order to compile kernels, if not XLA's tools
    uses_cudnn = True
    refused_cudnn: tuple[int, ...] | None = None
    tolerates_older_cudnn = False  # it warns of an older minor release, and goes on
    finds_wheels_from: tuple[int, int] | None = None  # the first release that looks in the folders of NVIDIA's wheels
    prefers_toolkit_ptxas = False  # to the one in its wheel
    builds_extensions = False  # with a toolkit, which must fit its CUDA
    # The first releases whose XLA looks for ptxas and libdevice in these places. Source: the PyPI wheels' binaries.
    xla_searches_prefix_from: tuple[int, ...] = ()
    xla_searches_cuda_home_from: tuple[int, ...] = ()

    # Building it from source
    gigabytes_per_job = 3  # of memory, for each file that is compiled at the same time

    # Its start-up hook
    hook_trigger = ""  # imported before its native code, and not by tools that only ask whether it is installed
    hook_links_in: str | None = None  # as in Hook

    def __init__(self, name: str) -> None:
        self.name, self.title = name, ADD_ON_TITLES.get(name) or title_of(name)
        self.distributions = self.distributions or re.escape(name.replace("_", "-"))
        self.typed_names = self.typed_names or re.escape(name.replace("_", ""))
        self.hook_trigger = self.hook_trigger or name

    @property
    def is_listed(self) -> bool:
        return self.name in FRAMEWORK_TITLES or self.name in ADD_ON_TITLES

    def module(self, name: str) -> ModuleType | None:
        """Import one of the modules in its folder, if it has that one."""
        full_name = f"gpuenv_gui.packages.{self.name}.{name}"
        return importlib.import_module(full_name) if self.is_listed and find_spec(full_name) else None

    def file(self, name: str) -> Path:
        return PACKAGE / "packages" / self.name / name

    def table(self, name: str) -> tuple[dict[str, str], ...]:
        """Return the rows of one of its tables, all of which are optional."""
        return _optional_table(self.file(f"{name}.csv")) if self.name in FRAMEWORK_TITLES else ()

    def cuda_distribution(self, distribution: str, cuda: str) -> str:
        """Return the distribution that holds its GPU code, and whose metadata names NVIDIA's wheels."""
        return distribution

    def brings_libraries(self, version: str) -> bool:
        """Tell whether CUDA's libraries are inside this release's wheel, or among its plain dependencies."""
        return self.carries_its_libraries

    def can_use_wheels(self, build: Build, machine: Machine) -> bool:
        """Tell whether NVIDIA's wheels can supply this build's libraries, with the hook if need be."""
        return True

    def prefers_older_wheels(self, cuda: str) -> bool:
        """Tell whether its build for this CUDA would load an older CUDA's wheel in place of its own."""
        return False

    def source_facts(self, facts: SourceFacts, version: str) -> SourceFacts:
        """Correct what was read from its source archive."""
        return facts

    def build_variables(self, architectures: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
        """Return what its build needs in order to compile for these GPUs, such as 8.6 or 9.0+PTX."""
        return {}

    def oldest_gpu(self, version: str) -> str | None:
        """Return the lowest compute capability that any build of this release runs on, if it has its own limit."""
        return None

    def has_cxx11_abi(self, version: str, cuda: str) -> bool:
        """Tell whether its maker's Linux build has the C++11 ABI, which extensions must share."""
        return True

    def published_version(self, build: Build, distribution: str, version: str) -> str:
        """Return the version under which its maker's index serves this build of it, or of a companion."""
        return version

    def uses_gpu_on_windows(self, version: str) -> bool:
        """Tell whether this release has a build with CUDA for native Windows."""
        return True

    def falls_back_on_wheel_tools(self, version: str) -> bool:
        """Tell whether it looks in NVIDIA's wheel for compiler tools that the user's own folder lacks."""
        return False

    def missing_compiler_severity(self, version: str) -> Severity | None:
        return "error"

    def porting_advice(self, old_version: str, new_versions: Iterable[str]) -> list[Text]:
        """Return what to know before choosing one of these releases instead."""
        return []

    def porting_notes(self, old_version: str, new_version: str) -> list[Text]:
        """Return what to know before a repair replaces one release with the other."""
        return []

    def other_sources(self, version: str, capability: str) -> list[Text]:
        """Return where to find a build for this GPU that the table does not list."""
        return []

    def ways_to_keep(self, version: str, capability: str) -> list[Text]:
        """Return how this installed release could be kept, although it has no code for this GPU."""
        return []

    def preloading_advice(self, build: Build, hook_advice: Text) -> Text:
        """Return how to make a build find NVIDIA's wheels, given the advice to install the hook."""
        return hook_advice

    def needs_preloading(self, framework: Framework) -> bool:
        """Tell whether the GPU test must load libraries first that the check does not expect a program to find."""
        return False

    def test_arguments(self, environment: Environment, framework: Framework) -> list[str]:
        """Return the arguments for its `gpu_check.py`."""
        return []


@lru_cache
def entry_of(name: str) -> Package:
    """Return the entry of a framework or another GPU package, or a blank one if the catalogue has none."""
    if name not in FRAMEWORK_TITLES and name not in ADD_ON_TITLES:
        distribution = name.replace("_", "-")
        add_ons = map(entry_of, ADD_ON_TITLES)
        return next((entry for entry in add_ons if re.fullmatch(entry.distributions, distribution)), Package(name))
    entry: Package = importlib.import_module(f"gpuenv_gui.packages.{name}.entry").Entry(name)
    return entry


def entries() -> list[Package]:
    """Return the frameworks' entries."""
    return [entry_of(name) for name in FRAMEWORK_TITLES]


@lru_cache
def _optional_table(path: Path) -> tuple[dict[str, str], ...]:
    return read_table(path) if path.exists() else ()
