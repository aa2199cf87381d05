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

    def __init__(self, why: str, *, may_have_arrived: bool = False) -> None:
        super().__init__(why)
        self.may_have_arrived = may_have_arrived


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: str = ""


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
        # Left to itself, httpcore drops a path's `;parameters`, and an IPv6 host's brackets.
        parts = urlsplit(url)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        sent = {
            "Host": parts.netloc.removesuffix(":443" if parts.scheme == "https" else ":80"),
            "Content-Type": "application/json",
            "User-Agent": f"requal/{__version__}",
            **headers,
        }
        try:
            async with (
                asyncio.timeout(SECONDS),
                self._connections().stream(
                    "POST", url, headers=list(sent.items()), content=body, extensions={"target": target}
                ) as response,
            ):
                wait = next(
                    (value for name, value in response.headers if name.lower() == b"retry-after"), b""
                )
                return Reply(
                    response.status, await _read(response) if wants_body else b"", wait.decode("latin-1")
                )
        except TimeoutError:
            raise CallFailed(f"no answer within {SECONDS} s", may_have_arrived=True) from None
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


async def _read(response: httpcore.Response) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_stream():
        body += chunk
        if len(body) > REPLY_BYTES:
            raise CallFailed(f"its answer is over {REPLY_BYTES} bytes", may_have_arrived=True)
    return bytes(body)
