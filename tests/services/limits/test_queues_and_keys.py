import asyncio
from datetime import datetime, timedelta

import pytest

from tests.harness.actors import refused
from tests.services.delivery.support import receiving
from tests.services.limits.support import create_many, open_incidents, pulled
from tests.services.runtime.support import peer_of

REPO = {"key": "repo:acme/web", "limit": 1}


@pytest.fixture(params=["queue_at_capacity", "queue_at_rate", "key_at_limit"])
async def one_at_a_time(request, pm):
    """Tasks a, b and c, of which the blocker that this returns lets one run."""
    limit = {
        "queue_at_capacity": {"capacity": 1},
        "queue_at_rate": {"rate": {"max": 1, "per_seconds": 3_600}},
    }
    await pm.put("/v1/queues/default", **limit.get(request.param, {}))
    for task in "abc":
        await pm.create(task, lease_seconds=86_400, concurrency=None if request.param in limit else REPO)
    return request.param


async def test_a_limit_holds_for_pulls_and_named_claims_and_delays_nothing_else(
    server, pm, worker, one_at_a_time
):
    await pm.create("other", queue="other", priority=-1)
    assert await pulled(worker, queues=["default", "other"]) == ["a", "other"]
    assert (await pulled(worker), await pm.blockers("b")) == ([], [one_at_a_time])
    with refused("not_dispatchable"):
        await worker.claim("c")
    await server.advance(400)
    await server.sweep("unclaimed")
    assert await open_incidents(pm) == []


async def test_a_limit_holds_for_pushes(server, admin, worker, one_at_a_time):
    async with receiving() as receiver:
        await receiver.push_worker(admin, max_tasks=10)
        await server.sweep("push", "push")
    assert await server.count("attempts") == 1


@pytest.mark.parametrize("one_at_a_time", ["queue_at_capacity", "key_at_limit"], indirect=True)
async def test_a_waiting_claim_on_another_replica_is_woken_when_room_comes(server, worker, one_at_a_time):
    (held,), other = await worker.pull(), await peer_of(server)
    waiting = asyncio.create_task(pulled(worker.on(other), wait_seconds=30))
    await other.parked()
    await worker.report(held)
    assert await waiting == ["b"]


async def test_a_rate_is_a_sliding_window_and_wakes_a_waiting_claim(server, pm, worker):
    await pm.put("/v1/queues/default", rate={"max": 3, "per_seconds": 30})
    await create_many(pm, 10)
    assert len(await pulled(worker, max_tasks=1)) == 1
    await server.advance(20)
    assert len(await pulled(worker)) == 2
    await server.advance(9.7)
    assert len(await pulled(worker, wait_seconds=10)) == 1
    await server.advance(85)
    await server.sweep("housekeeping")
    assert await server.count("dispatches") == 1


async def test_a_queues_limits_are_replaced_whole_and_raising_one_wakes_a_claim(server, pm, worker):
    await pm.put("/v1/queues/default", capacity=0, budget={"tokens": 5})
    assert [(queue.name, queue.capacity) for queue in await pm.list("/v1/queues")] == [("default", 0)]
    await pm.create("a")
    waiting = asyncio.create_task(pulled(worker, wait_seconds=30))
    await server.parked()
    assert (await pm.put("/v1/queues/default", capacity=1)).budget is None
    assert await waiting == ["a"]


async def test_a_long_line_for_one_key_is_not_in_a_claims_way(server, pm, worker):
    await create_many(pm, 1_500, concurrency=REPO, priority=1)
    await pm.create("other")
    assert await server.count("tasks WHERE NOT awaits_key") == 2
    assert len(await pulled(worker, max_tasks=1)) == 1
    assert await pulled(worker, max_tasks=1) == ["other"]


async def test_a_task_that_cannot_run_holds_up_no_other_of_its_key(server, pm, worker):
    later = datetime.fromisoformat((await pm.create("unserved", queue="idle", concurrency=REPO)).created_at)
    gone = await server.actor("gone", "coordinator")
    await gone.create("unbacked", concurrency=REPO)
    await server.admin.delete("/v1/principals/gone/access")
    await pm.create("assigned", assignee="pm", concurrency=REPO)
    await pm.create("unmet", prerequisites=[{"task": "unserved"}], concurrency=REPO)
    await pm.create("early", not_before=(later + timedelta(hours=1)).isoformat(), concurrency=REPO)
    await pm.create("ready", concurrency=REPO)
    assert await pulled(worker) == ["ready"]
    assert await pulled(worker, queues=["idle"]) == []


async def test_the_line_moves_on_when_its_head_is_stopped_or_leaves_and_keeps_to_priority(pm, worker):
    for task in ("stopped", "leaves", "low"):
        await pm.create(task, concurrency=REPO)
    await pm.post("/v1/tasks/stopped/stop")
    await pm.call("PATCH", "/v1/tasks/leaves", json={"concurrency": None}, headers={"If-Match": "1"})
    leaves, low = await worker.pull(max_tasks=5)
    await pm.create("usual", concurrency=REPO)
    await pm.create("urgent", concurrency=REPO, priority=1)
    await worker.report(low)
    assert (leaves.task.id, await pulled(worker)) == ("leaves", ["urgent"])


async def test_a_laxer_newcomer_breaks_no_running_tasks_limit(pm, worker):
    await pm.create("strict", concurrency=REPO)
    held = await worker.claim("strict")
    await create_many(pm, 4, concurrency={**REPO, "limit": 3})
    assert await pulled(worker) == []
    await worker.report(held)
    assert len(await pulled(worker)) == 3


async def test_a_retry_takes_its_turn_once_its_backoff_has_passed(server, pm, worker):
    await pm.create("dev", concurrency=REPO, max_attempts=2, backoff_seconds=30)
    await worker.run("dev", "failed")
    await server.advance(31)
    await server.sweep("parked")
    assert await pulled(worker) == ["dev"]


async def test_a_line_that_has_lost_its_wake_is_found_by_the_watchdog(server, pm, worker):
    for key in "ab":
        await create_many(pm, 2, concurrency={"key": key})
    await server.sql("UPDATE tasks SET awaits_key = true")
    await server.sweep("keys")
    assert len(await pulled(worker)) == 2


async def test_a_task_waits_for_its_time_even_through_a_recovery(server, admin, pm, worker):
    ((at,),) = await server.sql("SELECT requal_now() + interval '1 h'")
    await pm.create("later", not_before=at.isoformat())
    grant = await admin.post("/v1/grants", reason="Move it.", tasks=["later"])
    await admin.post("/v1/tasks/later/recover", grant_id=grant.id, expected_attempt=0)
    assert await server.count("tasks WHERE parked_until IS NULL") == 0
    await server.advance(3_500)
    await server.sweep()
    assert (await pm.blockers("later"), await open_incidents(pm)) == (["not_before"], [])
    waiting = asyncio.create_task(pulled(worker, wait_seconds=30))
    await server.parked()
    await server.advance(100)
    await server.sweep("parked")
    assert await waiting == ["later"]


@pytest.mark.parametrize("at", ["2030-01-01T09:00:00", "9999-12-31T23:59:59-23:00", 60, "soon"])
async def test_a_time_with_no_zone_or_out_of_range_is_refused(pm, at):
    with refused("invalid_request"):
        await pm.create("later", not_before=at)
