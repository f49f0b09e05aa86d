"""conda's environment.yml."""

import pytest

from tests.support.project_files import PROJECT, machine, read, refusal, said, wanted

WRITTEN = """\
name: app
channels: [pytorch, nvidia, conda-forge]
dependencies:
  - python=3.10.4
  - pip>=20
  - pytorch::pytorch=2.1.0
  - torchvision
  - pytorch-cuda=12.1
  - numpy=1.24
  - opencv
  - matplotlib-base >= 3.5, <4
  - ffmpeg=6.1.1
  - faiss-gpu
  - mkl
  - pip:
    - einops==0.7.0
    - -r more.txt
    - -e git+https://git.example/clip.git@main#egg=clip
variables: {HF_HOME: models}
"""
EXPORTED = """\
dependencies:
  - _libgcc_mutex=0.1=main
  - ca-certificates=2023.08.22=h06a4308_0
  - cudatoolkit=11.3.1=h2bc3f7f_2
  - ffmpeg=4.3=hf484d3e_0
  - jpeg=9e=h5eee18b_1
  - libgcc-ng=11.2.0=h1234567_1
  - librosa=0.10.1=pyhd8ed1ab_0
  - mkl_fft=1.3.8=py39h5eee18b_0
  - numpy=1.24.3=py39hf6e8229_1
  - numpy-base=1.24.3=py39h060ed82_1
  - python=3.9.18=h955ad1f_0
  - pytorch=1.12.1=py3.9_cuda11.3_cudnn8.3.2_0
  - pytorch-mutex=1.0=cuda
  - pywin32=305=py39h2bbff1b_0
  - pip:
      - tqdm==4.66.1
prefix: /home/someone/miniconda3/envs/app
"""


def listing(*lines):
    return {"environment.yml": "dependencies:\n" + "".join(f"  - {line}\n" for line in lines)}


def test_condas_packages_become_pypis_and_the_rest_is_accounted_for(tmp_path):
    project = read(tmp_path, {"environment.yml": WRITTEN, "more.txt": "timm"})
    names = [
        "einops==0.7.0",
        "matplotlib<4,>=3.5",
        "numpy==1.24.*",
        "opencv-python",
        "timm",
        "torch==2.1.0",
        "torchvision",
    ]
    assert wanted(project) == names
    assert (project.python, project.variant, project.conda) == ("==3.10.*", "cu121", ("ffmpeg=6",))
    assert project.from_conda == ("numpy", "opencv-python", "matplotlib")
    for left_out in ("faiss-gpu", "mkl", "clip.git", "HF_HOME"):
        assert left_out in said(project.notes)


@pytest.mark.parametrize("has_builds", [True, False])
def test_an_export_keeps_its_versions_and_drops_its_system_libraries(tmp_path, has_builds):
    lines = (line if has_builds else "=".join(line.split("=")[:2]) for line in EXPORTED.split("\n")[:15])
    text = "\n".join([*lines, *EXPORTED.split("\n")[15:]])
    project = read(tmp_path, {"environment.yml": text})
    assert wanted(project) == ["librosa", "numpy", "torch==1.12.1", "tqdm==4.66.1"]
    assert {"librosa==0.10.1", "numpy==1.24.3"} <= set(project.preferred)
    assert (project.python, project.variant, project.conda) == ("==3.9.*", "cu113", ())
    assert "ffmpeg" in said(project.notes)
    assert "pywin32" in wanted(read(tmp_path, {}, on=machine(system="windows")), system="windows")


@pytest.mark.parametrize(
    ("spec", "requirement"),
    [
        ("scipy 1.11", "scipy==1.11.*"),
        ("scipy==1.11", "scipy==1.11"),
        ("scipy = 1.11.*", "scipy==1.11.*"),
        ("scipy=1.11*", "scipy==1.11.*"),
        ("SciPy 1.11.4 py311_0", "scipy==1.11.4.*"),
        ("conda-forge/linux-64::scipy>=1.9.*", "scipy>=1.9"),
        ("scipy[version='>=1.9,<2', build=py*]", "scipy<2,>=1.9"),
        ("scipy=1.10|1.11", "scipy<1.12,>=1.10"),
        ("scipy~=1.9.2", "scipy~=1.9.2"),
        ("pytorch=*=*cuda*", "torch"),
        ("onnxruntime=1.17=*cuda*", "onnxruntime-gpu==1.17.*"),
        ("tensorflow-gpu=2.4.1=h30adc30_0", "tensorflow-gpu==2.4.1"),
        ("sel(linux): pyg", "torch-geometric"),
    ],
)
def test_each_of_condas_spellings(tmp_path, spec, requirement):
    assert wanted(read(tmp_path, listing(spec, "sel(win): other"))) == [requirement]


def test_a_program_keeps_only_its_major_release_or_upper_limit(tmp_path):
    project = read(tmp_path, listing("numpy", "ffmpeg>=4,<7", "git>=2", "sox=14.*"))
    assert project.conda == ("ffmpeg<7", "git", "sox=14")


def test_pips_line_wins_as_it_does_after_conda(tmp_path):
    lines = ("numpy=1.19", "scipy=1.9", "opencv", "pip: [numpy==1.23.5, scipy, opencv-python-headless]")
    assert wanted(read(tmp_path, listing(*lines))) == [
        "numpy==1.23.5",
        "opencv-python-headless",
        "scipy",
        "scipy==1.9.*",
    ]


def test_the_pip_section_installs_the_project_itself(tmp_path):
    own = PROJECT + 'dependencies = ["torch"]\noptional-dependencies = {ui = ["gradio"]}'
    files = {**listing("python", "pip:\n    - -e .[ui]"), "pyproject.toml": own, "app.py": ""}
    project = read(tmp_path, files, "environment.yml")
    assert wanted(project) == ["gradio", "torch"]
    assert project.editable == (str(tmp_path),)


def test_a_native_package_that_the_table_lacks_is_not_taken_from_the_index(tmp_path):
    project = read(tmp_path, listing("numpy", "aligner=2.1=h43eeafb_2"))
    assert wanted(project) == ["numpy"]
    assert "aligner" in said(project.notes)


def test_another_kind_of_yaml_is_refused(tmp_path):
    assert "not a conda environment file" in refusal(tmp_path, {"compose.yml": "services: {}"}, "compose.yml")
