"""Targets, and how their sends have gone."""

from typing import Any

from starlette.responses import Response

from requal.console.visits import Visit
from requal.services.monitoring import target_health, triage
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work

_PAGE_ITEMS = 25


async def search(visit: Visit) -> Response:
    return visit.render(
        "targets.html", page=await visit.read(target_health.search, visit.paging(_PAGE_ITEMS))
    )


async def show(visit: Visit) -> Response:
    async def look(work: Work, caller: Caller) -> dict[str, Any]:
        health = await target_health.get(work, caller, visit.id)
        sent = await target_health.sent(work, caller, visit.id, visit.paging(_PAGE_ITEMS))
        tasks = await triage.statuses(work, caller, [operation.task_id for operation in sent.items])
        return {"health": health, "sent": sent, "tasks": tasks}

    return visit.render("target.html", **await visit.read(look))
