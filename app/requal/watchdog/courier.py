"""Sends the outbox. Each endpoint has a lane of its own, so that a slow one holds up no other."""

import asyncio
import logging
from functools import partial

from requal.contract.errors import Unavailable
from requal.outbound import chat, webhooks
from requal.outbound.http import Outbound
from requal.outbound.webhooks import Failure
from requal.services import sending
from requal.services.core import Core
from requal.services.sending import Load
from requal.store import due
from requal.watchdog import sweeps

log = logging.getLogger(__name__)

_LANES = 10_000
_PATIENCE_SECONDS = 40

_Lane = tuple[str, str]  # a workspace, and a lane of its outbox


class Courier:
    def __init__(self, core: Core, outbound: Outbound, public_url: str | None) -> None:
        self._core = core
        self._outbound = outbound
        self._public_url = public_url
        self._running: dict[_Lane, asyncio.Task[None]] = {}
        self._has_more: set[_Lane] = set()
        self.broken: set[_Lane] = set()
        """The lanes in which Requal itself, not the endpoint, failed last time."""

    async def set_off(self) -> None:
        """Start sending all that is due, and wait for none of it."""
        found = await sweeps.find(self._core, due.LANES, _LANES)
        lanes = {(workspace, name) for workspace, names in found.items() for name in names}
        self.broken &= lanes
        self._has_more |= lanes
        for lane in lanes - self._running.keys():
            self._running[lane] = asyncio.create_task(self._run(lane))

    async def send_due(self) -> None:
        """Send all that is due, and wait for it, though not for an endpoint with a long backlog."""
        await self.set_off()
        if self._running:
            await asyncio.wait(self._running.values(), timeout=_PATIENCE_SECONDS)
        if self.broken:
            raise sweeps.SweepIncomplete(f"{len(self.broken)} lanes of the outbox failed")

    async def close(self) -> None:
        """What is cut off here is sent again later, by any replica."""
        for task in (running := list(self._running.values())):
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def _run(self, lane: _Lane) -> None:
        try:
            while lane in self._has_more:
                self._has_more.discard(lane)
                await self._empty(*lane)
            self.broken.discard(lane)
        except Exception as error:
            if lane not in self.broken:  # once for each spell of trouble
                log.error(
                    "The outbox failed for %s: %s", lane, error, exc_info=not isinstance(error, Unavailable)
                )
            self.broken.add(lane)
        finally:
            del self._running[lane]

    async def _empty(self, workspace: str, lane: str) -> None:
        run = partial(self._core.transactions.run, workspace)
        while load := await run(partial(sending.take, lane=lane, public_url=self._public_url)):
            failures = dict(zip(load.messages, await self._send(load), strict=True))
            await run(partial(sending.record, load=load, failures=failures))

    async def _send(self, load: Load) -> list[Failure | None]:
        if load.kind == "apprise":
            return await chat.send(load.url, list(load.messages.values()))
        post = partial(webhooks.send, self._outbound, load.url, load.secrets)
        return await asyncio.gather(
            *(post(id_, message.model_dump_json().encode()) for id_, message in load.messages.items())
        )
