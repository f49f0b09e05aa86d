"""What is said of a Windows machine, judged on records."""

import pytest
from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.driver import check_driver
from gpuenv_gui.diagnose.rules.toolkit import check_toolkit
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.knowledge.drivers import nvidia_version
from gpuenv_gui.model.machine import Adapter, ApiStatus, Driver, Gpu, HostCompiler, Machine, PciDevice, Toolkit, Windows
from gpuenv_gui.model.snapshot import Environment, Framework
from gpuenv_gui.probe.gpu.devices import with_adapters

OK = ApiStatus("ok")
WORKING = Driver("536.23", "12.2", "nvml", "536.23", OK, OK, 1)
FAILING = Driver(nvml=ApiStatus("error", 9), cuda_api=ApiStatus("error", 100))
LISTED = Gpu("NVIDIA GeForce RTX 3090", "nvml", "8.6", driver_model="WDDM")


def card(problem=0, service="nvlddmkm", device=0x2204, present=True):
    return Adapter(f"card {device:x}", PciDevice(f"PCI\\{device}", 0x10DE, device, service), present, problem)


def machine(driver, *adapters, listed=(), **settings):
    devices = tuple(adapter.pci for adapter in adapters if adapter.present)
    return Machine("windows", with_adapters(listed, adapters), driver, devices, windows=Windows(adapters, **settings))


def said(judged):
    findings = list(check_driver(judged))
    text = " ".join(
        str(part) for finding in findings for part in (finding.advice, *finding.evidence, *finding.commands)
    )
    assert not any(word in text for word in ("sudo", "/dev/", "kernel module", "LD_LIBRARY_PATH", "cuda-compat"))
    return [(finding.code, finding.severity) for finding in findings], text


@pytest.mark.parametrize(
    ("written", "version"),
    [("31.0.15.3623", "536.23"), ("32.0.16.105", "601.05"), ("21.21.13.7653", "376.53"), ("10.0.19041.868", None)],
)
def test_the_drivers_number(written, version):
    assert nvidia_version(written) == version


@pytest.mark.parametrize(
    ("adapter", "code", "words"),
    [
        (card(22), "gpu-disabled", "Enable device"),
        (card(22, "basicdisplay"), "gpu-disabled", "Enable device"),
        (card(29), "gpu-disabled", "firmware"),
        (card(43), "gpu-disabled", "code 43"),
        (card(43, "basicdisplay"), "driver-missing", "nvidia.com/drivers"),
        (card(28, None), "driver-missing", "nvidia.com/drivers"),
        (card(12), "driver-not-ready", "Above 4G"),
        (card(31), "driver-not-ready", "code 31"),
        (card(present=False), "no-nvidia-gpu", "remembers"),
    ],
)
def test_device_managers_codes(adapter, code, words):
    found, text = said(machine(FAILING, adapter))
    assert found == [(code, "error")]
    assert words in text


def test_a_laptops_missing_gpu_is_blamed_only_where_there_is_no_other():
    gone = card(present=False, device=0x2560)
    assert said(machine(FAILING, gone, laptop=True))[0] == [("gpu-disabled", "error")]
    assert said(machine(WORKING, gone, card(), listed=[LISTED], laptop=True))[0] == []


@pytest.mark.parametrize(("other", "code"), [(card(22), "gpu-disabled"), (card(0, "basicdisplay"), "driver-missing")])
def test_a_second_card_that_does_not_run_is_a_note(other, code):
    other = replace(other, pci=replace(other.pci, address="PCI\\second"))
    assert said(machine(WORKING, other, card(), listed=[LISTED]))[0] == [(code, "info")]


@pytest.mark.parametrize("cuda", [34, 100, 803, 804, 999])
@pytest.mark.parametrize("nvml", [4, 9, 18])
def test_no_error_of_the_driver_gets_advice_for_linux(cuda, nvml):
    driver = Driver(kernel_module="536.23", nvml=ApiStatus("error", nvml), cuda_api=ApiStatus("error", cuda))
    assert [severity for _, severity in said(machine(driver, card()))[0]] == ["error"]


@pytest.mark.parametrize(
    ("settings", "model", "codes"),
    [
        ({}, "WDDM", []),
        ({"watchdog_seconds": None, "page_file_bytes": 16 << 30}, "WDDM", []),
        ({"watchdog_seconds": 1}, "WDDM", ["watchdog-timeout"]),
        ({"watchdog_seconds": 1}, "TCC", []),
        ({"page_file_bytes": 0}, "WDDM", ["out-of-memory"]),
        ({"page_file_bytes": 800 << 20}, "TCC", ["out-of-memory"]),
    ],
)
def test_only_harmful_settings_draw_a_warning(settings, model, codes):
    judged = machine(WORKING, card(), listed=[replace(LISTED, driver_model=model)], **settings)
    assert said(judged)[0] == [(code, "warning") for code in codes]


@pytest.mark.parametrize(
    ("installed", "words"),
    [
        (["14.39.33519"], None),
        (["14.40.33807"], "version 14.39 or"),
        (["14.44.35207", "14.29.30133"], "-vcvars_ver=14.29.30133"),
        ([], None),
    ],
)
def test_visual_studio_against_the_toolkit(installed, words):
    compilers = tuple(HostCompiler("cl.exe", msvc=version) for version in installed)
    judged = replace(
        machine(WORKING, listed=[LISTED], compilers=compilers),
        toolkits=(Toolkit("nvcc.exe", "12.1", chosen_by="CUDA_PATH", msvc_range=(1910, 1939)),),
        compiler=compilers[0] if compilers else HostCompiler(None),
    )
    torch = Framework("torch", "2.4.0+cu121", "torch", "", True, "12.1")
    found = check_toolkit(Subject(judged, Environment("python.exe"), torch))
    expected = [("host-compiler-unsupported", "info", True)] if words else []
    assert [(finding.code, finding.severity, words in str(finding.advice)) for finding in found] == expected
