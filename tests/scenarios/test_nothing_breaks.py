"""A repair is judged before its commit, and proved by imports after it."""

import pytest

from gpuenv_gui.install.proof import packages_to_import
from gpuenv_gui.model.imports import PlanRejected
from gpuenv_gui.operations import fix_applying
from gpuenv_gui.probe.environment import probe_environment
from tests.support import cuda_users
from tests.support.add_ons import RTX_5090
from tests.support.extensions import KEPT, NEW, OLD, SUFFIX, Extensions, defining
from tests.support.miniatures import BUILT_FOR_NUMPY_1
from tests.support.platforms import linux_only
from tests.support.proofs import Change
from tests.support.witness import Witness

elf = linux_only("the miniature extensions are ELF")


def package(wheels, name, code="", *requires, version="1.0"):
    return wheels.wheel(name, version, {f"{name}/__init__.py": f"{code}\n"}, requires)


@pytest.fixture
def with_numpy_2(computer, wheels, index):
    """A repair takes NumPy back to a release that lacks `strings`."""
    index.add(package(wheels, "numpy", version="1.26.4"))
    numpy = package(wheels, "numpy", "strings = 1", version="2.2.6")
    return computer.environment(wheels.tensorflow(BUILT_FOR_NUMPY_1), *wheels.pinned(), numpy)


@elf
def test_a_repair_that_breaks_an_import_is_rolled_back(computer, wheels, with_numpy_2):
    environment = with_numpy_2.install(
        package(wheels, "tables", "from numpy import strings", "numpy"),
        package(wheels, "app", "import tables", "tables"),
        package(wheels, "plots", "import numpy", "numpy"),
    )
    witness = Witness(computer, environment)
    run = computer.on(environment, "fix", "--yes")
    assert run.code == 1
    assert run.json["error"].startswith(
        "The repair was reversed, because it kept tables, app from loading. When tables was imported: ImportError: "
        "cannot import name 'strings' from 'numpy'"
    )
    witness.assert_as_before()


@elf
def test_what_failed_before_is_reported_and_stops_nothing(computer, wheels, with_numpy_2):
    environment = with_numpy_2.install(package(wheels, "legacy", "import gone", "numpy"))
    run = computer.gpuenv("fix", "--yes", "--python", environment.python)
    assert run.code == 0
    said = " ".join(run.out.split())
    assert "legacy does not load" in said
    assert "No module named 'gone'" in said
    assert "This was so before the repair too" in said
    assert "No problem was found" not in said
    assert (environment.site / "numpy-1.26.4.dist-info").exists()


@elf
def test_a_dependency_that_never_loaded_is_no_alarm_while_its_users_load(computer, wheels, with_numpy_2):
    plug_in = package(wheels, "plugin", "raise OSError('already registered')", "numpy")
    environment = with_numpy_2.install(plug_in, package(wheels, "app", "", "plugin"))
    run = computer.on(environment, "fix", "--yes")
    assert "plugin" in run.json["imports"]
    assert run.codes() == []


@elf
def test_the_plan_names_what_it_will_import_and_a_dry_run_imports_nothing(computer, wheels, with_numpy_2):
    trace = computer.folder / "imported"
    environment = with_numpy_2.install(
        package(wheels, "tables", f"open({str(trace)!r}, 'a').write('x')", "numpy"), package(wheels, "unrelated")
    )
    assert computer.on(environment, "fix", "--dry-run").json["imports"] == ["numpy", "tables", "tensorflow"]
    said = computer.gpuenv("fix", "--dry-run", "--python", environment.python).out
    assert "which runs their code: numpy, tables, tensorflow." in " ".join(said.split())
    assert not trace.exists()
    assert computer.on(environment, "fix", "--yes").code == 0
    assert trace.read_text() == "xx"


@elf
def test_dependents_are_found_through_extras_and_undeclared_links(computer, wheels):
    core = {"core/__init__.py": "x = 1", "core/libcore.so": wheels.library("libcore.so")}
    plugin = {"plugin/__init__.py": "x = 1", "plugin/libplugin.so": wheels.library("libplugin.so", "", ["libcore.so"])}
    environment = computer.environment(
        wheels.wheel("core", "1.0", core),
        wheels.wheel("plugin", "1.0", plugin),
        package(wheels, "models", "", 'core; extra == "fast"'),
        package(wheels, "app", "", "models"),
        package(wheels, "tested", "", 'core; extra == "tests"'),
    )
    probed = probe_environment(computer.host(), environment.python)
    assert packages_to_import(probed, {"core"}) == ("app", "core", "models", "plugin")


def test_a_variant_is_held_to_the_one_that_it_replaces(computer, wheels, index):
    index.add(wheels.wheel("engine-gpu", "1.0", {"engine/__init__.py": "import os; os._exit(7)"}))
    environment = computer.environment(package(wheels, "engine"))
    before = environment.contents()
    with pytest.raises(PlanRejected, match="exit code 7") as rejected:
        Change(computer, environment, "engine-gpu", retired=("engine",)).apply()
    assert rejected.value.packages == ("engine-gpu",)
    assert rejected.value.tried == ("engine-gpu==1.0",)
    assert environment.contents() == before


def torch(wheels, version, functions, targets="sm_86 sm_120", cuda="12.8"):
    listing = f'char list[] = "\\0{targets}";'
    files = {
        "torch/__init__.py": "import ctypes, glob\nlist(map(ctypes.CDLL, sorted(glob.glob(__path__[0] + '/lib/*'))))",
        "torch/version.py": f"cuda = {cuda!r}\n",
        "torch/lib/libtorch_cpu.so": wheels.library("libtorch_cpu.so", defining(*functions)),
        "torch/lib/libtorch_python.so": wheels.library("libtorch_python.so", listing, ["libtorch_cpu.so"], ["$ORIGIN"]),
    }
    if cuda:
        files["torch/lib/libtorch_cuda.so"] = wheels.library("libtorch_cuda.so")
    return wheels.wheel("torch", version, files)


def kernels(wheels, function, targets=("sm_86", "sm_120")):
    """Return an extension that swallows its own failure to load."""
    made = Extensions(wheels)
    start = "import torch\ntry: from . import _C\nexcept ImportError: pass"
    return made.package(start, {f"_C{SUFFIX}": made.for_torch(function, targets=targets)}, ["torch"])


@pytest.fixture
def on_a_new_gpu(computer, wheels):
    computer.play(gpus=[RTX_5090], driver="580.95.05", cuda=13000)
    return computer.environment(torch(wheels, "2.6.0", [OLD, KEPT], "sm_75 sm_86 sm_90", "12.4"))


def replacing_torch(computer, environment):
    return Change(computer, environment, "torch==2.8.0", frameworks=("torch",))


@elf
@pytest.mark.parametrize("targets", [("sm_86", "sm_120"), ("sm_86",)])
def test_an_extension_that_the_new_framework_would_break_stops_the_commit(
    computer, wheels, index, on_a_new_gpu, targets
):
    index.add(torch(wheels, "2.8.0", [NEW, KEPT]))
    environment = on_a_new_gpu.install(kernels(wheels, OLD, targets))
    witness, change = Witness(computer, environment), replacing_torch(computer, environment)
    with pytest.raises(PlanRejected) as rejected:
        change.apply()
    assert str(rejected.value.text) == (
        "Nothing was changed, because the repair would cause a new problem. kernels 1.0 does not match PyTorch 2.8.0."
    )
    assert rejected.value.packages == ("kernels",)
    assert change.phases[-1] == "preview"
    witness.assert_as_before()


@elf
def test_a_new_build_without_code_for_the_gpu_is_not_committed(computer, wheels, index, on_a_new_gpu):
    index.add(torch(wheels, "2.8.0", [KEPT], "sm_75 sm_86 sm_90"))
    change = replacing_torch(computer, on_a_new_gpu)
    with pytest.raises(PlanRejected, match="does not fit this GPU either") as rejected:
        change.apply()
    assert rejected.value.packages == ("torch",)
    assert "commit" not in change.phases


@elf
def test_a_fault_that_the_frameworks_own_had_hidden_stops_nothing(computer, wheels, index, on_a_new_gpu):
    index.add(torch(wheels, "2.8.0", [NEW, KEPT]))
    change = replacing_torch(computer, on_a_new_gpu.install(kernels(wheels, KEPT, ["sm_86"])))
    assert [finding.framework for finding in change.diagnosis.findings if finding.severity == "error"] == ["torch"]
    assert [(finding.framework, finding.code) for finding in change.apply()] == [("kernels", "gpu-too-new")]


@elf
def test_an_extension_that_never_loaded_beside_a_cpu_build_stops_nothing(computer, wheels, index):
    computer.play(driver="580.95.05", cuda=13000)
    index.add(torch(wheels, "2.8.0", [NEW, KEPT]))
    environment = computer.environment(torch(wheels, "2.6.0", [OLD], cuda=None), kernels(wheels, OLD))
    left = replacing_torch(computer, environment).apply()
    assert [(finding.framework, finding.code) for finding in left] == [("kernels", "package-conflict")]


def test_removing_a_library_that_a_package_loads_without_declaring_it_is_refused(computer, wheels, index):
    user = cuda_users.package(wheels, "libcublas.so.12")
    index.add(cuda_users.cublas(wheels, "12.8.4.1"), package(wheels, "other"))
    environment = computer.environment(user)
    assert computer.on(environment, "fix", "--yes").code == 0
    with pytest.raises(PlanRejected) as rejected:
        Change(computer, environment, "other", retired=("nvidia-cublas-cu12",)).apply()
    assert rejected.value.packages == ("fast-math",)
    assert cuda_users.imports(computer, environment)


@pytest.mark.parametrize("case", ["tensorflow", "hook", pytest.param("paddle", marks=elf)])
def test_the_preview_sees_what_a_check_finds_after_the_commit(computer, wheels, miniatures, index, monkeypatch, case):
    index.add(*(miniatures.cuda_12() if case == "paddle" else [cuda_users.cublas(wheels, "12.8.4.1")]))
    makers = {
        "tensorflow": wheels.tensorflow,
        "hook": lambda: cuda_users.package(wheels, "libcublas.so.12"),
        "paddle": miniatures.paddle,
    }
    environment, previews, probe = computer.environment(makers[case]()), [], fix_applying.probe_as_committed
    monkeypatch.setattr(
        fix_applying, "probe_as_committed", lambda *given: previews.append(probe(*given)) or previews[0]
    )
    assert computer.on(environment, "fix", "--yes").code == 0
    assert previews == [probe_environment(computer.host(), environment.python)]


@elf
def test_a_package_that_works_only_after_the_framework_may_not_lose_that(computer, wheels, index):
    made = Extensions(wheels)
    computer.play(driver="580.95.05", cuda=13000)
    index.add(torch(wheels, "2.9.0", [KEPT], cuda="13.0"))
    environment = computer.environment(*made.torch(), cuda_users.package(wheels, "libcublas.so.12"))
    assert cuda_users.imports(computer, environment, "torch, fastmath")
    change = Change(computer, environment, "torch==2.9.0", frameworks=("torch",), retired=("nvidia-cublas-cu12",))
    with pytest.raises(PlanRejected) as rejected:
        change.apply()
    assert rejected.value.packages == ("fast-math",)
