"""What workers and people do about deliveries: receipts, redelivery, giving up, and reading them."""

from requal.contract.base import Page
from requal.contract.deliveries import DeliveryFilter, DeliveryRecord, Receipt, Redelivery, Suppression
from requal.contract.errors import refusal
from requal.contract.states import DeliveryState
from requal.rules import decisions
from requal.rules import deliveries as rules
from requal.rules.ledger import SERVICE
from requal.services.access.workspaces import require_channel
from requal.services.attempts import fencing
from requal.services.delivery import outbox
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK, LOCK_OR_SKIP
from requal.store.queries import deliveries as store
from requal.store.queries import workspaces
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.tasks import TaskRow


async def take_receipt(work: Work, caller: Caller, attempt_id: str, given: Receipt) -> DeliveryRecord:
    """A late receipt still counts, and a worker that tries again may say so. Only `delivered` is final."""
    task, attempt = await fencing.lock_own(work, caller, attempt_id)
    if task.delivery is None or task.delivery.mode != "worker":
        raise refusal("illegal_move", f"Task {task.id!r} does not have the delivery mode worker.")
    if (delivery_id := await store.result_of(work.db, task.id, attempt.id)) is None:
        raise refusal("illegal_move", f"Attempt {attempt.id} has no result to deliver. Report first.")
    delivery = await work.db.require(DeliveryRow, delivery_id, LOCK)
    if (delivery.state, delivery.reference, delivery.error) != (given.outcome, given.reference, given.error):
        if delivery.channel or delivery.state in ("delivered", "suppressed"):
            raise refusal(
                "already_decided", f"Delivery {delivery.id} is {delivery.state}, and takes no receipt."
            )
        delivery.reference, delivery.error = given.reference, given.error
        outbox.settle(work, delivery, task, given.outcome, caller.name)
    return outbox.show(work, delivery)


async def sweep_receipts(work: Work, delivery_ids: list[str]) -> None:
    found = await work.db.by_id(DeliveryRow, delivery_ids)
    tasks = await work.db.by_id(
        TaskRow, [delivery.task_id or "" for delivery in found.values()], LOCK_OR_SKIP
    )
    ours = [delivery.id for delivery in found.values() if delivery.task_id in tasks]
    for delivery in (await work.db.by_id(DeliveryRow, ours, LOCK)).values():
        if rules.state_at(delivery, work.now) != delivery.state:
            delivery.error = "no receipt came in time"
            outbox.settle(work, delivery, tasks[delivery.task_id or ""], "unknown", SERVICE)


async def redeliver(work: Work, caller: Caller, delivery_id: str, given: Redelivery) -> DeliveryRecord:
    """The same message under the same id, with a fresh allowance of tries. The task does not run again."""
    delivery, task = await _lock_to_change(work, caller, delivery_id, given.state)
    if (channel := given.channel or delivery.channel) is None:
        raise refusal("invalid_request", "channel: this result had none, so name the one to send it through.")
    require_channel(work, channel)
    delivery.channel, delivery.worker, delivery.earlier_tries = channel, None, delivery.tries
    outbox.send(work, delivery)
    if task:
        outbox.record(work, task, delivery, caller.name, "redelivered")
    else:
        await _record_in_workspace(work, caller, delivery, "redelivered", None)
    return outbox.show(work, delivery)


async def suppress(work: Work, caller: Caller, delivery_id: str, given: Suppression) -> DeliveryRecord:
    """Give up on one that has not arrived. It reads `suppressed`, never `delivered`."""
    delivery, task = await _lock_to_change(work, caller, delivery_id, given.state)
    if delivery.state == "delivered":
        raise refusal("illegal_move", f"Delivery {delivery.id} has already been delivered.")
    if delivery.state != "suppressed":
        delivery.reason = given.reason
        outbox.settle(work, delivery, task, "suppressed", caller.name)
        if task is None:
            await _record_in_workspace(work, caller, delivery, "suppressed", given.reason)
    elif given.reason != delivery.reason:
        await _record_in_workspace(work, caller, delivery, "noted", given.reason)
    return outbox.show(work, delivery)


async def watch(core: Core, caller: Caller, delivery_id: str, seconds: float) -> DeliveryRecord:
    return await core.signals.wait_for(
        [Topics.deliveries(caller.workspace)],
        seconds,
        lambda: core.read(caller, get, delivery_id),
        lambda delivery: delivery.state != "pending",
    )


async def get(work: Work, caller: Caller, delivery_id: str) -> DeliveryRecord:
    delivery = await work.db.require(DeliveryRow, delivery_id)
    caller.require_reader(delivery.task_id)
    return outbox.show(work, delivery)


async def search(work: Work, caller: Caller, wanted: DeliveryFilter, paging: Paging) -> Page[DeliveryRecord]:
    caller.require_reader(wanted.task_id)
    rows, cursor = await store.page(work.db, wanted, paging)
    return Page(items=[outbox.show(work, row) for row in rows], next_cursor=cursor)


async def _lock_to_change(
    work: Work, caller: Caller, delivery_id: str, seen: DeliveryState | None
) -> tuple[DeliveryRow, TaskRow | None]:
    caller.require("coordinator")
    found = await work.db.require(DeliveryRow, delivery_id)
    if found.kind == "wake":
        raise refusal("illegal_move", "A wake belongs to its attempt. Recover or stop the task instead.")
    task = await work.db.require(TaskRow, found.task_id, LOCK) if found.task_id else None
    delivery = await work.db.require(DeliveryRow, delivery_id, LOCK)
    if seen not in (None, state := rules.state_at(delivery, work.now)):
        raise decisions.changed(f"Delivery {delivery.id}", f"it is {state}, not {seen}")
    return delivery, task


async def _record_in_workspace(
    work: Work, caller: Caller, delivery: DeliveryRow, verb: str, reason: str | None
) -> None:
    data = {"delivery_id": delivery.id, "channel": delivery.channel}
    work.record(await workspaces.lock(work.db), caller.name, f"delivery.{verb}", data, reason=reason)
