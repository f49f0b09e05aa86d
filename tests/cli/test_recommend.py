"""`gpuenv recommend`, for described machines and for this one."""

import io
import shlex
import sys

import pytest

from gpuenv_gui.model.machine import Machine
from gpuenv_gui.plan.described import with_parts
from gpuenv_gui.plan.recommendation import choose
from gpuenv_gui.plan.wanted import Wanted, parse_wanted
from tests.support.platforms import WINDOWS


def ask(computer, name, gpu, driver, system="linux", python="3.12", *more):
    options = ("--gpu", gpu, "--driver", driver, "--os", system, *(("--python-version", python) if python else ()))
    return computer.gpuenv("recommend", name, *options, *(more or ("--json",)))


@pytest.mark.parametrize(
    ("question", "cuda", "required"),
    [
        (("pytorch", "GTX 1080 Ti", "580.95.05"), "12.6", {"torch==2.14.1+cu126", "torchvision==0.29.1+cu126"}),
        (("torch==2.7.1", "5090", "572.16", "windows"), "12.8", {"torch==2.7.1+cu128", "torchaudio==2.7.1+cu128"}),
        (("torch==2.2.*", "3090", "535", "wsl"), "12.1", {"torch==2.2.2", "torchvision==0.17.2", "numpy<2"}),
        (("torch", "K80", "470.256.02"), "11.8", {"torch==2.3.1+cu118"}),
        (("tf==2.20", "P100", "535.183.01"), "12.5", {"tensorflow[and-cuda]==2.20.0", "nvidia-cudnn-cu12==9.10.2.21"}),
        (
            ("tensorflow-gpu", "3060", "31.0.15.3623", "windows", "3.10"),
            "11.2",
            {"tensorflow==2.10.1", "nvidia-cudnn-cu11==8.9.5.29", "numpy<2"},
        ),
        (("tensorflow==2.16", "4090", "550.54.14"), "12.3", {"tensorflow[and-cuda]==2.16.2"}),
        (("jax==0.8", "4090", "580.95.05"), "13.0", {"jax[cuda13]==0.8.3"}),
        (("onnxruntime-gpu", "3090", "550.54.14"), "12.8", {"onnxruntime-gpu[cuda,cudnn]==1.26.0"}),
        (("cupy==14.2", "T4", "550.54.14"), "12.9", {"cupy-cuda12x[ctk]==14.2.0"}),
        (("paddle==2.6.2.post120", "A100", "535.183.01"), "12.0", {"paddlepaddle-gpu==2.6.2.post120"}),
    ],
)
def test_a_build_and_its_pins(computer, question, cuda, required):
    run = ask(computer, *question)
    assert run.code == 0
    assert run.json["possible"] is True
    assert run.json["cuda"] == cuda
    assert run.codes() == []
    assert required <= set(run.json["requirements"])


@pytest.mark.parametrize(
    ("question", "codes", "words"),
    [
        (("tensorflow==1.15", "3090", "536.23", "windows", "3.7"), ["gpu-too-new"], ["2.10.1", "2.5.3", "ported"]),
        (("tensorflow==2.10", "2070", "451.82", "windows", "3.8"), ["driver-too-old"], ["452.39", "2.4.4"]),
        (("tensorflow==2.19", "3060", "560.94", "windows", "3.10"), ["platform-unsupported"], ["WSL 2", "2.10.1"]),
        (("tensorflow", "3060", "560.94", "windows"), ["python-unsupported", "platform-unsupported"], ["Python 3.10"]),
        (("tensorflow==2.20", "5090", "580.95.05"), ["gpu-too-new"], ["containers"]),
        (("jax", "4090", "581.57", "windows"), ["platform-unsupported"], ["WSL 2"]),
        (("torch==2.14.1+cu130", "1080ti", "580.95.05"), ["gpu-too-old"], ["2.14.1, built for CUDA 12.6"]),
        (("torch", "5090", "550.54.14"), ["driver-too-old"], ["or newer"]),
        (("torch", "1080", "610.43.02"), ["gpu-too-old"], ["up to the 580 series"]),
        (("torch", "Jetson Nano", "540"), ["platform-unsupported"], ["JetPack"]),
        (("torch", "Radeon RX 7900", "580"), ["no-nvidia-gpu"], ["CPU"]),
        (("torch==2.99", "4090", "550.54.14"), ["not-checked"], ["2.14.1"]),
    ],
)
def test_what_blocks_it_and_the_ways_out(computer, question, codes, words):
    run = ask(computer, *question)
    assert run.code == 1
    assert run.json["possible"] is False
    assert run.json["requirements"] == []
    assert run.codes() == codes
    assert all(word in run.json["findings"][0]["advice"] for word in words)


def test_an_old_glibc_is_named():
    machine = with_parts(Machine("linux", glibc="2.17"), "3090", "550.54.14")
    assert [finding.code for finding in choose(machine, Wanted("torch", "2.7"), "3.11").findings] == [
        "system-dependency-missing"
    ]
    assert choose(machine, Wanted("torch"), "3.11").build.version == "2.6.0"


def test_a_faulty_release_comes_only_when_asked_for_and_with_a_note(computer):
    run = ask(computer, "tensorflow==2.15.0", "3090", "550.54.14", "linux", "3.11")
    assert run.json["requirements"][0] == "tensorflow==2.15.0"
    assert "tensorrt" in run.finding("framework-bug")["advice"]
    assert "gpuenv fix" in ask(computer, "tf==2.21", "3090", "550.54.14").finding("cuda-library-missing")["advice"]


def test_the_command_survives_each_shell(computer):
    question = ("onnxruntime==1.22", "1080", "560.94")
    command = next(
        line for line in ask(computer, *question, "wsl", "3.12", "--lang", "en").out.splitlines() if "pip" in line
    )
    assert shlex.split(command)[4:] == ask(computer, *question, "wsl").json["requirements"]
    assert '"numpy<2"' in ask(computer, "torch==2.2", "1080", "560.94", "windows").json["commands"][0]


def test_a_described_machine_owes_nothing_to_this_one_and_is_given_a_python(computer, monkeypatch):
    monkeypatch.setattr("gpuenv_gui.host.process.run", lambda *_, **__: pytest.fail("a program was started"))
    run = ask(computer, "tensorflow", "3060", "560.94", "windows", None)
    assert run.code == 0
    assert run.json["python_version"] == "3.10"
    assert run.json["gpus"][0]["capability"] == "8.6"


def test_this_machine_and_its_python(computer):
    environment = computer.environment()
    run = computer.on(environment, "recommend", "torch==2.10")
    assert run.code == 0
    assert run.json["cuda"] == "12.8"
    assert run.codes() == []
    assert run.json["python_version"] == "{}.{}".format(*sys.version_info)
    assert [shlex.split(command.replace("\\", "/"))[:3] for command in run.json["commands"]] == [
        [environment.python.replace("\\", "/"), "-m", module] for module in ("ensurepip", "pip")
    ]


def test_without_a_driver(computer):
    computer.plug_in(0x8086, 0x9BC4)  # Intel's graphics
    computer.remove_driver()
    options = ("recommend", "torch==2.7", "--python-version", "3.12", "--json")
    assert computer.gpuenv(*options).codes() == ["no-nvidia-gpu"]
    described = computer.gpuenv(*options, "--gpu", "5090")
    assert described.code == 0
    assert described.json["cuda"] == "12.8"
    assert "driver 570 or newer" in described.finding("not-checked")["advice"]
    computer.plug_in(0x10DE, 0x2204)
    real = computer.gpuenv(*options)
    assert real.code == 1
    assert real.json["possible"] is False
    assert real.json["alternatives"][0]["version"] == "2.7.1"
    assert ("528.33" if WINDOWS else "525.60.13") in real.finding("driver-missing")["advice"]


def test_an_ambiguous_gpu_gets_a_question(computer, monkeypatch):
    run = ask(computer, "torch", "RTX 4000", "580.95.05")
    assert run.code == 2
    assert run.json["choices"] == ["RTX PRO 4000", "RTX 4000 Ada", "Quadro RTX 4000"]
    for typed, capability in (("3\n", "7.5"), ("rtx 4000 ada\n", "8.9"), ("9\n", None), ("", None)):
        keyboard = io.StringIO(typed)
        keyboard.isatty = lambda: True
        monkeypatch.setattr("sys.stdin", keyboard)
        run = ask(computer, "torch", "RTX 4000", "580.95.05")
        assert "3. Quadro RTX 4000" in run.err
        assert run.json["gpus"][0]["capability"] == capability if capability else run.code == 2


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        (" PyTorch 2.7 ", Wanted("torch", "2.7")),
        ("tensorflow[and-cuda] == 2.10.x", Wanted("tensorflow", "2.10.*")),
        ("ONNX Runtime", Wanted("onnxruntime")),
        ("paddlepaddle_gpu=3.0.0", Wanted("paddle", "3.0.0")),
    ],
)
def test_names_as_people_type_them(typed, wanted):
    assert parse_wanted(typed) == wanted


@pytest.mark.parametrize(
    ("question", "words"),
    [
        (("keras?", "3090", "550"), "is not a package's name"),
        (("torch>=2", "3090", "550"), "range"),
        (("torch==2.7.1+cpu", "3090", "550"), "not a GPU release"),
        (("torch==", "3090", "550"), "not a GPU release"),
        (("torch", "", "550"), "not in our tables"),
        (("torch", "9" * 5000, "550"), "at most 200"),
        (("torch", "3090", "12.4"), "not a driver version"),
        (("torch", "3090", "340.108"), "older than any"),
        (("torch", "3090", "550", "mac"), "--os"),
        (("torch", "3090", "550", "linux", "new"), "not a Python version"),
    ],
)
def test_bad_input(computer, question, words):
    run = ask(computer, *question)
    assert run.code == 2
    assert words in run.json["error"]
