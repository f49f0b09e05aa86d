"""The interpreters that PyCharm's and VS Code's settings name."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children
from gpuenv_gui.probe.discovery.clue import Clue
from gpuenv_gui.probe.settings_files import dig, newest_first, read_json, read_settings, text_at

_SDK = "Python SDK"
_REMOTE = re.compile(r"[\w-]{2,}://|\\\\wsl")


def pycharm(host: Host, project: Path) -> Iterator[Clue]:
    """A module's own choice outranks the project's. Both give a name, which the IDE's own table explains."""
    modules = [child for folder in (project / ".idea", project) for child in children(folder) if child.suffix == ".iml"]
    misc = project / ".idea/misc.xml"
    named = [
        (path, element.get("jdkName"))
        for path in modules
        for element in elements(path, "orderEntry")
        if element.get("jdkType") == _SDK
    ] or [
        (misc, element.get("project-jdk-name"))
        for element in elements(misc, "component")
        if element.get("project-jdk-type") == _SDK
    ]
    table = pycharm_interpreters(host) if named else {}
    for path, name in named:
        if name:
            home = table.get(name) or (name if name.startswith(("/", "~/")) else None)
            if home and _REMOTE.match(home):
                yield Clue(path, name, None, remote=True)
            else:
                yield Clue(path, name, host.expanded(home, project) if home else None)


def pycharm_interpreters(host: Host) -> dict[str, str]:
    """By name. Each release of each IDE has a table, and the one written last counts."""
    found: dict[str, str] = {}
    for table in newest_first(folder / "options/jdk.table.xml" for folder in jetbrains_folders(host)):
        for sdk in elements(table, "jdk"):
            values = {child.tag: child.get("value", "") for child in sdk}
            if values.get("type") == _SDK and values.get("homePath"):
                found.setdefault(values.get("name", ""), values["homePath"].replace("$USER_HOME$", str(host.home)))
    return found


def settings_folders(host: Host) -> list[Path]:
    """Return the folders in which programs keep their settings, each in a folder of its own."""
    flatpaks = [program / "config" for program in children(host.home / ".var/app")]
    return [*filter(None, [host.config_home, host.folder("APPDATA"), *flatpaks])]


def jetbrains_folders(host: Host) -> list[Path]:
    """Return the settings folder of each release of each of JetBrains' IDEs."""
    folders = [release for base in settings_folders(host) for release in children(base / "JetBrains")]
    return folders + [release / "config" for release in children(host.home, r"\.PyCharm.*")]


def vs_code(host: Host, project: Path) -> Iterator[Clue]:
    """The folder's settings outrank its workspace's."""
    own = project / ".vscode/settings.json"
    sources = [(own, read_json(own))]
    sources += [
        (child, dig(read_json(child), "settings")) for child in children(project) if child.suffix == ".code-workspace"
    ]
    if sources[0][1] is None and "python." in (read_settings(own) or ""):
        yield Clue(own, None, None)
    for path, settings in sources:
        named = text_at(settings, "python.defaultInterpreterPath") or text_at(settings, "python.pythonPath")
        if named and named not in ("python", "python3"):  # these leave the choice to the editor
            yield Clue(path, named, _vs_code_path(host, project, named))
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


def elements(path: Path, tag: str) -> list["Element"]:
    text = read_settings(path) or ""
    try:
        # Entities can make a small file expand without end, and these files have none.
        return [] if "<!ENTITY" in text else list(ElementTree.fromstring(text.strip()).iter(tag))
    except (ElementTree.ParseError, ValueError):
        return []
