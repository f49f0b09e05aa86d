"""Whether an installed build fits the GPU and the driver, judged on records."""

import pytest

from gpuenv_gui.diagnose.rules import fit
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.plan.described import other_machine

AMPERE = ("sm_75", "sm_80", "sm_86", "sm_90")


def judge(gpu, driver, name, version, cuda, architectures=(), system="linux", python="3.11.9"):
    framework = Framework(name, version, name, "site", True, cuda, architectures=architectures)
    subject = Subject(
        other_machine(system, gpu, driver), Environment("/my env/python", python_version=python), framework
    )
    return [*fit.check_gpu_age(subject), *fit.check_driver_age(subject)]


@pytest.mark.parametrize(
    ("stack", "errors", "warnings"),
    [
        (("4090", "550.54.14", "torch", "2.7.1+cu128", "12.8", AMPERE), [], []),
        (("H100", "535.183.01", "tensorflow", "2.19.1", "12.5"), [], []),
        (("1080 Ti", "451.82", "tensorflow", "2.0.0", "10.0", (), "windows"), [], []),
        (("5090", "580.95", "cupy", "14.0.0", "12.x"), [], []),
        (("4090", "620.70", "torch", "3.0.0", "13.5", AMPERE), [], []),
        (("5090", "580.95", "tensorflow", "2.19.0", "12.8", ("sm_120",)), [], []),
        (("1080", "580.95", "torch", "2.7.1+cu128", "12.8", ("sm_61",), "windows"), [], []),
        (("4090", "620.70", "jax", "1.0.0", "13"), [], ["not-checked"]),
        (("5090", "620.70", "jax", "1.0.0", "12"), [], ["not-checked"]),
        (("B200", "570.86", "tensorflow", "2.19.1", "12.5"), [], ["gpu-too-new"]),
        (("P100", "535.183", "paddle", "2.6.2", "11.8"), [], ["gpu-too-old"]),
        (("3090", "535.183", "paddle", "2.4.2", "10.2"), ["gpu-too-new"], []),
        (("3090", "535.183", "tensorflow", "1.15.5", "10.0", ("sm_70", "compute_70")), ["gpu-too-new"], []),
        (("5090", "580.95", "tensorflow", "2.22.0", "12.5", ("compute_90",)), ["gpu-too-new"], []),
        (("5090", "580.95", "torch", "2.6.0", "12.4"), ["gpu-too-new"], []),
        (("1080", "580.95", "jax", "1.0.0", "13.0"), ["gpu-too-old"], []),
        (("Orin Nano", "540", "torch", "2.3.0", "12.1", AMPERE), ["gpu-too-new"], []),
        (("H100", "525.60.13", "tensorflow", "2.15.1", "12.2"), ["driver-too-old"], ["gpu-too-new"]),
        (("3090", "550.54.14", "torch", "2.14.1", "13.0"), ["driver-too-old"], []),
    ],
)
def test_verdicts(stack, errors, warnings):
    findings = judge(*stack)
    assert [[finding.code for finding in findings if finding.severity == kind] for kind in ("error", "warning")] == [
        errors,
        warnings,
    ]


@pytest.mark.parametrize(("gpu", "driver"), [("1080 Ti", "580.95"), ("3090", "550.54.14")])
def test_the_advice_keeps_the_installed_version(gpu, driver):
    (finding,) = judge(gpu, driver, "torch", "2.12.0+cu130", "13.0")
    assert "PyTorch 2.12.0, built for CUDA 12.6" in str(finding.advice)
    assert finding.commands == ("gpuenv recommend torch==2.12.0 --python '/my env/python'",)


def test_the_advice_moves_on_where_no_variant_fits():
    (finding,) = judge("3090", "536.23", "tensorflow", "1.15.0", "10.0", (), "windows", "3.7.9")
    assert all(words in str(finding.advice) for words in ("TensorFlow 2.5.3", "ported"))


def test_a_driver_that_the_gpu_never_got_is_not_advised():
    finding = judge("K80", "470.256.02", "torch", "2.2.2", "12.1")[-1]
    assert "changing the driver will not help" in str(finding.advice)
    assert "Update" not in str(finding.advice)
