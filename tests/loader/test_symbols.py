"""Symbols are found as the system's loader finds them, and damaged files give an answer."""

import contextlib
import random
import re
import subprocess

import pytest

from gpuenv_gui.loader import fatbin, symbols
from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.contents import find_texts, read_contents
from tests.support import extensions
from tests.support.platforms import linux_only

ANY = re.compile(rb"^f_")


def compiled(path, source, *flags):
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", *flags, "-o", path], input=source, text=True, check=True)
    return str(path)


@linux_only("ELF")
@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_both_kinds_of_hash_table(tmp_path, style):
    names = [f"f_with_a_long_name_{number}" for number in range(300)]
    flag = f"-Wl,--hash-style={style}"
    library = compiled(tmp_path / "library.so", extensions.defining(*names[::2]) + extensions.calling(names[1]), flag)
    user = compiled(tmp_path / "user.so", extensions.calling(*names), flag)
    assert symbols.undefined_in_elf(user, ANY, [library]) == sorted(name.encode() for name in names[1::2])


@linux_only("ELF")
@pytest.mark.parametrize(("binding", "is_lazy"), [("lazy", True), ("now", False)])
def test_a_file_can_demand_immediate_binding(tmp_path, binding, is_lazy):
    user = compiled(tmp_path / "user.so", extensions.calling("f_gone"), f"-Wl,-z,{binding}")
    assert symbols.can_bind_lazily(user, [b"f_gone"]) == is_lazy


@linux_only("ELF")
def test_garbled_files_raise_nothing_but_damage(tmp_path):
    source = extensions.calling("f_gone") + extensions.defining("f_here") + extensions.fatbin("sm_86")
    compiled(whole := tmp_path / "whole.so", source, "-s", "-Wl,-z,noseparate-code")
    chance, readable = random.Random(0), 0
    for number in range(400):
        data = bytearray(whole.read_bytes())
        for _ in range(30):
            data[chance.randrange(6, len(data))] = chance.choice([0, 255, chance.randrange(256)])
        (path := tmp_path / f"{number}.so").write_bytes(data)
        fatbin.architectures(str(path))
        with contextlib.suppress(DamagedBinary):
            find_texts(str(path), read_contents(str(path)).constants, ANY)
            symbols.undefined_in_elf(str(path), ANY, [str(path)])
            symbols.can_bind_lazily(str(path), [b"f_gone"])
            readable += 1
    assert 0 < readable < 400


def test_a_text_is_found_across_two_reads(tmp_path):
    (path := tmp_path / "file").write_bytes(bytes((1 << 20) - 5) + b"libcublas.so.12\0")
    spans = [(0, path.stat().st_size)]
    assert find_texts(str(path), spans, re.compile(rb"libcublas\.so\.\d+(?=\0)")) == {"libcublas.so.12"}
