import asyncio

import pytest

from tests.harness.actors import refused
from tests.harness.clock import slow_clock

ALL_KINDS = ["lost", "stalled", "deadline", "failure"]


@pytest.fixture
def standing(pm, approver):
    async def approved(**terms):
        terms = {"scope": {"queues": ["default"]}, "ttl_seconds": 86_400, "backoff_seconds": 0, **terms}
        pending = await pm.post("/v1/grants", reason="Overnight.", **terms)
        return await approver.post(f"/v1/grants/{pending.id}/approve")

    return approved


async def state_of(actor, task):
    return (await actor.get(f"/v1/tasks/{task}")).state


async def why_it_waits(actor, task):
    return (await actor.status(task)).blockers[0].detail


@pytest.mark.parametrize(
    ("terms", "says"),
    [
        ({}, "either tasks or a scope"),
        ({"tasks": ["a"], "scope": {"queues": ["q"]}}, "either tasks or a scope"),
        ({"scope": {}}, "at least one queue"),
        ({"tasks": ["a"], "automatic": ["lost"]}, "automatic needs a scope"),
        ({"scope": {"queues": ["q"]}, "automatic": ["lost"], "actions": ["reopen"]}, "redispatch"),
        ({"scope": {"queues": ["q"]}, "automatic": ["unknown_operation"]}, "'deadline' or 'failure'"),
    ],
)
async def test_terms_that_make_no_sense_are_refused(pm, terms, says):
    with refused("invalid_request") as caught:
        await pm.post("/v1/grants", reason="r", **terms)
    assert says in caught.value.problem.detail


async def test_a_standing_grant_covers_later_tasks_of_its_scope_up_to_its_uses_for_each(standing, pm, worker):
    grant = await standing(max_uses_per_task=2)
    await pm.create("inside")
    await pm.create("outside", queue="other")
    await worker.run("outside", "failed")
    for _ in range(2):
        await worker.run("inside", "failed")
        assert "pm can spend it" in await why_it_waits(pm, "inside")
        plan = await pm.post("/v1/recoveries", grant_id=grant.id)
        assert [step.task_id for step in plan.steps] == ["inside"]
    await worker.run("inside", "failed")
    plan = await pm.post("/v1/recoveries", grant_id=grant.id, tasks=["inside", "outside"])
    assert [skip.code for skip in plan.skipped] == ["grant_scope", "grant_scope"]
    assert "max_uses_per_task of 2" in await why_it_waits(pm, "inside")


async def test_lost_work_is_recovered_with_backoff_and_the_release_names_the_grant(
    server, standing, pm, worker
):
    await slow_clock(server)
    grant = await standing(automatic=["lost"], backoff_seconds=100)
    await pm.create("a")
    await worker.claim("a")
    for wait in (100, 200):
        await server.lapse()
        await server.advance(wait - 10)
        assert await pm.blockers("a") == ["backoff"]
        await server.advance(10)
        (assignment,) = await worker.pull()
        assert assignment.release.authority == {"kind": "grant", "id": grant.id}
    assert [incident.severity for incident in await pm.list("/v1/incidents")] == ["warning"]
    await worker.report(assignment, "failed")
    assert await state_of(pm, "a") == "failed"


async def test_a_failure_that_is_recovered_meets_no_prerequisite(standing, pm, worker):
    await standing(automatic=["failure"])
    await pm.create("a")
    await pm.create("b", prerequisites=[{"task": "a", "condition": "reported"}])
    await worker.run("a", "failed")
    assert [assignment.task.id for assignment in await worker.pull(max_tasks=2)] == ["a"]


async def test_a_stalled_attempt_is_ended_and_the_next_waits_until_its_work_has(server, standing, pm, worker):
    await standing(automatic=["stalled"])
    await pm.create("a", stall_seconds=10)
    await worker.claim("a")
    await server.lapse(11)
    assert (await worker.pull(), await pm.blockers("a")) == ([], ["attempt_ending"])
    await worker.wind_down("a")
    assert (await worker.pull())[0].attempt.number == 2


async def test_it_waits_for_an_unknown_operation_to_be_settled(server, standing, admin, pm, approver, worker):
    grant = await standing(automatic=ALL_KINDS)
    await admin.post("/v1/policies", target="bank", action="*", decision="allow")
    await pm.create("a")
    running = await worker.claim("a")
    operation = await worker.act(running, "operations", key="k", target="bank", action="pay", arguments={})
    await worker.post(f"/v1/operations/{operation.id}/begin", attempt_id=running.attempt.id)
    await server.lapse()
    await server.sweep()
    assert (await state_of(pm, "a"), (await pm.get(f"/v1/grants/{grant.id}")).uses) == ("interrupted", 0)
    assert "once its operations are settled" in await why_it_waits(pm, "a")
    await approver.post(f"/v1/operations/{operation.id}/resolve", outcome="succeeded", reason="I looked.")
    assert (await worker.pull())[0].release.authority.id == grant.id


async def test_it_passes_no_stop_no_outside_run_and_no_final_rejection(
    server, standing, pm, worker, reviewer
):
    grant = await standing(automatic=ALL_KINDS, scope={"queues": ["default"], "schedules": ["nightly"]})
    await pm.create("stopped")
    await worker.claim("stopped")
    await pm.post("/v1/tasks/stopped/stop")
    await pm.create("rejected", max_rework=0)
    await reviewer.review(await worker.run("rejected"), "reject", comment="No.")
    declare = {"cron": "0 0 * * *", "delivery": {"mode": "not_required"}}
    run = (await worker.post("/v1/schedules/nightly/runs", declare=declare)).assignment.task.id
    await server.lapse(3_600)
    states = [await state_of(pm, task) for task in ("stopped", "rejected", run)]
    assert states == ["stopping", "failed", "interrupted"]
    assert (await pm.get(f"/v1/grants/{grant.id}")).uses == 0


async def test_it_is_not_spent_unapproved_expired_after_a_restore_or_for_a_former_coordinator(
    server, standing, admin, pm, worker
):
    for task in "abcd":
        await admin.create(task, lease_seconds=1_000)
    await pm.post("/v1/grants", reason="r", scope={"queues": ["default"]}, automatic=ALL_KINDS)
    await worker.run("a", "failed")
    await standing(automatic=ALL_KINDS, ttl_seconds=10)
    assert "approved only after" in await why_it_waits(pm, "a")
    await server.advance(11)
    await worker.run("b", "failed")
    await standing(automatic=ALL_KINDS)
    await admin.put("/v1/principals/pm/access", roles=["observer"])
    await worker.run("c", "failed")
    await admin.put("/v1/principals/pm/access", roles=["coordinator"])
    await worker.claim("d")
    await admin.post("/v1/restoration")
    assert [await state_of(pm, task) for task in "abcd"] == ["failed", "failed", "failed", "interrupted"]


async def test_it_suspends_itself_when_recoveries_keep_failing_until_an_approver_resumes_it(
    server, standing, pm, approver, worker
):
    grant = await standing(automatic=["failure"], suspend_after=2, max_uses_per_task=9)
    await pm.create("mended")
    await pm.create("broken")
    for outcome in ("failed", "failed", "succeeded"):  # a success starts the count again
        await worker.run("mended", outcome)
    for _ in range(3):
        await worker.run("broken", "failed")
    assert "suspended itself" in await why_it_waits(pm, "broken")
    await server.sweep("incidents")
    (alarm,) = [i for i in await pm.list("/v1/incidents", mended=False) if i.severity == "critical"]
    assert f"requal grants resume {grant.id}" in alarm.title

    resumed = await approver.post(f"/v1/grants/{grant.id}/resume")
    assert (resumed.suspended_at, resumed.uses, await state_of(pm, "broken")) == (None, 5, "inbox")
    await server.sweep("incidents")
    assert (await pm.get(f"/v1/incidents/{alarm.id}")).mended_at
    with refused("illegal_move"):
        await approver.post(f"/v1/grants/{grant.id}/resume")


async def test_revoking_it_interrupts_what_it_recovered(standing, pm, approver, worker):
    grant = await standing(automatic=["failure"])
    await pm.create("a")
    await worker.run("a", "failed")
    await approver.post(f"/v1/grants/{grant.id}/revoke")
    assert (await state_of(pm, "a"), await worker.pull()) == ("interrupted", [])


async def test_two_replicas_never_overspend_it(server, standing, pm, worker):
    grant = await standing(automatic=["failure"], max_uses=5)
    await pm.post("/v1/tasks/batch", tasks=[{"title": "t"} for _ in range(12)])
    workers = [worker, worker.on(await server.another())]
    running = await worker.pull(max_tasks=12)
    await asyncio.gather(*(workers[n % 2].report(one, "failed") for n, one in enumerate(running)))
    assert await server.count("tasks WHERE state = 'inbox'") == 5
    assert (await pm.get(f"/v1/grants/{grant.id}")).state == "exhausted"


async def test_it_is_pruned_only_after_the_tasks_that_it_recovered(server, standing, pm, worker):
    pruning = await server.another(retention_days=1)
    await standing(automatic=["failure"])
    await pm.create("a")
    await worker.run("a", "failed")
    await worker.run("a")
    for left in (1, 0):
        await server.advance(3 * 86_400)
        await pruning.sweep("grants", "incidents")
        await server.advance(3 * 86_400)
        await pruning.sweep("retention")
        assert (await server.count("grants"), await server.count("tasks")) == (left, left)
        if left:
            await pm.post("/v1/tasks/a/stop")
