import os
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.computer import Environment
from tests.support.installing import install_from_pypi

REGISTRIES = ("pypi.org", "files.pythonhosted.org", "conda.anaconda.org")
NETWORK_SETTINGS = ("PIP_", "SSL_", "REQUESTS_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    if kept := os.environ.get("GPUENV_TEST_DOWNLOADS"):  # saves gigabytes when a test is run again
        yield Path(kept)
        return
    folder = tmp_path_factory.mktemp("downloads")
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def online(computer, downloads):
    """Return the test's computer, with this machine's way to PyPI and one download cache for all tests."""
    del computer.environ["UV_HTTP_RETRIES"]
    # Makers' servers and mirrors stay behind the computer's dead proxy.
    own_index = urlsplit(os.environ.get("PIP_INDEX_URL", "")).hostname
    computer.environ["NO_PROXY"] = ",".join(filter(None, (computer.environ["NO_PROXY"], *REGISTRIES, own_index)))
    computer.environ.update(
        {name: value for name, value in os.environ.items() if name.upper().startswith(NETWORK_SETTINGS)}
    )
    (computer.folder / "state").mkdir()
    (computer.folder / "state/downloads").symlink_to(downloads)
    return computer


@pytest.fixture
def from_pypi(online):
    def build(*requirements):
        environment = online.environment()
        install_from_pypi(environment.python, *requirements)
        return environment

    return build


@pytest.fixture
def from_conda(online):
    """Build environments with micromamba, conda or mamba, whichever is on PATH."""

    def build(packages, *requirements):
        program = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        assert program, "These tests need micromamba, mamba or conda on PATH."
        prefix = online.home / "conda"
        options = ["--quiet", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
        subprocess.run([program, "create", *options, "pip", *packages.split()], check=True)
        if requirements:
            subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", *requirements], check=True)
        return Environment(prefix)

    return build


@pytest.fixture(scope="session")
def stale(tmp_path_factory):
    """Return the `nvidia` folder of an old cuDNN and an old nvJitLink."""
    folder = tmp_path_factory.mktemp("stale")
    old = ("nvidia-cudnn-cu12==9.1.0.70", "nvidia-nvjitlink-cu12==12.1.105")
    install_from_pypi(sys.executable, "--target", folder, "--no-deps", *old)
    return folder / "nvidia"


@pytest.fixture
def display():
    reader, writer = os.pipe()
    with subprocess.Popen(["Xvfb", "-displayfd", str(writer), "-nolisten", "tcp"], pass_fds=[writer]) as server:
        os.close(writer)
        with open(reader) as announced:
            yield f":{announced.readline().strip()}"
        server.terminate()
