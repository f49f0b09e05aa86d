"""Finding toolkits and cuDNN, and what they mean for compiling an extension."""

import pytest
from msgspec.structs import replace

from gpuenv_gui.diagnose.rules.toolkit import check_toolkit
from gpuenv_gui.diagnose.subject import Subject
from gpuenv_gui.model.machine import CudaHome, Gpu, HostCompiler, Machine, Toolkit
from gpuenv_gui.model.setting import Setting
from gpuenv_gui.model.snapshot import Distribution, Environment, Framework
from gpuenv_gui.probe.cudnn_copies import cudnn_copies_in
from gpuenv_gui.probe.host_compiler import host_compiler
from gpuenv_gui.probe.toolkits import machine_toolkits, toolkits_in
from tests.support.platforms import linux_only
from tests.support.standin import nvidia_file
from tests.support.wheels import compiler_script

pytestmark = linux_only("Linux's folders and gcc; tests/windows has Windows' own")

HOST_CONFIG = "#if defined(__GNUC__)\n\n#if __GNUC__ > 11\n\n#error -- unsupported GNU version!\n"
CUDNN_HEADER = "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 3\n#define CUDNN_PATCHLEVEL 0\n"


def put(computer, folder, files):
    for name, content in files.items():
        computer.write(folder / name, content)
    return folder


def gcc(version):
    return f"#!/bin/sh\necho 'gcc (Ubuntu {version}-1ubuntu1~22.04) {version}'\n"


def test_every_toolkit_and_cudnn_is_listed_once(computer):
    local, elsewhere = computer.root / "usr/local", computer.folder / "opt/mine"
    put(computer, local / "cuda-11.8", {"bin/nvcc": compiler_script("11.8"), "bin/cuda-uninstaller": ""})
    put(computer, local / "cuda-11.8", {"lib64/libcudnn.so.9": "", "include/cudnn_version.h": CUDNN_HEADER})
    put(computer, local / "cuda-10.0", {"version.txt": "\ufeffCUDA Version 10.0.130\r\n"})
    put(computer, local / "cuda-12.4", {"version.json": '{"cuda": {"version": "12.4.1"}}'.encode("utf-16")})
    put(computer, local / "cuda-9.0", {"version.json": "[1", "doc/empty": ""})
    put(computer, computer.root / "var/lib/dpkg/info", {"cuda-cudart-12-4.list": ""})
    put(computer, computer.root / "usr", {"bin/nvcc": compiler_script("11.5"), "lib64/libcudnn.so.8.2.4": ""})
    (computer.root / "usr/lib64/libcudnn.so.8").symlink_to("libcudnn.so.8.2.4")
    put(computer, elsewhere, {"targets/x86_64-linux/lib/libcudart.so.12.1.105": ""})
    (local / "cuda").symlink_to("cuda-11.8")
    computer.search_first(elsewhere / "targets/x86_64-linux/lib")
    computer.environ["PATH"] += f":{computer.root / 'usr/bin'}"
    run = computer.gpuenv("check", "--json")
    machine = run.json["machine"]
    assert [(found["version"], found["origin"], bool(found["nvcc"])) for found in machine["toolkits"]] == [
        ("11.5", "package", True),
        ("11.8", "runfile", True),
        ("10.0", "unknown", False),
        ("12.4", "package", False),
        ("12.1", "unknown", False),
    ]
    assert [(found["version"], found["origin"]) for found in machine["cudnn"]] == [
        ("8.2.4", "package"),
        ("9.3.0", "unknown"),
    ]
    assert run.json["findings"] == []


@pytest.mark.parametrize(
    ("variables", "chosen"),
    [
        ({}, [("11.8", "default")]),
        ({"PATH": "cuda-12.4/bin"}, [("12.4", "PATH")]),
        ({"PATH": "cuda-12.4/bin", "CUDA_PATH": "cuda"}, [("11.8", "CUDA_PATH")]),
        ({"CUDA_HOME": "cuda-12.4/", "CUDA_PATH": "cuda"}, [("12.4", "CUDA_HOME")]),
        ({"CUDA_HOME": "gone"}, []),
    ],
)
def test_the_toolkit_that_a_build_takes(computer, variables, chosen):
    files = {"cuda/bin/nvcc": compiler_script("11.8"), "cuda-12.4/bin/nvcc": compiler_script("12.4")}
    local = put(computer, computer.root / "usr/local", files)
    computer.environ.update({name: f"{local}/{value}" for name, value in variables.items()})
    assert [
        (found.version, found.chosen_by) for found in machine_toolkits(computer.host()) if found.chosen_by
    ] == chosen


@pytest.mark.parametrize("is_link", [True, False])
def test_a_link_or_wrapper_is_not_a_second_toolkit(computer, is_link):
    nvcc = computer.write(computer.root / "usr/local/cuda/bin/nvcc", compiler_script("12.4"))
    if is_link:
        (computer.bin / "nvcc").symlink_to(nvcc)
    else:
        computer.write(computer.bin / "nvcc", f'#!/bin/sh\nexec {nvcc} "$@"\n')
    assert [(found.root, found.chosen_by) for found in machine_toolkits(computer.host())] == [
        (str(nvcc.parents[1]), "PATH")
    ]


def test_nvidias_own_header_gives_the_version(computer):
    header = nvidia_file("nvidia-cuda-runtime-cu12", "cuda_runtime_api.h")
    put(computer, computer.root / "opt/cuda", {"include/cuda_runtime_api.h": header.read_bytes()})
    assert [found.version[:3] for found in machine_toolkits(computer.host())] == ["12."]


def test_debians_nvcc_has_a_gcc_of_its_own(computer):
    files = {"bin/nvcc": compiler_script("11.8"), "include/crt/host_config.h": HOST_CONFIG, "bin/gcc": gcc("12.2.0")}
    wrapper = '#!/bin/sh\nfor prog in gcc-10 gcc-11; do $prog --version && exec $prog "$@"; done\n'
    files |= {"lib/nvidia-cuda-toolkit/bin/gcc": wrapper, "bin/gcc-11": gcc("11.3.0")}
    usr = put(computer, computer.root / "usr", files)
    computer.environ["PATH"] = str(usr / "bin")
    (toolkit,) = machine_toolkits(computer.host())
    assert toolkit.newest_gcc == 11
    assert toolkit.compiler.gcc == "11.3.0"
    assert host_compiler(computer.host()).gcc == "12.2.0"


@pytest.mark.parametrize(
    ("variables", "version"),
    [({"CC": "gcc-11"}, "11.4.0"), ({"CC": "clang"}, None), ({"NVCC_PREPEND_FLAGS": "-ccbin /x/g++"}, None)],
)
def test_a_compiler_that_the_user_names(computer, variables, version):
    clang = "#!/bin/sh\necho 'Ubuntu clang version 18.1.3 (1ubuntu1)'\n"
    put(computer, computer.bin, {"gcc": gcc("13.2.0"), "gcc-11": gcc("11.4.0"), "clang": clang})
    computer.environ.update(variables)
    assert host_compiler(computer.host()).gcc == version


def test_an_environments_own_toolkits_and_cudnn(computer):
    files = {"bin/nvcc": "", "conda-meta/cuda-nvcc-tools-12.4.131-hd3_1.json": "", "site/nvidia/cu13/bin/nvcc": ""}
    files |= {"site/nvidia/cudnn/lib/libcudnn.so.9": "", "site/nvidia/cudnn/include/cudnn_version.h": CUDNN_HEADER}
    prefix = put(computer, computer.home / "env", files)
    wheel = Distribution("nvidia-cuda-nvcc", "13.0.88", str(prefix / "site"), "")
    environment = Environment("python", str(prefix), kind="conda", distributions=(wheel,))

    def listed():
        return [(found.version, found.chosen_by) for found in toolkits_in(computer.host(), environment)]

    assert listed() == [("12.4", "PATH"), ("13.0", None)]
    assert [found.version for found in cudnn_copies_in(computer.host(), environment)] == ["9.3.0"]
    computer.environ["CUDA_HOME"] = "/elsewhere"
    assert listed() == [("12.4", None), ("13.0", None)]
    computer.environ["CUDA_HOME"] = str(prefix)
    assert listed() == [("12.4", "CUDA_HOME"), ("13.0", None)]


def toolkit(version, chosen_by="PATH", **fields):
    return Toolkit(f"/cuda {version}/bin/nvcc", version, f"/cuda {version}", chosen_by=chosen_by, **fields)


def judged(*packages, cuda="12.4", own=(), name="torch", **machine):
    distributions = tuple(Distribution(package, "1", "", "") for package in packages)
    subject = Subject(
        Machine("linux", (Gpu("RTX 4090", "nvml", "8.9"),), **machine),
        Environment("python", distributions=distributions, toolkits=own),
        Framework(name, "2.5.1", name, "", True, cuda),
    )
    return list(check_toolkit(subject))


@pytest.mark.parametrize(
    ("machine", "code"),
    [
        ({"toolkits": (toolkit("11.8"),)}, "toolkit-mismatch"),
        ({"toolkits": (toolkit("11.5"),), "cuda": "11.8"}, "toolkit-mismatch"),
        ({"toolkits": (toolkit("12.1"),), "cuda_home": None, "own": (toolkit("13.0"),)}, "toolkit-mismatch"),
        ({"cuda_home": CudaHome("CUDA_HOME", "/gone", False)}, "compiler-tools-missing"),
        (
            {"toolkits": (toolkit("12.1", newest_gcc=12),), "compiler": HostCompiler("/usr/bin/gcc", "13.2.0")},
            "host-compiler-unsupported",
        ),
    ],
)
def test_a_fault_is_a_note_unless_a_package_compiles_while_it_runs(machine, code):
    assert [(finding.code, finding.severity) for finding in judged(**machine)] == [(code, "info")]
    assert [(finding.code, finding.severity) for finding in judged("deepspeed", **machine)] == [(code, "warning")]


def test_no_toolkit_is_mentioned_only_where_one_is_needed():
    assert judged() == judged("flashinfer-python", "flashinfer-jit-cache") == []
    assert [finding.code for finding in judged("flashinfer-python")] == ["compiler-tools-missing"]


def test_what_fits_draws_nothing():
    fitting = toolkit("12.1", newest_gcc=12)
    assert judged("deepspeed", toolkits=(fitting,), compiler=HostCompiler("gcc", "12.3.0")) == []
    assert judged("deepspeed", toolkits=(toolkit("11.8"),), own=(fitting,)) == []
    assert judged("deepspeed", toolkits=(toolkit("11.8"),), name="tensorflow") == []
    own_gcc = replace(fitting, compiler=HostCompiler("gcc", "12.3.0"))
    assert judged("deepspeed", toolkits=(own_gcc,), compiler=HostCompiler("gcc", "14.1.0")) == []


def test_the_setting_and_a_better_toolkit_are_named():
    (finding,) = judged(
        toolkits=(toolkit("11.8", "CUDA_HOME"), toolkit("12.1", None), toolkit("12.4", None)),
        cuda_home=CudaHome("CUDA_HOME", "/usr/local/cuda", True),
        settings=(Setting("CUDA_HOME", "/usr/local/cuda", "/h/.bashrc", 9),),
    )
    assert "line 9 of /h/.bashrc" in str(finding.evidence[1])
    assert finding.commands == ("export CUDA_HOME='/cuda 12.4'",)
