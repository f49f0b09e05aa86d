"""A patch release that is newer than the tables is judged as its series' last."""

import pytest

from gpuenv_gui.model.versions import parts
from gpuenv_gui.packages.builds import builds_of
from gpuenv_gui.packages.catalogue import FRAMEWORK_TITLES


def next_patch(framework):
    last = next(build.version for build in reversed(builds_of(framework)) if build.confirmed)
    first, second, third = parts(last)[:3]
    return last, f"{first}.{second}.{third + 1}"


def recommend(computer, wanted, driver="580.95"):
    return computer.gpuenv("recommend", wanted, "--gpu", "3090", "--driver", driver, "--os", "linux", "--json")


@pytest.mark.parametrize("framework", FRAMEWORK_TITLES)
def test_it_gets_the_same_answer_under_its_own_number(computer, framework):
    last, later = next_patch(framework)
    known, run = recommend(computer, f"{framework}=={last}").json, recommend(computer, f"{framework}=={later}")
    assert run.code == 0
    assert run.json["version"] == later
    assert run.json["cuda"] == known["cuda"]
    assert run.json["requirements"][0] == known["requirements"][0].replace(last, later)
    assert last in run.finding("not-checked")["advice"]


def test_it_is_held_to_its_series_needs(computer):
    run = recommend(computer, f"tensorflow=={next_patch('tensorflow')[1]}", driver="470.82")
    assert run.codes() == ["driver-too-old"]


@pytest.mark.parametrize("wanted", ["tensorflow==2.10.7", "tensorflow==9.0.1"])
def test_a_closed_series_and_an_unknown_one_are_still_refused(computer, wanted):
    assert recommend(computer, wanted).json["possible"] is False
