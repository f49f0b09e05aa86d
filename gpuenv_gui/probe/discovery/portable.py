"""The Pythons that Windows programs such as ComfyUI carry in their own folder."""

from pathlib import Path

from gpuenv_gui.host import disk
from gpuenv_gui.host.system import Host, children

_EMBEDDED = ("python_embeded", "python_embedded")  # the first is ComfyUI's spelling
_INSIDE = (*_EMBEDDED, "python", "runtime", "system/python", "installer_files/env")


def carried_by(program: Path) -> list[Path]:
    """ComfyUI's own folder lies beside its Python, and unpacking its archive often adds a folder around both."""
    inner = [child for child in children(program) if child.name.lower().startswith("comfyui")]
    around = [program.parent] if program.name.lower() == "comfyui" else []
    candidates = [program / name for name in _INSIDE]
    candidates += [folder / name for folder in (*inner, *around) for name in _EMBEDDED]
    return [candidate for candidate in candidates if disk.isfile(candidate / "python.exe")]


def is_portable(folder: Path) -> bool:
    """Return whether a Python was installed or unpacked into the folder."""
    name = folder.name.lower()
    return (name.startswith("python") or name in ("runtime", "env")) and disk.isfile(folder / "python.exe")


def in_program_files(host: Host) -> list[Path]:
    """Return the Pythons that lie straight in that folder. Deeper ones are other programs', such as LibreOffice's."""
    return [*filter(is_portable, children(host.program_files))] if host.system == "windows" else []
