"""The miniatures and the stand-in driver behave under Windows' loader as the real ones do."""

import ctypes

import pytest

from gpuenv_gui.host.worker import merged_answers, worker_command
from gpuenv_gui.loader.pe import FileVersion, file_version, read_pe
from tests.support import mingw


def test_a_made_dll_has_its_imports_version_and_code(tmp_path):
    made = tmp_path / "made.dll"
    details = {"imports": ["other.dll"], "version": "1.2.3", "product": "Made", "linker": (14, 29)}
    made.write_bytes(mingw.dll(made.name, "int seven(void) { return 7; }", **details))
    assert "other.dll" in read_pe(str(made)).needed
    assert read_pe(str(made)).linker == ((14, 29))
    assert file_version(str(made)) == FileVersion("1.2.3.0", "Made")
    with pytest.raises(FileNotFoundError):
        ctypes.CDLL(str(made))
    (tmp_path / "other.dll").write_bytes(mingw.dll("other.dll"))
    assert ctypes.CDLL(str(made)).seven() == 7


def test_tensorflow_finds_the_wheels_only_through_path(computer, broken, wheels):
    broken.install(*wheels.pinned())
    assert not computer.ask_tensorflow(broken, "tf.usable")
    for folder in broken.site.glob("nvidia/*/bin"):
        computer.search_first(folder)
    usable, cudnn, loaded = computer.ask_tensorflow(broken, "[tf.usable, tf.cudnn, tf.loaded]")
    assert usable is True
    assert cudnn == 8905
    assert str(broken.site / "nvidia/cudnn/bin/cudnn_ops_infer64_8.dll") in loaded


@pytest.mark.parametrize("worker", ["cuda", "nvml"])
def test_both_of_the_drivers_libraries_answer(computer, worker):
    outcome = computer.host().run(worker_command(worker), 60)
    assert outcome.ok, outcome.stderr
    assert "RTX 3090" in str(merged_answers(outcome.stdout))
