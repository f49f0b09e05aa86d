"""Each add-on's entry, on miniatures. Triton has a file of its own."""

import json
from pathlib import Path

import pytest

from gpuenv_gui.probe.environment import probe_environment
from tests.support.add_ons import GTX_1080, RTX_5090, AddOns, about, finding_about
from tests.support.platforms import linux_only

pytestmark = linux_only("the miniatures are ELF files")
WITHOUT_CUDA = [("cpu-only-build", "error")]
CONFLICT = [("package-conflict", "error")]
TOO_OLD = [("gpu-too-old", "error")]


@pytest.fixture
def make(wheels):
    return AddOns(wheels)


@pytest.fixture
def check(computer):
    return lambda *wheels: computer.on(computer.environment(*wheels), "check")


def ctranslate2(make, wheels, library):
    files = {"ctranslate2/__init__.py": "", "ctranslate2.libs/libctranslate2-8e20a9c9.so.4.9.5": library}
    return wheels.wheel("ctranslate2", "4.9.5", files)


def test_ctranslate2_needs_cublas_and_not_nccl(make, wheels, check):
    run = check(ctranslate2(make, wheels, make.for_cuda(names=["libcublas.so.12", "libnccl.so.2"])))
    finding = finding_about(run, "ctranslate2")
    assert finding["code"] == "cuda-library-missing"
    assert "libcublas.so.12" in json.dumps(finding)
    assert "nccl" not in json.dumps(finding["evidence"])


def test_ctranslate2_needs_only_cudnns_parts_for_inference(make, wheels, computer):
    parts = [f"libcudnn_{part}.so.8" for part in ("ops_infer", "cnn_infer", "ops_train", "cnn_train", "adv_infer")]
    names = "".join(f'const char *part_{number} = "{part}";' for number, part in enumerate(parts))
    computer.write(computer.bin / "libcudnn.so.8", wheels.library("libcudnn.so.8", names))
    computer.write(computer.bin / parts[0], wheels.library(parts[0]))
    computer.search_first(computer.bin)
    environment = computer.environment(ctranslate2(make, wheels, make.for_cuda("libcudnn.so.8")))
    assert about(computer.on(environment, "check"), "ctranslate2") == [("cudnn-missing", "error")]
    computer.write(computer.bin / parts[1], wheels.library(parts[1]))
    assert about(computer.on(environment, "check"), "ctranslate2") == []


def test_ctranslate2_without_cuda(make, wheels, check):
    assert about(check(ctranslate2(make, wheels, make.for_cpu())), "ctranslate2") == WITHOUT_CUDA


def test_bitsandbytes_is_judged_by_the_library_for_torchs_cuda_alone(make, check):
    assert about(check(*make.torch(), make.bitsandbytes("118", "124")), "bitsandbytes") == []


def test_bitsandbytes_with_no_library_for_torchs_cuda(make, check):
    finding = finding_about(check(*make.torch(), make.bitsandbytes("118", "121")), "bitsandbytes")
    assert finding["title"] == "bitsandbytes 0.45.5 has no library for CUDA 12.4"
    assert "BNB_CUDA_VERSION to 121" in finding["advice"]
    assert finding["commands"] == ["python -m pip install --upgrade --no-deps bitsandbytes"]


@pytest.mark.parametrize(("cudas", "expected"), [(("118", "121"), []), (("118", "126"), []), (("118",), CONFLICT)])
def test_a_later_bitsandbytes_falls_back_within_the_major(make, check, cudas, expected):
    later = make.bitsandbytes(*cudas, version="0.51.0", source="def _find_cuda_libs(): ...")
    assert about(check(*make.torch(), later), "bitsandbytes") == expected


@pytest.mark.parametrize(("torch", "value", "expected"), [("12.4", "121", []), ("12.1", "999", CONFLICT)])
def test_bnb_cuda_version_chooses_the_library(make, computer, check, torch, value, expected):
    computer.environ["BNB_CUDA_VERSION"] = value
    assert about(check(*make.torch(torch), make.bitsandbytes("121")), "bitsandbytes") == expected


def test_bnb_cuda_version_counts_in_a_start_up_file(make, computer, check):
    computer.write(computer.home / ".bashrc", "export BNB_CUDA_VERSION=121\n")
    assert about(check(*make.torch(), make.bitsandbytes("121")), "bitsandbytes") == []


def test_bitsandbytes_with_only_another_systems_libraries(make, check):
    assert about(check(*make.torch(), make.bitsandbytes("124", suffix="dll")), "bitsandbytes") == WITHOUT_CUDA


def test_bitsandbytes_is_not_blamed_for_a_torch_without_cuda(make, computer):
    environment = computer.environment(*make.torch(), make.bitsandbytes("118"))
    computer.write(environment.site / "torch/version.py", "cuda = None\n")
    run = computer.on(environment, "check")
    assert run.codes() == ["cpu-only-build"]
    assert about(run, "bitsandbytes") == []


def test_xformers_does_not_need_its_optional_extension(make, check):
    files = {"_C.so": make.for_cuda("libcublas.so.12"), "_C_flashattention3.so": make.unloadable()}
    assert about(check(*make.torch(), make.package("xformers", "0.0.29", "xformers", files)), "xformers") == []


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_a_lost_extension_is_not_taken_for_a_build_without_cuda(make, computer, harm):
    xformers = make.package("xformers", "0.0.29", "xformers", {"_C.so": make.for_cuda("libcublas.so.12")})
    environment = computer.environment(*make.torch(), xformers)
    harm(environment.site / "xformers/_C.so")
    assert about(computer.on(environment, "check"), "xformers") == [("install-damaged", "error")]


def test_xformers_compiled_without_cuda(make, check):
    files = {"_C.so": make.for_cpu(), "cpp_lib.json": '{"version": {"cuda": null}}'}
    finding = finding_about(check(*make.torch(), make.package("xformers", "0.0.29", "xformers", files)), "xformers")
    assert finding["code"] == "cpu-only-build"
    assert finding["commands"][0].endswith("xformers torch==2.6.0 --index-url https://download.pytorch.org/whl/cu124")


@pytest.mark.parametrize(("mslk", "expected"), [("0.0.0", [("package-conflict", "info")]), ("1.1.0", [])])
def test_xformers_without_binaries_takes_its_kernels_from_mslk(make, wheels, check, mslk, expected):
    xformers = make.package("xformers", "0.0.36", "xformers", requires=["mslk"])
    assert about(check(*make.torch(), xformers, wheels.wheel("mslk", mslk, {})), "xformers") == expected


def test_flash_attn_installed_without_its_extension(make, check):
    assert about(check(*make.torch(), make.package("flash-attn", "2.8.3", "flash_attn")), "flash-attn") == WITHOUT_CUDA


@pytest.mark.parametrize(("targets", "expected"), [((80, 90), TOO_OLD), ((75, 80), [])])
def test_flash_attn_on_turing_is_judged_by_its_own_code(make, wheels, computer, check, targets, expected):
    computer.play(gpus=[("NVIDIA GeForce RTX 2080", "7.5", 8192)])
    extension = make.for_cuda("libcublas.so.12", targets=targets)
    files = {"flash_attn/__init__.py": "import torch", "flash_attn_2_cuda.cpython-311-x86_64-linux-gnu.so": extension}
    assert about(check(*make.torch(), wheels.wheel("flash-attn", "2.8.3", files)), "flash-attn") == expected


def test_an_editable_install_is_not_taken_for_a_build_without_cuda(make, wheels, check):
    run = check(*make.torch(), wheels.wheel("vllm", "0.9.0", {"__editable__.vllm.pth": ""}))
    assert [code for code, _ in about(run, "vllm")] == ["not-checked"]


def test_sageattention_needs_the_triton_that_torch_asks_for(make, check):
    run = check(*make.torch(triton="3.2.0"), make.package("sageattention", "1.0.6", "sageattention"))
    assert finding_about(run, "sageattention")["commands"] == ["python -m pip install triton~=3.2.0"]


def test_sageattention_does_not_need_other_gpus_kernels(make, check):
    files = {"_fused.abi3.so": make.for_cuda("libcublas.so.12"), "_qattn_sm90.abi3.so": make.unloadable()}
    run = check(*make.torch(), make.triton(), make.package("sageattention", "2.2.0", "sageattention", files))
    assert about(run, "sageattention") == []


def test_sageattention_on_too_old_a_gpu(make, computer, check):
    computer.play(gpus=[GTX_1080])
    run = check(make.triton(), make.package("sageattention", "1.0.6", "sageattention"))
    assert about(run, "sageattention") == TOO_OLD


def llama_cpp(make, **backends):
    files = {f"lib/libggml-{name}.so": library for name, library in {"cpu": make.for_cpu(), **backends}.items()}
    return make.package("llama-cpp-python", "0.3.16", "llama_cpp", {"lib/libllama.so": make.for_cpu(), **files})


@pytest.mark.parametrize(
    ("machine", "ending"),
    [
        ({}, "/cu121"),
        ({"driver": "580.95.05", "cuda": 13000}, "/cu124"),
        ({"driver": "580.95.05", "cuda": 13000, "gpus": [RTX_5090]}, "/cu130"),
        ({"driver": "570.86.15", "cuda": 12080, "gpus": [RTX_5090]}, '-DGGML_CUDA=on"'),
    ],
)
def test_llama_cpp_without_cuda_is_offered_a_build_for_this_machine(make, computer, check, machine, ending):
    computer.play(**machine)
    finding = finding_about(check(llama_cpp(make)), "llama-cpp-python")
    assert finding["code"] == "cpu-only-build"
    assert finding["commands"][0].endswith(ending)


def test_condas_llama_cpp_is_left_to_conda(make, computer):
    environment = computer.environment(llama_cpp(make))
    computer.write(environment.site / "llama_cpp_python-0.3.16.dist-info/INSTALLER", "conda")
    assert finding_about(computer.on(environment, "check"), "llama-cpp-python")["commands"][0].startswith("conda ")


def test_llama_cpp_for_vulkan_is_not_a_cpu_build(make, check):
    finding = finding_about(check(llama_cpp(make, vulkan=make.for_cpu())), "llama-cpp-python")
    assert finding["code"] == "not-checked"
    assert "vulkan" in finding["advice"]


def test_llama_cpp_is_judged_by_the_libraries_that_a_setting_names(make, computer, check):
    computer.environ["LLAMA_CPP_LIB_PATH"] = str(
        computer.write(computer.home / "own/libllama.so", make.for_cuda()).parent
    )
    assert about(check(llama_cpp(make)), "llama-cpp-python") == []


def test_llama_cpp_with_cuda_needs_its_libraries(make, check):
    run = check(llama_cpp(make, cuda=make.for_cuda("libcublas.so.12")))
    assert about(run, "llama-cpp-python") == [("cuda-library-missing", "error")]


@pytest.mark.parametrize("main", ["_C", "_C_stable_libtorch"])
def test_vllm_needs_only_its_main_extension(make, check, main):
    files = {f"{main}.abi3.so": make.for_cuda("libcublas.so.12"), "_flashmla_C.abi3.so": make.unloadable()}
    assert about(check(*make.torch(), make.package("vllm", "0.9.0", "vllm", files)), "vllm") == []


def test_vllm_for_the_cpu(make, check):
    vllm = make.package("vllm", "0.9.0+cpu", "vllm", {"_C.abi3.so": make.for_cpu()})
    assert about(check(*make.torch(), vllm), "vllm") == WITHOUT_CUDA


def tensorrt(make, wheels, version, cuda="cu12"):
    bindings = {"tensorrt.so": make.for_cpu("libnvinfer.so.10")}
    libraries = {
        "libnvinfer.so.10": wheels.library("libnvinfer.so.10"),
        "libnvinfer_vc_plugin.so.10": make.unloadable(),
    }
    return [
        make.package(f"tensorrt-{cuda}", version, "tensorrt", {"__init__.py": "from tensorrt_bindings import *"}),
        make.package(f"tensorrt-{cuda}-bindings", version, "tensorrt_bindings", bindings),
        make.package(f"tensorrt-{cuda}-libs", version, "tensorrt_libs", libraries),
    ]


def test_tensorrt_loads_its_own_libraries(make, wheels, computer, check):
    computer.cache_libraries(computer.bin)
    assert check(*tensorrt(make, wheels, "10.8.0")).codes() == []


@pytest.mark.parametrize(("version", "expected"), [("8.6.1", []), ("10.0.1", ["gpu-too-old"])])
def test_tensorrt_on_pascal(make, wheels, computer, check, version, expected):
    computer.play(gpus=[GTX_1080])
    assert check(*tensorrt(make, wheels, version)).codes() == expected


@pytest.mark.parametrize("left_out", ["bindings", "libs"])
def test_tensorrt_without_one_of_its_parts(make, wheels, computer, check, left_out):
    computer.cache_libraries(computer.bin)
    run = check(*(wheel for wheel in tensorrt(make, wheels, "10.8.0") if left_out not in wheel.name))
    assert run.codes() == ["system-dependency-missing"]
    assert "tensorrt-cu12==10.8.0" in run.finding("system-dependency-missing")["advice"]


def test_tensorrt_for_a_newer_cuda_than_the_drivers(make, wheels, check):
    assert check(*tensorrt(make, wheels, "10.13.0", "cu13")).codes() == ["driver-too-old"]


def test_numba_alone_is_not_a_gpu_package(make, computer):
    environment = computer.environment(make.package("numba", "0.61.0", "numba"))
    assert probe_environment(computer.host(), environment.python).packages == ()


def test_numba_cuda_without_nvvm(make, check):
    finding = finding_about(check(make.package("numba-cuda", "0.30.4", "numba_cuda")), "numba-cuda")
    assert finding["code"] == "compiler-tools-missing"
    assert finding["commands"] == ['python -m pip install "numba-cuda[cu12]"']


def test_numba_cuda_finds_nvvm_in_a_toolkit(make, computer, check):
    for path in ("lib64/libnvvm.so.4", "libdevice/libdevice.10.bc"):
        computer.write(computer.root / "usr/local/cuda/nvvm" / path, "")
    assert about(check(make.package("numba-cuda", "0.30.4", "numba_cuda")), "numba-cuda") == []


def test_xgboost_for_the_cpu_draws_only_a_note(make, check):
    xgboost = make.package("xgboost-cpu", "3.2.0", "xgboost", {"lib/libxgboost.so": make.for_cpu()})
    assert about(check(xgboost), "xgboost-cpu") == [("cpu-only-build", "info")]


def test_xgboost_does_not_need_nccl(make, check):
    files = {"lib/libxgboost.so": make.for_cuda(names=["libnccl.so.2"])}
    assert about(check(make.package("xgboost", "3.2.0", "xgboost", files)), "xgboost") == []


@pytest.mark.parametrize(("beside_torch", "severity"), [(False, "warning"), (True, "info")])
def test_xgboost_without_code_for_the_gpu_is_no_error(make, check, beside_torch, severity):
    xgboost = make.package("xgboost", "3.2.0", "xgboost", {"lib/libxgboost.so": make.for_cuda(targets=(90,))})
    assert about(check(xgboost, *make.torch() * beside_torch), "xgboost") == [("gpu-too-old", severity)]


def deepspeed(make, start):
    builder = 'if not os.environ.get("DS_IGNORE_CUDA_DETECTION"): installed_cuda_version()'
    files = {"git_version_info.py": start, "ops/op_builder/transformer_inference.py": builder}
    return make.package("deepspeed", "0.18.9", "deepspeed", files)


@pytest.mark.parametrize(
    ("start", "expected"), [("op.is_compatible()", [("compiler-tools-missing", "error")]), ("", [])]
)
def test_some_deepspeeds_cannot_be_imported_without_nvcc(make, check, start, expected):
    assert about(check(*make.torch(), deepspeed(make, start)), "deepspeed") == expected


def test_deepspeed_with_nvcc(make, computer, check):
    computer.compiler(computer.root / "usr/local/cuda/bin/nvcc", "12.4")
    assert about(check(*make.torch(), deepspeed(make, "op.is_compatible()")), "deepspeed") == []


def test_deepspeed_told_not_to_look_for_nvcc(make, computer, check):
    computer.environ["DS_IGNORE_CUDA_DETECTION"] = "1"
    assert about(check(*make.torch(), deepspeed(make, "op.is_compatible()")), "deepspeed") == []


def torch_scatter(make, cuda=None):
    files = {"_scatter_cpu.so": make.for_cpu(), **({"_scatter_cuda.so": cuda} if cuda else {})}
    return make.package("torch-scatter", "2.1.2", "torch_scatter", files)


def test_pyg_with_its_cuda_libraries(make, check):
    assert about(check(*make.torch(), torch_scatter(make, make.for_cuda("libcublas.so.12"))), "torch-scatter") == []


def test_pyg_with_only_its_cpu_libraries(make, check):
    finding = finding_about(check(*make.torch(), torch_scatter(make)), "torch-scatter")
    assert finding["title"] == "torch-scatter 2.1.2 is a build without CUDA"
    assert finding["commands"][0].endswith("torch-scatter -f https://data.pyg.org/whl/torch-2.6.0+cu124.html")


def test_pyg_refuses_another_cuda_even_if_its_libraries_are_found(make, wheels, computer, check):
    computer.search_first(
        computer.write(computer.bin / "libcudart.so.11.0", wheels.library("libcudart.so.11.0")).parent
    )
    scatter = torch_scatter(make, make.for_cuda("libcudart.so.11.0"))
    assert about(check(*make.torch(), scatter), "torch-scatter") == CONFLICT


@pytest.mark.parametrize(("beside", "severity"), [("mmengine", "info"), ("mmdet", "error")])
def test_mmcv_lite_matters_only_to_those_that_import_its_operations(make, check, beside, severity):
    run = check(*make.torch(), make.package("mmcv-lite", "2.2.0", "mmcv"), make.package(beside, "3.0", beside))
    assert about(run, "mmcv-lite") == [("cpu-only-build", severity)]


def test_mmcv_compiled_without_cuda(make, check):
    mmcv = make.package("mmcv", "2.2.0", "mmcv", {"_ext.cpython-311-x86_64-linux-gnu.so": make.for_cpu()})
    assert about(check(*make.torch(), mmcv), "mmcv") == WITHOUT_CUDA


@pytest.mark.parametrize(
    ("sampler", "others", "severity"),
    [
        ("if not has_flashinfer():", [], "info"),
        ("import flashinfer", [], "warning"),
        ("if not has_flashinfer():", [("sglang", "1.0", "flashinfer-python")], "warning"),
        ("if not has_flashinfer():", [("flashinfer-cubin", "1.0")], "warning"),
    ],
)
def test_a_vllm_that_does_without_flashinfer_needs_no_nvcc(make, miniatures, check, sampler, others, severity):
    files = {
        "_C.abi3.so": make.for_cuda("libcublas.so.12"),
        "utils/flashinfer.py": 'shutil.which("nvcc")',
        "v1/sample/ops/topk_topp_sampler.py": sampler,
    }
    vllm = make.package("vllm", "0.36.0", "vllm", files, ["flashinfer-python"])
    plain = [miniatures.plain(*one) for one in (("flashinfer-python", "0.7"), *others)]
    assert check(*make.torch(), vllm, *plain).finding("compiler-tools-missing")["severity"] == severity
