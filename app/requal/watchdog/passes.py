"""Every duty of the watchdog, and how often it comes round."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from requal.outbound.http import Outbound
from requal.services import approvals, events, grants, interruptions, lookups, stops, workspaces
from requal.services.core import Core
from requal.store import due
from requal.watchdog import housekeeping
from requal.watchdog.lookups import poll_targets
from requal.watchdog.sweeps import sweep

UNCLAIMED_SECONDS = 300


class Pass(NamedTuple):
    every_seconds: float
    run: Callable[[], Awaitable[None]]


def passes(core: Core, outbound: Outbound) -> dict[str, Pass]:
    async def unclaimed() -> None:
        await core.transactions.presence.write()
        await sweep(core, due.unclaimed(UNCLAIMED_SECONDS), workspaces.sweep_unclaimed)

    return {
        "attempts": Pass(0.5, partial(sweep, core, due.ATTEMPTS, interruptions.sweep)),
        "stops": Pass(2, partial(sweep, core, due.STOPS, stops.sweep_overdue)),
        "lookups": Pass(1, partial(poll_targets, core, outbound)),
        "unknown_operations": Pass(1, partial(sweep, core, due.UNKNOWN_OPERATIONS, lookups.sweep_unknown)),
        "approvals": Pass(5, partial(sweep, core, due.APPROVALS, approvals.sweep_expired)),
        "grants": Pass(5, partial(sweep, core, due.GRANTS, grants.sweep_expired)),
        "parked": Pass(10, partial(sweep, core, due.PARKED_TASKS, workspaces.sweep_parked)),
        "unclaimed": Pass(30, unclaimed),
        "feed": Pass(2, partial(sweep, core, due.FEEDS, events.place_committed)),
        "housekeeping": Pass(60, partial(housekeeping.forget, core)),
    }
