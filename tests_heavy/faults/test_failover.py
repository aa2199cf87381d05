"""The primary dies or freezes under load, for longer than a lease, and its synchronous standby takes over."""

import asyncio

import pytest

from tests.faults.support import is_well
from tests.harness.server import eventually
from tests.server import support
from tests_heavy.faults.load import Load
from tests_heavy.faults.programs import Postgres
from tests_heavy.faults.replicas import inspected, replicas

LEASE_SECONDS = 8


@pytest.fixture
def standby(postgres):
    with Postgres.running(standby_of=postgres) as standby:
        postgres.sql("ALTER SYSTEM SET synchronous_standby_names = '*'")
        postgres.sql("SELECT pg_reload_conf()")
        support.eventually(lambda: postgres.sql("SELECT sync_state = 'sync' FROM pg_stat_replication"))
        yield standby


def url_of(*hosts):
    return f"postgresql://postgres@{','.join(host.address for host in hosts)}/postgres"


@pytest.mark.parametrize("fault", [Postgres.crash, Postgres.freeze])
async def test_a_failover_loses_nothing_acknowledged_and_expires_no_lease(postgres, standby, fault):
    url = url_of(postgres, standby)
    async with replicas(url, {}, {"REQUAL_DATABASE_URL": url_of(standby, postgres)}) as both:
        async with Load(both, LEASE_SECONDS).running() as load:
            await load.completes(100)
            await asyncio.to_thread(fault, postgres)
            await asyncio.sleep(LEASE_SECONDS + 1)  # the outage itself
            assert await asyncio.to_thread(standby.sql, "SELECT pg_promote()")
            await load.completes(100)
        for replica in both:
            await eventually(lambda replica=replica: is_well(replica, "wake_up"))
        async with inspected(standby.url) as server:
            await load.check(server)
    async with replicas(url, {}) as (newcomer,):
        assert await is_well(newcomer, "database")


async def test_nothing_is_acknowledged_that_the_standby_does_not_have(postgres, standby):
    async with replicas(url_of(postgres, standby), {}) as (replica,):
        await replica.admin.create("before")
        standby.freeze()
        request = {"json": {"id": "alone", "title": "Alone"}, "headers": {"Idempotency-Key": "once"}}
        first = asyncio.create_task(replica.admin.send("POST", "/v1/tasks", **request))
        waiting = "SELECT count(*) > 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"  # the beat too
        await eventually(lambda: asyncio.to_thread(postgres.sql, waiting))
        assert (await first).status_code == 503
        assert (await replica.admin.send("POST", "/v1/tasks", **request)).status_code == 503
        assert await asyncio.to_thread(postgres.sql, "SELECT count(*) FROM tasks") == 1

        standby.thaw()
        await eventually(lambda: asyncio.to_thread(postgres.sql, "SELECT count(*) = 2 FROM tasks"))
        assert (await replica.admin.send("POST", "/v1/tasks", **request)).status_code == 201
