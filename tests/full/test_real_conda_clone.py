"""Clones are made with the real micromamba, mamba and conda, and from conda-forge's real packages."""

import json
import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.install.conda.copying import Relocation
from tests.scenarios import test_conda_clone
from tests.support.computer import Environment, closed_port_url
from tests.support.conda_channel import Channel
from tests.support.witness import Witness

PROJECT = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["torch"]\n[project.scripts]\nmine = "mine:main"\n'
CODE = "import sys, torch\ndef main(): print(sys.prefix, torch.__version__, torch.version.cuda, __file__)\n"


def create(prefix, *packages):
    options = ["--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
    subprocess.run(["micromamba", "create", *options, *packages], check=True)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    base = tmp_path_factory.mktemp("conda") / "base"
    create(base, "conda", "mamba", "python=3.12")
    yield {"micromamba": shutil.which("micromamba"), "mamba": base / "bin/mamba", "conda": base / "bin/conda"}
    shutil.rmtree(base)


@pytest.fixture(params=["micromamba", "mamba", "conda"])
def channel(request, computer, wheels, programs):
    served = Channel(computer, wheels)
    served.use(programs[request.param])
    computer.environ["CONDA_PKGS_DIRS"] = str(computer.home / "pkgs")
    computer.environ["CONDA_LOCAL_REPODATA_TTL"] = computer.environ["MAMBA_LOCAL_REPODATA_TTL"] = "0"
    yield served
    served.close()


class TestRealPrograms(test_conda_clone.TestAnyProgram):
    def test_the_commands_change_the_original_in_the_same_way(self, computer, channel):
        depends = [f"onnxruntime 1.22.0 {test_conda_clone.CPU}"]
        channel.install(channel.add("onnxruntime-cpu", "1.22.0", depends=depends), asked=True)
        run = test_conda_clone.fix(computer, channel)
        computer.environ["CONDA_OVERRIDE_CUDA"] = "12.2"
        for command in (*run.json["commands"], run.json["clone"]["remove"]):
            if command == run.json["clone"]["remove"]:
                assert packages(channel.environment.prefix) == packages(Path(run.json["clone"]["folder"]))
            done = computer.run([*shlex.split(command), "--yes"])
            assert done.code == 0, done
        assert not os.path.exists(run.json["clone"]["python"])

    def test_a_configured_channel_is_asked_when_the_environments_own_fails(self, computer, channel):
        for record in channel.environment.prefix.glob("conda-meta/*.json"):
            record.write_text(record.read_text().replace(channel.url, closed_port_url()))
        computer.environ.update(CONDA_REMOTE_MAX_RETRIES="0", CONDA_CHANNELS=channel.url)
        assert "cudnn" in test_conda_clone.changes(test_conda_clone.fix(computer, channel, "--dry-run"))

    def test_packages_in_the_users_cache_are_not_downloaded_again(self, computer, channel):
        [program], only = computer.bin.iterdir(), ("--override-channels", "--channel", channel.url)
        assert computer.run([program, "create", "--yes", "--prefix", computer.home / "other", *only, "cudnn"]).code == 0
        channel.downloads.clear()
        assert test_conda_clone.fix(computer, channel).code == 0
        assert len(channel.downloads) == 3
        assert not any(name.startswith("cudnn") for name in channel.downloads)


def packages(prefix):
    return {path.stem for path in prefix.glob("conda-meta/*.json")}


def test_cpu_pytorch_yields_a_clone_with_the_cuda_build(online, from_conda):
    project = online.write(online.home / "project/pyproject.toml", PROJECT).parent
    online.write(project / "mine.py", CODE)
    original = from_conda("python=3.11 pytorch=2.5.1=cpu_generic* tqdm", "tabulate", "--editable", project)
    (online.bin / "micromamba").symlink_to(shutil.which("micromamba"))
    online.play(driver="560.35.03", cuda=12060)
    witness = Witness(online, original)
    run = online.on(original, "fix", "--yes")
    witness.assert_as_before()
    assert "error" not in run.json, run.json["error"]
    assert run.codes() == []
    clone = Environment(Path(run.json["clone"]["folder"]))
    assert {step["name"]: step["status"] for step in run.json["clone"]["test"]["steps"]}["driver"] == "passed"

    def listed(environment):
        done = online.run([environment.python, "-B", "-m", "pip", "list", "--format", "json"])
        return {item["name"]: (item["version"].split(".post")[0]) for item in json.loads(done.out)}

    assert {"torch", "tqdm", "tabulate", "mine"} <= listed(original).keys()
    assert listed(original).items() <= listed(clone).items()
    shutil.rmtree(original.prefix)
    prefix, version, cuda, file = online.run([clone.scripts / "mine"]).out.split()
    assert (prefix, cuda, file) == (str(clone.prefix), "12.6", str(project / "mine.py"))
    assert version.startswith("2.5.1")
    assert online.run([clone.scripts / "tabulate", "--help"]).code == 0
    assert online.on(clone, "check").codes() == []
    shutil.rmtree(clone.prefix)


def test_a_copy_is_what_conda_would_have_installed_there(tmp_path):
    original, place = tmp_path / "a", tmp_path / "a much longer name".replace(" ", "-")
    create(original, "python=3.11", "pip", "curl")
    records = (json.loads(path.read_text()) for path in original.glob("conda-meta/*.json"))
    files = {file for record in records for file in record["files"] if not file.endswith(".pyc")}
    create(place, *("=".join(name.rsplit("-", 2)) for name in packages(original)))
    expected = Environment(place).contents()
    shutil.rmtree(place)
    Relocation(original, place, files).copy((), Cancel())
    copied = Environment(place).contents()
    assert sorted(file for file in files if copied.get(file) != expected.get(file)) == []
