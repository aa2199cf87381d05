import pytest

from tests.harness.actors import refused
from tests.services.tasks.support import await_children, child, delegate, open_incidents, states


@pytest.fixture
async def plan(admin, worker):
    await admin.create("plan", review="waived", delegation={})
    return await worker.claim("plan")


async def incidents(server):
    await server.sweep("blocked")
    return await open_incidents(server)


async def test_children_behind_a_stopped_sibling_have_an_incident_until_they_end(server, pm, worker, plan):
    await delegate(worker, plan, child("dev"), child("qa", "dev"))
    assert await incidents(server) == []
    await pm.post("/v1/tasks/dev/stop")
    await delegate(worker, plan, child("docs", "dev"))
    await await_children(worker, plan)

    for task in ("qa", "docs"):
        (incident,) = await incidents(server)
        assert (incident.kind, incident.tasks, incident.count) == ("blocked", ["qa", "docs"], 2)
        assert "wait for 'dev', which was stopped" in incident.title
        await pm.post(f"/v1/tasks/{task}/stop")
    assert await incidents(server) == []
    assert (await worker.claim("plan")).attempt.number == 2


@pytest.mark.parametrize("ending", ["reports", "is stopped"])
async def test_a_judge_that_ends_with_no_verdict_leaves_an_incident(server, admin, worker, plan, ending):
    judges = [child(name, "dev", judges="dev") for name in ("qa", "audit")]
    await delegate(worker, plan, child("dev", review="required"), *judges)
    await await_children(worker, plan)
    report = await worker.run("dev")
    await worker.run("qa")
    assert await incidents(server) == []  # the other judge may yet give one

    await (worker.run("audit") if ending == "reports" else admin.post("/v1/tasks/audit/stop"))
    (incident,) = await incidents(server)
    assert (incident.kind, incident.tasks) == ("blocked", ["dev"]) and "requal review dev" in incident.title
    if ending == "is stopped":
        await admin.post(f"/v1/incidents/{incident.id}/close")
        await server.sweep("blocked")
        assert [one.state for one in await admin.list("/v1/incidents")] == ["closed"]
        return
    await admin.review(report)
    assert (await incidents(server), await states(admin, "dev")) == ([], ["done"])
    assert (await worker.claim("plan")).attempt.number == 2


async def test_an_edit_of_a_delegation_mends_its_incident_only_by_resuming_the_work(server, admin, worker):
    async def edit(**delegation):
        headers = {"If-Match": (await admin.send("GET", "/v1/tasks/plan")).headers["ETag"]}
        body = {"delegation": {"max_depth": 2, **delegation}}
        await admin.call("PATCH", "/v1/tasks/plan", json=body, headers=headers)
        return [incident.kind for incident in await open_incidents(server)], await states(admin, "lead")

    await admin.create("plan", delegation={"max_tasks": 1, "max_depth": 2})
    await delegate(worker, plan := await worker.claim("plan"), child("lead"))
    await await_children(worker, plan)
    lead = await worker.claim("lead")
    with refused("limit_reached"):
        await delegate(worker, lead, child("dev"))
    await worker.report(lead, "failed")

    assert await edit(max_tasks=1, queues=["default", "qa"]) == (["delegation_limit"], ["failed"])
    assert await edit(max_tasks=2) == ([], ["inbox"])
    assert await admin.blockers("plan") == ["awaiting_children"]
    await delegate(worker, await worker.claim("lead"), child("dev"))
