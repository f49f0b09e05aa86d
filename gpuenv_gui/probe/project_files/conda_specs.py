"""Parses conda's package specifications, and looks their names up among PyPI's."""

import re
from dataclasses import dataclass

from packaging.utils import canonicalize_name

from gpuenv_gui.knowledge.tables import table
from gpuenv_gui.model.text import msg
from gpuenv_gui.probe.project_files.documents import Node
from gpuenv_gui.probe.project_files.version_ranges import from_conda

_SPEC = re.compile(r"(?:\S+::)?([A-Za-z0-9_][\w.-]*)\s*([^\[\]]*)(?:\[(.*)\])?")
_VERSION_AND_BUILD = re.compile(r"((?:[<>!=~,|]*[\w.*+!]+)(?:[,|<>][<>!=~]*[\w.*+!]+)*)(?:[= ]([\w.*+]+))?")
_EXACT = re.compile(r"=*(\d[\w.+!]*)")


@dataclass(frozen=True)
class CondaSpec:
    node: Node
    name: str
    version: str  # in conda's syntax
    build: str

    @property
    def exact(self) -> str:
        """Return the version if just one is named, in which case conda also allows those that begin with it."""
        return found[1] if (found := _EXACT.fullmatch(self.version)) else ""

    @property
    def specifier(self) -> str:
        """Return its limits for pip. Some of conda's versions, such as 9e, have no form there."""
        try:
            return from_conda(self.version)
        except ValueError:
            return ""

    @property
    def kind(self) -> str:
        """Return its kind, as in conda_names.csv."""
        # The build of a package for Python names that: py311h1234567_0, pyhd8ed1ab_0.
        is_native = re.fullmatch(r"(\w+_)?h[0-9a-f]{7}_\d+", self.build) and "py" not in self.build
        listed = self._row.get("kind")
        return listed or ("system" if is_native and not self.name.endswith("-gpu") else "pypi")

    @property
    def pypi_name(self) -> str:
        return self._row.get("pypi") or canonicalize_name(self.name).strip("-")

    @property
    def marker(self) -> str:
        return self._row.get("marker", "")

    @property
    def _row(self) -> dict[str, str]:
        return next((row for row in table("conda_names") if re.fullmatch(row["pattern"], self.name)), {})


def conda_spec(node: Node) -> CondaSpec:
    """Parse forms such as `numpy=1.26`, `numpy >=1, <2`, `channel::numpy=1.26.4=py311_0` and `numpy[version='<2']`."""
    if spec := _SPEC.fullmatch(node.text()):
        rest = re.sub(r"\s*([,|])\s*", r"\1", re.sub(r"([<>=~!])\s+", r"\1", " ".join(spec[2].split())))
        limits = _VERSION_AND_BUILD.fullmatch(re.sub(r" (?=[<>!])", ",", rest) or "*")
        if limits and re.match(r"[<>!=~]*v?[\d*]", limits[1]):
            keys = {key: "".join(value) for key, *value in _keywords(spec[3] or "")}
            return CondaSpec(node, spec[1].lower(), keys.get("version", limits[1]), keys.get("build", limits[2] or ""))
    raise node.error(msg("“{text}” is not a conda package such as numpy=2.1", text=node.shown))


def _keywords(text: str) -> list[tuple[str, ...]]:
    return re.findall(r"""(\w+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^,\s]+))""", text)
