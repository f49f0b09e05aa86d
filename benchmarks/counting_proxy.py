"""A proxy on the loopback interface that counts what servers send through it."""

import contextlib
import select
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class CountingProxy(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chunks: list[int] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def received(self) -> int:
        return sum(self.chunks)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()


class _Tunnel(BaseHTTPRequestHandler):
    server: CountingProxy

    def do_CONNECT(self) -> None:
        name, _, port = self.path.rpartition(":")
        with contextlib.suppress(OSError), socket.create_connection((name, int(port))) as upstream:
            self.send_response(200)
            self.end_headers()
            while True:
                ready = select.select([upstream, self.connection], [], [])[0][0]
                if not (data := ready.recv(1 << 16)):
                    return
                if ready is upstream:
                    self.server.chunks.append(len(data))
                (self.connection if ready is upstream else upstream).sendall(data)

    def log_message(self, *arguments: object) -> None:
        pass
