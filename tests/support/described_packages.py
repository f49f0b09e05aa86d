"""Described environments with GPU packages other than the frameworks."""

from msgspec.structs import replace

from gpuenv_gui.diagnose.diagnosis import diagnose
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework, GpuPackage, Library, Snapshot
from tests.support.reports import BARE_REPORT

PREFIX = "/home/wenqi/speech/.venv"
PYTHON, SITE = f"{PREFIX}/bin/python", f"{PREFIX}/lib/python3.11/site-packages"
MACHINE = replace(BARE_REPORT.snapshot.machine, toolkits=(), cuda_home=None, settings=(), cudnn_copies=())
NO_CUBLAS = Library("libcublas.so.12", "cublas")
CUBLAS = replace(NO_CUBLAS, state="found", path=f"{SITE}/nvidia/cublas/lib/libcublas.so.12", owner="nvidia-cublas-cu12")
TORCH = Framework("torch", "2.5.1", "torch", SITE, True, "12.1", None, ("sm_86",), (CUBLAS,))
CPU_ONNXRUNTIME = Framework("onnxruntime", "1.22.0", "onnxruntime", SITE, False)


def package(distribution, *libraries, **fields):
    name = distribution.replace("-", "_")
    made = GpuPackage(name, "1.0", distribution, SITE, True, "12", None, ("sm_86",), libraries, module=name)
    return replace(made, **fields)


def ctranslate2(library=NO_CUBLAS):
    return package("ctranslate2", library, version="4.6.0", display_name="CTranslate2", required_by=("faster-whisper",))


def environment(*users, **fields):
    """Describe an environment of frameworks and packages, whose applications require all of them."""
    packages = tuple(user for user in users if isinstance(user, GpuPackage))
    frameworks = tuple(user for user in users if user not in packages)
    names = tuple(user.distribution for user in users)
    installed = [Distribution(user.distribution, user.version, SITE, f"{user.name}.dist-info") for user in users]
    for application in sorted({name for found in packages for name in found.required_by}):
        installed.append(Distribution(application, "1.0", SITE, f"{application}.dist-info", names))
    made = Environment(PYTHON, PREFIX, "3.11.9", "venv", SITE, markers={"sys_platform": "linux"})
    return replace(made, distributions=tuple(installed), frameworks=frameworks, packages=packages, **fields)


def diagnosed(*users, **fields):
    return diagnose(Snapshot(MACHINE, (environment(*users, **fields),)))


def report_of(*users, **fields):
    return replace(BARE_REPORT, snapshot=Snapshot(MACHINE, (environment(*users, **fields),)), python=PYTHON, log=None)
