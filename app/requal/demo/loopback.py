"""A small JSON server on a free loopback port, for the outside systems that the demo stands in for."""

import json
import threading
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Reply = tuple[int, dict[str, Any]]


class Loopback:
    hangs = True
    """Whether a caller that gets no reply is left to time out. Otherwise its connection is closed."""

    def answer(self, path: str, headers: Mapping[str, str], body: Any) -> Reply | None:
        """Called on a thread of its own, with the headers' names in lower case."""
        raise NotImplementedError

    def __enter__(self) -> Self:
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    block_on_close = False
    request_queue_size = 128

    def __init__(self, owner: Loopback) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 120
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        owner, headers = self.server.owner, {name.lower(): value for name, value in self.headers.items()}
        with suppress(OSError, json.JSONDecodeError):  # a caller may be killed at any moment
            body = json.loads(self.rfile.read(int(headers.get("content-length", 0))))
            if reply := owner.answer(self.path, headers, body):
                self._send(*reply)
            elif owner.hangs:
                self.rfile.read(1)  # until the caller gives up

    def _send(self, status: int, body: dict[str, Any]) -> None:
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
