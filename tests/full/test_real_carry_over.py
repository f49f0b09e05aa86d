"""A new environment gets the real packages of an old one."""

import json
import subprocess

from tests.support.computer import Environment
from tests.support.installing import install_from_pypi

PINS = {"pandas": "2.1.4", "requests": "2.31.0", "docopt": "0.6.2", "numpy": "1.26.4"}  # docopt has no wheel
PROJECT = """
[project]
name = "{name}"
version = "0.1"
dependencies = ["pandas"]
scripts = {{ {name} = "{name}:main" }}
"""


def own_project(computer, name):
    computer.write(computer.home / name / f"src/{name}/__init__.py", "def main(): print('first')")
    return computer.write(computer.home / name / "pyproject.toml", PROJECT.format(name=name)).parent


def test_a_new_environment_gets_pinned_source_only_local_and_editable_packages(online, from_pypi):
    old = from_pypi("onnxruntime==1.22.0", *(f"{name}=={version}" for name, version in PINS.items()))
    thesis, tool = own_project(online, "thesis"), own_project(online, "labtool")
    install_from_pypi(old.python, "--editable", thesis, tool)
    before, sources = old.contents(), sorted(thesis.rglob("*"))
    run = online.gpuenv(
        "setup", "onnxruntime==1.22.0", "new", "--carry-from", old.python, "--yes", "--no-test", "--json"
    )
    assert (run.code, run.codes("error")) == (0, []), run.out
    assert old.contents() == before
    assert sorted(thesis.rglob("*")) == sources

    new = Environment(online.home / "new")
    listed = json.loads(online.run([new.python, "-m", "pip", "list", "--format=json"]).out)
    versions = {package["name"]: package["version"] for package in listed}
    assert versions.items() >= {**PINS, "onnxruntime-gpu": "1.22.0", "labtool": "0.1"}.items()
    assert "onnxruntime" not in versions
    assert [package["name"] for package in listed if "editable_project_location" in package] == ["thesis"]
    assert online.run([new.python, "-m", "pip", "check"]).code == 0
    (thesis / "src/thesis/__init__.py").write_text("def main(): print('second')")
    said = [subprocess.check_output([new.scripts / name], text=True) for name in ("thesis", "labtool")]
    assert said == ["second\n", "first\n"]
