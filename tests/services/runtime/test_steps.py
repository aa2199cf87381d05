"""What the busiest work costs in round trips to Postgres and in rows written."""

import asyncio

import pytest

from requal.services.runtime import waiters
from tests.harness.server import eventually
from tests.services.runtime.support import counted


async def test_a_batch_takes_no_more_round_trips_than_one_task(pm, worker):
    for count in (1, 50):
        with counted() as create:
            await pm.post("/v1/tasks/batch", tasks=[{"title": "t", "review": "waived"}] * count)
        with counted() as claim:
            held = await worker.pull(max_tasks=count)
        with counted() as report:
            items = [{"attempt_id": one.attempt.id, "outcome": "succeeded"} for one in held]
            await worker.post("/v1/batch/reports", items=items)
        assert create == {"trips": 5, "rows": 2 * count + 1}
        assert claim == {"trips": 7, "rows": 4 * count + 1}
        assert report == {"trips": 6, "rows": 4 * count + 1}


@pytest.mark.parametrize("others", [0, 20])
async def test_from_submit_to_start(server, pm, worker, others):
    poll = asyncio.create_task(worker.pull(wait_seconds=30))
    await server.parked()
    rest = asyncio.gather(*(worker.pull(wait_seconds=30) for _ in range(others)))
    await server.parked(1 + others)
    with counted() as start:
        await pm.post("/v1/tasks", title="t", input={"n": 1})
        (held,) = await poll
        await server.parked(others)
    server.replica.drain()
    assert await rest == [[]] * others
    assert held.task.input == {"n": 1}
    assert start == {"trips": 6, "rows": 7}


async def test_one_hop_of_a_chain(server, pm, worker):
    await pm.create("a", review="waived")
    await pm.create("b", prerequisites=[{"task": "a"}])
    first = await worker.claim("a")
    with counted() as claim:
        poll = asyncio.create_task(worker.pull(wait_seconds=30))
        await server.parked()
    with counted() as hop:
        await worker.report(first, output=[1])
        (second,) = await poll
    assert second.upstream[0].output == [1]
    assert (claim, hop) == ({"trips": 5, "rows": 0}, {"trips": 8, "rows": 10})


async def test_a_claim_that_follows_a_hand_over_parks_with_no_look(server, pm, worker, monkeypatch):
    monkeypatch.setattr(waiters, "_EMPTY_SECONDS", 60)
    await eventually(lambda: server.replica.core.signals.listening)
    for trips in (5, 1):
        with counted() as claim:
            poll = asyncio.create_task(worker.pull(wait_seconds=30))
            await server.parked()
        await pm.post("/v1/tasks", title="t")
        assert (len(await poll), claim.trips) == (1, trips)
    await pm.create("between")
    assert [one.task.id for one in await worker.pull(wait_seconds=30)] == ["between"]


async def test_the_metrics_have_both_counts(pm):
    lines = (await pm.send("GET", "/metrics")).text.splitlines()
    for name in ("round_trips", "row_writes"):
        (line,) = (
            one for one in lines if one.startswith(f'requal_database_{name}_total{{cause="requests"}}')
        )
        assert float(line.split()[1]) > 0
