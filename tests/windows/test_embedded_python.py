"""Triton in a portable application's embedded Python."""

import platform
import shutil
import sys
from pathlib import Path

from tests.support.add_ons import AddOns, about, finding_about
from tests.support.publishers import nuget_python, publishing
from tests.support.wheels import unpack


def test_fix_adds_the_headers_and_undo_takes_them_away(computer, wheels):
    own, base = computer.home / "ComfyUI_windows_portable/python_embeded", Path(sys.base_prefix)
    name, python = "python{}{}".format(*sys.version_info), own / "python.exe"
    (own / "Lib/site-packages").mkdir(parents=True)
    for file in (base / "python.exe", base / f"{name}.dll", *base.glob("vcruntime*.dll"), *base.glob("zlib.dll")):
        shutil.copy(file, own)
    computer.write(own / f"{name}._pth", f"{base / 'Lib'}\r\n.\r\nimport site\r\n")
    files = {"runtime/build.py": 'get("CC")', "runtime/tcc/tcc.exe": ""}
    unpack(AddOns(wheels).package("triton-windows", "3.5.0", "triton", files), own / "Lib/site-packages")

    def run(*words):
        return computer.gpuenv(*words, "--python", python, "--json")

    assert "gpuenv fix" in finding_about(run("check"), "triton-windows")["advice"]
    with publishing(computer) as servers:
        servers.documents |= nuget_python(platform.python_version())
        fixed = run("fix", "--yes")
    assert fixed.code == 0, fixed.out
    assert about(run("check"), "triton-windows") == []
    assert (own / "include/Python.h").is_file()
    assert (own / f"libs/{name}.lib").is_file()

    assert run("undo", "--yes").code == 0
    assert not (own / "include").exists()
    assert not (own / "libs").exists()
