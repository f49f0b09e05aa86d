"""Builds the stand-in driver against NVIDIA's headers, and tells it what to play."""

import re
import shutil
import subprocess
from importlib.metadata import files
from pathlib import Path
from typing import NamedTuple

from tests.support import mingw
from tests.support.platforms import WINDOWS

CUDA, NVML = ("nvcuda.dll", "nvml.dll") if WINDOWS else ("libcuda.so.1", "libnvidia-ml.so.1")
SOURCES = Path(__file__).parents[1] / "standin"
VERSION = "536.23" if WINDOWS else "535.183.01"
RTX_3090 = ("NVIDIA GeForce RTX 3090", "8.6", 24576)


class Sensors(NamedTuple):
    load: int = 3
    celsius: int = 41
    warming: int = 0  # degrees at each reading
    watts: int = 24
    throttle_reasons: int = 0


IDLE = Sensors()


def nvidia_file(package, name):
    return next(Path(file.locate()) for file in files(package) if file.name == name)


def cuda_header():
    return nvidia_file("nvidia-cuda-runtime-cu12", "cuda.h")


def nvml_header():
    return nvidia_file("nvidia-nvml-dev-cu12", "nvml.h")


def build(folder, without=()):
    """`without` names functions that this driver is too old to have."""
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    errors = dict.fromkeys(re.findall(r"^\s+(CUDA_ERROR_\w+)\s+=", cuda_header().read_text("utf-8"), re.MULTILINE))
    (folder / "error_names.h").write_text(
        "#define FOR_EACH_ERROR(do) " + " ".join(f"do({name})" for name in errors) + "\n"
    )
    _library(folder, CUDA, ["cuda.c", "ptx.c"], cuda_header(), r"CUresult CUDAAPI\s+(cu\w+)", 801, without)
    _library(folder, NVML, ["nvml.c"], nvml_header(), r"nvmlReturn_t DECLDIR (nvml\w+)", 3, without)
    return folder


def build_libraries(folder):
    """A cuBLAS and a cuDNN that compute on the CPU."""
    shutil.copytree(SOURCES, folder, dirs_exist_ok=True)
    names = {"cublas": "cublas64_12.dll", "cudnn": "cudnn64_9.dll"}
    names = names if WINDOWS else {"cublas": "libcublas.so.12", "cudnn": "libcudnn.so.9"}
    for library, name in names.items():
        options = ("-shared", "-fPIC", "-Wall", "-Werror", f"-D{library.upper()}", "libraries.c", "-o", name)
        (mingw.tool if WINDOWS else _tool)("gcc", *options, cwd=folder)
    return {library: folder / name for library, name in names.items()}


def playing(folder, gpus=(RTX_3090,), driver=VERSION, cuda=12020, mode="", sensors=IDLE, user="train.py", **faults):
    """Variables for a process that should meet this driver. tests/standin/script.h lists the faults."""
    return {
        **({} if WINDOWS else {"LD_LIBRARY_PATH": str(folder)}),
        "STANDIN_GPUS": "".join("|".join(map(str, gpu)) + ";" for gpu in gpus),
        "STANDIN_MODE": mode,
        "STANDIN_SENSORS": " ".join(map(str, sensors)),
        "STANDIN_USER": user,
        "STANDIN_DRIVER": driver,
        "STANDIN_CUDA": str(cuda),
        "STANDIN_FAULTS": "".join(f",{function}={outcome}" for function, outcome in faults.items()),
    }


def install(built, folder, version, sonames=("libcuda.so.1", "libnvidia-ml.so.1")):
    """Copies named as a real driver's are: the soname is a link to a file with the version."""
    folder.mkdir(parents=True, exist_ok=True)
    for soname in sonames:
        versioned = soname.removesuffix("1") + version
        shutil.copy(built / soname, folder / versioned)
        (folder / soname).symlink_to(versioned)
    return folder


def _library(folder, name, sources, header, declaration, not_supported, without):
    run = mingw.tool if WINDOWS else _tool
    shutil.copy(header, folder)
    run("gcc", "-c", "-O1", "-fPIC", "-Wall", "-Werror", "-I.", *sources, cwd=folder)
    objects = [source.replace(".c", ".o") for source in sources]
    written = set(re.findall(r" T ((?:cu|nvml)\w+)", run("nm", "-g", "--defined-only", *objects, cwd=folder)))
    # Callers use the unversioned names too: torch calls nvmlInit, and not nvmlInit_v2.
    aliases = {_plain(function): function for function in written if _plain(function) not in written}
    text = header.read_text("utf-8")
    declared = {*re.findall(declaration, text), *re.findall(r"\b(?:cu|nvml)[A-Z]\w+_v\d\b(?!_)", text)}
    stubs = sorted(declared - written - set(aliases))
    (folder / "stubs.c").write_text("".join(f"int {function}() {{ return {not_supported}; }}\n" for function in stubs))
    if WINDOWS:
        exports = {**{function: function for function in (*written, *stubs)}, **aliases}
        lines = [f"{each} = {code}\n" for each, code in exports.items() if not {each, _plain(each)} & {*without}]
        (folder / "exports.def").write_text("EXPORTS\n" + "".join(lines))
        link_flags = ["exports.def", "-static", "-s"]
    else:
        hidden = "".join(f"{function}; {function}_v?; " for function in without)
        (folder / "exports").write_text(f"{{ local: ptx_*; {hidden} }};")
        link_flags = [f"-Wl,-soname,{name},-Bsymbolic,--version-script=exports", "-ldl"]
        link_flags += [f"-Wl,--defsym={alias}={each}" for alias, each in aliases.items()]
    run("gcc", "-shared", "-fPIC", *objects, "stubs.c", *link_flags, "-o", name, cwd=folder)


def _tool(*command, cwd):
    return subprocess.check_output(command, cwd=cwd, text=True)


def _plain(name):
    return re.sub(r"_v\d$", "", name)
