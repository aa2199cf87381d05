from datetime import datetime

from tests.harness.clock import slow_clock

QUIET = {"mode": "not_required"}


async def go_to(server, moment):
    """Put the database's clock, slowed, at a time in 2080, which is ahead of any real clock."""
    await slow_clock(server, datetime.fromisoformat(f"2080-{moment}Z"))


async def slots(actor, name="sync"):
    """Oldest first, as a time of day and a state."""
    found = await actor.list(f"/v1/schedules/{name}/slots", limit=500)
    return [(slot.due_at[11:16], slot.state) for slot in reversed(found)]


async def start(worker, name="sync", cron="0 * * * *", **terms):
    return await worker.post(f"/v1/schedules/{name}/runs", declare={"cron": cron, "delivery": QUIET, **terms})
