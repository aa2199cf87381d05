"""The worker's own calls, which outlast an outage however long it is.

They go by aiohttp, which takes a fraction of httpx's processor time from the handlers.
"""

import asyncio
import io
import logging
import math
import ssl
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import Self, TypeVar
from urllib.parse import urlsplit

import aiohttp
import httpx

from requal.client.api import CONNECT_SECONDS, Api, Reply, never_sent, unanswered
from requal.client.bodies import encoded
from requal.client.endpoints import Locator
from requal.client.errors import Unreachable
from requal.client.retries import Backoff
from requal.client.transports import IDLE_SECONDS
from requal.contract.base import Answer, Request
from requal.contract.errors import Refused, RequalError, Unavailable, refusal

A = TypeVar("A", bound=Answer)
T = TypeVar("T")

log = logging.getLogger("requal.worker")

# An internal error may be transient, or may come of the request itself.
_INTERNAL_ERROR_TRIES = 5
# The timeout bounds each silence. A whole exchange may take this many times as long.
_SLOW_LINK = 10
# aiohttp wants a larger body as a stream.
_WRITE_BYTES = 2**20


class Connection:
    def __init__(self, api: Api) -> None:
        self._locator, self._timeout = api.locator, api.timeout
        self._is_down = False
        url = api.locator.url
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS, ssl=_verification(url)),
            headers={**api.common_headers, "Content-Type": "application/json"},
            cookie_jar=aiohttp.DummyCookieJar(),
            proxy=None if api.locator.is_local else _proxy_for(url),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.close()

    @cached_property
    def server(self) -> Locator:
        """Its address alone. Ask once it has answered."""
        return Locator(self._locator.url, None)

    async def post(
        self,
        path: str,
        body: Request,
        answer: type[A],
        *,
        headers: Mapping[str, str] | None = None,
        wait_seconds: float = 0,
        timeout: float | None = None,
    ) -> A:
        """One try. It has no Idempotency-Key unless given one: storing answers costs, and few need it."""
        seconds = (timeout or self._timeout) + wait_seconds
        try:
            reply = await self._exchange("POST", path, encoded(body), headers or {}, seconds)
            if not 200 <= reply.status < 300:
                raise _refusal(reply)
            answered = reply.answer(answer)
        except (Unreachable, Unavailable) as error:
            if not self._is_down:
                log.warning("%s Trying again; work goes on meanwhile.", error)
            self._is_down = True
            raise
        if self._is_down:
            log.warning("Requal answers again.")
        self._is_down = False
        return answered

    async def get(self, path: str, answer: type[A]) -> A:
        """One try."""
        reply = await self._exchange("GET", path, b"", {}, self._timeout)
        if reply.status != 200:
            raise _refusal(reply)
        return reply.answer(answer)

    async def _exchange(
        self, method: str, path: str, content: bytes, headers: Mapping[str, str], seconds: float
    ) -> Reply:
        url, token = self._locator.locate()
        try:
            async with self._http.request(
                method,
                url + path,
                data=io.BytesIO(content) if len(content) > _WRITE_BYTES else content,
                headers={**headers, "Authorization": f"Bearer {token}"},
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(
                    total=_SLOW_LINK * seconds, connect=min(seconds, CONNECT_SECONDS), sock_read=seconds
                ),
            ) as response:
                return Reply(url, response.status, await response.read())
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise never_sent(url, error) from error
        except aiohttp.ClientResponseError as error:  # it holds the request's headers, and so the token
            raise unanswered(url, ValueError(error.message)) from None
        except (aiohttp.ClientError, OSError) as error:
            raise unanswered(url, error) from error


def _refusal(reply: Reply) -> RequalError:
    error = reply.refusal()
    if isinstance(error, Unreachable) and reply.status == 413:  # no outage, so it will not pass
        return refusal("body_too_large", "A proxy before Requal finds the request too large.")
    return error


def _verification(url: str) -> ssl.SSLContext | bool:
    """The same roots as the client trusts. Plain HTTP needs none."""
    return httpx.create_ssl_context() if url.startswith("https://") else True


def _proxy_for(url: str) -> str | None:
    """Looked up once. aiohttp would do it on a thread for each request, and add a `.netrc` login."""
    address, proxies = urlsplit(url), urllib.request.getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


async def retry(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until it is answered or refused."""
    backoff, internal_errors = Backoff(math.inf), 0
    while True:
        try:
            return await call()
        except RequalError as error:
            internal_errors += is_internal_error(error)
            if not is_transient(error) or internal_errors == _INTERNAL_ERROR_TRIES:
                raise
        await asyncio.sleep(backoff.next_pause() or 0)


def is_internal_error(error: RequalError) -> bool:
    return isinstance(error, Refused) and error.code == "internal_error"


def is_transient(error: RequalError) -> bool:
    return isinstance(error, Unreachable | Unavailable) or is_internal_error(error)
