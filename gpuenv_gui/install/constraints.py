"""Reads the constraints that the user has set for pip or uv."""

import os
from collections.abc import Sequence

from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.download.lookups import fetch_document
from gpuenv_gui.download.pip_settings import pip_settings
from gpuenv_gui.host.system import Host
from gpuenv_gui.model.errors import BadInput, DownloadFailure
from gpuenv_gui.model.hosts import without_credentials
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.setup import Constraints
from gpuenv_gui.model.text import msg, paragraph
from gpuenv_gui.probe.requirements_file import LARGEST_FILE, read_constraints


def configured_constraints(
    host: Host, prefix: str, options: IndexOptions, commands: Sequence[str] = ("install",)
) -> Constraints:
    """Read the files that these commands of pip's would read in the environment at `prefix`, and uv's."""

    def fetch(url: str) -> str:
        if options.offline:
            raise BadInput(msg("{address} can't be read offline.", address=without_credentials(url)))
        try:
            data = fetch_document(host, url, connection_for(host, options, prefix), limit=LARGEST_FILE)
        except DownloadFailure as failure:
            raise BadInput(failure.text) from None
        return data.decode("utf-8-sig", "replace")

    values = [pip_settings(host, prefix, command).get("constraint", "") for command in commands]
    places = " ".join([*values, host.environ.get("UV_CONSTRAINT", "")]).split()
    try:
        return read_constraints(host, [os.path.expanduser(place) for place in places], fetch)
    except BadInput as bad:
        lead = msg(
            "The constraints that pip's setting “constraint”, PIP_CONSTRAINT or UV_CONSTRAINT names can't be used."
        )
        raise BadInput(paragraph([lead, bad.text])) from None
