"""A network between Requal and Postgres that a test can break without either end being told."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit


@dataclass
class _Link:
    greeting: bytes
    is_silent: bool


class Wire:
    def __init__(self, dsn):
        self._parts = urlsplit(dsn)
        self._options = dict(parse_qsl(self._parts.query))
        self._host = self._options.pop("host", None) or unquote(self._parts.hostname)
        self._port = self._options.pop("port", None) or self._parts.port or 5432
        self._links, self._handlers = [], set()
        self._is_down = False
        self.address = None

    def dsn(self, *earlier):
        """The database by way of this wire, in a URL that names the `earlier` wires first."""
        login, at, _ = self._parts.netloc.rpartition("@")
        hosts = ",".join(wire.address for wire in (*earlier, self))
        query = urlencode({**self._options, "sslmode": "disable"})
        return f"postgresql://{login}{at}{hosts}{self._parts.path}?{query}"

    def silence(self, application=""):
        """The present connections, or those of one application, carry nothing ever again."""
        for link in self._links:
            link.is_silent |= application.encode() in link.greeting

    def go_down(self):
        """New connections are accepted, and get no answer either."""
        self._is_down = True
        self.silence()

    def come_up(self):
        self._is_down = False

    @asynccontextmanager
    async def running(self):
        async with await asyncio.start_server(self._carry, "127.0.0.1", 0) as server:
            self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
            try:
                yield self
            finally:
                for handler in self._handlers:
                    handler.cancel()
                await asyncio.gather(*self._handlers)

    async def _carry(self, from_client, to_client):
        self._handlers.add(asyncio.current_task())
        with closing(to_client), suppress(OSError, asyncio.CancelledError):
            link = _Link(await from_client.read(65536), self._is_down)
            self._links.append(link)
            if link.is_silent:
                await from_client.read()
                return
            from_server, to_server = await self._open()
            with closing(to_server):
                to_server.write(link.greeting)
                await asyncio.gather(_copy(from_client, to_server, link), _copy(from_server, to_client, link))
                if link.is_silent:
                    await asyncio.Future()

    def _open(self):
        if self._host.startswith("/"):
            return asyncio.open_unix_connection(f"{self._host}/.s.PGSQL.{self._port}")
        return asyncio.open_connection(self._host, self._port)


async def _copy(reader, writer, link):
    with suppress(OSError):
        while chunk := await reader.read(65536):
            if not link.is_silent:
                writer.write(chunk)
    if not link.is_silent:
        writer.close()
