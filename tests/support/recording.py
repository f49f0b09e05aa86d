"""Records what each command printed, so that two versions of the code can be compared with `diff -r`."""

import hashlib
import re
import sys
from pathlib import Path

# What differs between two runs of the same code, and what is written in its place.
_VARYING = {
    r"(?<=127\.0\.0\.1:)\d+|(?<=localhost:)\d+": "PORT",
    r"\d{4}-?\d\d-?\d\d[T _-]\d\d:?\d\d[\d:.+Z]*(-[0-9a-f]+)?": "TIME",
    r"\b[0-9a-f]{12,}\b": "HASH",
    r'(?<=seconds": )[\d.e-]+|(?<=seconds_ago": )\d+': "SECONDS",
    r'[\d.]+ [kMG]B/s|(?<=per_second": )[\d.e+]+': "SPEED",
}


class Recording:
    """Holds the commands of one test, in a file named for the test."""

    def __init__(self, folder, test_name, temporary_folders):
        readable = re.sub(r"\W+", "_", test_name)[:100]
        self.file = Path(folder, f"{readable}-{hashlib.sha256(test_name.encode()).hexdigest()[:6]}.txt")
        self.folders = [*temporary_folders, sys.prefix, Path(__file__).parents[2]]

    def add(self, arguments, run):
        text = f"$ gpuenv {' '.join(map(str, arguments))}\nexit code {run.code}\n{run.out}\n"
        for number, folder in enumerate(self.folders):
            text = text.replace(str(folder), f"<FOLDER {number}>")
        for pattern, name in _VARYING.items():
            text = re.sub(pattern, f"<{name}>", text)
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with self.file.open("a", encoding="utf-8") as file:
            file.write(text)
