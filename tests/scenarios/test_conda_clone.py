"""A change to conda's packages is made in a clone. tests/full/test_real_conda_clone.py repeats `TestAnyProgram`."""

import re
import shlex
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.support.computer import Environment, closed_port_url
from tests.support.conda_channel import CPU, CUDA, Channel
from tests.support.miniatures import BUILT_FOR_NUMPY_1
from tests.support.platforms import linux_only
from tests.support.witness import Witness

pytestmark = linux_only("ELF miniatures, and a script in conda's place")
# The miniature can't pass the GPU test, which is not run for a GPU that is only described.
DESCRIBED = ("--gpu", "RTX 3090", "--driver", "535.183.01")


@pytest.fixture
def channel(computer, wheels):
    served = Channel(computer, wheels)
    served.use_scripted_program()
    yield served
    served.close()


def fix(computer, channel, *options, machine=DESCRIBED):
    """Repair, and hold the original to be as it was."""
    witness = Witness(computer, channel.environment)
    run = computer.on(
        channel.environment, "fix", *machine, *(options if "--dry-run" in options else ("--yes", *options))
    )
    witness.assert_as_before()
    return run


def changes(run):
    assert "error" not in run.json, run.json["error"]
    return {change["name"]: (change["before"], change["after"]) for change in run.json["changes"]}


def neighbours(channel):
    return sorted(path.name for path in channel.environment.prefix.parent.iterdir())


def refused(computer, channel, *options):
    run = fix(computer, channel, *options)
    assert run.code == 1
    assert neighbours(channel) == ["thesis"]
    return run.json["error"]


class TestAnyProgram:
    def test_the_clone_has_the_cuda_build_and_all_else(self, computer, channel, miniatures):
        environment = channel.environment.install(miniatures.plain("of-pip", "1.0", "onnxruntime"))
        project = computer.write(environment.prefix.with_name("thesis-code") / "mine.py", "").parent
        computer.write(environment.site / "mine.pth", f"{project}\n")
        code = "import mine, of_pip, sys; print(sys.prefix, mine.__file__)"
        computer.write(environment.scripts / "mine", f"#!{environment.python}\n{code}\n")
        run = fix(computer, channel)
        assert changes(run) == {
            "onnxruntime": ("1.22.0", "1.22.0"),
            "cuda-libraries": (None, "12.2"),
            "cuda-version": (None, "12.2"),
            "cudnn": (None, "9.5.1"),
        }
        assert (run.code, run.codes()) == (0, [])
        assert neighbours(channel) == ["thesis", "thesis-code", "thesis-gpu"]
        clone = Environment(Path(run.json["clone"]["folder"]))
        shutil.rmtree(environment.prefix)
        assert computer.run([clone.scripts / "ort"]).out.split() == [str(clone.prefix), CUDA]
        assert computer.run([clone.scripts / "mine"]).out.split() == [str(clone.prefix), str(project / "mine.py")]
        assert not (clone.site / "onnxruntime/only_on_cpu").exists()
        assert computer.on(clone, "check").codes() == []
        assert (computer.home / ".conda/environments.txt").read_text().split() == [str(clone.prefix)]

    def test_a_dry_run_downloads_nothing_and_starts_no_python(self, computer, channel):
        channel.install(channel.add_module("pip", "25.0"))
        computer.write(channel.environment.site / "spy.pth", f"import os; os.mkdir({str(computer.home / 'ran')!r})")
        run = fix(computer, channel, "--dry-run")
        assert (run.code, run.json["clone"]["made"]) == (0, False)
        fetched = (f"onnxruntime-*{CUDA}*", "cud*")
        sizes = [path.stat().st_size for pattern in fetched for path in channel.folder.glob(f"linux-64/{pattern}")]
        assert run.json["download_bytes"] == sum(sizes)
        assert "pip" not in changes(run)
        assert channel.downloads == []
        assert neighbours(channel) == ["thesis"]
        assert not (computer.home / "ran").exists()

    def test_the_installed_release_comes_before_a_newer_one(self, computer, channel):
        channel.add_onnxruntime("1.23.0", CUDA)
        channel.add_module("numpy", "2.2.6")
        planned = changes(fix(computer, channel, "--dry-run"))
        assert planned["onnxruntime"] == ("1.22.0", "1.22.0")
        assert "numpy" not in planned
        decided = fix(computer, channel, "--dry-run", "--use", "onnxruntime==1.23.0", "--use", "numpy==2.2.6")
        assert changes(decided)["onnxruntime"] == ("1.22.0", "1.23.0")
        assert changes(decided)["numpy"] == ("1.26.4", "2.2.6")

    def test_the_nearest_release_that_the_driver_runs_is_taken(self, computer, channel):
        channel.withdraw("onnxruntime", "1.22.0", CUDA)
        channel.add_onnxruntime("1.22.0", CUDA.replace("120", "130"))
        for version in ("1.20.0", "1.23.0", "1.24.0"):
            channel.add_onnxruntime(version, CUDA)
        run = fix(computer, channel, "--dry-run")
        assert changes(run)["onnxruntime"] == ("1.22.0", "1.23.0")
        assert "the nearest release that does, 1.23.0" in run.json["notes"][0]

    def test_the_libraries_suit_the_driver_and_the_gpu(self, computer, channel):
        channel.add("cuda-version", "12.9", constrains=["__cuda >=12"])
        channel.add_cudnn("9.12.0")
        planned = changes(fix(computer, channel, "--dry-run", machine=("--gpu", "GTX 1080", "--driver", "535.183.01")))
        assert (planned["cuda-version"], planned["cudnn"]) == ((None, "12.2"), (None, "9.5.1"))

    def test_a_pin_of_the_users_holds(self, computer, channel):
        channel.add_onnxruntime("1.22.0", CUDA, ["numpy >=2"])
        channel.add_module("numpy", "2.2.6")
        pinned = computer.write(channel.environment.prefix / "conda-meta/pinned", "\ufeff# mine\r\nnumpy 1.*\r\n")
        assert f"{pinned} pins numpy 1.*" in refused(computer, channel)

    def test_what_pips_packages_require_holds(self, computer, channel, miniatures):
        channel.add_onnxruntime("1.22.0", CUDA, ["numpy >=2"])
        for version in ("2.0.2", "2.2.6"):
            channel.add_module("numpy", version)
        channel.environment.install(miniatures.plain("numba", "0.60", "numpy<2.1"))
        assert changes(fix(computer, channel, "--dry-run"))["numpy"] == ("1.26.4", "2.0.2")
        channel.environment.install(miniatures.plain("old", "1.0", "numpy<2"))
        assert "old 1.0, which pip installed, requires numpy<2" in refused(computer, channel)

    def test_a_package_that_only_asks_for_the_cpu_build_goes(self, computer, channel):
        channel.install(channel.add("onnxruntime-cpu", "1.22.0", depends=[f"onnxruntime 1.22.0 {CPU}"]), asked=True)
        run = fix(computer, channel)
        assert changes(run)["onnxruntime-cpu"] == ("1.22.0", None)
        assert not list(Path(run.json["clone"]["folder"]).glob("conda-meta/onnxruntime-cpu*"))
        assert [shlex.split(command)[1] for command in run.json["commands"]] == ["remove", "install"]

    def test_pips_copy_makes_way_for_condas_at_its_version(self, computer, channel, miniatures):
        channel.add_onnxruntime("1.22.0", CUDA, ["sympy"])
        for version in ("1.13", "1.14"):
            channel.add_module("sympy", version, "of_conda = True")
        channel.environment.install(miniatures.plain("sympy", "1.13"))
        run = fix(computer, channel)
        assert changes(run)["sympy"] == ("1.13", "1.13")
        assert computer.run([run.json["clone"]["python"], "-c", "from sympy import of_conda"]).code == 0

    def test_a_numpy_that_breaks_the_framework(self, computer, channel, wheels):
        prefix = channel.environment.prefix
        for path in (*prefix.glob("conda-meta/[on]*.json"), *channel.environment.site.glob("[on]*")):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        channel.install(channel.add_module("numpy", "2.2.6"))
        channel.environment.install(wheels.tensorflow(BUILT_FOR_NUMPY_1), *wheels.pinned())
        run = fix(computer, channel)
        assert changes(run) == {"numpy": ("2.2.6", "1.26.4")}
        assert (run.code, run.codes()) == (0, [])

    def test_channels_that_do_not_answer_are_not_called_empty(self, computer, channel):
        computer.environ.update(CONDA_REMOTE_MAX_RETRIES="0", CONDA_REMOTE_BACKOFF_FACTOR="0")
        error = refused(computer, channel, "--conda-mirror", closed_port_url())
        assert "could not read its channels" in error


def test_without_a_cuda_build_the_other_way_is_a_new_environment(computer, channel):
    channel.withdraw("onnxruntime", "1.22.0", CUDA)
    channel.add_onnxruntime("1.22.0", "py27h1111111_200_cuda120")
    run = fix(computer, channel)
    assert "no CUDA build of onnxruntime for Python 3." in run.json["error"]
    assert [offer["framework"] for offer in run.json["new_environments"]] == ["onnxruntime==1.22.0"]
    assert "no CUDA build of onnxruntime==9.9" in refused(computer, channel, "--use", "onnxruntime==9.9")


def test_a_wheel_that_needs_another_release_of_condas_package_takes_two_repairs(computer, channel, miniatures, index):
    environment = channel.environment
    next(environment.prefix.glob("conda-meta/onnxruntime*")).unlink()
    next(environment.site.glob("onnxruntime*/INSTALLER")).unlink()
    with zipfile.ZipFile(miniatures.onnxruntime()) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if "-info/" not in name}
        requires = re.findall(
            r"Requires-Dist: (.+)", archive.read("onnxruntime_gpu-1.22.0.dist-info/METADATA").decode()
        )
    wheel = channel.wheels.wheel("onnxruntime-gpu", "1.22.0", files, [*requires, "numpy>=2"])
    index.add(wheel, miniatures.plain("numpy", "2.2.6"), *miniatures.cuda_12())
    channel.add_module("numpy", "2.2.6")
    first = fix(computer, channel)
    assert changes(first) == {"numpy": ("1.26.4", "2.2.6")}, first.out
    assert "Repair the clone afterwards" in first.json["notes"][-1]
    second = computer.on(Environment(Path(first.json["clone"]["folder"])), "fix", "--yes")
    assert (second.code, second.codes()) == (0, [])


def test_missing_libraries_that_no_wheel_replaces_come_from_conda(computer, channel):
    clone = Environment(Path(fix(computer, channel).json["clone"]["folder"]))
    (clone.prefix / "lib/libcudnn.so.9").unlink()
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    run = computer.on(clone, "fix", "--yes", *DESCRIBED)
    assert changes(run) == {"cudnn": ("9.5.1", "9.5.1")}
    assert (run.code, run.json["clone"]["folder"]) == (0, f"{clone.prefix}-2")


def test_a_clone_in_which_an_import_breaks_is_not_kept(computer, channel, wheels):
    code = {"app/__init__.py": "import onnxruntime.only_on_cpu"}
    channel.environment.install(wheels.wheel("app", "1.0", code, ["onnxruntime"]))
    assert "app no longer loads there: ModuleNotFoundError" in refused(computer, channel)


def test_a_damaged_download_leaves_no_clone(computer, channel):
    next(channel.folder.glob("linux-64/cudnn*")).write_bytes(b"no archive")
    assert "cudnn" in refused(computer, channel)


def test_offline_needs_the_downloads(computer, channel):
    assert "--offline" in refused(computer, channel, "--offline")
    assert channel.downloads == []
    shutil.rmtree(fix(computer, channel).json["clone"]["folder"])
    channel.downloads.clear()
    assert fix(computer, channel, "--offline").code == 0
    assert channel.downloads == []


def test_a_kill_leaves_nothing_that_passes_for_an_environment(computer, channel):
    witness = Witness(computer, channel.environment)
    computer.killed_at_rename(1, "fix", channel.environment)
    witness.assert_as_before()
    assert neighbours(channel) == [".gpuenv-clone", "thesis"]
    assert ".gpuenv-clone" not in computer.gpuenv("check", "--all", "--json").out
    assert fix(computer, channel).code == 0
    assert neighbours(channel) == ["thesis", "thesis-gpu"]


def test_the_clone_gets_a_free_name_or_the_users(computer, channel):
    def folder(*options):
        return Path(fix(computer, channel, "--dry-run", *options).json["clone"]["folder"])

    prefix = channel.environment.prefix
    computer.write(prefix.with_name("thesis-gpu") / "notes.txt", "mine")
    assert folder() == prefix.with_name("thesis-gpu-2")
    assert folder("--clone", "fast") == prefix.with_name("fast")
    for bad in ("thesis", "thesis-gpu", "", "..", prefix / "inside", prefix.with_name("thesis-gpu") / "notes.txt"):
        assert fix(computer, channel, "--clone", bad).code == 2
    far = computer.home / "我的 环境" / ("long" * 30)
    assert fix(computer, channel, "--clone", far).code == 0
    assert computer.run([far / "bin/ort"]).out == f"{far} {CUDA}\n"


def test_a_base_environment_is_cloned_without_the_others(computer, channel):
    prefix = channel.environment.prefix
    for name in ("envs/other/conda-meta/history", "pkgs/urls.txt"):
        computer.write(prefix / name, "")
    before = channel.environment.contents()
    run = computer.on(channel.environment, "fix", "--yes", *DESCRIBED)
    assert (run.code, run.json["clone"]["folder"]) == (0, str(prefix / "envs/base-gpu"))
    assert sorted(path.name for path in (prefix / "envs/base-gpu").iterdir()) == ["bin", "conda-meta", "lib"]
    shutil.rmtree(prefix / "envs/base-gpu")
    assert channel.environment.contents() == before


def test_pixis_environment_is_left_to_pixi(computer, channel):
    computer.write(channel.environment.prefix / "conda-meta/pixi", "{}")
    run = fix(computer, channel)
    assert 'cuda = "12.2"' in run.json["error"]
    assert shlex.split(run.json["commands"][0])[:5] == ["pixi", "add", "--platform", "linux-64", "onnxruntime=*=*cuda*"]
    assert neighbours(channel) == ["thesis"]


def test_without_a_program_that_is_said(computer, channel):
    (computer.bin / "micromamba").unlink()
    assert "no conda, mamba or micromamba was found" in refused(computer, channel)


def test_the_gpu_test_runs_on_the_clone_and_decides_the_exit_code(computer, channel):
    run = fix(computer, channel, machine=())
    steps = {step["name"]: step["status"] for step in run.json["clone"]["test"]["steps"]}
    assert steps["driver"] == "passed"
    assert (run.code, run.json["clone"]["test"]["passed"]) == (1, False)
    assert neighbours(channel) == ["thesis", "thesis-gpu"]


def test_the_terminal_says_how_to_use_the_clone_and_the_other_way(computer, channel):
    prefix = channel.environment.prefix
    said = computer.gpuenv("fix", "--yes", "--python", prefix, *DESCRIBED).out
    assert f"micromamba install --prefix {prefix} " in said
    assert f"micromamba activate {prefix}-gpu\n" in said
    assert f"micromamba env remove --prefix {prefix}-gpu\n" in said


def test_the_window_ends_at_the_clone(computer, channel, open_wizard):
    computer.environ["CONDA_PREFIX"] = str(prefix := channel.environment.prefix)
    wizard = open_wizard()
    wizard.settle()
    wizard.session.select(channel.environment.python)
    wizard.to_the_plan()
    assert f"these changes are made in {prefix}-gpu" in wizard.text
    assert f"micromamba install --prefix {prefix} " in wizard.text
    wizard.press("Install")
    assert (wizard.session.page, wizard.session.environment.prefix) == ("test", f"{prefix}-gpu")
    wizard.session.go("done")
    assert f"micromamba activate {prefix}-gpu" in wizard.text
    assert f"micromamba env remove --prefix {prefix}-gpu" in wizard.text
