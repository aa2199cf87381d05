"""After each of these the harness verifies the pruned ledger, as after any test."""

import json

from requal.audit.verify import verify
from requal.contract import limits
from tests.harness.server import eventually
from tests.services.ledger.support import finish, prune


async def kept(actor):
    return {task.id for task in await actor.list("/v1/tasks", limit=500)}


async def test_an_old_finished_graph_goes_whole_and_a_recent_one_stays(server, admin, pm, worker):
    await finish(pm, worker, "a", input="large")
    await finish(pm, worker, "b", "a", outcome="failed")
    await admin.recover("b")
    await worker.run("b")
    for incident in await pm.list("/v1/incidents"):
        await pm.post(f"/v1/incidents/{incident.id}/close")
    await prune(server, after_days=29)
    assert await kept(pm) == {"a", "b"}

    await finish(pm, worker, "recent")
    await prune(server, after_days=2)
    assert await kept(pm) == {"recent"}
    assert [await server.count(table) for table in ("payloads", "grants", "incidents", "reports")] == [
        0,
        0,
        0,
        1,
    ]
    assert {event.subject for event in await pm.list("/v1/events")} == {"workspace/default", "task/recent"}
    assert (
        await server.count("event_batches b WHERE NOT EXISTS (SELECT FROM events WHERE batch_id = b.id)") == 0
    )
    assert (await pm.create("a")).attempt == 0


async def test_only_a_watchdog_that_is_given_a_retention_prunes(server, pm, worker):
    await finish(pm, worker, "old")
    await server.advance(31 * limits.DAY)
    await server.sweep()
    assert await kept(pm) == {"old"}

    await server.another(watchdog=True, retention_days=30)
    await eventually(lambda: server.count("events WHERE body::json ->> 'kind' = 'ledger.pruned'"))
    assert await kept(pm) == set()


async def test_what_a_kept_release_quotes_is_kept(server, admin, pm, worker):
    for upstream in ("bound", "edited-away"):
        await finish(pm, worker, upstream)
    await pm.create("kept", prerequisites=[{"task": "bound"}, {"task": "edited-away"}])
    await worker.claim("kept")
    await admin.recover("kept")
    await worker.wind_down("kept")
    await worker.act(await worker.claim("kept"), "yield")
    await admin.call(
        "PATCH", "/v1/tasks/kept", json={"prerequisites": [{"task": "bound"}]}, headers={"If-Match": "1"}
    )
    await prune(server)
    assert (await kept(pm), await server.count("grants")) == ({"bound", "edited-away", "kept"}, 1)

    await pm.post("/v1/tasks/kept/stop")
    await prune(server)
    assert (await kept(pm), await server.count("grants")) == (set(), 0)


async def test_all_that_is_unsettled_is_kept(server, admin, pm, worker):
    await admin.post("/v1/policies", decision="allow")
    await finish(pm, worker, "open-incident", outcome="failed")
    await finish(pm, worker, "pending-grant")
    await pm.post("/v1/grants", reason="r", tasks=["pending-grant"], actions=["reopen"])
    await finish(pm, worker, "undelivered", delivery={"mode": "worker"})
    for task in ("waiting", "forced", "unknown-operation", "dismissed"):
        await pm.create(task)
    await worker.claim("forced")
    await admin.post("/v1/tasks/forced/stop", force=True, reason="Gone.")
    held = await worker.claim("unknown-operation")
    operation = await worker.act(held, "operations", key="k", target="t", action="a")
    await worker.post(f"/v1/operations/{operation.id}/begin", attempt_id=held.attempt.id)
    await worker.report(held)
    for task in ("unknown-operation", "dismissed"):
        await pm.post(f"/v1/tasks/{task}/stop")

    before = await kept(pm)
    await prune(server)
    assert before - await kept(pm) == {"dismissed"}


async def test_more_than_one_batch_is_pruned(server, pm, monkeypatch):
    monkeypatch.setattr("requal.services.ledger.retention._BATCH", 3)
    tasks = (await pm.post("/v1/tasks/batch", tasks=[{"title": "t"}] * 10)).tasks
    await pm.post("/v1/batch/stops", items=[{"task_id": task.id} for task in tasks])
    await prune(server)
    assert [e.data.tasks for e in await pm.list("/v1/events") if e.kind == "ledger.pruned"] == [3, 3, 3, 1]


async def test_a_schedules_chain_is_cut_at_its_start_and_still_shows_a_removed_event(server, admin):
    terms = {"kind": "expect", "every_seconds": 10 * limits.DAY, "delivery": {"mode": "not_required"}}
    await admin.put("/v1/schedules/nightly", **terms)
    for _ in range(9):
        await server.advance(10 * limits.DAY)
        await server.sweep("schedules")
        await prune(server, after_days=0)
    assert await server.count("slots") <= 4

    lines = [json.loads(line) for line in (await admin.send("GET", "/v1/export")).text.splitlines()]
    first = next(line for line in lines if line.get("subject") == "schedule/nightly")
    assert first["seq"] > 1 and verify(map(json.dumps, lines)).faults == []
    first["actor"] = "mallory"
    assert [(fault.code, fault.seq) for fault in verify(map(json.dumps, lines)).faults] == [
        ("event_changed", first["seq"])
    ]
    lines.remove(first)
    assert [(fault.code, fault.seq) for fault in verify(map(json.dumps, lines)).faults] == [
        ("event_missing", first["seq"])
    ]
