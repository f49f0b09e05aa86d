"""Saved records open again, and their messages are put into words only when shown."""

import ast
import string

from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.hook import Hook
from gpuenv_gui.model.record import decode, encode
from gpuenv_gui.operations.check import check
from tests.support import stack
from tests.support.computer import FORMATS, PROJECT


def message_calls():
    for path in (PROJECT / "gpuenv_gui").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())) if path.name != "text.py" else ():
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in ("msg", "tr", "nmsg"):
                yield f"{path.name}:{node.lineno}", node


def test_messages_are_literals_whose_placeholders_are_all_given():
    calls = list(message_calls())
    assert len(calls) > 200
    for place, call in calls:
        forms = call.args[: 2 if call.func.id == "nmsg" else 1]
        assert all(isinstance(form, ast.Constant) for form in forms), place
        wanted = {name for form in forms for _, name, _, _ in string.Formatter().parse(form.value) if name}
        given = {keyword.arg for keyword in call.keywords}
        assert None in given or wanted - ({"count"} if call.func.id == "nmsg" else set()) == given, place


def test_a_saved_diagnosis_opens_whole_and_in_another_language(computer, broken):
    diagnosis = check(computer.host(), broken.python)
    reopened = decode(encode(diagnosis), Diagnosis)
    assert reopened == diagnosis
    for language, title in (
        ("zh-CN", f"{stack.TENSORFLOW} 找不到 cuDNN {stack.CUDNN_MAJOR}"),
        ("xx", f"{stack.TENSORFLOW} can't find cuDNN {stack.CUDNN_MAJOR}"),
    ):
        assert computer.on(broken, "check", "--lang", language).finding("cudnn-missing")["title"] == title
        assert str(reopened.findings[1].title) == title


def test_hook_settings_of_format_1_open_whole():
    saved = (FORMATS / "hook-1.json").read_bytes()
    assert decode(saved, Hook) == Hook(
        "tensorflow", "tensorflow.python", ("nvidia/cudnn/lib/libcudnn.so.9",), "nvidia/cuda_nvcc"
    )
