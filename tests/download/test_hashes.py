"""A file that the user's hashes do not allow is never installed, and its code is never run."""

import hashlib
import shutil

import pytest

from tests.support.computer import Environment, closed_port_url
from tests.support.platforms import WINDOWS, linux_only
from tests.support.setups import LABEL, PYTHON, TORCH, planned, project, set_up, source_archive

WRONG = "sha256:" + "0" * 64


def hash_of(path, algorithm="sha256"):
    return f"{algorithm}:{hashlib.new(algorithm, path.read_bytes()).hexdigest()}"


def assert_refused(computer, run, filename, number=2):
    assert run.code == 1, run.out
    assert f"{filename} matches no hash in line {number} of " in run.json["error"]
    assert not (computer.home / "envs").exists()


def installed(computer, name):
    return (Environment(computer.home / "envs/new").site / name / "__init__.py").read_text().removeprefix("# ")


@pytest.fixture
def six(torch_index, miniatures):
    wheel = miniatures.plain("six", "1.0")
    torch_index.add(wheel)
    return wheel


@pytest.fixture
def torch(torch_index):
    return torch_index.wheels[f"torch-2.7.1{LABEL}-py3-none-any.whl"]


def test_a_wrong_hash_stops_the_plan_before_any_download(computer, torch_index, six):
    file = project(computer, "torch==2.7.1", "Six==1.0 \\", f"    --hash={WRONG} \\", f"    --hash {WRONG[:-1]}1")
    run = set_up(computer, file)
    assert_refused(computer, run, six.name)
    assert hash_of(six).removeprefix("sha256:") in run.json["error"]
    assert torch_index.downloads == []


def test_one_right_hash_among_several_is_enough_and_the_unhashed_are_named(computer, six):
    lines = ["six==1.0 \\", f"  --hash={WRONG} \\", f"  --hash={hash_of(six)}", "  # via torch"]
    run = set_up(computer, project(computer, "torch==2.7.1", *lines, f"six==0.1 ; os_name == 'x' --hash={WRONG}"))
    assert run.code == 0
    assert installed(computer, "six") == "1.0"
    [note] = run.json["notes"]
    assert note.startswith("The project has no hash for ")
    assert "six" not in note


@pytest.mark.parametrize("algorithm", ["sha384", "sha512"])
def test_other_algorithms_are_checked_on_the_download_and_on_its_cached_copy(computer, torch_index, six, algorithm):
    file = project(computer, "torch==2.7.1", f"six==1.0 --hash={algorithm}:00")
    for _ in range(2):
        assert_refused(computer, set_up(computer, file), six.name)
    assert torch_index.downloads.count(six.name) == 1
    assert set_up(computer, project(computer, "torch==2.7.1", f"six==1.0 --hash={hash_of(six, algorithm)}")).code == 0


@pytest.mark.parametrize("given", ["md5:00", "00", "sha256:", ""])
def test_a_hash_that_pip_refuses_is_refused(computer, given):
    run = set_up(computer, project(computer, "torch==2.7.1", f"six==1.0 --hash={given}"))
    assert run.code == 2
    assert "Line 2 of " in run.json["error"]


@pytest.mark.parametrize("algorithm", ["sha256", "md5"])
@pytest.mark.parametrize("local", [False, True])
def test_a_hash_in_an_address(computer, torch_index, six, algorithm, local):
    address = six.as_uri() if local else f"{torch_index.root}/files/{six.name}"
    right = hash_of(six, algorithm).replace(":", "=")
    wrong = right[:-4] + "0000"
    assert_refused(computer, set_up(computer, project(computer, "torch==2.7.1", f"six @ {address}#{wrong}")), six.name)
    assert set_up(computer, project(computer, "torch==2.7.1", f"{address}#{right}")).code == 0


@pytest.mark.parametrize("lines", [["./six-1.0-py3-none-any.whl"], ["-f .", "six==1.0"]])
def test_a_local_file(computer, torch_index, miniatures, lines):
    wheel = miniatures.plain("six", "1.0")
    file = project(computer, "torch==2.7.1", "\n".join(lines) + f" --hash={WRONG}")
    shutil.copy(wheel, file.parent)
    assert_refused(computer, set_up(computer, file, "--dry-run"), wheel.name, 1 + len(lines))


@pytest.mark.parametrize("in_a_folder", [False, True])
def test_of_a_releases_wheels_the_hashed_one_is_installed(computer, torch_index, wheels, six, in_a_folder):
    file = project(computer, "torch==2.7.1", f"six==1.0 --hash={hash_of(six)}", "-f ." * in_a_folder)
    later = wheels.wheel("six", "1.0", {"six/__init__.py": "uploaded later"})
    preferred = computer.write(file.with_name("six-1.0-9-py3-none-any.whl"), later.read_bytes())
    if in_a_folder:
        shutil.copy(torch_index.wheels.pop(six.name), file.parent)
    else:
        torch_index.add(preferred)
    assert set_up(computer, file).code == 0
    assert installed(computer, "six") == "1.0"


def test_hashes_of_another_pythons_wheels_choose_that_python(computer, torch_index, miniatures):
    system = "win_amd64" if WINDOWS else "manylinux1_x86_64"
    for tag in (f"cp{PYTHON.replace('.', '')}", "cp39"):
        content = miniatures.plain("numpy", "1.19.5", f"{tag} ; os_name == 'x'").read_bytes()
        wheel = computer.write(computer.folder / f"numpy-1.19.5-{tag}-{tag}-{system}.whl", content)
        torch_index.add(wheel)
    [made] = planned(computer, "torch==2.7.1", f"numpy==1.19.5 --hash={hash_of(wheel)}")["environments"]
    assert made["python_version"] == "3.9"


@pytest.mark.parametrize("algorithm", ["sha256", "sha512"])
def test_a_source_archive_is_checked_before_its_code_runs(computer, torch_index, miniatures, algorithm):
    ran = computer.folder / "ran"
    archive = source_archive(miniatures.plain("old", "1.0", "helper"), f"open({str(ran)!r}, 'w').close()")
    torch_index.add(archive, miniatures.plain("helper", "1.0"))
    run = set_up(computer, project(computer, "torch==2.7.1", f"old==1.0 --hash={algorithm}:00"))
    assert_refused(computer, run, archive.name)
    assert not ran.exists()
    run = set_up(computer, project(computer, "torch==2.7.1", f"old==1.0 --hash={hash_of(archive, algorithm)}"))
    assert run.code == 0
    assert installed(computer, "old") == "1.0"
    assert installed(computer, "helper") == "1.0"


def test_a_line_that_allows_only_the_source_archive_gets_that(computer, torch_index, wheels, six):
    archive = source_archive(wheels.wheel("six", "1.0", {"six/__init__.py": "# from source"}))
    torch_index.add(archive)
    run = set_up(computer, project(computer, "torch==2.7.1", f"six==1.0 --hash={hash_of(archive)}"))
    assert run.code == 0
    assert installed(computer, "six") == "from source"


@pytest.mark.parametrize("pin", ["torch==2.7.1", "torch==2.7.1+cpu"])
def test_a_framework_is_held_to_its_hashes_whatever_build_is_chosen(computer, torch, pin):
    assert_refused(computer, set_up(computer, project(computer, f"{pin} --hash={WRONG}")), torch.name, 1)
    assert TORCH in planned(computer, f"{pin} --hash={hash_of(torch)}")["requirements"]


@linux_only("PyPI's PyTorch for Windows has no CUDA")
def test_the_hashed_build_is_preferred_to_a_better_one(computer, torch_index, torch, miniatures):
    computer.play()
    torch_index.add(miniatures.plain("torch", "2.7.1+cu118"))
    assert "torch==2.7.1+cu118" in planned(computer, "torch==2.7.1")["requirements"]
    assert TORCH in planned(computer, f"torch==2.7.1 --hash={hash_of(torch)}")["requirements"]


@linux_only("the miniature ONNX Runtime is an ELF file")
def test_hashes_hold_for_another_packaging_and_for_nvidias_wheels(computer, torch_index, wheels, miniatures):
    gpu, cudnn = miniatures.onnxruntime(), wheels.cuda("nvidia-cudnn-cu12", "9.3.0.75")
    torch_index.add(gpu, *miniatures.cuda_12(), wheels.cuda("nvidia-cudnn-cu12", "9.10.2.21"))
    assert_refused(computer, set_up(computer, project(computer, f"onnxruntime==1.22.0 --hash={WRONG}")), gpu.name, 1)
    lines = ("onnxruntime-gpu==1.22.0", "nvidia-cudnn-cu12==9.3.0.75 --hash=")
    assert_refused(computer, set_up(computer, project(computer, "\n".join(lines) + WRONG)), cudnn.name)
    assert "nvidia-cudnn-cu12==9.3.0.75" in planned(computer, "\n".join(lines) + hash_of(cudnn))["requirements"]


def test_require_hashes_refuses_a_package_without_one(computer, torch, six):
    run = set_up(computer, project(computer, "--require-hashes", f"torch==2.7.1 --hash={hash_of(torch)}", "six==1.0"))
    assert run.code == 1
    assert "says --require-hashes, and has no hash for " in run.json["error"]


def test_a_repair_and_a_pack_are_held_to_a_constraints_hashes(computer, broken, index):
    cudnn = next(path for name, path in index.wheels.items() if "cudnn" in name)
    pin, before = "==".join(cudnn.name.split("-")[:2]), broken.contents()
    limits = computer.write(computer.home / "limits.txt", f"{pin} --hash=sha512:00")
    computer.environ["PIP_CONSTRAINT"] = str(limits)
    assert_refused(computer, computer.on(broken, "fix", "--yes"), cudnn.name, 1)
    assert_refused(computer, computer.on(broken, "pack", "pack", "--yes"), cudnn.name, 1)
    assert broken.contents() == before
    assert list(computer.home.glob("pack/*.whl")) == []
    limits.write_text(f"{pin} --hash={hash_of(cudnn)}")
    assert computer.on(broken, "fix", "--yes").code == 0


def test_a_file_in_an_offline_pack(computer, torch):
    assert computer.gpuenv("pack", "torch==2.7.1", "pack", "--python-version", PYTHON, "--yes").code == 0
    computer.environ["PIP_INDEX_URL"] = closed_port_url()
    file = project(computer, f"torch==2.7.1 --hash={WRONG}")
    assert_refused(computer, set_up(computer, file, "--yes", "--find-links", "pack", "--offline"), torch.name, 1)


def test_a_set_up_that_waited_for_the_driver(computer, six, driver):
    working = dict(computer.environ)
    computer.remove_driver()
    computer.plug_in(0x10DE, 0x2204)
    assert set_up(computer, project(computer, "torch==2.7.1", f"six==1.0 --hash={WRONG}")).json["resume"]
    if WINDOWS:
        computer.install_driver(driver)
    computer.environ.update(working)
    assert_refused(computer, computer.gpuenv("setup", "--resume", "--yes", "--json"), six.name)
