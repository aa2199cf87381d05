"""The LISTEN connection is closed, or goes silent (a fault seen in BullMQ)."""

import asyncio

import pytest

from requal.services.runtime import signals
from tests.faults.support import is_well
from tests.faults.wire import Wire
from tests.harness.server import eventually, serving

_LISTENERS = "pg_stat_activity WHERE application_name = 'requal-listen' AND datname = current_database()"


@pytest.fixture(params=["closed", "silent"])
async def cut_off(request, server, monkeypatch):
    """Starts a replica, and yields it with the function that breaks its LISTEN connection."""
    monkeypatch.setattr(signals, "_PING_SECONDS", 0.2)
    await eventually(lambda: is_well(server, "wake_up"))
    ((first,),) = await server.sql(f"SELECT pid FROM {_LISTENERS}")

    async def cut():
        if request.param == "silent":
            wire.silence("requal-listen")
        else:
            await server.sql(f"SELECT pg_terminate_backend(pid) FROM {_LISTENERS} AND pid <> $1", first)

    async with Wire(server.dsn).running() as wire:
        yield lambda **settings: serving(wire.dsn(), server.admin.token, **settings), cut


async def handed_over(admin, worker, replica, task):
    claim = asyncio.create_task(worker.on(replica).pull(wait_seconds=30))
    await replica.parked()
    await admin.create(task)
    return [assignment.task.id for assignment in await claim] == [task]


async def test_without_its_listen_connection_a_replica_dispatches_by_polling(
    cut_off, admin, worker, monkeypatch
):
    start, cut = cut_off
    monkeypatch.setattr(signals, "_RECONNECT_SECONDS", 600)
    async with start(poll_seconds=0.2) as replica:
        await eventually(lambda: is_well(replica, "wake_up"))
        await cut()
        assert await handed_over(admin, worker, replica, "polled")


async def test_health_shows_the_loss_and_fast_wake_up_comes_back_by_itself(
    cut_off, admin, worker, monkeypatch
):
    start, cut = cut_off
    relay, seen = signals.Signals._relay_until_broken, asyncio.Event()

    async def relay_once_the_loss_is_seen(*arguments):
        await seen.wait()
        await relay(*arguments)

    async with start(poll_seconds=60) as replica:
        await eventually(lambda: is_well(replica, "wake_up"))
        monkeypatch.setattr(signals.Signals, "_relay_until_broken", relay_once_the_loss_is_seen)
        await cut()
        await eventually(lambda: not replica.replica.core.signals.listening)
        assert not await is_well(replica, "wake_up")
        seen.set()
        await eventually(lambda: is_well(replica, "wake_up"))
        assert await handed_over(admin, worker, replica, "woken")
