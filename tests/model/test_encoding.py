"""A file gives the same text however it was saved."""

import subprocess
import sys

import pytest

from gpuenv_gui.model.encoding import decode_text
from tests.support.computer import PROJECT
from tests.support.platforms import linux_only


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["", "3.9", "home = C:/José", "# 约束\r\ntorch\r\n"])
def test_unicode_is_read_with_or_without_a_byte_order_mark(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_what_powershell_appended_does_not_spoil_the_lines_before_it():
    data = "numpy  # 约束\n".encode() + "torch\r\n".encode("utf-16-le") * 9
    assert decode_text(data).startswith("numpy  # 约束\n")


@linux_only("Windows has a code page")
@pytest.mark.parametrize("path", [b"/home/Jos\xe9", "/home/张三/env\n".encode("gbk")])
def test_a_path_that_is_not_utf8_keeps_its_bytes(path):
    assert decode_text(path).encode("utf-8", "surrogateescape") == path


def test_ascii_is_read_without_loading_chardet():
    code = "import sys; from gpuenv_gui.model.encoding import decode_text; decode_text(b'a'); print(*sys.modules)"
    assert "chardet" not in subprocess.check_output([sys.executable, "-c", code], cwd=PROJECT, text=True).split()
