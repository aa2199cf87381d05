"""An outage ends while a transaction that it cut off still holds an attempt's row."""

import asyncio

import pytest

from tests.faults.support import post_until_answered
from tests.harness.actors import refused
from tests.harness.server import eventually

_HOLD = "SELECT FROM attempts WHERE id = $1 FOR UPDATE"
_BLOCKED = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"


@pytest.fixture
async def held(admin, worker):
    await admin.create("locked")
    await admin.create("free")
    return await worker.claim("locked"), await worker.claim("free")


async def test_the_locked_attempt_still_gets_its_grace(server, worker, held):
    locked, free = held
    async with server.connect() as connection, connection.transaction():
        await connection.execute(_HOLD, locked.attempt.id)
        await server.outage(600)
        heartbeat = asyncio.create_task(worker.act(free, "heartbeat"))
        await eventually(lambda: heartbeat.done() or connection.fetchval(_BLOCKED))
    await heartbeat
    assert (await worker.act(locked, "heartbeat")).directive == "continue"


async def test_a_lock_that_is_never_released_does_not_keep_the_service_out(server, worker, held):
    locked, free = held
    async with server.connect() as connection, connection.transaction(), asyncio.timeout(60):
        await connection.execute(_HOLD, locked.attempt.id)
        await server.outage(600)
        assert (
            await post_until_answered(worker, f"/v1/attempts/{free.attempt.id}/heartbeat")
        ).directive == "continue"


async def test_a_creation_does_not_wait_long_for_a_locked_table(server, admin):
    async with server.connect() as connection, connection.transaction():
        await connection.execute("LOCK tasks")
        with refused("overloaded"):
            await admin.post("/v1/tasks", title="t")
