"""The words that are written for PowerShell, read by the real one. Its Linux build parses as its Windows build does."""

import subprocess

from gpuenv_gui.model.report import HOME, USER
from gpuenv_gui.report.support.shells import path_word
from tests.support.computer import Run
from tests.support.support_steps import arguments_received, tricky_paths

OFFLINE = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}


def test_a_path_reaches_the_program_as_it_is(computer, from_conda):
    pwsh = from_conda("powershell").scripts / "pwsh"
    home, user = r"C:\R&D $(王)", "li ming"
    environ = {"PATH": "/usr/bin:/bin", "HOME": str(computer.home), "USERPROFILE": home, "USERNAME": user, **OFFLINE}
    environ["DOTNET_ROOT"] = str(pwsh.parents[1] / "lib/dotnet")

    def run(line):
        script = computer.write(computer.folder / "line.ps1", line)
        done = subprocess.run(
            [pwsh, "-NoProfile", "-NonInteractive", script], env=environ, capture_output=True, text=True
        )
        return Run(done.returncode, done.stdout, done.stderr)

    # What is written for cmd must also be harmless to someone who pastes it here.
    for shell, filled_in in (("powershell", (home, user)), ("cmd", ("%USERPROFILE%", "%USERNAME%"))):
        words = {path: word for path in tricky_paths(windows=True) if (word := path_word(path, shell))}
        assert len(words) > 30
        received = arguments_received(list(words.values()), run, computer.folder, start="& ")
        assert received == [path.replace(HOME, filled_in[0]).replace(USER, filled_in[1]) for path in words]
