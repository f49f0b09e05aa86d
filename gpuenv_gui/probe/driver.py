"""The driver and the GPUs that it sees: by NVML, then the CUDA driver API, then nvidia-smi."""

import csv
import re
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from gpuenv_gui.host.process import Outcome
from gpuenv_gui.host.system import Host
from gpuenv_gui.host.worker import Answer, merged_answers, worker_command
from gpuenv_gui.knowledge.cuda import cuda_of_driver
from gpuenv_gui.knowledge.errors import NVML_ERROR_LIBRARY_NOT_FOUND
from gpuenv_gui.knowledge.gpus import capability_of
from gpuenv_gui.model.machine import ApiStatus, Driver, Gpu
from gpuenv_gui.model.text import verbatim
from gpuenv_gui.model.versions import cuda_from_number
from gpuenv_gui.probe.driver_files import cuda_file, nvml_file
from gpuenv_gui.probe.gpus import listed_gpus
from gpuenv_gui.probe.kernel import loaded_module

# A server without persistence mode takes seconds to wake each GPU.
TIME_LIMIT = 30
_DOTTED = r"\d+(?:\.\d+)+"


def probe_driver(host: Host, installed: str | None = None) -> tuple[Driver, tuple[Gpu, ...]]:
    """`installed` is the driver's version by Windows' registry."""
    nvml_run, cuda_run = _ask_nvml_and_cuda(host)
    nvml, cuda = merged_answers(nvml_run.stdout), merged_answers(cuda_run.stdout)
    cuda_number = cuda.get("cuda") or nvml.get("cuda")  # libcuda's own comes first: programs run on it
    module = loaded_module(host)
    module_version = module.version if module else installed
    driver = Driver(
        version=nvml.get("version"),
        cuda=cuda_from_number(cuda_number) if cuda_number else None,
        source="nvml" if nvml.get("version") else "cuda" if cuda_number else None,
        kernel_module=module_version,
        nvml=_nvml_status(nvml, nvml_run),
        cuda_api=_cuda_status(cuda, cuda_run),
        cuda_devices=cuda.get("count"),
        cuda_file=cuda_file(host, cuda, module_version),
        nvml_file=nvml_file(host, nvml, nvml_run.stdout, module_version),
    )
    gpus = listed_gpus(nvml, cuda, host.environ.get("CUDA_VISIBLE_DEVICES"))
    if (not gpus or not driver.version) and nvml_run.status != "timed-out":  # nvidia-smi would hang as well
        driver, gpus = _with_nvidia_smi(host, driver, gpus)
    if driver.version is None and installed and driver.cuda_api.state == "ok":
        driver = replace(driver, version=installed, source="registry")
    if driver.cuda is None and driver.version:
        driver = replace(driver, cuda=cuda_of_driver(driver.version))
    return driver, tuple(replace(gpu, capability=gpu.capability or capability_of(gpu.name)) for gpu in gpus)


def _nvml_status(nvml: Answer, outcome: Outcome) -> ApiStatus:
    if "init" not in nvml:
        return ApiStatus("unknown", detail=outcome.problem)
    if nvml["init"] == NVML_ERROR_LIBRARY_NOT_FOUND:
        return ApiStatus("absent")
    if code := nvml["init"] or nvml.get("device_error"):
        return ApiStatus("error", code)
    return ApiStatus("ok") if outcome.ok else ApiStatus("unknown", detail=outcome.problem)


def _cuda_status(cuda: Answer, outcome: Outcome) -> ApiStatus:
    if "absent" in cuda:
        return ApiStatus("absent", detail=verbatim(cuda["absent"]))
    if cuda.get("init"):
        return ApiStatus("error", cuda["init"], verbatim(cuda["detail"]))
    return ApiStatus("ok") if outcome.ok else ApiStatus("unknown", detail=outcome.problem)


def _with_nvidia_smi(host: Host, driver: Driver, gpus: list[Gpu]) -> tuple[Driver, list[Gpu]]:
    program = host.which("nvidia-smi")
    if program is None:
        return driver, gpus
    # Drivers before 510 refuse the whole query if it names compute_cap.
    for fields in ("name,driver_version,memory.total,compute_cap", "name,driver_version,memory.total"):
        outcome = host.run([program, f"--query-gpu={fields}", "--format=csv,noheader,nounits"], TIME_LIMIT)
        if outcome.ok or outcome.status != "exited":
            break
    rows = csv.reader(outcome.stdout.splitlines() if outcome.ok else [], skipinitialspace=True)
    listed = [row for row in rows if len(row) >= 3 and re.fullmatch(_DOTTED, row[1])]
    if not listed:
        return driver, gpus
    driver = replace(driver, version=listed[0][1], source="nvidia-smi")
    if driver.cuda is None:
        banner = re.search(rf"CUDA (?:UMD )?Version\s*:\s*({_DOTTED})", host.run([program], TIME_LIMIT).stdout)
        driver = replace(driver, cuda=banner[1] if banner else None)
    return driver, gpus or [
        Gpu(
            row[0],
            "nvidia-smi",
            row[3] if len(row) > 3 and re.fullmatch(_DOTTED, row[3]) else None,
            int(row[2]) << 20 if row[2].isdecimal() else None,
        )
        for row in listed
    ]


def _ask_nvml_and_cuda(host: Host) -> list[Outcome]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda name: host.run(worker_command(name), TIME_LIMIT), ("nvml", "cuda")))
