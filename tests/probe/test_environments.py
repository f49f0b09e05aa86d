"""Finding environments, and reading them from outside."""

import os
import sys

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from gpuenv_gui.loader.binary import DamagedBinary
from gpuenv_gui.loader.elf import read_elf
from tests.support import stack
from tests.support.platforms import WINDOWS, linux_only
from tests.support.wheels import unpack

BINARY = "python/_pywrap_tensorflow_internal.pyd" if WINDOWS else "libtensorflow_framework.so.2"


def pythons(run):
    return [environment["python"] for environment in run.json["environments"]]


def test_an_environment_can_be_named_in_every_usual_way(computer, broken):
    computer.environ["PATH"] += f"{os.pathsep}{broken.scripts}"
    for name in (broken.python, broken.prefix, f"{broken.prefix}/", broken.scripts, "project", "python"):
        assert pythons(computer.gpuenv("check", "--json", "--python", name)) == [broken.python]


def test_the_default_is_the_active_one_then_path_and_never_our_own(computer, broken):
    other = computer.environment(name="other")
    computer.environ["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{other.scripts}"
    assert pythons(computer.gpuenv("check", "--json")) == [other.python]
    computer.environ["VIRTUAL_ENV"] = str(broken.prefix)
    assert pythons(computer.gpuenv("check", "--json")) == [broken.python]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_all_finds_each_environment_once(computer, broken, encoding):
    names = (".virtualenvs/a", "PycharmProjects/b/venv", "miniconda3/envs/c", "../数据/d")
    made = [computer.environment(name=name) for name in names]
    listed = f"{made[-1].prefix.resolve()} \r\n\r\n/gone\r\n{broken.prefix}\r\n"
    computer.write(computer.home / ".conda/environments.txt", listed.encode(encoding))
    computer.environ["PATH"] += f"{os.pathsep}{broken.scripts}"
    found = pythons(computer.gpuenv("check", "--all", "--json"))
    assert sorted(found) == sorted(os.path.normpath(environment.python) for environment in (broken, *made))


def test_one_dead_interpreter_does_not_spoil_the_rest(computer, broken):
    dead = computer.program(computer.home / ".virtualenvs/dead" / broken.scripts.name / "python", code=7)
    run = computer.gpuenv("check", "--all", "--json")
    assert run.finding("not-checked")["python"] == str(dead)
    assert run.finding("cudnn-missing")["python"] == broken.python


def test_a_check_runs_none_of_the_environments_code_and_writes_nothing(computer, healthy):
    trap = f"import pathlib; pathlib.Path({str(computer.folder / 'ran')!r}).touch()\n"
    for name in ("trap.pth", "sitecustomize.py", "tensorflow/__init__.py"):
        (healthy.site / name).write_text(trap)
    before = healthy.contents()
    assert computer.on(healthy, "check").code == WINDOWS  # which lacks the hook
    assert healthy.contents() == before
    assert not (computer.folder / "ran").exists()
    assert not (computer.folder / "state").exists()


def test_the_user_site_counts_only_where_python_would_use_it(computer, wheels):
    environment = computer.environment()
    on_windows = "AppData/Roaming/Python/Python{}{}/site-packages".format(*sys.version_info)
    elsewhere = ".local" / environment.site.relative_to(environment.prefix)
    unpack(wheels.tensorflow(), computer.home / (on_windows if WINDOWS else elsewhere))
    assert computer.on(environment, "check").libraries() == {}
    settings = environment.prefix / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace("= false", "= true"))
    assert os.path.basename(stack.CUDNN_FILE) in computer.on(environment, "check").libraries()


def test_odd_package_records(computer, working):
    computer.write(
        working.site / "old-1.0.dist-info/METADATA", b"Name: old\nVersion: 1.0-x_y\nAuthor: Ren\xe9\nRequires-Dist: (\n"
    )
    computer.write(working.site / "~umpy-1.0.dist-info/INSTALLER", "pip")
    assert computer.on(working, "check").codes() == []
    (working.site / "empty-1.0.dist-info").mkdir()
    assert computer.on(working, "check").finding("not-checked")["evidence"] == [
        str(working.site / "empty-1.0.dist-info")
    ]


@pytest.mark.parametrize("path", [BINARY, "python/platform/build_info.py"])
def test_a_damaged_framework_is_neither_absent_nor_healthy(computer, working, path):
    (working.site / "tensorflow" / path).unlink()
    assert computer.on(working, "check").codes() == ["install-damaged"]


def test_a_build_without_cuda(computer, broken):
    (broken.site / "tensorflow/python/platform/build_info.py").write_text("build_info = {'is_cuda_build': False}")
    run = computer.on(broken, "fix", "--yes")
    assert run.code == 1
    assert run.codes() == ["cpu-only-build"]
    assert run.json["steps"] == []


def test_a_framework_that_is_not_examined_is_never_green(computer, wheels):
    editable = wheels.wheel("jax", "0.10.2", {"jax-0.10.2.dist-info/direct_url.json": "{}"})
    assert computer.on(computer.environment(editable), "check").codes() == ["not-checked"]


@linux_only("ELF")
def test_a_stale_cudnn_is_named_with_the_copy_that_it_hides(computer, healthy, wheels):
    unpack(wheels.cuda("nvidia-cudnn-cu12", "9.1.0.70"), computer.folder / "stale")
    stale = computer.folder / "stale/nvidia/cudnn/lib"
    computer.search_first(stale)
    assert computer.on(healthy, "check").libraries()["libcudnn.so.9"] == {
        "framework": "tensorflow",
        "name": "libcudnn.so.9",
        "path": str(stale / "libcudnn.so.9"),
        "version": "9.1.0",
        "hides": [str(healthy.site / "nvidia/cudnn/lib/libcudnn.so.9")],
    }


@pytest.mark.parametrize("case", ["one part", "preloaded", "another processor"])
@linux_only("ELF")
def test_the_prediction_is_what_the_real_loader_does(computer, healthy, wheels, case):
    unpack(wheels.cuda("nvidia-cudnn-cu12", "9.1.0.70"), computer.folder / "stale")
    main = computer.folder / "stale/nvidia/cudnn/lib/libcudnn.so.9"
    if case == "preloaded":
        computer.environ["LD_PRELOAD"] = str(main)
    else:
        computer.search_first(main.parent)
    if case == "one part":
        main.unlink()
    if case == "another processor":
        for library in main.parent.glob("*.so.9"):
            data = library.read_bytes()
            library.write_bytes(data[:18] + b"\x15\0" + data[20:])
    run = computer.on(healthy, "check")
    number, loaded = computer.ask_tensorflow(healthy, "[tf.cudnn, tf.loaded]")
    assert {library["path"] for library in run.libraries().values()} == set(loaded)
    assert run.libraries()["libcudnn.so.9"]["version"] == {90100: "9.1.0", 90300: "9.3.0"}[number]
    assert run.codes() == ([] if case == "another processor" else ["cudnn-version-mismatch"])


@linux_only("ELF")
def test_a_missing_part_of_cudnn(computer, healthy):
    (healthy.site / "nvidia/cudnn/lib/libcudnn_ops.so.9").unlink()
    assert "only part of cuDNN 9" in computer.on(healthy, "check").finding("cudnn-missing")["title"]


@linux_only("ELF")
def test_elf_reading_agrees_with_pyelftools(healthy, wheels):
    healthy.install(wheels.torch("2.7.1", "12.6", ()))
    paths = [*healthy.site.rglob("lib*.so*"), os.path.realpath(sys.executable)]
    assert len(paths) > 10
    for path in paths:
        with open(path, "rb") as file:
            tags = list(ELFFile(file).get_section_by_name(".dynamic").iter_tags())
        elf = read_elf(str(path))
        assert list(elf.needed) == [tag.needed for tag in tags if hasattr(tag, "needed")]
        for name in ("rpath", "runpath"):
            assert set(getattr(elf, name) or ()) == {
                folder for tag in tags for folder in getattr(tag, name, "").split(":") if folder
            }


@linux_only("ELF")
def test_no_damage_makes_the_elf_reader_fail_in_another_way(wheels, tmp_path):
    whole, path = wheels.library("libx.so.1", needs=["liby.so.1"], runpath=["$ORIGIN"]), tmp_path / "libx.so.1"
    places = st.integers(0, 700) | st.integers(0, len(whole) - 1)

    @given(st.dictionaries(places, st.integers(0, 255), max_size=30), places)
    def read_damaged(changes, length):
        data = bytes(changes.get(at, byte) for at, byte in enumerate(whole))
        for content in (data, data[:length]):
            path.write_bytes(content)
            try:
                elf = read_elf(str(path))
            except DamagedBinary:
                continue
            assert all(isinstance(name, str) for name in elf.needed)

    read_damaged()
