"""A log from a GPU package, held against a check of its environment."""

import pytest

from gpuenv_gui.model.snapshot import Library, MissingSymbols
from gpuenv_gui.operations.explain import explain
from tests.support.described_packages import CPU_ONNXRUNTIME, CUBLAS, TORCH, ctranslate2, diagnosed, package
from tests.support.logs import excerpt_of

NO_CUBLAS = "RuntimeError: Library libcublas.so.12 is not found or cannot be loaded"


def explained(log, *users):
    diagnosis = diagnosed(*users)
    return explain(excerpt_of(log), diagnosis, diagnosis.snapshot.environments[0])


def for_another_torch(name):
    symbols = MissingSymbols(f"{name}/_C.so", "torch", 3, "_ZN3c104cuda9SetDeviceEa")
    return package(name, loads_after=("torch",), missing_symbols=(symbols,))


@pytest.mark.parametrize("framework", [TORCH, CPU_ONNXRUNTIME])
@pytest.mark.parametrize("before", ["", '  File "faster_whisper/transcribe.py", line 1, in encode\n'])
def test_a_missing_library_is_confirmed_by_the_package_that_lacks_it(framework, before):
    result = explained(before + NO_CUBLAS, framework, ctranslate2())
    assert result.certain
    assert result.findings[0].package == "ctranslate2"
    assert result.findings[0].components == ("cublas",)


def test_once_it_is_fixed_the_answer_says_so():
    result = explained(f"ctranslate2\n{NO_CUBLAS}", TORCH, ctranslate2(CUBLAS))
    assert str(result.findings[0].advice).startswith("A check does not show this here now")


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("WARNING[XFORMERS]: xFormers can't load C++/CUDA extensions.", "xformers"),
        ("The installed version of bitsandbytes was compiled without GPU support.", "bitsandbytes"),
        ("Could not find the bitsandbytes CUDA binary at libbitsandbytes_cuda130.so", "bitsandbytes"),
    ],
)
def test_of_several_broken_packages_the_one_that_speaks_is_the_cause(log, name):
    result = explained(log, TORCH, *map(for_another_torch, ("awq", "bitsandbytes", "xformers")))
    assert result.certain
    assert result.findings[0].package == name


def test_a_broken_package_that_the_log_has_nothing_to_do_with_is_not_its_cause():
    result = explained("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB", TORCH, ctranslate2())
    assert [finding.code for finding in result.findings][:2] == ["out-of-memory", "cuda-library-missing"]


def test_a_note_about_a_package_is_the_cause_once_a_log_shows_that_it_is_used():
    unused = package(
        "kernels", Library("libcublas.so.11", "cublas"), required_by=("an-app",), is_auxiliary=True, need="optional"
    )
    assert not diagnosed(TORCH, unused).has_errors
    log = 'File "kernels/ops.py", line 3\nImportError: libcublas.so.11: cannot open shared object file'
    assert explained(log, TORCH, unused).findings[0].package == "kernels"
