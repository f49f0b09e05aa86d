"""The GPU test is green only when the answers are right: the steps that need only the driver."""

import json
import signal
import subprocess

import pytest

from gpuenv_gui.gputest import runner
from tests.support import standin
from tests.support.computer import processes_with
from tests.support.gputest import failure, statuses, step
from tests.support.platforms import WINDOWS, linux_only
from tests.support.standin import RTX_3090, Sensors

NEARLY_FULL = (*RTX_3090, 24576 - 40)


def test_the_drivers_steps_pass_on_every_gpu(computer):
    computer.play(gpus=[RTX_3090, ("Tesla P40", "6.1", 24576)])
    run = computer.gpuenv("test", "--json")
    assert [entry["name"] for entry in run.json["steps"]] == ["driver", "memory", "kernel", "cublas", "cudnn"]
    assert run.code == 0
    assert statuses(run) == ["passed"] * 3 + ["skipped"] * 2
    assert run.codes() == []
    assert step(run, "driver")["detail"] == "CUDA sees 2 GPUs."
    assert [(gpu["device"], gpu["name"], gpu["status"]) for gpu in step(run, "kernel")["gpus"]] == [
        (0, RTX_3090[0], "passed"),
        (1, "Tesla P40", "passed"),
    ]
    assert all(gpu["figures"]["from_gpu_per_second"] > 0 for gpu in step(run, "memory")["gpus"])


def test_no_gpu_is_not_a_pass(computer, working):
    computer.plug_in(0x8086, 0x9BC4)  # Intel's graphics
    computer.remove_driver()
    run = computer.on(working, "test")
    assert run.code == 1
    assert statuses(run) == ["failed"] + ["skipped"] * 5
    assert run.codes() == ["no-nvidia-gpu"]
    assert all(entry["detail"] for entry in run.json["steps"])


@pytest.mark.parametrize(
    ("fault", "name", "words", "code"),
    [
        ({"cuInit": 803}, "driver", "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH", "driver-library-mismatch"),
        ({"cuDevicePrimaryCtxRetain": 46}, "driver", "CUDA_ERROR_DEVICE_UNAVAILABLE", "driver-not-ready"),
        ({"cuDevicePrimaryCtxRetain": 2}, "driver", "CUDA_ERROR_OUT_OF_MEMORY", "out-of-memory"),
        ({"cuDevicePrimaryCtxRetain": "crash"}, "driver", "crashed", "driver-not-ready"),
        ({"cuMemAlloc": 2}, "memory", "CUDA_ERROR_OUT_OF_MEMORY", "out-of-memory"),
        ({"cuMemcpyDtoH": "garble"}, "memory", "wrong answer (1 of 268435456 bits", "hardware-fault"),
        ({"cuMemcpyDtoH": 214}, "memory", "CUDA_ERROR_ECC_UNCORRECTABLE", "hardware-fault"),
        ({"cuModuleLoadData": 209}, "kernel", "CUDA_ERROR_NO_BINARY_FOR_GPU", "gpu-too-new"),
        ({"cuModuleLoadData": 209, "gpus": [("GTX 580", "2.0", 1536)]}, "kernel", "(209)", "gpu-too-old"),
        ({"cuModuleLoadData": 222}, "kernel", "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "driver-too-old"),
        ({"cuLaunchKernel": "garble"}, "kernel", "wrong answer", "hardware-fault"),
        ({"cuLaunchKernel": "nothing"}, "kernel", "wrote no answer", "hardware-fault"),
        ({"cuLaunchKernel": 702}, "kernel", "CUDA_ERROR_LAUNCH_TIMEOUT", "watchdog-timeout"),
        ({"cuLaunchKernel": 700}, "kernel", "CUDA_ERROR_ILLEGAL_ADDRESS", "hardware-fault"),
        ({"cuLaunchKernel": "crash"}, "kernel", "crashed", "driver-not-ready"),
        ({"cuLaunchKernel": "hang"}, "kernel", "did not answer in time", "hardware-fault"),
    ],
)
def test_a_fault_fails_its_own_step_with_its_finding(computer, monkeypatch, fault, name, words, code):
    if "hang" in fault.values():
        monkeypatch.setattr(runner, "KERNEL_TIME_LIMIT", 10 if WINDOWS else 5)
    computer.play(**fault)
    run = computer.gpuenv("test", "--json")
    place = ["driver", "memory", "kernel"].index(name)
    assert run.code == 1
    assert statuses(run) == ["passed"] * place + ["failed"] + ["skipped"] * (4 - place)
    assert words in failure(run)["detail"]
    assert run.codes()[0] == code
    # An illegal address has other causes too, so the GPU is only suspected.
    assert run.json["findings"][0]["severity"] == ("warning" if 700 in fault.values() else "error")
    assert processes_with(computer) == []


def test_one_gpus_fault_fails_the_step_and_spares_the_other(computer):
    computer.play(gpus=[(*RTX_3090, 24576), RTX_3090])
    run = computer.gpuenv("test", "--json")
    assert run.code == 1
    assert statuses(run)[:3] == ["passed", "failed", "skipped"]
    assert [gpu["status"] for gpu in step(run, "kernel")["gpus"]] == ["skipped", "passed"]
    assert "failed on GPU 0 (NVIDIA GeForce RTX 3090)" in computer.gpuenv("test").out
    assert computer.gpuenv("test", "--device", 1).code == 0


def test_little_memory_is_taken_beside_another_job_which_is_named(computer):
    computer.play(gpus=[NEARLY_FULL], user="/opt/bin/\x1b[2Jtrain", nvmlDeviceGetPowerUsage=3)
    run = computer.gpuenv("test", "--json", "--repeat", 1)
    assert run.code == 0
    assert step(run, "memory")["gpus"][0]["figures"]["bytes"] == 5 << 20
    (sensors,) = run.json["sensors"]
    assert sensors["celsius"] == 41
    assert sensors["watts"] is None
    assert sensors["processes"][0]["pid"] == 4199999
    shown = " ".join(computer.gpuenv("test", "--repeat", 1).out.split())
    assert "Power Not supported Also using this GPU: \\x1b[2Jtrain (process 4199999, 24.0 GiB)" in shown


def test_endurance_checks_every_launch_and_shows_throttling(computer):
    computer.play(sensors=Sensors(celsius=80, throttle_reasons=0x24))
    endurance = step(computer.gpuenv("test", "--json", "--repeat", 1), "endurance")
    assert endurance["status"] == "passed"
    assert endurance["gpus"][0]["figures"]["seconds"] >= 1
    assert all(words in endurance["detail"] for words in ("80 °C", "power limit", "because it is hot"))
    computer.play(cuLaunchKernel="garble@3")
    run = computer.gpuenv("test", "--json", "--repeat", 300)
    assert step(run, "kernel")["status"] == "passed"
    assert failure(run)["name"] == "endurance"
    assert run.codes() == ["hardware-fault"]


@pytest.mark.parametrize(("fault", "stop"), [({}, 94), ({"nvmlDeviceGetTemperatureThreshold": 3}, 88)])
def test_endurance_stops_near_the_temperature_limit(computer, fault, stop):
    computer.play(sensors=Sensors(celsius=85, warming=3), **fault)
    run = computer.gpuenv("test", "--json", "--repeat", 300)
    assert run.code == 1
    assert step(run, "endurance")["status"] == "skipped"
    assert run.codes("warning") == ["hardware-fault"]
    assert f"Stopped at {stop} °C" in step(run, "endurance")["detail"]


def test_endurance_says_when_it_cannot_watch_the_temperature(computer):
    computer.remove_driver(standin.NVML)
    run = computer.gpuenv("test", "--json", "--repeat", 1)
    assert "can't be read" in step(run, "endurance")["detail"]
    assert run.json["sensors"] == []


@linux_only("SIGINT")
def test_ctrl_c_ends_a_hung_step_and_leaves_no_process(computer):
    computer.play(cuLaunchKernel="hang")
    with subprocess.Popen(computer.command("test"), env=computer.environ, stdout=subprocess.PIPE, text=True) as child:
        assert any("came back unchanged" in line for line in child.stdout)
        child.send_signal(signal.SIGINT)
        assert "did not answer" not in child.stdout.read()
    assert child.returncode == 1
    assert processes_with(computer) == []


def test_one_command_saves_everything_without_qt_or_a_network(computer):
    without = "sys.modules.update(dict.fromkeys(['PySide6', 'requests', 'uv', 'ssl', 'truststore']))\n"
    without += "sys.addaudithook(lambda event, _: event in ('socket.connect', 'socket.getaddrinfo') and 1 / 0)"
    run = computer.run(computer.command("test", "--save", "结果.json", before=without))
    saved = json.loads((computer.home / "结果.json").read_bytes())
    assert run.code == 0
    assert saved["format"] == 1
    assert saved["test"]["passed"] is True
    assert saved["check"]["machine"]["driver"] == standin.VERSION


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--device", "1"], "There is no GPU 1"),
        (["--repeat", "301"], "from 1 to 300"),
        (["--save", "nowhere/results.json"], "could not be made"),
        (["--save", "mine.txt"], "could not be made"),
    ],
)
def test_bad_options(computer, options, words):
    mine = computer.write(computer.home / "mine.txt", "kept")
    run = computer.gpuenv("test", "--json", *options)
    assert run.code == 2
    assert words in run.json["error"]
    assert mine.read_text() == "kept"
