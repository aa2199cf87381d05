"""What happened while you were away, what needs attention, and who is working on what."""

import asyncio
from collections import Counter
from typing import Any, get_args

from pydantic import Field
from starlette.responses import Response

from requal.console import absences
from requal.console.visits import Visit, parse
from requal.contract import limits
from requal.contract.base import Request
from requal.contract.states import Severity
from requal.contract.tasks import TaskFilter
from requal.services.access import workspaces
from requal.services.monitoring import inbox, recap, slot_history, triage, workers
from requal.services.monitoring.recap import Recap
from requal.services.paging import Paging
from requal.services.recovery import incidents, restorations
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import queues

# Counting stops here, and the page says "or more": it is read every few seconds, however bad things are.
_COUNTED = 50
_ROWS = 20
_SLOTS = 20
_WORST_FIRST = get_args(Severity)[::-1]
_WORKERS_FIRST = ("gone", "stalled", "busy", "idle", "left")


class _Window(Request):
    hours: int | None = Field(default=None, ge=1, le=30 * 24)


async def show(visit: Visit) -> Response:
    hours = parse(_Window, visit.query("hours")).hours

    async def look_back(work: Work, caller: Caller) -> Recap:
        since = work.after(-limits.HOUR * hours) if hours else absences.began(visit.request, work.now)
        return await recap.since(work, caller, since)

    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        return {
            **await _trouble(work, caller),
            **await _workers(work, caller, show_idle=bool(visit.query("idle"))),
            "has_tasks": bool((await triage.search(work, caller, TaskFilter(), Paging(limit=1))).items),
            "paused": (await restorations.get(work, caller)).paused,
            "workspace": await workspaces.get(work, caller),
            "queues": await queues.search(work, caller, visit.paging(_ROWS, "queues")),
            "histories": await slot_history.latest(work, caller, visit.paging(_ROWS, "schedules"), _SLOTS),
        }

    # Side by side, since a busy night takes as long to count as all the rest.
    lately, found = await asyncio.gather(visit.read(look_back), visit.read(look))
    health = await visit.services.health.full(visit.workspace)
    return visit.render("overview.html", recap=lately, health=health, **found)


async def _trouble(work: Work, caller: Caller) -> dict[str, Any]:
    still_open = await incidents.still_open(work, caller, None, Paging(limit=_COUNTED))
    still_open.items.sort(key=lambda one: (one.state != "detected", _WORST_FIRST.index(one.severity)))
    return {
        "incidents": still_open,
        "troubled": await triage.search(work, caller, TaskFilter(attention=True), Paging(limit=_COUNTED)),
        "decisions": await inbox.count(work, caller),
    }


async def _workers(work: Work, caller: Caller, *, show_idle: bool) -> dict[str, Any]:
    everyone = await workers.everyone(work, caller)
    wanted = [worker for worker in everyone if show_idle or worker.verdict not in ("idle", "left")]
    wanted.sort(key=lambda worker: _WORKERS_FIRST.index(worker.verdict))
    return {"workers": wanted, "worker_counts": Counter(worker.verdict for worker in everyone)}
