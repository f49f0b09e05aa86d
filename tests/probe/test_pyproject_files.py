"""pyproject.toml in the standard's, uv's and Poetry's forms, and the locks beside it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from gpuenv_gui.probe.project_files.markers import negated
from gpuenv_gui.probe.project_files.reading import optional_parts
from gpuenv_gui.probe.project_files.version_ranges import from_poetry
from tests.support.project_files import BUILT, PROJECT, machine, read, refusal, said, wanted

STANDARD = (
    PROJECT
    + """requires-python = ">=3.10"
dependencies = ["torch>=2.4", "Py_YAML", "pywin32; sys_platform == 'win32'"]
[project.optional-dependencies]
Web_UI = ["gradio"]
audio = ["librosa"]
all = ["app[web-ui]", "app[audio]; python_version < '3.12'", "app[all]"]
[dependency-groups]
dev = ["ruff", {include-group = "test"}]
test = ["pytest"]
docs = ["sphinx"]
"""
)
BY_HARDWARE = (
    PROJECT
    + """dependencies = ["numpy"]
[project.optional-dependencies]
cpu = ["torch==2.7.1"]
cu118 = ["torch==2.7.1", "old"]
cu128 = ["torch==2.7.1", "new"]
[tool.uv]
conflicts = [[{extra = "cpu"}, {extra = "cu118"}, {extra = "cu128"}]]
[tool.uv.sources]
torch = [{index = "cpu", extra = "cpu"}, {index = "cu118", extra = "cu118"}, {index = "cu128", extra = "cu128"}]
"""
    + "".join(
        f'[[tool.uv.index]]\nname = "{name}"\nurl = "https://download.pytorch.org/whl/{name}"\nexplicit = true\n'
        for name in ("cpu", "cu118", "cu128")
    )
)
POETRY = """
[tool.poetry]
name = "app"
package-mode = false
[tool.poetry.dependencies]
python = "^3.10"
torch = {version = "~2.5", source = "pytorch"}
numpy = [{version = "^1.24", python = "<3.12"}, {version = "^2.0", python = ">=3.12"}]
uvicorn = {version = "*", extras = ["standard"]}
colorama = {version = "0.4.6", platform = "win32"}
gradio = {version = ">= 4, < 5", optional = true}
ours = {version = "1.*", source = "company"}
[tool.poetry.extras]
ui = ["gradio"]
[tool.poetry.group.dev.dependencies]
pytest = "^0.3.1"
[tool.poetry.group.docs]
optional = true
dependencies = {sphinx = "*"}
[[tool.poetry.source]]
name = "pytorch"
url = "https://download.pytorch.org/whl/cu121"
priority = "explicit"
[[tool.poetry.source]]
name = "company"
url = "https://packages.example/simple"
priority = "explicit"
"""
UV_LOCK = """
version = 1
requires-python = ">=3.10"
[[package]]
name = "app"
version = "1"
source = { virtual = "." }
dependencies = [
    { name = "numpy", version = "2.2.6", source = { registry = "https://pypi.org/simple" }, marker = "python_full_version < '3.11'" },
    { name = "numpy", version = "2.3.1", source = { registry = "https://pypi.org/simple" }, marker = "python_full_version >= '3.11'" },
    { name = "clip" },
]
[package.optional-dependencies]
ui = [{ name = "gradio" }]
[[package]]
name = "clip"
version = "1.0"
source = { git = "https://git.example/clip.git?branch=main#0123abcd" }
dependencies = [{ name = "ftfy" }]
[[package]]
name = "ftfy"
version = "6.1.0"
source = { registry = "https://pypi.org/simple" }
[[package]]
name = "gradio"
version = "4.0.0"
source = { registry = "https://pypi.org/simple" }
[[package]]
name = "numpy"
version = "2.2.6"
source = { registry = "https://pypi.org/simple" }
[[package]]
name = "numpy"
version = "2.3.1"
source = { registry = "https://pypi.org/simple" }
"""  # noqa: E501
LOCKED = (
    PROJECT
    + """dependencies = ["numpy", "clip"]
requires-python = ">=3.10"
optional-dependencies = {ui = ["gradio"]}
[tool.uv.sources]
clip = {git = "https://me:s3cret@git.example/clip.git", branch = "main"}
"""
)


def test_a_standard_project_gives_its_dependencies_and_offers_the_rest(tmp_path):
    project = read(tmp_path, {"pyproject.toml": STANDARD})
    assert wanted(project) == ["py-yaml", "torch>=2.4"]
    assert project.python == ">=3.10"
    assert project.editable == ()
    assert "--extra web-ui" in said(project.explanations)
    assert optional_parts(tmp_path) == (("web-ui", "audio", "all"), ("dev", "test", "docs"))


def test_extras_that_name_the_project_are_followed_with_their_markers(tmp_path):
    project = read(tmp_path, {"pyproject.toml": STANDARD}, extras=["ALL"])
    assert wanted(project, "3.11.7") == ["gradio", "librosa", "py-yaml", "torch>=2.4"]
    assert wanted(project, "3.12.1") == ["gradio", "py-yaml", "torch>=2.4"]
    assert project.excluded == ("app",)


@pytest.mark.parametrize(
    ("tool", "groups", "added"),
    [
        ("", ["dev,docs"], {"ruff", "pytest", "sphinx"}),
        ("[tool.uv]", [], {"ruff", "pytest"}),
        ("[tool.uv]\ndefault-groups = []", [], set()),
        ("[tool.uv]\ndefault-groups = ['docs']", ["test"], {"sphinx", "pytest"}),
        ("[tool.uv]\ndefault-groups = 'all'\ndev-dependencies = ['mypy']", [], {"ruff", "pytest", "sphinx", "mypy"}),
    ],
)
def test_groups_are_those_asked_for_and_the_tools_default_ones(tmp_path, tool, groups, added):
    project = read(tmp_path, {"pyproject.toml": STANDARD + tool}, groups=groups)
    assert set(wanted(project)) == {"py-yaml", "torch>=2.4", *added}


def test_an_unknown_extra_is_refused_with_the_real_ones(tmp_path):
    text = refusal(tmp_path, {"pyproject.toml": STANDARD}, extras=["docs"])
    assert "does not offer --extra docs" in text
    assert "--group docs" in text


@pytest.mark.parametrize(
    ("gpu", "driver", "variant", "package"),
    [
        ("RTX 5090", "580.65", "cu128", "new"),
        ("RTX 3060", "520.61", "cu118", "old"),
        ("RTX 2080", "470.82", "cu118", "old"),
    ],
)
def test_the_cuda_extra_that_fits_the_computer_is_taken(tmp_path, gpu, driver, variant, package):
    project = read(tmp_path, {"pyproject.toml": BY_HARDWARE}, on=machine(gpu, driver))
    assert wanted(project) == sorted([package, "numpy", "torch==2.7.1"])
    assert project.variant == variant
    assert project.package_indexes == ()
    assert f"uv sync --extra {variant}" in said(project.explanations)


def test_the_users_own_choice_of_hardware_holds_and_a_conflict_is_refused(tmp_path):
    assert wanted(read(tmp_path, {"pyproject.toml": BY_HARDWARE}, extras=["cpu"])) == ["numpy", "torch==2.7.1"]
    assert "together: --extra cpu --extra cu128" in refusal(tmp_path, {}, extras=["cu128", "cpu"])


def test_a_gpu_extra_is_taken_only_if_it_names_a_framework(tmp_path):
    text = PROJECT + 'dependencies = ["pillow"]\n[project.optional-dependencies]\ngpu = ["{}"]\n'
    assert wanted(read(tmp_path, {"pyproject.toml": text.format("onnxruntime-gpu")})) == ["onnxruntime-gpu", "pillow"]
    assert wanted(read(tmp_path, {"pyproject.toml": text.format("flash-attn")})) == ["pillow"]


def test_uvs_settings_are_taken_over(tmp_path):
    text = """dependencies = ["ours", "numpy<2", "attn", "unwanted"]
    [tool.uv]
    override-dependencies = ["numpy==2.1"]
    constraint-dependencies = ["scipy<1.14"]
    exclude-dependencies = ["unwanted"]
    index = [
        {name = "company", url = "https://packages.example/simple", explicit = true},
        {url = "https://mirror.example/simple", default = true},
        {url = "https://download.pytorch.org/whl/cu126"},
    ]
    [tool.uv.sources]
    ours = {index = "company"}
    attn = {url = "https://files.example/attn-1-cp311-cp311-linux_x86_64.whl", marker = "python_version == '3.11'"}
    """
    project = read(tmp_path, {"pyproject.toml": PROJECT + text})
    assert wanted(project, "3.12.1") == ["attn", "numpy==2.1", "ours"]
    assert wanted(project)[0].endswith("https://files.example/attn-1-cp311-cp311-linux_x86_64.whl")
    assert len(wanted(project)) == 3
    assert project.overrides == ("numpy==2.1",)
    assert [(line.requirement, line.number) for line in project.constraints] == [("scipy<1.14", 7)]
    assert project.package_indexes == (("ours", "https://packages.example/simple"),)
    assert (project.index_url, project.extra_urls, project.variant) == ("https://mirror.example/simple", (), "cu126")


def test_pypi_among_the_indexes_stands_for_the_users_own(tmp_path):
    index = '[tool.uv]\nindex = [{name = "pypi", url = "https://pypi.org/simple"}]\nsources.numpy.index = "pypi"'
    project = read(tmp_path, {"pyproject.toml": PROJECT + 'dependencies = ["numpy"]\n' + index})
    assert (project.index_url, project.extra_urls, project.package_indexes) == (None, (), ())


def test_workspace_members_and_local_packages_are_editable_and_bring_their_needs(tmp_path):
    files = {
        "pyproject.toml": PROJECT
        + 'dependencies = ["core[fast]", "old"]\n[tool.uv.workspace]\nmembers = ["packages/*"]\n'
        + '[tool.uv.sources]\ncore = {workspace = true}\nold = {path = "vendor/old"}\n',
        "packages/core/pyproject.toml": '[project]\nname = "core"\nrequires-python = "<3.13"\ndependencies = ["jax"]\n'
        + 'optional-dependencies = {fast = ["numba"]}\n'
        + BUILT,
        "packages/cli/pyproject.toml": '[project]\nname = "cli"\ndependencies = ["core"]\n' + BUILT,
        "vendor/old/setup.py": "import sys\nsys.exit(open('ran', 'w'))\nNEEDS = ['six']\nsetup(install_requires=NEEDS)",
        "packages/core/core.py": "",
        "packages/cli/cli.py": "",
    }
    project = read(tmp_path, files)
    assert wanted(project) == ["jax", "numba", "six"]
    assert project.editable == (str(tmp_path / "packages/core"), str(tmp_path / "vendor/old"))
    assert project.python == "<3.13"
    member = read(tmp_path, {}, "packages/cli")
    assert wanted(member) == ["jax"]
    assert member.editable == (str(tmp_path / "packages/cli"), str(tmp_path / "packages/core"))


def test_a_local_package_that_is_not_there_is_never_taken_from_the_index(tmp_path):
    text = PROJECT + 'dependencies = ["ours"]\n[tool.uv.sources]\nours = {path = "ours"}\n'
    assert "Line 6 of /pyproject.toml" in refusal(tmp_path, {"pyproject.toml": text})
    (tmp_path / "ours").mkdir()
    assert "git submodule" in refusal(tmp_path, {})


def test_the_project_is_editable_only_with_code_to_install(tmp_path):
    assert read(tmp_path, {"pyproject.toml": STANDARD + BUILT}).editable == ()
    assert read(tmp_path, {"src/app/__init__.py": ""}).editable == (str(tmp_path),)
    assert read(tmp_path, {"pyproject.toml": STANDARD + BUILT + "[tool.uv]\npackage = false"}).editable == ()


def test_dynamic_dependencies_come_from_their_files_and_never_from_code(tmp_path):
    dynamic = PROJECT + 'dynamic = ["dependencies", "optional-dependencies"]\n'
    listed = '[tool.setuptools.dynamic]\ndependencies.file = ["needs/a.txt"]\noptional-dependencies.ui.file = "ui.txt"'
    files = {"pyproject.toml": dynamic + listed, "needs/a.txt": "torch  # any\n", "ui.txt": "gradio"}
    assert wanted(read(tmp_path, files, extras=["ui"])) == ["gradio", "torch"]
    files = {"pyproject.toml": dynamic, "setup.py": "needs = ['a']\nneeds += more()\nsetup(install_requires=needs)"}
    assert "known only to the project's own code" in refusal(tmp_path, files)


def test_poetrys_own_format(tmp_path):
    project = read(tmp_path, {"pyproject.toml": POETRY})
    common = ["ours==1.*", "pytest<0.4,>=0.3.1", "torch<2.6,>=2.5", "uvicorn[standard]"]
    assert wanted(project, "3.11.7") == ["numpy<2,>=1.24", *common]
    assert wanted(project, "3.12.1") == ["numpy<3,>=2.0", *common]
    assert (project.python, project.variant) == (">=3.10,<4", "cu121")
    assert project.package_indexes == (("ours", "https://packages.example/simple"),)
    more = read(tmp_path, {}, extras=["ui"], groups=["docs"], on=machine(system="windows"))
    assert set(wanted(more, system="windows")) - set(wanted(project)) == {"colorama==0.4.6", "gradio<5,>=4", "sphinx"}
    assert "poetry sync --extras ui --with docs" in said(more.explanations)


def test_poetrys_table_beside_the_standards_only_adds_sources(tmp_path):
    text = """dependencies = ["numpy (>=1.26,<3)"]
    optional-dependencies = {cpu = ["torch"], cuda = ["torch (>=2.4)"]}
    [tool.poetry.dependencies]
    unlisted = "*"
    torch = [{source = "cpu", markers = "extra == 'cpu'"}, {source = "cuda", markers = "extra == 'cuda'"}]
    [tool.poetry]
    source = [
        {name = "cpu", url = "https://download.pytorch.org/whl/cpu", priority = "explicit"},
        {name = "cuda", url = "https://download.pytorch.org/whl/cu126", priority = "explicit"},
    ]
    """
    project = read(tmp_path, {"pyproject.toml": PROJECT + text})
    assert wanted(project) == ["numpy<3,>=1.26", "torch>=2.4"]
    assert project.variant == "cu126"


@pytest.mark.parametrize(
    ("constraint", "allowed", "forbidden"),
    [
        ("^1.2.3", "1.2.3 1.9", "1.2.2 2.0"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0.0", "0.0.9", "0.1"),
        ("^0", "0.9", "1.0"),
        ("~1.2.3", "1.2.9", "1.3"),
        ("~1", "1.9", "2.0"),
        ("~=1.2", "1.9", "2.0"),
        ("1.2", "1.2.0", "1.2.1"),
        ("=1.2.x", "1.2.7", "1.3"),
        ("^2.1.0+cu118", "2.2", "3"),
        (">=1.2 <1.5 !=1.3.*", "1.2 1.4", "1.3.1 1.5"),
        ("^1.5 || ^2.0", "1.5 2.9", "1.4 3.0"),
        ("3.9.* || 3.11.*", "3.9.1 3.11.4", "3.8 3.10.2 3.12"),
        (">=3.9,<3.9.7 || >3.9.7,<4.0", "3.9.6 3.12", "3.9.7 4.0"),
        ("1.13.1 || 2.0.1", "2.0.1", "2.0.0 2.1"),
    ],
)
def test_poetrys_constraints(constraint, allowed, forbidden):
    specifier = SpecifierSet(from_poetry(constraint))
    assert list(specifier.filter([*allowed.split(), *forbidden.split()])) == allowed.split()


_VERSIONS = [f"{major}.{minor}{patch}" for major in (1, 2, 3) for minor in (0, 1, 3) for patch in ("", ".2")]
_RANGES = st.builds(
    "{}{}".format, st.sampled_from(["^", "~", "~=", "", "<", ">", ">=", "<="]), st.sampled_from(_VERSIONS)
)


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(_RANGES, min_size=2, max_size=3))
def test_joined_alternatives_allow_nothing_that_none_of_them_does(ranges):
    versions = [*_VERSIONS, "0.5", "1.0.1", "1.1.3", "1.2", "2.2.1", "2.3.2.1", "3.9", "4.0"]
    separately = {version for limits in ranges for version in SpecifierSet(from_poetry(limits)).filter(versions)}
    joined = set(SpecifierSet(from_poetry(" || ".join(ranges))).filter(versions))
    assert joined
    assert joined <= separately


@pytest.mark.parametrize("python", ["3.9", "3.11", "3.12"])
@pytest.mark.parametrize("system", ["linux", "win32"])
def test_a_negated_marker_holds_just_where_the_marker_does_not(python, system):
    marker = "python_version < '3.10' or (sys_platform in 'linux or x' or os_name == '') and python_version != '3.12'"
    facts = {"python_version": python, "sys_platform": system}
    assert Marker(negated(marker)).evaluate(facts) != Marker(marker).evaluate(facts)


@pytest.mark.parametrize("named", ["", "pyproject.toml", "uv.lock"])
def test_uvs_lock_gives_versions_and_what_a_git_package_needs(tmp_path, named):
    project = read(tmp_path, {"pyproject.toml": LOCKED, "uv.lock": UV_LOCK, ".python-version": "3.10\n"}, named)
    assert wanted(project) == ["ftfy", "numpy"]
    assert set(project.preferred_for("3.10")) == {"ftfy==6.1.0", "gradio==4.0.0", "numpy==2.2.6"}
    assert set(project.preferred_for("3.12")) == {"ftfy==6.1.0", "gradio==4.0.0", "numpy==2.3.1"}
    assert "clip @ git+https://git.example/clip.git@0123abcd" in said(project.notes)
    assert "s3cret" not in str(project)
    assert project.excluded == ("app", "clip")
    assert project.python_version == "3.10"


def test_uvs_lock_serves_alone(tmp_path):
    project = read(tmp_path, {"uv.lock": UV_LOCK}, extras=["ui"])
    assert wanted(project) == ["ftfy", "gradio", "numpy"]
    assert "gradio==4.0.0" in project.preferred
    assert project.python == ">=3.10"


def test_poetrys_lock_gives_versions_and_what_a_git_package_needs(tmp_path):
    lock = """
    [[package]]
    name = "clip"
    version = "1.0"
    dependencies = {ftfy = ">=6", tk = {version = "*", optional = true, markers = 'extra == "ui"'}}
    source = {type = "git", url = "https://git.example/clip.git", reference = "HEAD", resolved_reference = "0123abcd"}
    [[package]]
    name = "ftfy"
    version = "6.1.0"
    [metadata]
    lock-version = "2.0"
    """
    text = '[tool.poetry.dependencies]\nclip = {git = "https://git.example/clip.git"}'
    project = read(tmp_path, {"pyproject.toml": text, "poetry.lock": lock}, "poetry.lock")
    assert [line.partition(">")[0] for line in wanted(project)] == ["ftfy"]
    assert project.preferred == ("ftfy==6.1.0",)
    assert "clip @ git+https://git.example/clip.git@0123abcd" in said(project.notes)
