"""Projects that the real uv or Poetry has locked and installed."""

import json
import shutil
import subprocess
import sys

import uv

from tests.support.computer import Environment, Run
from tests.support.installing import install_from_pypi

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

PYTHON = "{}.{}".format(*sys.version_info)
HERE = "sys_platform == 'linux' and platform_machine == 'x86_64'"
ELSEWHERE = "sys_platform != 'linux' or platform_machine != 'x86_64'"


def pyproject(*dependencies, more="", name="thesis", python=f">={PYTHON}"):
    head = f'[project]\nname = "{name}"\nversion = "1.0"\nrequires-python = "{python}"\n'
    return f"{head}dependencies = {json.dumps(dependencies)}\n{more}"


def tagged(wheel, *tags):
    """Return the same wheel under the names of those for particular systems."""
    return [shutil.copyfile(wheel, wheel.with_name(wheel.name.replace("py3-none-any", tag))) for tag in tags]


def tool_from_pypi(tmp_path_factory, name, release):
    """Install uv or Poetry in an environment of its own, and return the program. An empty release is the newest."""
    folder = tmp_path_factory.getbasetemp() / f"{name}-{release}"
    if (folder / "bin" / name).exists():
        return folder / "bin" / name
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install_from_pypi(folder / "bin/python", f"{name}=={release}" if release else name)
    return folder / "bin" / name


class Project:
    lock_name = ""

    def __init__(self, computer, text, program):
        self.computer, self.program, self.folder = computer, str(program), computer.home / "thesis"
        self.manifest, self.lock = self.folder / "pyproject.toml", self.folder / self.lock_name
        computer.write(self.manifest, text)

    @property
    def environment(self):
        return Environment(self.folder / ".venv")

    @property
    def settings(self):
        return tomllib.loads(self.manifest.read_text("utf-8-sig"))

    @property
    def locked(self):
        return {(item["name"], item.get("version")) for item in tomllib.loads(self.lock.read_text())["package"]}

    def files(self):
        paths = (path for path in self.folder.rglob("*") if ".venv" not in path.parts and path.is_file())
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in paths}

    def tool(self, *arguments):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run([self.program, *arguments], cwd=self.folder, env=self.computer.environ, **streams)
        assert done.returncode == 0, done.stdout + done.stderr
        return Run(0, done.stdout, done.stderr)

    def gpuenv(self, command, *arguments):
        return self.computer.on(self.environment, command, *arguments)

    def fix(self, *arguments, synced_with=()):
        """Repair, and hold the project's own tool to leaving everything as it then is."""
        fixed = self.gpuenv("fix", "--yes", *arguments)
        assert fixed.code == 0, fixed.json.get("error") or fixed.out
        assert fixed.codes() == [], fixed.json["findings"]
        before = self.files(), self.installed()
        self.sync(*synced_with)
        assert (self.files(), self.installed()) == before
        return fixed

    def installed(self):
        """Each package's record, which a reinstall would make anew."""
        return {path.parent.name: path.stat().st_mtime_ns for path in self.environment.site.glob("*.dist-info/RECORD")}


class UvProject(Project):
    lock_name = "uv.lock"

    def __init__(self, computer, text, program=None):
        super().__init__(computer, text, program or uv.find_uv_bin())
        computer.environ.update(UV_PYTHON=sys.executable, UV_PYTHON_DOWNLOADS="never")

    def sync(self, *arguments):
        self.tool("sync", *arguments)
        return self

    def on_a_mac(self, *arguments):
        """Return what a colleague's sync would install, which fails if a package has no wheel there."""
        self.computer.environ["UV_PROJECT_ENVIRONMENT"] = str(self.computer.folder / "mac")
        said = self.tool("sync", "--locked", "--dry-run", "--python-platform", "aarch64-apple-darwin", *arguments).err
        del self.computer.environ["UV_PROJECT_ENVIRONMENT"]
        return {line[3:] for line in said.splitlines() if line.startswith(" + ")}


class PoetryProject(Project):
    lock_name = "poetry.lock"

    def __init__(self, computer, text, program):
        super().__init__(computer, text, program)
        (computer.bin / "poetry").symlink_to(program)
        computer.environ.update(POETRY_KEYRING_ENABLED="false", PYTHON_KEYRING_BACKEND="keyring.backends.null.Keyring")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.folder / ".venv"], check=True)
        self.is_old = "version 1." in self.tool("--version").out

    def sync(self, *arguments):
        self.tool(*(("install", "--sync") if self.is_old else ("sync",)), "--no-root", *arguments)
        return self
