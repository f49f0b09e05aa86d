"""Explains a text in this process."""

import io

from gpuenv_gui.host.system import Host
from gpuenv_gui.operations import explain as logs
from tests.support.log_cases import MISSING
from tests.support.platforms import WINDOWS


def excerpt_of(log):
    data = log.encode() if isinstance(log, str) else log
    return logs.read_stream(Host(), io.BytesIO(data), len(data), lambda done, total: None)


def explained(log):
    return logs.explain(excerpt_of(log))


def problems(result):
    return [finding.code for finding in result.findings if finding.severity != "info"]


def answer(log):
    """What no mangling may change."""
    result = explained(log)
    return result.verdict, [(finding.code, finding.severity) for finding in result.findings], result.facts


NO_CUDNN = MISSING.format("cudnn64_8.dll" if WINDOWS else "libcudnn.so.9")
