"""Work that Requal has ended may still be running: nothing overlaps it, and nothing calls it idle."""

import asyncio

import pytest

from tests.harness.actors import refused
from tests.harness.clock import slow_clock


async def end_by(how, server, admin, pm, worker):
    clocks = {"stalled": {"stall_seconds": 8, "on_stall": "interrupt"}, "deadline": {"deadline_seconds": 8}}
    await pm.create("dev", max_attempts=2, backoff_seconds=0, **clocks.get(how, {}))
    first = await worker.claim("dev")
    await (admin.recover("dev") if how == "recovered" else server.lapse(9))
    return first


@pytest.mark.parametrize("how", ["stalled", "deadline", "recovered"])
async def test_the_next_attempt_waits_for_the_word_of_the_last(server, admin, pm, worker, how):
    first = await end_by(how, server, admin, pm, worker)
    with refused("lease_lost") as caught:
        await worker.act(first, "heartbeat")
    assert caught.value.problem.ending == how
    assert await pm.blockers("dev") == ["attempt_ending"]
    assert "has not said that its work has ended" in (await pm.status("dev")).liveness.detail
    with refused("not_dispatchable"):
        await worker.claim("dev")

    waiting = asyncio.create_task(worker.pull(wait_seconds=30))
    await server.parked()
    await worker.holding(first).act(first, "stopped")
    assert [assignment.attempt.number for assignment in await waiting] == [2]


async def test_a_worker_that_says_nothing_gets_its_lease_and_a_minute(server, admin, pm, worker):
    await slow_clock(server)
    await end_by("recovered", server, admin, pm, worker)
    await server.advance(110)
    assert await worker.pull() == []
    await server.advance(11)
    assert len(await worker.pull()) == 1


async def test_a_long_lease_does_not_hold_a_recovery_back_for_a_day(server, admin, pm, worker):
    await pm.create("dev", lease_seconds=86_400)
    await worker.claim("dev")
    await admin.recover("dev")
    await server.advance(11 * 60 + 1)
    assert len(await worker.pull()) == 1


async def test_a_lapsed_lease_holds_nothing_back(server, pm, worker):
    await pm.create("dev", max_attempts=2, backoff_seconds=0)
    await worker.claim("dev")
    await server.lapse()
    assert len(await worker.pull()) == 1


async def test_a_word_that_comes_before_the_sweep_counts(server, pm, worker):
    await pm.create("dev", max_attempts=2, backoff_seconds=0, deadline_seconds=8)
    first = await worker.claim("dev")
    await server.advance(9)
    await worker.act(first, "stopped")
    assert len(await worker.pull()) == 1


@pytest.mark.parametrize("by", ["approver", "worker"])
async def test_a_forced_stop_needs_attention_until_somebody_has_checked(pm, worker, approver, by):
    await pm.create("dev")
    assignment = await worker.claim("dev")
    with refused("illegal_move"):
        await approver.post("/v1/tasks/dev/stop/check", reason="Too soon.")
    await approver.post("/v1/tasks/dev/stop", force=True, reason="Its host is gone.")
    status = await pm.status("dev")
    assert (status.liveness.verdict, status.attention_reasons) == ("lost", ["stop_unconfirmed"])

    if by == "worker":
        await worker.act(assignment, "stopped")
    else:
        await approver.post("/v1/tasks/dev/stop/check", reason="The host is switched off.")
    status = await pm.status("dev")
    assert (status.liveness.verdict, status.attention) == ("idle", False)
    assert (status.stop.confirmed, status.stop.checked_by, status.stop.unconfirmed_attempts) == (
        False,
        by,
        [],
    )


async def test_a_task_that_waits_for_a_stopped_one_needs_attention(pm):
    await pm.create("dev")
    await pm.create("qa", prerequisites=[{"task": "dev"}])
    await pm.post("/v1/tasks/dev/stop")
    status = await pm.status("qa")
    assert status.attention_reasons == ["prerequisite_stopped"]
    assert "will never report" in status.blockers[0].detail
    assert [task.id for task in await pm.list("/v1/tasks", attention=True)] == ["qa"]


async def test_a_hold_that_waits_for_an_attempt_that_is_not_coming_needs_attention(
    admin, pm, worker, approver
):
    await pm.create("dev")
    await pm.create("qa")
    await worker.run("dev", "failed")
    holds = [{"task": "qa", "until": [{"task": "dev"}]}]
    late = await pm.post("/v1/grants", tasks=["dev"], reason="Again.", holds=holds)
    await admin.recover("dev")
    report = await worker.run("dev")
    await approver.post(f"/v1/grants/{late.id}/approve")
    await admin.review(report)

    assert (await pm.status("qa")).attention_reasons == ["hold_unmet"]
    assert [task.id for task in await pm.list("/v1/tasks", attention=True)] == ["qa"]
