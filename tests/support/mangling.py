"""What terminals, loggers, editors and chat programs do to a log."""

import json
import re
import textwrap

PREFIXES = [
    "> ",
    ">> ",
    "# ",
    "[rank0]: ",
    "trainer-1  | ",
    "(Worker pid=4242) ",
    "2025-03-04T05:06:07.123456789Z stderr F ",
    "[2025-03-04 05:06:07,891] ",
    "2025-03-04 05:06:07,891 - INFO - ",
    "20274 2025-03-04 05:06:07.891 INFO 1 --- [task-1] c.e.a.util.Runner : ",
    "Mar  4 05:06:07 lab7 python3[2217]: ",
    "<job 17 @ node-c> out: ",
]
FULL_WIDTH = {ord(mark): ord(mark) + 0xFEE0 for mark in "():,;!?[]"}


def each_line(text, change):
    return "\n".join(map(change, text.split("\n")))


def wrapped(text, width):
    return each_line(text, lambda line: "\n".join(line[at : at + width] for at in range(0, len(line), width)))


def word_wrapped(text, width):
    return each_line(text, lambda line: textwrap.fill(line, width, break_on_hyphens=False))


def prefixed(text, prefix):
    return each_line(text, lambda line: prefix + line)


def coloured(text):
    return re.sub(r"\w*(?:Error|CUDA|cuda)\w*|\d+\.\d+", lambda found: f"\x1b[1;31m{found[0]}\x1b[0m", text)


def with_progress_bars(text):
    bars = "".join(f"\r{done}%|██   | {done}/100 [00:01<00:02, 3.1it/s]" for done in (10, 20))
    return each_line(text, lambda line: f"{bars}\r{line}")


TEXTS = {
    "colours": coloured,
    "colours saved as JSON": lambda text: coloured(text).replace("\x1b", json.dumps("\x1b").strip('"')),
    "progress bars": with_progress_bars,
    "fenced": lambda text: f"```text\n{text}\n```",
    "indented": lambda text: prefixed(text, "    "),
    "joined": lambda text: " ".join(text.split()),
    "double spaced": lambda text: text.replace("\n", "\n\n"),
    "full width": lambda text: text.translate(FULL_WIDTH),
    "non-breaking spaces": lambda text: text.replace(" ", "\xa0"),
    "no apostrophes": lambda text: text.replace("'", ""),
    "curly quotes": lambda text: text.replace("'", "\u2019").replace('"', "\u201d"),
    "HTML entities": lambda text: text.replace(">", "&gt;").replace("<", "&lt;").replace("'", "&#39;"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
}
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gbk", "big5"]
