"""The text that is written into pyproject.toml, and the lines that users of other tools get."""

import subprocess
from pathlib import Path

import pytest
import uv
from msgspec.structs import replace

from gpuenv_gui.install.managers.project.edits import Edit, Index, Usage
from gpuenv_gui.install.managers.project.lines import lines_to_add
from gpuenv_gui.install.managers.project.manifests import Manifest, parsed
from gpuenv_gui.install.managers.project.poetry_tables import PoetryTables
from gpuenv_gui.install.managers.project.repaired import Repaired
from gpuenv_gui.install.managers.project.scopes import scopes
from gpuenv_gui.install.managers.project.uv_tables import UvTables
from gpuenv_gui.model.owner import Owner
from gpuenv_gui.model.plan import Plan, Wheel
from gpuenv_gui.model.snapshot import Environment
from tests.support.locked_projects import ELSEWHERE, HERE
from tests.support.platforms import linux_only

MARKERS = {"sys_platform": "linux", "platform_machine": "x86_64", "python_version": "3.11"}
MARKERS |= {"platform_system": "Linux", "os_name": "posix", "python_full_version": "3.11.9"}
CU128 = Index("pytorch-cu128", "https://download.pytorch.org/whl/cu128")
TORCH = Edit("torch", "2.7.1+cu128", index=CU128, declare=True)
SWAP = [Edit("onnxruntime", None), Edit("onnxruntime-gpu", "1.22.0", declare=True, beside=("onnxruntime",))]


def edited(tool, text, *edits):
    manifest = Manifest(Path("pyproject.toml"), text.encode())
    tables = UvTables([manifest]) if tool == "uv" else PoetryTables(manifest, reads_standard=True)
    usage = Usage(lambda table: table.kind != "constraint" and table.name != "cpu", lambda table: False)
    tables.write(edits, scopes(MARKERS)[0], usage)
    return manifest.after.decode()


def test_a_second_change_does_not_split_a_line_again():
    once = edited("uv", '[project]\ndependencies = ["torch==2.6.0"]\n', TORCH)
    assert edited("uv", once, TORCH) == once
    twice = parsed(edited("uv", once, replace(TORCH, version="2.8.0+cu128")))
    assert twice["project"]["dependencies"] == [f"torch==2.6.0; {ELSEWHERE}", f"torch==2.8.0; {HERE}"]


def test_an_override_keeps_the_projects_own_pin_for_the_other_systems():
    kept_out = Edit("onnxruntime", None, declare=True, limits=">=1.7")
    settings = parsed(edited("uv", '[project]\ndependencies = ["onnxruntime==1.22.0"]\n', kept_out))["tool"]["uv"]
    assert settings["override-dependencies"] == [f"onnxruntime==1.22.0,>=1.7; {ELSEWHERE}"]


def test_lines_for_other_systems_and_unused_extras_stay():
    text = """[project]
dependencies = ["onnxruntime; sys_platform == 'darwin'", "onnxruntime; sys_platform == 'linux' or os_name == 'nt'"]
optional-dependencies.cpu = ["onnxruntime"]
"""
    project = parsed(edited("uv", text, *SWAP))["project"]
    assert project["optional-dependencies"] == {"cpu": ["onnxruntime"]}
    assert project["dependencies"] == [
        "onnxruntime; sys_platform == 'darwin'",
        f"onnxruntime; (sys_platform == 'linux' or os_name == 'nt') and ({ELSEWHERE})",
        f"onnxruntime-gpu==1.22.0; {HERE}",
    ]


@pytest.mark.parametrize(
    "settings",
    [
        "",
        "[tool.uv]\npackage = false\n\n# about ruff\n[tool.ruff]\nfix = true\n",
        '[tool.uv]\nindex = [{ name = "pytorch-cu128", url = "https://example.org/simple" }]\n',
        '[tool.uv.sources]\nlib = { path = "lib" }\n[tool.ruff]\nfix = true\n[[tool.uv.index]]\nurl = "https://example.org"',
        "[tool]\nuv = { package = false }\n",
        '[tool.uv]\nsources.lib = { path = "lib" }\npackage = false\n',
        '[tool.uv.sources.torch]\nindex = "cpu"\n[tool.uv.sources.lib]\npath = "lib"\n',
        '[[tool.uv.sources.torch]]\nindex = "cpu"\n[tool.ruff]\nfix = true\n',
    ],
)
def test_a_source_is_added_however_the_settings_are_written(settings):
    text = f'[project]\ndependencies = ["torch"]\n{settings}'
    after = edited("uv", text, TORCH, Edit("onnxruntime", None, declare=True))
    tools, old = parsed(after)["tool"], parsed(text).get("tool", {})
    index = tools["uv"]["index"][-1]
    assert (index["url"], index["explicit"]) == (CU128.url, True)
    assert [entry.get("name") for entry in tools["uv"]["index"]].count(index["name"]) == 1
    source = tools["uv"]["sources"]["torch"]
    assert (source[-1] if isinstance(source, list) else source) == {"index": index["name"], "marker": HERE}
    assert tools["uv"]["override-dependencies"] == [f"onnxruntime; {ELSEWHERE}"]
    assert tools.get("ruff") == old.get("ruff")
    assert tools["uv"]["sources"].get("lib") == old.get("uv", {}).get("sources", {}).get("lib")
    assert ("# about ruff\n[tool.ruff]" in after) == ("# about" in text)


def test_poetrys_optional_package_passes_its_extras_to_its_successor():
    text = """[tool.poetry.dependencies]
python = "^3.10"
ONNXRuntime = { version = "^1.20", optional = true }  # runs the model

# for servers
[tool.poetry.extras]
serve = ["onnxruntime"]
"""
    after = edited("poetry", text, *SWAP)
    poetry = parsed(after)["tool"]["poetry"]
    assert poetry["extras"] == {"serve": ["onnxruntime", "onnxruntime-gpu"]}
    assert poetry["dependencies"]["onnxruntime-gpu"] == {"version": "1.22.0", "markers": HERE, "optional": True}
    assert "  # runs the model\n" in after
    assert "\n\n# for servers\n[tool.poetry.extras]" in after


def test_poetrys_constraints_for_other_systems_stay():
    mac = '{ version = "2.2.2", platform = "darwin" }'
    text = f'[tool.poetry.dependencies]\ntorch = [{mac}, {{ version = "^2.6", platform = "linux", source = "cpu" }}]\n'
    assert parsed(edited("poetry", text, TORCH))["tool"]["poetry"]["dependencies"]["torch"] == [
        {"version": "2.2.2", "platform": "darwin"},
        {"version": "^2.6", "platform": "linux", "source": "cpu", "markers": ELSEWHERE},
        {"version": "^2.6", "platform": "linux", "source": "pytorch-cu128", "markers": HERE},
    ]


@pytest.mark.parametrize(
    ("tool", "expected"),
    [
        ("requirements", [f"--extra-index-url {CU128.url}", f"torch==2.7.1+cu128; {HERE}"]),
        ("pdm", [f'"torch==2.7.1+cu128; {HERE}",', "[[tool.pdm.source]]", f'url = "{CU128.url}"']),
        (
            "pipenv",
            ["[[source]]", f'torch = {{ version = "==2.7.1+cu128", index = "{CU128.name}", markers = "{HERE}" }}'],
        ),
        (
            "pixi",
            ["[target.linux-64.pypi-dependencies]", f'torch = {{ version = "==2.7.1+cu128", index = "{CU128.url}" }}'],
        ),
    ],
)
def test_other_tools_get_lines_in_their_own_notation(tool, expected):
    releases = {"torch": "2.7.1+cu128", "nvidia-cudnn-cu12": "9.7.1.26", "sympy": "1.14.0"}
    wheels = tuple(Wheel(name, version, "https://me:pw@mirror/x.whl", "x.whl") for name, version in releases.items())
    lines = list(lines_to_add(Repaired(Plan(Environment("python", markers=MARKERS), wheels)), Owner(tool, "", "file")))
    assert [line for line in lines if line in expected] == expected
    assert not any(word in line for line in lines for word in ("mirror", "nvidia", "sympy"))


@linux_only("TensorFlow's extra")
def test_the_lines_for_a_requirements_file_keep_the_repair(computer, index, wheels):
    index.add(wheels.tensorflow())
    listed = computer.write(computer.home / "project/requirements.txt", "tensorflow==2.19.1\n")
    environment = computer.environment(wheels.tensorflow())
    fixed = computer.on(environment, "fix", "--yes").json
    assert listed.read_text() == "tensorflow==2.19.1\n"
    assert fixed["project_lines"] == [f"tensorflow[and-cuda]==2.19.1; {HERE}"]
    listed.write_text(fixed["project_lines"][0])
    words = [uv.find_uv_bin(), "pip", "install", "--exact", "-r", listed, "--python", environment.python]
    subprocess.run([*words, "--default-index", index.url], env=computer.environ, check=True)
    assert computer.on(environment, "check").codes() == []
