"""Every message has a sound translation. `python -m tools.translations` lists what is left to do."""

import pytest
from babel.messages.catalog import Catalog
from babel.messages.mofile import read_mo

from gpuenv_gui.i18n.language import in_language
from gpuenv_gui.i18n.translations import TRANSLATED, catalogue_file, current_catalogue, is_our_message
from tools import translations
from tools.translations import Source, faults

ENGLISH = [Source("Add {name} with --yes"), Source("{count} file", "{count} files"), Source("Stop")]
SOUND = {
    "Add {name} with --yes": "用 --yes 添加 {name}",
    ("{count} file", "{count} files"): ("{count} 个文件",),
    "Stop": "停止",
}


def catalogue_of(entries):
    catalogue = Catalog("zh_CN")
    for english, chinese in entries.items():
        catalogue.add(english, chinese)
    return catalogue


@pytest.fixture(scope="module")
def english():
    return translations.sources()


@pytest.mark.parametrize("language", TRANSLATED)
def test_no_translation_is_missing_stale_or_mismatched(english, language):
    assert list(faults(translations.read(language), english)) == []


@pytest.mark.parametrize("language", TRANSLATED)
def test_the_program_reads_a_catalogue_as_babel_does(language):
    with in_language(language):
        ours = current_catalogue()
    for message in filter(lambda entry: entry.id and entry.string, translations.read(language)):
        if message.pluralizable:
            assert ours.ngettext(*message.id, 1) == message.string[0]
        else:
            assert ours.gettext(message.id) == message.string


@pytest.mark.parametrize("language", TRANSLATED)
def test_the_compiled_catalogue_has_no_other_messages_than_its_source(language):
    with catalogue_file(language, ".mo").open("rb") as file:
        compiled = read_mo(file)
    assert len(compiled) == len(translations.read(language))


def test_our_messages_are_told_from_a_strangers(english):
    assert [source for source in english if not is_our_message(source.singular)] == []
    assert [text for text in ("", "x", "Run this command") if is_our_message(text)] == []


@pytest.mark.parametrize(("language", "code_page"), [("zh_CN", "gbk"), ("zh_TW", "cp950")])
def test_a_catalogue_fits_its_readers_code_page(language, code_page):
    """Windows writes to a pipe in it. Big5 has no simplified characters, so this also finds any that are left."""
    words = "".join(str(message.string) for message in translations.read(language) if message.id)
    assert {word for word in words if not word.encode(code_page, "ignore")} == set()


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"Stop": ""}, "missing"),
        ({("{count} file", "{count} files"): ("",)}, "missing"),
        ({"Gone": "没了"}, "obsolete"),
        ({"Add {name} with --yes": "用 --yes 添加 {nmae}"}, "placeholders differ"),
        ({"Add {name} with --yes": "用 --yes 添加 {name} {"}, "placeholders differ"),
        ({("{count} file", "{count} files"): ("文件",)}, "placeholders differ"),
        ({"Add {name} with --yes": "用 --y 添加 {name}"}, "options differ"),
    ],
)
def test_each_kind_of_fault_is_found(changes, fault):
    assert [found.partition(":")[0] for found in faults(catalogue_of(SOUND | changes), ENGLISH)] == [fault]


def test_a_reworded_message_keeps_its_translation_as_a_draft_that_must_be_confirmed():
    catalogue, reworded = catalogue_of(SOUND), [Source("Add {name} using --yes"), *ENGLISH[1:]]
    translations.update(catalogue, reworded)
    assert catalogue[reworded[0].singular].string == SOUND[ENGLISH[0].singular]
    assert list(faults(catalogue, reworded)) == ["fuzzy: Add {name} using --yes"]
