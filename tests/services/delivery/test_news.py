"""An open incident swallows no news: it mends, recurs as new, and alerts again when it gets worse."""

import pytest

from tests.services.operations.support import Agent, resolve
from tests.services.schedules.support import go_to, start


@pytest.fixture
async def heard(server, admin, receiver):
    await receiver.channel(admin, topics=["incidents"], remind_seconds=None)

    async def heard():
        await server.sweep("outbox")
        return [kind.removeprefix("incident.") for kind in receiver.types()]

    return heard


async def acknowledge_the_one(pm):
    (incident,) = await pm.list("/v1/incidents", mended=False)
    return await pm.post(f"/v1/incidents/{incident.id}/acknowledge")


async def lose(server, pm, worker, task, **spec):
    await pm.create(task, **spec)
    await worker.claim(task, node="n1")
    await server.lapse()


@pytest.mark.parametrize("swept", [True, False])
async def test_misses_after_a_good_run_alert_as_new(server, pm, worker, heard, swept):
    async def run_at(time):
        await go_to(server, f"01-01T{time}")
        await worker.report((await start(worker)).assignment)

    await run_at("12:00")
    await go_to(server, "01-01T13:30")
    await server.sweep("schedules", "incidents")
    first = await acknowledge_the_one(pm)
    assert await heard() == ["detected"]

    await run_at("14:00")
    if swept:
        await server.sweep("incidents")
        assert await heard() == ["detected", "mended"]
    await go_to(server, "01-01T17:30")
    await server.sweep("schedules", "incidents")

    assert sorted(await heard()) == ["detected", "detected", "mended"]
    new, old = await pm.list("/v1/incidents")
    assert (new.count, new.state, new.mended_at) == (3, "detected", None)
    assert (old.id, old.count, old.state) == (first.id, 1, "acknowledged") and old.mended_at
    assert (await pm.post(f"/v1/incidents/{old.id}/close")).state == "closed"


async def test_a_rise_in_severity_alerts_again_and_wants_a_new_acknowledgement(server, pm, worker, heard):
    await lose(server, pm, worker, "retried", max_attempts=2)
    assert (await acknowledge_the_one(pm)).severity == "warning"
    await lose(server, pm, worker, "stuck")
    await lose(server, pm, worker, "stuck-too")

    assert sorted(await heard()) == ["detected", "escalated"]
    (incident,) = await pm.list("/v1/incidents")
    assert (incident.severity, incident.state, incident.count) == ("critical", "detected", 3)


async def test_one_more_task_after_a_quiet_hour_alerts_again(server, pm, worker, heard):
    await lose(server, pm, worker, "monday")
    await acknowledge_the_one(pm)
    await server.advance(3_600)
    await lose(server, pm, worker, "tuesday")
    assert sorted(await heard()) == ["detected", "escalated"]


async def test_it_mends_only_when_every_task_is_well_again(server, admin, pm, worker, heard):
    for task in "ab":
        await lose(server, pm, worker, task)
    for task, expected in ("a", ["detected"]), ("b", ["detected", "mended"]):
        await admin.recover(task)
        await worker.run(task)
        await server.sweep("incidents")
        assert await heard() == expected
    assert await pm.list("/v1/incidents", mended=False) == []


async def stall(server, admin, pm, worker):
    await pm.create("dev", stall_seconds=5)
    assignment = await worker.claim("dev")
    await server.lapse(6)
    return worker.act(assignment, "heartbeat", progress=1)


async def unknown_operation(server, admin, pm, worker):
    await admin.post("/v1/policies", decision="allow")
    await pm.create("dev")
    operation = await Agent(worker, await worker.claim("dev")).send("unknown")
    await server.sweep("unknown_operations")
    return resolve(admin, operation, "succeeded")


async def overdue_stop(server, admin, pm, worker):
    await pm.create("dev")
    assignment = await worker.claim("dev")
    await pm.post("/v1/tasks/dev/stop")
    await worker.act(assignment, "stopped", failed=True)
    return worker.act(assignment, "stopped")


async def unclaimed(server, admin, pm, worker):
    await pm.create("dev")
    await server.advance(301)
    await server.sweep("unclaimed")
    return worker.claim("dev")


async def stale_result(server, admin, pm, worker):
    await pm.create("dev")
    await pm.create("qa", prerequisites=[{"task": "dev"}])
    for task in "dev", "qa":
        await worker.run(task)
    await admin.recover("dev")
    return pm.post("/v1/tasks/qa/stop")


async def undelivered_result(server, admin, pm, worker):
    await pm.create("dev", delivery={"mode": "worker"})
    assignment = await worker.claim("dev")
    await worker.report(assignment)
    await worker.act(assignment, "receipt", outcome="failed")
    return worker.act(assignment, "receipt", outcome="delivered")


async def failing_schedule(server, admin, pm, worker):
    await worker.report((await start(worker)).assignment, "failed")
    return worker.report((await start(worker)).assignment)


@pytest.mark.parametrize(
    "trouble",
    [stall, unknown_operation, overdue_stop, unclaimed, stale_result, undelivered_result, failing_schedule],
)
async def test_each_kind_mends_when_its_cause_passes_and_no_sooner(server, admin, pm, worker, trouble):
    async def mended():
        await server.sweep("incidents")
        return [incident.mended_at is not None for incident in await pm.list("/v1/incidents")]

    repair = await trouble(server, admin, pm, worker)
    assert await mended() == [False]
    await repair
    assert await mended() == [True]


async def test_undelivered_alerts_mend_when_the_channel_works(server, admin, pm, worker, receiver):
    await receiver.channel(admin, max_tries=1)
    receiver.answers["ops"] = 400
    await lose(server, pm, worker, "dev")
    await server.sweep("outbox", "outbox", "incidents")
    assert await pm.list("/v1/incidents", mended=True) == []

    receiver.answers["ops"] = 200
    await admin.post("/v1/channels/ops/test")
    await server.sweep("outbox", "incidents")
    assert [incident.kind for incident in await pm.list("/v1/incidents", mended=True)] == [
        "undelivered_alert"
    ]


async def test_workers_with_no_node_that_die_together_are_one_incident(server, pm):
    for number in range(20):
        await pm.create(f"t{number}")
        await (await server.actor(f"w{number}", "worker")).claim(f"t{number}")
    await server.lapse()
    (incident,) = await pm.list("/v1/incidents")
    assert (incident.count, incident.title) == (20, "Work was lost with worker w0 (and others)")


async def test_a_lost_run_is_its_schedules_incident_and_not_its_nodes(server, pm, worker):
    declared = {"cron": "@yearly", "delivery": {"mode": "not_required"}}
    await worker.post("/v1/schedules/backup/runs", node="n1", declare=declared)
    await lose(server, pm, worker, "dev")
    titles = {incident.title for incident in await pm.list("/v1/incidents")}
    assert titles == {"Work was lost with node n1", "Work was lost with schedule backup"}
