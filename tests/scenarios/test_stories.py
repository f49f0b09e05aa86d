"""Whole machines: the faults that the product exists for, healthy ones, and ones that are hard to read."""

import os
import shutil
import subprocess

import pytest

from tests.support.computer import steps, without_privileges
from tests.support.miniatures import assert_loads_what_was_predicted, fix_and_undo
from tests.support.platforms import WINDOWS, linux_only
from tests.support.wheels import TENSORFLOW_PINS, compiler_script, unpack

RTX_2080_TI = ("GeForce RTX 2080 Ti", "7.5", 11264)


@pytest.fixture
def cuda_10(computer, miniatures):
    """A toolkit with cuDNN 7.6.0 copied into it, under a driver that reports CUDA 11.0."""
    computer.play(gpus=[RTX_2080_TI], driver="450.51.06", cuda=11000)
    computer.write(computer.root / "usr/local/cuda-10.0/bin/nvcc", compiler_script("10.0"))
    return miniatures.cuda_10(computer.root / "usr/local/cuda-10.0/lib64", 7600)


@linux_only("ELF miniatures")
def test_tensorflow_1_on_an_rtx_3090(computer, miniatures, cuda_10):
    computer.play(driver="470.86", cuda=11040)
    computer.search_first(cuda_10)
    run = computer.on(computer.environment(miniatures.old_tensorflow("1.15.5")), "check")
    assert run.code == 1
    assert run.codes() == ["gpu-too-new"]
    assert "TensorFlow 1 must be ported" in run.finding("gpu-too-new")["advice"]


@linux_only("ELF miniatures")
def test_what_a_too_new_gpu_makes_moot_is_folded_under_it(computer, miniatures):
    run = computer.on(computer.environment(miniatures.old_tensorflow("1.15.5")), "check")
    assert [
        (finding["code"], finding["follows"]) for finding in run.json["findings"] if finding["severity"] == "error"
    ] == [
        ("gpu-too-new", None),
        ("cuda-library-missing", "gpu-too-new"),
        ("cudnn-missing", "gpu-too-new"),
    ]


@linux_only("ELF miniatures")
def test_a_stale_cudnn_that_bashrc_puts_first(computer, miniatures, cuda_10):
    stale = miniatures.cuda_10(computer.home / "old cudnn", 7401, with_cuda=False)
    lines = f'export LD_LIBRARY_PATH={cuda_10}:$LD_LIBRARY_PATH\nexport LD_LIBRARY_PATH="{stale}:$LD_LIBRARY_PATH"\n'
    computer.write(computer.home / ".bashrc", lines)
    environment = computer.environment(miniatures.old_tensorflow("2.0.0"))
    run = computer.on(environment, "check")
    assert run.codes() == ["cudnn-version-mismatch"]
    assert run.codes("info")[-1] == "cuda-versions-explained"
    assert run.finding("cudnn-version-mismatch")["evidence"] == [
        f"{stale}/libcudnn.so.7 is loaded. It is version 7.4.1.",
        f"It is chosen because of the setting LD_LIBRARY_PATH (line 2 of {computer.home}/.bashrc).",
        f"It hides your version 7.6.0 at {cuda_10}/libcudnn.so.7.",
    ]
    computer.search_first(f"{stale}:{cuda_10}")  # as in a terminal
    assert len(steps(fix_and_undo(computer, environment, "tensorflow"))) == 1


@linux_only("ELF miniatures")
def test_toolkit_10_under_a_driver_for_11_is_healthy(computer, miniatures, cuda_10):
    computer.search_first(cuda_10)
    environment = computer.environment(miniatures.old_tensorflow("2.0.0"))
    assert_loads_what_was_predicted(computer, environment, "tensorflow")
    assert computer.on(environment, "check").codes("info") == ["cuda-versions-explained"]


@pytest.mark.parametrize(
    ("gpu", "version", "reported", "cuda"),
    [
        (("NVIDIA GeForce RTX 4090", "8.9"), "560.35.03", 12060, "12.6"),
        (("NVIDIA A40", "8.6"), "550.54.14", 12040, "12.8"),
    ],
)
def test_healthy_torch(computer, wheels, gpu, version, reported, cuda):
    """Its list is sm_75 sm_86 sm_90."""
    computer.play(gpus=[(*gpu, 24576)], driver=version, cuda=reported)
    torch = wheels.torch(f"2.7.1+cu{cuda.replace('.', '')}", cuda, () if WINDOWS else tuple(TENSORFLOW_PINS.items()))
    run = computer.on(computer.environment(torch, *([] if WINDOWS else wheels.pinned())), "check")
    assert run.code == 0
    assert run.codes() == []


@linux_only("ELF miniatures")
def test_tensorflow_on_an_h100_with_driver_535_is_healthy(computer, healthy):
    computer.play(gpus=[("NVIDIA H100 80GB HBM3", "9.0", 81559)])
    assert_loads_what_was_predicted(computer, healthy, "tensorflow")


@pytest.fixture
def conda(computer, miniatures):
    """Its own libraries are where this TensorFlow does not look."""
    computer.play(gpus=[RTX_2080_TI])
    environment = computer.environment(miniatures.old_tensorflow("2.0.0"))
    (environment.prefix / "conda-meta").mkdir()
    miniatures.cuda_10(environment.prefix / "lib", 7605)
    return environment


@linux_only("ELF miniatures")
def test_condas_own_libraries_are_used_without_a_download(computer, conda):
    run = computer.on(conda, "check")
    assert run.codes() == ["cuda-library-missing", "cudnn-missing"]
    assert f"{conda.prefix}/lib/libcudnn.so.7, where the framework does not look" in str(run.finding("cudnn-missing"))
    assert len(steps(fix_and_undo(computer, conda, "tensorflow", "--offline"))) == 1


@linux_only("ELF miniatures")
def test_an_activation_script_counts_and_is_named(computer, conda):
    script = conda.prefix / "etc/conda/activate.d/env_vars.sh"
    computer.write(script, "export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:$CONDA_PREFIX/lib/\n")
    (conda.prefix / "bin/activate").unlink()
    run = computer.on(conda, "check")
    assert run.codes() == []
    assert f"line 1 of {script}" in run.finding("environment-mismatch")["evidence"][0]
    computer.write(script, "export LD_LIBRARY_PATH=$(find-cuda):$LD_LIBRARY_PATH\nexport CUDA_VISIBLE_DEVICES=-1\n")
    assert computer.on(conda, "check").codes() == ["gpu-hidden", "cuda-library-missing", "cudnn-missing", "not-checked"]


def test_a_copy_on_pythonpath_that_hides_the_environments_own(computer, healthy, wheels):
    for wheel in (wheels.tensorflow("2.9.3" if WINDOWS else "2.18.1"), *wheels.pinned()):
        unpack(wheel, computer.folder / "outside")
    computer.environ["PYTHONPATH"] = str(computer.folder / "outside")
    assert computer.on(healthy, "check").codes()[-1 if WINDOWS else 0 :] == ["environment-mismatch"]


def test_a_build_for_another_python(computer, working):
    next(working.site.glob("tensorflow-*/WHEEL")).write_text("Tag: cp37-cp37m-manylinux2010_x86_64\n")
    assert computer.on(working, "check").codes() == ["python-unsupported"]


@pytest.mark.parametrize("fault", ["missing", "too old"])
@linux_only("ELF miniatures")
def test_a_system_library_that_is_missing_or_too_old(computer, healthy, wheels, fault):
    folder, source = computer.root / "usr/lib", computer.write(computer.folder / "new.c", "int modern;")
    versions = computer.write(computer.folder / "versions", "GLIBCXX_3.4.99 { global: modern; };")
    build = ["gcc", "-shared", "-fPIC", "-nostdlib", "-o"]
    folder.mkdir(parents=True)
    name = "libstdc++.so.6" if fault == "too old" else "librare.so.1"
    library, user = folder / name, healthy.site / "tensorflow/libtensorflow_cc.so.2"
    subprocess.run([*build, library, source, f"-Wl,-soname,{name},--version-script={versions}"], check=True)
    computer.write(source, "extern int modern; int *use = &modern;")
    subprocess.run([*build, user, source, library], check=True)
    computer.cache_libraries(folder)
    assert computer.on(healthy, "check").codes() == []
    library.write_bytes(library.read_bytes().replace(b"3.4.99", b"3.4.19"))
    if fault == "missing":
        library.unlink()
        computer.cache_libraries(folder)
    run = computer.on(healthy, "check")
    assert run.codes() == ["system-dependency-missing"]
    assert ("GLIBCXX_3.4.99" in run.json["findings"][0]["evidence"][0]) == (fault == "too old")


def close(path):
    path.chmod(0)


def loop(path):
    path.rename(path.with_name("moved"))
    path.symlink_to(path.name)


def garble(path):
    path.write_bytes(os.urandom(300).replace(b":", b"!"))


@pytest.mark.parametrize(
    ("pattern", "harm", "code"),
    [
        ("nvidia/cudnn/lib", close, "install-damaged"),
        ("nvidia/cudnn/lib", loop, "install-damaged"),
        ("nvidia/cufft/lib/libcufft.so.11", loop, "install-damaged"),
        ("tensorflow", close, "install-damaged"),
        ("tensorflow", loop, "install-damaged"),
        ("tensorflow-*", close, "not-checked"),
        ("tensorflow-*/METADATA", garble, "not-checked"),
        ("nvidia_cufft*/METADATA", loop, "not-checked"),
        (".", close, "not-checked"),
    ],
)
@linux_only("file modes and symbolic links")
def test_what_cannot_be_read_costs_one_finding(computer, healthy, pattern, harm, code):
    harm(healthy.site if pattern == "." else next(healthy.site.glob(pattern)))
    run = computer.run(without_privileges(computer.command("check", "--json", "--python", healthy.python)))
    causes = [
        finding["code"] for finding in run.json["findings"] if finding["severity"] != "info" and not finding["follows"]
    ]
    assert causes == [code]
    assert run.json["machine"]["driver"] == "535.183.01"
    assert run.err == ""


@linux_only("ELF miniatures")
@pytest.mark.parametrize("form", ['"{}"', "'{}'"])
def test_an_xla_folder_that_lacks_the_tools_is_named_where_no_repair_would_help(computer, wheels, form):
    environment = computer.environment(wheels.tensorflow("2.11.1"), *wheels.pinned())
    computer.environ["XLA_FLAGS"] = "--xla_gpu_cuda_data_dir=" + form.format(computer.folder / "my cuda")
    run = computer.on(environment, "check")
    assert "XLA_FLAGS" in run.finding("compiler-tools-missing")["advice"]
    shutil.copytree(environment.site / "nvidia/cuda_nvcc", computer.folder / "my cuda")
    assert "compiler-tools-missing" not in computer.on(environment, "check").codes()
