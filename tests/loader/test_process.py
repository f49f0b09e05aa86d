"""The loader's one interface, on a package that no table knows."""

import pytest

from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.process import Loader
from gpuenv_gui.probe.environment import probe_packages
from tests.support.hooks import binary
from tests.support.platforms import WINDOWS

CORE, HELPER = (f"{name}.dll" if WINDOWS else f"lib{name}.so" for name in ("core", "helper"))


@pytest.fixture
def core(computer, wheels):
    """A binary that links to a helper, and looks for it in its own folder."""
    return computer.write(computer.folder / "package" / CORE, binary(wheels, CORE, links=[HELPER], rpath=("$ORIGIN",)))


@pytest.fixture
def loader(computer, core):
    host = computer.host()
    return Loader(host, probe_packages(host, str(computer.environment().python)), str(core))


def test_a_missing_library_is_listed_with_the_file_that_needs_it(loader, core):
    loader.use_file(str(core))
    assert loader.get(HELPER) in loader.in_use()
    assert loader.get(HELPER).path is None
    assert loader.get(HELPER).asker == str(core)


def test_a_linked_library_is_found_beside_its_user(computer, wheels, loader, core):
    helper = computer.write(core.with_name(HELPER), binary(wheels, HELPER))
    loader.use_file(str(core))
    assert loader.get(HELPER).path == str(helper)


def test_the_first_file_loaded_under_a_name_keeps_it(computer, wheels, loader, core):
    computer.write(core.with_name(HELPER), binary(wheels, HELPER))
    earlier = computer.write(computer.folder / "other" / HELPER, binary(wheels, HELPER))
    loader.preload(str(earlier), "framework")
    assert loader.in_use() == []
    loader.use_file(str(core))
    assert loader.get(HELPER).path == str(earlier)


def test_a_damaged_library_ends_the_search(computer, loader, core):
    helper = computer.write(core.with_name(HELPER), "not a library")
    loader.use_file(str(core))
    assert loader.get(HELPER).is_damaged
    with pytest.raises(DamagedBinary):
        loader.use_file(str(helper))
