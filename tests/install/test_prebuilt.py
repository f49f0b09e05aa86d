"""Finding the prebuilt wheel that fits, among file names as the real publishers give them."""

import shutil

import pytest
from msgspec.structs import replace

from gpuenv_gui.download.indexes import Sources, sources_for
from gpuenv_gui.download.relocate import relocate
from gpuenv_gui.install.prebuilt import PrebuiltFinder
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.prebuilt import WheelNeeds
from gpuenv_gui.plan.described import other_machine, target_on
from tests.support.publishers import FLASH_ATTENTION, MJUN, publishing

LLAMA = "abetlen.github.io/llama-cpp-python/whl/{}/llama-cpp-python/"


@pytest.fixture
def servers(computer):
    with publishing(computer) as server:
        server.release(FLASH_ATTENTION)
        server.release(MJUN)
        yield server


def needs(torch="2.8.0", cuda="12.8", python="3.12", gpu="8.6", system="linux", driver="580.95", glibc="2.35", **more):
    machine = replace(other_machine(system, gpu, driver), glibc=glibc if system == "linux" else None)
    return WheelNeeds(machine, target_on(machine, python), torch, cuda, **more)


def finder(computer, trusted=(), **options):
    return PrebuiltFinder(computer.host(), sources_for(computer.host(), "", IndexOptions(**options)), trusted)


def version_of(search):
    return search.found and search.found.wheel.version


@pytest.mark.parametrize(
    ("wanted", "situation", "expected"),
    [
        ("flash_attn", {}, "2.8.3+cu12torch2.8cxx11abitrue"),
        ("flash-attn", {"torch": "2.9.1+cu130", "cuda": "13.0"}, "2.8.3+cu13torch2.9cxx11abitrue"),
        ("flash-attn", {"torch": "2.6.0", "cuda": "12.4"}, "2.8.3+cu12torch2.6cxx11abifalse"),
        ("flash-attn", {"torch": "2.6.0", "cuda": "12.6"}, "2.8.3+cu12torch2.6cxx11abitrue"),
        ("flash-attn", {"torch": "2.6.0", "cuda": "12.4", "cxx11_abi": True}, "2.8.3+cu12torch2.6cxx11abitrue"),
        ("flash-attn<2.8", {"torch": "2.6.0", "cuda": "12.4"}, "2.7.4.post1+cu12torch2.6cxx11abifalse"),
        ("flash-attn", {"torch": "2.6.0", "cuda": "12.4", "glibc": "2.31"}, "2.7.4.post1+cu12torch2.6cxx11abifalse"),
        ("flash-attn", {"gpu": "12.0"}, "2.8.3+cu12torch2.8cxx11abitrue"),
        ("flash-attn<2.8", {"torch": "2.6.0", "cuda": "12.4", "gpu": "12.0"}, None),
        ("flash-attn", {"gpu": "7.5"}, None),
        ("flash-attn", {"torch": "2.1.0", "cuda": "12.1"}, None),  # and not that for 2.10
        ("flash-attn", {"torch": "2.9.0"}, None),
        ("flash-attn", {"python": "3.11"}, None),
        ("flash-attn", {"system": "windows"}, None),
        ("flash-attn", {"torch": None}, None),
    ],
)
def test_the_makers_wheel_fits_in_every_way(computer, servers, wanted, situation, expected):
    versions = ["2.7.4.post1+cu12torch2.6cxx11abiFALSE", "2.8.3+cu13torch2.9cxx11abiTRUE"]
    versions += [
        f"2.8.3+cu12torch{torch}cxx11abi{abi}" for torch in ("2.6", "2.8", "2.10") for abi in ("TRUE", "FALSE")
    ]
    names = [f"flash_attn-{version}-cp312-cp312-linux_x86_64.whl" for version in versions]
    servers.release(FLASH_ATTENTION, *names, "flash_attn_4-4.0.0-py3-none-any.whl", "notes.txt", "a-b.whl")
    search = finder(computer).find(wanted, needs(**situation))
    assert version_of(search) == expected
    assert search.notes == ()


def test_a_third_partys_wheel_is_only_offered_until_it_is_trusted(computer, servers):
    servers.release(MJUN, "flash_attn-2.8.3+cu126torch2.11-cp312-cp312-linux_x86_64.whl")
    name = "flash_attn-2.8.3.post1+cu.12.8.torch.2.11-cp312-cp312-manylinux_2_24_x86_64.manylinux_2_28_x86_64.whl"
    servers.page("wheels.astral.sh/simple/cu128/flash-attn/", name)
    search = finder(computer).find("flash-attn", needs("2.11.0"))
    assert search.found is None
    assert [offer.publisher for offer in search.offers] == ["Astral", "mjun0812"]
    assert servers.wheels_asked_for == []

    search = finder(computer, ["mjun0812"]).find("flash-attn", needs("2.11.0"))
    assert version_of(search) == "2.8.3+cu126torch2.11"
    assert search.offers == ()


def test_no_third_party_is_asked_when_the_maker_has_a_wheel(computer, servers):
    servers.release(FLASH_ATTENTION, "flash_attn-2.8.3+cu12torch2.8cxx11abiTRUE-cp312-cp312-linux_x86_64.whl")
    assert finder(computer, ["Astral"]).find("flash-attn", needs()).found.publisher == "Dao-AILab"
    assert all("Dao-AILab" in path for path in servers.asked)


@pytest.mark.parametrize(
    ("torch", "expected"),
    [("2.7.1", "cu128torch2.7.1.post3"), ("2.8.0", None), ("2.11.0", "cu128torch2.9.0andhigher.post4")],
)
def test_sageattention_for_windows(computer, servers, torch, expected):
    labels = ["cu128torch2.7.1.post3", "cu128torch2.9.0andhigher.post4", "cu130torch2.9.0andhigher.post4"]
    servers.release("woct0rdho/SageAttention", *(f"sageattention-2.2.0+{x}-cp39-abi3-win_amd64.whl" for x in labels))
    search = finder(computer, ["woct0rdho"]).find("sageattention", needs(torch, system="windows"))
    assert version_of(search) == (expected and f"2.2.0+{expected}")


def test_pygs_page_is_that_of_the_series(computer, servers):
    names = [f"torch_{name}+pt29cu128-cp312-cp312-linux_x86_64.whl" for name in ("scatter-2.1.2", "sparse-0.6.18")]
    servers.page("data.pyg.org/whl/torch-2.9.0+cu128.html", *names, relative=True)
    one = finder(computer)
    assert version_of(one.find("torch-sparse", needs("2.9.1"))) == "0.6.18+pt29cu128"
    assert version_of(one.find("torch-scatter", needs("2.9.1"))) == "2.1.2+pt29cu128"
    assert sum(path.endswith(".html") for path in servers.asked) == 1


@pytest.mark.parametrize(
    ("situation", "expected"),
    [
        ({"cuda": None}, "13.0"),
        ({"cuda": "12.4"}, "12.4"),
        ({"cuda": None, "gpu": "6.1"}, "12.5"),
        ({"cuda": None, "driver": "535.183"}, "12.1"),
        ({"cuda": None, "driver": "520.61"}, "11.8"),
        ({"cuda": None, "gpu": "12.0", "driver": "570.86"}, "12.5"),
        ({"cuda": None, "gpu": "5.2"}, None),
        ({"cuda": None, "glibc": "2.31"}, None),
    ],
)
def test_llama_cpp_is_chosen_by_driver_gpu_and_the_libraries_at_hand(computer, servers, situation, expected):
    for variant in ("cu118", "cu121", "cu124", "cu125", "cu130", "cu132"):
        servers.page(LLAMA.format(variant), "llama_cpp_python-0.3.36-py3-none-manylinux_2_35_x86_64.whl")
    found = finder(computer).find("llama-cpp-python", needs(None, **situation)).found
    assert (found and found.cuda) == expected


def test_xformers_is_matched_by_its_metadata(computer, servers, wheels):
    files = []
    for version, torch in (("0.0.32", "2.8.0"), ("0.0.33", "2.9.0")):
        made = wheels.wheel("xformers", version, {}, [f"torch=={torch}"])
        files.append(shutil.copy(made, computer.folder / f"xformers-{version}-cp39-abi3-manylinux_2_28_x86_64.whl"))
    servers.page("download.pytorch.org/whl/cu128/xformers/", *files)
    wheel = finder(computer).find("xformers", needs("2.8.0+cu128")).found.wheel
    assert wheel.version == "0.0.32"
    assert wheel.size == files[0].stat().st_size
    assert len(wheel.sha256) == 64


@pytest.mark.parametrize(("answer", "cause"), [(503, "HTTP 503"), (b"<html>Log in</html>", "not a list of releases")])
def test_a_failing_publisher_is_named_and_asked_once(computer, servers, answer, cause):
    servers.documents[f"api.github.com/repos/{FLASH_ATTENTION}/releases"] = answer
    one = finder(computer)
    for torch in ("2.8.0", "2.9.0"):
        [note] = map(str, one.find("flash-attn", needs(torch)).notes)
        assert note.startswith("Dao-AILab may have a ready-made flash-attn, but api.github.com could not be asked")
        assert cause in note
    assert sum("Dao-AILab" in path for path in servers.asked) == 1


def test_a_mirror_of_an_index_is_not_asked_for_a_publishers_wheel(computer, servers, index):
    servers.release(FLASH_ATTENTION, "flash_attn-2.8.3+cu12torch2.8cxx11abiTRUE-cp312-cp312-linux_x86_64.whl")
    wheels = (finder(computer).find("flash-attn", needs()).found.wheel,)
    assert relocate(computer.host(), wheels, Sources(index.url), "pypi") == wheels
    assert index.listed == []


def test_offline_nobody_is_asked(computer, servers):
    search = finder(computer, offline=True, find_links=(str(computer.home),)).find("flash-attn", needs())
    assert search.found is None
    assert servers.asked == []
