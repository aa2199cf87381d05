"""A task goes to a parked claim in the transaction that made it ready, with no check left out."""

import asyncio

import pytest

from requal.contract import limits
from requal.services.dispatch import claims, gate
from requal.services.runtime import waiters
from tests.harness.actors import refused
from tests.harness.locks import inserts_paused, waiting_for
from tests.harness.server import eventually


async def park(server, actor, count=1, **claim):
    already = server.replica.core.signals.sleeping
    polls = [asyncio.create_task(actor.pull(wait_seconds=30, **claim)) for _ in range(count)]
    await server.parked(already + count)
    return polls


async def test_the_best_tasks_go_to_the_claims_that_may_have_them(server, pm, worker):
    other = await server.actor("other", "worker")
    (first,), (second,) = await park(server, worker, max_tasks=2), await park(server, other)
    specs = [{"id": "low"}, {"id": "mid", "priority": 1}, {"id": "high", "priority": 2}]
    specs.append({"id": "theirs", "priority": 3, "assignee": "other"})
    await pm.post("/v1/tasks/batch", tasks=[{"title": "t", **spec} for spec in specs])
    assert [[one.task.id for one in await poll] for poll in (first, second)] == [["high", "mid"], ["theirs"]]
    assert (await pm.get("/v1/tasks/low")).state == "inbox"


async def test_a_repeat_of_the_claim_gets_the_same_assignment(server, pm, worker):
    request = {"json": {"wait_seconds": 30}, "headers": {"Idempotency-Key": "k"}}
    poll = asyncio.create_task(worker.call("POST", "/v1/claims", **request))
    await server.parked()
    await pm.create("a")
    assert await poll == await worker.call("POST", "/v1/claims", **request)


async def test_a_fault_in_the_gate_does_not_fail_the_create(server, pm, worker, monkeypatch):
    (poll,) = await park(server, worker)
    monkeypatch.setattr(gate, "write_release", lambda *_: monkeypatch.undo() or 1 / 0)
    await pm.create("a")
    assert [one.attempt.number for one in await poll] == [1]


async def test_a_claim_whose_time_runs_out_meanwhile_still_gets_its_task(server, pm, worker, monkeypatch):
    timeout_at, timeouts = asyncio.timeout_at, []
    monkeypatch.setattr(asyncio, "timeout_at", lambda at: timeouts.append(timeout_at(at)) or timeouts[-1])
    (poll,) = await park(server, worker)
    (its_time,) = timeouts
    async with inserts_paused(server, "attempts"):
        creating = asyncio.create_task(pm.create("a"))
        await eventually(lambda: waiting_for(server, "advisory"))
        its_time.reschedule(0)
        await eventually(its_time.expired)
    await creating
    assert [one.task.id for one in await poll] == ["a"]


@pytest.mark.parametrize("output", ["small", "x" * 200])
async def test_a_join_binds_the_old_report_and_the_new(server, pm, worker, monkeypatch, output):
    monkeypatch.setattr(limits, "ASSIGNMENT_BYTES", 100)
    for task in "ab":
        await pm.create(task, review="waived")
    await pm.create("join", prerequisites=[{"task": "a"}, {"task": "b"}])
    await worker.run("a", output=1)
    last = await worker.claim("b")
    (poll,) = await park(server, worker)
    await worker.report(last, output=output)
    (join,) = await poll
    assert [one.output for one in join.upstream] == [1, output if len(output) < 100 else None]


async def test_a_task_whose_creator_has_lost_access_is_not_handed_over(server, admin, pm, worker):
    await pm.create("a", review="waived")
    await pm.create("b", prerequisites=[{"task": "a"}])
    first = await worker.claim("a")
    (poll,) = await park(server, worker)
    await admin.put("/v1/principals/pm/access", roles=["reviewer"])
    await worker.report(first)
    server.replica.drain()
    assert await poll == []


async def test_one_signal_wakes_few_claims_and_a_burst_reaches_all(server, pm, worker, monkeypatch):
    await pm.put("/v1/queues/default", capacity=100)  # so that nothing is handed over
    polls = await park(server, worker, count=30)
    pull, looks = claims._pull, []
    monkeypatch.setattr(claims, "_pull", lambda work, items: looks.extend(items) or pull(work, items))
    await pm.create("one")
    await eventually(lambda: any(poll.done() for poll in polls))
    await server.parked(29)
    assert len(looks) == 9
    await pm.post("/v1/tasks/batch", tasks=[{"title": "t"}] * 29)
    assert [len(found) for found in await asyncio.gather(*polls)] == [1] * 30


async def test_a_claim_that_parked_with_no_look_is_still_checked(server, admin, pm, worker, monkeypatch):
    monkeypatch.setattr(waiters, "_EMPTY_SECONDS", 60)
    await eventually(lambda: server.replica.core.signals.listening)
    (first,) = await park(server, worker)
    await pm.create("a")
    await first
    (second,) = await park(server, worker)
    (token,) = (await admin.get("/v1/principals/worker")).tokens
    await admin.post(f"/v1/tokens/{token.id}/revoke")
    await pm.create("b")
    with refused("unauthenticated"):
        await second
    assert (await pm.get("/v1/tasks/b")).state == "inbox"
