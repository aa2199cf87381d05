"""A decision binds to what the person saw, and whoever comes second is told who was first."""

import pytest

from tests.harness.actors import refused
from tests.services.operations.support import Agent, approve, resolve


@pytest.fixture
async def ben(server):
    return await server.actor("ben", "approver", "coordinator", "reviewer")


@pytest.fixture
async def agent(pm, worker):
    await pm.create("dev")
    return Agent(worker, await worker.claim("dev"))


async def fail(pm, worker, task):
    await pm.create(task)
    await worker.run(task, "failed", error="No such directory.")
    (incident,) = await pm.list("/v1/incidents")
    return incident


async def test_a_resolution_of_one_send_does_not_settle_the_next(admin, agent, approver, ben):
    await admin.post("/v1/policies", decision="allow")
    seen = await agent.send("unknown")
    await resolve(approver, seen, "not_applied", send=1)
    await agent.send("unknown")

    with refused("changed_since_read") as caught:
        await resolve(ben, seen, "not_applied", send=1)
    assert "latest send is 2, not 1" in caught.value.problem.detail
    assert "approver last resolved it" in caught.value.problem.detail
    with refused("operation_unknown"):
        await agent.begin()


async def test_a_resolution_does_not_overrule_evidence_that_came_since(admin, agent, approver):
    await admin.post("/v1/policies", decision="allow")
    seen = await agent.send("unknown")
    await agent.look_up("in_progress")
    with refused("changed_since_read"):
        await resolve(approver, seen, "not_applied", send=1, state="unknown")


async def test_an_approval_of_the_first_send_does_not_cover_a_second(server, agent, approver, ben):
    seen = await agent.propose()
    await approve(approver, seen, send=0, ttl_seconds=10)
    await agent.begin()
    await agent.record("not_applied")
    await server.advance(11)
    assert (await agent.propose()).approval == "awaiting_approval"

    with refused("changed_since_read"):
        await approve(ben, seen, send=0)
    with refused("changed_since_read"):
        await ben.post(agent.path("deny"), send=0)
    assert (await approve(ben, seen, send=1)).approval == "approved"


async def test_only_who_saw_an_approval_takes_it_back(agent, approver, ben):
    await approve(approver, await agent.propose())
    with refused("changed_since_read") as caught:
        await ben.post(agent.path("deny"), send=0)
    assert "approved by approver" in caught.value.problem.detail
    assert (await ben.post(agent.path("deny"), send=0, approval="approved")).state == "denied"


@pytest.mark.parametrize("verb", ["acknowledge", "close"])
async def test_an_incident_that_has_recurred_is_read_again(pm, worker, verb):
    await fail(pm, worker, "a")
    incident = await fail(pm, worker, "b")
    with refused("changed_since_read"):
        await pm.post(f"/v1/incidents/{incident.id}/{verb}", count=1)
    assert (await pm.post(f"/v1/incidents/{incident.id}/{verb}", count=2)).state != "detected"


@pytest.mark.parametrize("verb", ["acknowledge", "close", "revoke"])
async def test_a_second_note_is_refused_with_who_was_first(pm, worker, approver, ben, verb):
    incident = await fail(pm, worker, "a")
    grant = await pm.post("/v1/grants", tasks=["a"], reason="Again.")
    path = f"/v1/grants/{grant.id}/revoke" if verb == "revoke" else f"/v1/incidents/{incident.id}/{verb}"
    first = await approver.post(path, reason="Mine.")

    with refused("already_decided") as caught:
        await ben.post(path, reason="No, mine.")
    assert "by approver at" in caught.value.problem.detail
    assert await approver.post(path, reason="Mine.") == await ben.post(path) == first


async def test_the_second_to_decide_hears_who_was_first(agent, pm, approver, ben):
    grant = await pm.post("/v1/grants", tasks=["dev"], reason="Again.")
    question, operation = await agent.act("questions", text="Now?"), await agent.propose()
    report = await agent.act("report", outcome="succeeded")
    for path, body, code in [
        (f"/v1/grants/{grant.id}/approve", {}, "already_decided"),
        (f"/v1/questions/{question.id}/answer", {"answer": "Yes."}, "already_decided"),
        (f"/v1/operations/{operation.id}/approve", {"digest": operation.digest}, "already_decided"),
    ]:
        await ben.post(path, **body)
        with refused(code) as caught:
            await approver.post(path, **body)
        assert "ben" in caught.value.problem.detail

    await ben.review(report, "reject")
    with refused("report_superseded") as caught:
        await ben.review(report)
    assert "already rejected by ben" in caught.value.problem.detail


@pytest.mark.parametrize("path", ["/v1/queues/default", "/v1/schedules/sync"])
async def test_a_resumption_ends_only_the_pause_that_was_read(pm, ben, path):
    await pm.put("/v1/schedules/sync", cron="@daily", delivery={"mode": "not_required"})
    seen = await pm.post(f"{path}/pause")
    await ben.post(f"{path}/resume")
    later = await ben.post(f"{path}/pause", reason="An outage.")

    with refused("changed_since_read"):
        await pm.post(f"{path}/resume", paused_at=seen.paused.at)
    assert (await pm.post(f"{path}/resume", paused_at=later.paused.at)).paused is None


async def test_a_second_stop_or_pause_succeeds_and_its_note_is_kept(pm, ben):
    await pm.create("dev")
    for path, first in ("/v1/tasks/dev/stop", "stop"), ("/v1/queues/default/pause", "paused"):
        answer = await pm.post(path, reason="Mine.")
        assert (await ben.post(path, reason="And mine."))[first] == answer[first]
    noted = [event for event in await pm.list("/v1/events") if event.kind.endswith(".noted")]
    assert [(event.actor, event.payload.reason) for event in noted] == [("ben", "And mine.")] * 2


async def test_a_delivery_that_was_given_up_is_not_sent_from_an_old_page(server, admin, pm, worker, ben):
    await admin.put("/v1/channels/ops", url=f"{server.url}/nowhere", topics=[])
    await pm.create("dev", delivery={"mode": "worker"})
    assignment = await worker.claim("dev")
    await worker.report(assignment)
    seen = await worker.act(assignment, "receipt", outcome="failed")
    await ben.post(f"/v1/deliveries/{seen.id}/suppress", reason="Told in person.", state="failed")
    with refused("changed_since_read"):
        await pm.post(f"/v1/deliveries/{seen.id}/redeliver", channel="ops", state="failed")


async def test_old_advice_does_not_end_a_newer_attempt(admin, pm, worker):
    await fail(pm, worker, "a")
    await admin.recover("a", expected_attempt=1)
    await worker.claim("a")
    plan = await admin.post("/v1/recoveries", tasks=["a"], reason="It failed.", expected_attempt=1)
    assert (plan.applied, plan.skipped[0].code) == (False, "attempt_mismatch")
