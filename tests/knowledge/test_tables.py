"""The tables, and the rules that rest on them."""

import re
from itertools import pairwise

import pytest

from gpuenv_gui.bundled import PACKAGE, resource
from gpuenv_gui.knowledge import components, cuda, drivers, gpus
from gpuenv_gui.knowledge.tables import read_table, table, within
from gpuenv_gui.model import versions
from gpuenv_gui.packages import builds
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.entries import entries, entry_of
from gpuenv_gui.packages.torch.entry import companion_versions

TABLES = sorted([*resource("knowledge").glob("*.csv"), *(PACKAGE / "packages").glob("*/*.csv")])
TENSORFLOW = entry_of("tensorflow").table("builds")


@pytest.mark.parametrize(
    ("rows", "column"),
    [(table("cuda"), "cuda"), (table("cuda"), "driver"), (table("sonames"), "cuda"), (TENSORFLOW, "release")],
)
def test_rows_are_in_order(rows, column):
    assert all(versions.parts(a[column]) < versions.parts(b[column]) for a, b in pairwise(rows))


def test_pci_ranges_do_not_overlap():
    assert all(int(a["last"], 16) < int(b["first"], 16) for a, b in pairwise(table("pci")))


def test_each_component_follows_those_that_it_links_to_and_has_a_purpose():
    names = list(components.components())
    for position, component in enumerate(components.components().values()):
        assert set(component.needs) <= set(names[:position])
        assert components.purpose_of(f"{component.package}-cu12")


def test_every_tensorflow_release_has_sonames():
    assert all(components.soname("cudart", row["cuda"]) for row in TENSORFLOW)
    assert components.soname("cudart", "14.0") is None


@pytest.mark.parametrize(
    ("needed", "driver_cuda", "driver", "runs"),
    [
        ("12.5", "12.2", "535.183.01", True),
        ("12.8", "12.4", "550.54.14", True),
        ("11.8", "13.0", "580.65.06", True),
        ("12.5", "12.0", "525.60.11", False),
        ("13.0", "12.9", "575.51.03", False),
        ("10.2", "10.1", "418.39", False),
    ],
)
def test_which_driver_runs_which_cuda(needed, driver_cuda, driver, runs):
    assert cuda.driver_runs(needed, driver_cuda, driver, "linux") is runs


@pytest.mark.parametrize(
    ("architectures", "capability", "fit"),
    [
        ("sm_86", "8.9", "native"),
        ("sm_86", "8.0", "gpu-too-old"),
        ("sm_100", "12.0", "gpu-too-new"),
        ("sm_80 compute_90", "10.0", "ptx-only"),
        ("sm_90a compute_90a", "10.0", "gpu-too-new"),
        ("sm_100f", "10.3", "native"),
        ("sm_70", "7.2", "gpu-too-new"),
        ("sm_72", "7.2", "native"),
        ("sm_87", "8.9", "gpu-too-new"),
    ],
)
def test_which_code_runs_on_which_gpu(architectures, capability, fit):
    assert cuda.code_fit(architectures.split(), capability) == fit


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("NVIDIA GeForce RTX 4060 Ti", "8.9"),
        ("3090", "8.6"),
        ("Tesla V100-SXM2-32GB", "7.0"),
        ("rtx4060ti16g", "8.9"),
        ("4090D", "8.9"),
        ("RTX 6000D", "12.0"),
        ("a100-80g", "8.0"),
        ("A10G", "8.6"),
        ("\uff32\uff34\uff38\u3000\uff13\uff10\uff19\uff10", "8.6"),
        ("我的显卡是3060笔记本版", "8.6"),
        ("ASUS ROG-STRIX-RTX4090-O24G-GAMING", "8.9"),
        ("4x3090", "8.6"),
        ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", "8.0"),
        ("NVIDIA RTX 4000 SFF Ada Generation", "8.9"),
        ("NVIDIA RTX PRO 6000 Blackwell Max-Q Workstation Edition", "12.0"),
        ("GeForce RTX 2080 with Max-Q Design", "7.5"),
        ("TITAN X (Pascal)", "6.1"),
        ("titan x maxwell", "5.2"),
        ("Quadro M2000M", "5.0"),
        ("Quadro K2000M", None),
        ("Quadro FX 3000", None),
        ("Radeon RX 580", None),
        ("RTX 6090", None),
        ("RTX 4000", None),
        ("titan", None),
        ("GT 730", None),
        ("", None),
    ],
)
def test_gpu_names(name, capability):
    assert gpus.capability_of(name) == capability


def test_versions_are_never_floats():
    assert versions.release("2.10.1") > versions.release("2.9.3")
    assert [versions.cudnn_from_number(number) for number in (7605, 8907, 91002)] == ["7.6.5", "8.9.7", "9.10.2"]
    assert versions.cuda_from_number(12020) == "12.2"


def test_every_model_is_found_by_its_own_name_and_has_a_driver():
    for row in table("gpus"):
        assert drivers.branches_for([row["capability"]])[0]
        assert {gpus.capability_of(model) for model in row["models"].split(";")} == {row["capability"]}


@pytest.mark.parametrize("path", TABLES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_each_table_is_dated_and_has_whole_rows(path):
    assert re.match(r"# .*as of \d{4}-\d\d-\d\d", path.read_text(encoding="utf-8"))
    assert all(None not in row and None not in row.values() for row in read_table(path))


@pytest.mark.parametrize("framework", FRAMEWORK_TITLES)
def test_builds_are_distinct_and_agree_with_their_cuda(framework):
    found = builds.builds_of(framework)
    assert len({(build.version, build.variant) for build in found}) == len(found) > 20
    for row in entry_of(framework).table("builds"):
        assert len({versions.release(version) for version in row["release"].split()}) == 1
        assert set(row["unverified"].split()) <= {"wheel", "gpus", "gpus_windows", "gpus_aarch64"}
    for build in found:
        assert build.linux
        assert build.cuda in [row["cuda"] for row in table("cuda")]
        assert builds.known_build(framework, build.version, build.cuda) == build
        assert not build.cudnn_range or build.cudnn.split(".")[0] in build.cudnn_range
        for platform in filter(None, (build.linux, build.windows, build.aarch64)):
            assert platform.python.first in platform.python
            for target in platform.architectures:
                first, second = re.fullmatch(r"(?:sm|compute)_(\d+)(\d)[af]?", target).groups()
                assert cuda.compiler_targets(build.cuda, f"{first}.{second}"), build


def test_each_release_of_torch_has_one_build_on_pypi_and_none_there_for_windows():
    found = builds.builds_of("torch")
    assert sorted(build.version for build in found if build.linux.on_pypi) == sorted({build.version for build in found})
    assert all(build.windows.index_url.endswith(build.variant) for build in found if build.windows)
    assert all([*dict(build.companions)] == ["torchvision", "torchaudio"] for build in found)


@pytest.mark.parametrize("name", ["pins", "defects", "known_bad"])
def test_each_exception_is_about_a_known_build(name):
    for entry in entries():
        for row in entry.table(name):
            assert any(within(build.version, row["versions"]) for build in builds.builds_of(entry.name)), row


@pytest.mark.parametrize(
    ("framework", "version", "built_for", "row"),
    [
        ("torch", "2.7.1+cu128", "12.8", ("2.7.1", "12.8")),
        ("torch", "2.7.1", None, ("2.7.1", "12.6")),
        ("torch", "2.7.9", "11.8", ("2.7.1", "11.8")),
        ("torch", "2.7.1", "12.4", None),
        ("torch", "2.99.0", "13.2", None),
        ("tensorflow", "2.16.0rc0", "12.3", ("2.16.1", "12.3")),
        ("cupy", "12.3.0", "11.x", ("12.3.0", "11.8")),
        ("jax", "0.8.1", "13", ("0.8.1", "13.0")),
        ("paddle", "2.6.2.post120", "12.0", ("2.6.2", "12.0")),
        ("tensorflow", "unknown", None, None),
        ("keras", "3.0.0", None, None),
    ],
)
def test_the_row_for_an_installed_release(framework, version, built_for, row):
    build = builds.known_build(framework, version, built_for)
    assert (build and (build.version, build.cuda)) == row


@pytest.mark.parametrize(
    ("framework", "version", "system", "limit"),
    [
        ("tensorflow", "2.10.0rc1", "linux", "<2"),
        ("tensorflow", "2.18.0.dev20240801", "linux", None),
        ("torch", "2.2.9+cu118", "wsl", "<2"),
        ("torch", "2.4.0+cu121", "windows", "<2"),
        ("torch", "2.4.0+cu121", "linux", None),
        ("paddle", "2.6.2", "linux", None),
    ],
)
def test_numpy_is_limited_only_where_it_is_known_to_fail(framework, version, system, limit):
    assert builds.pins(framework, version, system, proven=True).get("numpy") == limit


def test_companions_of_torch():
    assert companion_versions("2.7.1+cu128") == {"torchvision": "==0.22.*", "torchaudio": "==2.7.*"}
    assert companion_versions("2.13.0") == {"torchvision": "==0.28.*", "torchaudio": ">=2.11"}
    assert companion_versions("9.0") == {}


def test_orin_runs_the_code_of_arm_servers_only_from_cuda_13_2():
    assert [cuda.code_fit(["sm_80"], "8.7", built_for) for built_for in ("13.0", "13.2")] == ["gpu-too-new", "native"]
