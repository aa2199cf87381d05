"""HTTP on loopback, one request to a connection, with the freedom to hang up at any point."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, NamedTuple

import h11

LOOPBACK = "127.0.0.1"
BROKEN = (OSError, h11.ProtocolError)

_OWN_HEADERS = ("connection", "content-length", "transfer-encoding")


class Request(NamedTuple):
    method: str
    target: str
    headers: dict[str, str]
    body: bytes


class Response(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


Handler = Callable[[Request], Awaitable[Response | None]]
"""None hangs up. It is cancelled if the client does."""


def reply(status: int, content: Any) -> Response:
    return Response(status, {"content-type": "application/json"}, json.dumps(content).encode())


@asynccontextmanager
async def serving(handler: Handler) -> AsyncIterator[str]:
    """Yields its URL."""
    open_connections: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(_answer(handler, reader, writer))
        open_connections.add(task)
        task.add_done_callback(open_connections.discard)

    with closing(await asyncio.start_server(accept, LOOPBACK, 0, backlog=1024)) as server:
        try:
            yield f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
        finally:
            for task in open_connections:
                task.cancel()


async def send(port: int, request: Request) -> Response:
    reader, writer = await asyncio.open_connection(LOOPBACK, port)
    with closing(writer):
        peer = h11.Connection(h11.CLIENT)
        head = h11.Request(method=request.method, target=request.target, headers=_framed(request))
        _write(peer, writer, head, request.body)
        answer, headers, body = await _read(peer, reader)
        return Response(answer.status_code, headers, body)


async def _answer(handler: Handler, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(*BROKEN):
        peer = h11.Connection(h11.SERVER)
        head, headers, body = await _read(peer, reader)
        request = Request(head.method.decode(), head.target.decode(), headers, body)
        if response := await _unless_hung_up(handler(request), reader):
            _write(
                peer,
                writer,
                h11.Response(status_code=response.status, headers=_framed(response)),
                response.body,
            )


async def _unless_hung_up(work: Awaitable[Response | None], reader: asyncio.StreamReader) -> Response | None:
    async def hang_up() -> None:
        with suppress(OSError):
            await reader.read()

    answering, leaving = asyncio.ensure_future(work), asyncio.create_task(hang_up())
    try:
        await asyncio.wait([answering, leaving], return_when=asyncio.FIRST_COMPLETED)
        return answering.result() if answering.done() else None
    finally:
        answering.cancel()
        leaving.cancel()


async def _read(peer: h11.Connection, reader: asyncio.StreamReader) -> tuple[Any, dict[str, str], bytes]:
    events: list[Any] = []
    while not isinstance(event := peer.next_event(), h11.EndOfMessage):
        if isinstance(event, h11.ConnectionClosed):
            raise ConnectionResetError
        if event is h11.NEED_DATA:
            peer.receive_data(await reader.read(2**16))
        else:
            events.append(event)
    head, *chunks = events
    headers = {name.decode(): value.decode() for name, value in head.headers}
    return head, headers, b"".join(chunk.data for chunk in chunks)


def _write(peer: h11.Connection, writer: asyncio.StreamWriter, head: h11.Event, body: bytes) -> None:
    writer.write(b"".join(peer.send(event) or b"" for event in (head, h11.Data(body), h11.EndOfMessage())))


def _framed(message: Request | Response) -> list[tuple[str, str]]:
    kept = [(name, value) for name, value in message.headers.items() if name not in _OWN_HEADERS]
    return [*kept, ("content-length", str(len(message.body))), ("connection", "close")]
