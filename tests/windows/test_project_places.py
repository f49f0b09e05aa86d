"""Finding projects in Windows' known folders and on its drives, and keeping out of what is not on the disk."""

import os

from gpuenv_gui.host import mounts
from tests.support.discovery import found, listed, sketch

SHELL_FOLDERS = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Explorer\User Shell Folders"


def test_known_folders_and_the_top_levels_of_drives(computer, registry):
    computer.environ.update(OneDriveCommercial=str(computer.folder / "OneDrive - 大学"), DISK=str(computer.folder))
    registry.put(SHELL_FOLDERS, {"Personal": r"%DISK%\文档"})
    places = [computer.folder / "文档/a/b/c/d/.venv", computer.folder / "OneDrive - 大学/桌面/thesis/.venv"]
    made = [sketch(computer, place) for place in (*places, computer.root / "AI/projects/yolo/venv")]
    for name in ("Windows/a/venv", "Users/other/venv", "Program Files/Tool/venv", "$Recycle.Bin/a/venv"):
        sketch(computer, computer.root / name)
    assert found(computer) == listed(*made)


def test_which_drives_are_on_the_network():
    assert mounts.is_network_drive("\\\\server\\share\\")
    for top in (f"{os.environ['SYSTEMDRIVE']}\\", f"\\\\?\\{os.environ['SYSTEMDRIVE']}\\", "\\\\.\\pipe\\"):
        assert not mounts.is_network_drive(top)


def test_a_disconnected_drive_on_path_costs_one_warning(computer, monkeypatch):
    top = next(f"{letter}:\\" for letter in "QRSTUV" if not os.path.exists(f"{letter}:\\"))
    monkeypatch.setattr(mounts, "is_network_drive", lambda asked: asked.upper() == top)
    computer.environ["PATH"] += f';{top}tools;"{top.lower()}cuda\\bin"'
    run = computer.gpuenv("check", "--all", "--json")
    assert run.codes() == ["not-checked"]
    assert [folder.upper() for folder in run.json["coverage"]["dead_folders"]] == [top]
