"""Packages that are judged from their binaries alone. Where it can be, their real import is the judge."""

import json
import shutil

import pytest

from gpuenv_gui.probe.environment import probe_environment
from tests.support.extensions import (
    KEPT,
    NEW,
    OLD,
    SUFFIX,
    Extensions,
    calling,
    fatbin,
    import_error,
    naming,
    said,
)
from tests.support.platforms import linux_only
from tests.support.wheels import unpack

pytestmark = linux_only("ELF")

AFTER_TORCH = "import torch\nfrom . import _C\n"
ALONE = "from . import _C\n"
GUARDED = "import torch\ntry:\n    from . import _C\nexcept ImportError:\n    _C = None\n"
MISMATCH, MISSING = ("package-conflict", "error"), ("cuda-library-missing", "error")


@pytest.fixture
def make(wheels):
    return Extensions(wheels)


@pytest.fixture
def with_cublas(make):
    """Return the files of a package that links to cuBLAS, and not to PyTorch."""
    return {"_C.so": make.extension(fatbin("sm_86"), ["libcublas.so.12"])}


def packages_in(computer, environment):
    return probe_environment(computer.host(), str(environment.python)).packages


def test_an_extension_whose_symbols_resolve_is_healthy(computer, make):
    environment = computer.environment(*make.torch(), make.package(AFTER_TORCH, {"_C.so": make.for_torch(NEW, KEPT)}))
    assert import_error(computer, environment) is None
    assert said(computer, environment) == []
    assert [package.module for package in packages_in(computer, environment)] == ["kernels"]


@pytest.mark.parametrize("start", [AFTER_TORCH, GUARDED, "import torch\n"])
def test_an_undefined_symbol_is_predicted_and_named(computer, make, start):
    environment = computer.environment(*make.torch(), make.package(start, {"_C.so": make.for_torch(OLD, KEPT)}))
    assert f"undefined symbol: {OLD}" in import_error(computer, environment, "import kernels._C")
    assert said(computer, environment) == [MISMATCH]
    assert OLD in computer.on(environment, "check").finding("package-conflict")["evidence"][0]


def test_a_weak_symbol_may_stay_undefined(computer, make):
    binary = make.extension(f"__attribute__((weak)) {calling(OLD)}", ["libtorch_cpu.so"])
    environment = computer.environment(*make.torch(), make.package(AFTER_TORCH, {"_C.so": binary}))
    assert import_error(computer, environment) is None
    assert said(computer, environment) == []


@pytest.mark.parametrize(
    ("source", "severity"), [(calling(OLD), "warning"), (f"extern int {OLD}; int *use = &{OLD};", "error")]
)
def test_lazy_binding_puts_off_functions_but_not_data(computer, make, source, severity):
    start = "import os, sys, torch\nsys.setdlopenflags(os.RTLD_LAZY)\nfrom . import _C\n"
    package = make.package(start, {"_C.so": make.extension(source, ["libtorch_cpu.so"])})
    environment = computer.environment(*make.torch(), package)
    assert (import_error(computer, environment) is None) == (severity == "warning")
    assert said(computer, environment) == [("package-conflict", severity)]


def test_any_of_several_lazily_loaded_extensions_can_show_the_mismatch(computer, make):
    files = {"_big.so": make.for_torch(KEPT, name="_big", targets=("sm_75", "sm_86")), "_C.so": make.for_torch(OLD)}
    assert said(computer, computer.environment(*make.torch(), make.package("import torch", files))) == [MISMATCH]


def test_an_extension_needs_its_framework(computer, make):
    environment = computer.environment(make.package(ALONE, {"_C.so": make.for_torch(KEPT)}))
    assert "libtorch_cpu.so" in import_error(computer, environment)
    assert said(computer, environment) == [MISMATCH]


def test_beside_a_cpu_build_of_torch_that_is_the_cause(computer, make):
    binary = make.for_torch(KEPT, needs=["libcudart.so.12"])
    environment = computer.environment(*make.torch(cuda=None), make.package(AFTER_TORCH, {"_C.so": binary}))
    assert "libtorch_cuda.so" in import_error(computer, environment)
    findings = computer.on(environment, "check").json["findings"]
    errors = [(found["code"], found["follows"]) for found in findings if found["severity"] == "error"]
    assert errors == [("cpu-only-build", None), ("package-conflict", "cpu-only-build")]


def test_a_library_that_torch_lacks_too_is_reported_once(computer, make):
    package = make.package(AFTER_TORCH, {"_C.so": make.for_torch(KEPT, needs=["libcublas.so.12"])})
    environment = computer.environment(*make.torch()[:2], package)
    assert computer.on(environment, "check").codes() == ["cuda-library-missing"]


@pytest.mark.parametrize(
    ("start", "works"),
    [
        (AFTER_TORCH, True),
        ("from .setup import ready\nfrom . import _C\n", True),
        (ALONE, False),
        ("from . import _C\nimport torch\n", False),
        ('"""Use it so:\nimport torch\n"""\nfrom . import _C\n', False),
        ("def convert():\n    import torch\nfrom . import _C\n", False),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import torch\nfrom . import _C\n", False),
    ],
)
def test_torchs_libraries_serve_only_if_it_is_imported_first(computer, make, with_cublas, start, works):
    package = make.package(start, {**with_cublas, "setup.py": "import os, torch.version as v\nready = 1"})
    environment = computer.environment(*make.torch(), package)
    assert (import_error(computer, environment) is None) == works
    assert said(computer, environment) == ([] if works else [MISSING])


@pytest.mark.parametrize(("requires", "expected"), [(["kernels", "torch"], []), (["kernels"], [MISSING])])
def test_an_application_that_needs_both_imports_torch_first(computer, make, with_cublas, requires, expected):
    environment = computer.environment(*make.torch(), make.package(ALONE, with_cublas), make.application(*requires))
    assert said(computer, environment) == expected


def test_a_package_may_open_nvidias_wheels_itself(computer, make, with_cublas):
    start = "import ctypes, nvidia.cublas as w\nctypes.CDLL(w.__path__[0] + '/lib/libcublas.so.12')\n" + ALONE
    environment = computer.environment(make.package(start, with_cublas))
    assert said(computer, environment) == [MISSING]
    environment.install(*make.nvidia())
    assert import_error(computer, environment) is None
    assert said(computer, environment) == []


def test_to_require_a_wheel_is_not_to_find_it(computer, make, with_cublas):
    environment = computer.environment(*make.nvidia(), make.package(ALONE, with_cublas, ["nvidia-cublas-cu12"]))
    assert "libcublas.so.12" in import_error(computer, environment)
    assert said(computer, environment) == [MISSING]
    (package,) = packages_in(computer, environment)
    assert package.cuda == "12"
    assert "cublas" in package.unsearched


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["libcublas.so.12"], []),
        (["libcublas.so.11"], [MISSING]),
        (["libcublas.so.11", "libcublas.so.12", "libcublas.so.13"], []),
        (["libnccl.so.2", "libcupti.so.12", "libnvrtc.so.12", "libcuda.so.1"], []),
    ],
)
def test_libraries_that_are_opened_by_name(computer, make, names, expected):
    package = make.package(AFTER_TORCH, {"_C.so": make.extension(fatbin("sm_86") + naming(*names))})
    assert said(computer, computer.environment(*make.torch(), package)) == expected


def test_a_binary_without_kernels_counts_if_it_opens_cublas(computer, make):
    package = make.package(ALONE, {"_C.so": make.extension(naming("libcublas.so.12"))})
    assert said(computer, computer.environment(package)) == [MISSING]


def test_to_name_the_driver_makes_no_gpu_package(computer, make):
    package = make.package(ALONE, {"_C.so": make.extension(naming("libcuda.so.1", "libcudart.so.12"))})
    assert packages_in(computer, computer.environment(package)) == ()


def test_a_renamed_cudnn_opens_its_parts_by_name(computer, make):
    name = "libcudnn-463fd6d5.so.8.9.7"
    files = {name: make.library(name, naming("libcudnn_ops_infer.so.8"))}
    files["_C.so"] = make.extension(needs=[name], source=fatbin("sm_86", "compute_86"), runpath=["$ORIGIN"])
    environment = computer.environment(make.package(ALONE, files))
    assert said(computer, environment) == [("cudnn-missing", "error")]
    assert packages_in(computer, environment)[0].cudnn == "8"


def test_a_function_of_a_later_cuda_is_missed(computer, make):
    binary = make.for_torch(KEPT, "cudaGetDriverEntryPointByVersion", needs=["libcudart.so.12"])
    environment = computer.environment(*make.torch(), make.package(AFTER_TORCH, {"_C.so": binary}))
    assert "undefined symbol: cudaGetDriverEntryPointByVersion" in import_error(computer, environment)
    assert said(computer, environment) == [("cuda-library-conflict", "error")]


def test_missing_system_libraries_give_one_finding(computer, make, tmp_path):
    computer.cache_libraries(tmp_path)
    binary = make.extension(fatbin("sm_86"), ["libavcodec.so.1", "libavutil.so.1"])
    environment = computer.environment(make.package(ALONE, {"_C.so": binary}))
    assert said(computer, environment) == [("system-dependency-missing", "error")]


@pytest.mark.parametrize(("majors", "expected"), [((11, 12, 13), []), ((11, 13), [MISSING])])
def test_one_binary_for_each_cuda_works_if_any_does(computer, make, majors, expected):
    files = {
        f"cu{major}/libops.so": make.library("libops.so", fatbin("sm_86"), [f"libcublas.so.{major}"])
        for major in majors
    }
    computer.play(driver="580.95.05", cuda=13000)
    assert said(computer, computer.environment(*make.torch(), make.package("import torch", files))) == expected


def test_one_binary_for_each_torch_or_python(computer, make):
    files = {
        "ops_torch27.so": make.for_torch(OLD),
        f"ops_torch28{SUFFIX}": make.for_torch(NEW),
        "_C.cpython-38-x86_64-linux-gnu.so": make.for_torch(OLD),
    }
    assert said(computer, computer.environment(*make.torch(), make.package("import torch", files))) == []


def test_a_package_for_another_python_alone(computer, make):
    package = make.package(AFTER_TORCH, {"_C.cpython-38-x86_64-linux-gnu.so": make.for_torch(NEW)})
    environment = computer.environment(*make.torch(), package)
    assert import_error(computer, environment)
    assert said(computer, environment) == [("python-unsupported", "error")]


@pytest.mark.parametrize("start", [AFTER_TORCH, "import torch"])
def test_optional_binaries_that_would_not_load_are_no_fault(computer, make, start):
    files = {
        "_C.so": make.for_torch(KEPT),
        "_trt.so": make.extension(fatbin("sm_75", "sm_86"), ["libnvinfer.so.10", "libcudnn.so.8"], "_trt"),
        "_C_sm90a.so": make.for_torch(OLD, name="_C_sm90a", targets=["sm_90a"]),
    }
    environment = computer.environment(*make.torch(), make.package(start, files))
    assert import_error(computer, environment, "import kernels._C") is None
    assert said(computer, environment) == []


@pytest.mark.parametrize(
    ("targets", "capability", "expected"),
    [
        (["sm_80"], "8.6", []),
        (["sm_100f"], "10.3", []),
        (["sm_75", "sm_86"], "6.1", [("gpu-too-old", "error")]),
        (["sm_86", "sm_90"], "12.0", [("gpu-too-new", "error")]),
        (["sm_86", "compute_90a"], "12.0", [("gpu-too-new", "error")]),
        (["sm_86", "compute_86"], "12.0", [("gpu-too-new", "info")]),
    ],
)
def test_code_for_the_gpu(computer, make, targets, capability, expected):
    computer.play(gpus=[("GPU", capability, 8192)], driver="580.95.05", cuda=13000)
    package = make.package(ALONE, {"_C.so": make.extension(fatbin(*targets))})
    assert said(computer, computer.environment(package)) == expected


def test_one_binary_for_each_gpu(computer, make):
    files = {f"_C_sm{number}.so": make.extension(fatbin(f"sm_{number}")) for number in (75, 80, 90)}
    assert said(computer, computer.environment(make.package("", files))) == []


@pytest.mark.parametrize(
    ("source", "is_too_old"),
    [
        (fatbin("sm_86", "compute_86", ptx=(9, 0)), True),
        (fatbin("sm_86") + naming("cuGetProcAddress_v2", "cuCtxGetDevice_v2"), True),
        (fatbin("sm_86") + naming("cuGetProcAddress_v2"), False),
        (fatbin("sm_86", "compute_86", ptx=(8, 7)), False),
        (fatbin("sm_75", "compute_75", ptx=(8, 7)), True),
    ],
    ids=["PTX of 13", "runtime 13", "runtime 12", "later minor", "only PTX of a later minor"],
)
def test_the_driver_must_run_its_cuda(computer, make, source, is_too_old):
    computer.play(driver="560.35.03", cuda=12060)
    environment = computer.environment(make.package(ALONE, {"_C.so": make.extension(source)}))
    assert (("driver-too-old", "error") in said(computer, environment)) == is_too_old


def test_what_came_with_an_application_and_may_never_be_used_is_a_note(computer, make):
    package = make.package(
        "import torch", {"libops.so": make.library("libops.so", fatbin("sm_90"), ["libcufft.so.11"])}
    )
    environment = computer.environment(*make.torch(), package, make.application("torch", "kernels"))
    assert {severity for _, severity in said(computer, environment)} == {"info"}


@pytest.mark.parametrize(
    ("requirement", "severities"),
    [("torch>=2", []), ("torch==2.8.1", ["info"]), ("torch<2.7", ["warning"]), ("triton", ["warning"]), ("six", [])],
)
def test_an_unmet_requirement_alone_is_no_error(computer, make, requirement, severities):
    package = make.package(AFTER_TORCH, {"_C.so": make.for_torch(KEPT)}, [requirement])
    assert [severity for _, severity in said(computer, computer.environment(*make.torch(), package))] == severities


def test_a_companion_gives_one_finding(computer, make):
    vision = make.package(AFTER_TORCH, {"_C.so": make.for_torch(OLD)}, ["torch==2.6.0"], "torchvision")
    checked = computer.on(computer.environment(*make.torch(), vision), "check")
    assert checked.codes() == ["package-conflict"]
    assert checked.finding("package-conflict")["framework"] == "torch"
    assert checked.finding("package-conflict")["package"] == "torchvision"


def test_a_wheel_of_libraries_alone_is_left_to_the_package_that_loads_them(computer, make):
    package = make.package("", {"lib/libops.so.1": make.library("libops.so.1", fatbin("sm_86"), ["libcublas.so.12"])})
    assert packages_in(computer, computer.environment(package, make.application("kernels"))) == ()


def test_a_fallback_that_raises_in_the_end_does_not_require_the_first_choice(computer, make):
    start = (
        "import torch\ntry:\n    from . import _C_cu11\nexcept ImportError:\n"
        "    try:\n        from . import _C_cu12\n    except ImportError:\n        raise\n"
    )
    files = {
        f"_C_cu{cuda}.so": make.for_torch(name=f"_C_cu{cuda}", needs=[f"libcublas.so.{cuda}"]) for cuda in (11, 12)
    }
    environment = computer.environment(*make.torch(), make.package(start, files))
    assert import_error(computer, environment) is None
    assert said(computer, environment) == []


def test_a_binary_that_is_cut_short(computer, make):
    package = make.package(AFTER_TORCH, {"_C.so": make.for_torch(KEPT)[:3000]}, ["torch"])
    assert said(computer, computer.environment(*make.torch(), package)) == [("install-damaged", "error")]


@pytest.mark.parametrize("kind", ["editable", "develop", "egg", "no record"])
def test_packages_whose_files_no_record_lists(computer, make, kind):
    environment = computer.environment(*make.torch())
    folder = environment.site if kind == "no record" else computer.home / "my kernels-1.0.egg"
    unpack(make.package(AFTER_TORCH, {"_C.so": make.for_torch(OLD)}), folder)
    info = folder / "kernels-1.0.dist-info"
    (info / "RECORD").unlink()
    (environment.site / "kernels.pth").write_text(str(folder))
    if kind == "editable":
        (info / "direct_url.json").write_text(json.dumps({"url": folder.as_uri(), "dir_info": {"editable": True}}))
        (info / "RECORD").write_text("kernels.pth,,\n")
        shutil.move(info, environment.site)
    elif kind == "egg":
        info.rename(folder / "EGG-INFO")
    elif kind == "develop":
        folder = folder.rename(computer.home / "source")
        (folder / info.name).rename(folder / "kernels.egg-info")
        (environment.site / "kernels.pth").write_text(str(folder))
    assert OLD in import_error(computer, environment)
    assert said(computer, environment) == [MISMATCH]


@pytest.mark.parametrize(("is_linked", "severity"), [(False, "warning"), (True, "error")])
def test_a_library_that_only_some_operations_open_is_a_warning(computer, make, is_linked, severity):
    binary = make.extension(fatbin("sm_86") + naming("libcufft.so.11"), ["libcufft.so.11"] * is_linked)
    environment = computer.environment(make.package(ALONE, {"_C.so": binary}))
    assert bool(import_error(computer, environment)) == is_linked
    assert said(computer, environment) == [("cuda-library-missing", severity)]


def test_a_plug_in_is_loaded_by_the_package_that_asks_for_it(computer, make, wheels):
    core = {"libcore.so": make.library("libcore.so", "int core;")}
    host = make.package("", core, ['plug; extra == "cuda"'])
    plug_in = {"kernels/more/libplug.so": make.library("libplug.so", fatbin("sm_86"), ["libcore.so"])}
    environment = computer.environment(host, wheels.wheel("plug", "1.0", plug_in))
    assert said(computer, environment) == []
    assert [package.module for package in packages_in(computer, environment)] == ["kernels"]


def test_a_library_that_comes_with_an_extra(computer, make, tmp_path):
    computer.cache_libraries(tmp_path)
    start = "try:\n    import pool\n    from . import _C\nexcept ImportError:\n    pass\n"
    binary = make.extension(fatbin("sm_86"), ["libpool.so", "liblog.so"])
    environment = computer.environment(make.package(start, {"_C.so": binary}, ['pool>=1; extra == "gpu"']))
    assert said(computer, environment) == [("system-dependency-missing", "warning")]
    finding = computer.on(environment, "check").finding("system-dependency-missing")
    assert "Python package pool>=1" in finding["advice"]
    assert "liblog.so" in finding["evidence"][1]

    libraries = {name: make.library(name, "int unused;") for name in ("libpool.so", "liblog.so")}
    opens = f"import ctypes\nfor name in {list(libraries)}:\n    ctypes.CDLL(__path__[0] + '/' + name)\n"
    environment.install(
        make.package("import libpool", {}, ["libpool"], "pool"), make.package(opens, libraries, name="libpool")
    )
    assert import_error(computer, environment, "import kernels._C") is None
    assert said(computer, environment) == []


@pytest.mark.parametrize(("modules", "expected"), [(2, ["compiler-tools-missing"]), (20, [])])
def test_a_package_that_is_mostly_cuda_source_needs_nvcc(computer, make, modules, expected):
    files = {"ops.cu": "", "build.py": "from torch.utils.cpp_extension import load"}
    files |= {f"model{number}.py": "" for number in range(modules)}
    checked = computer.on(computer.environment(*make.torch(), make.package("", files)), "check")
    assert [found["code"] for found in checked.json["findings"] if found["severity"] != "info"] == expected


def test_an_applications_own_library_is_no_side_matter(computer, make):
    files = {"libops.so": make.library("libops.so", fatbin("sm_90"))}
    core = make.package("import ctypes", files, name="libstudio")
    environment = computer.environment(*make.torch(), core, make.application("torch", "libstudio"))
    assert said(computer, environment) == [("gpu-too-old", "error")]


def test_the_wheel_of_a_linked_library_loads_what_that_needs(computer, make):
    start = (
        "import ctypes\ndef load_library():\n    import nvidia.cublas as w\n"
        "    ctypes.CDLL(w.__path__[0] + '/lib/libcublas.so.12')\n    ctypes.CDLL(__path__[0] + '/libcore.so')\n"
    )
    files = {"libcore.so": make.library("libcore.so", fatbin("sm_86"), ["libcublas.so.12"])}
    core = make.package(start, files, ["cuda-toolkit[cublas]"], "libcore")
    binary = make.extension(fatbin("sm_86"), ["libcore.so"])
    package = make.package(f"import libcore\nlibcore.load_library()\n{ALONE}", {"_C.so": binary}, ["libcore"])
    environment = computer.environment(*make.nvidia(), core, package)
    assert import_error(computer, environment) is None
    assert said(computer, environment) == []


def test_conda_keeps_the_library_outside_the_package(computer, make):
    library = make.library("libsearch.so", fatbin("sm_86"), ["libcublas.so.12"])
    binary = make.extension(needs=["libsearch.so"], runpath=["$ORIGIN/../../.."])
    environment = computer.environment(make.package(ALONE, {"_C.so": binary}))
    (environment.site / "kernels-1.0.dist-info/INSTALLER").write_text("conda")
    (environment.prefix / "lib/libsearch.so").write_bytes(library)
    assert "libcublas.so.12" in import_error(computer, environment)
    assert said(computer, environment) == [MISSING]


def test_a_helper_with_binaries_only_for_other_releases_is_judged_only_if_the_user_chose_it(computer, make):
    files = {f"ops_torch{release}.so": make.for_torch(OLD) for release in (24, 25)}
    environment = computer.environment(*make.torch(), make.package("import torch", files))
    assert said(computer, environment) == [("package-conflict", "warning")]
    assert said(computer, environment.install(make.application("torch", "kernels"))) == []
