"""A rewording never drops a finding from a report that an earlier release saved."""

from gpuenv_gui.i18n.translations import is_our_message
from gpuenv_gui.model.text import Text
from gpuenv_gui.report.migration import current_message
from tests.support.computer import FORMATS


def test_every_title_and_advice_that_a_gpu_test_could_save_is_still_known():
    saved = (FORMATS / "test-messages-1.txt").read_text(encoding="utf-8").splitlines()
    assert len(saved) > 100
    assert [message for message in saved if not is_our_message(current_message(Text(message)).id)] == []


def test_a_strangers_sentence_is_not_reworded():
    text = Text("Run “gpuenv fix”, and mend that first")
    assert current_message(text) == text
