import asyncio

import pytest

from tests.harness.actors import refused
from tests.harness.clock import slow_clock
from tests.harness.server import eventually


async def verdict(actor, task="a"):
    return (await actor.get(f"/v1/tasks/{task}/liveness")).verdict


async def test_a_lapsed_lease_reads_lost_with_no_watchdog_and_stays_lost_until_the_task_moves_on(
    server, admin, worker
):
    await slow_clock(server)
    await admin.create("a")
    assert await verdict(admin) == "idle"
    assignment = await worker.claim("a")
    await server.advance(50)
    await worker.act(assignment, "heartbeat")
    await server.advance(50)
    assert await verdict(admin) == "progressing"

    await server.advance(11)
    status = await admin.status("a")
    assert (status.state, status.liveness.verdict, status.outcome) == ("active", "lost", "unknown")
    with refused("lease_lost"):
        await worker.act(assignment, "heartbeat")
    await server.sweep("attempts")
    status = await admin.status("a")
    assert (status.state, status.liveness.verdict, status.outcome) == ("interrupted", "lost", "unknown")
    assert await server.count("reports") == 0
    await admin.recover("a")
    assert await verdict(admin) == "idle"


async def test_only_a_changing_marker_holds_off_a_stall_and_nothing_holds_off_the_deadline(
    server, pm, worker
):
    await slow_clock(server)
    markers = {"none": lambda n: None, "same": lambda n: "working", "changing": lambda n: n}
    held = {}
    for task in markers:
        await pm.create(task, stall_seconds=100, deadline_seconds=300)
        held[task] = await worker.claim(task)
    for beat in range(5):
        await server.advance(50)
        for task, marker in markers.items():
            await worker.act(held[task], "heartbeat", progress=marker(beat))
        await server.sweep("attempts")
    assert [await verdict(pm, task) for task in markers] == ["stalled", "stalled", "progressing"]
    (incident,) = await pm.list("/v1/incidents")
    assert (incident.kind, incident.count) == ("stalled", 2)

    await worker.act(held["same"], "heartbeat", progress="moving again")
    assert await verdict(pm, "same") == "progressing"
    await server.lapse(51)
    status = await pm.status("changing")
    assert (status.state, status.liveness.ending, status.outcome) == ("interrupted", "deadline", "unknown")
    assert len(await pm.list("/v1/incidents", kind="deadline")) == 1


async def test_a_stall_interrupts_only_when_the_task_asks_for_that(server, pm, worker):
    await pm.create("a", stall_seconds=10, on_stall="interrupt")
    await pm.create("unclocked", stall_seconds=None)
    assignment, _ = await worker.pull(max_tasks=2)
    await server.lapse(11)
    assert ((await pm.get("/v1/tasks/a")).state, await verdict(pm)) == ("interrupted", "stalled")
    assert await verdict(pm, "unclocked") == "progressing"
    with refused("lease_lost"):
        await worker.report(assignment)


async def test_a_replaced_worker_can_do_nothing_and_its_successor_is_untouched(server, admin, worker):
    successor = await server.actor("successor", "worker")
    await admin.create("a")
    old = await worker.claim("a")
    await server.lapse()
    await admin.recover("a", assignee="successor")
    new = await successor.claim("a")
    before = await admin.get(f"/v1/attempts/{new.attempt.id}")

    for verb, body in {
        "heartbeat": {"checkpoint": "old"},
        "operations": {"key": "k", "target": "t", "action": "a"},
        "questions": {"text": "Go?"},
        "yield": {},
        "report": {"outcome": "failed"},
    }.items():
        with refused("lease_lost"):
            await worker.holding(old).act(old, verb, **body)
    assert await admin.get(f"/v1/attempts/{new.attempt.id}") == before
    assert (await admin.status("a")).outcome is None
    assert new.history.errors == [{"number": 1, "ending": "lost", "error": None}]


async def test_attempts_lost_with_one_node_are_one_incident_that_links_to_each(server, pm, worker):
    await pm.post("/v1/tasks/batch", tasks=[{"title": "t"}] * 201)
    lost = [held for _ in range(2) for held in await worker.pull(max_tasks=100, node="rack-1")]
    await worker.pull(node="rack-2")
    await server.lapse()
    small, large = sorted(await pm.list("/v1/incidents"), key=lambda incident: incident.count)
    assert (large.kind, large.severity, large.state, large.count, small.count) == (
        "lost",
        "critical",
        "detected",
        200,
        1,
    )
    linked = await pm.list(f"/v1/incidents/{large.id}/occurrences", limit=500)
    assert {occurrence.attempt_id for occurrence in linked} == {held.attempt.id for held in lost}


async def test_an_incident_gathers_until_it_is_closed_and_a_recurrence_is_then_a_new_one(pm, worker):
    async def fail(task):
        await pm.create(task)
        await worker.run(task, "failed", error=f"Traceback\nOSError: port {len(task)} of {task * 8} is shut")

    await fail("a")
    (incident,) = await pm.list("/v1/incidents")
    assert (await pm.post(f"/v1/incidents/{incident.id}/acknowledge")).acknowledged_by == "pm"
    await fail("bb")
    closed = await pm.post(f"/v1/incidents/{incident.id}/close", reason="Opened the port.")
    assert (closed.state, closed.count, closed.note) == ("closed", 2, "Opened the port.")
    await fail("ccc")
    (new,) = await pm.list("/v1/incidents", state="detected")
    assert (new.signature, new.tasks) == (incident.signature, ["ccc"])


@pytest.mark.parametrize("first_to_look", ["sweep", "heartbeat", "read"])
async def test_the_services_own_outage_gives_live_leases_one_more_length(server, pm, worker, first_to_look):
    await slow_clock(server)
    await pm.create("dead", lease_seconds=5)
    await pm.create("live", stall_seconds=100)
    await pm.create("silent")
    _, live, _ = await worker.pull(max_tasks=3)
    await server.advance(10)
    await server.outage(3_600)

    await {
        "sweep": lambda: server.sweep("attempts"),
        "heartbeat": lambda: worker.act(live, "heartbeat"),
        "read": lambda: pm.status("live"),
    }[first_to_look]()
    await server.sweep("attempts")
    assert [await verdict(pm, task) for task in ("dead", "live", "silent")] == [
        "lost",
        "progressing",
        "progressing",
    ]

    await server.advance(40)
    await worker.act(live, "heartbeat", progress=1)
    await server.lapse(21)
    assert [await verdict(pm, task) for task in ("live", "silent")] == ["progressing", "lost"]


async def test_the_watchdog_sweeps_by_itself_and_health_tells_when_it_does_not(server, pm, worker):
    async def watchdog():
        return (await server.http.get("/health")).json()["checks"]["watchdog"]

    await pm.create("secret-task")
    await worker.claim("secret-task")
    await server.advance(61)
    health = await server.http.get("/health")
    assert (health.status_code, (await watchdog())["status"]) == (200, "warn")
    assert "secret-task" not in health.text

    await server.another(watchdog=True)
    await eventually(lambda: pm.list("/v1/incidents"))
    await eventually(lambda: server.count("service WHERE watchdog_at IS NOT NULL"))
    assert (await watchdog())["status"] == "pass"


async def test_sweeps_on_two_replicas_end_each_attempt_once(server, pm, worker):
    other = await server.another()
    await pm.post("/v1/tasks/batch", tasks=[{"title": "t"}] * 100)
    await worker.pull(max_tasks=100)
    await server.advance(61)
    await asyncio.gather(*(replica.sweep("attempts") for replica in (server, other, server, other)))
    (incident,) = await pm.list("/v1/incidents")
    assert incident.count == await server.count("events WHERE body LIKE '%attempt.ended%'") == 100


async def test_one_row_that_keeps_failing_does_not_hold_up_the_sweep(server, pm, worker):
    for task in "abcd":
        await pm.create(task)
    await worker.pull(max_tasks=4)
    await server.sql("ALTER TABLE tasks ADD CONSTRAINT poison CHECK (id <> 'b' OR state = 'active')")
    with pytest.raises(Exception, match="1 rows failed"):
        await server.lapse()
    assert [task.id for task in await pm.list("/v1/tasks", state="active")] == ["b"]
