"""Only a maker's own packages come from its index, and a plan names every host that its files come from."""

from types import SimpleNamespace

import pytest

from gpuenv_gui.download.indexes import Sources
from gpuenv_gui.install.resolve import resolve
from gpuenv_gui.model.download import Target
from gpuenv_gui.model.plan import IndexOptions, Plan, Proposal, Wheel
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.operations.downloads import rerouted
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES
from gpuenv_gui.packages.makers import OWN_PACKAGES, own_packages
from tests.support.index import serving
from tests.support.platforms import WINDOWS, linux_only
from tests.support.setups import PYTHON, cpu_torch, planned, project, set_up, source_archive

CUDNN, CUBLAS = "nvidia-cudnn-cu12", "nvidia-cublas-cu12"


def host_of(server):
    return server.root.removeprefix("http://")


def by_host(document):
    return {source["host"]: set(source["packages"]) for source in document["sources"]}


@pytest.fixture
def servers(computer, index, wheels, miniatures):
    """PyTorch's index as it really is: it lists NVIDIA's wheels and others too, and links them to another host."""
    computer.play(driver="560.94", cuda=12060)
    plain = miniatures.plain
    shared = [*wheels.pinned(), plain("sympy", "1.13")]
    index.add(*shared)
    torch = wheels.torch("2.14.1+cu126", "12.6", () if WINDOWS else tuple(wheels.pins.items()))
    own = [torch, plain("torchvision", "0.29.1+cu126", "sympy", "triton"), plain("torchaudio", "2.11.0+cu126")]
    passed_on = [*shared, plain("sympy", "1.14")]
    with serving(*passed_on) as nvidia, serving(*own, plain("triton", "3.2.0"), *passed_on) as maker:
        maker.linked_to = {wheel.name: nvidia.root for wheel in passed_on}
        yield SimpleNamespace(mirror=index, maker=maker, nvidia=nvidia)


@pytest.mark.parametrize("flat", [False, True])
def test_a_set_up_takes_only_torchs_own_from_its_index(computer, servers, monkeypatch, flat):
    monkeypatch.setattr("gpuenv_gui.knowledge.mirrors.table", lambda _: [flat_mirror(servers.maker)] * flat)
    run = set_up(computer, "torch==2.14.1+cu126", "--yes", "--no-test", "--torch-mirror", servers.maker.root)
    assert run.code == 0, run.out
    assert servers.nvidia.downloads == []
    assert "sympy==1.13" in run.json["requirements"]
    hosts = by_host(run.json)
    assert hosts.pop(host_of(servers.maker)) == {"torch", "torchvision", "torchaudio", "triton"}
    assert hosts == {
        host_of(servers.mirror): {name.split("-")[0].replace("_", "-") for name in servers.mirror.downloads}
    }


def flat_mirror(server):
    return {"name": "flat", "title": "Flat", "origin": "pytorch", "url": server.root, "flat": "yes"}


@linux_only("on Windows PyTorch carries its own CUDA")
@pytest.mark.parametrize("command", ["fix", "pack", "setup"])
def test_the_terminal_and_json_name_both_hosts_without_passwords(computer, servers, wheels, command):
    servers.maker.password = servers.mirror.password = "hunter2"
    options = ["--torch-mirror", servers.maker.root, "--index-url", servers.mirror.url]
    options = [word.replace("//", "//user:hunter2@") for word in options]
    words = {
        "fix": ["--python", computer.environment(cpu_torch(wheels, "2.14.1")).python],
        "pack": ["torch==2.14.1+cu126", "pack", "--python-version", PYTHON],
        "setup": ["torch==2.14.1+cu126", "new"],
    }[command]
    shown = computer.gpuenv(command, *words, *options, "--dry-run")
    assert f"From {host_of(servers.maker)}: torch" in shown.out, shown.err
    assert f"From {host_of(servers.mirror)}: nvidia-" in shown.out
    assert servers.maker.downloads == []
    done = computer.gpuenv(command, *words, *options, "--yes", "--json", *["--no-test"] * (command == "setup"))
    assert done.code == 0, done.out
    assert servers.nvidia.downloads == [], done.out
    assert CUDNN in by_host(done.json)[host_of(servers.mirror)]
    assert "hunter2" not in shown.out + shown.err + done.out + done.err


def test_what_the_mirror_lacks_is_put_down_to_the_mirror(computer, servers):
    del servers.mirror.wheels["sympy-1.13-py3-none-any.whl"]
    run = set_up(computer, "torch==2.14.1+cu126", "--dry-run", "--torch-mirror", servers.maker.root)
    assert f"{servers.mirror.url} has no sympy" in run.json["error"]


def test_a_makers_index_in_pips_settings_comes_after_the_mirror(computer, servers):
    del servers.maker.wheels["sympy-1.14-py3-none-any.whl"]
    computer.environ["PIP_EXTRA_INDEX_URL"] = f"{servers.maker.root}/cu126"
    hosts = by_host(set_up(computer, "torch==2.14.1+cu126", "--dry-run").json)
    assert set(hosts) == {host_of(servers.maker), host_of(servers.mirror)}


@pytest.mark.parametrize(
    ("start", "package", "field"),
    [
        ("https://www.paddlepaddle.org.cn/", "paddlepaddle-gpu", "index_urls"),
        ("https://www.paddlepaddle.org.cn/", "paddlepaddle-gpu", "find_links"),
        ("https://storage.googleapis.com/jax-releases/", "jaxlib", "find_links"),
    ],
)
def test_other_makers(computer, miniatures, monkeypatch, start, package, field):
    plain = miniatures.plain
    theirs = [plain(package, "3.0", CUDNN), plain(CUDNN, "9.1"), plain(CUDNN, "9.2")]
    with serving(plain(CUDNN, "9.1"), plain("app", "1.0", package)) as mirror, serving(*theirs) as maker:
        monkeypatch.setitem(OWN_PACKAGES, maker.url, OWN_PACKAGES[start])
        proposal = Proposal(("app",), **{field: (f"{maker.url}/",)})
        found = resolve(computer.host(), Environment(""), proposal, Sources(mirror.url), Target("linux", "3.11"))
    assert [wheel.name for wheel in found.wheels if wheel.url.startswith(maker.root)] == [package]
    assert maker.downloads == []


def test_every_makers_index_in_the_tables_has_its_own_packages():
    builds = [build for framework in FRAMEWORK_TITLES for build in builds_of(framework)]
    platforms = [platform for build in builds for platform in (build.linux, build.windows, build.aarch64) if platform]
    addresses = {platform.index_url or platform.find_links for platform in platforms if not platform.on_pypi}
    assert addresses
    assert [address for address in addresses if not own_packages(address)] == []


def test_a_projects_line_for_onnx_runtimes_index_is_not_followed(computer, torch_index, miniatures):
    with serving(miniatures.plain("pip", "99")) as feed:
        notes = planned(computer, f"--extra-index-url {feed.root}/onnxruntime-cuda-12", "torch==2.7.1")["notes"]
    assert feed.listed == []
    assert "the build is chosen for this GPU" in notes[0]


def test_turning_to_a_mirror_of_pytorchs_moves_only_torchs_own(computer, servers):
    names = ["torch-2.14.1+cu126-py3-none-any.whl", "sympy-1.13-py3-none-any.whl"]
    files = tuple(Wheel(*name.split("-")[:2], f"{servers.mirror.root}/files/{name}", name) for name in names)
    plan = rerouted(computer.host(), Plan(Environment(""), files), IndexOptions(torch_mirror=servers.maker.root))
    assert [wheel.url.partition("/files")[0] for wheel in plan.wheels] == [servers.maker.root, servers.mirror.root]


def test_a_host_that_an_index_links_or_redirects_to_is_named(computer, broken, index):
    cudnn = next(name for name in index.wheels if "cudnn" in name)
    with serving(*index.wheels.values()) as linked, serving(*index.wheels.values()) as behind:
        index.linked_to, index.redirect_to = {cudnn: linked.root}, behind.root
        sources = computer.on(broken, "fix", "--dry-run").json["sources"]
        shown = computer.gpuenv("fix", "--python", broken.python, "--dry-run").out
    assert {source["host"]: source["via"] for source in sources} == {
        host_of(linked): None,
        host_of(behind): host_of(index),
    }
    assert f"From {host_of(behind)} (by way of {host_of(index)}): nvidia-" in shown


def test_the_hosts_of_source_code_and_conda_and_local_folders_are_named(computer, torch_index, miniatures):
    archive, local = source_archive(miniatures.plain("old", "1.0")), miniatures.plain("six", "1.0")
    torch_index.add(archive)
    with serving(archive) as other:
        torch_index.linked_to = {archive.name: other.root}
        file = project(computer, "torch==2.7.1", "old", local.as_uri())
        conda = ("--python-version", "3.9", "--conda-mirror", f"{other.root.replace('//', '//me:pw@')}/conda-forge")
        sources = set_up(computer, file, "--dry-run", *conda).json["sources"]
    assert [source["packages"] for source in sources if source["host"] == host_of(other)] == [["old"], ["python"]]
    assert [source["folder"] for source in sources if not source["host"]] == [local.parent.as_posix()]


@linux_only("on Windows PyTorch carries its own CUDA")
def test_the_window_names_both_hosts(computer, servers, wheels, open_wizard):
    computer.environment(cpu_torch(wheels, "2.14.1"))
    wizard = open_wizard()
    wizard.settle()
    wizard.session.options = IndexOptions(torch_mirror=servers.maker.root)
    wizard.to_the_plan()
    assert f"From {host_of(servers.maker)}: torch" in wizard.text
    assert f"From {host_of(servers.mirror)}: nvidia-" in wizard.text
