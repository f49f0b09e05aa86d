"""What a lock selects for a machine."""

import random

import pytest
from packaging.markers import Marker, default_environment

from gpuenv_gui.model.owner import Owner
from gpuenv_gui.probe.locks.lock import holds
from gpuenv_gui.probe.locks.sync import read_lock
from tests.support.platforms import linux_only
from tests.support.stack import CUDNN, PINS

LINUX = {**default_environment(), "sys_platform": "linux", "python_version": "3.11", "python_full_version": "3.11.7"}
MAC = {**LINUX, "sys_platform": "darwin"}
OLD_PROJECT = """
[tool.poetry.dependencies]
python = "^3.10"
app = { version = "*", extras = ["Fast_Path"] }
core = [{ version = "~1.2", platform = "darwin" }, { version = "^1.2", source = "gpu", markers = "sys_platform != 'darwin'" }]
plots = { version = "*", optional = true }
[tool.poetry.group.docs]
optional = true
dependencies = { book = "*" }
"""  # noqa: E501
OLD_LOCK = """
package = [
  { name = "app", version = "1", dependencies = { core = ">=1", Turbo = { version = "*", optional = true }, unasked = { version = "*", optional = true } }, extras = { fast-path = ["turbo (>=1)"], more = ["unasked"] } },
  { name = "core", version = "1.2.0" },
  { name = "core", version = "1.3.0+cu126", source = { type = "legacy", url = "https://x.test/cu126", reference = "gpu" } },
  { name = "turbo", version = "1" }, { name = "unasked", version = "1" }, { name = "plots", version = "1" }, { name = "book", version = "1" },
]
extras = { show = ["plots"] }
metadata = { lock-version = "2.0" }
"""  # noqa: E501
NEW_LOCK = """
package = [
  { name = "app", version = "1", groups = ["main"] },
  { name = "core", version = "1.2.0", groups = ["main"], markers = "sys_platform == 'darwin'" },
  { name = "core", version = "1.3.0+cu126", groups = ["main"], markers = "sys_platform != 'darwin'" },
  { name = "turbo", version = "1", groups = ["main", "docs"], markers = { docs = "os_name == 'none'" } },
  { name = "plots", version = "1", groups = ["main"], markers = "extra == 'show'" },
  { name = "book", version = "1", groups = ["docs"] },
]
extras = { show = ["plots"] }
metadata = { lock-version = "2.1" }
"""


def test_markers_are_evaluated_as_packaging_does():
    chance = random.Random(0)
    atoms = ["sys_platform == 'linux'", 'python_version<"3.11"', "'lin' in sys_platform", "os_name not in 'a or b'"]
    atoms += ["extra == 'Big_One'", "extra != 'big-one'", "extra == 'other'"]

    def marker(depth):
        terms = [f"({marker(depth - 1)})" if depth and chance.random() < 0.4 else chance.choice(atoms) for _ in "abc"]
        return "{} {} {} {} {}".format(terms[0], chance.choice(["and", "or"]), terms[1], "and", terms[2])

    for text in (marker(2) for _ in range(200)):
        assert holds(text, LINUX, ["big-one"]) == Marker(text).evaluate({**LINUX, "extra": "big-one"}), text


def test_a_marker_can_ask_for_two_extras():
    assert holds("extra == 'a' and extra == 'b'", LINUX, ["a", "b"])
    assert not holds("extra == 'a' and extra != 'b'", LINUX, ["a", "b"])


@pytest.mark.parametrize("text", [OLD_LOCK, NEW_LOCK], ids=["Poetry 1", "Poetry 2"])
def test_poetrys_lock_selects_by_platform_extras_and_groups(computer, text):
    manifest = computer.write(computer.home / "pyproject.toml", OLD_PROJECT)
    lock = read_lock(Owner("poetry", "", str(manifest), str(computer.write(computer.home / "poetry.lock", text))))

    def versions(*arguments):
        return {name: package.version for name, package in lock.select(*arguments).items()}

    assert (lock.extras, lock.groups, lock.default_groups) == (("show",), ("docs",), ())
    assert versions(LINUX) == {"app": "1", "core": "1.3.0+cu126", "turbo": "1"}
    assert versions(MAC)["core"] == "1.2.0"
    assert versions(LINUX, ["show"], ["docs"]).keys() == {"app", "core", "turbo", "plots", "book"}


def poetry_project(computer, environment, versions, source=""):
    entries = (
        f'[[package]]\nname = "{name}"\nversion = "{version}"\ngroups = ["main"]\n{source}'
        for name, version in versions.items()
    )
    computer.write(environment.prefix.parent / "pyproject.toml", "")
    computer.write(environment.prefix.parent / "poetry.lock", f'{"".join(entries)}[metadata]\nlock-version = "2.1"\n')
    return computer.on(environment, "check")


@linux_only("the miniature is TensorFlow 2.19.1")
def test_poetrys_commands_are_named(computer, healthy):
    whole = {"tensorflow": "2.19.1", **PINS}
    assert poetry_project(computer, healthy, whole).codes() == []
    assert poetry_project(computer, healthy, {**whole, "tensorflow": "2.19.0", CUDNN: "9.8.0.87"}).codes() == []
    lacking = poetry_project(computer, healthy, {"tensorflow": "2.19.1"})
    assert "“poetry sync”" in lacking.finding("sync-reverts")["title"]
    older = poetry_project(computer, healthy, {**whole, "tensorflow": "2.13.1"}).finding("sync-reverts")
    assert "“poetry install”" in older["title"]
    assert older["evidence"] == ["tensorflow 2.19.1 would be replaced with 2.13.1, which is made for another CUDA."]
    twin = poetry_project(computer, healthy, {**whole, "nvidia-cudnn-cu13": "9.13.0.50"}).finding("sync-reverts")
    assert twin["evidence"] == [f"nvidia-cudnn-cu13 9.13.0.50 would be installed over the files of {CUDNN}."]


@linux_only("JAX has no GPU build for Windows")
def test_a_lock_without_the_plugin_is_a_loss(computer, miniatures):
    environment = computer.environment(*miniatures.jax(), *miniatures.cuda_12())
    found = poetry_project(computer, environment, {"jax": "0.5.3", "jaxlib": "0.5.3"}).finding("sync-reverts")
    assert "jax-cuda12-plugin 0.5.3 would be removed." in found["evidence"]
