"""The worker's own calls, which outlast an outage however long it is."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property
from typing import TypeVar

import httpx

from requal.client.endpoints import Locator
from requal.client.errors import Unreachable
from requal.client.link import Call, Link
from requal.client.retries import Backoff
from requal.contract.base import Answer, Request
from requal.contract.errors import Refused, RequalError, Unavailable, refusal

A = TypeVar("A", bound=Answer)
T = TypeVar("T")

log = logging.getLogger("requal.worker")

# A fault of the server's may pass, or may come of the request itself.
_TRIES_AT_A_FAULT = 5


class _ProxiedLink(Link):
    def _refusal(self, response: httpx.Response) -> RequalError:
        error = super()._refusal(response)
        if isinstance(error, Unreachable) and response.status_code == 413:  # no outage, so it will not pass
            return refusal("body_too_large", "A proxy before Requal finds the request too large.")
        return error


class Line:
    def __init__(self, link: Link) -> None:
        self._link = _ProxiedLink(**vars(link)).with_options(None, 0)
        self._is_down = False

    @cached_property
    def server(self) -> Locator:
        """Its address alone. Ask once it has answered."""
        return Locator(self._link.locator.url, None)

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
        call = Call("POST", path, body, headers=headers or {}, wait_seconds=wait_seconds, repeatable=False)
        link = self._link if timeout is None else self._link.with_options(timeout, None)
        try:
            answered = await link.call(call, answer)
        except (Unreachable, Unavailable) as error:
            if not self._is_down:
                log.warning("%s Trying again; work goes on meanwhile.", error)
            self._is_down = True
            raise
        if self._is_down:
            log.warning("Requal answers again.")
        self._is_down = False
        return answered


async def insist(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call until it is answered or refused."""
    backoff, faults = Backoff(math.inf), 0
    while True:
        try:
            return await call()
        except RequalError as error:
            faults += is_fault(error)
            if not is_passing(error) or faults == _TRIES_AT_A_FAULT:
                raise
        await asyncio.sleep(backoff.next_pause() or 0)


def is_fault(error: RequalError) -> bool:
    return isinstance(error, Refused) and error.code == "internal_error"


def is_passing(error: RequalError) -> bool:
    return isinstance(error, Unreachable | Unavailable) or is_fault(error)
