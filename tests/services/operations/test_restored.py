"""After a restore, any operation that could have been sent may have been, in the commits that were lost."""

import pytest

from tests.harness.actors import refused
from tests.services.operations.support import Agent, approve, resolve
from tests.services.tasks.support import await_children, child, delegate, states


async def test_it_ends_attempts_doubts_what_was_sendable_and_pauses_until_an_admin_resumes(
    agent, start, pm, admin, approver, worker
):
    await agent.propose(key="waiting", arguments=1)
    await approve(approver, await agent.propose(key="approved", arguments=2))
    await agent.propose(key="denied", arguments=3)
    await approver.post(agent.path("deny"))
    await approve(approver, await agent.propose(key="done"))
    await agent.begin()
    await agent.record("succeeded")
    await (await start("ops")).propose(key="stopping")
    await pm.post("/v1/tasks/ops/stop")
    await pm.create("qa")
    await admin.within("other").create("far")
    await admin.within("other").claim("far")

    with refused("role_required"):
        await approver.post("/v1/restoration")
    declared = await admin.post("/v1/restoration", reason="Last night's backup.")
    assert (declared.attempts_ended, declared.operations_marked_unknown) == (3, 2)
    assert {operation.key: operation.state for operation in await pm.list("/v1/operations")} == {
        "waiting": "unknown",
        "approved": "unknown",
        "denied": "denied",
        "done": "succeeded",
        "stopping": "expired",
    }
    with refused("lease_lost"):
        await agent.begin()
    assert (await worker.pull(), await pm.blockers("qa")) == ([], ["dispatch_paused"])
    again = await admin.post("/v1/restoration")
    assert (again.attempts_ended, again.operations_marked_unknown) == (0, 0)

    await admin.post("/v1/restoration/resume")
    assert [assignment.task.id for assignment in await worker.pull(max_tasks=5)] == ["qa"]


async def test_no_operation_begins_between_the_pause_and_the_end_of_its_attempt(
    agent, admin, allowed, monkeypatch
):
    async def cut_short(*_):
        return 0

    await agent.propose()
    monkeypatch.setattr("requal.services.recovery.restorations._everywhere", cut_short)
    await admin.post("/v1/restoration")
    with refused("dispatch_paused"):
        await agent.begin()


async def test_neither_a_replay_nor_a_final_absence_covers_sends_that_may_have_been_erased(
    agent, admin, approver, worker, allowed, register, poll
):
    lookup = await register(rejects_late_requests=True, replay_window_seconds=86_400)
    lookup.reply = "absent_final"
    await agent.propose()
    await admin.post("/v1/restoration")
    await admin.post("/v1/restoration/resume")
    doubted = await poll()
    assert (doubted.state, doubted.replayable, len(lookup.asked)) == ("unknown", False, 1)
    with refused("operation_unknown"):
        await agent.record("not_applied", send=1)

    await resolve(approver, doubted, "not_applied")
    await admin.recover("dev")
    await agent.act("stopped")
    assert (await Agent(worker, await worker.claim("dev")).send("succeeded")).send == 2


async def test_what_was_received_may_have_been_disproved_and_sent_again(
    agent, admin, allowed, register, poll
):
    lookup = await register(rejects_late_requests=True)
    lookup.reply = "absent_final"
    received = await agent.send("received")
    await admin.post("/v1/restoration")
    assert (await poll()).state == "received"
    assert lookup.asked[0][1]["idempotency_key"] == received.idempotency_key


@pytest.mark.parametrize("word", ["its sender", "a lookup"])
async def test_a_send_that_the_restore_erased_is_settled_by(
    word, agent, admin, allowed, register, poll, server
):
    await agent.propose()
    erased = await agent.begin()
    await server.sql("UPDATE operations SET state = 'approved', sends = '[]'")  # as the backup had them
    await server.sql("UPDATE tasks SET unsettled = 0")
    await admin.post("/v1/restoration")

    if word == "its sender":
        await agent.record("succeeded")
    else:
        lookup = await register()
        lookup.reply = "applied"
        await poll()
        assert lookup.asked[0][1]["idempotency_key"] == erased.idempotency_key
    assert (await agent.read()).state == "succeeded"


async def test_a_tree_goes_on_under_its_budget_once_its_child_is_recovered(admin, worker):
    await admin.create("plan", budget={"cost_usd": 1}, delegation={})
    await delegate(worker, plan := await worker.claim("plan"), child("dev"))
    await await_children(worker, plan)
    await worker.act(dev := await worker.claim("dev"), "heartbeat", usage={"cost_usd": 0.5})
    await admin.post("/v1/restoration")
    assert await states(admin, "plan", "dev") == ["inbox", "interrupted"]

    with refused("lease_lost"):  # the money is spent all the same
        await worker.act(dev, "heartbeat", usage={"cost_usd": 1})
    await worker.act(dev, "stopped")
    await admin.recover("dev")
    await admin.post("/v1/restoration/resume")
    assert await admin.blockers("dev") == ["budget_spent"]

    await admin.put("/v1/tasks/plan/budget", cost_usd=2)
    await worker.run("dev")
    assert [assignment.task.id for assignment in await worker.pull()] == ["plan"]
