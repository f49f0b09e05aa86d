"""`setup` keeps PyTorch and its add-ons together where only the tables know which releases match."""

import pytest

from tests.operations.test_applications import NEW, OLD, RUNTIME_12, compiled, pins, plan, pypi  # noqa: F401
from tests.support.computer import closed_port_url
from tests.support.index import serving
from tests.support.platforms import linux_only
from tests.support.setups import set_up

pytestmark = linux_only("PyPI's PyTorch for Windows has no CUDA")


@pytest.fixture
def codecs(pypi, miniatures):  # noqa: F811
    pypi.add(*(miniatures.plain("torchcodec", version) for version in ("0.2.1", "0.10.0", "0.11.0")))
    pypi.add(miniatures.plain("app", "3.0", "torch", "torchcodec"))
    return pypi


def project(computer, *lines):
    return plan(computer, computer.write(computer.home / "requirements.txt", "\n".join(lines)))


def test_an_add_on_goes_back_with_the_framework(computer, codecs):
    run = set_up(computer, "app", "--dry-run", "--torch-mirror", closed_port_url(), *OLD)
    assert {"app==3.0", "torch==2.10.0", "torchcodec==0.10.0"} <= pins(run)


def test_a_pin_on_either_takes_the_other_along(computer, codecs):
    run = project(computer, "torch==2.6.0", "torchcodec")
    assert "torchcodec==0.2.1" in pins(run)
    assert "PyTorch 2.6.0 goes with torchcodec==0.2.*" in run.json["notes"][0]
    assert "torch==2.6.0" in pins(project(computer, "torch", "torchcodec==0.2.1"))


def test_pins_on_both_hold_with_a_warning(computer, codecs):
    run = project(computer, "torch==2.6.0", "torchcodec==0.10.0")
    assert {"torch==2.6.0", "torchcodec==0.10.0"} <= pins(run)
    assert "may not load" in run.json["notes"][0]


def test_an_abandoned_add_on_gets_the_last_framework_that_it_loads_with(computer, pypi, miniatures):  # noqa: F811
    pypi.add(miniatures.plain("torchtext", "0.18.0", "torch>=2.3.0"), miniatures.plain("torch", "2.3.1", RUNTIME_12))
    assert {"torchtext==0.18.0", "torch==2.3.1"} <= pins(plan(computer, "torchtext", NEW))


def test_pypis_wheel_for_another_cuda_is_passed_over_for_the_makers(computer, pypi, miniatures, compiled):  # noqa: F811
    pypi.add(miniatures.plain("app", "3.0", "torch==2.11.0", "torchcodec"), compiled("torchcodec", "0.12.0"))
    with serving(
        miniatures.plain("torch", "2.11.0+cu126", RUNTIME_12), compiled("torchcodec", "0.11.0+cu126")
    ) as maker:
        run = set_up(computer, "app", "--dry-run", "--torch-mirror", maker.root, *OLD)
    assert {"torch==2.11.0+cu126", "torchcodec==0.11.0+cu126"} <= pins(run)


def test_a_package_that_the_build_pins_follows_it(computer, index, miniatures):
    plain = miniatures.plain
    index.add(plain("torch", "2.10.0", RUNTIME_12, "triton==3.6.0"), plain("torch", "2.6.0", RUNTIME_12))
    index.add(plain(*RUNTIME_12.split("==")), plain("triton", "3.6.0"), plain("triton", "3.9.0"))
    assert {"torch==2.10.0", "triton==3.6.0"} <= pins(project(computer, "torch", "triton>=2.0.0"))


def test_a_named_variant_whose_server_is_down_is_not_called_unfit(computer, pypi):  # noqa: F811
    file = computer.write(computer.home / "requirements.txt", "torch==2.6.0+cu126")
    run = set_up(computer, file, "--dry-run", "--torch-mirror", closed_port_url(), *OLD)
    assert "torch==2.6.0" in pins(run)
    assert "does not fit" not in " ".join(run.json["environments"][0]["reasons"])
