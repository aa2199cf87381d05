"""A target on a real socket that counts its effects, and an agent that calls it through the gateway."""

import asyncio
import json
from contextlib import asynccontextmanager, suppress
from typing import NamedTuple

SECRET = "sk_live_51Hq/x+Zr&9wEXAMPLEonly"


class Seen(NamedTuple):
    method: str
    address: str
    headers: dict
    body: bytes


def response(status=200, body=b"", *headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"HTTP/1.1 {status} Any", f"Content-Length: {len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


async def lose_reply(writer, answer):
    writer.close()


def held_until(event):
    async def hold(writer, answer):
        await event.wait()
        writer.write(answer)

    return hold


class Target:
    """Each write is an effect, unless `honours_keys` and its key is known.

    What is next in `script` answers in its place: bytes as they are, or a function after the effect.
    """

    def __init__(self):
        self.seen, self.effects, self.script = [], [], []
        self.honours_keys = False
        self._answers = {}

    @asynccontextmanager
    async def listening(self):
        connections = set()

        async def serve(reader, writer):
            connections.add(asyncio.current_task())
            try:
                with suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                    while not writer.is_closing():
                        await self._answer(await self._read(reader), writer)
            finally:
                writer.close()

        async with await asyncio.start_server(serve, "127.0.0.1", 0, backlog=1024, limit=2**20) as server:
            self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                for connection in connections:
                    connection.cancel()
                await asyncio.gather(*connections)

    async def _read(self, reader):
        first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        body = await reader.readexactly(int(headers.get("content-length", 0)))
        self.seen.append(Seen(*first.split()[:2], headers, body))
        return self.seen[-1]

    async def _answer(self, seen, writer):
        step = self.script.pop(0) if self.script else None
        answer = step if isinstance(step, bytes) else self._apply(seen)
        if callable(step):
            await step(writer, answer)
        else:
            writer.write(answer)

    def _apply(self, seen):
        if seen.method in ("GET", "HEAD"):
            listed = [
                {"id": n, "key": one.headers.get("idempotency-key")} for n, one in enumerate(self.effects, 1)
            ]
            return response(200, {"data": listed} if seen.method == "GET" else b"")
        key = seen.headers.get("idempotency-key")
        if not (self.honours_keys and key in self._answers):
            self.effects.append(seen)
            self._answers[key] = response(201, {"id": len(self.effects)}, "Content-Type: application/json")
        return self._answers[key]


class Agent:
    def __init__(self, worker, assignment):
        self.assignment, self.actor = assignment, worker.holding(assignment)

    async def call(
        self, method="POST", path="/refunds", *, wait=0, key=None, to="payments", headers=(), **options
    ):
        headers = {"Prefer": f"wait={wait}", **({"Requal-Key": key} if key else {}), **dict(headers)}
        return await self.actor.send(method, f"/gateway/{to}{path}", headers=headers, **options)

    async def refund(self, amount=100, **options):
        return await self.call(json={"amount": amount}, **options)

    async def operation(self, answer):
        return await self.actor.get(f"/v1/operations/{answer.headers['Requal-Operation']}")


def code(answer):
    assert answer.headers["content-type"] == "application/problem+json" and answer.is_error, answer.text
    return answer.json()["code"]


async def raw(server, head, body=b""):
    """Bytes that no client has tidied. The status, and all of the answer."""
    reader, writer = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
    writer.write(f"{head}\r\nHost: requal\r\nConnection: close\r\n\r\n".encode() + body)
    answer = await reader.read()
    writer.close()
    return int(answer.split()[1]), answer
