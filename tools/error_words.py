"""Rewrites resources/logs/error_words.txt: python -m tools.error_words FOLDER...

Name Python's standard library, and the folders of torch, tensorflow, keras, numpy and other packages. A word is listed
if several of their files use it in an error's or a warning's message, or are named with it.
"""

import argparse
import errno
import os
import re
import textwrap
from collections import Counter
from pathlib import Path

from gpuenv_gui.bundled import resource

_MESSAGE = re.compile(r"""(?:raise [\w.]+|warn(?:ing)?|\.error)\(\s*((?:f?(?:"[^"\n]*"|'[^'\n]*')\s*)+)""")
_WORD = re.compile(r"(?<![A-Za-z\d\\])[A-Za-z][a-z]+(?![A-Za-z\d])")
_MIN_FILES = 5
_NOT_SHIPPED = {"site-packages", "test", "tests", "idlelib"}


def common_words(folders: list[Path]) -> list[str]:
    counts: Counter[str] = Counter()
    for folder in folders:
        for path in folder.rglob("*.py"):
            name = path.relative_to(folder)
            if _NOT_SHIPPED.isdisjoint(name.parts):
                messages = " ".join(_MESSAGE.findall(path.read_text(encoding="utf-8", errors="replace")))
                counts.update({word.lower() for word in _WORD.findall(f"{name} {re.sub(r'{.*?}', ' ', messages)}")})
    system_words = {word.lower() for number in errno.errorcode for word in _WORD.findall(os.strerror(number))}
    return sorted({word for word, count in counts.items() if count >= _MIN_FILES} | system_words)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    words = textwrap.fill(" ".join(common_words(parser.parse_args().folders)), 120)
    heading = "# Common words of error messages, which a report may keep. Written by tools/error_words.py."
    resource("logs", "error_words.txt").write_text(f"{heading}\n{words}\n", encoding="utf-8", newline="\n")


if __name__ == "__main__":
    main()
