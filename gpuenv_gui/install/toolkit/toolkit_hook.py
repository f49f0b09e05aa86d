"""Ties an environment to a toolkit, as a repair that can be undone."""

from collections.abc import Callable

from gpuenv_gui.bundled import resource
from gpuenv_gui.host.system import Host
from gpuenv_gui.install.pipeline import carry_out
from gpuenv_gui.install.stage import pth_running
from gpuenv_gui.model.errors import Failure
from gpuenv_gui.model.plan import Plan
from gpuenv_gui.model.record import encode
from gpuenv_gui.model.text import msg
from gpuenv_gui.model.toolkit import Tie
from gpuenv_gui.probe.environment import probe_packages
from gpuenv_gui.probe.toolkit_hook import CODE, PACKAGE, SETTINGS, STARTER, read_tie

_TIME_LIMIT = 120
_ANSWER = "the tie works"
_ASK = f"import sys; sys.modules[{PACKAGE!r}].use() and print({_ANSWER!r})"


def tie(host: Host, python: str, root: str, verify: Callable[[], None]) -> None:
    """`verify` raises to have it reversed."""
    # Afresh: a package that was installed during the download is no reason to stop.
    environment = probe_packages(host, python)
    if environment.not_checked:
        raise Failure(environment.why_not_checked)

    def verify_all() -> None:
        _require_effect(host, python)
        verify()

    if read_tie(environment.site) == Tie(root):  # only the toolkit was missing
        verify_all()
        return
    files = {
        STARTER: pth_running(f"import {PACKAGE}"),
        CODE: resource("scripts", "toolkit_tie.py").read_bytes(),
        SETTINGS: encode(Tie(root)),
    }
    carry_out(host, Plan(environment), lambda _: None, verify_all, files)


def _require_effect(host: Host, python: str) -> None:
    outcome = host.run([python, "-I", "-B", "-c", _ASK], _TIME_LIMIT)
    if _ANSWER not in outcome.stdout:
        text = msg(
            "{python} does not run the start-up file that would point it at the toolkit, so nothing was changed. An "
            "embedded Python needs the line “import site” in its ._pth file.",
            python=python,
        )
        raise Failure(text)
