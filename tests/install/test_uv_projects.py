"""A repair changes a uv project so that the real uv keeps it. The packages are miniatures on a loopback index."""

import codecs
import json

import pytest

from tests.support.index import serving
from tests.support.locked_projects import ELSEWHERE, HERE, PYTHON, UvProject, pyproject, tagged
from tests.support.miniatures import BUILT_FOR_NUMPY_1
from tests.support.platforms import linux_only
from tests.support.setups import cpu_torch, source_archive

pytestmark = linux_only("the miniatures of ONNX Runtime and of TensorFlow's extra are Linux's")
LINUX = "py3-none-manylinux_2_17_x86_64"
PYTORCH = "https://download.pytorch.org/whl"
RTX_5090 = {"gpus": [("NVIDIA GeForce RTX 5090", "12.0", 32607)], "driver": "570.86.16", "cuda": 12080}
SPLIT = [f"tensorflow==2.19.1; {ELSEWHERE}", f"tensorflow[and-cuda]==2.19.1; {HERE}"]


@pytest.fixture
def served(computer, index, wheels, miniatures):
    """NVIDIA's wheels and the GPU build of ONNX Runtime exist for Linux alone."""
    index.wheels.clear()
    for wheel in (*miniatures.cuda_12(), miniatures.onnxruntime()):
        index.add(*tagged(wheel, LINUX))
    index.add(wheels.tensorflow(), miniatures.onnxruntime(gpu=False), miniatures.plain("other", "1.0"))
    index.add(miniatures.plain("rembg", "2.0", "onnxruntime>=1.20"))
    computer.environ["UV_DEFAULT_INDEX"] = index.url
    return index


@pytest.fixture
def project(computer, served):
    return lambda text, *options: UvProject(computer, text).sync(*options)


def test_an_extra_is_added_for_this_system_and_nothing_else_moves(project, served, miniatures):
    thesis = project(pyproject("tensorflow==2.19.1", "other"))
    served.add(miniatures.plain("other", "2.0"))
    on_a_mac, before = thesis.on_a_mac(), (thesis.files(), thesis.environment.contents())
    thesis.fix()
    assert thesis.settings["project"]["dependencies"] == [*SPLIT, "other"]
    assert ("other", "1.0") in thesis.locked
    assert thesis.on_a_mac() == on_a_mac
    assert thesis.gpuenv("fix", "--yes").json["steps"] == []
    assert thesis.gpuenv("undo", "--yes").code == 0
    assert (thesis.files(), thesis.environment.contents()) == before


def test_comments_line_ends_and_the_byte_order_mark_stay(project):
    lines = [
        "# 论文",
        "[project]\nname = 'thesis'",
        "version  =  '1.0'  # odd",
        f"requires-python = '>={PYTHON}'",
        "dependencies = [",
        "  # the model",
        "  'TensorFlow >= 2.19',  # keep",
        "  'other',",
        "]",
        "",
        "[tool.ruff]  # last",
    ]
    thesis = project(codecs.BOM_UTF8 + "\r\n".join(lines).encode())
    thesis.lock.write_bytes(thesis.lock.read_bytes().replace(b"\n", b"\r\n"))
    thesis.fix()
    here, elsewhere = (marker.replace("'", '"') for marker in (HERE, ELSEWHERE))
    lines[6:7] = [f"  'TensorFlow >= 2.19; {elsewhere}',  # keep", f"  'TensorFlow[and-cuda]>= 2.19; {here}',"]
    assert thesis.manifest.read_bytes() == codecs.BOM_UTF8 + "\r\n".join(lines).encode()
    assert thesis.lock.read_bytes().count(b"\n") == thesis.lock.read_bytes().count(b"\r\n")


@pytest.mark.parametrize(
    ("table", "keys", "options"),
    [
        ("[project.optional-dependencies]\nml", ("project", "optional-dependencies", "ml"), ("--extra", "ml")),
        ("[dependency-groups]\ntrain", ("dependency-groups", "train"), ("--group", "train")),
        ("[tool.uv]\ndev-dependencies", ("tool", "uv", "dev-dependencies"), ()),
    ],
)
def test_the_change_is_made_in_the_table_where_the_package_stands(project, table, keys, options):
    thesis = project(pyproject("other", more=f'{table} = ["tensorflow==2.19.1"]\n'), *options)
    thesis.fix(synced_with=options)
    found = thesis.settings
    assert found["project"]["dependencies"] == ["other"]
    for key in keys:
        found = found[key]
    assert found == SPLIT


def test_a_workspace_member_is_changed(computer, served):
    more = '[tool.uv.workspace]\nmembers = ["parts/*"]\n[tool.uv.sources]\nmodel = { workspace = true }\n'
    thesis = UvProject(computer, pyproject("model", more=more))
    text = pyproject("tensorflow==2.19.1", name="model", more="[tool.uv]\npackage = false\n")
    member = computer.write(thesis.folder / "parts/model/pyproject.toml", text)
    thesis.sync().fix()
    assert thesis.settings["project"]["dependencies"] == ["model"]
    assert SPLIT[1] in member.read_text()


@pytest.mark.parametrize("dependency", ["onnxruntime>=1.20", "rembg"])
def test_a_distribution_is_swapped_on_this_system_alone(project, dependency):
    thesis = project(pyproject(dependency))
    on_a_mac = thesis.on_a_mac()
    thesis.fix()
    assert not (thesis.environment.site / "onnxruntime-1.22.0.dist-info").exists()
    assert any(line.startswith("onnxruntime-gpu") for line in thesis.settings["project"]["dependencies"])
    overrides = thesis.settings.get("tool", {}).get("uv", {}).get("override-dependencies")
    assert overrides == ([f"onnxruntime>=1.20; {ELSEWHERE}"] if dependency == "rembg" else None)
    assert thesis.on_a_mac() == on_a_mac


def test_colleagues_with_another_python_keep_what_has_wheels_for_them(project, served, miniatures):
    del served.wheels[f"onnxruntime_gpu-1.22.0-{LINUX}.whl"]
    tag = "cp" + PYTHON.replace(".", "")
    served.add(*tagged(miniatures.onnxruntime(), f"{tag}-{tag}-manylinux_2_17_x86_64"))
    thesis = project(pyproject("onnxruntime", python=">=3.9"))
    thesis.fix()
    assert thesis.settings["project"]["dependencies"][0] == f"onnxruntime; {ELSEWHERE} or python_version != '{PYTHON}'"


def test_env_only_says_what_it_costs_and_a_later_repair_changes_the_project_alone(project):
    thesis = project(pyproject("onnxruntime"))
    before = thesis.files()
    said = thesis.computer.gpuenv("fix", "--python", thesis.environment.python, "--yes", "--env-only").out
    assert "uv run --no-sync" in " ".join(said.split())
    assert thesis.files() == before
    assert thesis.gpuenv("check").codes() == ["sync-reverts"]
    assert [step["kind"] for step in thesis.fix().json["steps"]] == ["project", "project"]


def torch(wheels, version, cuda, architectures):
    files = {
        "torch/__init__.py": "",
        "torch/version.py": f"__version__ = '{version}'\ncuda: Optional[str] = '{cuda}'\n",
        "torch/lib/libtorch_cuda.so": wheels.library("libtorch_cuda.so"),
        "torch/lib/libtorch_python.so": wheels.library("libtorch_python.so", f'char list[] = "\\0{architectures}";'),
    }
    return wheels.wheel("torch", version, files, ["nvidia-cuda-runtime-cu12; sys_platform == 'linux'"])


def test_a_makers_build_gets_an_explicit_index_and_the_mirror_stays_private(computer, served, wheels):
    computer.play(**RTX_5090)
    served.add(torch(wheels, "2.7.1", "12.6", "sm_75 sm_86 sm_90"))
    thesis = UvProject(computer, pyproject("torch>=2.5")).sync()
    on_a_mac = thesis.on_a_mac()
    with serving(*tagged(torch(wheels, "2.7.1+cu128", "12.8", "sm_75 sm_90 sm_120"), LINUX)) as mirror:
        mirror.password = "s3cret"
        thesis.fix("--torch-mirror", mirror.root.replace("//", "//user:s3cret@"))
    settings = thesis.settings["tool"]["uv"]
    assert settings["index"] == [{"name": "pytorch-cu128", "url": f"{PYTORCH}/cu128", "explicit": True}]
    assert settings["sources"] == {"torch": {"index": "pytorch-cu128", "marker": HERE}}
    assert f"{PYTORCH}/cu128/torch-2.7.1%2Bcu128-{LINUX}.whl" in thesis.lock.read_text()
    for content in thesis.files().values():
        assert mirror.root.partition("//")[2].encode() not in content
        assert b"s3cret" not in content
    assert thesis.on_a_mac() == on_a_mac


def test_a_source_of_the_cpu_build_is_left_to_the_other_systems(computer, torch_index, wheels):
    computer.environ["UV_DEFAULT_INDEX"] = torch_index.url
    with serving(cpu_torch(wheels, "2.7.1")) as cpu:
        more = (
            f'[tool.uv.sources]\ntorch = {{ index = "cpu" }}\n[[tool.uv.index]]\nname = "cpu"\nurl = "{cpu.root}/cpu"\n'
        )
        thesis = UvProject(computer, pyproject("torch==2.7.1", more=f"{more}explicit = true\n")).sync()
        thesis.fix()
        assert thesis.settings["tool"]["uv"]["sources"] == {"torch": {"index": "cpu", "marker": ELSEWHERE}}
        assert thesis.on_a_mac() == {"torch==2.7.1+cpu"}


@pytest.mark.parametrize("limit", ["==2.6.0", ">=2.5"])
def test_a_pin_moves_only_if_it_has_to(computer, served, wheels, limit):
    computer.play(**RTX_5090)
    served.add(torch(wheels, "2.6.0", "12.4", "sm_75 sm_86 sm_90"))
    thesis = UvProject(computer, pyproject(f"torch{limit}")).sync()
    served.add(*(torch(wheels, version, "12.8", "sm_75 sm_90 sm_120") for version in ("2.8.0", "2.9.0")))
    thesis.fix("--use", "torch==2.8.0")
    assert thesis.settings["project"]["dependencies"] == ["torch==2.8.0" if limit == "==2.6.0" else "torch>=2.5"]
    assert {version for name, version in thesis.locked if name == "torch"} == {"2.8.0"}


def test_a_mac_keeps_its_release_if_the_new_one_has_no_wheel_for_it(computer, served, wheels):
    computer.play(**RTX_5090)
    served.add(torch(wheels, "2.6.0", "12.4", "sm_75 sm_86 sm_90"))
    thesis = UvProject(computer, pyproject("torch>=2.5")).sync()
    served.add(*tagged(torch(wheels, "2.8.0", "12.8", "sm_75 sm_90 sm_120"), LINUX))
    thesis.fix("--use", "torch==2.8.0")
    assert thesis.on_a_mac() == {"torch==2.6.0"}


def packaged(computer, miniatures, text, first=""):
    """Return a project that installs itself, with a build of its own that runs the statement `first`."""
    own = miniatures.plain("thesis", "1.0")
    thesis = UvProject(computer, f'{text}[build-system]\nrequires = []\nbuild-backend = "own"\nbackend-path = ["."]\n')
    backend = f"""{first}
import re, zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    lines = eval(re.search(r"(?s)dependencies = (.*?)..build-system", open("pyproject.toml").read())[1])
    with zipfile.ZipFile(folder + "/{own.name}", "w") as new, zipfile.ZipFile({str(own)!r}) as old:
        for name in old.namelist():
            more = "".join(f"Requires-Dist: {{line}}\\n" for line in lines if "METADATA" in name)
            new.writestr(name, old.read(name).decode() + more)
    return "{own.name}"
"""
    computer.write(thesis.folder / "own.py", backend)
    return thesis


def test_the_projects_own_package_does_not_hold_a_pin_in_place(computer, served, wheels, miniatures):
    served.add(
        wheels.tensorflow(BUILT_FOR_NUMPY_1), *(miniatures.plain("numpy", number) for number in ("1.26.4", "2.2.0"))
    )
    thesis = packaged(computer, miniatures, pyproject(f"tensorflow[and-cuda]=={BUILT_FOR_NUMPY_1}", "numpy>=2")).sync()
    fixed = thesis.gpuenv("fix", "--yes")
    assert (fixed.code, fixed.codes(), fixed.json["breaks"]) == (0, [], [])
    assert thesis.settings["project"]["dependencies"][1] == "numpy==1.26.4"
    assert thesis.sync("--locked").gpuenv("check").codes() == []


def test_no_code_runs_and_nothing_changes_in_a_dry_run(computer, served, miniatures):
    witness = computer.folder / "ran"
    record = f"open({str(witness)!r}, 'a').close()"
    served.add(source_archive(miniatures.plain("legacy", "0.6", "other"), record))
    text = pyproject("tensorflow==2.19.1", "legacy").replace('version = "1.0"', 'dynamic = ["version"]')
    thesis = packaged(computer, miniatures, text, record).sync()
    computer.write(thesis.environment.site / "found.pth", f"import os; {record}")
    witness.unlink()
    before = sorted(computer.home.rglob("*")), thesis.files()
    planned = thesis.gpuenv("fix", "--dry-run")
    assert [step["kind"] for step in planned.json["steps"]][-2:] == ["project", "project"]
    assert not witness.exists()
    assert (sorted(computer.home.rglob("*")), thesis.files()) == before
    assert thesis.gpuenv("fix", "--yes").code == 0
    lock = thesis.lock.read_bytes()
    thesis.tool("lock", "--refresh")
    assert thesis.lock.read_bytes() == lock


def test_a_lock_that_needs_a_build_is_refused_before_anything_changes(project, computer, served, miniatures):
    thesis = project(pyproject("tensorflow==2.19.1"))
    witness = computer.folder / "ran"
    served.add(source_archive(miniatures.plain("legacy", "0.6"), f"open({str(witness)!r}, 'a').close()"))
    thesis.manifest.write_text(pyproject("tensorflow==2.19.1", "legacy"))
    before = thesis.files(), thesis.environment.contents()
    refused = thesis.gpuenv("fix", "--yes")
    assert refused.code == 1
    assert "would run the build of legacy" in refused.out
    assert "--env-only" in refused.out
    assert not witness.exists()
    assert (thesis.files(), thesis.environment.contents()) == before


def test_the_users_own_mirror_does_not_enter_the_lock(project, computer, served):
    thesis = project(pyproject("tensorflow==2.19.1"))
    with serving(*served.wheels.values()) as mirror:
        computer.environ.update(UV_DEFAULT_INDEX=mirror.url, PIP_INDEX_URL=mirror.url)
        computer.write(computer.home / ".config/uv/uv.toml", f'[[index]]\nurl = "{mirror.url}"\n')
        assert thesis.gpuenv("fix", "--yes").code == 0
    assert "nvidia-cudnn-cu12" in dict(thesis.locked)
    assert mirror.root + "/" not in thesis.lock.read_text()


def test_a_project_that_has_an_extra_for_the_gpu_is_left_as_it_is(project):
    more = '[project.optional-dependencies]\ngpu = ["tensorflow[and-cuda]"]\n'
    thesis = project(pyproject("tensorflow==2.19.1", more=more))
    before = thesis.files()
    assert "--extra gpu" in json.dumps(thesis.fix(synced_with=("--extra", "gpu")).json)
    assert thesis.files() == before


def test_a_project_beside_it_and_a_folder_of_wheels_keep_their_relative_paths(computer, served, miniatures):
    more = '[tool.uv]\nfind-links = ["wheels"]\n[tool.uv.sources]\nlib = { path = "../lib", package = false }\n'
    thesis = UvProject(computer, pyproject("tensorflow==2.19.1", "lib", "vendored", more=more))
    computer.write(computer.home / "lib/pyproject.toml", pyproject("other", name="lib"))
    vendored = miniatures.plain("vendored", "1.0")
    computer.write(thesis.folder / "wheels" / vendored.name, vendored.read_bytes())
    thesis.sync().fix()
    assert "gpuenv-" not in thesis.lock.read_text()


def test_of_two_conflicting_extras_only_the_one_in_use_changes(project):
    more = """[project.optional-dependencies]
new = ["onnxruntime>=1.20"]
old = ["onnxruntime", "other"]
[tool.uv]
conflicts = [[{ extra = "new" }, { extra = "old" }]]
"""
    thesis = project(pyproject(more=more), "--extra", "old")
    thesis.fix(synced_with=("--extra", "old"))
    extras = thesis.settings["project"]["optional-dependencies"]
    assert extras["new"] == ["onnxruntime>=1.20"]
    assert extras["old"][0] == f"onnxruntime; {ELSEWHERE}"


def test_a_compiled_package_that_requires_the_cpu_build_does_not_keep_it(project, served, miniatures):
    served.add(*tagged(miniatures.plain("magika", "1.0", "onnxruntime"), LINUX))
    thesis = project(pyproject("magika", "onnxruntime"))
    thesis.fix()
    assert [path.name for path in thesis.environment.site.glob("onnxruntime*-info")] == [
        "onnxruntime_gpu-1.22.0.dist-info"
    ]


def test_the_plan_says_that_a_new_environment_will_lack_the_hook(project):
    notes = project(pyproject("onnxruntime")).gpuenv("fix", "--dry-run").json["notes"]
    assert any("the project's files can't hold it" in note for note in notes)


def test_exclude_newer_is_named_when_it_rules_the_repair_out(project, served):
    thesis = project(pyproject("tensorflow==2.19.1"))
    text = thesis.manifest.read_text() + '[tool.uv]\nexclude-newer = "2020-01-01T00:00:00Z"\n'
    thesis.manifest.write_text(text)
    assert "“exclude-newer” of 2020-01-01" in thesis.gpuenv("fix", "--dry-run").json["error"]
    assert thesis.gpuenv("fix", "--dry-run", "--env-only").json["steps"]


def test_an_override_repeats_the_limit_of_an_extra_that_is_not_in_use(project):
    thesis = project(pyproject("rembg", more='[project.optional-dependencies]\nocr = ["onnxruntime<1.23"]\n'))
    thesis.fix()
    assert thesis.settings["tool"]["uv"]["override-dependencies"] == [f"onnxruntime<1.23,>=1.20; {ELSEWHERE}"]


@pytest.mark.parametrize("dependency", ["tensorflow==2.19.1", "onnxruntime"])
def test_check_warns_when_git_has_restored_the_project_but_not_its_lock(project, dependency):
    thesis = project(pyproject(dependency))
    before = thesis.manifest.read_bytes()
    thesis.fix()
    thesis.manifest.write_bytes(before)
    assert thesis.gpuenv("check").codes() == ["sync-reverts"]
    thesis.fix()
