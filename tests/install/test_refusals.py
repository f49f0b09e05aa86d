"""What can't be done gives one clear sentence, and changes nothing."""

import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuenv_gui.install.journals import Journals
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.fix_applying import carry_out
from gpuenv_gui.operations.fix_planning import make_plan
from tests.support import stack
from tests.support.computer import closed_port_url, without_privileges
from tests.support.environments import standalone
from tests.support.platforms import EXE, WINDOWS, linux_only
from tests.support.stack import CUDNN, CUDNN_VERSION, OLD_CUDNN

REFUSED = "os error 10061" if WINDOWS else "refused"  # Windows words it in its own language


def assert_one_sentence(run, code, *words):
    assert run.code == code, run
    assert run.err == run.json["error"] + "\n"
    assert ". " not in run.err
    for word in words:
        assert str(word) in run.err


def refusal(computer, environment, code, *words, options=("--yes",)):
    before = environment.contents()
    assert_one_sentence(computer.on(environment, "fix", *options), code, *words)
    assert environment.contents() == before


@pytest.mark.parametrize("command", ["check", "fix", "undo", "test"])
def test_a_python_that_does_not_exist(computer, command):
    run = computer.gpuenv(command, "--python", computer.home / "nowhere", "--json")
    assert_one_sentence(run, 2, computer.home / "nowhere", "does not exist")
    assert set(run.json) == {"format", "error"}


@pytest.mark.parametrize(
    ("name", "behaviour", "words"),
    [
        ("python", {"out": "hello\n"}, "did not answer as Python does"),
        ("python", {"code": "crash"}, "crashed"),
        ("python2.7", {"err": "Unknown option: -I\n", "code": 2}, "older than Python 3.6"),
    ],
)
def test_a_program_that_is_no_usable_python(computer, name, behaviour, words):
    path = computer.program(computer.home / name, **behaviour)
    assert_one_sentence(computer.gpuenv("fix", "--yes", "--python", path, "--json"), 2, path, words)


@pytest.mark.parametrize(
    ("name", "script", "words"),
    [
        (f"python{EXE}", "\0not a program", "could not be started"),
        ("train.py", "#!/bin/sh\n: > ran\n", "is not a Python interpreter"),
    ],
)
def test_a_file_that_is_no_usable_python(computer, name, script, words):
    path = computer.write(computer.home / name, script)
    assert_one_sentence(computer.gpuenv("fix", "--yes", "--python", path, "--json"), 2, path, words)
    assert not Path("ran").exists()


def test_folders_that_name_no_one_environment(computer):
    def check(path):
        return computer.gpuenv("check", "--json", "--python", path)

    assert_one_sentence(check(""), 2, "No Python was named")
    assert_one_sentence(check(computer.home), 2, "holds no Python environment")
    first, _ = computer.environment(name="a"), computer.environment(name="b")
    assert_one_sentence(check(computer.home), 2, "several environments (a, b)")
    if WINDOWS:
        (first.prefix / "pyvenv.cfg").write_text("home = C:\\gone\n")
        assert_one_sentence(check(first.prefix), 2, "C:\\gone")
        return
    for link in first.prefix.glob("bin/python*"):
        link.unlink()
        link.symlink_to("/gone/python")
    assert_one_sentence(check(first.prefix), 2, "no longer exists", "/gone/python")


@pytest.mark.parametrize("folder", ["site", "prefix"])
@linux_only("file modes; tests/windows has permissions")
def test_an_unwritable_environment(computer, broken, index, folder):
    getattr(broken, folder).chmod(0o555)
    before = broken.contents()
    run = computer.run(without_privileges(computer.command("fix", "--yes", "--json", "--python", broken.python)))
    assert_one_sentence(run, 1, "permission", getattr(broken, folder))
    assert broken.contents() == before
    assert index.downloads == []


def test_an_unreachable_index(computer, broken):
    url = closed_port_url()
    secret = url.replace("//", "//user:hunter2@")
    refusal(computer, broken, 1, f"at {url} could not be reached", REFUSED, options=("--yes", "--index-url", secret))


def test_an_index_without_the_package(computer, broken, wheels, index):
    del index.wheels[wheels.cuda(CUDNN, CUDNN_VERSION).name]
    refusal(computer, broken, 1, f"has no {CUDNN}")


def test_an_index_with_another_version_only(computer, broken, wheels, index):
    del index.wheels[wheels.cuda(CUDNN, CUDNN_VERSION).name]
    index.add(wheels.cuda(CUDNN, OLD_CUDNN))
    refusal(computer, broken, 1, f"has no {CUDNN}" if WINDOWS else f"has no {CUDNN}=={CUDNN_VERSION} ")


@pytest.mark.parametrize(
    ("fault", "value", "words"),
    [
        ("password", "secret", "refused access"),
        ("tampered", True, "checksum"),
        ("refusing", True, "HTTP 404"),
        ("drops", 99, "could not be downloaded"),
    ],
)
def test_an_index_that_misbehaves(computer, broken, index, fault, value, words):
    setattr(index, fault, value)
    refusal(computer, broken, 1, words)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((), "--yes"),
        (("--yes", "--index-url", "pypi.org"), "not a package index address"),
        (("--yes", "--index-url", "http://host:port/"), "not a package index address"),
        (("--yes", "--index-url", "http://user:s3c/ret@127.0.0.1:1/simple"), "“127.0.0.1:1/simple”"),
        (("--yes", "--find-links", "file://[x"), "not a package index address"),
        (("--yes", "--find-links", "a.whl"), "is a wheel"),
        (("--yes", "--offline"), "--find-links"),
        (("--yes", "--find-links", "nowhere"), "does not exist"),
        (("--yes", "--gpu", "banana"), "not in our tables"),
        (("--yes", "--gpu", "4000"), "could be any of"),
        (("--yes", "--driver", "12.2"), "not a driver version"),
        (("--frobnicate",), "--help"),
    ],
)
def test_bad_usage(computer, broken, index, options, words):
    refusal(computer, broken, 2, words, options=options)


@pytest.mark.parametrize(("name", "value"), [("PIP_CERT", "/gone.pem"), ("PIP_EXTRA_INDEX_URL", "http://[x")])
def test_a_bad_pip_setting(computer, broken, index, name, value):
    computer.environ[name] = value
    refusal(computer, broken, 2, value)


@linux_only("deleting a working folder")
def test_a_deleted_working_folder(computer, broken, monkeypatch):
    (computer.folder / "gone").mkdir()
    monkeypatch.chdir(computer.folder / "gone")
    (computer.folder / "gone").rmdir()
    refusal(computer, broken, 2, "working folder no longer exists")


def test_a_python_that_the_system_manages(computer, wheels, index):
    environment = standalone(computer, wheels)
    (next(environment.prefix.glob("Lib" if WINDOWS else "lib/python3*")) / "EXTERNALLY-MANAGED").write_text(
        "[externally-managed]\n"
    )
    refusal(computer, environment, 1, "managed by the system", "virtual environment")


def test_files_that_conda_owns(computer, wheels, index):
    environment = standalone(computer, wheels).install(wheels.cuda(CUDNN, OLD_CUDNN))
    owned = [
        str(path.relative_to(environment.prefix))
        for path in environment.site.glob(f"nvidia/cudnn/{stack.LIBRARY_FOLDER}/*")
    ]
    record = computer.write(environment.prefix / "conda-meta/cudnn-9.1.0-h1_0.json", json.dumps({"files": owned}))
    refusal(computer, environment, 1, "conda package cudnn-9.1.0-h1_0")
    record.write_text(json.dumps({"files": ["bin/python"]}))
    assert computer.on(environment, "fix", "--yes").code == 0


def test_a_file_of_another_package(computer, broken, wheels, index):
    broken.install(wheels.wheel("vendored", "1.0", {"nvidia/cufft/__init__.py": "patched = True"}))
    refusal(computer, broken, 1, "would overwrite", "of vendored")


@linux_only("symbolic links")
def test_a_folder_linked_out_of_the_environment(computer, broken, index):
    (computer.folder / "elsewhere").mkdir()
    (broken.site / "nvidia").symlink_to(computer.folder / "elsewhere")
    refusal(computer, broken, 1, "outside the environment")
    assert not any((computer.folder / "elsewhere").iterdir())


def test_tensorflow_that_comes_from_another_environment(computer, broken, index):
    borrower = computer.environment(name="borrower")
    (borrower.site / "shared.pth").write_text(f"{os.path.relpath(broken.site, borrower.site)}\n")
    refusal(computer, borrower, 1, "installed outside this environment", broken.site)


def test_a_full_disk(computer, broken, index, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2_000_000))
    refusal(computer, broken, 1, "2 MB free", f"needs about {5 if WINDOWS else 4} MB")
    assert index.downloads == []


def test_a_second_repair_at_the_same_time(computer, broken, index):
    environment = check(computer.host(), broken.python).environment(broken.python)
    with Journals(computer.host(), environment).locked():
        refusal(computer, broken, 1, "Another repair")


def test_a_plan_that_has_gone_stale(computer, broken, wheels, index):
    diagnosis = check(computer.host(), broken.python)
    plan = make_plan(computer.host(), diagnosis, diagnosis.environment(broken.python), IndexOptions())
    before = broken.install(wheels.cuda("nvidia-cudnn-cu13", "9.24.0.43")).contents()
    with pytest.raises(Failure) as raised:
        carry_out(computer.host(), diagnosis, plan, lambda _: None)
    assert "has changed since this plan" in str(raised.value.text)
    assert broken.contents() == before


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ({"driver": "441.22", "cuda": 10020} if WINDOWS else {"driver": "470.256.02", "cuda": 11040}, "driver-too-old"),
        ({"gpus": [("Quadro K5000", "3.0", 4000)] if WINDOWS else [("Tesla K80", "3.7", 12000)]}, "gpu-too-old"),
        ({"gpus": [("NVIDIA GeForce RTX 5090", "12.0", 32000)], "driver": "580.95", "cuda": 13000}, "gpu-too-new"),
    ],
)
def test_nothing_is_installed_where_no_wheel_would_help(computer, broken, index, script, code):
    computer.play(**script)
    run = computer.on(broken, "fix", "--yes")
    assert run.code == 1
    assert run.codes()[0] == code
    assert run.json["steps"] == []
    assert index.downloads == []
