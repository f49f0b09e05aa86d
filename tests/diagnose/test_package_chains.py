"""GPU packages in the chain, the CUDA numbers, the verdict and the JSON."""

import pytest
from msgspec.structs import replace

from gpuenv_gui.cli.documents import check_document
from gpuenv_gui.model import wording
from gpuenv_gui.model.finding import root_causes
from gpuenv_gui.model.text import verbatim
from tests.support.described_packages import CPU_ONNXRUNTIME, CUBLAS, NO_CUBLAS, TORCH, ctranslate2, diagnosed, package


def links(stack):
    return [(link.status, str(link.summary)) for link in stack.chain[2:]]


def verdict(diagnosis):
    return str(wording.tally(diagnosis.findings))


def listed(diagnosis):
    return check_document(diagnosis)["environments"][0]["packages"]


def test_a_finding_names_the_package_and_its_application():
    finding = check_document(diagnosed(ctranslate2()))["findings"][0]
    assert finding["title"].startswith("CTranslate2 4.6.0")
    assert finding["title"].endswith("(needed by faster-whisper)")
    assert finding["package"] == "ctranslate2"
    assert finding["applications"] == ["faster-whisper"]
    assert finding["framework"] is None


def test_a_portable_application_stands_for_the_packages_inside_it():
    assert diagnosed(ctranslate2(), application="RVC").findings[0].applications == ("RVC",)


def test_of_many_applications_the_title_names_a_few():
    finding = diagnosed(package("kernels", NO_CUBLAS, required_by=tuple("abcdef"))).findings[0]
    assert str(finding.title).endswith("(needed by a, b, c and 3 more)")
    assert len(finding.applications) == 6


def test_without_a_framework_the_chain_is_the_packages():
    (stack,) = diagnosed(CPU_ONNXRUNTIME, ctranslate2()).stacks
    assert links(stack) == [("broken", "1 of 1 missing"), ("absent", "Not used"), ("ok", "CTranslate2 4.6.0")]
    assert [*map(str, wording.numbers(stack.numbers)[2])] == ["CTranslate2 was built for", "CUDA 12"]


def test_a_healthy_package_alone_is_an_all_clear():
    assert verdict(diagnosed(CPU_ONNXRUNTIME, ctranslate2(CUBLAS))) == "No problem was found."


def test_a_broken_package_comes_first_and_marks_the_frameworks_chain_too():
    first, second = diagnosed(TORCH, ctranslate2(), package("kernels")).stacks
    assert first.framework == "ctranslate2"
    assert links(second)[-1] == ("broken", "CTranslate2 4.6.0")


def test_a_fault_in_the_package_itself_needs_no_second_chain():
    (stack,) = diagnosed(TORCH, package("kernels", damage=verbatim("It is cut short."))).stacks
    assert links(stack)[-1] == ("broken", "kernels 1.0")


def test_twenty_healthy_packages_take_one_link():
    (stack,) = diagnosed(TORCH, *(package(f"kernels-{letter}", CUBLAS) for letter in "abcdefghijklmnopqrst")).stacks
    assert links(stack)[-1] == ("ok", "kernels-a 1.0, kernels-b 1.0 and 18 more")
    assert str(stack.numbers.explanation[-1]).startswith("Built for CUDA 12: kernels-a 1.0")


def test_twenty_broken_packages_take_two_chains():
    stacks = diagnosed(*(package(f"kernels-{number}", NO_CUBLAS) for number in range(20))).stacks
    assert len(stacks) == 2
    assert links(stacks[0])[-1][0] == "broken"


@pytest.mark.parametrize("required_by", [(), ("an-app",)])
def test_the_verdict_names_a_package_that_was_not_examined(required_by):
    diagnosis = diagnosed(TORCH, package("kernels", not_checked=verbatim("it is odd"), required_by=required_by))
    assert verdict(diagnosis).endswith("Not checked: kernels.")
    assert "No problem was found" not in verdict(diagnosis)
    assert links(diagnosis.stacks[0])[-1] == ("unknown", "kernels 1.0")
    assert listed(diagnosis)[0]["not_checked"] == "it is odd"


def test_the_json_describes_each_package():
    assert listed(diagnosed(ctranslate2())) == [
        {
            "name": "ctranslate2",
            "version": "4.6.0",
            "title": "CTranslate2",
            "status": "broken",
            "not_checked": None,
            "applications": ["faster-whisper"],
            "cuda_build": True,
            "cuda": "12",
            "cudnn": None,
            "architectures": ["sm_86"],
            "binaries": [],
            "libraries": [{"name": "libcublas.so.12", "path": None, "version": None, "hides": [], "state": "missing"}],
        }
    ]


def test_a_package_is_not_ok_while_its_framework_is_broken():
    diagnosis = diagnosed(replace(TORCH, libraries=(NO_CUBLAS,)), package("kernels", loads_after=("torch",)))
    assert listed(diagnosis)[0]["status"] == "blocked"


def test_a_packages_fault_folds_under_the_frameworks_that_causes_it():
    extension = package("kernels", loads_after=("torch",), missing_from_framework=("libtorch_cuda.so",))
    diagnosis = diagnosed(replace(TORCH, cuda_build=False, cuda=None, libraries=()), extension)
    assert [cause.code for cause in root_causes(diagnosis.findings)] == ["cpu-only-build"]


@pytest.mark.parametrize(
    ("fields", "severity"),
    [({}, "info"), ({"cuda_build": False}, "error"), ({"loads_after": ("onnxruntime",)}, "error")],
)
def test_a_cpu_framework_is_a_note_only_beside_a_package_that_uses_the_gpu_without_it(fields, severity):
    findings = diagnosed(CPU_ONNXRUNTIME, package("kernels", required_by=("an-app",), **fields)).findings
    assert [finding.severity for finding in findings if finding.framework == "onnxruntime"] == [severity]


def test_a_cpu_package_that_was_pulled_in_is_no_all_clear():
    diagnosis = diagnosed(package("kernels", cuda_build=False, cuda=None, required_by=("an-app",)))
    assert verdict(diagnosis) == "No framework was checked."
