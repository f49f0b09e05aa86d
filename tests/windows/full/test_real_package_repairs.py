"""A repair of real CTranslate2 with NVIDIA's real DLLs, judged by CTranslate2's own loader."""

import os

from tests.support.computer import steps
from tests.support.ctranslate2_loader import OPENS_CUBLAS, answer, failure_of, files_of

CUBLAS = "__import__('_winapi').GetModuleFileName(ctypes.CDLL('cublas64_12.dll', winmode=0)._handle)"


def test_ctranslate2_gets_cublas(online, from_pypi):
    environment = from_pypi("faster-whisper==1.2.1", "ctranslate2==4.9.5", name="王 小明/项目")
    before, path = files_of(environment), online.environ["PATH"]
    assert "0xe06d7363" in failure_of(online, environment, OPENS_CUBLAS).lower()  # an exception of C++
    assert online.on(environment, "check").codes() == ["cuda-library-missing"]

    fixed = online.on(environment, "fix", "--yes")
    assert (fixed.code, fixed.codes(), online.environ["PATH"]) == (0, [], path)
    loaded = answer(online, environment, OPENS_CUBLAS, CUBLAS)
    assert os.path.samefile(loaded, environment.site / "nvidia/cublas/bin/cublas64_12.dll")
    assert steps(online.on(environment, "fix", "--yes")) == []

    assert online.on(environment, "undo", "--yes").code == 0
    assert files_of(environment) == before
    assert "0xe06d7363" in failure_of(online, environment, OPENS_CUBLAS).lower()
