"""A requirement whose path is missing stops the set-up, and is never replaced by the index's package of that name."""

import pytest

from gpuenv_gui.model.errors import BadInput
from tests.support.setups import planned, project, read, set_up

WHEEL = "inhouse-1.0-py3-none-any.whl"


@pytest.mark.parametrize(
    "line",
    [
        "inhouse @ file:///missing",
        f"inhouse @ file:///missing/{WHEEL}",
        "inhouse[fast] @ file://localhost/home/me/work/inhouse",
        "inhouse @ file:///home/me/run_1700000000/work",
        "inhouse @ file:///home/me/ci/inhouse/work",
        f"inhouse @ file:///C:/Users/me/My%20Wheels/{WHEEL}#sha256=00",
        "inhouse @ git+file:///missing/inhouse@main",
        "inhouse @ ./inhouse",
        f"file:///missing/{WHEEL}",
        f"./{WHEEL}",
        WHEEL,
        f"wheels\\{WHEEL}",
        f"C:\\wheels\\{WHEEL}",
        "../inhouse[fast]",
        "~/missing/inhouse",
        "dist/inhouse-1.0.tar.gz",
        "-e ./inhouse",
        "-e inhouse",
        "--editable=D:\\code\\inhouse",
        "-e file:///missing#egg=inhouse",
    ],
)
def test_a_missing_path_is_named(tmp_path, line):
    with pytest.raises(BadInput) as raised:
        read(tmp_path, f"torch\n{line}\n")
    assert f"Line 2 of {tmp_path / 'requirements.txt'}, “{line}”, names a path that is not" in str(raised.value.text)


@pytest.mark.parametrize(
    "path",
    [
        "home/conda/feedstock_root/build_artifacts/numpy_1733250440834/work",
        "home/conda/feedstock_root/build_artifacts/bld/rattler-build_numpy_1785888127/work",
        "Users/runner/miniforge3/conda-bld/numpy_1695290862901/work",
        "tmp/build/80754af9/numpy_1620827162558/work",
        "work/mkl/numpy_and_numpy_base_1682953417311/work",
        "C:/b/abs_16b2j7ad8n/croot/numpy_and_numpy_base_1704311752418/work",
        "C:/ci_311/numpy_1676425458225/work",
        "D:/bld/numpy_1610324703282/work",
        "D:/bld/bld/rattler-build_numpy_1756649018/work",
    ],
)
def test_a_conda_build_path_stands_for_the_indexs_package(tmp_path, path):
    found = read(tmp_path, f"numpy @ file:///{path}")
    assert found.requirements == ("numpy",)
    assert found.hashed == ()


def test_a_conda_build_path_that_ends_in_a_wheel_gives_its_version(tmp_path):
    path = "croot/numpy_and_numpy_base_1708638617955/work/dist/numpy-1.26.4-cp310-cp310-linux_x86_64.whl#sha256=d8cd"
    found = read(tmp_path, f"numpy @ file:///{path}")
    assert found.requirements == ("numpy==1.26.4",)
    assert found.hashed == ()


def test_a_folder_that_only_resembles_condas_is_missing(tmp_path):
    with pytest.raises(BadInput, match="six"):
        read(tmp_path, "six @ file:///home/bob/ci/myproj_2/work/six")


def test_paths_that_are_there_are_used_or_left_out(tmp_path, monkeypatch):
    (tmp_path / "my libs/inhouse").mkdir(parents=True)
    wheel = tmp_path / "my libs" / WHEEL
    wheel.touch()
    folder = wheel.with_name("inhouse")
    sources = [
        "-e .",
        "-e .[dev]",
        '-e "my libs/inhouse"',
        f"inhouse @ {folder.as_uri()}",
        "-e git+https://x.example/a",
    ]
    (tmp_path / "my libs/more.txt").write_text(f".\\my libs\\{WHEEL}")
    found = read(tmp_path, "\n".join([*sources, "-r my libs/more.txt"]))
    assert found.requirements == (f"inhouse @ {wheel.as_uri()}",)
    assert len(found.notes) == len(sources)


def test_the_indexs_package_of_that_name_is_not_installed(computer, torch_index, miniatures):
    torch_index.add(miniatures.plain("inhouse", "9.9"))
    for marker in ("", " ; python_version >= '3'"):
        run = set_up(computer, project(computer, "torch==2.7.1", f"inhouse @ file:///missing{marker}"))
        assert run.code == 2
        assert torch_index.downloads == []
        assert "“inhouse @ file:///missing" in run.json["error"]
    for_others = planned(computer, "torch==2.7.1", "inhouse @ file:///missing ; sys_platform == 'darwin'")
    assert "inhouse==9.9" not in for_others["requirements"]
