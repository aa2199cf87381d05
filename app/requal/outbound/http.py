"""HTTP with limits on time and size, no redirects, and no link-local addresses."""

import asyncio
import socket
from collections.abc import Iterable, Mapping
from ipaddress import ip_address
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import httpcore

from requal import __version__
from requal.rules import addresses

SECONDS = 10
REPLY_BYTES = 1024 * 1024
BARRED = "its host is a link-local, multicast or metadata address"

_FAILURES = (
    httpcore.NetworkError,
    httpcore.ProtocolError,
    httpcore.TimeoutException,
    httpcore.UnsupportedProtocol,
    OSError,
    ValueError,
)


class CallFailed(Exception):
    """The message never holds the URL, which may be a secret."""

    def __init__(
        self, why: str, *, may_have_arrived: bool = False, timed_out: bool = False, status: int | None = None
    ) -> None:
        super().__init__(why)
        self.may_have_arrived = may_have_arrived
        self.timed_out = timed_out
        self.status = status  # of an answer that came, but is of no use


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: list[tuple[str, str]]

    def header(self, name: str) -> str:
        return ", ".join(value for given, value in self.headers if given.lower() == name)


async def permitted_addresses(host: str, port: int) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    resolved = list(dict.fromkeys(str(address[0]) for *_, address in found))
    if any(addresses.is_barred(ip_address(address)) for address in resolved):
        raise CallFailed(BARRED)
    return resolved


class _CheckedBackend(httpcore.AnyIOBackend):
    """Connects to the very addresses that it checked, so that a name cannot change in between."""

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        *others, last = await permitted_addresses(host, port)
        for address in others:
            try:
                return await super().connect_tcp(address, port, SECONDS / 3, local_address, socket_options)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await super().connect_tcp(last, port, timeout, local_address, socket_options)


class Outbound:
    """Built on httpcore, which unlike httpx has no redirects, proxies or decompression to switch off."""

    def __init__(self) -> None:
        self._pool: httpcore.AsyncConnectionPool | None = None

    async def post(
        self, url: str, body: bytes, headers: Mapping[str, str], *, wants_body: bool = True
    ) -> Reply:
        headers = {"Content-Type": "application/json", **headers}
        return await self.request("POST", url, body, headers, SECONDS, REPLY_BYTES if wants_body else None)

    async def request(
        self,
        method: str,
        url: str,
        body: bytes,
        headers: Mapping[str, str],
        seconds: float,
        max_bytes: int | None,
    ) -> Reply:
        """`seconds` is for the whole call. With no `max_bytes`, the answer's body is left unread."""
        # Left to itself, httpcore drops a path's `;parameters`, and an IPv6 host's brackets.
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        sent = [
            ("Host", parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80")),
            *headers.items(),
        ]
        if "user-agent" not in map(str.lower, headers):
            sent.append(("User-Agent", f"requal/{__version__}"))
        content = None if method in ("GET", "HEAD") else body
        try:
            async with (
                asyncio.timeout(seconds),
                self._connections().stream(
                    method, url, headers=[*sent], content=content, extensions={"target": target}
                ) as response,
            ):
                received = [
                    (name.decode("latin-1"), text.decode("latin-1")) for name, text in response.headers
                ]
                return Reply(
                    response.status, await _read(response, max_bytes) if max_bytes else b"", received
                )
        except TimeoutError:
            raise CallFailed(f"no answer within {seconds} s", may_have_arrived=True, timed_out=True) from None
        except socket.gaierror:
            raise CallFailed("its host name does not resolve") from None
        except httpcore.ConnectError:
            raise CallFailed("no connection could be made, or its certificate is not trusted") from None
        except _FAILURES as error:
            raise CallFailed(f"the call failed with {type(error).__name__}", may_have_arrived=True) from None

    async def close(self) -> None:
        if self._pool:
            await self._pool.aclose()

    def _connections(self) -> httpcore.AsyncConnectionPool:
        # Made on first use, since loading the certificates takes a while and most servers never call out.
        self._pool = self._pool or httpcore.AsyncConnectionPool(
            ssl_context=httpcore.default_ssl_context(),
            max_connections=None,
            max_keepalive_connections=20,
            keepalive_expiry=2,
            network_backend=_CheckedBackend(),
        )
        return self._pool


async def _read(response: httpcore.Response, max_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_stream():
        body += chunk
        if len(body) > max_bytes:
            why = f"its answer is over {max_bytes} bytes"
            raise CallFailed(why, may_have_arrived=True, status=response.status)
    return bytes(body)
