"""Our reader of packages' metadata, against the standard library's."""

import sysconfig
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest

from gpuenv_gui.probe.metadata import read_metadata

HEADERS = "Name: Tiny\nLicense: long\n        \n        Version: 9\nversion: 1.0\nRequires-Dist: a>=1\n"


def test_it_agrees_on_every_package_installed_here():
    records = list(Path(sysconfig.get_path("purelib")).glob("*.dist-info"))
    theirs = [
        (each.metadata["Name"], each.version, tuple(each.requires or ())) for each in map(PathDistribution, records)
    ]
    assert len(records) > 10
    assert [read_metadata(each) for each in records] == theirs


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_description_is_not_read_as_headers(tmp_path, newline):
    text = f"{HEADERS}\nRequires-Dist: b\nAndré"
    (tmp_path / "METADATA").write_bytes(text.replace("\n", newline).encode("latin-1"))
    assert read_metadata(tmp_path) == ("Tiny", "1.0", ("a>=1",))


def test_eggs(tmp_path):
    (single := tmp_path / "old.egg-info").write_text("Name: old\nVersion: 2\n")
    (folder := tmp_path / "egg.egg-info").mkdir()
    (folder / "PKG-INFO").write_text("Name: egg\nVersion: 3\n")
    (folder / "requires.txt").write_text("numpy<2\n")
    assert [*map(read_metadata, (single, folder, tmp_path))] == [("old", "2", ()), ("egg", "3", ("numpy<2",)), None]
