"""How a requirements file is read, and which builds and Python follow from it. No index is asked."""

import pytest

from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.setup import BasePython, Project
from gpuenv_gui.plan.described import other_machine
from gpuenv_gui.plan.setup.goal import goal_for, goal_of
from gpuenv_gui.plan.setup.own_cuda import unfit_packages
from gpuenv_gui.plan.setup.stacks import SetupConditions, proposal_for, stacks_for
from gpuenv_gui.plan.wanted import parse_package, parse_wanted
from tests.support.setups import read

LINUX = other_machine("linux", "RTX 2080 Ti", "580.95.05")
WINDOWS = other_machine("windows", "RTX 2080 Ti", "580.97")
TYPICAL = """# 依赖
torch >= 2.1 , <3   # a comment
numpy==1.26.4 \\
    --hash=sha256:00

pywin32 ; sys_platform == "win32"
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding, newline):
    found = read(tmp_path, TYPICAL.replace("\n", newline).encode(encoding))
    assert found.requirements == ("torch<3,>=2.1", "numpy==1.26.4", 'pywin32; sys_platform == "win32"')


def test_includes_options_and_what_is_left_out(tmp_path):
    lines = [
        "-r base.txt",
        "-c limits.txt",
        "-i https://user:${TOKEN}@mirror.example/simple",
        "--extra-index-url=https://more.example/simple",
        "-f https://download.pytorch.org/whl/torch_stable.html",
        "git+https://user:s3cret@git.example/clip.git",
        "certifi @ file:///croot/certifi_1690232220950/work/certifi",
        "https://files.example/flash_attn-2.7.4%2Bcu12-cp311-cp311-linux_x86_64.whl",
        "--pre",
    ]
    found = read(tmp_path, "\n".join(lines), base="-r requirements.txt\njax", limits="numpy<2")
    assert found.requirements == ("jax", "certifi", f"flash-attn @ {lines[-2]}")
    assert [line.requirement for line in found.constraints] == ["numpy<2"]
    assert found.index_url == "https://user:s3cret@mirror.example/simple"
    assert found.extra_urls == ("https://more.example/simple",)
    assert found.find_links == ()
    notes = " ".join(map(str, found.notes))
    assert [words in notes for words in ("torch_stable", "clip.git", "--pre", "s3cret")] == [True, True, True, False]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("torch\nnumpy=1.19.2=py38_0", "Line 2 of .* is in conda's format"),
        ("pip install torch", "Line 1 of .* is not a requirement"),
        ("# nothing", "lists no package"),
        ("-r gone.txt", "gone.txt does not exist"),
        ("-r https://files.example/more.txt", "includes a file on the web"),
        ("x\n" * 1_100_000, "2 MB at most"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_that_is_not_one_says_why(tmp_path, content, words):
    with pytest.raises(BadInput, match=words):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("wanted", "installed", "python", "conda"),
    [
        ("tensorflow==2.19", ["3.8.10", "3.11.2"], "3.11", ()),
        ("tensorflow==2.19", ["3.13.1"], "3.12", ("python=3.12",)),
        ("torch", ["3.10.12"], "3.10", ()),
        ("torch", ["3.6.8"], "3.13", ("python=3.13",)),
        ("tensorflow==2.10", ["3.8.10"], "3.8", ()),
        ("tensorflow==1.15", ["3.7.9"], "3.7", ("python=3.7", "cudatoolkit=10.0", "cudnn=7.6")),
        ("tensorflow==2.3", [], "3.8", ("python=3.8", "cudatoolkit=10.1", "cudnn=7.6")),
        ("tensorflow==2.4", ["3.8.10"], "3.8", ("python=3.8", "cudatoolkit=11.0", "cudnn=8.0")),
    ],
)
def test_an_installed_python_unless_it_costs_too_much(wanted, installed, python, conda):
    conditions = SetupConditions(LINUX, tuple(BasePython(f"/{python}", python) for python in installed))
    best = stacks_for(conditions, goal_for(parse_wanted(wanted)).needs)[0]
    assert best.python_version == python
    assert best.conda == conda


@pytest.mark.parametrize(
    ("machine", "lines", "wanted", "unwanted"),
    [
        (WINDOWS, ["torch==2.5.1"], "torch==2.5.1+cu124", "torchvision"),
        (LINUX, ["torch==2.5.1+cu118", "triton==3.1.0"], "torch==2.5.1+cu118", "triton"),
        (LINUX, ["torch @ https://x.example/torch-2.5.1%2Bcpu-py3-none-any.whl"], "torch==2.5.1,!=", "x.example"),
        (LINUX, ["onnxruntime==1.22.0"], "onnxruntime-gpu[cuda,cudnn]==1.22.0", "onnxruntime=="),
        (LINUX, ["torch==2.5.1", "onnxruntime==1.22.0"], "onnxruntime==1.22.0", "onnxruntime-gpu"),
        (LINUX, ["tensorflow-cpu~=2.18.0"], "tensorflow[and-cuda]==2.18.1", "-cpu"),
        (LINUX, ["jax[cpu]==0.5.3", "jaxlib==0.5.3"], "jax[cuda12]==0.5.3", "jaxlib"),
        (WINDOWS, ["tensorflow==2.10.0; os_name == 'nt'", "tensorflow>2.15; os_name != 'nt'"], "==2.10.0", "2.15"),
    ],
)
def test_a_projects_framework_becomes_the_build_for_this_gpu(machine, lines, wanted, unwanted):
    goal = goal_of(Project("requirements.txt", tuple(lines)), machine)
    asked = " ".join(proposal_for(stacks_for(SetupConditions(machine), goal.needs)[0], goal).requirements)
    assert wanted in asked, asked
    assert unwanted not in asked, asked


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("Faster_Whisper", "faster-whisper"),
        ("vllm[audio] >= 0.9, <1", "vllm[audio]<1,>=0.9"),
        ("xgboost 3.2", "xgboost==3.2"),
        ("xgboost=3.2", "xgboost==3.2"),
        ("pytorch>=2.5", "torch>=2.5"),
    ],
)
def test_any_package_is_a_project_of_one_line(typed, line):
    assert parse_package(typed).requirements == (line,)


@pytest.mark.parametrize(
    "typed", ["", "two words", "x @ https://example.org/x.whl", "x; os_name == 'nt'", "x.whl", "requirements.txt"]
)
def test_what_is_no_name_is_refused(typed):
    with pytest.raises(BadInput, match="is not a package's name"):
        parse_package(typed)


@pytest.mark.parametrize(
    ("gpu", "driver", "versions", "constraints"),
    [
        ("RTX 3060", "470.256.02", {"ctranslate2": "4.6.0"}, ["ctranslate2<4"]),
        ("GTX 1080", "580.95.05", {"vllm": "0.9", "cupy-cuda13x": "14"}, ["vllm<0", "cupy-cuda13x<0"]),
        ("RTX 3060", "560.94", {"libs-cu12": "4", "libs-cu13": "4", "cuda-python": "13.1"}, ["cuda-python<13"]),
        ("RTX 5090", "580.95.05", {"ctranslate2": "3.24", "nvidia-cufft": "12.0"}, []),
    ],
)
def test_packages_that_the_machine_cannot_run_are_barred(gpu, driver, versions, constraints):
    unfit = unfit_packages(other_machine("linux", gpu, driver), versions)
    assert [package.constraint for package in unfit] == constraints


@pytest.mark.parametrize("line", ["jax[cuda12]", "cupy-cuda12x"])
def test_the_cuda_that_a_line_names_holds_where_it_fits(line):
    goal = goal_of(Project("requirements.txt", (line,)), LINUX)
    [build] = stacks_for(SetupConditions(LINUX), goal.needs)[0].builds
    assert build.cuda.startswith("12.")
