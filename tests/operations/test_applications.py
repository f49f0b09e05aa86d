"""`setup`, `recommend` and `pack` solve for the application, with miniatures on a local index."""

import shutil
from pathlib import Path

import pytest

from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.setup import Constraints, Project
from gpuenv_gui.operations.applications import solve
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.plan.described import other_machine
from gpuenv_gui.plan.setup.stacks import SetupConditions
from tests.support.computer import Environment, closed_port_url
from tests.support.cuda_users import cublas, imports, package
from tests.support.index import serving
from tests.support.platforms import linux_only
from tests.support.setups import PYTHON, archive, planned, set_up, source_archive

pytestmark = linux_only("PyPI's PyTorch for Windows has no CUDA")
NEW, OLD = ("--gpu", "RTX 4090", "--driver", "580.95.05"), ("--gpu", "RTX 4090", "--driver", "560.35.03")
RUNTIME_12, RUNTIME_13 = "nvidia-cuda-runtime-cu12==12.8.90", "nvidia-cuda-runtime==13.0.96"


@pytest.fixture
def pypi(index, miniatures):
    """PyTorch 2.6 and 2.10 are for CUDA 12 here, as on PyPI, and 2.11 is for CUDA 13."""
    plain = miniatures.plain
    index.add(*(plain(*pin.split("==")) for pin in (RUNTIME_12, RUNTIME_13)))
    index.add(plain("torch", "2.6.0", RUNTIME_12), plain("torch", "2.10.0", RUNTIME_12))
    index.add(plain("torch", "2.11.0", RUNTIME_13))
    return index


@pytest.fixture
def compiled(computer, miniatures):
    def make(name, version, *requires, python=PYTHON):
        tag = f"cp{python.replace('.', '')}"
        target = computer.folder / f"{name}-{version}-{tag}-{tag}-manylinux1_x86_64.whl"
        return Path(shutil.copy(miniatures.plain(name, version, *requires), target))

    return make


def plan(computer, wanted, machine=NEW):
    mirror = computer.environ["PIP_INDEX_URL"].removesuffix("/simple")
    return set_up(computer, wanted, "--dry-run", "--torch-mirror", mirror, *machine)


def pins(run):
    assert run.code == 0, run.out
    return set(run.json["requirements"])


def test_the_application_chooses_the_framework_and_may_need_a_source_package(computer, pypi, miniatures):
    plain, ran = miniatures.plain, computer.folder / "ran"
    pypi.add(plain("app", "3.0", "torch==2.10.0", "grammar"), plain("app", "0.2", "torch>=2"))
    pypi.add(source_archive(plain("grammar", "4.9"), f"open({str(ran)!r}, 'w').close()"))
    run = plan(computer, "App")
    assert {"app==3.0", "torch==2.10.0"} <= pins(run)
    assert run.json["environments"][0]["from_source"] == ["grammar"]
    assert run.json["environments"][0]["requested"] == ["app==3.0", "torch==2.10.0"]
    assert run.json["notes"] == []
    assert not ran.exists()


def test_an_older_driver_changes_only_the_variant(computer, pypi, miniatures):
    pypi.add(miniatures.plain("app", "3.0", "torch==2.11.0"), miniatures.plain("torch", "2.11.0+cu126", RUNTIME_12))
    run = plan(computer, "app", OLD)
    assert {"app==3.0", "torch==2.11.0+cu126"} <= pins(run)
    assert run.json["notes"] == []


def test_a_wheel_for_a_newer_cuda_goes_back_one_release_and_says_why(computer, pypi, miniatures, compiled):
    pypi.add(compiled("app", "3.0", "torch==2.11.0"), compiled("app", "2.0", "torch==2.10.0"))
    pypi.add(compiled("app", "0.2", "torch>=2"), miniatures.plain("torch", "2.11.0+cu126", RUNTIME_12))
    run = plan(computer, "app", OLD)
    assert {"app==2.0", "torch==2.10.0"} <= pins(run)
    assert "app 2.0 (not 3.0). app 3.0 is built for CUDA 13, which needs a newer driver." in run.json["notes"][-1]


def test_a_package_that_requires_a_newer_cudas_wheel_leaves_the_framework_alone(computer, pypi, miniatures):
    plain = miniatures.plain
    pypi.add(plain("trees", "3.4", "nvidia-nccl-cu13"), plain("trees", "3.3"), plain("nvidia-nccl-cu13", "2.3"))
    pypi.add(plain("torch", "2.11.0+cu126", RUNTIME_12))
    assert "trees==3.3" in pins(plan(computer, "trees", OLD))
    file = computer.write(computer.home / "requirements.txt", "torch\ntrees")
    assert {"trees==3.3", "torch==2.11.0+cu126"} <= pins(plan(computer, file, OLD))


def test_a_new_gpu_is_not_served_by_an_ancient_release_without_limits(computer, pypi, miniatures):
    pypi.add(miniatures.plain("app", "3.0", "torch==2.6.0"), miniatures.plain("app", "0.2", "torch>=2"))
    run = plan(computer, "app", ("--gpu", "RTX 5090", "--driver", "580.95.05"))
    assert run.code == 1
    assert run.codes() == ["gpu-too-new"]
    assert "app requires PyTorch 2.6.0" in run.json["error"]
    assert "successor of app. To try it with PyTorch 2.7.1" in run.json["findings"][0]["advice"]


def test_a_package_named_for_a_newer_cuda_is_refused_with_the_name_that_fits(computer, index, miniatures):
    index.add(miniatures.plain("frames-cu13", "1.0"))
    assert "frames-cu12" not in plan(computer, "frames-cu13", OLD).json["error"]
    index.add(miniatures.plain("frames-cu12", "1.0"))
    assert "also has frames-cu12" in plan(computer, "frames-cu13", OLD).json["error"]


@pytest.mark.parametrize(
    ("machine", "cause"), [(("GTX 1080", "linux"), "compute capability 7.0"), (("RTX 4090", "windows"), "WSL 2")]
)
def test_a_package_that_can_never_run_there_is_refused(computer, index, miniatures, machine, cause):
    index.add(miniatures.plain("vllm", "0.9"))
    run = computer.gpuenv("recommend", "vllm", "--gpu", machine[0], "--os", machine[1], "--driver", "580", "--json")
    assert run.code == 1
    assert run.json["possible"] is False
    assert cause in run.json["error"]


def test_a_pinned_framework_that_takes_the_application_back_is_named(computer, pypi, miniatures):
    pypi.add(miniatures.plain("app", "3.0", "torch==2.10.0"), miniatures.plain("app", "0.2", "torch>=2"))
    run = plan(computer, computer.write(computer.home / "requirements.txt", "torch==2.11.0\napp"))
    assert "app 0.2 (not 3.0). The project asks for torch==2.11.0." in run.json["notes"][0]


def test_a_release_newer_than_the_tables_does_not_push_the_application_back(computer, pypi, miniatures):
    plain, future = miniatures.plain, f"{int(builds_of('torch')[-1].version.split('.')[0]) + 1}.0.0"
    pypi.add(plain("app", "4.0", f"torch=={future}", "torchvision"), plain("app", "3.0", "torch==2.11.0"))
    pypi.add(plain("torch", future, RUNTIME_13), plain("torchvision", "1.0.0", f"torch=={future}"))
    run = plan(computer, "app", ("--gpu", "RTX 4090", "--driver", "610.43.02"))
    assert {"app==4.0", f"torch=={future}", "torchvision==1.0.0"} <= pins(run)
    assert run.json["environments"][0]["frameworks"][0]["cuda"] == "13.0"
    assert "newer than our tables" in " ".join(run.json["environments"][0]["reasons"])


def test_the_python_with_wheels_wins_over_source_builds_and_old_releases(computer, index, miniatures, compiled):
    other = "3.10" if PYTHON != "3.10" else "3.11"
    index.add(miniatures.plain("app", "3.0", "native"), compiled("native", "1.0", python=other))
    index.add(source_archive(miniatures.plain("native", "1.0")))
    index.add(miniatures.plain("tool", "3.0", "binary"), miniatures.plain("tool", "0.1"))
    index.add(compiled("binary", "1.0", python=other))
    for name in ("app", "tool"):
        [made] = planned(computer, name)["environments"]
        assert made["python_version"] == other
        assert made["requested"] == [f"{name}==3.0"]
        assert made["from_source"] == []


def test_an_extra_index_with_another_pythons_wheel_takes_nothing_back(computer, index, miniatures, compiled):
    index.add(miniatures.plain("app", "1.0", "native"), compiled("native", "2.0"), compiled("native", "1.0"))
    with serving(compiled("native", "2.0", python="3.7")) as extra:
        computer.environ["PIP_EXTRA_INDEX_URL"] = extra.url
        assert "native==2.0" in planned(computer, "app")["requirements"]


def solved(computer, gpu, **project):
    conditions = SetupConditions(other_machine("linux", gpu, "580.95.05"))
    return solve(computer.host(), Project("uv.lock", **project), conditions, Constraints(), IndexOptions())[0]


def test_locked_releases_are_kept_wherever_they_fit(computer, pypi, miniatures):
    plain = miniatures.plain
    pypi.add(plain("app", "1.0", "torch", "six<2"), plain("app", "2.0", "torch"), plain("six", "1"), plain("six", "2"))
    pypi.add(plain("torch", "2.7.1", RUNTIME_12), plain("torch", "2.7.1+cu128", RUNTIME_12))
    lock = {"requirements": ("app",), "preferred": ("App==1.0", "torch==2.6.0+cpu", "six==2", "unused==1")}
    kept = solved(computer, "RTX 4090", overrides=("six",), python="==3.11.*", **lock)
    assert {"app": "1.0", "torch": "2.6.0", "six": "2"}.items() <= kept.versions.items()
    assert kept.stack.python_version == "3.11"
    assert kept.differences == []
    moved = solved(computer, "RTX 5090", overrides=("six",), python="==3.11.*", **lock)
    assert [(one.name, one.preferred, one.version) for one in moved.differences] == [("torch", "2.6.0", "2.7.1+cu128")]
    assert moved.versions["app"] == "1.0"


def test_a_mistyped_name_is_bad_input(computer, index):
    for command in (("setup", "vlmm", "new", "--yes"), ("recommend", "vlmm"), ("pack", "vlmm", "pack", "--yes")):
        run = computer.gpuenv(*command)
        assert run.code == 2
        assert "has no package named “vlmm”" in " ".join(run.err.split())
        assert "Did you mean vllm?" in " ".join(run.err.split())


def test_a_package_that_does_not_import_is_named(computer, index, wheels):
    index.add(wheels.wheel("app", "1.0", {"app/__init__.py": "import nowhere"}))
    run = set_up(computer, "app")
    assert run.code == 1
    assert run.json["error"] == "app does not load: ModuleNotFoundError: No module named 'nowhere'."
    assert run.json["environments"][0]["imports"][0]["status"] == "failed"
    assert Path(run.json["environments"][0]["python"]).exists()


@pytest.fixture
def speech(index, wheels, miniatures):
    """An application on CTranslate2, with a CPU helper and a source package."""
    index.add(package(wheels, "libcublas.so.12", name="ctranslate2", version="4.9.0", module="ctranslate2"))
    index.add(cublas(wheels, "12.9.1.4"), miniatures.onnxruntime(gpu=False), miniatures.onnxruntime())
    index.add(miniatures.plain("speech", "1.2", "ctranslate2", "onnxruntime", 'grammar; extra == "text"'))
    index.add(source_archive(miniatures.plain("grammar", "4.9")))
    index.add(miniatures.plain("setuptools", "80"), miniatures.plain("wheel", "0.45"))


def test_recommend_names_the_release_and_its_libraries(computer, speech):
    run = computer.gpuenv("recommend", "speech>=1", "--json", "--gpu", "3060", "--python-version", "3.12")
    assert run.code == 0, run.out
    assert run.json["requirements"] == ["speech==1.2", "nvidia-cublas-cu12==12.9.1.4"]
    assert run.json["cuda"] == "12"
    assert run.json["framework"] is None
    assert run.json["commands"] == ["gpuenv setup speech==1.2 my-env --python-version 3.12"]


def test_a_pack_sets_the_application_up_offline_with_its_libraries(computer, speech):
    assert computer.gpuenv("pack", "speech[text]", "pack", "--request", "--python-version", PYTHON).code == 0
    filled = computer.gpuenv("pack", "pack", "--yes", "--json")
    assert filled.code == 0, filled.out
    assert filled.json["command"] == "gpuenv setup 'speech[text]' venv --find-links pack --offline"
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    run = set_up(computer, "speech[text]", "--yes", "--no-test", "--find-links", "pack", "--offline")
    assert {"onnxruntime==1.22.0", "nvidia-cublas-cu12==12.9.1.4"} <= pins(run)
    assert run.codes() == []
    assert run.json["steps"][-1]["kind"] == "hook"
    assert run.json["environments"][0]["imports"] == [{"name": "speech", "status": "loaded", "cause": None}]
    assert imports(computer, Environment(computer.home / "envs/new"), "ctranslate2, grammar")


def test_an_old_source_archives_extras_and_markers_count(computer, index, miniatures):
    requires = (
        b"base\n\n[:python_version < '3']\nancient\n[:python_version >= '3']\nmodern\n[de]\ngerman\n[fr]\nfrench\n"
    )
    files = {"PKG-INFO": b"Metadata-Version: 2.1\nName: speech\nVersion: 2.0\n", "setup.py": b""}
    files["speech.egg-info/requires.txt"] = requires
    index.add(archive(computer.folder / "speech-2.0.tar.gz", {f"speech-2.0/{n}": data for n, data in files.items()}))
    index.add(*(miniatures.plain(name, "1") for name in ("base", "ancient", "modern", "german", "french")))
    index.add(miniatures.plain("app", "1", "speech[de]"))
    assert pins(plan(computer, "app")) == {"app==1", "base==1", "modern==1", "german==1"}


def test_requirements_that_rule_each_other_out_offer_no_mirror(computer, index, miniatures):
    index.add(miniatures.plain("base", "1"), miniatures.plain("base", "2"))
    index.add(miniatures.plain("old", "1", "base==1"), miniatures.plain("new", "1", "base==2"))
    run = computer.gpuenv("setup", computer.write(computer.home / "requirements.txt", "old\nnew"), "env", "--dry-run")
    assert run.code == 1
    assert "base==1" in run.err
    assert "--mirror" not in run.out + run.err
