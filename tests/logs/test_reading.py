"""Logs as they come: mangled, in any encoding, huge, or not logs at all."""

import gzip
import io
import itertools
import random
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuenv_gui.host.system import Host
from gpuenv_gui.logs import catalogue
from gpuenv_gui.logs.decoding import decoded
from gpuenv_gui.logs.log_filter import KEPT_WHOLE
from gpuenv_gui.model.errors import BadInput, Cancelled
from gpuenv_gui.operations import explain as logs
from tests.support import mangling
from tests.support.log_cases import ASSERT, CASES, FACTORY, MISSING, smi
from tests.support.logs import answer, excerpt_of, explained, problems

LOGS = [case.log for case in CASES.values()]
logs_ = st.sampled_from(LOGS)
manglings = st.one_of(
    st.sampled_from(list(mangling.TEXTS.values())),
    st.sampled_from(mangling.PREFIXES).map(lambda prefix: lambda text: mangling.prefixed(text, prefix)),
    st.integers(24, 132).map(lambda width: lambda text: mangling.wrapped(text, width)),
)


def training(lines, seed=0):
    chance = random.Random(seed).random
    return "".join(f"step {step} loss {chance():.4f} lr {chance():.6f} on cuda:0\n" for step in range(lines))


@pytest.mark.parametrize("name", mangling.TEXTS)
def test_each_mangling_leaves_every_answer_unchanged(name):
    assert [log for log in LOGS if answer(mangling.TEXTS[name](log)) != answer(log)] == []


@settings(max_examples=300)
@given(logs_, manglings, st.sampled_from(mangling.ENCODINGS), st.sampled_from(["\n", "\r\n"]))
def test_a_mangled_log_in_any_encoding_gives_the_same_answer(log, mangle, encoding, newline):
    text = mangle(log).replace("\r\n", "\n").replace("\n", newline)
    try:
        data = text.encode(encoding)
    except UnicodeEncodeError:
        data = text.encode()
    assert answer(data) == answer(log)


@given(logs_, st.integers(40, 132))
def test_a_log_that_was_wrapped_and_then_joined_keeps_its_cause(log, width):
    if "Error" in log:
        assert problems(explained(" ".join(mangling.wrapped(log, width).split())))[:1] == problems(explained(log))[:1]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("找不到指定的模块。", "gbk"),
        ("找不到指定的模組。", "big5"),
        ("指定されたモジュールが見つかりません。", "cp932"),
        ("지정된 모듈을 찾을 수 없습니다.", "cp949"),
        ("Не найден указанный модуль.", "cp1251"),
        ("Le module spécifié est introuvable.", "cp1252"),
    ],
)
def test_a_systems_message_after_megabytes_of_ascii(text, encoding):
    message = f"ImportError: DLL load failed: {text}\n"
    chunks = [training(30_000).encode(), (training(9000) + message).encode(encoding)]
    assert "".join(decoded(chunks)).endswith(message)


MIXED = list(itertools.permutations(["utf-8", "gbk", "utf-16", "utf-16-le"], 2))


@pytest.mark.parametrize(("first", "second"), MIXED)
@pytest.mark.parametrize("lines", [1, 20, 400])
def test_an_ascii_message_is_read_in_either_part_of_a_file_of_two_encodings(first, second, lines):
    other = "step 1: 正在保存模型文件，请稍候。\r\n" * lines
    error = ASSERT.replace("\n", "\r\n")
    assert problems(explained((other + error).encode(first) + other.encode(second))) == ["application-bug"]
    assert problems(explained(other.encode(first) + (other + error).encode(second))) == ["application-bug"]


@pytest.mark.parametrize(("text", "encoding"), [("找不到指定的模块。", "gbk"), ("找不到指定的模組。", "big5")])
@pytest.mark.parametrize(
    "before", ["错误：CUDA out of memory\n", " 10%|███   | 1/10\r" * 9, "C:\\张三\\python.exe -m train: "]
)
@pytest.mark.parametrize("reads", [1, 2])
def test_pythons_utf8_and_the_systems_code_page_are_both_read(text, encoding, before, reads):
    chunks = [before.encode(), text.encode(encoding)]
    assert "".join(decoded(chunks if reads == 2 else [b"".join(chunks)])) == before + text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [("页面文件太小，无法完成操作。", "utf-8"), ("找不到指定的模块。", "gbk"), ("找不到指定的模組。", "big5")],
)
def test_a_cut_character_or_a_stray_byte_spoils_no_other_line(text, encoding):
    message, other = f"ImportError: DLL load failed: {text}\n", "正在使用模型".encode(encoding)
    longer = "正在使用第二份文件中的模型和字典".encode(encoding)
    for damaged in (other[1:], other[:-1], longer[:-1], other[:-1] + b"Killed", b"caf\xe9", b"x \xff"):
        for lines in itertools.permutations([damaged + b"\n", message.encode(encoding)]):
            assert message in "".join(decoded([b"".join(lines)])), lines


@pytest.mark.parametrize(("text", "encoding"), [("找不到指定的模块。", "gbk"), ("找不到指定的模組。", "big5")])
def test_short_names_and_progress_bars_are_read_in_the_messages_code_page(text, encoding):
    log = 'File "C:\\Users\\王明\\train.py"\n' + " 10%|███   | 1/10\n" * 50 + text
    assert "".join(decoded([log.encode(encoding)])) == log


@pytest.mark.parametrize("noise", ["\x1b[32m.\x1b[0m", "1/9 [=>]" + "\b" * 8, "\0" * 99, "\1\2$ "])
def test_what_terminals_and_crashes_leave_is_not_taken_for_binary(noise):
    log = f"{noise * 50}\nImportError: DLL load failed: 找不到指定的模块。\n"
    assert "找不到指定的模块" in "".join(decoded([log.encode("gbk")]))


@given(st.sampled_from(["utf-8", "gbk", "utf-16"]), st.integers(60, 400))
def test_a_character_may_be_split_between_two_reads(encoding, size):
    text = "第 1 步：找不到指定的模块，无法完成操作。\n" * 30
    data = text.encode(encoding)
    assert "".join(decoded(data[at : at + size] for at in range(0, len(data), size))) == text


@pytest.mark.parametrize("damage", [b"\x3d\xd8\n\0", "正在加载必要的文件".encode("gbk")])
def test_a_lone_surrogate_does_not_spoil_a_utf16_log(damage):
    message = "ImportError: DLL load failed: 找不到指定的模块。\r\n"
    assert "".join(decoded([message.encode("utf-16") + damage])).startswith(message)


def test_what_cmd_appended_to_powershells_file_is_read():
    assert problems(explained("starting\r\n".encode("utf-16") + ASSERT.encode())) == ["application-bug"]


PIECES = [phrase for signature in catalogue.signatures() for phrase in signature.says[:1]]
PIECES += [
    "torch ",
    "tf",
    "CUDA ",
    "RTX ",
    "Driver Version: ",
    "3090",
    "2.1",
    "0",
    ".",
    "+cu",
    "libcudart.so.",
    "{",
    "\n",
]


@given(
    st.one_of(st.binary(), st.text(), st.lists(st.sampled_from(PIECES) | st.sampled_from(PIECES[-13:])).map("".join))
)
def test_no_input_crashes_it(log):
    try:
        result = explained(log)
    except BadInput:
        return
    assert all(str(finding.title) and str(finding.advice) for finding in result.findings)
    assert all(0 <= mark.start <= mark.end <= len(result.excerpt) for mark in result.marks)


@pytest.mark.parametrize("newline", ["\n", " "])
def test_an_error_in_the_middle_of_a_long_log(newline):
    noise = (FACTORY + MISSING.format("libnvinfer.so.7")) * 300
    before = training(30_000) + noise + smi("535.54.03", "12.2", "Tesla T4") + training(10_000, 1)
    result = explained((before + MISSING.format("libcufft.so.11") + training(30_000, 2)).replace("\n", newline))
    assert problems(result) == ["cuda-library-missing"]
    assert result.facts["gpu"] == "Tesla T4"
    assert [mark.line for mark in result.marks if mark.role == "cause"] == [before.count("\n") * (newline == "\n") + 1]
    assert len(result.excerpt) < KEPT_WHOLE


def test_every_case_survives_being_buried():
    hay = training(2600)
    assert len(hay) * 2 > KEPT_WHOLE
    with_errors = [log for log in LOGS if "Error" in log or "Xid" in log]
    assert [log for log in with_errors if problems(explained(f"{hay}{log}\n{hay}")) != problems(explained(log))] == []


def test_an_unknown_error_in_the_middle_of_a_long_harmless_log():
    assert explained(FACTORY + training(5000) + "KeyError: 'x'\n" + training(5000)).verdict == "unknown"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \r\n", "empty"),
        (b"\0" * 5000, "empty"),
        (b"\x89PNG\r\n\x1a\n" + b"x" * 99, "picture"),
        (gzip.compress(b"CUDA out of memory"), "compressed"),
        (random.Random(0).randbytes(5000), "binary"),
        (b"%PDF-1.7\nCUDA out of memory", "binary"),
        (struct.pack("999h", *range(2, 1001)), "binary"),
    ],
    ids=range(8),
)
def test_what_is_no_log_is_refused(data, words):
    with pytest.raises(BadInput) as refusal:
        excerpt_of(data)
    assert words in str(refusal.value.text)


def test_too_large_a_log_is_refused_before_it_is_read_or_as_soon_as_it_shows(monkeypatch):
    stream = io.BytesIO(b"text\n" * 1_000_000)
    with pytest.raises(BadInput, match=r"1\.0 GB"):
        logs.read_stream(Host(), stream, logs.LARGEST_LOG + 1, lambda *_: None)
    assert stream.tell() == 0
    monkeypatch.setattr(logs, "LARGEST_LOG", 1_500_000)
    with pytest.raises(BadInput, match="larger than"):
        logs.read_stream(Host(), stream, None, lambda *_: None)
    assert stream.tell() < 3_000_000


def test_reading_reports_progress_and_can_be_stopped():
    host, reports = Host(), []

    def on_read(done, total):
        reports.append((done, total))
        host.cancel.set()

    with pytest.raises(Cancelled):
        logs.read_text(host, "text\n" * 1_000_000, on_read)
    assert reports == [(1 << 20, 5_000_000)]
