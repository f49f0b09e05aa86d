"""Detecting the GPU and the driver, through the stand-in's real libraries."""

import os

import pytest

from gpuenv_gui.probe.gpu import driver
from tests.support import stack, standin
from tests.support.platforms import WINDOWS, linux_only
from tests.support.wheels import compiler_script

NVIDIA, AMD, RTX_3090_ID = 0x10DE, 0x1002, 0x2204
NOT_SUPPORTED = 3
GPU = {"name": "NVIDIA GeForce RTX 3090", "capability": "8.6", "memory_bytes": 24576 << 20, "source": "nvml"}


def check(computer):
    return computer.gpuenv("check", "--json")


def test_a_healthy_machine_draws_no_finding(computer):
    run = check(computer)
    assert run.code == 0
    assert run.json["findings"] == []
    machine = {"gpus": [GPU], "driver": standin.VERSION, "driver_cuda": "12.2", "toolkits": []}
    assert {key: run.json["machine"][key] for key in machine} == machine
    assert run.json["machine"]["os"] == ("windows" if WINDOWS else "linux")


def test_every_gpu_is_listed(computer):
    computer.play(gpus=[("Tesla P40", "6.1", 24576), ("NVIDIA H100 PCIe", "9.0", 81559)])
    assert [gpu["capability"] for gpu in check(computer).json["machine"]["gpus"]] == ["6.1", "9.0"]


@pytest.mark.parametrize(
    "faults",
    [
        {"nvmlDeviceGetName": NOT_SUPPORTED},
        {"nvmlDeviceGetName": "garble"},
        {"nvmlDeviceGetMemoryInfo": NOT_SUPPORTED},
        {"nvmlDeviceGetCudaComputeCapability": NOT_SUPPORTED},
        {"nvmlDeviceGetCudaComputeCapability": NOT_SUPPORTED, "cuDeviceGetAttribute": 801},
        {"nvmlSystemGetCudaDriverVersion": NOT_SUPPORTED, "cuDriverGetVersion": 801},
    ],
)
def test_a_refused_reading_is_taken_from_another_source(computer, faults):
    computer.play(**faults)
    run = check(computer)
    assert run.codes() == []
    assert run.json["machine"]["gpus"] == [GPU]
    assert run.json["machine"]["driver_cuda"] == "12.2"


def test_a_function_that_the_driver_lacks_costs_one_reading(computer):
    missing_library = ("nvmlDeviceGetMemoryInfo", "cuDeviceTotalMem", "cuGetErrorName")
    computer.install_driver(standin.build(computer.folder / "old-driver", without=missing_library))
    run = check(computer)
    assert run.codes() == []
    assert run.json["machine"]["gpus"] == [{**GPU, "memory_bytes": None}]


def test_without_nvml_the_cuda_api_answers(computer):
    computer.remove_driver(standin.NVML)
    run = check(computer)
    assert run.codes() == []
    assert run.json["machine"]["gpus"] == [{**GPU, "source": "cuda"}]


@pytest.mark.parametrize("banner", ["CUDA Version: 12.2", "KMD Version: 535.183.01  CUDA UMD Version: 12.2"])
@pytest.mark.parametrize("capability", ["echo 'NVIDIA GeForce RTX 3090, 535.183.01, 24576, 8.6'", "exit 2"])
@linux_only("nvidia-smi as a shell script")
def test_without_either_nvidia_smi_answers(computer, banner, capability):
    computer.remove_driver()
    script = f"""#!/bin/sh
    case "$1" in
        *compute_cap) {capability} ;;
        --query*) echo 'NVIDIA GeForce RTX 3090, 535.183.01, 24576' ;;
        *) echo '| NVIDIA-SMI 535.183.01  {banner} |' ;;
    esac"""
    computer.write(computer.bin / "nvidia-smi", script)
    run = check(computer)
    machine = run.json["machine"]
    assert machine["gpus"] == [{**GPU, "source": "nvidia-smi"}]
    assert machine["driver_cuda"] == "12.2"
    assert run.finding("driver-missing")["title"] == "The CUDA part of the NVIDIA driver is missing"


@linux_only("nouveau")
def test_without_a_driver_the_pci_id_answers(computer):
    computer.remove_driver()
    computer.plug_in(NVIDIA, RTX_3090_ID, driver="nouveau")
    computer.plug_in(NVIDIA, 0x1AEF, kind=0x040300)  # the card's audio function
    run = check(computer)
    assert run.code == 1
    assert run.codes() == ["driver-missing"]
    assert [(gpu["name"], gpu["capability"]) for gpu in run.json["machine"]["gpus"]] == [
        ("NVIDIA Ampere GPU (10de:2204)", "8.6")
    ]
    assert "nouveau" in run.finding("driver-missing")["evidence"][0]


@pytest.mark.parametrize("libraries_installed", [True, False])
def test_no_gpu_is_not_mistaken_for_a_driver_fault(computer, working, libraries_installed):
    computer.play(gpus=[], nvmlInit=9, cuda=11040)
    if not libraries_installed:
        computer.remove_driver()
    computer.plug_in(AMD, 0x744C)
    run = computer.on(working, "check")
    assert run.code == 1
    assert run.codes() == ["no-nvidia-gpu"]
    assert run.json["machine"]["driver_cuda"] is None
    assert "AMD" in run.finding("no-nvidia-gpu")["evidence"][1]
    assert stack.CUDNN_VERSION.startswith(run.libraries()[os.path.basename(stack.CUDNN_FILE)]["version"])


@pytest.mark.parametrize(
    ("faults", "code"),
    [
        ({"nvmlInit": 9, "cuInit": 100}, "driver-missing"),
        ({"nvmlInit": 18, "cuInit": 803}, "driver-library-mismatch"),
        ({"nvmlInit": 18}, "driver-library-mismatch"),
        ({"cuInit": 804}, "driver-library-mismatch"),
        ({"nvmlInit": 9, "cuInit": 34, "cuDriverGetVersion": 34, "cuGetErrorName": 34}, "stub-driver-loaded"),
        ({"cuInit": 999}, "driver-not-ready"),
        ({"cuInit": 802}, "driver-not-ready"),
        ({"cuInit": 12345}, "driver-not-ready"),
        ({"nvmlInit": 4, "cuInit": 100}, "driver-not-ready"),
        ({"nvmlDeviceGetHandleByIndex": 15, "cuInit": 100}, "hardware-fault"),
        ({"nvmlInit": 17, "cuInit": 100}, "gpu-hidden"),
        ({"cuInit": "crash"}, "not-checked"),
        ({"nvmlDeviceGetName": "crash"}, "not-checked"),
    ],
)
def test_the_drivers_answer_names_one_cause(computer, faults, code):
    computer.plug_in(NVIDIA, RTX_3090_ID)
    computer.play(**faults)
    assert check(computer).codes() == [code]


@pytest.mark.parametrize("faults", [{"nvmlDeviceGetHandleByIndex": 4}, {"nvmlInit": 17}])
def test_a_refusal_by_nvml_is_no_fault_while_cuda_works(computer, faults):
    computer.play(**faults)
    assert check(computer).codes() == []


def test_a_hanging_driver_keeps_what_was_read(computer, monkeypatch):
    monkeypatch.setattr(driver, "TIME_LIMIT", 8 if WINDOWS else 3)
    computer.play(cuInit="hang")
    run = check(computer)
    assert run.codes() == ["not-checked"]
    assert run.json["machine"]["gpus"] == [GPU]
    assert "did not answer in time" in run.finding("not-checked")["evidence"][-1]


@pytest.mark.parametrize(
    ("value", "codes"), [("", ["gpu-hidden"]), ("-1", ["gpu-hidden"]), ("1", ["gpu-hidden"]), ("0,7", [])]
)
def test_cuda_visible_devices(computer, value, codes):
    computer.environ["CUDA_VISIBLE_DEVICES"] = value
    assert check(computer).codes() == codes


@linux_only("containers and WSL")
def test_a_container_is_never_told_to_install_a_driver(computer):
    computer.remove_driver()
    computer.plug_in(NVIDIA, RTX_3090_ID)
    computer.write(computer.root / ".dockerenv", "")
    assert check(computer).codes() == ["gpu-hidden"]


@linux_only("containers and WSL")
def test_wsl_is_sent_to_the_windows_driver(computer):
    computer.remove_driver()
    computer.write(computer.root / "proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2\n")
    assert "Never install a driver inside WSL" in check(computer).finding("driver-missing")["advice"]


@linux_only("TensorFlow 2.19's build")
def test_three_different_cuda_numbers_are_explained_and_not_blamed(computer, working):
    computer.write(computer.root / "usr/local/cuda-11.8/bin/nvcc", compiler_script("11.8"))
    run = computer.on(working, "check")
    assert run.code == 0
    assert run.codes() == []
    assert run.codes("info") == ["cuda-versions-explained"]
    text = computer.gpuenv("check", "--python", working.python).out
    assert all(words in text for words in ("CUDA 12.2", "CUDA 11.8", "CUDA 12.5", "toolkit need not match"))


@pytest.mark.parametrize(
    ("gpus", "errors", "warnings"),
    [
        ([("NVIDIA GeForce RTX 4090", "8.9", 1)], [], []),
        ([("NVIDIA GeForce GTX 1080 Ti", "6.1", 1)], [], []),
        ([("NVIDIA H100", "9.0", 1)], [], []),
        ([("NVIDIA B200", "10.0", 1)], [], ["gpu-too-new"]),
        ([("NVIDIA GeForce RTX 5080", "12.0", 1)], ["gpu-too-new"], []),
        ([("NVIDIA GeForce GTX 970", "5.2", 1)], ["gpu-too-old"], []),
        ([("Quadro K620", "5.0", 1), standin.RTX_3090], [], ["gpu-too-old"]),
    ],
)
@linux_only("TensorFlow 2.19's build")
def test_the_build_is_matched_with_each_gpu(computer, working, gpus, errors, warnings):
    computer.play(gpus=gpus, driver="580.95.05", cuda=13000)
    run = computer.on(working, "check")
    assert run.codes("error") == errors
    assert run.codes("warning") == warnings
