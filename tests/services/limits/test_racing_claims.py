"""No limit is passed on two replicas, and each would be without its lock."""

import asyncio

import pytest

from requal.services.limits import headroom
from requal.store.database.session import Session
from tests.harness.locks import waiting_for
from tests.harness.server import eventually
from tests.services.limits.support import create_many
from tests.services.runtime.support import peer_of


@pytest.fixture(params=["capacity", "rate", "key"])
async def limit(request):
    return request.param


async def fill(pm, limit, most, count):
    """Returns the queue for each replica's claims. A key spans queues."""
    if limit == "key":
        for queue in "ab":
            await create_many(pm, count // 2, queue=queue, concurrency={"key": "k", "limit": most})
        return "ab"
    await pm.put("/v1/queues/a", **{limit: {"max": most, "per_seconds": 3_600} if limit == "rate" else most})
    await create_many(pm, count, queue="a")
    return "aa"


@pytest.mark.parametrize(("locks", "dispatched"), [(True, 1), (False, 2)])
async def test_two_claims_that_count_at_the_same_moment(
    server, pm, worker, limit, monkeypatch, locks, dispatched
):
    queues, replicas = await fill(pm, limit, most=1, count=2), [server, await server.another()]
    measure, counted = headroom.measure, []

    async def other_has_counted_or_waits():
        return len(counted) > 1 or await waiting_for(server, "advisory")

    async def measure_together(*arguments, **options):
        counted.append(room := await measure(*arguments, **options))
        await eventually(other_has_counted_or_waits)
        return room

    monkeypatch.setattr(headroom, "measure", measure_together)
    if not locks:
        monkeypatch.setattr(Session, "lock_names", lambda *_: asyncio.sleep(0))
    await asyncio.gather(*(worker.on(r).pull(queues=[q]) for r, q in zip(replicas, queues, strict=True)))
    assert await server.count("attempts") == dispatched


async def test_sixteen_racing_workers_drain_the_work_within_the_limit(server, pm, worker, limit):
    queues, replicas = await fill(pm, limit, most=3, count=30), [server, await peer_of(server)]
    done, running, peaks = asyncio.Queue(), set(), []

    async def work(claimer, queue):
        while True:
            for held in await claimer.pull(queues=[queue], max_tasks=2, wait_seconds=60):
                running.add(held.task.id)
                peaks.append(max(len(running), await server.count("tasks WHERE state = 'active'")))
                running.remove(held.task.id)
                done.put_nowait(await claimer.report(held))

    async with asyncio.TaskGroup() as group:
        workers = [group.create_task(work(worker.on(replicas[n % 2]), queues[n // 8])) for n in range(16)]
        async with asyncio.timeout(50):  # shorter than a poll, so that a lost wake-up fails it
            for _ in range(expected := 3 if limit == "rate" else 30):
                await done.get()
        for replica in replicas:
            await replica.parked(8)
        for one in workers:
            one.cancel()
    assert (await server.count("attempts"), max(peaks) <= 3) == (expected, True)
