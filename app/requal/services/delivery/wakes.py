"""A pushed assignment: queued in the gate's transaction, and put together only when it is sent."""

import hmac

from requal.contract import tokens
from requal.contract.attempts import Assignment
from requal.contract.states import DeliveryState
from requal.outbound.webhooks import Failure
from requal.rules import liveness
from requal.rules.ledger import SERVICE
from requal.services.attempts import interruptions
from requal.services.attempts.fencing import Held
from requal.services.delivery import outbox
from requal.services.delivery.outbox import Content
from requal.services.dispatch import assignments
from requal.services.dispatch.gate import Dispatched
from requal.services.runtime.work import Work
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.pushes import PushWorkerRow
from requal.store.tables.releases import ReleaseRow
from requal.store.tables.tasks import TaskRow


def queue(work: Work, worker: PushWorkerRow, dispatched: Dispatched) -> None:
    task, attempt = dispatched.task, dispatched.attempt
    attempt.token_hash = tokens.hash_token(_token(work, worker, attempt))
    work.db.save(attempt)
    content = Content("task.assigned", task.title, f"Attempt {attempt.number}.", f"tasks/{task.id}", {})
    about = {"task_id": task.id, "attempt_id": attempt.id, "worker": worker.name}
    outbox.send(work, outbox.add(work, "wake", content, **about))


async def within_budget(work: Work, wakes: list[DeliveryRow]) -> list[DeliveryRow]:
    """The first few, whose assignments can be put together at once. The rest stay due."""
    tasks = await work.db.by_id(TaskRow, [wake.task_id or "" for wake in wakes])
    in_order = [tasks[wake.task_id] for wake in wakes if wake.task_id in tasks]
    return wakes[: max(1, len(await assignments.SizeLimit().fitting(work, in_order)))]


async def prepare(work: Work, worker: PushWorkerRow, wakes: list[DeliveryRow]) -> dict[str, Assignment]:
    """By attempt id, for those attempts that are still waiting to be woken."""
    attempts = await work.db.by_id(AttemptRow, [wake.attempt_id or "" for wake in wakes])
    tasks = await work.db.by_id(TaskRow, [attempt.task_id for attempt in attempts.values()])
    releases = await work.db.by_id(ReleaseRow, [attempt.release_id for attempt in attempts.values()])
    dispatches = [
        Dispatched(
            tasks[attempt.task_id], attempt, releases[attempt.release_id], _token(work, worker, attempt)
        )
        for attempt in attempts.values()
        if tasks[attempt.task_id].state == "active"
        if liveness.ending(attempt, work.now) is None and not has_answered(attempt)
    ]
    # A worker that was removed and registered again has another key.
    sound = [
        dispatched
        for dispatched in dispatches
        if tokens.hash_token(dispatched.token) == dispatched.attempt.token_hash
    ]
    return {shown.attempt.id: shown for shown in (await assignments.assemble(work, sound)).values()}


def has_answered(attempt: AttemptRow) -> bool:
    """A worker that acts on its attempt was woken, whatever became of the reply."""
    return attempt.confirmed or attempt.ending == "yielded" or attempt.heartbeat_at > attempt.started_at


def give_up(work: Work, held: Held, wake: DeliveryRow, state: DeliveryState, failure: Failure) -> None:
    """Nobody holds the lease, so it ends now rather than when it would lapse."""
    outbox.settle(work, wake, held.task, state, SERVICE)
    if held.attempt.ending is None:
        held.attempt.lease_expires_at = min(held.attempt.lease_expires_at, work.now)
        interruptions.interrupt(
            work, held, "lost", f"Worker {wake.worker} could not be woken: {failure.error}"
        )


def _token(work: Work, worker: PushWorkerRow, attempt: AttemptRow) -> str:
    """The same on every try, so that a receiver may keep whichever copy came first."""
    key = work.keyring.decrypt(worker.token_key, f"push worker {worker.name}")
    secret = hmac.digest(key.encode(), attempt.id.encode(), "sha256").hex()
    return tokens.attempt_token(attempt.id, secret)
