"""Which language is used, and how it fits a terminal."""

import io
import json
import os
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuenv_gui.cli.main import main
from gpuenv_gui.host.preferences import preferred_language, remember_language, system_locales
from gpuenv_gui.i18n.columns import width, wrapped
from gpuenv_gui.i18n.language import best_language, in_language, language_of, set_language
from gpuenv_gui.model.text import msg, nmsg
from gpuenv_gui.operations import explain as logs
from tests.support.computer import FORMATS
from tests.support.platforms import WINDOWS

SAMPLE = FORMATS / "settings-1.json"


@pytest.mark.parametrize(
    ("language", "locales"),
    [
        ("zh_CN", "zh zh_CN zh-cn zh_CN.GB18030 zh_SG.UTF-8 zh-Hans zh-Hans-HK zh-CHS"),
        ("zh_TW", "zh_TW.Big5 zh_HK zh-MO zh-Hant zh-Hant-CN ZH_TW.UTF-8@radical zh-CHT"),
        ("en", "en en_HK.UTF-8 en-US"),
        (None, "de_DE C.UTF-8 zhx ../zh_CN"),
    ],
)
def test_a_locale_gets_the_script_that_its_readers_use(language, locales):
    assert {language_of(locale) for locale in locales.split()} == {language}


@pytest.mark.skipif(WINDOWS, reason="Windows has a display language instead")
@pytest.mark.parametrize(
    ("environ", "language"),
    [
        ({}, "en"),
        ({"LANG": "zh_CN.UTF-8"}, "zh_CN"),
        ({"LANG": "en_US.UTF-8", "LC_MESSAGES": "zh_HK.UTF-8"}, "zh_TW"),
        ({"LC_ALL": "de_DE.UTF-8", "LC_MESSAGES": "zh_CN.UTF-8"}, "en"),
        ({"LANG": "en_US.UTF-8", "LANGUAGE": "de:zh_TW:en"}, "zh_TW"),
        ({"LANG": "zh_CN.UTF-8", "LANGUAGE": "", "LC_ALL": ""}, "zh_CN"),
        ({"LC_ALL": "C", "LANGUAGE": "zh_CN"}, "en"),
    ],
)
def test_the_variables_rank_as_in_gettext(environ, language):
    assert best_language(system_locales(environ)) == language


@pytest.mark.skipif(not WINDOWS, reason="asks Windows")
def test_windows_names_its_display_language_whatever_lang_says():
    first = system_locales({"LANG": "xx_XX"})[0]
    assert first.partition("-")[0].isalpha()
    assert first != "xx_XX"


def test_one_thread_borrows_a_language_and_the_others_keep_theirs():
    set_language("zh_CN")
    words, elsewhere = msg("Driver"), []
    with in_language("zh_TW"):
        thread = threading.Thread(target=lambda: elsewhere.append(str(words)))
        thread.start()
        thread.join()
        assert str(words) == "驅動程式"
        assert elsewhere == ["驱动"]
    assert str(words) == "驱动"


def test_plurals_and_messages_from_another_release():
    set_language("zh_CN")
    assert [str(nmsg("{count} problem", "{count} problems", count)) for count in (1, 2)] == ["1 个问题", "2 个问题"]
    assert [str(nmsg("{count} owl", "{count} owls", count)) for count in (1, 2)] == ["1 owl", "2 owls"]
    assert str(msg("")) == ""


def test_only_the_words_of_json_change_with_the_language(computer, broken):
    english, chinese = (computer.on(broken, "check", "--lang", code).json for code in ("en", "zh_TW"))
    for ours, theirs in zip(english["findings"], chinese["findings"], strict=True):
        assert all(ours.pop(key) != theirs.pop(key) for key in ("title", "advice"))
        assert len(ours.pop("evidence")) == len(theirs.pop("evidence"))
    assert english["findings"] == chinese["findings"] != []
    assert english.keys() == chinese.keys()


def test_advice_from_the_data_files_is_translated(computer):
    log = computer.write(computer.home / "train.log", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate")
    computer.environ["LANGUAGE"] = "zh_CN"
    assert "显存不足" in computer.gpuenv("explain", str(log)).out


def test_a_program_that_the_log_does_not_name_is_translated_when_shown(computer):
    text = "Driver Version: 470.57.02 CUDA Version: 11.4\nlibcudart.so.12\nCUDA driver version is insufficient"
    findings = logs.explain(logs.read_text(computer.host(), text)).findings
    assert "this program" in str(findings[0].title)
    with in_language("zh_CN"):
        assert "此程序" in str(findings[0].title)


def test_the_option_outranks_the_saved_choice_and_that_the_system(computer):
    computer.environ["LANGUAGE"] = "zh_CN"
    assert "还没有进行过修复" in computer.gpuenv("history").out
    computer.write(computer.host().settings_file, SAMPLE.read_text())
    assert "還沒有進行過修復" in computer.gpuenv("history").out
    assert "No repair" in computer.gpuenv("history", "--lang=en").out


def test_choosing_the_systems_language_follows_the_system_again(computer):
    remember_language(computer.host(), "zh_TW")
    assert json.loads(computer.host().settings_file.read_bytes()) == json.loads(SAMPLE.read_bytes())
    remember_language(computer.host(), "en")
    computer.environ["LANGUAGE"] = "zh_CN"
    assert preferred_language(computer.host()) == "zh_CN"


@pytest.mark.parametrize("saved", ["", "[", '{"format": 2, "language": "zh_TW"}', '{"format": 1, "language": 3}'])
def test_settings_that_cannot_be_read_stop_nothing(computer, saved):
    computer.write(computer.host().settings_file, saved)
    assert preferred_language(computer.host()) == "en"


def test_a_language_without_a_translation_is_said_to_be_so(computer):
    run = computer.gpuenv("history", "--lang", "de")
    assert run.code == 0
    assert "No repair" in run.out
    assert "zh_CN, zh_TW" in run.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "缺少必需的参数：COMMAND"),
        (["polish"], "参数 COMMAND：无效的选择：'polish'"),
        (["check", "--python"], "参数 --python：需要一个值"),
        (["check", "--all", "--python", "x"], "不能与参数 --all 同时使用"),
        (["check", "{names}"], "无法识别的参数：{names}"),
    ],
)
def test_usage_errors_are_translated(computer, arguments, words):
    run = computer.gpuenv("--lang", "zh_CN", *arguments)
    assert run.code == 2
    assert words in run.err


def test_help_is_translated_and_fits_the_terminal(computer, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    with pytest.raises(SystemExit):
        main(["explain", "--help", "--lang", "zh_TW"], computer.host())
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("用法： gpuenv explain")
    assert "選項:" in lines
    assert any("顯示此說明並結束" in line for line in lines)
    assert max(map(width, lines)) <= 60


@pytest.mark.parametrize(
    ("encoding", "system", "asked", "read_as", "words"),
    [
        ("gbk", "zh_CN", [], "gbk", "还没有"),
        ("cp950", "zh_TW", [], "cp950", "還沒有"),
        ("cp1252", "zh_CN", [], "ascii", "No repair"),
        ("cp950", "zh_CN", [], "ascii", "No repair"),
        ("ascii", "en", ["--lang", "zh_CN"], "utf-8", "还没有"),
    ],
)
def test_output_is_readable_in_any_encoding(computer, monkeypatch, encoding, system, asked, read_as, words):
    out = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", out)
    computer.environ["LANGUAGE"] = system
    assert main(["history", *asked], computer.host()) == 0
    assert words in out.buffer.getvalue().decode(read_as)


def test_the_chain_lines_up_in_chinese(computer, broken):
    lines = computer.gpuenv("check", "--python", broken.python, "--lang", "zh_TW").out.splitlines()
    rows = [line for line in lines if line.startswith(("  GPU  ", "  驅動程式  ", "  框架  "))]
    assert len(rows) == 3
    assert {width(line.partition(line.split()[1])[0]) for line in rows} == {18}


def test_a_path_is_never_split_between_lines():
    path = os.path.join("用户", "张三", "我的项目")
    assert wrapped(f"请删除 {path} 之后，重新检查。", 10) == ["请删除", path, "之后，重新", "检查。"]


@given(st.lists(st.sampled_from(["驱", "动", "问题，", "「框架」", " GPU ", "好。"]), min_size=1), st.integers(12, 40))
def test_wrapping_loses_nothing_and_starts_no_line_with_punctuation(pieces, columns):
    text = "".join(pieces)
    lines = wrapped(text, columns)
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")
    for line in lines:
        assert width(line) <= columns
        assert line[0] not in "，。」"
        assert line[-1] != "「"
