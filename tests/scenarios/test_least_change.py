"""Repairs by the least change: the nearest release, the add-ons that move with it, and the user's own decision."""

import json

import pytest

from gpuenv_gui.model.breakage import Rejection
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.operations.check import check
from gpuenv_gui.operations.fix_planning import make_plan
from tests.support.computer import steps
from tests.support.cuda_users import cublas, imports, package
from tests.support.extensions import KEPT, NEW, OLD, Extensions, fatbin, import_error
from tests.support.index import serving
from tests.support.platforms import linux_only
from tests.support.publishers import FLASH_ATTENTION, MJUN, publishing

pytestmark = linux_only("ELF miniatures")
RTX_5090 = {"gpus": [("NVIDIA GeForce RTX 5090", "12.0", 32607)], "driver": "580.95.05", "cuda": 13000}


@pytest.fixture(scope="module")
def made(wheels):
    return Extensions(wheels)


@pytest.fixture(scope="module")
def torch(made):
    builds = {"2.6.0": "12.4", "2.7.1+cu128": "12.8", "2.8.0": "12.8", "2.9.1": "12.8"}
    return {version: made.torch(version, cuda) for version, cuda in builds.items()}


@pytest.fixture
def too_new(computer, index, torch):
    """Return an environment with torch 2.6.0 on an RTX 5090. The index has the later builds that PyPI has."""
    computer.play(**RTX_5090)
    index.add(*torch["2.8.0"], *torch["2.9.1"], *torch["2.6.0"])
    return computer.environment(*torch["2.6.0"])


def plain(wheels, name, version, *requires):
    return wheels.wheel(name, version, {f"{name}/__init__.py": ""}, requires)


def add_on(wheels, made, version, function, *requires, name="kernels", module="_C"):
    start = f"import torch\nimport {name}.{module}" if module == "_C" else f"import torch, {module}"
    binary = made.for_torch(function, name=module, targets=("sm_86", "sm_120"))
    files = {f"{name}/__init__.py": start, f"{name}/_C.so" if module == "_C" else f"{module}.so": binary}
    return wheels.wheel(name, version, files, requires)


def dry_run(computer, environment, *options):
    return computer.on(environment, "fix", "--dry-run", *options)


def test_the_nearest_build_is_taken_and_else_the_nearest_on_pypi(computer, too_new, torch):
    planned = dry_run(computer, too_new).json
    assert planned["requirements"] == ["torch==2.8.0"]
    assert [choice["use"] for choice in planned["choices"]] == [["torch==2.7.1+cu128"]]
    with serving(torch["2.7.1+cu128"][0]) as maker:
        assert dry_run(computer, too_new, "--torch-mirror", maker.root).json["requirements"] == ["torch==2.7.1+cu128"]


def test_add_ons_move_along_by_their_pins_and_by_the_table(computer, too_new, wheels, index):
    pins = {"1.0": "==2.6.0", "1.1": "==2.7.1", "1.2": "==2.8.0", "1.2.1": "==2.8.0", "2.0": ">=2.8"}
    releases = [plain(wheels, "kernels", version, f"torch{pin}") for version, pin in pins.items()]
    applications = [plain(wheels, "studio", "1", "kernels==1.0"), plain(wheels, "studio", "2", "kernels>=1.2")]
    codecs = [plain(wheels, "torchcodec", version) for version in ("0.2.1", "0.5", "0.6.0", "0.9.1")]
    bystanders = [plain(wheels, "viewer", version, "kernels>=1") for version in ("1", "2")]
    index.add(*releases, *applications, plain(wheels, "studio", "3", "kernels"), *codecs, *bystanders)
    too_new.install(releases[0], applications[0], codecs[0], bystanders[0])
    planned = dry_run(computer, too_new).json
    assert planned["requirements"] == ["kernels==1.2.1", "studio==2", "torch==2.8.0", "torchcodec==0.6.0"]
    assert planned["breaks"] == []


def test_the_build_is_one_that_the_add_on_has_a_release_for(computer, too_new, wheels, index):
    releases = [plain(wheels, "kernels", "1.0", "torch==2.6.0"), plain(wheels, "kernels", "2.0", "torch==2.9.1")]
    index.add(*releases)
    assert dry_run(computer, too_new.install(releases[0])).json["requirements"] == ["kernels==2.0", "torch==2.9.1"]


@pytest.mark.parametrize("origin", ["a folder", "another index"])
def test_a_package_of_the_users_own_is_not_replaced_with_a_namesake(computer, too_new, wheels, index, origin):
    own = plain(wheels, "thesis", "1.0", "torch==2.6.0")
    too_new.install(own)
    index.add(plain(wheels, "thesis", "9.0", "torch"))
    if origin == "a folder":
        index.add(own)
        record = {"url": computer.home.as_uri(), "dir_info": {}}
        (too_new.site / "thesis-1.0.dist-info/direct_url.json").write_text(json.dumps(record))
    run = dry_run(computer, too_new)
    assert (run.code, steps(run)) == (1, [])
    assert run.json["findings"][0]["title"] == "Repairing PyTorch 2.6.0 would break thesis"


def test_an_add_on_for_another_release_becomes_the_one_that_fits(computer, index, wheels, made, torch):
    releases = [add_on(wheels, made, "1.0", OLD, "torch==2.6.0"), add_on(wheels, made, "1.2", NEW, "torch==2.8.0")]
    index.add(*releases, plain(wheels, "kernels", "1.3", "torch==2.9.1"), *torch["2.6.0"])
    environment = computer.environment(*torch["2.8.0"], releases[0])
    kept = dry_run(computer, environment, "--use", "kernels==1.0")
    assert "Replace torch 2.8.0 with 2.6.0" in steps(kept)
    fixed = computer.on(environment, "fix", "--yes")
    assert (fixed.code, steps(fixed)) == (0, ["Replace kernels 1.0 with 1.2"])
    assert [choice["use"] for choice in fixed.json["choices"]] == [["torch==2.6.0+cu124"]]
    assert import_error(computer, environment) is None


def test_without_pins_the_binaries_tell_which_release_fits(computer, index, wheels, made, torch):
    functions = {"1.0": OLD, "1.1": OLD, "1.2": NEW, "1.3": KEPT}
    releases = [add_on(wheels, made, version, function, "torch") for version, function in functions.items()]
    index.add(*releases)
    environment = computer.environment(*torch["2.8.0"], releases[0])
    before = environment.contents()
    assert steps(dry_run(computer, environment)) == ["Replace kernels 1.0 with 1.2"]
    assert environment.contents() == before


def test_a_package_goes_back_to_the_last_release_with_code_for_the_gpu(computer, index, wheels, made):
    computer.play(gpus=[("NVIDIA GeForce GTX 1080", "6.1", 8192)])
    old, new = (made.extension(fatbin(*targets)) for targets in (("sm_60", "sm_80"), ("sm_80",)))
    files = [{"kernels/__init__.py": "from . import _C", "kernels/_C.so": binary} for binary in (old, new)]
    releases = [wheels.wheel("kernels", f"1.{minor}", files[minor > 2]) for minor in range(7)]
    index.add(*releases)
    environment = computer.environment(releases[-1])
    assert steps(dry_run(computer, environment)) == ["Replace kernels 1.6 with 1.2"]
    refused = dry_run(computer, environment, "--use", "kernels==1.4")
    assert refused.code == 1
    assert "The NVIDIA GeForce GTX 1080 is too old for kernels 1.4" in refused.json["error"]


def test_a_release_for_an_older_cuda_comes_with_its_libraries(computer, index, wheels):
    computer.play(driver="470.256.02", cuda=11040)
    releases = [
        package(wheels, f"libcublas.so.{cuda}", version=version) for version, cuda in (("1.0", 11), ("2.0", 12))
    ]
    index.add(*releases, cublas(wheels, "11.11.3.6"))
    environment = computer.environment(releases[1])
    fixed = computer.on(environment, "fix", "--yes")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert fixed.json["requirements"] == ["fast-math==1.0", "nvidia-cublas-cu11==11.11.3.6"]
    assert fixed.json["choices"][0]["title"] == "Update the driver, and keep fast-math 2.0"
    assert imports(computer, environment)


def test_a_package_keeps_its_libraries_when_the_framework_changes_cuda(computer, index, wheels):
    computer.play(driver="580.95.05", cuda=13000)
    names = ("nvidia-cublas-cu12", "nvidia-cudnn-cu12", "nvidia-cusparse-cu12", "nvidia-nvjitlink-cu12")
    old, new = tuple((name, wheels.pins[name]) for name in names), ("nvidia-cudnn-cu13", "9.24.0.43")
    borrower = package(wheels, "libcublas.so.12", rpath=("$ORIGIN/../nvidia/cublas/lib",))
    environment = computer.environment(
        wheels.torch("2.7.1", "12.6", old), *(wheels.cuda(*pin) for pin in old), borrower
    )
    index.add(wheels.torch("2.14.1", "13.0", (new,)), wheels.cuda(*new))
    fixed = computer.on(environment, "fix", "--yes", "--use", "torch==2.14.1+cu130")
    assert (fixed.code, fixed.codes()) == (0, []), fixed.out
    assert "Add nvidia-cublas-cu12 12.5.3.2 for fast-math alone" in steps(fixed)
    assert "Remove nvidia-cublas-cu12 12.5.3.2" in steps(fixed)
    assert imports(computer, environment)


def test_an_add_on_without_wheels_on_pypi_gets_its_makers(computer, too_new, wheels, made):
    def flash(version):
        return add_on(wheels, made, version, KEPT, "torch", name="flash_attn", module="flash_attn_2_cuda")

    too_new.install(flash("2.8.3"))
    with publishing(computer) as servers:
        servers.release(MJUN, flash("2.8.3+cu128torch2.8"))
        run = dry_run(computer, too_new)
        assert steps(run) == []
        assert [offer["publisher"] for offer in run.json["third_party_offers"]] == ["mjun0812"]
        servers.release(FLASH_ATTENTION, flash("2.8.3+cu12torch2.8cxx11abitrue"))
        fixed = computer.on(too_new, "fix", "--yes")
    assert fixed.json["requirements"] == ["flash-attn==2.8.3+cu12torch2.8cxx11abitrue", "torch==2.8.0"], fixed.out
    assert fixed.code == 0


def test_after_a_rejection_the_broken_package_moves_too_and_then_the_framework(computer, too_new, wheels, index):
    releases = [plain(wheels, "studio", version, "torch") for version in ("1", "2", "3")]
    index.add(*releases)
    diagnosis = check(computer.host(), too_new.install(releases[0]).python)
    rejected, offered = [], []
    for _ in range(5):
        plan = make_plan(computer.host(), diagnosis, diagnosis.snapshot.environments[0], IndexOptions(), (), rejected)
        offered.append([wheel.requirement for wheel in plan.wheels])
        rejected.append(Rejection(plan, ("studio",)))
    assert offered == [
        ["torch==2.8.0"],
        ["studio==2", "torch==2.8.0"],
        ["torch==2.9.1"],
        ["studio==2", "torch==2.9.1"],
        [],
    ]
    assert str(plan.obstacles[0].title) == "Every repair that was tried would break studio"


def test_a_conflict_offers_no_mirror(computer, index, wheels, torch):
    computer.play(**RTX_5090)
    needy = wheels.wheel("torch", "2.8.0", {"torch/__init__.py": ""}, ["sympy>=2"])
    index.add(needy, plain(wheels, "sympy", "2"))
    pinning = plain(wheels, "algebra", "1", "sympy<2")
    environment = computer.environment(*torch["2.6.0"], plain(wheels, "sympy", "1"), pinning)
    run = computer.gpuenv("fix", "--yes", "--use", "torch==2.8.0", "--python", environment.python)
    assert run.code == 1
    assert "sympy" in run.err
    assert "--mirror" not in run.out + run.err


def test_the_user_decides_where_nothing_is_wrong(computer, index, wheels, torch):
    releases = [plain(wheels, "kernels", "1.2", "torch==2.8.0"), plain(wheels, "kernels", "1.3", "torch==2.9.1")]
    index.add(*releases, *torch["2.9.1"])
    environment = computer.environment(*torch["2.8.0"], releases[0])
    both = ["kernels==1.3", "torch==2.9.1"]
    assert dry_run(computer, environment, "--use", "torch==2.9.1").json["requirements"] == both
    assert dry_run(computer, environment, "--use", "Kernels == 1.3").json["requirements"] == both
    same = dry_run(computer, environment, "--use", "torch==2.8.0")
    assert (same.code, steps(same)) == (0, [])
    refused = dry_run(computer, environment, "--use", "torch==2.9.1", "--use", "kernels==1.2")
    assert refused.code == 1
    assert "would break kernels" in refused.json["error"]


@pytest.mark.parametrize(
    ("use", "code", "words"),
    [
        ("torch==2.5.1", 1, "is too new for PyTorch 2.5.1"),
        ("torch==2.7.9", 1, "Our tables have no GPU build of PyTorch 2.7.9"),
        ("torch>=2.8", 2, "as NAME==VERSION"),
        ("torch", 2, "as NAME==VERSION"),
        ("absent==1", 2, "absent is not installed here"),
    ],
)
def test_a_release_that_does_not_fit_or_exist_is_refused(computer, too_new, index, use, code, words):
    run = dry_run(computer, too_new, "--use", use)
    assert run.code == code
    assert words in run.json["error"]
    assert index.listed == []


def test_a_package_that_only_the_new_build_requires_may_change(computer, too_new, wheels, index, made):
    tools = [plain(wheels, "tools", version) for version in ("70", "81", "84")]
    index.add(*tools, plain(wheels, "torch", "2.10.0", "tools<82"))
    too_new.install(tools[-1])
    planned = dry_run(computer, too_new, "--use", "torch==2.10.0")
    assert planned.json["requirements"] == ["tools==81", "torch==2.10.0"]
    too_new.install(plain(wheels, "studio", "1", "tools>=84"))
    assert dry_run(computer, too_new, "--use", "torch==2.10.0").code != 0


def test_a_plan_for_a_new_build_names_the_faults_that_it_leaves(computer, too_new, wheels, made):
    too_new.install(add_on(wheels, made, "1.0", OLD))
    assert "a second repair is needed for kernels 1.0" in " ".join(dry_run(computer, too_new).json["notes"])


def test_an_abandoned_add_on_is_offered_the_framework_that_it_loads_with(computer, index, wheels, made, torch):
    text = add_on(wheels, made, "0.18.0", OLD, "torch>=2.3.0", name="torchtext")
    index.add(text)
    planned = dry_run(computer, computer.environment(*torch["2.8.0"], text)).json
    assert [choice["use"] for choice in planned["choices"]] == [["torch==2.3.1+cu121"]]


def test_the_plan_says_what_rules_the_nearer_releases_out(computer, too_new, wheels):
    too_new.install(plain(wheels, "thesis", "1.0", "torch!=2.7.0,!=2.7.1,!=2.8.0"))
    notes = " ".join(dry_run(computer, too_new, "--use", "thesis==1.0").json["notes"])
    assert "A nearer release is ruled out. thesis requires" in notes
