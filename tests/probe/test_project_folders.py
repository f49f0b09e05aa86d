"""Which of a folder's files is read, files as people save them, and broken ones."""

import copy

import pytest
import tomlkit
import yaml

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.probe.project_files.documents import LARGEST_FILE
from tests.probe.test_environment_files import WRITTEN
from tests.probe.test_pyproject_files import BY_HARDWARE, LOCKED, POETRY, STANDARD, UV_LOCK
from tests.support.project_files import PROJECT, read, refusal, said, wanted

FILES = {
    "requirements.txt": "listed",
    "pyproject.toml": PROJECT + 'dependencies = ["declared"]',
    "environment.yaml": "dependencies: [solved]",
}
SAMPLES = [
    ("pyproject.toml", STANDARD),
    ("pyproject.toml", POETRY),
    ("pyproject.toml", BY_HARDWARE),
    ("pyproject.toml", LOCKED),
    ("uv.lock", UV_LOCK),
    ("environment.yml", WRITTEN),
]
sampled = pytest.mark.parametrize(("name", "text"), SAMPLES, ids=["standard", "poetry", "uv", "git", "lock", "conda"])


@pytest.mark.parametrize(
    ("changes", "name", "packages"),
    [
        ({}, "requirements.txt", ["listed"]),
        ({"uv.lock": "version = 1"}, "pyproject.toml", ["declared"]),
        ({"requirements.txt": None}, "pyproject.toml", ["declared"]),
        ({"requirements.txt": None, "pyproject.toml": "[tool.ruff]"}, "environment.yaml", ["solved"]),
        ({"environment.yaml": "dependencies: [a, pip: [-r requirements.txt]]"}, "environment.yaml", ["a", "listed"]),
    ],
)
def test_a_folders_files_count_in_the_stated_order(tmp_path, changes, name, packages):
    project = read(tmp_path, {file: text for file, text in (FILES | changes).items() if text})
    assert wanted(project) == packages
    assert str(project.explanations[0]) == f"The project is read from {tmp_path / name}."


def test_the_files_that_were_passed_over_are_named(tmp_path):
    assert "pyproject.toml, environment.yaml instead" in said(read(tmp_path, FILES).explanations)


def test_a_folder_without_a_known_file_names_the_likely_ones(tmp_path):
    assert "requirements-gpu.txt" in refusal(tmp_path, {"requirements-gpu.txt": "torch", "README.md": ""})


def test_a_local_package_in_a_requirements_file_is_editable_and_brings_its_needs(tmp_path):
    project = read(tmp_path, {**FILES, "requirements.txt": "-e .", "app.py": ""})
    assert wanted(project) == ["declared"]
    assert project.editable == (str(tmp_path),)


def test_a_name_that_no_index_allows_is_not_passed_to_the_resolver(tmp_path):
    text = '[tool.poetry]\nname = "My App"\ndependencies = {torch = "*"}'
    assert read(tmp_path, {"pyproject.toml": text}).excluded == ()


def test_a_requirements_file_has_no_extras(tmp_path):
    assert "has no extras" in refusal(tmp_path, {"requirements.txt": "torch"}, extras=["gpu"])


@sampled
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-16-le"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("  ", "\t").encode(),
        lambda text: text.replace("  ", "\xa0 ").encode(),
        lambda text: (text + "# 依赖，不要改\n").encode("gbk"),  # noqa: RUF001
    ],
    ids=["bom", "powershell", "utf-16-bare", "cr", "tabs", "pasted", "gbk"],
)
def test_a_file_as_people_save_it_gives_the_same_project(tmp_path, name, text, saved):
    clean = read(tmp_path, {name: text.encode(), "more.txt": "timm"}, name)
    assert read(tmp_path, {name: saved(text)}, name) == clean


@pytest.mark.parametrize(
    ("name", "text", "line", "cause"),
    [
        ("pyproject.toml", PROJECT + 'dependencies = ["a"\n"b"]', 5, "Unclosed array"),
        ("pyproject.toml", PROJECT + "<<<<<<< HEAD\n", 4, "merge conflict"),
        (
            "pyproject.toml",
            PROJECT + 'description = "torch=2"\ndependencies = [\n"a",\n"torch=2"]',
            7,
            "“torch=2” is not",
        ),
        (
            "pyproject.toml",
            "# dependencies = 1\n" + PROJECT + 'dependencies = "a"',
            5,
            "“project.dependencies” must be",
        ),
        ("pyproject.toml", PROJECT + 'requires-python = "3.10"', 4, "not a version constraint"),
        ("pyproject.toml", POETRY.replace('"~2.5"', '"newest"'), 7, "“newest” is not a version constraint"),
        ("pyproject.toml", POETRY.replace('source = "company"', 'source = "firm"'), 12, "no index “firm”"),
        ("pyproject.toml", STANDARD.replace('["pytest"]', '[{include-group = "dev"}]'), 12, "includes itself"),
        ("pyproject.toml", PROJECT + 'dependencies = ["a @ file://[x"]', 4, "is not a requirement"),
        ("uv.lock", UV_LOCK.replace('version = "6.1.0"', "version = 6"), 22, "must be text"),
        ("environment.yml", "dependencies:\n  - a\n - b", 3, "can't be read"),
        ("environment.yml", "dependencies:\n  - 'a\n  - b\n", 2, "can't be read"),
        ("environment.yml", "dependencies:\n  - a\n  - pip:\n    - b=1", 4, "two equals signs"),
        ("environment.yml", "dependencies:\n  - a\n  - pip\n    - b", 3, "not a conda package"),
        ("environment.yml", "dependencies:\n  - a\n  - b>=", 3, "not a conda package"),
        ("environment.yml", "dependencies: [a]\ndependencies: [b]", 2, "only once"),
    ],
)
def test_a_broken_file_gets_the_line_and_the_cause(tmp_path, name, text, line, cause):
    said = refusal(tmp_path, {name: text}, name)
    assert said.startswith(f"Line {line} of /{name}")
    assert cause in said


def with_each_value_replaced(data, wrong):
    """Yield copies of the data, each with the wrong value in one place."""
    keys = data if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        for value in (wrong, *with_each_value_replaced(data[key], wrong)):
            changed = copy.copy(data)
            changed[key] = value
            yield changed


@sampled
@pytest.mark.parametrize("wrong", [7, "[: ?", [[1]], {"x": {"y": True}}], ids=repr)
def test_a_wrong_value_anywhere_gives_a_message_or_is_harmless(tmp_path, name, text, wrong):
    is_yaml = name.endswith(".yml")
    refused = 0
    for data in with_each_value_replaced(yaml.safe_load(text) if is_yaml else tomlkit.parse(text).unwrap(), wrong):
        try:
            read(tmp_path, {name: (yaml.dump if is_yaml else tomlkit.dumps)(data), "more.txt": "timm"}, name)
        except BadInput as error:
            refused += name in str(error.text)
    assert refused


def test_files_that_are_too_large_or_multiply_themselves_are_refused(tmp_path):
    levels = "".join(f"l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 15))
    assert "aliases" in refusal(tmp_path, {"environment.yml": f"l0: &l0 [a]\n{levels}dependencies: *l14"})
    assert "aliases" in refusal(tmp_path, {"environment.yml": "dependencies: &own [*own]"})
    assert "too deeply" in refusal(tmp_path, {"environment.yml": "dependencies:\n" + "- " * 2000})
    assert "too deeply" in refusal(tmp_path, {"pyproject.toml": "dependencies = " + "[" * 2000})
    chain = "".join(f'g{n} = [{{include-group = "g{n + 1}"}}]\n' for n in range(2000))
    assert "20 deep" in refusal(tmp_path, {"pyproject.toml": f"[dependency-groups]\n{chain}"}, "pyproject.toml")
    chain = "".join(f'e{n} = ["app[e{n + 1}]"]\n' for n in range(2000))
    files = {"pyproject.toml": f"{PROJECT}[project.optional-dependencies]\n{chain}"}
    assert "more than 300" in refusal(tmp_path, files, extras=["e0"])
    assert "500 kB at most" in refusal(tmp_path, {"pyproject.toml": "#" * (LARGEST_FILE + 1)}, "pyproject.toml")
