"""The errors that the driver has logged since the computer started."""

import time
from datetime import datetime, timedelta, timezone

import pytest

from gpuenv_gui.diagnose.rules.driver import check_driver
from gpuenv_gui.knowledge import xids
from gpuenv_gui.model.machine import ApiStatus, Driver, Gpu, Machine, SystemLog, Xid
from gpuenv_gui.probe.gpu.xids import parse_windows_events
from tests.support.platforms import WINDOWS, linux_only

kernel_log = linux_only("the kernel's log")
BOOT = "[    0.000000] Linux version 6.8.0\n"
OFF_THE_BUS = "NVRM: Xid (PCI:0000:01:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.\n"
PAGE_FAULT = "NVRM: Xid (PCI:0000:01:00): 31, pid=77, name=secret-project, Ch 00000008, MMU Fault\n"
DAY = 24 * 3600


def now(line, source=""):
    return f"[{time.monotonic():12.6f}] {source}{line}"


def of_the_machine(computer):
    run = computer.gpuenv("check", "--json")
    return run, [(finding["code"], finding["severity"]) for finding in run.json["findings"]]


def judged(*logged, **fields):
    gpus = (Gpu("A", "nvml", "8.6", uuid="GPU-a"),)
    driver = Driver("560.94", "12.6", "nvml", nvml=ApiStatus("ok"), cuda_api=ApiStatus("ok"), cuda_devices=1)
    machine = Machine("linux", gpus, driver, system_log=SystemLog("whole", logged), **fields)
    return [(finding.code, finding.severity) for finding in check_driver(machine)]


def event(number, words, age=timedelta(minutes=5)):
    created = f"{datetime.now(timezone.utc) - age:%Y-%m-%dT%H:%M:%S}.1234567Z"
    return (
        "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System><Provider Name='nvlddmkm'/>"
        f"<EventID Qualifiers='49322'>{number}</EventID><TimeCreated SystemTime='{created}'/></System>"
        f"<EventData><Data>\\Device\\Video3</Data><Data>{words}</Data></EventData></Event>"
    )


@kernel_log
def test_a_clean_log_adds_nothing(computer):
    computer.program(computer.bin / "dmesg", BOOT + now("NVRM: loading NVIDIA UNIX x86_64 Kernel Module\n"))
    assert of_the_machine(computer)[1] == []


@kernel_log
def test_a_programs_errors_are_a_note_that_keeps_no_name(computer):
    cleanup = "NVRM: Xid (PCI:0000:01:00): 45, pid=77, Ch 00000010\n"
    computer.program(computer.bin / "dmesg", BOOT + now(PAGE_FAULT) * 3 + now(cleanup))
    run, found = of_the_machine(computer)
    assert (run.code, found) == (0, [("application-bug", "info")])
    assert run.finding("application-bug")["evidence"] == [
        "Xid 31 on the GPU at 0000:01:00 was logged 3 times, most recently within the past hour."
    ]
    assert "secret-project" not in run.out


@kernel_log
def test_a_fault_of_the_hardware_is_a_warning_while_cuda_starts(computer):
    computer.program(computer.bin / "dmesg", BOOT + now(OFF_THE_BUS))
    assert of_the_machine(computer)[1] == [("hardware-fault", "warning")]


@kernel_log
@pytest.mark.parametrize("before", ["", OFF_THE_BUS])
def test_a_lost_gpu_counts_once_with_or_without_its_xid(computer, before):
    computer.program(
        computer.bin / "dmesg", BOOT + before + now("NVRM: GPU 0000:01:00.0: GPU has fallen off the bus.\n")
    )
    logged = computer.gpuenv("check", "--json").json["machine"]["system_log"]["xids"]
    assert [(xid["number"], xid["count"]) for xid in logged] == [(79, 1)]


@kernel_log
@pytest.mark.parametrize("on_the_bus", [True, False])
def test_it_is_the_cause_where_cuda_does_not_start(computer, on_the_bus):
    computer.play(gpus=[])
    if on_the_bus:
        computer.plug_in(0x10DE, 0x2204, driver="nvidia")
    computer.program(computer.bin / "dmesg", BOOT + now(OFF_THE_BUS))
    run, found = of_the_machine(computer)
    assert found == [("hardware-fault", "error")]
    assert "Xid 79" in run.finding("hardware-fault")["evidence"][0]


@kernel_log
def test_it_does_not_take_the_blame_for_a_gpu_that_is_only_hidden(computer):
    computer.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    computer.program(computer.bin / "dmesg", BOOT + now(OFF_THE_BUS))
    assert of_the_machine(computer)[1] == [("gpu-hidden", "error"), ("hardware-fault", "warning")]


@kernel_log
@pytest.mark.parametrize("dmesg", [{"err": "Operation not permitted", "code": 1}, {"out": "[99.000000] eth0: up\n"}])
def test_the_journal_serves_where_dmesg_is_refused_or_has_lost_the_start(computer, dmesg):
    computer.program(computer.bin / "dmesg", **dmesg)
    computer.program(computer.bin / "journalctl", BOOT + now(OFF_THE_BUS, "box kernel: "))
    assert of_the_machine(computer)[1] == [("hardware-fault", "warning")]


@kernel_log
@pytest.mark.parametrize(
    ("dmesg", "said"),
    [({"code": 1}, "could not be read"), ({"out": "[99.000000] eth0: up\n"}, "Only the end")],
)
def test_a_log_that_was_not_read_whole_is_said_to_be(computer, dmesg, said):
    computer.program(computer.bin / "dmesg", **dmesg)
    computer.program(computer.bin / "journalctl")  # all that it shows to a user outside its groups
    run, found = of_the_machine(computer)
    assert (run.code, found) == (0, [("not-checked", "info")])
    assert said in run.finding("not-checked")["title"]


@pytest.mark.parametrize(
    ("xid", "expected"),
    [
        (Xid(48, 1, DAY), [("hardware-fault", "warning")]),
        (Xid(48, 1, 30 * DAY), [("hardware-fault", "info")]),
        (Xid(13, 900, 5), [("application-bug", "info")]),
        (Xid(109, 1, 5), [("not-checked", "info")]),
        (Xid(None, 1, 5), [("not-checked", "info")]),
        (Xid(45, 1, 5), []),
    ],
)
def test_whose_fault_an_error_is(xid, expected):
    assert judged(xid) == expected


def test_another_jobs_gpu_is_not_held_against_this_one():
    assert judged(Xid(79, 1, 5, "0000:02:00", "GPU-b"), scheduler="Slurm") == []
    assert judged(Xid(79, 1, 5, "0000:01:00", "GPU-a"), scheduler="Slurm") == [("hardware-fault", "warning")]


def test_no_number_is_of_two_kinds():
    assert not any(map(xids.hardware_fault, (*xids.OF_PROGRAMS, *xids.IGNORED)))


def test_windows_events_are_told_by_their_words_and_not_their_numbers():
    log = parse_windows_events(
        event(13, "Graphics Exception: ESR 0x404490=0x80000001")
        + event(14, "An uncorrectable double bit error (DBE) has been detected on GPU", timedelta(days=2))
        + event(153, "Error occurred on GPUID: 100") * 2
    )
    assert {(xid.number, xid.count, xid.seconds_ago // DAY) for xid in log.xids} == {
        (13, 1, 0),
        (48, 1, 2),
        (None, 2, 0),
    }


def test_the_event_log_is_read_on_windows_and_from_wsl(computer):
    if not WINDOWS:
        computer.write(computer.root / "proc/sys/kernel/osrelease", "5.15.167.4-microsoft-standard-WSL2")
    program = computer.system32 / "wevtutil" if WINDOWS else computer.bin / "wevtutil.exe"
    computer.program(program, event(14, "GPU has fallen off the bus"))
    run, found = of_the_machine(computer)
    assert ("hardware-fault", "warning") in found
    assert [xid["number"] for xid in run.json["machine"]["system_log"]["xids"]] == [79]
