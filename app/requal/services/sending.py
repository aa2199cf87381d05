"""The two transactions around a send: taking what is due from one lane, and recording how it went.

Taking only puts the next try off for as long as a send can last. So if the server dies before it has
recorded anything, the message is sent again, under the same id.
"""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from requal.contract.deliveries import Message
from requal.contract.states import ChannelKind, DeliveryState
from requal.outbound import chat, http
from requal.outbound.webhooks import Failure
from requal.rules import deliveries as rules
from requal.rules.ledger import SERVICE
from requal.services import endpoints, results, wakes
from requal.services.fencing import Held
from requal.services.work import Work
from requal.store import deliveries as store
from requal.store import endpoints as endpoint_store
from requal.store.session import LOCK, Lock
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.channels import ChannelRow, EndpointRow
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.pushes import PushWorkerRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow

log = logging.getLogger(__name__)

_AT_ONCE = 16
_SEND_SECONDS: dict[ChannelKind, int] = {"webhook": http.SECONDS, "apprise": chat.SECONDS}
_RECORD_SECONDS = 5
_REMOVED = Failure("it has been removed", final=True)
_TOO_LATE = Failure("its attempt had ended or was being stopped", final=True)


class Load(NamedTuple):
    """What was taken from a lane."""

    lane: str
    taken: list[DeliveryRow]
    messages: dict[str, Message]
    """By id, for those that are still worth sending."""
    kind: ChannelKind = "webhook"
    url: str = ""
    secrets: Sequence[str] = ()


async def take(work: Work, lane: str, public_url: str | None) -> Load | None:
    if not (taken := await store.lock_due(work.db, lane, work.now, _AT_ONCE)):
        return None
    endpoint = await _endpoint(work, lane)
    if isinstance(endpoint, PushWorkerRow):
        taken = await wakes.within_budget(work, taken)
    kind = endpoint.kind if isinstance(endpoint, ChannelRow) else "webhook"
    for delivery in taken:
        delivery.tries += 1
        delivery.next_try_at = work.after(_SEND_SECONDS[kind] + _RECORD_SECONDS)
        work.db.save(delivery)
    if endpoint is None:
        return Load(lane, taken, {})
    data = await _data(work, endpoint, taken)
    messages = {d.id: _message(d, data[d.id], public_url) for d in taken if d.id in data}
    return Load(lane, taken, messages, kind, endpoint.url, endpoints.signing_secrets(work, endpoint))


async def record(work: Work, load: Load, failures: dict[str, Failure | None]) -> None:
    """`failures` has an entry for each message of the load: None for one that arrived."""
    db = work.db
    tasks = await db.by_id(TaskRow, [d.task_id for d in load.taken if d.task_id], LOCK)
    attempts = await db.by_id(AttemptRow, [d.attempt_id or "" for d in load.taken if d.kind == "wake"], LOCK)
    current = await db.by_id(DeliveryRow, [d.id for d in load.taken], LOCK)
    endpoint = await _endpoint(work, load.lane, LOCK)
    if endpoint and endpoint.url == load.url and failures:
        endpoints.note_try(work, endpoint, next((f.error for f in failures.values() if f), None))
    for sent in load.taken:
        if (delivery := current.get(sent.id)) is None or delivery.state == "delivered":
            continue
        task = tasks.get(delivery.task_id or "")
        attempt = attempts.get(delivery.attempt_id or "")
        failure = failures.get(sent.id, _TOO_LATE if load.url else _REMOVED)
        if failure is None or (attempt and wakes.has_answered(attempt)):
            delivery.error = delivery.reason = None
            results.settle(work, delivery, task, "delivered", SERVICE)
        elif delivery.state == "pending" and delivery.earlier_tries < sent.tries == delivery.tries:
            # Otherwise it has been settled, redelivered or taken again since, and this try is old news.
            if (state := _fail(work, delivery, failure, endpoint)) and task and attempt:
                wakes.give_up(work, Held(task, attempt), delivery, state, failure)
            elif state:
                results.settle(work, delivery, task, state, SERVICE)


def _fail(
    work: Work, delivery: DeliveryRow, failure: Failure, to: EndpointRow | None
) -> DeliveryState | None:
    """Plan the next try, or say how the delivery ends."""
    log.warning(
        "Try %d of %s through %s failed: %s", delivery.tries, delivery.id, delivery.lane, failure.error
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


async def _endpoint(work: Work, lane: str, lock: Lock = "") -> EndpointRow | None:
    sort, _, name = lane.partition("/")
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
