"""The interpreters that editors' settings name, and the projects that they list as recently opened."""

import ast
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from gpuenv_gui.host import disk
from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.host.system import Host
from gpuenv_gui.probe.discovery import prefixes
from gpuenv_gui.probe.discovery.prefixes import Reference
from gpuenv_gui.probe.settings_files import dig, newest_first, parse_json, read_json, read_settings, text_at

_SDK = "Python SDK"
_REMOTE = re.compile(r"[\w-]{2,}://|\\\\wsl")
_RECENT_LIST = "SELECT CAST(value AS TEXT) FROM ItemTable WHERE key = 'history.recentlyOpenedPathsList'"
_WSL_SHARE = re.compile(r"[\\/]{2}wsl(\$|\.localhost)[\\/]", re.IGNORECASE)  # to look there would start WSL


def pycharm(host: Host, project: Path) -> Iterator[Reference]:
    """Yield the interpreter that PyCharm's settings name, by the IDE's table. A module's outranks the project's."""
    modules = [child for folder in (project / ".idea", project) for child in children(folder) if child.suffix == ".iml"]
    misc = project / ".idea/misc.xml"
    named = [
        (path, element.get("jdkName"))
        for path in modules
        for element in _xml_elements(path, "orderEntry")
        if element.get("jdkType") == _SDK
    ] or [
        (misc, element.get("project-jdk-name"))
        for element in _xml_elements(misc, "component")
        if element.get("project-jdk-type") == _SDK
    ]
    table = pycharm_interpreters(host) if named else {}
    for path, name in named:
        if name:
            home = table.get(name) or (name if name.startswith(("/", "~/")) else "")
            remote = bool(_REMOTE.match(home))
            yield Reference(path, name, host.expanded(home, project) if home and not remote else None, remote)


def pycharm_interpreters(host: Host) -> dict[str, str]:
    """Return the interpreters' paths by name. Each release of each IDE has a table, and the newest counts."""
    found: dict[str, str] = {}
    for table in newest_first(folder / "options/jdk.table.xml" for folder in _jetbrains_folders(host)):
        for sdk in _xml_elements(table, "jdk"):
            values = {child.tag: child.get("value", "") for child in sdk}
            if values.get("type") == _SDK and values.get("homePath"):
                found.setdefault(values.get("name", ""), values["homePath"].replace("$USER_HOME$", str(host.home)))
    return found


def _settings_folders(host: Host) -> list[Path]:
    """Return the folders in which programs keep their settings, each in a folder of its own."""
    flatpaks = [program / "config" for program in children(host.home / ".var/app")]
    return [*filter(None, [host.config_home, host.folder("APPDATA"), *flatpaks])]


def _jetbrains_folders(host: Host) -> list[Path]:
    """Return the settings folder of each release of each of JetBrains' IDEs."""
    folders = [release for base in _settings_folders(host) for release in children(base / "JetBrains")]
    return folders + [release / "config" for release in children(host.home, r"\.PyCharm.*")]


def vs_code(host: Host, project: Path) -> Iterator[Reference]:
    """Yield the interpreter that VS Code's settings name. The folder's outrank its workspace's."""
    own = project / ".vscode/settings.json"
    sources = {own: read_json(own)}
    if sources[own] is None and "python." in (read_settings(own) or ""):
        yield Reference(own, None, None)
    sources |= {file: dig(read_json(file), "settings") for file in children(project, r".+\.code-workspace")}
    for path, settings in sources.items():
        named = text_at(settings, "python.defaultInterpreterPath") or text_at(settings, "python.pythonPath")
        if named and named not in ("python", "python3"):  # these leave the choice to the editor
            yield Reference(path, named, _vs_code_path(host, project, named))
            return


def _vs_code_path(host: Host, project: Path, named: str) -> Path | None:
    known = {f"env:{name}": value for name, value in host.environ.items()}
    known |= dict.fromkeys(("workspaceFolder", "workspaceRoot", f"workspaceFolder:{project.name}"), str(project))
    known |= {"workspaceFolderBasename": project.name, "userHome": str(host.home), "pathSeparator": "/", "/": "/"}
    text = re.sub(r"\$\{(.*?)\}", lambda found: known.get(found[1], "\0"), named.replace("\\", "/"))
    if "\0" in text:
        return None
    if "/" not in text and not disk.lexists(project / text):
        return Path(command) if (command := host.which(text)) else None
    path = host.expanded(text, project)
    # Settings are shared between Windows and Linux, which lay an environment out differently.
    for_the_other = "bin" if host.system == "windows" else "scripts"
    return path.parent.parent if path.parent.name.lower() == for_the_other and not disk.lexists(path) else path


def _xml_elements(path: Path, tag: str) -> list[ElementTree.Element]:
    text = read_settings(path) or ""
    try:
        # Entities can make a small file expand without end, and these files have none.
        return [] if "<!ENTITY" in text else list(ElementTree.fromstring(text.strip()).iter(tag))
    except (ElementTree.ParseError, ValueError):
        return []


def recent_projects(host: Host) -> list[Path]:
    """Return the projects' folders, whether or not they still exist. Those on other computers are left out."""
    named = dict.fromkeys([*_recent_in_vs_code(host), *_recent_in_jetbrains(host), *_recent_in_spyder(host)])
    paths = [Path(text) for text in named if "\0" not in text and not _WSL_SHARE.match(text)]
    folders = []
    for path in disk.reachable(filter(Path.is_absolute, paths)):
        is_workspace = path.suffix == ".code-workspace" or path.name == "workspace.json"
        folders += _workspace_folders(path) if is_workspace else [path]
    return folders


def _recent_in_vs_code(host: Host) -> Iterator[str]:
    """Yield the recent projects of VS Code and of its forks, which differ only in the name of their settings folder."""
    users = [program / "User" for base in _settings_folders(host) for program in children(base)]
    users = [user for user in users if disk.isdir(user)]
    # From 1.118 on the list is in a folder such as ~/.vscode-shared.
    databases = [shared / "sharedStorage/state.vscdb" for shared in children(host.home, r"\..+-shared")]
    databases += [user / "globalStorage/state.vscdb" for user in users]
    uris: list[str | None] = []
    for entry in (entry for database in databases for entry in _recently_opened(database)):
        uris += [text_at(entry, "folderUri"), text_at(entry, "workspace", "configPath")]
    for user in users:
        opened = dig(read_json(user / "globalStorage/storage.json"), "profileAssociations", "workspaces")
        uris += opened if isinstance(opened, dict) else ()
        for storage in children(user / "workspaceStorage"):
            described = read_json(storage / "workspace.json")
            uris.append(text_at(described, "folder") or text_at(described, "workspace"))
    yield from filter(None, map(_local_path, filter(None, uris)))


def _recently_opened(database: Path) -> list[object]:
    if not disk.isfile(database):
        return []
    try:
        import sqlite3
    except ImportError:  # a Python that was built without it; the editor's other lists are still read
        return []
    # Immutable, so that no lock is taken and no journal is written beside a running editor.
    address = f"{database.absolute().as_uri()}?immutable=1"
    try:
        with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
            row = connection.execute(_RECENT_LIST).fetchone()
    except sqlite3.Error:
        return []
    entries = dig(parse_json(text_at(row and row[0]) or ""), "entries")
    return entries if isinstance(entries, list) else []


def _local_path(uri: str) -> str | None:
    if not uri.startswith("file://"):
        return None
    server, _, path = unquote(uri.removeprefix("file://")).partition("/")
    if os.name == "nt":
        return f"//{server}/{path}" if server else path
    return None if server else f"/{path}"


def _workspace_folders(workspace: Path) -> list[Path]:
    listed = None if prefixes.is_online_only(workspace) else dig(read_json(workspace), "folders")
    named = (text_at(folder, "path") for folder in listed) if isinstance(listed, list) else ()
    return [Path(os.path.normpath(workspace.parent / path)) for path in named if path and not _WSL_SHARE.match(path)]


def _recent_in_jetbrains(host: Host) -> Iterator[str]:
    for folder in _jetbrains_folders(host):
        for listing in children(folder / "options", r"recentProject(s|Directories)\.xml"):
            named = [entry.get("key") for entry in _xml_elements(listing, "entry")]
            named += [item.get("value") for older in _xml_elements(listing, "list") for item in older]
            yield from (path.replace("$USER_HOME$", str(host.home)) for path in named if path)


def _recent_in_spyder(host: Host) -> Iterator[str]:
    for folder in (host.config_home / "spyder-py3", host.home / ".spyder-py3"):
        for settings in children(folder / "config", r".*\.ini"):
            for written in re.findall(r"^recent_projects *= *(\[.*\])", read_settings(settings) or "", re.MULTILINE):
                with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                    yield from filter(None, map(text_at, ast.literal_eval(written)))
