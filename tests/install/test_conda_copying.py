"""Paths in a copy of a conda environment lead to the copy, and nothing else changes."""

import io
import os
import zipfile

import pytest

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.install.conda.copying import Relocation
from tests.support.platforms import linux_only


@pytest.fixture
def old(tmp_path):
    (tmp_path / "env").mkdir()
    return tmp_path / "env"


def copied(old, files, padded=()):
    new = old.with_name("env-gpu")
    for name, data in files.items():
        (old / name).parent.mkdir(parents=True, exist_ok=True)
        (old / name).write_bytes(data)
    relocation = Relocation(old, new, padded)
    relocation.copy((), Cancel())
    assert {name: (old / name).read_bytes() for name in files} == files
    return new, relocation


def test_only_the_environments_own_path_is_rewritten(old):
    others = f"{old}-data {old}2/lib {old}.bak /mnt{old.as_posix()}/lib {old / 'pkgs'} {old / 'envs/other'}"
    new, _ = copied(old, {"settings": f"-L{old / 'lib'} '{old}' {others}".encode()})
    assert (new / "settings").read_text() == f"-L{new / 'lib'} '{new}' {others}"


@linux_only("conda rewrites no binaries on Windows")
def test_condas_binaries_keep_their_size_and_others_their_bytes(old):
    data = b"\x7fELF\0" + f"{old}/a:{old}/b".encode() + bytes(100) + b"next\0"
    new, _ = copied(old, {"of_conda.so": data, "of_pip.so": data}, ["of_conda.so"])
    assert (new / "of_conda.so").read_bytes() == b"\x7fELF\0" + f"{new}/a:{new}/b".encode() + bytes(92) + b"next\0"
    assert (new / "of_pip.so").read_bytes() == data


def test_windows_launchers_start_the_copys_python(old):
    script = io.BytesIO()
    with zipfile.ZipFile(script, "w") as archive:
        archive.writestr("__main__.py", "print()")
    launcher = b"MZ\0\0#!" + bytes(old / "python.exe") + b"\r\n" + script.getvalue()
    new, relocation = copied(old, {"Scripts/pip.exe": launcher, "Scripts/other.exe": b"MZ\0" + bytes(old) + b"\0"})
    assert b"#!" + bytes(new / "python.exe") in (new / "Scripts/pip.exe").read_bytes().replace(b'#!"', b"#!")
    with zipfile.ZipFile(new / "Scripts/pip.exe") as archive:
        assert archive.read("__main__.py") == b"print()"
    assert relocation.unchanged == ["Scripts/other.exe"]


def test_a_relative_path_to_a_project_still_leads_there(old):
    new, _ = copied(old, {"site/easy-install.pth": b"../../project\r\n./inside.egg\r\n"})
    assert (new / "site/easy-install.pth").read_bytes() == bytes(old.with_name("project")) + b"\r\n./inside.egg\r\n"


def test_only_what_is_shared_already_is_linked(old):
    (old / "shared").write_text("from the cache")
    os.link(old / "shared", old.with_name("cache"))
    new, _ = copied(old, {"own": b"the user's"})
    assert os.path.samefile(new / "shared", old / "shared")
    assert not os.path.samefile(new / "own", old / "own")
