"""Downloads over a bad link. Whatever happens, the environment ends as it was or fully repaired."""

import hashlib
import random
import subprocess
import threading
import time

import pytest

from gpuenv_gui.download import http_errors
from gpuenv_gui.download.downloader import bytes_to_fetch, cached_path, download_files
from gpuenv_gui.download.indexes import connection_for
from gpuenv_gui.download.lookups import fetch_document
from gpuenv_gui.download.partial import Resumption, part_of
from gpuenv_gui.download.speed_meter import SpeedMeter
from gpuenv_gui.host.cancel import Cancel
from gpuenv_gui.model.download import Download
from gpuenv_gui.model.errors import BadInput, Cancelled, DownloadFailure, Failure
from gpuenv_gui.model.plan import IndexOptions
from gpuenv_gui.model.progress import Progress
from gpuenv_gui.model.record import decode
from tests.support.computer import FORMATS, closed_port_url, digest
from tests.support.index import serving
from tests.support.stack import CUDNN, CUDNN_VERSION
from tests.support.witness import Witness


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(http_errors, "_FIRST_PAUSE", 0.01)


@pytest.fixture
def cudnn(wheels):
    return wheels.cuda(CUDNN, CUDNN_VERSION)


class Fetcher:
    def __init__(self, computer, index, path):
        self.computer, self.path, self.notes = computer, path, []
        self.file = Download(f"{index.root}/files/{path.name}", path.name, digest(path), path.stat().st_size)

    def __call__(self, on_progress=lambda _: None, host=None, options=IndexOptions(), **changes):  # noqa: B008
        def report(progress):
            self.notes += [str(progress.note)] if progress.note else []
            on_progress(progress)

        host = host or self.computer.host()
        fields = {name: getattr(self.file, name) for name in self.file.__struct_fields__}
        [path] = download_files(host, [Download(**fields | changes)], connection_for(host, options), report)
        assert digest(path) == digest(self.path)
        return path

    def failure(self, **changes):
        with pytest.raises(DownloadFailure) as raised:
            self(**changes)
        return str(raised.value.text)

    @property
    def part(self):
        return part_of(cached_path(self.computer.host(), self.file))


@pytest.fixture
def fetch(computer, index, cudnn):
    return Fetcher(computer, index, cudnn)


@pytest.mark.parametrize("ranges", [True, False])
def test_a_repair_gets_through_every_passing_fault(computer, broken, index, ranges):
    computer.environ.update(PIP_TIMEOUT="2", PIP_RETRIES="5")
    index.ranges, index.faults = ranges, [503, "cut", 429, "stall", "corrupt"]
    witness = Witness(computer, broken)
    run = computer.gpuenv("fix", "--yes", "--python", broken.python)
    assert run.code == 0
    assert index.faults == []
    assert ("can't resume from the middle" in run.out) is not ranges
    witness.assert_repaired()


def test_a_repair_that_meets_a_lasting_fault_changes_nothing_and_goes_on_later(computer, broken, index):
    computer.environ.update(PIP_TIMEOUT="1", PIP_RETRIES="0", UV_HTTP_TIMEOUT="60")
    witness = Witness(computer, broken)
    for fault, words in [
        (403, "HTTP 403: the server, or a proxy on the way, refuses access"),
        (404, "HTTP 404: the server does not have it"),
        (429, "HTTP 429: the server has had too many requests"),
        (503, "HTTP 503: the server is overloaded"),
        ("corrupt", "does not match its checksum"),
        ("stall", "the server has stopped answering"),
        ("cut", "the connection broke off"),
    ]:
        index.faults = [fault] * 9
        run = computer.on(broken, "fix", "--yes")
        assert run.code == 1
        assert words in run.json["error"]
        witness.assert_as_before()
    index.faults = []
    assert computer.on(broken, "fix", "--yes").code == 0
    assert index.offsets[-1] > 0
    witness.assert_repaired()


def test_a_download_goes_on_after_the_program_was_killed(computer, broken, index, fetch):
    witness = Witness(computer, broken)
    index.flowing.clear()
    command = computer.command("fix", "--yes", "--python", broken.python)
    with subprocess.Popen(command, env=computer.environ, stdout=subprocess.DEVNULL) as child:
        while child.poll() is None and not (fetch.part.exists() and fetch.part.stat().st_size > 100_000):
            time.sleep(0.01)
        child.kill()
    index.flowing.set()
    witness.assert_as_before()
    kept = fetch.part.stat().st_size
    assert bytes_to_fetch(computer.host(), fetch.file) == fetch.file.size - kept
    assert computer.on(broken, "fix", "--yes").code == 0
    assert index.offsets == [0, kept]
    assert index.requests[1]["If-Range"]
    witness.assert_repaired()


@pytest.mark.parametrize("seed", range(20))
def test_any_run_of_faults_gives_the_right_file_or_a_failure(index, fetch, seed):
    chance = random.Random(seed)
    index.ranges = chance.random() < 0.7
    index.faults = chance.choices(["cut", "corrupt", "page", 403, 404, 416, 429, 500, 503], k=6)
    known = {name: None for name in ("sha256", "size") if chance.random() < 0.3}
    for _ in range(6):
        try:
            fetch(**known)
        except DownloadFailure:
            assert not list(fetch.computer.host().download_folder.rglob("*.whl"))
    index.faults = []
    assert fetch(**known).name == fetch.path.name


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_is_not_repeated(index, fetch, status):
    index.faults = [status] * 9
    assert f"HTTP {status}" in fetch.failure()
    assert len(index.requests) == 1


@pytest.mark.parametrize("status", [429, 503])
def test_the_pause_that_a_server_asks_for_is_kept(index, fetch, status, monkeypatch):
    pauses = []
    monkeypatch.setattr(Cancel, "wait", lambda _, seconds: pauses.append(seconds))
    index.faults = [(status, {"Retry-After": "17"}), (status, {"Retry-After": "soon"})]
    fetch()
    assert pauses == [17, 0.02]
    assert f"again in 17 s (HTTP {status}" in fetch.notes[1]


def test_a_pause_given_as_a_date_is_by_the_servers_clock():
    headers = {"Date": "Fri, 01 Jan 2021 10:00:00 GMT", "Retry-After": "Fri, 01 Jan 2021 10:01:30 GMT"}
    assert http_errors.status_error(503, headers).pause == 90


def test_a_long_pause_is_reported_and_not_sat_out(index, fetch):
    index.faults = [(429, {"Retry-After": "3600"})]
    assert "asks to be left alone for 60 minutes" in fetch.failure()


def test_a_cancel_ends_a_pause_and_a_stall_and_frees_the_file(computer, index, fetch):
    for fault in ((429, {"Retry-After": "100"}), "stall"):
        index.faults, host = [fault], computer.host()
        with pytest.raises(Cancelled):
            fetch(lambda now, host=host: (now.done > 100_000 or "again" in str(now.note)) and host.cancel.set(), host)
    fetch()
    assert index.offsets[-1] > 100_000
    assert not any("Waiting" in note for note in fetch.notes)


def test_a_spoilt_part_or_cached_file_is_fetched_afresh(computer, index, fetch):
    computer.write(fetch.part, bytes(1000))
    path = fetch()
    path.write_bytes(bytes(fetch.file.size))
    fetch()
    fetch()
    assert index.offsets == [1000, 0, 0]


@pytest.mark.parametrize(("extra", "offsets"), [(b"", 1), (b"more", 2)])
def test_a_part_that_is_whole_or_too_long(computer, index, fetch, extra, offsets):
    computer.write(fetch.part, fetch.path.read_bytes() + extra)
    fetch(size=None)
    assert len(index.offsets) == offsets


def test_without_a_checksum_a_file_that_has_changed_is_not_spliced(computer, index, fetch):
    index.drops = 9
    fetch.failure(sha256=None, size=None, filename="a.tar.xz")
    index.drops = 0
    fetch.path = index.wheels[fetch.file.filename] = computer.write(computer.folder / "newer", bytes(2_000_000))
    fetch(sha256=None, size=None, filename="a.tar.xz")
    assert index.offsets[-1] > 0


def test_a_log_in_page_is_named_and_does_not_cost_the_part(index, fetch):
    index.faults = ["cut", "page"]
    assert "log in" in fetch.failure()
    assert fetch.part.stat().st_size > 100_000


def test_two_downloads_of_one_file_take_turns(index, fetch):
    index.flowing.clear()
    first = threading.Thread(target=fetch)
    first.start()
    while not index.requests:
        time.sleep(0.01)
    fetch(lambda now: "Waiting" in str(now.note) and index.flowing.set())
    first.join()
    assert index.offsets == [0]


def test_files_come_side_by_side(computer, index):
    """cuDNN, the largest, is held up until every other has arrived."""
    files = [Fetcher(computer, index, path).file for path in index.wheels.values()]
    host, ready = computer.host(), []
    index.flowing.clear()

    def on_progress(now):
        ready.extend([now.note] if "Ready" in str(now.note) else [])
        if len(ready) == len(files) - 1:
            index.flowing.set()

    download_files(host, files, connection_for(host, IndexOptions()), on_progress)
    assert "cudnn" in str(ready[-1])


def test_a_redirect_takes_the_range_and_not_the_password(index, fetch, cudnn):
    with serving(cudnn) as other:
        index.password, index.faults = "hunter2", ["cut", (302, {"Location": f"{other.root}/files/{cudnn.name}"})]
        fetch(url=fetch.file.url.replace("//", "//user:hunter2@"))
    assert other.offsets[0] > 0
    assert other.requests[0]["Authorization"] is None
    index.password, index.faults = None, [(302, {"Location": fetch.file.url})] * 99
    assert "keeps sending" in fetch.failure(sha256=None)


def test_a_password_in_netrc_is_used(computer, index, fetch):
    index.password = "hunter2"
    assert "HTTP 401" in fetch.failure()
    computer.write(computer.home / ".netrc", "machine 127.0.0.1 login user password hunter2\n")
    fetch()


@pytest.mark.parametrize("setting", ["HTTP_PROXY", "ALL_PROXY", "PIP_PROXY"])
def test_a_proxy_is_used_unless_declined(computer, index, fetch, cudnn, setting):
    del computer.environ["NO_PROXY"]
    with serving(cudnn) as proxy:
        computer.environ[setting] = proxy.root.replace("http://", "me:p%40ss@")
        fetch().unlink()
        fetch(options=IndexOptions(no_proxy=True)).unlink()
        assert len(proxy.requests) == 1
        assert len(index.requests) == 1
        assert proxy.requests[0]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="
        computer.environ["NO_PROXY"] = "example.org, 127.0.0.0/8"
        fetch()
        assert len(index.requests) == (1 if setting == "PIP_PROXY" else 2)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        ("http://me:hunter2@{}", "could not be reached"),
        ("http://me:hunter2/x@{}", "malformed"),
        ("socks5://me:hunter2@{}", "could not be reached"),
    ],
)
def test_a_bad_proxy_is_named_without_its_password(computer, fetch, form, words):
    computer.environ["PIP_PROXY"] = form.format(closed_port_url().split("/")[2])
    said = fetch.failure()
    assert words in said
    assert "hunter2" not in " ".join([said, *fetch.notes])


@pytest.mark.parametrize("name", ["../x.whl", "a/b.whl", "..", "lock", "part.json", "C:x.whl", ""])
def test_a_name_that_would_leave_its_folder_is_refused(fetch, name):
    with pytest.raises(Failure, match="no name for a download"):
        fetch(filename=name)


def test_a_document(computer, index, cudnn):
    host = computer.host()
    sources, url = connection_for(host, IndexOptions()), f"{index.root}/files/{cudnn.name}"
    index.faults = [503, "cut"]
    assert hashlib.sha256(fetch_document(host, url, sources)).hexdigest() == digest(cudnn)
    with pytest.raises(DownloadFailure, match="larger than"):
        fetch_document(host, url, sources, limit=1000)
    with pytest.raises(DownloadFailure) as raised:
        fetch_document(host, f"{index.root}/files/nothing", sources)
    assert raised.value.status == 404


def test_a_setting_that_is_no_number_is_named(computer):
    computer.environ["PIP_TIMEOUT"] = "soon"
    with pytest.raises(BadInput) as raised:
        connection_for(computer.host(), IndexOptions())
    assert str(raised.value.text) == "pip's setting timeout must be a number, and is “soon”."


@pytest.mark.parametrize(
    ("speed", "seconds", "left", "slow"),
    [(50e3, 20, 2e9, True), (0, 20, 1e3, True), (50e3, 5, 2e9, False), (50e3, 20, 1e6, False), (5e6, 20, 9e9, False)],
)
def test_what_counts_as_slow(speed, seconds, left, slow):
    meter = SpeedMeter(0)
    for second in range(1, seconds + 1):
        meter.record(second, second * speed, online=True)
    assert meter.speed == speed
    assert meter.is_slow(left) == slow


def test_the_speed_is_that_of_the_last_seconds():
    meter = SpeedMeter(0)
    for second in range(1, 60):
        meter.record(second, min(second, 30) * 10**7 + second * 1000, online=True)
    figures = Progress("download", 300_000_000, 310_000_000, meter.speed).figures
    assert str(figures) == "300 MB of 310 MB at 1 kB/s, about 2:46:40 left"


def test_a_note_on_a_part_of_format_1_opens():
    saved = decode((FORMATS / "part-1.json").read_bytes(), Resumption)
    assert saved.validator == '"5d41402abc4b2a76"'
