"""Making a support report of this computer, and saving it. Nothing is ever uploaded."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from datetime import datetime, timezone
from typing import Literal

from msgspec.structs import replace

from gpuenv_gui import __version__
from gpuenv_gui.host.identity import identity_of
from gpuenv_gui.host.own_command import own_command
from gpuenv_gui.host.system import Host
from gpuenv_gui.i18n.language import current_language
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.report import OpenedReport, PastRepair, Report, SavedLog, SavedTest
from gpuenv_gui.model.snapshot import Snapshot
from gpuenv_gui.model.text import Text, msg
from gpuenv_gui.operations.file_errors import making
from gpuenv_gui.operations.history import changes, history
from gpuenv_gui.operations.report import is_page, is_report
from gpuenv_gui.report import file, html, markdown
from gpuenv_gui.report.filters import gpu_variables
from gpuenv_gui.report.logs import saved_log as saved_log
from gpuenv_gui.report.prepare import prepare_report
from gpuenv_gui.report.truncation import truncate_to_limits as truncate_to_limits

Form = Literal["json", "html", "md"]
_FORMS: dict[str, Form] = {".html": "html", ".htm": "html", ".md": "md"}
_RECENT_REPAIRS = 10


def make_report(
    host: Host,
    snapshot: Snapshot,
    python: str | None = None,
    *,
    log: SavedLog | None = None,
    test: SavedTest | None = None,
    failure: Text | None = None,
    redact: bool = True,
    whole_log: bool = False,
) -> OpenedReport:
    """Make a report, and return it as its reader will see it."""
    repairs = sorted(_repairs(host, snapshot), key=lambda repair: repair.created, reverse=True)
    draft = Report(
        __version__,
        datetime.now(timezone.utc).isoformat(timespec="seconds"),
        snapshot,
        python=python,
        language=current_language(),
        program=own_command(),
        variables=gpu_variables(host.environ, os.pathsep),
        log=log,
        test=test,
        repairs=tuple(repairs[:_RECENT_REPAIRS]),
        failure=failure,
    )
    return prepare_report(draft, identity_of(host) if redact else None, whole_log=whole_log)


def form_of(path: str) -> Form:
    return _FORMS.get(os.path.splitext(path)[1].lower(), "json")


def written(opened: OpenedReport, form: Form, *, for_reading: bool = False) -> str:
    """Return the report's text. For reading, letters that the JSON file holds as escapes are spelt out."""
    if form == "json":
        return file.dumps(opened.report, escaped=not for_reading)
    return html.render_html(opened) if form == "html" else markdown.render_markdown(opened)


def as_written(report: Report, form: Form) -> Report:
    """Return the report without its log for a summary, which holds only the log's verdict."""
    return replace(report, log=None) if form == "md" else report


def usual_name(form: Form) -> str:
    return f"gpuenv-report-{datetime.now():%Y%m%d-%H%M}.{form}"


def require_savable(path: str) -> None:
    """Refuse a path before any long work is done. An earlier report may be replaced, and no other file."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise BadInput(msg("{path} is a folder. Name the report's file.", path=path or "."))
    with making(path):
        if os.path.isfile(path) and os.path.getsize(path) and not _is_ours(path):
            raise BadInput(msg("{path} exists and is not a report, so it was left as it is.", path=path))
        if not _is_device(path):
            with open(draft := _draft_for(path), "xb"):
                pass
            os.remove(draft)


def save(text: str, path: str) -> None:
    """Write the file so that a failure leaves its earlier content."""
    with making(path):
        target = path if _is_device(path) else _draft_for(path)
        try:
            with open(target, "wb" if target == path else "xb") as opened:
                opened.write(text.encode())
            if target != path:
                os.replace(target, os.path.realpath(path))
        finally:
            if target != path:
                with contextlib.suppress(OSError):
                    os.remove(target)


def _repairs(host: Host, snapshot: Snapshot) -> Iterator[PastRepair]:
    for repair in history(host, snapshot.environments).repairs:
        journal = repair.journal
        yield PastRepair(journal.created, journal.prefix, repair.standing, tuple(changes(journal)))


def _is_ours(path: str) -> bool:
    with open(path, "rb") as opened:
        return opened.read(100).startswith(markdown.HEADING.encode()) or is_report(path) or is_page(path)


def _is_device(path: str) -> bool:
    """Return whether the path is one such as /dev/stdout, which is written to and never replaced."""
    return os.path.exists(path) and not os.path.isfile(path)


def _draft_for(path: str) -> str:
    return os.path.join(os.path.dirname(os.path.realpath(path)), f".gpuenv-{secrets.token_hex(4)}")
