"""The servers of those who publish prebuilt wheels, in their own layouts, on the loopback interface."""

import contextlib
import html
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

from tests.support.computer import digest

FLASH_ATTENTION = "Dao-AILab/flash-attention"
MJUN = "mjun0812/flash-attention-prebuild-wheels"


class Publishers(ThreadingHTTPServer):
    """A mirror of them all, as GPUENV_PUBLISHER_MIRROR names one. A file is a path, or only a name."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.documents = {}  # by host and path: bytes, or a status
        self.asked = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def wheels_asked_for(self):
        return [path.rpartition("/")[2] for path in self.asked if path.endswith(".whl")]

    def release(self, repository, *files):
        assets = []
        for file in files:
            url, sha256 = self._add(f"github.com/{repository}/releases/download/v1", file)
            name = getattr(file, "name", file)
            assets.append({"name": name, "browser_download_url": url, "digest": sha256 and f"sha256:{sha256}"})
        releases = [{"tag_name": "v1", "assets": assets}]
        self.documents[f"api.github.com/repos/{repository}/releases"] = json.dumps(releases).encode()
        saved = f"raw.githubusercontent.com/{repository}/main/docs/data/releases.json"
        self.documents[saved] = json.dumps({"repository": repository, "releases": releases}).encode()

    def page(self, address, *files, relative=False):
        folder = address.rpartition("/")[0]
        links = []
        for file in files:
            url, sha256 = self._add(f"{folder}/files", file)
            href = url.removeprefix(f"https://{folder}/") if relative else url
            links.append(f'<a href="{html.escape(href)}{f"#sha256={sha256}" if sha256 else ""}">a wheel</a><br/>')
        self.documents[address] = "\n".join(links).encode()

    def _add(self, folder, file):
        name = getattr(file, "name", file)
        if file != name:
            self.documents[f"{folder}/{name}"] = file.read_bytes()
            with zipfile.ZipFile(file) as archive:
                metadata = next(member for member in archive.namelist() if member.endswith("/METADATA"))
                self.documents[f"{folder}/{name}.metadata"] = archive.read(metadata)
        return f"https://{folder}/{quote(name)}", digest(file) if file != name else None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path).lstrip("/")
        self.server.asked.append(path)
        found = self.server.documents.get(path, 404)
        if isinstance(found, int):
            self.send_error(found)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(found)))
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(found if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def publishing(computer):
    server = Publishers()
    computer.environ["GPUENV_PUBLISHER_MIRROR"] = server.root
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()


def nuget_python(version, series=None):
    """Return NuGet's package of this Python, in miniature, by its address."""
    series, content = series or "".join(version.split(".")[:2]), io.BytesIO()
    names = ("python.exe", "Lib/os.py", "include/Python.h", "include/cpython/object.h", "libs/python3.lib")
    with zipfile.ZipFile(content, "w") as archive:
        for name in (*names, f"libs/python{series}.lib"):
            archive.writestr(f"tools/{name}", name)
    return {f"api.nuget.org/v3-flatcontainer/python/{version}/python.{version}.nupkg": content.getvalue()}
