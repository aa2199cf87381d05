"""Situations for the console to show. The browser tests and the screenshots use them too."""

from datetime import datetime

from tests.harness.actors import Json


async def unknown_operation(worker, approver, assignment, error="No reply within 30 s.", **proposal):
    """Approved, sent, and never answered."""
    proposal = {"key": "refund", "target": "payments", "action": "refund", **proposal}
    operation = await worker.act(assignment, "operations", **proposal)
    path, attempt = f"/v1/operations/{operation.id}", assignment.attempt.id
    await approver.post(f"{path}/approve", digest=operation.digest)
    await worker.post(f"{path}/begin", attempt_id=attempt)
    await worker.post(f"{path}/result", attempt_id=attempt, send=1, outcome="unknown", error=error)
    return await worker.post(f"{path}/lookups", attempt_id=attempt, send=1, finding="not_found")


async def lost_with_their_node(server, pm, worker, *task_ids):
    for id_ in task_ids:
        await pm.create(id_)
        await worker.claim(id_, node="build-7")
    await server.lapse()
    (incident,) = await pm.list("/v1/incidents", kind="lost")
    return incident


async def hourly_runs(server, worker, **fates_by_schedule):
    """A slot an hour. Each fate is a letter: delivered, undelivered, failed, running, skipped or missed."""
    for name in fates_by_schedule:
        terms = {"title": f"Run {name}", "queue": name, "lease_seconds": 7300, "deadline_seconds": 9000}
        await server.admin.put(
            f"/v1/schedules/{name}",
            every_seconds=3600,
            grace_seconds=600,
            delivery={"mode": "worker"},
            task=terms,
        )
    for fates in zip(*fates_by_schedule.values(), strict=True):
        due = datetime.fromisoformat((await worker.list("/v1/schedules"))[0].next_slot_at)
        ((now,),) = await server.sql("SELECT requal_now()")
        await server.advance((due - now).total_seconds() + (700 if "m" in fates else 1))
        await server.sweep("schedules")
        for name, fate in zip(fates_by_schedule, fates, strict=True):
            for run in await worker.pull(queues=[name]):
                if fate != "r":
                    await worker.report(run, "failed" if fate == "f" else "succeeded")
                    receipt = (
                        {"outcome": "failed", "error": "Mailbox full."}
                        if fate == "u"
                        else {"outcome": "delivered"}
                    )
                    await worker.act(run, "receipt", **receipt)


async def everything_written_as(text, server):
    """`text` in each field that a user or an agent fills in. Returns the pages that show them."""
    admin, pm = server.admin, await server.actor("lead", "coordinator")
    agent = await server.actor("agent", "worker")
    value, place = {text: [text]}, {"node": text, "session_id": text}
    for id_ in ("asks", "reports", "rejected", "fails", "stops", "forced"):
        await pm.create(id_, title=text, input=value, continuity_key=f"{id_} {text}", lease_seconds=600)
    await pm.create("waits", title=text, prerequisites=[{"task": "asks"}])

    asks = await agent.claim("asks", **place)
    await agent.act(asks, "heartbeat", progress=text, checkpoint=value)
    await agent.act(asks, "questions", text=text, options=[text])
    effect = {"target": text, "action": text, "arguments": value}
    proposed = await agent.act(asks, "operations", key=text, **effect)
    unknown = await unknown_operation(agent, admin, asks, text, key="unknown", **effect)
    resolved = await unknown_operation(agent, admin, asks, text, key="resolved", target=text)
    await admin.post(f"/v1/operations/{resolved.id}/resolve", outcome="succeeded", reason=text, result=value)

    report = await agent.run("reports", summary=text, output=value)
    await admin.review(await agent.run("rejected", summary=text), "reject", comment=text)
    await agent.run("fails", "failed", error=text)
    for id_, outcome in (("delivered", "delivered"), ("undelivered", "failed")):
        await pm.create(id_, title=text, delivery={"mode": "worker"})
        await agent.report(sender := await agent.claim(id_))
        await agent.act(sender, "receipt", outcome=outcome, reference=text, error=text)
    await pm.create("suppressed", title=text, delivery={"mode": "suppressed", "reason": text})
    stops, _ = await agent.claim("stops", **place), await agent.claim("forced")
    await pm.post("/v1/tasks/stops/stop", reason=text)
    await agent.act(stops, "stopped", failed=True, error=text)
    await admin.post("/v1/tasks/forced/stop", reason=text, force=True)

    pending, denied = [await pm.post("/v1/grants", tasks=["fails"], reason=text) for _ in range(2)]
    await admin.post(f"/v1/grants/{denied.id}/deny", reason=text)
    await pm.post("/v1/queues/default/pause", reason=text)
    await server.sweep()
    incidents = await pm.list("/v1/incidents")
    for incident in incidents:
        await pm.post(f"/v1/incidents/{incident.id}/acknowledge", reason=text)
    return [
        *("/console", "/console/inbox", "/console/incidents", "/console/tasks", "/console/tasks/waits/graph"),
        *(f"/console/tasks/{task.id}" for task in await pm.list("/v1/tasks")),
        *(f"/console/incidents/{incident.id}" for incident in incidents),
        *(f"/console/operations/{operation.id}" for operation in (proposed, unknown, resolved)),
        *(f"/console/grants/{grant.id}" for grant in (pending, denied)),
        f"/console/reports/{report.id}",
        "/console/recover?task_id=fails",
    ]


_RELEASE = [
    ("spec", "Write the 2.4 release plan", []),
    ("api", "Add refunds to the billing API", ["spec"]),
    ("web", "Show refunds in the dashboard", ["spec"]),
    ("docs", "Document refunds", ["spec"]),
    ("migrate", "Migrate the staging database", ["api"]),
    ("e2e", "Run the end-to-end suite", ["api", "web"]),
    ("qa", "Verify release 2.4", ["migrate", "e2e", "docs"]),
    ("ship", "Ship release 2.4", ["qa"]),
]


async def a_bad_morning(server):
    """A release in which a node has died and an upstream task has been reopened, amid other work."""
    admin, pm = server.admin, await server.actor("pm-agent", "coordinator")
    dev, ops = await server.actor("dev-agent", "worker"), await server.actor("ops-agent", "worker")
    for id_, title, upstreams in _RELEASE:
        await pm.create(id_, title=title, queue="release", prerequisites=[{"task": u} for u in upstreams])
    for id_ in ("spec", "api", "web", "docs"):
        await admin.review(await dev.run(id_, summary="Done, and its tests pass."), comment="Looks right.")
    for id_ in ("migrate", "e2e"):
        await ops.act(await ops.claim(id_, node="build-7"), "heartbeat", progress="step 3 of 7")
    await server.lapse(200)
    await admin.post("/v1/recoveries", tasks=["web"], reason="The totals are rounded wrongly.")
    await dev.claim("web", node="build-2", session_id="ses_41c9")
    (lost,) = await pm.list("/v1/incidents", kind="lost", task_id="migrate")
    hold = {"task": "qa", "until": [{"task": "migrate", "condition": "succeeded"}]}
    reason = "Both workers died with build-7. QA must wait for the new migration."
    grant = await pm.post(
        "/v1/grants", tasks=["migrate", "e2e"], reason=reason, incident_id=lost.id, holds=[hold]
    )
    return Json(incident=lost, grant=grant, **await _support_work(server, pm, dev))


async def _support_work(server, pm, dev):
    support = await server.actor("support-agent", "worker")
    await pm.create("refund-881", title="Refund order 881", queue="support", input={"order": 881})
    await pm.create("notice", title="Announce the maintenance window", queue="support")
    await pm.create("triage", title="Triage last night's crash reports", queue="support")
    await pm.create("deps", title="Update the dependencies")
    refund, notice = [await support.claim(id_, node="desk-1") for id_ in ("refund-881", "notice")]
    unknown = await unknown_operation(support, server.admin, refund, arguments={"order": 881, "cents": 4900})
    mail = {"to": "customers@example.com\u200b", "attach": "invoice\u202efdp.exe"}
    await support.act(notice, "operations", key="notice", target="mail", action="send", arguments=mail)
    await support.act(notice, "questions", text="Which region goes first?", options=["Europe", "Americas"])
    report = await support.run("triage", summary="14 crashes, with 2 causes.", output={"tickets": [412, 413]})
    await dev.run("deps", "failed", exit_code=1, error={"kind": "exit", "message": "3 tests failed"})
    await server.sweep()
    return {"operation": unknown, "report": report}
