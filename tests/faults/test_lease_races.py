"""A report and the sweep of its lease arrive together (a fault seen in River)."""

import asyncio
import random
from collections import Counter

from requal.contract.errors import LeaseLost
from tests.faults.support import claim_many, create_many, post_until_answered
from tests.harness.server import eventually

TASKS = 500
# Each lease ends up to 50 ms before or after the moment at which its report is judged. The moment is set by
# hand, since no machine could be trusted to send 500 requests so punctually.
_PIN_THE_CLOCK = """
    CREATE TABLE pinned AS SELECT requal_now() AS at;
    CREATE OR REPLACE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql STABLE
        RETURN (SELECT at FROM pinned)"""
_TICK = "UPDATE pinned SET at = at + interval '2 ms'"
_TICKS = 50


async def test_reports_either_side_of_expiry_give_each_attempt_one_ending(server, admin, worker):
    other = await server.another()
    await create_many(admin, TASKS)
    held = await claim_many(worker, TASKS)
    async with server.connect() as connection:
        await connection.execute(_PIN_THE_CLOCK)
    await server.sql("UPDATE attempts SET lease_expires_at = requal_now() + interval '50 ms'")
    acknowledged, chance = set(), random.Random(1302)

    async def report(assignment):
        try:
            sender = worker.on(chance.choice([server, other]))
            await post_until_answered(
                sender, f"/v1/attempts/{assignment.attempt.id}/report", outcome="succeeded"
            )
        except LeaseLost:
            return
        acknowledged.add(assignment.task.id)

    async def sweep(replica):
        while not reported.is_set():
            await replica.sweep("attempts")
            await asyncio.sleep(0.002)

    reported = asyncio.Event()
    async with asyncio.TaskGroup() as group:
        group.create_task(sweep(server))
        group.create_task(sweep(other))
        for tick in range(_TICKS):
            await asyncio.gather(*map(report, held[tick::_TICKS]), server.sql(_TICK))
        reported.set()
    await server.sweep("attempts")

    assert 0 < len(acknowledged) < TASKS
    found = await server.sql(
        """SELECT t.id, t.state, a.ending, (SELECT count(*) FROM reports WHERE attempt_id = a.id)
           FROM tasks t JOIN attempts a ON a.task_id = t.id"""
    )
    assert Counter((id_ in acknowledged, *fate) for id_, *fate in found) == {
        (True, "review", "reported", 1): len(acknowledged),
        (False, "interrupted", "lost", 0): TASKS - len(acknowledged),
    }


async def test_a_report_that_began_in_time_is_not_undone_by_a_sweep_that_comes_before_its_commit(
    server, admin, worker
):
    other = await server.another()
    await admin.create("slow")
    assignment = await worker.claim("slow")
    async with server.connect() as connection, connection.transaction():
        await connection.execute("LOCK reports IN SHARE MODE")
        path = f"/v1/attempts/{assignment.attempt.id}/report"
        report = asyncio.create_task(post_until_answered(worker, path, outcome="succeeded"))
        await eventually(lambda: other.count("pg_locks WHERE NOT granted AND relation = 'reports'::regclass"))
        await other.lapse()
    try:
        await report
    except LeaseLost:  # it gave way, and was judged again after the lapse
        expected = "interrupted"
    else:
        expected = "review"
    await other.sweep("attempts")
    assert (await admin.get("/v1/tasks/slow")).state == expected
