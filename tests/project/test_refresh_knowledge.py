"""The maintainer's script, against an index on the loopback interface."""

import io
import json
import random
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tools.refresh_knowledge import main

TABLE = """# TensorFlow, as of 2020-01-01.
release,package,cuda,cudnn,cudnn_range,numpy,linux,windows,glibc,gpus,unverified
2.19.0,tensorflow,12.5,9.3,,,3.9-3.9,,,80 90,
"""
OLD = ("numpy<2.2,>=1.26", "nvidia-cudnn-cu12==9.3.0.75; extra == 'and-cuda'")
NEW = ("numpy>=2", "nvidia-cudnn-cu12>=9.10.2,<10", "nvidia-cuda-runtime-cu12>=12.8.90")
WHEELS = {
    "tensorflow-2.18.0-cp39-cp39-manylinux2014_x86_64.whl": OLD,
    "tensorflow-2.19.0-cp39-cp39-manylinux2014_x86_64.whl": OLD,
    "tensorflow-2.19.0-cp312-cp312-manylinux2014_x86_64.whl": OLD,
    "tensorflow-2.19.0-cp312-cp312-win_amd64.whl": (),
    "tensorflow-2.19.1-cp39-cp39-manylinux2014_x86_64.whl": OLD,
    "tensorflow-2.19.1-cp312-cp312-manylinux2014_x86_64.whl": OLD,
    "tensorflow-2.19.2-cp312-cp312-manylinux2014_x86_64.whl": OLD,  # yanked
    "tensorflow-2.20.0rc0-cp313-cp313-manylinux_2_27_x86_64.whl": NEW,
    "tensorflow-2.20.0-cp313-cp313-manylinux_2_27_x86_64.manylinux_2_28_x86_64.whl": NEW,
}
PAYLOAD = random.Random(0).randbytes(2_000_000)


def metadata(name):
    return "".join(f"Requires-Dist: {line}\n" for line in WHEELS[name]).encode()


def wheel(name):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        archive.writestr("tensorflow/library.so", PAYLOAD)
        archive.writestr("tensorflow.dist-info/METADATA", metadata(name))
    return data.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        name, status = self.path.rpartition("/")[2], 200
        if self.path == "/simple/tensorflow/":
            common = {"core-metadata": self.server.serves == "metadata"}
            files = [
                {"filename": file, "url": f"../../{file}", "size": len(wheel(file)), "yanked": "2.19.2" in file}
                | common
                for file in WHEELS
            ]
            body = json.dumps({"files": files}).encode()
        elif name.endswith(".metadata"):
            body = metadata(name.removesuffix(".metadata"))
        elif self.server.serves == "ranges":
            first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body, status = wheel(name)[first : last + 1], 206
        else:
            body = b"the whole wheel"
        self.server.sent += len(body)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def refresh(tmp_path):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    (tmp_path / "tensorflow").mkdir()
    (tmp_path / "tensorflow/builds.csv").write_text(TABLE)

    def run(serves):
        server.serves, server.sent = serves, 0
        url = f"http://127.0.0.1:{server.server_port}/simple"
        code = main(["tensorflow", "--index-url", url, "--tables", str(tmp_path)])
        return code, (tmp_path / "tensorflow/builds.csv").read_text(), server.sent

    yield run
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("serves", ["metadata", "ranges"])
def test_rows_are_refreshed_and_added_without_downloading_a_wheel(refresh, serves, capsys):
    code, text, sent = refresh(serves)
    assert code == 0
    assert "2020-01-01" not in text
    assert sent < len(PAYLOAD)
    assert text.splitlines()[2:] == [
        "2.19.0 2.19.1,tensorflow,12.5,9.3,==9.3.0.75,>=1.26 <2.2,3.9-3.12,,2.17,80 90,",
        "2.20.0,tensorflow,12.8,9.10,>=9.10.2 <10,>=2,3.13-3.13,,2.27,80 90,gpus",
    ]
    assert "2.20.0: added" in capsys.readouterr().out
    assert refresh(serves)[1] == text


def test_an_index_that_serves_only_whole_wheels_changes_nothing(refresh, capsys):
    assert refresh("wheels")[:2] == (1, TABLE)
    assert "neither with metadata nor in ranges" in capsys.readouterr().err
