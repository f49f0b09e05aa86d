"""A pack made on one computer serves another that has no network."""

import json
import os
import shutil
import zipfile

import pytest

from gpuenv_gui.model.pack import CONTENTS, REQUEST, PackContents
from gpuenv_gui.model.record import decode
from gpuenv_gui.operations.pack import saved_request
from tests.support.computer import FORMATS
from tests.support.index import serving
from tests.support.platforms import linux_only
from tests.support.stack import PINS, package
from tests.support.witness import Witness

OTHER = ("--gpu", "RTX 4070", "--driver", "572.16", "--python-version", "3.12")


def round_trip(computer, connected, environment, stick):
    assert computer.on(environment, "pack", "--request", stick).code == 0
    assert computer.home.name.encode() not in (stick / REQUEST).read_bytes()
    made = connected.gpuenv("pack", stick, "--yes", "--json")
    assert made.code == 0, made
    assert sorted(path.name for path in stick.glob("*.whl")) == sorted(made.json["files"])
    return made.json["requirements"]


def offline(computer, environment, stick):
    return computer.on(environment, "fix", "--yes", "--offline", "--find-links", stick)


def test_a_repair_by_way_of_another_computer(computer, connected, broken, stick):
    witness = Witness(computer, broken)
    assert round_trip(computer, connected, broken, stick) == [f"{name}=={pin}" for name, pin in PINS.items()]
    wheel = next(stick.glob("*cudnn*"))
    whole = wheel.read_bytes()
    for damaged, words in ((whole[:9000] + b"?" + whole[9001:], "checksum"), (whole[:9000], "cut short")):
        wheel.write_bytes(damaged)
        error = offline(computer, broken, stick).json["error"]
        assert words in error, error
        assert wheel.name in error, error
        witness.assert_as_before()
    assert connected.gpuenv("pack", stick, "--yes").code == 0
    assert offline(computer, broken, stick).code == 0
    witness.assert_repaired()


def test_a_pack_leaves_out_what_is_installed(computer, connected, wheels, index, stick):
    name = package("cusolver")
    index.add(wheels.wheel(name, PINS[name], _files(wheels.cuda(name, PINS[name])), [package("cublas")]))
    environment = computer.environment(wheels.tensorflow(), *(wheels.cuda(*e) for e in PINS.items() if e[0] != name))
    witness = Witness(computer, environment)
    assert round_trip(computer, connected, environment, stick) == [f"{name}=={PINS[name]}"]
    assert offline(computer, environment, stick).code == 0
    witness.assert_repaired()


def _files(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".dist-info" not in name}


@linux_only("the miniature of JAX")
def test_a_change_of_build_by_way_of_another_computer(computer, connected, miniatures, wheels, index, stick):
    index.add(*miniatures.jax(), *miniatures.cuda_12())
    environment = computer.environment(*miniatures.jax(cuda=False))
    assert "jax==0.5.3" in round_trip(computer, connected, environment, stick)
    fixed = offline(computer, environment, stick)
    assert fixed.code == 0
    assert fixed.codes() == []


def test_a_pack_for_windows_holds_that_pythons_wheels_for_windows(computer, miniatures, broken, stick):
    def tagged(name, version, *requires):
        built, tags = miniatures.plain(name, version, *requires), ("win_amd64", "manylinux_2_28_x86_64")
        names = (f"{name}-{version}-cp{n}-cp{n}-{tag}.whl" for n in (311, 312) for tag in tags)
        return [shutil.copy(built, computer.folder / name) for name in names]

    needs = ("colorama; sys_platform == 'win32'", "triton; sys_platform == 'linux'")
    builds = [*tagged("torch", "2.7.1+cu126", *needs), *tagged("torchvision", "0.22.1+cu126")]
    plain = [*tagged("torch", "2.7.1"), miniatures.plain("colorama", "0.4.6"), *tagged("triton", "3.3.1")]
    with serving(*plain) as pypi, serving(*builds, *tagged("torchaudio", "2.7.1+cu126")) as pytorch:
        options = ("torch==2.7.1", stick, "--os", "windows", *OTHER, "--index-url", pypi.url, "--json")
        options += ("--torch-mirror", pytorch.root)
        preview = computer.gpuenv("pack", *options, "--dry-run")
        assert preview.code == 0, preview.err
        assert not stick.exists(), preview.err
        assert pytorch.downloads == [], preview.err
        assert computer.gpuenv("pack", *options).code == 2  # no consent
        made = computer.gpuenv("pack", *options, "--yes")
    assert sorted(path.name for path in stick.glob("*.whl")) == made.json["files"] == preview.json["files"]
    assert made.json["files"] == [
        "colorama-0.4.6-py3-none-any.whl",
        "torch-2.7.1+cu126-cp312-cp312-win_amd64.whl",
        "torchaudio-2.7.1+cu126-cp312-cp312-win_amd64.whl",
        "torchvision-0.22.1+cu126-cp312-cp312-win_amd64.whl",
    ]
    assert made.json["command"].startswith("gpuenv setup ")


def test_a_pack_for_another_python_says_so(computer, broken, index, stick):
    computer.write(
        stick / CONTENTS, '{"format": 1, "target": {"system": "windows", "python_version": "3.7"}, "files": []}'
    )
    assert "is for Python 3.7 on Windows, and this is Python 3." in offline(computer, broken, stick).json["error"]
    assert "choose another folder" in computer.on(broken, "pack", stick, "--yes").json["error"]


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (("empty",), 2, "holds no request"),
        ((os.devnull if os.name == "posix" else __file__,), 2, "not a folder"),
        (("",), 2, "Name a folder"),
        (("pack", "--os", "windows"), 2, "also name a framework"),
        (("banana?", "pack"), 2, "is not a package's name"),
        (("jax", "pack", "--os", "windows", *OTHER), 1, "No build of JAX fits"),
        (
            ("tensorflow==2.3", "pack", "--gpu", "RTX 2080", "--driver", "550", "--python-version", "3.8"),
            1,
            "only wheels",
        ),
    ],
)
def test_what_cannot_be_packed(computer, arguments, code, words):
    before = os.listdir()
    run = computer.gpuenv("pack", *arguments, "--json", "--yes")
    assert run.code == code, run
    assert words in run.json["error"], run
    assert os.listdir() == before, run


@pytest.mark.parametrize(
    "change",
    [
        {"requirements": ["--index-url http://127.0.0.1:1"]},
        {"requirements": ["x @ http://127.0.0.1:1/x.whl"]},
        {"provided": ["x\n-r other.txt"]},
        {"index_urls": ["http://127.0.0.1:1"]},
        {"requirements": 7},
    ],
)
def test_a_request_can_name_no_server(computer, stick, change):
    request = json.loads((FORMATS / "request-1.json").read_bytes())
    computer.write(stick / REQUEST, json.dumps(request | {"proposal": request["proposal"] | change}))
    run = computer.gpuenv("pack", stick, "--json", "--yes")
    assert run.code == 2
    assert "is damaged" in run.json["error"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_of_format_1_open(computer, stick, encoding):
    computer.write(stick / REQUEST, (FORMATS / "request-1.json").read_text().replace("\n", "\r\n").encode(encoding))
    request = saved_request(stick)
    assert request.title == "TensorFlow 2.19.1"
    assert request.target.system == "linux"
    assert request.installed[0].name == "tensorflow"
    assert decode((FORMATS / "pack-1.json").read_bytes(), PackContents).files[0].size == 577_163_502
