"""Every duty of the watchdog, and how often it comes round."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import NamedTuple

from requal.contract import limits
from requal.outbound.http import Outbound
from requal.outbound.transports import Transport
from requal.services.attempts import interruptions, stops
from requal.services.delivery import alerts, deliveries
from requal.services.delivery.sender import Sender
from requal.services.ledger import events
from requal.services.limits import keys
from requal.services.operations import approvals, lookups
from requal.services.recovery import grants, incidents
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics
from requal.services.schedules import slots
from requal.services.tasks import blocked, queues, reruns
from requal.store.queries import due
from requal.store.queries.blocked import BLOCKED
from requal.store.queries.headroom import IDLE_KEYS
from requal.store.queries.incidents import MENDABLE
from requal.watchdog import housekeeping, retention
from requal.watchdog.lookups import poll_targets
from requal.watchdog.pushes import push
from requal.watchdog.sweeps import sweep

UNCLAIMED_SECONDS = 300


class Pass(NamedTuple):
    every_seconds: float
    run: Callable[[], Awaitable[None]]


def passes(
    core: Core,
    outbound: Outbound,
    transports: Mapping[str, Transport],
    sender: Sender,
    retention_days: int | None,
) -> dict[str, Pass]:
    async def unclaimed() -> None:
        await core.transactions.presence.write()
        await sweep(core, due.unclaimed(UNCLAIMED_SECONDS), queues.sweep_unclaimed)

    duties = {
        "attempts": Pass(0.5, partial(sweep, core, due.ATTEMPTS, interruptions.sweep)),
        "stops": Pass(2, partial(sweep, core, due.STOPS, stops.sweep_overdue)),
        "lookups": Pass(1, partial(poll_targets, core, outbound, transports)),
        "unknown_operations": Pass(1, partial(sweep, core, due.UNKNOWN_OPERATIONS, lookups.sweep_unknown)),
        "approvals": Pass(5, partial(sweep, core, due.APPROVALS, approvals.sweep_expired)),
        "grants": Pass(5, partial(sweep, core, due.GRANTS, grants.sweep_expired)),
        "schedules": Pass(1, partial(sweep, core, due.SCHEDULES, slots.sweep)),
        "parked": Pass(1, partial(sweep, core, due.PARKED_TASKS, queues.sweep_parked)),
        "keys": Pass(30, partial(sweep, core, IDLE_KEYS, keys.let_through)),
        "reruns": Pass(5, partial(sweep, core, due.RERUNS, reruns.sweep)),
        "unclaimed": Pass(30, unclaimed),
        "blocked": Pass(30, partial(sweep, core, BLOCKED, blocked.sweep)),
        "incidents": Pass(5, partial(sweep, core, MENDABLE, incidents.sweep_mended)),
        "feed": Pass(2, partial(sweep, core, due.FEEDS, events.place_committed)),
        "housekeeping": Pass(60, partial(housekeeping.forget, core)),
        "logs": Pass(60, partial(retention.prune_logs, core, retention_days)),
        "receipts": Pass(5, partial(sweep, core, due.RECEIPTS, deliveries.sweep_receipts)),
        "reminders": Pass(10, partial(sweep, core, due.REMINDERS, alerts.sweep_reminders)),
        # `prompted` does these two without delay. Here their faults show in /health.
        "push": Pass(10, partial(push, core)),
        "outbox": Pass(10, sender.send_due),
    }
    if retention_days:
        duties["retention"] = Pass(5 * limits.MINUTE, partial(retention.prune, core, retention_days))
    return duties


def prompted(core: Core, sender: Sender) -> dict[str, Pass]:
    """The duties that run at a signal, and at each poll in case one was lost."""

    def at_each(topic: str, duty: Callable[[], Awaitable[None]]) -> Pass:
        return Pass(1, partial(core.signals.wait_for, [topic], limits.DAY, duty, lambda _: False))

    return {
        "push": at_each(Topics.PUSH, partial(push, core)),
        "outbox": at_each(Topics.OUTBOX, sender.start_due),
    }
