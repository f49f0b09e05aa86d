"""`setup` from nothing, with the real PyPI and conda-forge. The computer has no conda, so micromamba is fetched."""

import base64
import hashlib
import json
import platform
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from gpuenv_gui.download.indexes import Sources, connection_for
from gpuenv_gui.gputest.steps import script_files
from gpuenv_gui.host.worker import answers
from gpuenv_gui.install.setup.conda_install import CondaForge, fetch_micromamba
from gpuenv_gui.install.setup.folder import claimed
from gpuenv_gui.model.machine import Machine
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.packages.builds import builds_of
from tests.full.frameworks import assert_loads_what_was_predicted
from tests.support.computer import Environment
from tests.support.setups import archive, facts_of

KERNEL_PREFIX_SCRIPT = """
from jupyter_client.manager import start_new_kernel
manager, client = start_new_kernel(kernel_name="gpuenv-home")
messages = []
client.execute_interactive("import sys; print(sys.prefix)", timeout=120, output_hook=messages.append)
manager.shutdown_kernel(now=True)
print("".join(message["content"].get("text", "") for message in messages))
"""


def set_up(computer, wanted, *options):
    run = computer.gpuenv("setup", wanted, computer.home / "env", "--yes", "--json", "--no-test", *options)
    assert run.code == 0, run.out
    assert run.codes() == [], run.out
    return run.json["environments"][0], Environment(computer.home / "env")


def assert_works(computer, environment, framework):
    """Assert that it lists the stand-in GPU with the predicted libraries, computes on the CPU, and satisfies pip."""
    assert_loads_what_was_predicted(computer, environment, framework)
    assert computer.on(environment, "fix", "--yes").json["steps"] == []
    checked = computer.run([environment.python, "-m", "pip", "check"])
    assert checked.code == 0, checked.out
    computer.environ["CUDA_VISIBLE_DEVICES"] = ""
    run = computer.run([environment.python, "-B", *script_files(framework), "CPU"])
    reported = answers(run.out)
    assert "training" in [answer.get("check") for answer in reported], run.err
    assert not [answer for answer in reported if "error" in answer]


def test_tensorflow_1_15_with_cuda_from_conda_forge(online):
    online.play(gpus=[("NVIDIA GeForce GTX 1080 Ti", "6.1", 11264)])
    made, environment = set_up(online, "tensorflow==1.15", "--kernel")
    assert made["conda"] == ["python=3.7", "cudatoolkit=10.0", "cudnn=7.6"]
    assert made["from_source"] == ["gast"]
    assert online.ask_tensorflow(environment, "tf.__version__") == "1.15.5"
    assert_works(online, environment, "tensorflow")
    activated = online.run(["/bin/bash", "-c", f"{made['activate'][0]}; command -v python"])
    assert activated.out.strip() == environment.python
    assert online.run([environment.python, "-c", KERNEL_PREFIX_SCRIPT]).out.strip() == str(environment.prefix)


def test_the_current_tensorflow(online):
    made, environment = set_up(online, "tensorflow")
    assert made["frameworks"][0]["version"] == builds_of("tensorflow")[-1].version
    assert made["base_python"]
    assert_works(online, environment, "tensorflow")


def test_the_current_torch(online):
    online.play(driver="595.58.03", cuda=13020)  # for PyPI's build
    made, environment = set_up(online, "torch")
    assert made["frameworks"][0]["version"] == builds_of("torch")[-1].version
    assert_works(online, environment, "torch")
    assert online.run([environment.python, "-c", "import torchvision"]).code == 0


def test_tensorflow_2_4_gets_a_hook_for_condas_libraries(online):
    made, environment = set_up(online, "tensorflow==2.4")
    assert made["conda"] == ["python=3.8", "cudatoolkit=11.0", "cudnn=8.0"]
    assert_works(online, environment, "tensorflow")


@pytest.fixture
def real_conda(online):
    program = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))))
    options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
    subprocess.run([program, "create", *options, "--prefix", online.home / "miniforge3", "conda"], check=True)
    return online.home / "miniforge3/bin/conda"


def test_the_users_conda_brings_a_python(online, real_conda):
    made, environment = set_up(online, "cupy==13.6", "--python-version", "3.9")
    assert made["activate"] == [f"conda activate {environment.prefix}"]
    assert str(real_conda) in (environment.prefix / "conda-meta/history").read_text()
    assert str(environment.prefix) in (online.home / ".conda/environments.txt").read_text().splitlines()
    listed = online.run([real_conda, "list", "--json", "--prefix", environment.prefix]).json
    assert {"python", "cupy-cuda12x"} <= {package["name"] for package in listed}
    assert online.on(environment, "check").codes() == []


class _PasswordHandler(SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(b'user:s3cret').decode()}":
            return super().send_head()
        return self.send_error(401)


@pytest.mark.parametrize("installer", ["micromamba", "conda"])
def test_a_mirror_with_a_password(online, request, installer):
    program = str(request.getfixturevalue("real_conda")) if installer == "conda" else None
    host, machine = online.host(), Machine("linux", processor=platform.machine())
    program = program or fetch_micromamba(
        host, machine, connection_for(host, IndexOptions()), online.bin, lambda _: None
    )
    channel, prefix = online.folder / "served/forge", online.home / "env"
    facts = {"name": "tiny", "version": "1.0", "build": "0", "build_number": 0, "depends": [], "subdir": "linux-64"}
    online.write(channel / "noarch/repodata.json", '{"packages": {}}')
    (channel / "linux-64").mkdir()
    files = {"info/index.json": json.dumps(facts).encode(), "info/files": b"share/tiny\n", "share/tiny": b"here"}
    path = archive(channel / "linux-64/tiny-1.0-0.tar.bz2", files)
    listed = {**facts, **facts_of(path), "md5": hashlib.md5(path.read_bytes()).hexdigest()}
    online.write(channel / "linux-64/repodata.json", json.dumps({"packages": {path.name: listed}}))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_PasswordHandler, directory=channel.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sources = Sources(None, conda_mirror=f"http://user:s3cret@127.0.0.1:{server.server_port}/forge")
        try:
            with claimed(prefix) as work:
                forge = CondaForge(host, machine, sources, prefix, work, lambda _: None)
                assert forge.install(["tiny"], program) == program
        finally:
            server.shutdown()
    assert (prefix / "share/tiny").read_text() == "here"
    assert not any(b"s3cret" in file.read_bytes() for file in prefix.rglob("*") if file.is_file())
