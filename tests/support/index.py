"""A small package index on the loopback interface, which can be made to misbehave."""

import base64
import contextlib
import re
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from tests.support.computer import digest

CHUNK = 1 << 16
_METADATA = 'data-core-metadata="true"'


class Index(ThreadingHTTPServer):
    """It also serves as PyTorch's does, from /cu126 and the like, and answers as a proxy for any address."""

    request_queue_size = 128  # uv asks for every package at once

    def __init__(self, wheels, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.wheels = {wheel.name: wheel for wheel in wheels}
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.root = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.root}/simple"
        self.downloads = []
        self.listed = []  # the projects whose pages were asked for
        self.linked_to = {}  # by file name, another server's root that its link points to
        self.redirect_to = None  # another server's root, to which every request for a file is sent on
        self.requests = []  # the headers of each download of cuDNN
        self.password = None
        self.tampered = False
        self.refusing = False
        self.ranges = True
        self.listing_status = None
        self.drops = 0  # how many more downloads of cuDNN break off half way
        # What happens to the next downloads of cuDNN: a status, (status, headers), "cut", "stall", "corrupt" or "page".
        self.faults = []
        self.flowing = threading.Event()  # while it is clear, cuDNN's download waits half way
        self.flowing.set()
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def offsets(self):
        """Where each download of cuDNN was asked to start."""
        return [int(re.sub(r"\D", "", request.get("Range", "0"))) for request in self.requests]

    def add(self, *wheels):
        self.wheels.update({wheel.name: wheel for wheel in wheels})

    def close(self):
        self.flowing.set()
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        area, _, name = unquote(urlsplit(self.path).path).strip("/").partition("/")
        expected = f"Basic {base64.b64encode(f'user:{index.password}'.encode()).decode()}"
        if index.password and self.headers["Authorization"] != expected:
            self.send_error(401)
        elif area != "files":
            self._listing(name)
        elif index.redirect_to:
            self._send(b"", {"Location": index.redirect_to + self.path}, 302)
        elif name.removesuffix(".metadata") not in index.wheels:
            self.send_error(404)
        elif name.endswith(".metadata"):
            with zipfile.ZipFile(index.wheels[name.removesuffix(".metadata")]) as archive:
                self._send(archive.read(next(member for member in archive.namelist() if member.endswith("/METADATA"))))
        elif index.refusing:
            self.send_error(404)
        else:
            self._wheel(name)

    do_HEAD = do_GET

    def _listing(self, project):
        """Without a project, one flat page."""
        index = self.server
        index.listed.append(project)
        links = [
            f'<a href="{index.linked_to.get(name, "")}/files/{name}#sha256={digest(path)}" '
            f"{_METADATA * name.endswith('.whl')}>{name}</a>"
            for name, path in index.wheels.items()
            if not project or name.startswith(project.replace("-", "_") + "-")
        ]
        if links and not index.listing_status:
            self._send("\n".join(links).encode(), {"Content-Type": "text/html"})
        else:
            self.send_error(index.listing_status or 404)

    def _wheel(self, name):
        index, fault = self.server, None
        data, tag = index.wheels[name].read_bytes(), f'"{digest(index.wheels[name])[:16]}"'
        troubled = self.command == "GET" and "cudnn" in name
        if self.command == "GET":
            index.downloads.append(name)
        if troubled:
            index.requests.append(self.headers)
            fault = index.faults.pop(0) if index.faults else None
        if isinstance(fault, int | tuple):
            status, headers = fault if isinstance(fault, tuple) else (fault, {})
            return self._send(b"", headers, status)
        if fault == "page":
            return self._send(b"<html>Please log in</html>", {"Content-Type": "text/html"})
        if index.tampered or fault == "corrupt":
            spot = len(data) * 3 // 4
            data = data[:spot] + bytes([data[spot] ^ 1]) + data[spot + 1 :]
        asked = re.fullmatch(r"bytes=(\d+)-", self.headers.get("Range", ""))
        start = int(asked[1]) if asked and index.ranges and self.headers.get("If-Range", tag) == tag else 0
        if start >= len(data):
            return self._send(b"", {}, 416)
        headers = {"ETag": tag} | ({"Content-Range": f"bytes {start}-{len(data) - 1}/{len(data)}"} if start else {})
        self._start(206 if start else 200, headers, len(data) - start)
        with contextlib.suppress(OSError):
            for offset in range(start, len(data) if self.command == "GET" else 0, CHUNK):
                if troubled and offset > len(data) / 2 and self._breaks_off(fault):
                    break
                self.wfile.write(data[offset : offset + CHUNK])
        return None

    def _breaks_off(self, fault):
        index = self.server
        index.flowing.wait()
        if fault == "stall":
            index.closed.wait()
        dropped, index.drops = index.drops > 0, max(index.drops - 1, 0)
        return dropped or fault in ("cut", "stall")

    def _send(self, data, headers=(), status=200):
        self._start(status, dict(headers), len(data))
        with contextlib.suppress(OSError):
            self.wfile.write(data if self.command == "GET" else b"")

    def _start(self, status, headers, length):
        self.send_response(status)
        for name, value in {"Content-Type": "application/octet-stream", "Content-Length": length, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(*wheels):
    index = Index(wheels)
    try:
        yield index
    finally:
        index.close()
