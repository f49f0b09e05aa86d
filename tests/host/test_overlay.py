"""The view of the disk in which a repair's files have already moved."""

import threading

import pytest

from gpuenv_gui.host import disk
from gpuenv_gui.host.overlay import Overlay
from gpuenv_gui.host.safe_reads import read_text
from tests.support.platforms import linux_only


@pytest.fixture
def site(tmp_path):
    for name in ("site/kept", "site/replaced", "site/removed", "stage/replaced", "stage/folder/added"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
    return tmp_path.resolve() / "site"


def overlay_of(site, *more):
    arriving = {site / name: site.parent / "stage" / name for name in ("replaced", "folder", "folder/added", *more)}
    return Overlay(arriving, [site / "replaced", site / "removed"])


def test_files_are_seen_as_they_will_be(site):
    with disk.overlaid(overlay_of(site)):
        assert sorted(disk.listdir(site)) == ["folder", "kept", "replaced"]
        assert disk.listdir(site / "folder") == ["added"]
        assert read_text(site / "folder/../replaced") == "stage/replaced"
        assert read_text(site / "kept") == "site/kept"
        assert disk.realpath(site / "folder/added") == str(site / "folder/added")
        with pytest.raises(FileNotFoundError):
            disk.stat(site / "removed")
    assert sorted(disk.listdir(site)) == ["kept", "removed", "replaced"]


def test_other_threads_see_the_disk_as_it_is(site):
    seen = []
    with disk.overlaid(overlay_of(site)):
        thread = threading.Thread(target=lambda: seen.append(read_text(site / "replaced")))
        thread.start()
        thread.join()
    assert seen == ["site/replaced"]


@linux_only("making a link needs a privilege on Windows")
def test_links_lead_to_what_will_be_there(site):
    (site.parent / "lib64").symlink_to("site")
    (site / "old link").symlink_to("removed")
    (site.parent / "stage/new link").symlink_to("kept")
    with disk.overlaid(overlay_of(site, "new link")):
        assert read_text(site.parent / "lib64/replaced") == "stage/replaced"
        assert read_text(site / "new link") == "site/kept"
        assert disk.islink(site / "new link")
        assert not disk.exists(site / "old link")
