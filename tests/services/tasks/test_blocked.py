import pytest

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
