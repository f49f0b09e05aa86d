"""Commands are written for the shells of the machine that they are for."""

import pytest

from gpuenv_gui.model import wording
from gpuenv_gui.model.quoting import command_line
from gpuenv_gui.model.snapshot import Environment

WINDOWS = {"sys_platform": "win32"}


@pytest.mark.parametrize(
    ("word", "written"),
    [
        (r"C:\Users\王小明\python.exe", r"C:\Users\王小明\python.exe"),
        (r"C:\it's R&D\python.exe", '"C:\\it\'s R&D\\python.exe"'),
        (r"\\server\c$\python.exe", r'"\\server\c$\python.exe"'),
        ("numpy<2", '"numpy<2"'),
        (r"C:\it's $(calc)\python.exe", r"'C:\it''s $(calc)\python.exe'"),
    ],
)
def test_a_word_stays_text_on_windows(word, written):
    assert command_line(["gpuenv", word], windows=True) == f"gpuenv {written}"


@pytest.mark.parametrize(
    ("environment", "commands"),
    [
        (Environment("", activate="/my env/bin/activate"), ["source '/my env/bin/activate'"]),
        (Environment("", r"C:\my env", kind="conda", markers=WINDOWS), [r'conda activate "C:\my env"']),
        (
            Environment("", activate=r"C:\Li's\Scripts\activate", markers=WINDOWS),
            ['"C:\\Li\'s\\Scripts\\activate.bat"', r"& 'C:\Li''s\Scripts\Activate.ps1'"],
        ),
        (Environment("", markers=WINDOWS), []),
    ],
)
def test_how_an_environment_is_activated(environment, commands):
    assert [command for _, command in wording.activation(environment)] == commands
