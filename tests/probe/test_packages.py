"""Reading what is installed: packages' requirements, their files and their folders."""

import sysconfig
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from packaging.utils import canonicalize_name

from gpuenv_gui.host.safe_reads import children
from gpuenv_gui.model.requirements import demands, nvidia_demands
from gpuenv_gui.model.snapshot import Distribution, Environment
from gpuenv_gui.probe.packages import read_distribution, recorded_files

HEADERS = "Name: Tiny\nLicense: long\n        \n        Version: 9\nversion: 1.0\nRequires-Dist: a>=1\n"


def test_demands_for_nvidias_packages_are_those_of_a_whole_reading():
    requires = {
        "app": ("Toolkit[Blas]>=1", "numpy<2", "NVIDIA_cudnn_cu12>=9"),
        "toolkit": ("nvidia-cublas-cu12==12.4.*; extra == 'blas'", "nvidia-nccl-cu12; extra == 'many'", "six"),
        "framework": ("nvidia-cufft-cu12==11.2; extra == 'cuda'", "numpy; extra == 'cuda'"),
        "nvidia-cufft-cu12": (),
    }
    installed = tuple(Distribution(name, "11.2", "/site", name, lines) for name, lines in requires.items())
    environment = Environment("python", distributions=installed)
    found = nvidia_demands(environment)
    assert set(found) == {"nvidia-cublas-cu12", "nvidia-cudnn-cu12", "nvidia-cufft-cu12"}
    assert found == {name: demands(environment)[name] for name in found}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_lines_are_picked_from_a_record_wherever_they_lie(tmp_path, ending):
    (info := tmp_path / "a-1.dist-info").mkdir()
    lines = ["a/__init__.py,,1", "a/b/__init__.py,,2", "a/x.so.so,,3", "a/y.py,,4", "a/z.so,,5"]
    (info / "RECORD").write_bytes(ending.join(lines).encode())
    assert [size for _, size in recorded_files(info, r"\.so", r"\n\w+/__init__")] == [1, 3, 5]
    assert [size for _, size in recorded_files(info)] == [1, 2, 3, 4, 5]


def test_a_folder_is_listed_in_the_order_of_its_paths(tmp_path):
    for name in ("b.so", "A.so", "a-1.so", "c.so.txt"):
        (tmp_path / name).touch()
    assert children(tmp_path) == sorted(tmp_path.iterdir())
    assert children(tmp_path, r".*\.so") == sorted(tmp_path.glob("*.so"))


def metadata(info):
    package = read_distribution(info)
    return package.name, package.version, package.requires


def test_it_agrees_on_every_package_installed_here():
    records = list(Path(sysconfig.get_path("purelib")).glob("*.dist-info"))
    assert len(records) > 10
    for info in records:
        theirs = PathDistribution(info)
        assert metadata(info) == (canonicalize_name(theirs.name), theirs.version, tuple(theirs.requires or ()))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_description_is_not_read_as_headers(tmp_path, newline):
    text = f"{HEADERS}\nRequires-Dist: b\nAndré"
    (tmp_path / "METADATA").write_bytes(text.replace("\n", newline).encode("latin-1"))
    assert metadata(tmp_path) == ("tiny", "1.0", ("a>=1",))


def test_eggs(tmp_path):
    (single := tmp_path / "old.egg-info").write_text("Name: old\nVersion: 2\n")
    (folder := tmp_path / "egg.egg-info").mkdir()
    (folder / "PKG-INFO").write_text("Name: egg\nVersion: 3\n")
    (folder / "requires.txt").write_text("numpy<2\n")
    assert metadata(single) == ("old", "2", ())
    assert metadata(folder) == ("egg", "3", ("numpy<2",))
    assert read_distribution(tmp_path) is None
