"""Reports of described computers, with every part filled in."""

import json

from msgspec.structs import replace

from gpuenv_gui import __version__
from gpuenv_gui.model import results
from gpuenv_gui.model.explanation import Passage
from gpuenv_gui.model.finding import Finding
from gpuenv_gui.model.machine import (
    Adapter,
    ApiStatus,
    CudaHome,
    CudnnCopy,
    Driver,
    DriverFile,
    Gpu,
    HostCompiler,
    Machine,
    OsRelease,
    PciDevice,
    Toolkit,
    Windows,
)
from gpuenv_gui.model.report import Identity, PastRepair, Report, SavedLog, SavedPassage, SavedTest
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.snapshot import CompilerTools, Distribution, Environment, Framework, Library, Snapshot
from gpuenv_gui.model.text import msg, verbatim
from gpuenv_gui.operations import reporting
from gpuenv_gui.report import file
from gpuenv_gui.report.prepare import prepare_report
from gpuenv_gui.report.reopening import reopened
from tests.support.log_cases import FACTORY, MISSING
from tests.support.logs import excerpt_of

UUID = "8f6c2a1e-53b7-4d09-9c41-0a7e5b3d62f8"


def identity(windows, user="wenqi", host="lab-ws17", secrets=()):
    return Identity((f"C:\\Users\\{user}" if windows else f"/home/{user}",), (user,), (host,), tuple(secrets))


def saved_log(text, python=None):
    return SavedLog((SavedPassage.of(Passage(1, text)),), python is not None, python)


def draft(windows, who=None, *, folder="envs", said="", uuid=UUID):
    """Describe TensorFlow with a stale cuDNN and no cuBLAS. `folder` goes into paths, and `said` into all free text."""
    home = (who or identity(windows)).homes[0]

    def at(*names):
        return ("\\" if windows else "/").join([home, folder, *names])

    site = at("tf", "Lib", "site-packages") if windows else at("tf", "lib", "python3.10", "site-packages")
    python = at("tf", "Scripts", "python.exe") if windows else at("tf", "bin", "python")
    cudnn, cublas = ("cudnn64_8.dll", "cublas64_11.dll") if windows else ("libcudnn.so.8", "libcublas.so.11")
    variable = "PATH" if windows else "LD_LIBRARY_PATH"
    setting = Setting(variable, at("cuda"), *(("User variables", 0) if windows else (at(".bashrc"), 7)))
    libraries = (
        Library(cublas, "cublas"),
        Library(
            cudnn, "cudnn", "found", at("cuda", cudnn), variable, "8.0.5", hides=(at("new", cudnn),), setting=setting
        ),
    )
    framework = Framework(
        "tensorflow", "2.10.1", "tensorflow", site, True, "11.2", "8.1", ("sm_80",), libraries, compiler=CompilerTools()
    )
    environment = Environment(
        python,
        at("tf"),
        "3.10.11",
        "venv",
        site,
        markers={"sys_platform": "win32" if windows else "linux", "python_version": "3.10"},
        distributions=(
            Distribution(
                "tensorflow", "2.10.1", site, "tensorflow-2.10.1.dist-info", ("numpy>=1.20", f"tool @ {said}")
            ),
            Distribution("numpy", "1.26.4", site, "numpy-1.26.4.dist-info"),
        ),
        frameworks=(framework,),
        settings=(setting,),
    )
    card = PciDevice(r"PCI\VEN_10DE&DEV_2204\95B4A5B8C82DB048" if windows else "0000:01:00.0", 0x10DE, 0x2204, "nvidia")
    version, ok = "536.23" if windows else "535.183.01", ApiStatus("ok")
    machine = Machine(
        "windows" if windows else "linux",
        (Gpu("NVIDIA GeForce RTX 3090", "nvml", "8.6", 24 << 30, f"GPU-{uuid}"),),
        Driver(version, "12.2", "nvml", version, ok, ok, 1, DriverFile(at("driver"), version)),
        (card,),
        (Toolkit(at("cuda", "nvcc"), "11.2", at("cuda"), "unknown", "CUDA_HOME"),),
        visible_devices=f"GPU-{uuid[:8]}",
        settings=(setting,),
        os_release=None if windows else OsRelease("ubuntu", "Ubuntu 22.04", ("debian",), "22.04", "jammy"),
        cuda_home=CudaHome("CUDA_HOME", at("cuda"), True),
        compiler=HostCompiler(at("cc")),
        cudnn_copies=(CudnnCopy(at("cuda", cudnn), "8.0.5"),),
        windows=Windows((Adapter("NVIDIA GeForce RTX 3090", card, True, 0, version),)) if windows else None,
    )
    unread = Environment(at("old", "python"), not_checked=verbatim(f"it did not start {said}"))
    detail, output = verbatim(f"It stopped. {said}"), f"{at('test.py')}\n{said}"
    attempt = results.Attempt(0, machine.gpus[0].name, "failed", detail, output, (results.LoadedLibrary(at(cudnn)),))
    steps = (
        results.TestStep("driver", msg("Driver"), "passed"),
        results.TestStep("cudnn", msg("cuDNN"), "failed", detail, output, attempts=(attempt,)),
    )
    title, advice = msg("The GPU stopped answering"), verbatim(f"Restart. {said}")
    fault = Finding("hardware-fault", "error", "gpu", title, advice, (detail,), actions=(f"echo {said}",))
    log = f'{FACTORY}  File "{site}", line 1\n{MISSING.format(cublas)}{said}\n'
    return Report(
        __version__,
        "2026-03-04T05:06:07+00:00",
        Snapshot(machine, (environment, unread)),
        python=python,
        language="zh_CN",
        program=(at("gpuenv"),),
        variables={"CUDA_HOME": at("cuda"), "XLA_FLAGS": said},
        log=saved_log(log, python),
        test=SavedTest(python, results.TestResult(steps, (fault,))),
        repairs=(PastRepair("2026-03-01T05:06:07+00:00", at("tf"), "undone", (verbatim(f"Added tool {said}"),)),),
        failure=verbatim(f"The index did not answer. {said}"),
    )


def fields(windows=False, **options):
    """Return a redacted report as its file holds it."""
    return json.loads(file.dumps(prepare_report(draft(windows, **options), identity(windows)).report))


def write(path, content):
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return str(path)


def json_paths(value, path=()):
    """Yield the path to every value of parsed JSON."""
    yield path
    if isinstance(value, dict | list):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from json_paths(part, (*path, key))


def value_at(value, path):
    for key in path:
        value = value[key]
    return value


def with_value(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = with_value(value[path[0]], path[1:], new)
    return copy


IDENTITY = identity(False)
BARE_REPORT = replace(draft(False), test=None, repairs=(), failure=None)


def with_log(text):
    return replace(BARE_REPORT, log=reporting.saved_log(excerpt_of(text), checked=False, python=None))


def received(draft, who=IDENTITY, **options):
    """Prepare and save the report, and open it as its reader would."""
    return reopened(file.loads(file.dumps(prepare_report(draft, who, **options).report).encode()))
