"""Choices, a rejected plan, a project's files and a package by name, in the window and in the terminal."""

import shlex

import pytest

from tests.support.add_ons import RTX_5090
from tests.support.extensions import Extensions
from tests.support.locked_projects import UvProject, pyproject
from tests.support.platforms import linux_only
from tests.support.wizard import click_button

pytestmark = linux_only("ELF miniatures")


def studio(wheels, version, code=""):
    return wheels.wheel("studio", version, {"studio/__init__.py": code}, ["torch"])


def at_the_plan(open_wizard, environment):
    wizard = open_wizard()
    wizard.session.scan(environment.python)
    wizard.settle()
    wizard.to_the_plan()
    return wizard


@pytest.fixture
def fragile(computer, wheels, index):
    """Return PyTorch 2.6.0 on an RTX 5090, with an application whose installed release loads with that alone."""
    computer.play(gpus=[RTX_5090], driver="580.95.05", cuda=13000)
    made = Extensions(wheels)
    old = studio(wheels, "1", "from importlib.metadata import version\nassert version('torch') == '2.6.0'")
    index.add(*made.torch("2.8.0", "12.8"), old, studio(wheels, "2"))
    return computer.environment(*made.torch("2.6.0", "12.4"), old)


def test_after_a_rejected_plan_the_terminal_gives_a_command_that_works(computer, fragile):
    run = computer.on(fragile, "fix", "--yes")
    assert run.code == 1
    assert run.json["would_break"] == ["studio"]
    [command] = run.json["choices"][0]["commands"]
    again = computer.gpuenv(*shlex.split(command)[1:], "--yes", "--json")
    assert again.json["requirements"] == ["studio==2", "torch==2.8.0"]
    assert again.code == 0


def test_after_a_rejected_plan_the_window_offers_the_next(open_wizard, fragile):
    wizard = at_the_plan(open_wizard, fragile)
    assert "Another way" in wizard.text
    wizard.press("Install")
    assert "studio" in wizard.text
    wizard.press("Look for another way")
    assert "Replace studio 1 with 2" in wizard.text


def test_the_window_shows_the_projects_diff_and_can_leave_it_out(open_wizard, computer, wheels, index):
    index.add(wheels.tensorflow())
    computer.environ["UV_DEFAULT_INDEX"] = index.url
    wizard = at_the_plan(open_wizard, UvProject(computer, pyproject("tensorflow==2.19.1")).sync().environment)
    assert "tensorflow[and-cuda]==2.19.1" in wizard.text
    click_button(wizard, wizard.page, "Leave the project's files alone")
    assert wizard.session.plan.project_files == ()
    assert "uv run --no-sync" in wizard.text


def test_a_package_that_does_not_import_is_not_called_a_success(open_wizard, torch_index, wheels):
    torch_index.add(studio(wheels, "1", "import gone"))
    wizard = open_wizard()
    wizard.session.set_up("studio")
    wizard.settle()
    assert wizard.page.form.package.text() == "studio"
    wizard.press("See the plan", "Install")
    wizard.until(lambda: wizard.session.page != "setup")
    assert wizard.session.page == "problems"
    assert "No module named 'gone'" in wizard.text
