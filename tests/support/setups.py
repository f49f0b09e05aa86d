"""An index with a miniature PyTorch that `setup` can install on either system, and a stand-in for conda."""

import hashlib
import io
import json
import sys
import tarfile

from gpuenv_gui.host.system import Host
from gpuenv_gui.probe.requirements_file import read_project
from tests.support.platforms import WINDOWS
from tests.support.wheels import TENSORFLOW_PINS

LABEL = "+cu126" if WINDOWS else ""
TORCH = f"torch==2.7.1{LABEL}"
PYTHON = "{}.{}".format(*sys.version_info)
_BACKEND = """
import os, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    {first}
    shutil.copy({name!r}, wheel_directory)
    return {name!r}
"""
# Answers as conda does, from a list of packages. Each is unpacked, and Python is a copy of the one that runs this.
_CONDA = """#!{python}
import json, os, shutil, sys, sysconfig, tarfile
words, packages = sys.argv[1:], {packages}
prefix, cache = words[words.index("--prefix") + 1], os.environ["CONDA_PKGS_DIRS"]
with open({calls!r}, "a") as calls:
    print(json.dumps(words), file=calls)
if "--dry-run" in words:
    asked = [word for word in words if "=" in word]
    if lacking := [spec for spec in asked if spec not in packages]:
        print(json.dumps({{"success": False, "message": "nothing provides " + lacking[0]}}))
        sys.exit(1)
    print(json.dumps({{"actions": {{"FETCH": [packages[spec] for spec in asked]}}}}, indent=1))
    sys.exit()
for line in open(words[-1]).read().split()[1:]:
    tarfile.open(os.path.join(cache, line.rpartition("/")[2])).extractall(prefix)
os.makedirs(prefix + "/bin")
shutil.copy(os.path.realpath(sys.executable), prefix + "/bin/python")
library = sysconfig.get_path("stdlib")
own = prefix + "/lib/" + os.path.basename(library)
os.makedirs(own + "/site-packages")
for name in set(os.listdir(library)) - {{"site-packages", "EXTERNALLY-MANAGED"}}:
    os.symlink(library + "/" + name, own + "/" + name)
"""


def torch_wheels(wheels, miniatures, version="2.7.1", vision="0.22.1", pins=None):
    """With its companions."""
    pins = () if WINDOWS else pins or tuple(TENSORFLOW_PINS.items())
    companions = {"torchvision": vision, "torchaudio": version}
    return [
        wheels.torch(version + LABEL, "12.6", pins),
        *(wheels.cuda(*pin) for pin in pins),
        *(miniatures.plain(name, number + LABEL, f"torch=={version}") for name, number in companions.items()),
    ]


def cpu_torch(wheels, version):
    files = {"torch/version.py": f"__version__ = '{version}+cpu'\ncuda: Optional[str] = None\n"}
    return wheels.wheel("torch", f"{version}+cpu", files)


def source_archive(wheel, first=""):
    """A source package whose build runs the statement `first`, and gives this wheel."""
    stem = "-".join(wheel.name.split("-")[:2])
    files = {
        "pyproject.toml": b'[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": _BACKEND.format(name=wheel.name, first=first).encode(),
        wheel.name: wheel.read_bytes(),
    }
    return archive(wheel.with_name(f"{stem}.tar.gz"), {f"{stem}/{name}": data for name, data in files.items()})


def archive(path, files):
    with tarfile.open(path, f"w:{path.suffix[1:]}") as opened:
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(data)
            opened.addfile(entry, io.BytesIO(data))
    return path


class Conda:
    """Its packages lie on the test's index. `contents` gives the files of each, by what conda is asked for."""

    def __init__(self, computer, index, contents):
        self._calls = computer.folder / "conda-calls"
        packages = {}
        for spec, files in contents.items():
            name, version = spec.split("=")
            path = archive(computer.folder / f"{name}-{version}-0.tar.bz2", files)
            index.add(path)
            facts = {"name": name, "version": version, "fn": path.name, "url": f"{index.root}/files/{path.name}"}
            packages[spec] = facts | facts_of(path)
        self.program = _CONDA.format(python=sys.executable, packages=packages, calls=str(self._calls)).encode()

    @property
    def calls(self):
        return [json.loads(line) for line in self._calls.read_text().splitlines()] if self._calls.exists() else []


def facts_of(path):
    return {"size": path.stat().st_size, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def files_in(*folders):
    return sorted(str(path) for folder in folders for path in folder.rglob("*"))


def set_up(computer, wanted="torch==2.7.1", *options, into="envs/new"):
    index = computer.environ.get("PIP_INDEX_URL", "").removesuffix("/simple")
    mirror = ("--torch-mirror", index) if WINDOWS and index else ()
    return computer.gpuenv("setup", wanted, into, "--json", *mirror, *(options or ("--yes", "--no-test")))


def project(computer, *lines):
    return computer.write(computer.home / "project/requirements.txt", "\n".join(lines))


def planned(computer, *lines):
    run = set_up(computer, project(computer, *lines), "--dry-run")
    assert run.code == 0, run.out
    return run.json


def read(folder, content, **more):
    for name, text in {"requirements": content, **more}.items():
        (folder / f"{name}.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_project(Host({"TOKEN": "s3cret"}), folder / "requirements.txt")
