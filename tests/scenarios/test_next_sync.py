"""What the real uv does to a working environment, and what check, history and undo say before and after."""

import json

import pytest

from tests.support.locked_projects import UvProject, pyproject
from tests.support.platforms import linux_only
from tests.support.setups import cpu_torch, torch_wheels
from tests.support.stack import CUDNN, CUDNN_VERSION, OLD_CUDNN, PINS

pytestmark = linux_only("these miniatures are ELF files")
WHEELS = [f"{name}=={version}" for name, version in PINS.items()]


@pytest.fixture
def served(computer, index, wheels, miniatures):
    computer.play(driver="560.94", cuda=12060)
    index.add(wheels.tensorflow(), miniatures.onnxruntime(), miniatures.onnxruntime(gpu=False), *miniatures.cuda_12())
    index.add(miniatures.plain("rich", "1"), miniatures.plain("rich", "2"))
    computer.environ.update(UV_DEFAULT_INDEX=index.url, UV_LINK_MODE="copy")
    return index


@pytest.fixture
def synced(computer, served):
    def make(*dependencies, more="", options=()):
        return UvProject(computer, pyproject(*dependencies, more=more)).sync(*options)

    return make


def uv_run(project):
    project.tool("run", "python", "-B", "-c", "pass")


def pip(project, command, *arguments):
    project.tool("pip", command, "--python", project.environment.python, *arguments)


def warning(computer, project):
    checked = computer.on(project.environment, "check")
    assert checked.codes() in ([], ["sync-reverts"])
    return checked.codes() and checked.finding("sync-reverts")


def repair(computer, project):
    assert computer.on(project.environment, "fix", "--yes", "--env-only").code == 0


def latest(computer, project):
    return computer.on(project.environment, "history").json["repairs"][0]


def undo(computer, project):
    run = computer.on(project.environment, "undo", "--yes")
    assert run.code == 0, run.err


def test_a_sync_removes_the_wheels_that_the_lock_lacks(computer, synced):
    project = synced("tensorflow")
    before = project.environment.contents()
    assert "sync-reverts" not in computer.on(project.environment, "check").codes()
    repair(computer, project)
    found = warning(computer, project)
    assert found["title"] == "The next “uv sync” would stop TensorFlow 2.19.1 from using the GPU"
    assert f"{CUDNN} {CUDNN_VERSION} would be removed." in found["evidence"]

    uv_run(project)
    assert latest(computer, project)["state"] == "done"
    pip(project, "uninstall", CUDNN)
    assert latest(computer, project)["state"] == "partly-reverted"
    assert latest(computer, project)["since"] == [f"{CUDNN} has been removed since."]
    project.sync()
    assert not computer.ask_tensorflow(project.environment, "tf.usable")
    assert latest(computer, project)["state"] == "reverted"
    assert "Undone since by another tool" in computer.gpuenv("history").out
    undo(computer, project)
    assert {name: value for name, value in project.environment.contents().items() if "pycache" not in name} == before


@pytest.mark.parametrize("commands", [["run"], ["sync"], ["run", "sync"]], ids=" ".join)
def test_undo_works_after_the_cpu_variant_has_come_back(computer, synced, commands):
    project = synced("onnxruntime")
    uv_run(project)
    before = project.environment.contents()
    repair(computer, project)
    found = warning(computer, project)
    assert "“uv run”" in found["title"]
    assert found["evidence"][0] == "onnxruntime 1.22.0 would be installed over the files of onnxruntime-gpu."
    for command in commands:
        uv_run(project) if command == "run" else project.sync()
    assert computer.on(project.environment, "check").code == 1
    listed = latest(computer, project)
    assert listed["state"] == ("reverted" if "sync" in commands else "partly-reverted")
    assert "onnxruntime 1.22.0 has been put back since." in listed["since"]
    assert listed["can_undo"]
    undo(computer, project)
    assert project.environment.contents() == before


def test_fix_repairs_the_wreckage_of_a_run_and_a_sync(computer, synced):
    project = synced("onnxruntime")
    uv_run(project)
    before = project.environment.contents()
    repair(computer, project)
    uv_run(project)
    project.sync()
    assert not (project.environment.site / "onnxruntime/__init__.py").exists()
    repair(computer, project)
    assert computer.on(project.environment, "check").code == 0
    states = [item["state"] for item in computer.on(project.environment, "history").json["repairs"]]
    assert states == ["done", "reverted"]
    undo(computer, project)
    undo(computer, project)
    assert project.environment.contents() == before


def test_an_edit_in_a_package_that_came_back_is_not_lost(computer, synced):
    project = synced("onnxruntime")
    repair(computer, project)
    project.sync()
    (project.environment.site / "onnxruntime/__init__.py").write_text("mine = 1")
    assert "has changed since" in computer.on(project.environment, "undo", "--yes").json["error"]


def test_another_release_since_is_kept_and_fix_is_named(computer, served, synced, miniatures):
    project = synced("onnxruntime")
    repair(computer, project)
    served.add(miniatures.onnxruntime("1.23.0", gpu=False))
    project.sync("--upgrade")
    assert "onnxruntime has been changed to 1.23.0 since." in latest(computer, project)["since"]
    refused = computer.on(project.environment, "undo", "--yes")
    assert "To repair the environment as it is now: gpuenv fix" in refused.json["error"]


def test_a_hook_alone_is_not_in_place_once_a_sync_has_taken_its_files(computer, synced):
    project = synced("onnxruntime-gpu")
    pip(project, "install", *WHEELS, "nvidia-curand-cu12", "nvidia-cuda-nvrtc-cu12")
    repair(computer, project)
    assert latest(computer, project)["changes"] == ["Added a start-up hook"]
    project.sync()
    assert latest(computer, project)["state"] == "reverted"
    assert latest(computer, project)["since"] == ["The start-up hook for ONNX Runtime has stepped aside"]


def test_a_run_puts_an_unfit_wheel_back(computer, served, synced, wheels):
    served.add(wheels.cuda(CUDNN, OLD_CUDNN))
    old = [f"{name}=={version}" for name, version in {**PINS, CUDNN: OLD_CUDNN}.items()]
    project = synced("tensorflow", *old)
    uv_run(project)
    before = project.environment.contents()
    repair(computer, project)
    assert f"would be replaced with {OLD_CUDNN}, which does not fit" in warning(computer, project)["evidence"][0]
    uv_run(project)
    assert latest(computer, project)["state"] == "reverted"
    undo(computer, project)
    assert project.environment.contents() == before


def test_a_run_puts_the_cpu_build_back(computer, served, synced, wheels, miniatures):
    served.add(cpu_torch(wheels, "2.7.1"))
    project = synced("torch")
    served.add(*torch_wheels(wheels, miniatures)[:-2])
    pip(project, "install", "torch===2.7.1")
    assert warning(computer, project)["evidence"] == [
        "torch 2.7.1 would be replaced with 2.7.1+cpu, which has no CUDA."
    ]


@pytest.mark.parametrize(("locked", "harmful"), [("2.7.0", False), ("2.7.1", False), ("2.14.1", True)])
def test_another_release_is_a_loss_only_if_it_does_not_fit(computer, served, synced, wheels, locked, harmful):
    served.add(wheels.torch(locked, "12.6", tuple(PINS.items())))
    project = synced("torch")
    served.add(wheels.torch("2.7.1+cu126", "12.6", tuple(PINS.items())))
    pip(project, "install", "torch==2.7.1+cu126")
    found = warning(computer, project)
    assert bool(found) == harmful
    assert not found or found["evidence"][0].endswith("which this GPU or driver can't run.")
    uv_run(project)
    assert (project.environment.site / f"torch-{locked}.dist-info").exists()


def test_differences_in_other_packages_draw_no_warning(computer, synced):
    project = synced("tensorflow", "rich==1", *WHEELS)
    pip(project, "install", "rich==2", "nvidia-curand-cu12")
    assert not warning(computer, project)


@pytest.mark.parametrize(
    ("more", "options"),
    [
        (f"[project.optional-dependencies]\ngpu = {json.dumps(WHEELS)}\nother = ['rich']\n", ["--extra", "gpu"]),
        (f"[dependency-groups]\ngpu = {json.dumps(WHEELS)}\n", ["--group", "gpu"]),
        (f"[dependency-groups]\ndev = {json.dumps(WHEELS)}\n", []),
        (
            f"[dependency-groups]\nold = ['{CUDNN}=={OLD_CUDNN}']\nnew = {json.dumps(WHEELS)}\n"
            "[tool.uv]\ndefault-groups = ['old']\nconflicts = [[{group = 'old'}, {group = 'new'}]]\n",
            ["--no-group", "old", "--group", "new"],
        ),
        ("[tool.uv.workspace]\nmembers = ['gpu']\n", ["--all-packages"]),
    ],
    ids=["extra", "group", "default group", "conflicting groups", "member"],
)
def test_what_the_project_was_synced_with_draws_no_warning(computer, served, synced, wheels, more, options):
    served.add(wheels.cuda(CUDNN, OLD_CUDNN))
    member = f'[project]\nname = "gpu"\nversion = "1"\ndependencies = {json.dumps(WHEELS)}\n'
    computer.write(computer.home / "thesis/gpu/pyproject.toml", member)
    assert not warning(computer, synced("tensorflow", more=more, options=options))


@pytest.mark.parametrize(("platform", "is_kept"), [("linux", True), ("win32", False)])
def test_markers_decide(computer, synced, platform, is_kept):
    project = synced("tensorflow", *(f"{line}; sys_platform == '{platform}'" for line in WHEELS))
    pip(project, "install", *WHEELS)
    assert bool(warning(computer, project)) != is_kept


def test_the_systems_own_copies_make_the_wheels_needless(computer, synced, wheels):
    project = synced("tensorflow", *(line for line in WHEELS if "cufft" not in line))
    pip(project, "install", *WHEELS)
    assert warning(computer, project)["evidence"] == ["nvidia-cufft-cu12 11.2.3.61 would be removed."]
    copy = computer.write(computer.root / "usr/lib/libcufft.so.11", wheels.library("libcufft.so.11"))
    computer.cache_libraries(copy.parent)
    assert not warning(computer, project)


@pytest.mark.parametrize(
    "text",
    ["", "[[package", "version = 9", "version = 1\npackage = [1]", "version = 1\n" + "# x\n" * 600_000],
    ids=["empty", "cut", "newer", "misshapen", "huge"],
)
def test_a_lock_that_cannot_be_read_is_a_note(computer, healthy, text):
    computer.write(healthy.prefix.parent / "pyproject.toml", "")
    computer.write(healthy.prefix.parent / "uv.lock", text)
    checked = computer.on(healthy, "check")
    assert (checked.code, checked.codes()) == (0, [])
    assert checked.finding("not-checked")["title"] == "What “uv sync” would change here was not checked"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_lock_saved_on_windows_gives_the_same_warning(computer, synced, encoding):
    project = synced("tensorflow")
    pip(project, "install", *WHEELS)
    expected, lock = warning(computer, project), project.folder / "uv.lock"
    lock.write_bytes(lock.read_text().replace("\n", "\r\n").encode(encoding))
    assert expected
    assert warning(computer, project) == expected


def test_a_report_keeps_the_warning_and_hides_the_projects_place(computer, served, synced):
    project = synced("tensorflow")
    pip(project, "install", *WHEELS)
    saved = computer.folder / "report.json"
    assert computer.gpuenv("report", "--python", project.environment.python, "--output", saved).code == 0
    text = saved.read_text()
    assert str(computer.home) not in text
    assert served.root not in text
    assert json.loads(text)["snapshot"]["environments"][0]["owner"]["tool"] == "uv"
    assert "sync-reverts" in computer.gpuenv("check", "--from", saved, "--json").codes()
