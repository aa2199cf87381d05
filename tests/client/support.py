"""Real sockets that misbehave on cue: a proxy in front of Requal, and a target for effects."""

import asyncio
import inspect
import json
import socket
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx
import pytest

from requal import AsyncClient, Client

both_kinds = pytest.mark.parametrize("kind", [Client, AsyncClient])

DEPLOY = {"key": "deploy-412", "target": "prod", "action": "deploy", "arguments": {"build": 412}}
DROP = "drop the reply"
HANG = "withhold the reply"


@dataclass
class Seen:
    method: str
    path: str
    headers: httpx.Headers
    raw: bytes
    at: float


def reply(status, body=None, **headers):
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"Content-Length": len(content), "Connection": "close", **headers}
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items())
    return f"HTTP/1.1 {status} Cue\r\n{lines}\r\n".encode() + content


def overloaded(**headers):
    return reply(503, {"title": "Busy", "status": 503, "code": "overloaded", "detail": "Later."}, **headers)


class Listener:
    """Takes one request a connection, and keeps them all."""

    def __init__(self):
        self.seen = []
        self.url = None
        self._cues = {}
        self._arrival = asyncio.Condition()
        self._handlers = set()

    def cue(self, ending, *cues):
        """What happens to the next requests whose path has this ending: DROP, HANG, a reply, or an event."""
        self._cues.setdefault(ending, []).extend(cues)

    def requests(self, ending):
        return [request for request in self.seen if request.path.endswith(ending)]

    async def wait_for(self, ending, count=1):
        async with asyncio.timeout(20), self._arrival:
            await self._arrival.wait_for(lambda: len(self.requests(ending)) >= count)

    @asynccontextmanager
    async def running(self, sock=None):
        where = {"sock": sock} if sock else {"host": "127.0.0.1", "port": 0}
        async with await asyncio.start_server(self._handle, **where) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                for handler in self._handlers:
                    handler.cancel()
                await asyncio.gather(*self._handlers)

    async def _handle(self, reader, writer):
        self._handlers.add(asyncio.current_task())
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError):
            request = await _read_request(reader)
            cues = next((c for end, c in self._cues.items() if c and request.path.endswith(end)), [None])
            cue = cues.pop(0)
            async with self._arrival:
                self.seen.append(request)
                self._arrival.notify_all()
            if isinstance(cue, asyncio.Event):
                await cue.wait()
            answer = cue if isinstance(cue, bytes) else await self._serve(request)
            if cue == HANG:
                await reader.read()
            elif cue != DROP:
                writer.write(answer)
                await writer.drain()

    async def _serve(self, request):
        return reply(200, {"receipt": len(self.seen)})


class Proxy(Listener):
    """Under DROP and HANG the server has answered in full, and so has committed."""

    def __init__(self, upstream_url):
        super().__init__()
        self._upstream = urlsplit(upstream_url)

    async def _serve(self, request):
        reader, writer = await asyncio.open_connection(self._upstream.hostname, self._upstream.port)
        with closing(writer):
            raw = request.raw.replace(b"Connection: keep-alive\r\n", b"", 1)
            writer.write(raw.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))
            return await reader.read()


async def _read_request(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    first, *lines = head.decode().strip().split("\r\n")
    headers = httpx.Headers([tuple(line.split(": ", 1)) for line in lines])
    body = await reader.readexactly(int(headers.get("Content-Length", 0)))
    method, target, _ = first.split()
    return Seen(method, urlsplit(target).path, headers, head + body, asyncio.get_running_loop().time())


@contextmanager
def refusing_socket():
    """A port that is ours, and on which nobody listens."""
    with socket.socket() as sock:
        sock.bind(("127.0.0.1", 0))
        yield sock, f"http://127.0.0.1:{sock.getsockname()[1]}"


async def do(method, *args, **kwargs):
    """Call a method of either client. The sync one's thread leaves the server its event loop."""
    result = await asyncio.to_thread(method, *args, **kwargs)
    return await result if inspect.iscoroutine(result) else result


async def raises(kind, method, *args, **kwargs):
    with pytest.raises(kind) as caught:
        await do(method, *args, **kwargs)
    return caught.value
