"""Each view words a finding's actions, and the subcommands that its advice names, in its own way."""

import re

import pytest

from gpuenv_gui.i18n.language import LANGUAGES, in_language
from gpuenv_gui.logs.catalogue import meanings
from gpuenv_gui.model.actions import BUTTON_NAMES, Run, Subcommand, as_buttons, mention, with_button_names
from gpuenv_gui.model.text import Text, paragraph
from tools.translations import sources

# The terminal is the point of these, or they are not advice.
SPELT_OUT = "wsl --install|in the wizard|gives the (whole )?command|tied this|in a terminal|without it|already has"


def test_advice_reads_as_a_command_in_the_terminal_and_as_a_button_in_the_window():
    advice = paragraph([Text("Stop."), Text("Run “{recommend}”.", {"recommend": mention("recommend", "cupy")})])
    words, subcommands = with_button_names(advice)
    assert str(advice) == "Stop. Run “gpuenv recommend cupy”."
    assert str(words) == "Stop. Run “Set up a framework”."
    assert subcommands == [Subcommand("recommend", "cupy")]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_message_gets_the_same_buttons_in_each_language(language):
    messages = [
        meaning.message(text) for meaning in meanings().values() for text in (meaning.advice, meaning.ask or "")
    ]
    naming = [message for message in messages if message.params]
    assert len(naming) > 20
    with in_language(language):
        for message in naming:
            words, subcommands = with_button_names(message)
            assert {subcommand.name for subcommand in subcommands} == message.params.keys()
            assert all(str(BUTTON_NAMES[subcommand.name]) in str(words) for subcommand in subcommands), message.id


def test_no_message_spells_out_a_subcommand_that_has_a_button():
    spelling = [source.singular for source in sources() if re.search(f"“gpuenv ({'|'.join(BUTTON_NAMES)})", source[0])]
    assert [message for message in spelling if not re.search(SPELT_OUT, message)] == []


def test_a_list_of_steps_is_kept_whole():
    buttons = [Subcommand("recommend", "torch==2.7.1", ("--os", "windows")), Subcommand("toolkit", python="p")]
    assert as_buttons(buttons) == buttons
    assert as_buttons([Run("py -3.10 -m venv tf210"), Subcommand("fix", options=("--python", "tf210"))]) == []


def test_a_value_from_the_machine_is_quoted():
    assert str(Run('sudo usermod -aG {} "$USER"', ("gpu users",))) == """sudo usermod -aG 'gpu users' "$USER\""""
