"""Two replicas share five sessions through PgBouncer in transaction mode (a fault seen in LangGraph)."""

import asyncio

import asyncpg
import pytest

from tests.faults.support import health, is_well
from tests.harness.server import eventually
from tests_heavy.faults.load import Load
from tests_heavy.faults.programs import pgbouncer
from tests_heavy.faults.replicas import inspected, replicas

SESSIONS = 5


@pytest.fixture
def pooled(postgres):
    with pgbouncer(postgres, SESSIONS) as url:
        yield url


@pytest.mark.parametrize("listens", [False, True], ids=["polling", "with a listen URL"])
async def test_two_replicas_migrate_and_work_through_the_pooler(postgres, pooled, listens):
    # With a poll this slow, only a notification can hand a task from one replica to the other in time.
    variables = {"REQUAL_LISTEN_URL": postgres.url, "REQUAL_POLL_SECONDS": "60"} if listens else {}
    async with replicas(pooled, {}, {}, **variables) as (one, other):
        async with Load([one, other], lease_seconds=10).running() as load:
            await load.completes(200)
        async with inspected(pooled) as server:
            await load.check(server)

        for replica in (one, other):
            assert await health(replica, "wake_up") == ("pass" if listens else "warn")
            await eventually(lambda replica=replica: is_well(replica, "watchdog"))
        claim = asyncio.create_task(one.admin.pull(queues=["late"], node="waiting", wait_seconds=30))
        await eventually(lambda: _has_seen(other, "waiting"))
        await other.admin.create("late", queue="late")
        assert [assignment.task.id for assignment in await claim] == ["late"]


async def test_a_listen_url_that_names_the_pooler_by_mistake_costs_no_durability(pooled):
    async with replicas(pooled, {"REQUAL_LISTEN_URL": pooled}) as (replica,):
        await eventually(lambda: is_well(replica, "wake_up"))
        async with Load([replica], lease_seconds=10).running() as load:
            await load.completes(20)
        connection = await asyncpg.connect(pooled, statement_cache_size=0)
        settings = {await connection.fetchval("SHOW synchronous_commit") for _ in range(20 * SESSIONS)}
        await connection.close()
    assert settings == {"on"}


async def _has_seen(replica, node):
    return any(worker.node == node for worker in await replica.admin.list("/v1/workers"))
