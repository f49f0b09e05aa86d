"""What holds for every package's folder, and what a new package costs."""

import ast
import re
import sys

import pytest

from gpuenv_gui.bundled import PACKAGE
from gpuenv_gui.diagnose.package_rules import PackageRules, rules_of
from gpuenv_gui.gputest.steps import script_files
from gpuenv_gui.knowledge.components import components
from gpuenv_gui.packages import catalogue
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.entries import Package, entries, entry_of
from gpuenv_gui.packages.frameworks import new_hook
from gpuenv_gui.plan.setup.goal import framework_of
from gpuenv_gui.plan.wanted import parse_wanted
from gpuenv_gui.probe.package_probe import AddOnProbe, add_on_probe_of

every_entry = pytest.mark.parametrize("entry", entries(), ids=lambda entry: entry.name)
ADD_ONS = [*map(entry_of, catalogue.ADD_ON_TITLES)]
every_folder = pytest.mark.parametrize("entry", [*entries(), *ADD_ONS], ids=lambda entry: entry.name)


def test_the_catalogue_lists_every_folder():
    folders = {path.parent.name for path in (PACKAGE / "packages").glob("*/entry.py")}
    assert folders == {*catalogue.FRAMEWORK_TITLES, *catalogue.ADD_ON_TITLES}


@every_folder
def test_a_folder_overrides_only_what_the_base_classes_have(entry):
    assert set(vars(type(entry))) <= set(dir(Package))
    assert set(vars(type(rules_of(entry.name)))) <= set(dir(PackageRules))
    if entry in ADD_ONS:
        assert set(vars(type(add_on_probe_of(entry.name)))) <= set(dir(AddOnProbe))


@pytest.mark.parametrize(
    ("distribution", "folder"),
    [
        ("triton_windows", "triton"),
        ("pytorch_triton", "triton"),
        ("llama_cpp_python", "llama_cpp"),
        ("tensorrt_cu12_bindings", "tensorrt"),
        ("torch_sparse", "pyg"),
        ("mmcv_full", "mmcv"),
        ("xgboost_cpu", "xgboost"),
    ],
)
def test_a_variant_finds_its_entry(distribution, folder):
    assert entry_of(distribution).name == folder


@pytest.mark.parametrize("distribution", ["tritonclient", "pytorch_triton_rocm", "tensorrt_llm", "torch_geometric"])
def test_a_similar_name_has_no_entry(distribution):
    assert not entry_of(distribution).is_listed


@pytest.mark.parametrize("name", catalogue.FRAMEWORK_TITLES)
def test_a_framework_has_builds_to_recommend(name):
    assert builds_of(name)


@every_entry
def test_an_entry_agrees_with_its_builds(entry):
    assert parse_wanted(entry.name).framework == entry.name
    assert {*entry.components, *entry.compile_components} <= set(components())
    for row in entry.table("builds"):
        assert framework_of(row["package"]) == entry.name
        assert row.get("index", "") in ("", *entry.index_urls, *entry.link_pages)


@pytest.mark.parametrize("script", sorted(PACKAGE.glob("packages/*/gpu_check.py")), ids=lambda path: path.parent.name)
def test_a_gpu_check_imports_nothing_of_the_program(script):
    source = script.read_text(encoding="utf-8")
    ast.parse(source, feature_version=(3, 6))
    assert not re.search(r"(from|import) gpuenv_gui", source)


@every_entry
def test_a_packages_folder_does_not_pass_for_the_real_package(computer, entry):
    run = computer.run([sys.executable, "-B", "-S", *script_files(entry.name), "GPU"])
    assert "ModuleNotFoundError" in run.out


def test_an_entry_needs_only_its_name():
    entry = Package("new_one")
    assert re.fullmatch(entry.typed_names, "newone")
    assert entry.table("builds") == ()
    assert builds_of("new_one") == ()
    assert new_hook("new_one").trigger == "new_one"


def test_a_name_from_a_report_reaches_no_file():
    assert entry_of("../packages/torch").table("builds") == ()


def shared_nodes():
    """Yield the place and the syntax node of everything that is outside the packages' folders."""
    for path in PACKAGE.rglob("*.py"):
        if path.parent.parent != PACKAGE / "packages":
            for node in ast.walk(ast.parse(path.read_bytes())):
                yield path.relative_to(PACKAGE).as_posix(), node


def test_shared_code_names_no_framework():
    names = [*catalogue.FRAMEWORK_TITLES, *catalogue.FRAMEWORK_TITLES.values()]
    naming = {place for place, node in shared_nodes() if isinstance(node, ast.Constant) and node.value in names}
    assert naming == {"packages/catalogue.py"}


def test_shared_code_reaches_a_package_only_through_the_catalogue():
    folders = "|".join([*catalogue.FRAMEWORK_TITLES, *catalogue.ADD_ON_TITLES])
    imported = {
        f"{node.module}.{name.name}"
        for _, node in shared_nodes()
        if isinstance(node, ast.ImportFrom) and re.match(rf"gpuenv_gui\.packages\.({folders})\b", node.module)
        for name in node.names
    }
    # Only PyTorch's index serves builds without CUDA under the same name, which the resolver must avoid.
    assert imported == {"gpuenv_gui.packages.torch.cpu_builds"}
