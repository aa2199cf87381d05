"""An open snapshot keeps dead rows from vacuum while 50,000 tasks run (a fault seen in River).

Speed is counted in the pages that Postgres reads, which unlike time do not depend on the machine's load.
"""

import asyncio

import asyncpg
import pytest

from tests.faults.support import claim_many, create_many, post_until_answered
from tests_heavy.faults.programs import Postgres
from tests_heavy.faults.replicas import replicas

TASKS = 50_000
BATCH = 1_000
_PROBES = 20
_PAGES = "SELECT sum(shared_blks_hit + shared_blks_read)::int FROM pg_stat_statements"


@pytest.fixture
def postgres():
    with Postgres.running("shared_preload_libraries=pg_stat_statements", "autovacuum=off") as postgres:
        postgres.sql("CREATE EXTENSION pg_stat_statements")
        yield postgres


async def run(admin, prefix, count):
    await create_many(admin, count, prefix, review="waived")
    items = [{"attempt_id": a.attempt.id, "outcome": "succeeded"} for a in await claim_many(admin, count)]
    assert {item.status for item in (await admin.post("/v1/batch/reports", items=items))["items"]} == {"ok"}


async def pages_per_task(admin, connection, prefix):
    """The least of several tries, since the watchdog reads pages too."""
    costs = []
    for number in range(_PROBES):
        before = await connection.fetchval(_PAGES)
        await run(admin, f"{prefix}{number}-", 1)
        costs.append(await connection.fetchval(_PAGES) - before)
    return min(costs)


@pytest.mark.timeout(600)
async def test_no_lease_expires_falsely_and_a_vacuum_brings_the_speed_back(postgres):
    async def keep(assignments):
        items = [{"attempt_id": assignment.attempt.id} for assignment in assignments]
        while True:
            answer = await post_until_answered(admin, "/v1/batch/heartbeats", items=items)
            assert {item.status for item in answer["items"]} == {"ok"}
            await asyncio.sleep(1)

    async with replicas(postgres.url, {}) as (replica,):
        admin = replica.admin
        meter, reader = await asyncpg.connect(postgres.url), await asyncpg.connect(postgres.url)
        await run(admin, "warm", BATCH)
        fresh = await pages_per_task(admin, meter, "fresh")

        await reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM tasks")
        await create_many(admin, 20, "held", queue="held", lease_seconds=10)
        async with asyncio.TaskGroup() as group:
            keeper = group.create_task(keep(await claim_many(admin, 20, queues=["held"])))
            for batch in range(TASKS // BATCH):
                await run(admin, f"b{batch}-", BATCH)
            bloated = await pages_per_task(admin, meter, "bloated")
            await reader.close()
            await meter.execute("VACUUM ANALYZE")
            recovered = await pages_per_task(admin, meter, "recovered")
            keeper.cancel()

        lost = await meter.fetchval("SELECT count(*) FROM attempts WHERE ending <> 'reported'")
        await meter.close()
    print(f"Pages per task: {fresh} fresh, {bloated} under the snapshot, {recovered} after the vacuum")
    assert lost == 0
    assert recovered < 2 * fresh < bloated
