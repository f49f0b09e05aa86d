"""pip's and uv's constraints hold in fix, setup and pack, and one that forbids a plan is named by file and line."""

import os

import pytest

from tests.support.index import serving
from tests.support.platforms import WINDOWS, linux_only
from tests.support.setups import LABEL, PYTHON, TORCH, cpu_torch, planned, project, set_up, source_archive, torch_wheels

SETTINGS = "pip.ini" if WINDOWS else "pip.conf"
PERSONAL = "AppData/Roaming/pip" if WINDOWS else ".config/pip"
CUDNN = "nvidia-cudnn-cu11" if WINDOWS else "nvidia-cudnn-cu12"


def constrain(computer, *lines, name="limits.txt"):
    path = computer.write(computer.home / name, "\n".join(lines))
    computer.environ["PIP_CONSTRAINT"] = str(path)
    return path


@pytest.fixture
def with_six(torch_index, miniatures):
    torch_index.add(*(miniatures.plain("six", version) for version in ("1.0", "1.1", "1.2")))
    torch_index.add(miniatures.plain("tool", "1.0", "six>=1.1"))
    return torch_index


@pytest.fixture
def two_releases(torch_index, wheels, miniatures):
    torch_index.add(*torch_wheels(wheels, miniatures, "2.8.0", "0.23.0"))
    return torch_index


@pytest.mark.parametrize("way", ["PIP_CONSTRAINT", "UV_CONSTRAINT", "global", "install", "environment", "named"])
def test_a_forbidden_repair_names_the_line_and_changes_nothing(computer, broken, index, way):
    path = computer.write(computer.home / "limits.txt", f"# ours\nsix<1\n{CUDNN}<8  # for the old model\n")
    files = {"environment": broken.prefix / SETTINGS, "named": computer.home / "own.conf"}
    if way.isupper():
        computer.environ[way] = str(path)
    else:
        section = "install" if way == "install" else "global"
        computer.write(files.get(way, computer.home / PERSONAL / SETTINGS), f"[{section}]\nconstraint = {path}\n")
        computer.environ["PIP_CONFIG_FILE"] = str(files["named"])
    before = broken.contents()
    run = computer.on(broken, "fix", "--yes")
    assert run.code == 1
    assert f"Line 3 of {path}, “{CUDNN}<8”, is a constraint that forbids {CUDNN}" in run.json["error"]
    assert broken.contents() == before
    assert index.downloads == []


def test_settings_override_each_other_as_in_pip(computer, broken, index):
    strict = computer.write(computer.home / "strict.txt", f"{CUDNN}<8")
    settings = computer.home / PERSONAL / SETTINGS
    computer.write(settings, f"[download]\nconstraint = {strict}\n")
    assert computer.on(broken, "fix", "--dry-run").code == 0
    assert computer.on(broken, "pack", "pack", "--dry-run").code == 1
    computer.write(settings, f"[global]\nconstraint = {strict}\n[install]\nconstraint =\n")
    assert computer.on(broken, "fix", "--dry-run").code == 1
    computer.environ["PIP_CONSTRAINT"] = os.devnull
    assert computer.on(broken, "fix", "--dry-run").code == 0


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_several_nested_files_and_markers(computer, broken, index, encoding):
    inner = computer.home / "team/inner.txt"
    computer.write(inner, f"# 约束\r\n{CUDNN}<8 ; python_version < '3'\r\n".encode(encoding))
    computer.write(computer.home / "team/outer.txt", "-c inner.txt\n-r outer.txt")
    computer.write(computer.home / "empty.txt", "")
    computer.environ["PIP_CONSTRAINT"] = f"empty.txt {(computer.home / 'team/outer.txt').as_uri()}"
    assert computer.on(broken, "fix", "--dry-run").code == 0
    computer.write(inner, f"# 约束\r\n{CUDNN.upper().replace('-', '_')}<8 ; os_name != 'x'\r\n".encode(encoding))
    assert f"Line 2 of {inner}" in computer.on(broken, "fix", "--dry-run").json["error"]


def test_a_file_on_the_web_is_fetched_and_its_password_is_not_shown(computer, broken, index):
    with serving(computer.write(computer.home / "limits.txt", f"{CUDNN}<8")) as server:
        server.password = "hunter2"
        address = f"{server.root}/files/limits.txt"
        computer.environ["PIP_CONSTRAINT"] = address.replace("//", "//user:hunter2@")
        assert f"Line 1 of {address}," in computer.on(broken, "fix", "--dry-run").json["error"]
        assert f"{address} can't be read offline" in computer.on(broken, "fix", "--offline").json["error"]


def test_a_missing_file_stops_only_what_would_install_a_package(computer, wheels, working, index):
    computer.environ["PIP_CONSTRAINT"] = "gone.txt"
    assert computer.on(working, "fix", "--yes").code == 0
    run = computer.on(computer.environment(wheels.tensorflow(), name="other"), "fix", "--yes")
    assert run.code == 2
    assert "PIP_CONSTRAINT" in run.json["error"]
    assert f"{computer.home / 'gone.txt'} does not exist" in run.json["error"]


def test_constraints_on_packages_that_are_not_installed_now_are_harmless(computer, broken, index, miniatures):
    broken.install(miniatures.plain("six", "1.2"))
    constrain(computer, "six==1.0", "tensorflow<2", "apex @ file:///opt/transfer/apex-0.1-py3-none-any.whl")
    assert computer.on(broken, "fix", "--yes").code == 0


def test_a_constraint_to_a_missing_file_forbids_the_indexs_package(computer, broken, index):
    path = constrain(computer, f"{CUDNN} @ file:///opt/transfer/cudnn")
    assert f"Line 1 of {path}" in computer.on(broken, "fix", "--dry-run").json["error"]


@linux_only("the miniature of a newer cuDNN")
def test_a_repair_takes_another_release_that_fits(computer, broken, index, wheels):
    index.add(wheels.cuda(CUDNN, "9.5.1.17"), wheels.cuda(CUDNN, "9.10.2.21"))
    constrain(computer, f"{CUDNN}>=9.4,<9.6")
    run = computer.on(broken, "fix", "--yes")
    assert run.code == 0, run.out
    assert run.codes() == [], run.out
    assert f"{CUDNN}==9.5.1.17" in run.json["requirements"]
    path = constrain(computer, f"{CUDNN}==9.7.0.66")
    other = computer.environment(wheels.tensorflow(), name="other")
    assert f"Line 1 of {path}" in computer.on(other, "fix", "--yes").json["error"]


@linux_only("torch's wheels of cuDNN")
@pytest.mark.parametrize(
    ("installed", "limit", "chosen"),
    [("2.5.1", "torch==2.5.1+cu118", "2.5.1+cu118"), ("1.4.0", "torch>2.5.1", "2.6.0")],
)
def test_a_replaced_framework_keeps_to_them(computer, index, wheels, installed, limit, chosen):
    computer.play(driver="560.94", cuda=12060)
    index.add(*(wheels.torch(version, "12.4", ()) for version in ("2.5.1", "2.5.1+cu118", "2.6.0", "2.6.0+cu126")))
    constrain(computer, limit)
    run = computer.on(computer.environment(cpu_torch(wheels, installed)), "fix", "--dry-run")
    assert run.json["requirements"][0].startswith(f"torch=={chosen}"), run.out


def test_a_set_up_keeps_to_pips_and_to_the_projects(computer, with_six):
    constrain(computer, "six<1.2")
    assert "six==1.1" in planned(computer, "torch==2.7.1", "six")["requirements"]
    computer.write(computer.home / "project/more.txt", "six!=1.1")
    assert "six==1.0" in planned(computer, "-c more.txt", "torch==2.7.1", "six")["requirements"]


def test_only_the_lines_that_forbid_a_set_up_are_named(computer, with_six):
    path = constrain(computer, "six<9", "tool>0.5", "six!=1.1", "torch>2", "six<1.2")
    error = set_up(computer, project(computer, "torch==2.7.1", "tool"), "--dry-run").json["error"]
    assert [number for number in range(1, 6) if f"Line {number} of {path}" in error] == [3, 5], error


@linux_only("on Windows PyTorch carries its own CUDA")
def test_a_projects_constraint_on_nvidias_wheels_is_not_dropped(computer, torch_index):
    limits = computer.write(computer.home / "project/limits.txt", f"{CUDNN}<9")
    run = set_up(computer, project(computer, "-c limits.txt", "torch==2.7.1"), "--dry-run")
    assert f"Line 1 of {limits}" in run.json["error"]


@pytest.mark.parametrize("limit", ["torch<2.8", "torchvision==0.22.*"])
def test_a_set_up_and_a_pack_take_the_release_that_fits(computer, two_releases, limit):
    path = constrain(computer, limit)
    run = set_up(computer, "torch", "--dry-run")
    assert TORCH in run.json["requirements"]
    assert f"Line 1 of {path}" in " ".join(run.json["environments"][0]["reasons"])
    packed = computer.gpuenv("pack", "torch", "pack", "--python-version", PYTHON, "--dry-run", "--json")
    assert TORCH in packed.json["requirements"]
    assert f"Line 1 of {path}" in set_up(computer, "torch==2.8.0", "--dry-run").json["error"]


@linux_only("on Windows PyTorch carries its own CUDA")
def test_a_set_up_takes_the_release_whose_cuda_wheels_fit(computer, torch_index, wheels, miniatures):
    pins = tuple({**wheels.pins, CUDNN: "9.10.2.21"}.items())
    torch_index.add(*torch_wheels(wheels, miniatures, "2.8.0", "0.23.0", pins))
    assert f"torch==2.8.0{LABEL}" in set_up(computer, "torch", "--dry-run").json["requirements"]
    constrain(computer, f"{CUDNN}<9.10")
    assert TORCH in set_up(computer, "torch", "--dry-run").json["requirements"]


def test_they_hold_for_source_packages_and_what_those_require(computer, with_six, miniatures):
    with_six.add(*(source_archive(miniatures.plain("old", version, "six")) for version in ("1.0", "2.0")))
    constrain(computer, "old<2", "six<1.1")
    assert set_up(computer, project(computer, "torch==2.7.1", "old")).code == 0
    installed = {path.name for path in (computer.home / "envs/new").rglob("*.dist-info")}
    assert {"old-1.0.dist-info", "six-1.0.dist-info"} <= installed


def test_a_set_up_takes_the_python_that_has_wheels_of_what_they_allow(computer, torch_index, miniatures):
    numpy, system = miniatures.plain("numpy", "1.19.5"), "win_amd64" if WINDOWS else "manylinux1_x86_64"
    for_39 = computer.write(computer.folder / f"numpy-1.19.5-cp39-cp39-{system}.whl", numpy.read_bytes())
    torch_index.add(source_archive(numpy), for_39, miniatures.plain("numpy", "2.0"))
    torch_index.add(miniatures.plain("torchvision", f"0.22.1{LABEL}", "numpy"))
    constrain(computer, "numpy<2")
    [made] = set_up(computer, "torch==2.7.1", "--dry-run").json["environments"]
    assert made["python_version"] == "3.9"
    assert made["from_source"] == []


def test_they_travel_in_a_packs_request_without_their_paths(computer, broken, index):
    constrain(computer, f"{CUDNN}<8", name="secret-folder/limits.txt")
    assert computer.on(broken, "pack", "--request", "pack").code == 0
    assert "secret-folder" not in (computer.home / "pack/gpuenv-request.json").read_text()
    del computer.environ["PIP_CONSTRAINT"]
    assert "Line 1 of limits.txt" in computer.gpuenv("pack", "pack", "--yes", "--json").json["error"]


def test_they_hold_for_jupyters_kernel(computer, working, index, miniatures):
    index.add(miniatures.plain("ipykernel", "6.29"), miniatures.plain("ipykernel", "7.0"))
    constrain(computer, "ipykernel<7")
    assert computer.on(working, "kernel", "--yes").json["requirements"] == ["ipykernel==6.29"]
