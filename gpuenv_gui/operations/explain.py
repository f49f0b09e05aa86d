"""Reading a log, and explaining it."""

import os
import stat
from collections.abc import Callable, Iterator
from io import BytesIO
from typing import BinaryIO

from gpuenv_gui.host.system import Host
from gpuenv_gui.logs import explaining
from gpuenv_gui.logs.against_machine import LocalCheck, ran_in
from gpuenv_gui.logs.decoding import decoded
from gpuenv_gui.logs.excerpt import Excerpt as Excerpt
from gpuenv_gui.logs.log_filter import relevant_passages
from gpuenv_gui.model.errors import BadInput
from gpuenv_gui.model.explanation import Explanation
from gpuenv_gui.model.finding import Diagnosis
from gpuenv_gui.model.snapshot import Environment
from gpuenv_gui.model.text import msg, size_text
from gpuenv_gui.operations.file_errors import reading

LARGEST_LOG = 10**9
_CHUNK = 1 << 20

OnRead = Callable[[int, int | None], None]  # bytes so far, and in all


def read_file(host: Host, path: str, on_read: OnRead = lambda done, total: None) -> Excerpt:
    if os.path.isdir(path):
        raise BadInput(msg("{path} is a folder. Name the log's file.", path=path))
    with reading(path), open(path, "rb") as file:
        about = os.fstat(file.fileno())
        return read_stream(host, file, about.st_size if stat.S_ISREG(about.st_mode) else None, on_read)


def read_text(host: Host, text: str, on_read: OnRead = lambda done, total: None) -> Excerpt:
    data = text.encode("utf-8", "replace")
    return read_stream(host, BytesIO(data), len(data), on_read)


def read_stream(host: Host, stream: BinaryIO, size: int | None, on_read: OnRead) -> Excerpt:
    def chunks() -> Iterator[bytes]:
        done = 0
        _require_small_enough(size or 0)
        while chunk := stream.read(_CHUNK):
            host.cancel.check()
            _require_small_enough(done := done + len(chunk))
            on_read(done, size)
            yield chunk

    passages = relevant_passages(decoded(chunks()))
    if not any(passage.text.strip() for passage in passages):
        raise BadInput(msg("There is no text to explain: the log is empty."))
    return Excerpt(passages)


def explain(log: Excerpt, diagnosis: Diagnosis | None = None, environment: Environment | None = None) -> Explanation:
    """Explain the text alone, or with a diagnosis, against this computer and one of its environments."""
    return explaining.explain(log, LocalCheck(diagnosis, environment) if diagnosis else None)


def environment_of(explanation: Explanation, environments: list[Environment]) -> Environment | None:
    """Return the environment that the log's paths lie in, else the first that best matches its framework."""
    facts = explanation.facts

    def likeness(environment: Environment) -> tuple[bool, ...]:
        same = [framework for framework in environment.gpu_users if framework.name == facts.get("framework")]
        return (
            "environment" in facts and ran_in(environment, facts["environment"]),
            any(framework.version.startswith(facts.get("framework_version", "?")) for framework in same),
            bool(same),
        )

    return max(environments, key=likeness, default=None)


def _require_small_enough(size: int) -> None:
    if size > LARGEST_LOG:
        raise BadInput(
            msg(
                "The log is larger than {limit}. Cut out the part around the first error.", limit=size_text(LARGEST_LOG)
            )
        )
