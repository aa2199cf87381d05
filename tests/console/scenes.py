"""Situations for the console to show. The browser tests and the screenshots use them too."""

import json
from datetime import datetime

from tests.harness.actors import Json
from tests.services.gateway.support import SECRET, Agent, Target, lose_reply, response
from tests.services.tasks.support import await_children, child, delegate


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

    await _rules_children_and_sends_written_as(text, server, pm, agent)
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
        "/console/grants",
        f"/console/reports/{report.id}",
        *(
            "/console/recover?task_id=fails",
            "/console/policies",
            "/console/targets/api",
            "/console/decisions",
        ),
    ]


async def _rules_children_and_sends_written_as(text, server, pm, agent):
    admin, quoted = server.admin, json.dumps(text, ensure_ascii=False)
    limit = {"max": 5, "per_seconds": 60, "by": quoted}
    await admin.post("/v1/policies", decision="allow", target="api", when=f"action != {quoted}", limit=limit)
    await admin.post("/v1/policies", decision="forbid", target=f"not {text}", action=text)
    await admin.put("/v1/targets/api")
    await pm.create("parent", title=text, delegation={}, lease_seconds=600)
    await delegate(agent, parent := await agent.claim("parent"), child("below", title=text))
    await agent.act(parent, "logs", lines=[text])
    sent = await agent.act(parent, "operations", key="sent", target="api", action=f"do {text}")
    path, attempt = f"/v1/operations/{sent.id}", parent.attempt.id
    await agent.post(f"{path}/begin", attempt_id=attempt)
    await agent.post(f"{path}/result", attempt_id=attempt, send=1, outcome="failed", error=text)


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
    await pm.put("/v1/tasks/e2e/budget", cost_usd=5)
    for id_ in ("migrate", "e2e"):
        held = await ops.claim(id_, node="build-7")
        await ops.act(held, "heartbeat", progress="step 3 of 7", usage={"cost_usd": 1.85})
    await ops.act(held, "logs", lines=["2/7 checkout: 41 passed", "3/7 refunds: running"])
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


DAY = 86_400
AMOUNT = "int(arguments.body.amount)"
REFUNDS = {"target": "payments", "action": "POST /v1/refunds"}


async def refunds_behind_the_gateway(server):
    """Small refunds have gone through, one reply was lost, and a large one has one of its two approvals."""
    admin, agent = server.admin, await server.actor("billing-agent", "worker")
    ana, _ = [await server.actor(name, "approver") for name in ("ana", "ben")]
    small = {"when": f"{AMOUNT} <= 5000", "limit": {"max": 50_000, "of": AMOUNT, "per_seconds": DAY}}
    large = {"when": f"{AMOUNT} > 100000", "approvals": 2, "approvers": ["ana", "ben", "admin"]}
    await admin.post("/v1/policies", name="small-refunds", decision="allow", **REFUNDS, **small)
    await admin.post("/v1/policies", name="large-refunds", decision="approve", **REFUNDS, **large)
    await admin.post("/v1/policies", name="no-deletes", decision="forbid", action="DELETE *")
    await admin.put("/v1/secrets/PAYMENTS_KEY", value=SECRET)
    await admin.put("/v1/targets/deploys", replay_window_seconds=3600)
    await admin.create(
        "refunds", title="Refund yesterday's double charges", queue="billing", lease_seconds=DAY
    )
    billing = Agent(agent, await agent.claim("refunds", node="desk-2"))

    async def refund(charge, amount):
        body = {"charge": charge, "amount": amount, "note": "Charged twice on 30 December.\nWe are sorry."}
        return await billing.call(path="/v1/refunds", json=body)

    async with Target().listening() as target:
        connection = {
            "kind": "http",
            "url": target.url,
            "headers": {"Authorization": "Bearer ${PAYMENTS_KEY}"},
        }
        await admin.put("/v1/targets/payments", connection=connection)
        target.script = [None] * 5 + [response(402, {"error": "The charge is disputed."}), None, lose_reply]
        for number in range(9):
            await refund(f"ch_{4100 + number}", 4500)
        denied, waiting = [await billing.operation(await refund("ch_4200", n)) for n in (2_500_000, 250_000)]
    await ana.post(f"/v1/operations/{denied.id}/deny", reason="That is ten times the charge.")
    await ana.post(
        f"/v1/operations/{waiting.id}/approve", digest=waiting.digest, reason="Matches the invoice."
    )
    return waiting


_PORT = ("lexer", "parser", "printer", "errors")
_PRINTED = (
    "Reading 41 files in src/",
    "Plan: one task for each module",
    "Created 4 tasks",
    "Waiting for them",
)


async def a_team_at_its_limits(server):
    """A planner's tree: one child has spent its budget, one its rework, and one is printing."""
    admin, agent = server.admin, await server.actor("port-agent", "worker")
    await admin.put("/v1/queues/port", capacity=4, budget={"cost_usd": 200})
    terms = {"queue": "port", "budget": {"cost_usd": 40}, "delegation": {"max_depth": 2}}
    await admin.create("port", title="Port the compiler to Rust", **terms)
    plan = await agent.claim("port")
    own = {
        "parser": {"delegation": {"max_tasks": 5}, "lease_seconds": DAY},
        "printer": {"budget": {"cost_usd": 5, "tokens": 2_000_000}},
        "errors": {"review": "required", "max_rework": 1},
    }
    await delegate(agent, plan, *(child(id_, title=f"Port the {id_}", **own.get(id_, {})) for id_ in _PORT))
    await agent.act(plan, "logs", lines=_PRINTED)
    await await_children(agent, plan)
    await agent.run("lexer", usage={"cost_usd": 3.2, "input_tokens": 410_000, "output_tokens": 22_000})
    for _ in range(2):
        await admin.review(await agent.run("errors"), "reject", comment="The spans are still off by one.")
    printer = await agent.claim("printer")
    await agent.act(printer, "heartbeat", usage={"cost_usd": 5.14, "input_tokens": 880_000})
    await agent.act(printer, "stopped")
    parser = await agent.claim("parser", node="build-2")
    await delegate(agent, parser, *(child(id_, title=f"Parse {id_}") for id_ in ("patterns", "macros")))
    await agent.run("patterns", usage={"cost_usd": 1.75})
    await agent.act(parser, "heartbeat", progress="240 of 312 tests", usage={"cost_usd": 12.4})
    await agent.act(parser, "logs", lines=[f"test parse::case_{n:03} ... ok" for n in range(1, 241)])
