"""What goes into the frozen folder."""

import re
from pathlib import Path, PurePath

import uv

PROJECT = Path(__file__).resolve().parents[1]
# The program uv lies at the bundle's top, where the package of that name would.
UNUSED_MODULES = ["uv", "tkinter", "unittest", "pydoc", "setuptools", "pkg_resources", "readline", "numpy"]
UNUSED_MODULES += [f"PySide6.Qt{name}" for name in ("Network", "DBus", "OpenGL", "Qml", "Quick", "Svg")]
_KEPT_PLUGINS = re.compile(
    r"platforms/(lib)?q(xcb|wayland|wayland-generic|offscreen|windows)\.|wayland-(shell-integration|decoration-client)/"
    r"|(iconengines|imageformats)/(lib)?q(svgicon|svg|ico)\.|platforminputcontexts/lib(compose|ibus)"
    r"|platformthemes/libqxdgdesktopportal"
)
_GPU_CHECK = "gpu_check.py"  # runs in the user's Python; as a module it would pull its framework into the bundle
Entry = tuple[str, str, str]  # PyInstaller's: the place in the bundle, the source, the kind


def programs() -> list[tuple[str, str]]:
    return [(uv.find_uv_bin(), ".")]


def resources() -> list[tuple[str, str]]:
    """Return the plain files with their folders in the bundle: the resources, and the packages' tables and tests."""
    shared = (path for path in (PROJECT / "resources").rglob("*") if path.is_file() and path.suffix != ".pyc")
    own = (path for name in ("*.csv", _GPU_CHECK) for path in (PROJECT / "gpuenv_gui/packages").glob(f"*/{name}"))
    return [
        *((str(path), str("gpuenv_gui" / path.parent.relative_to(PROJECT))) for path in shared),
        *((str(path), str(path.parent.relative_to(PROJECT))) for path in own),
    ]


def modules() -> list[str]:
    """Return all of our modules, since workers, commands and the packages' modules are imported by name."""
    files = (path for path in (PROJECT / "gpuenv_gui").rglob("*.py") if path.name not in ("__main__.py", _GPU_CHECK))
    paths = (path.relative_to(PROJECT).with_suffix("") for path in files)
    return sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)


def without_unused_qt(binaries: list[Entry], datas: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Leave out the plug-ins that the window never loads, and the libraries that only they need."""
    from PyInstaller.depend.bindepend import get_imports

    by_name = {PurePath(place).name.lower(): source for place, source, kind in binaries if kind != "SYMLINK"}

    def needs(sources: set[str]) -> set[str]:
        found, waiting = set(sources), list(sources)
        while waiting:
            named = {by_name.get(PurePath(name).name.lower()) for name, _ in get_imports(waiting.pop())}
            waiting += (more := set(filter(None, named)) - found)
            found |= more
        return found

    unused = {source for place, source, _ in binaries if _is_unused(place)}
    only_theirs = needs(unused)
    gone = only_theirs - needs(set(by_name.values()) - only_theirs)
    names = {PurePath(source).name for source in gone}

    def is_kept(entry: Entry) -> bool:
        place, source, kind = entry
        return not (_is_unused(place) or source in gone or (kind == "SYMLINK" and PurePath(place).name in names))

    return [*filter(is_kept, binaries)], [*filter(is_kept, datas)]


def _is_unused(place: str) -> bool:
    path = PurePath(place).as_posix()
    if not path.startswith("PySide6/"):
        return False
    if "/translations/" in path:
        languages = {file.stem for file in (PROJECT / "resources/translations").glob("*.po")}
        return PurePath(path).stem.removeprefix("qtbase_") not in languages
    return path.endswith("opengl32sw.dll") or ("/plugins/" in path and not _KEPT_PLUGINS.search(path))
