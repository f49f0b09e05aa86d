"""A project whose environment the real uv has locked and synced, from the test's own index."""

import json
import subprocess
import sys

from uv import find_uv_bin

from tests.support.computer import Environment


class UvProject:
    def __init__(self, computer, index, *dependencies, more="", sync=()):
        self._computer = computer
        self._environ = {"UV_DEFAULT_INDEX": index.url, "UV_PYTHON": sys._base_executable}
        self._environ |= {"UV_PYTHON_DOWNLOADS": "never", "UV_LINK_MODE": "copy"}
        self.folder = computer.home / "project"
        python = "{}.{}".format(*sys.version_info)
        computer.write(
            self.folder / "pyproject.toml",
            f'[project]\nname = "work"\nversion = "1"\nrequires-python = ">={python}"\n'
            f"dependencies = {json.dumps(dependencies)}  # mine\n{more}",
        )
        self.uv("sync", *sync)
        self.environment = Environment(self.folder / ".venv")

    def uv(self, *arguments):
        environ = {**self._computer.environ, **self._environ}
        done = subprocess.run([find_uv_bin(), *arguments], cwd=self.folder, env=environ, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def pip(self, command, *arguments):
        return self.uv("pip", command, "--python", self.environment.python, *arguments)

    def run(self):
        self.uv("run", "python", "-B", "-c", "pass")
