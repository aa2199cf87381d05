"""Sends the outbox, each endpoint's messages apart from all others', so that a slow one holds up no other.

One transaction takes what is due, and another records how it went.
Taking only puts the next try off for as long as a send can last. So if the server dies before it has
recorded anything, the message is sent again, under the same id.
"""

import asyncio
import logging
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple
from urllib.parse import quote

from requal.contract.deliveries import Message
from requal.contract.errors import Unavailable
from requal.contract.states import ChannelKind, DeliveryState
from requal.outbound import chat, http, webhooks
from requal.outbound.http import Outbound
from requal.outbound.webhooks import Failure
from requal.rules import deliveries as rules
from requal.rules.ledger import SERVICE
from requal.services.attempts.fencing import Held
from requal.services.delivery import endpoints, outbox, wakes
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK, Lock
from requal.store.queries import deliveries as store
from requal.store.queries import due
from requal.store.queries import endpoints as endpoint_store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.channels import ChannelRow, EndpointRow
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.pushes import PushWorkerRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow

log = logging.getLogger(__name__)

_DESTINATIONS = 10_000
_PATIENCE_SECONDS = 40
_Destination = tuple[str, str]  # a workspace, and a destination of its outbox
_AT_ONCE = 16
_SEND_SECONDS: dict[ChannelKind, int] = {"webhook": http.SECONDS, "apprise": chat.SECONDS}
_RECORD_SECONDS = 5
_REMOVED = Failure("it has been removed", final=True)
_TOO_LATE = Failure("its attempt had ended or was being stopped", final=True)
_NO_KEY = Failure("this server lacks the key to its URL: add that to REQUAL_SECRET_KEY, or set the URL again")


class Batch(NamedTuple):
    """What was taken from a destination."""

    destination: str
    taken: list[DeliveryRow]
    messages: dict[str, Message]
    """By id, for those that are still worth sending."""
    kind: ChannelKind = "webhook"
    url: str | None = ""
    """None if no key here opens it."""
    secrets: Sequence[str] = ()


async def take(work: Work, destination: str, public_url: str | None) -> Batch | None:
    if not (taken := await store.lock_due(work.db, destination, work.now, _AT_ONCE)):
        return None
    endpoint = await _endpoint(work, destination)
    if isinstance(endpoint, PushWorkerRow):
        taken = await wakes.within_budget(work, taken)
    kind = endpoint.kind if isinstance(endpoint, ChannelRow) else "webhook"
    for delivery in taken:
        delivery.tries += 1
        delivery.next_try_at = work.after(_SEND_SECONDS[kind] + _RECORD_SECONDS)
        work.db.save(delivery)
    if endpoint is None:
        return Batch(destination, taken, {})
    if (url := work.keyring.read(endpoint.url)) is None or not work.keyring.opens(endpoint.secret):
        return Batch(destination, taken, {}, url=None)
    data = await _data(work, endpoint, taken)
    messages = {d.id: _message(d, data[d.id], public_url) for d in taken if d.id in data}
    return Batch(destination, taken, messages, kind, url, endpoints.signing_secrets(work, endpoint))


async def record(work: Work, batch: Batch, failures: dict[str, Failure | None]) -> None:
    """`failures` has an entry for each message of the batch: None for one that arrived."""
    db = work.db
    tasks = await db.by_id(TaskRow, [d.task_id for d in batch.taken if d.task_id], LOCK)
    attempts = await db.by_id(AttemptRow, [d.attempt_id or "" for d in batch.taken if d.kind == "wake"], LOCK)
    current = await db.by_id(DeliveryRow, [d.id for d in batch.taken], LOCK)
    endpoint = await _endpoint(work, batch.destination, LOCK)
    if endpoint and work.keyring.read(endpoint.url) == batch.url and failures:
        endpoints.note_try(work, endpoint, next((f.error for f in failures.values() if f), None))
    for sent in batch.taken:
        if (delivery := current.get(sent.id)) is None or delivery.state == "delivered":
            continue
        task = tasks.get(delivery.task_id or "")
        attempt = attempts.get(delivery.attempt_id or "")
        failure = failures.get(sent.id, _TOO_LATE if batch.url else _REMOVED)
        if failure is None or (attempt and wakes.has_answered(attempt)):
            delivery.error = delivery.reason = None
            outbox.settle(work, delivery, task, "delivered", SERVICE)
        elif delivery.state == "pending" and delivery.earlier_tries < sent.tries == delivery.tries:
            # Otherwise it has been settled, redelivered or taken again since, and this try is old news.
            if (state := _fail(work, delivery, failure, endpoint)) and task and attempt:
                wakes.give_up(work, Held(task, attempt), delivery, state, failure)
            elif state:
                outbox.settle(work, delivery, task, state, SERVICE)


def _fail(
    work: Work, delivery: DeliveryRow, failure: Failure, to: EndpointRow | None
) -> DeliveryState | None:
    """Plan the next try, or say how the delivery ends."""
    log.warning(
        "Try %d of %s through %s failed: %s", delivery.tries, delivery.id, delivery.destination, failure.error
    )
    delivery.error = failure.error
    delivery.refusals += not failure.may_have_arrived
    tries = delivery.tries - delivery.earlier_tries
    allowed = to.max_tries if isinstance(to, ChannelRow) else rules.WAKE_TRIES
    if failure.final or delivery.kind == "test" or tries >= allowed:
        return "failed" if delivery.refusals == delivery.tries else "unknown"
    delivery.next_try_at = work.after(rules.wait_seconds(delivery.kind, tries, failure.retry_after, work.now))
    work.db.save(delivery)
    return None


async def _endpoint(work: Work, destination: str, lock: Lock = "") -> EndpointRow | None:
    sort, _, name = destination.partition("/")
    row_type: type[EndpointRow] = ChannelRow if sort == "channel" else PushWorkerRow
    return await endpoint_store.find(work.db, row_type, name, lock)


async def _data(work: Work, endpoint: EndpointRow, taken: list[DeliveryRow]) -> dict[str, dict[str, Any]]:
    if isinstance(endpoint, PushWorkerRow):
        ready = await wakes.prepare(work, endpoint, taken)
        return {d.id: ready[d.attempt_id].model_dump(mode="json") for d in taken if d.attempt_id in ready}
    report_ids = [delivery.report_id for delivery in taken if delivery.report_id]
    filed = await work.db.by_id(ReportRow, report_ids)
    return {
        d.id: {**d.data, "report": {**d.data["report"], "output": filed[d.report_id].output}}
        if d.report_id
        else d.data
        for d in taken
    }


def _message(delivery: DeliveryRow, data: dict[str, Any], public_url: str | None) -> Message:
    page = f"{quote(delivery.page or '')}?workspace={quote(delivery.workspace)}"
    return Message(
        type=delivery.type,
        timestamp=delivery.created_at,
        workspace=delivery.workspace,
        title=delivery.title,
        text=delivery.text,
        url=f"{public_url.rstrip('/')}/console/{page}" if public_url else None,
        data=data,
    )


class Sender:
    def __init__(self, core: Core, outbound: Outbound, public_url: str | None) -> None:
        self._core = core
        self._outbound = outbound
        self._public_url = public_url
        self._running: dict[_Destination, asyncio.Task[None]] = {}
        self._has_more: set[_Destination] = set()
        self.broken: set[_Destination] = set()
        """The destinations in which Requal itself, not the endpoint, failed last time."""

    async def start_due(self) -> None:
        """Start sending all that is due, and wait for none of it."""
        async with self._core.database.connection() as connection:
            found = await due.find(connection, due.DESTINATIONS, _DESTINATIONS)
        destinations = {(workspace, name) for workspace, names in found.items() for name in names}
        self.broken &= destinations
        self._has_more |= destinations
        for destination in destinations - self._running.keys():
            self._running[destination] = asyncio.create_task(self._run(destination))

    async def send_due(self) -> None:
        """Send all that is due, and wait for it, though not for an endpoint with a long backlog."""
        await self.start_due()
        if self._running:
            await asyncio.wait(self._running.values(), timeout=_PATIENCE_SECONDS)
        if self.broken:
            raise RuntimeError(f"The outbox failed for {len(self.broken)} destinations")

    async def close(self) -> None:
        """What is cut off here is sent again later, by any replica."""
        for task in (running := list(self._running.values())):
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def _run(self, destination: _Destination) -> None:
        try:
            while destination in self._has_more:
                self._has_more.discard(destination)
                await self._empty(*destination)
            self.broken.discard(destination)
        except Exception as error:
            if destination not in self.broken:  # once for each spell of trouble
                log.error(
                    "The outbox failed for %s: %s",
                    destination,
                    error,
                    exc_info=not isinstance(error, Unavailable),
                )
            self.broken.add(destination)
        finally:
            del self._running[destination]

    async def _empty(self, workspace: str, destination: str) -> None:
        run = partial(self._core.transactions.run, workspace)
        while batch := await run(partial(take, destination=destination, public_url=self._public_url)):
            await run(partial(record, batch=batch, failures=await self._send(batch)))

    async def _send(self, batch: Batch) -> dict[str, Failure | None]:
        if batch.url is None:
            return {delivery.id: _NO_KEY for delivery in batch.taken}
        if batch.kind == "apprise":
            failures = await chat.send(batch.url, list(batch.messages.values()))
        else:
            post = partial(webhooks.send, self._outbound, batch.url, batch.secrets)
            failures = await asyncio.gather(
                *(post(id_, message.model_dump_json().encode()) for id_, message in batch.messages.items())
            )
        return dict(zip(batch.messages, failures, strict=True))
