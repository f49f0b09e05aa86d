"""The GPU, the driver, toolkits and settings, read from a registry and folders laid out as Windows has them."""

import json

import pytest

from gpuenv_gui.host.registry import DeviceState, Registry
from gpuenv_gui.probe.cudnn_copies import machine_cudnn_copies
from gpuenv_gui.probe.host_compiler import host_compiler
from gpuenv_gui.probe.toolkits import machine_toolkits
from gpuenv_gui.probe.windows.settings import windows_settings
from tests.support import mingw
from tests.support.registry import CONTROL, ENUM

NVIDIA, INTEL = 0x10DE, 0x8086
RTX_3090 = (NVIDIA, 0x2204, "NVIDIA GeForce RTX 3090")
INSTALLED = {"service": "nvlddmkm", "version": "31.0.15.3623"}
TOOLKITS = "Program Files/NVIDIA GPU Computing Toolkit/CUDA"


def check(computer):
    return computer.gpuenv("check", "--json")


def test_a_healthy_machine_and_none_of_linuxs_files(computer, registry):
    registry.plug_in(*RTX_3090, **INSTALLED)
    registry.plug_in(NVIDIA, 0x1AEF, "High Definition Audio Controller", kind="0403")
    registry.plug_in(NVIDIA, 0x1B80, "NVIDIA GeForce GTX 1080", service="nvlddmkm", state=DeviceState(False))
    for name in (".dockerenv", "usr/local/cuda/version.txt", "etc/os-release"):
        computer.write(computer.root / name, "CUDA Version 10.0.130\nID=debian\n")
    run = check(computer)
    machine = run.json["machine"]
    assert (run.json["findings"], machine["usable_gpus"], machine["driver"]) == ([], [RTX_3090[2]], "536.23")
    assert machine["in_container"] is False
    assert machine["toolkits"] == []
    assert machine["distribution"] is None
    assert machine["libcuda"].lower() == str(computer.system32 / "nvcuda.dll").lower()
    assert machine["windows"]["visual_cpp"] == {"installed": True, "version": "14.44.35211.0"}


def test_the_driver_model_and_nvml_in_its_older_folder(computer):
    source = """
    int nvmlInitWithFlags(unsigned flags) { return 0; }
    int nvmlDeviceGetCount_v2(unsigned *count) { *count = 1; return 0; }
    int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **handle) { *handle = (void *)1; return 0; }
    int nvmlDeviceGetDriverModel(void *handle, int *now, int *pending) { *now = *pending = 1; return 0; }
    """
    computer.remove_driver("nvml.dll")
    computer.write(computer.root / "Program Files/NVIDIA Corporation/NVSMI/nvml.dll", mingw.dll("nvml.dll", source))
    machine = check(computer).json["machine"]
    assert (machine["usable_gpus"], machine["windows"]["driver_models"]) == ([RTX_3090[2]], ["TCC"])


def test_without_nvml_the_registry_gives_the_drivers_version(computer, registry):
    computer.remove_driver("nvml.dll")
    registry.plug_in(*RTX_3090, service="nvlddmkm", version="32.0.15.6094")
    run = check(computer)
    assert (run.codes(), run.json["machine"]["driver"]) == ([], "560.94")


@pytest.mark.parametrize(
    ("card", "code", "words"),
    [
        ((INTEL, 0x9BC4, "Intel(R) UHD Graphics", "igfx"), "no-nvidia-gpu", "Intel graphics"),
        ((NVIDIA, 0x2204, "Microsoft 基本显示适配器", "BasicDisplay"), "driver-missing", "Microsoft 基本显示适配器"),
        ((NVIDIA, 0x2204, "3D-Videocontroller", None), "driver-missing", "NVIDIA Ampere GPU"),
    ],
)
def test_without_a_driver_the_registry_tells_why(computer, registry, card, code, words):
    computer.remove_driver()
    registry.plug_in(*card[:3], service=card[3], kind="0302")
    run = check(computer)
    assert run.codes() == [code]
    assert words in " ".join(run.finding(code)["evidence"])


@pytest.mark.parametrize(
    ("details", "laptop", "code", "words"),
    [
        ({"flags": 1}, False, "gpu-disabled", "code 22"),
        ({"state": DeviceState(True, 43)}, False, "gpu-disabled", "code 43"),
        ({"state": DeviceState(False)}, True, "gpu-disabled", "remembers the NVIDIA GeForce RTX 3090"),
        ({"state": DeviceState(False), "flags": 1}, False, "no-nvidia-gpu", "remembers the NVIDIA GeForce RTX 3090"),
    ],
)
def test_a_gpu_that_is_off(computer, registry, details, laptop, code, words):
    computer.play(cuInit=100, nvmlInit=9)
    registry.plug_in(*RTX_3090, **INSTALLED, **details)
    if laptop:
        registry.put(rf"{ENUM}\ACPI\PNP0C0D\1", {})
    run = check(computer)
    assert run.codes() == [code]
    assert words in " ".join(run.finding(code)["evidence"])


def test_a_device_that_never_existed_is_not_called_present():
    assert Registry().device_state(r"PCI\VEN_10DE&DEV_FFFF\0").present is not True


@pytest.mark.parametrize(
    ("files", "megabytes"),
    [
        ([r"?:\pagefile.sys"], None),
        ([r"c:\pagefile.sys 0 0", r"d:\pagefile.sys 16 16"], None),
        ([r"c:\pagefile.sys 16 512", r"d:\pagefile.sys 100 100"], 612),
        ([], 0),
    ],
)
def test_the_page_files_limit(computer, registry, files, megabytes):
    registry.put(rf"{CONTROL}\Session Manager\Memory Management", {"PagingFiles": files})
    assert windows_settings(computer.host(), ()).page_file_bytes == (megabytes and megabytes << 20)


def test_the_watchdog_long_paths_and_the_runtime(computer, registry):
    stock = windows_settings(computer.host(), ())
    assert stock.watchdog_seconds == 2
    assert stock.long_paths is False
    assert stock.page_file_bytes is None
    registry.put(rf"{CONTROL}\GraphicsDrivers", {"TdrDelay": 1})
    registry.put(rf"{CONTROL}\FileSystem", {"LongPathsEnabled": 1})
    (computer.system32 / "msvcp140.dll").unlink()
    changed = windows_settings(computer.host(), ())
    assert changed.watchdog_seconds == 1
    assert changed.long_paths is True
    assert changed.has_visual_cpp is False
    registry.put(rf"{CONTROL}\GraphicsDrivers", {"TdrLevel": 0})
    assert windows_settings(computer.host(), ()).watchdog_seconds is None


def test_toolkits_by_folder_variable_and_registry(computer, registry):
    usual, moved, runtime = computer.root / TOOLKITS / "v11.8", computer.home / "工具 12", computer.home / "thirteen"
    computer.write(usual / "bin/nvcc.exe", mingw.printing("Cuda compilation tools, release 11.8, V11.8.89"))
    guard = "#if _MSC_VER < 1910 || _MSC_VER >= 1940\r\n\r\n#error -- unsupported\r\n"
    computer.write(usual / "include/crt/host_config.h", guard)
    computer.write(moved / "version.json", json.dumps({"cuda": {"version": "12.4.1"}}))
    key = r"HKLM\SOFTWARE\NVIDIA Corporation\GPU Computing Toolkit\CUDA\v12.4"
    registry.put(key, {"InstallDir": str(moved)})
    cudart = mingw.dll("cudart64_13.dll", version="6.14.11.13000", product="NVIDIA CUDA 13.0.48 Runtime")
    computer.search_first(computer.write(runtime / "bin/x64/cudart64_13.dll", cudart).parent)
    (computer.root / TOOLKITS / "v10.0/bin").mkdir(parents=True)
    computer.environ.update(CUDA_PATH=f"{str(usual).upper()}\\", CUDA_PATH_V11_8=str(usual))
    found = [
        (toolkit.version, toolkit.origin, toolkit.chosen_by, toolkit.msvc_range)
        for toolkit in machine_toolkits(computer.host())
    ]
    assert found == [
        ("11.8", "installer", "CUDA_PATH", (1910, 1939)),
        ("12.4", "installer", None, None),
        ("13.0", "unknown", None, None),
    ]


def test_every_copy_of_cudnn_with_a_version_that_can_be_trusted(computer):
    def header(*numbers):
        return "".join(map("#define CUDNN_{} {}\r\n".format, ("MAJOR", "MINOR", "PATCHLEVEL"), numbers))

    seven = mingw.dll("cudnn64_7.dll", version="6.14.11.10000")
    nine = mingw.dll("cudnn64_9.dll", version="9.19.0.56")
    installer = "Program Files/NVIDIA/CUDNN"
    files = {
        "Windows/System32/CUDNN64_7.DLL": (seven, "7", "unknown"),
        f"{TOOLKITS}/v10.0/bin/cudnn64_7.dll": (seven, "7.6.0", "unknown"),
        f"{TOOLKITS}/v10.0/bin/cudnn64_8.dll": (b"cut short", "8", "unknown"),
        f"{installer}/v9.19/bin/12.9/x64/cudnn64_9.dll": (nine, "9.19.0", "installer"),
        f"{installer}/v9.1/bin/12.4/cudnn64_9.dll": (mingw.dll("cudnn64_9.dll"), "9.1.1", "installer"),
        "my dlls/cudnn64_9.dll": (nine, "9.19.0", "unknown"),
    }
    for name, (data, _, _) in files.items():
        computer.write(computer.root / name, data)
    computer.write(computer.root / TOOLKITS / "v10.0/include/cudnn.h", header(7, 6, 0))
    computer.write(computer.root / installer / "v9.1/include/12.4/cudnn_version.h", header(9, 1, 1))
    computer.search_first(computer.root / "my dlls")
    found = [(copy.path, copy.version, copy.origin) for copy in machine_cudnn_copies(computer.host(), ())]
    assert sorted(found) == sorted((str(computer.root / name), *facts[1:]) for name, facts in files.items())


def test_the_compiler_that_a_build_would_take(computer):
    assert host_compiler(computer.host()).path is None
    older, newer = computer.root / "Program Files (x86)/Microsoft Visual Studio/2019/BuildTools", computer.home / "VS"
    programs = [
        computer.write(studio / f"VC/Tools/MSVC/{version}/bin/Hostx64/x64/cl.exe", "")
        for studio, version in ((older, "14.29.30133"), (newer, "14.38.33130"), (newer, "14.44.35207"))
    ]
    computer.write(newer / "VC/Auxiliary/Build/Microsoft.VCToolsVersion.default.txt", "14.38.33130\r\n")
    assert host_compiler(computer.host()).msvc == "14.29.30133"
    record = computer.root / "ProgramData/Microsoft/VisualStudio/Packages/_Instances/1a2b3c4d/state.json"
    computer.write(record, json.dumps({"installationPath": str(newer)}))
    assert host_compiler(computer.host()).msvc == "14.38.33130"
    computer.search_first(programs[2].parent)
    assert host_compiler(computer.host()).msvc == "14.44.35207"
