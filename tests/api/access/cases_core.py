from tests.api.access.world import (
    ADMIN,
    ANY_TOKEN,
    ANYBODY,
    APPROVERS,
    COORDINATORS,
    OWN_ATTEMPT,
    READERS,
    REVIEWERS,
    TASK_READERS,
    WORKERS,
    Case,
)

VIEWS = ("status", "liveness", "eligibility", "dependencies", "delivery", "acceptance", "attempts", "events")


async def a_task(world):
    return {"task_id": (await world.task()).id}, None


async def an_attempt(world):
    held = await world.attempt()
    return {"attempt_id": held.attempt.id, "task_id": held.task.id}, None


async def a_delegating_attempt(world):
    return {"attempt_id": (await world.attempt(delegation={})).attempt.id}, {"tasks": [{"title": "A part"}]}


async def a_forced_stop(world):
    ids, _ = await an_attempt(world)
    await world.admin.post(f"/v1/tasks/{ids['task_id']}/stop", force=True, reason="Gone.")
    return ids, {"reason": "Its process is gone."}


async def a_stopping_attempt(world):
    ids, _ = await an_attempt(world)
    await world.pm.post(f"/v1/tasks/{ids['task_id']}/stop")
    return ids, None


async def a_report(world):
    report = await world.worker.report(await world.attempt())
    return {"report_id": report.id, "task_id": report.task_id}, {"report_id": report.id, "decision": "accept"}


async def a_grant_request(world):
    return {}, {"reason": "Why not.", "tasks": [(await world.task()).id], "grantee": "the-coordinator"}


async def a_pending_grant(world):
    requester = await world.server.actor(name := world.name(), "coordinator")
    grant = await requester.post(
        "/v1/grants", reason="Why not.", tasks=[(await world.task()).id], grantee=name
    )
    return {"grant_id": grant.id}, None


async def a_suspended_grant(world):
    terms = {"scope": {"queues": [world.name()]}, "automatic": ["lost"]}
    grant = await world.admin.post("/v1/grants", reason="Why not.", **terms)
    await world.server.sql("UPDATE grants SET suspended_at = requal_now() WHERE id = $1", grant.id)
    return {"grant_id": grant.id}, None


async def a_hold(world):
    held, upstream = await world.task(), await world.task()
    holds = [{"task": held.id, "until": [{"task": upstream.id}]}]
    grant = await world.admin.post("/v1/grants", reason="Why not.", tasks=[upstream.id], holds=holds)
    return {"grant_id": grant.id}, None


async def a_recovery(world):
    _, body = await a_grant_request(world)
    grant = await world.admin.post("/v1/grants", **body)
    return {"task_id": body["tasks"][0]}, {"grant_id": grant.id, "expected_attempt": 0}


async def a_plan(world):
    return {}, {"tasks": [(await world.attempt()).task.id], "reason": "Why not."}


async def an_incident(world):
    await world.worker.report(held := await world.attempt(queue=world.name()), "failed")
    (incident,) = await world.admin.list("/v1/incidents", task_id=held.task.id)
    return {"incident_id": incident.id}, None


def an_operation(*steps, body=lambda operation: None):
    async def prepare(world):
        held = await world.attempt()
        operation = await world.worker.act(held, "operations", key="k", target=world.name(), action="a")
        path, attempt = f"/v1/operations/{operation.id}", {"attempt_id": held.attempt.id}
        if "approved" in steps:
            await world.admin.post(f"{path}/approve", digest=operation.digest)
        if "begun" in steps:
            await world.worker.post(f"{path}/begin", **attempt)
        if "unknown" in steps:
            await world.worker.post(f"{path}/result", **attempt, send=1, outcome="unknown")
        return {"operation_id": operation.id}, body(operation)

    return prepare


def by_sender(**fields):
    return lambda operation: {"attempt_id": operation.attempt_id, **fields}


async def a_question(world):
    return {"question_id": (await world.worker.act(await world.attempt(), "questions", text="Go?")).id}, None


async def a_principal(world):
    issued = await world.admin.post("/v1/principals", name=world.name(), roles=["observer"])
    return {"name": issued.name, "token_id": issued.token_id}, None


async def a_new_principal(world):
    return {}, {"name": world.name(), "roles": ["observer"]}


async def a_name(world):
    return {"name": world.name()}, None


async def a_policy(world):
    return {"policy_id": (await world.admin.post("/v1/policies", target="x", decision="allow")).id}, None


async def a_target(world):
    return {"name": (await world.admin.put(f"/v1/targets/{world.name()}")).name}, None


def batch_of(prepare, key, **fields):
    async def prepare_batch(world):
        ids, body = await prepare(world)
        return {}, {"items": [{key: ids[key], **(body or {}), **fields}]}

    return prepare_batch


CASES = {
    "GET /health": Case(ANYBODY),
    "GET /health/live": Case(ANYBODY),
    "GET /health/ready": Case(ANYBODY),
    "GET /v1/me": Case(ANY_TOKEN),
    "POST /v1/principals": Case(ADMIN, a_new_principal),
    "GET /v1/principals": Case(ADMIN),
    "GET /v1/principals/{name}": Case(ADMIN, a_principal),
    "PUT /v1/principals/{name}/access": Case(ADMIN, a_principal, {"roles": ["admin"]}),
    "DELETE /v1/principals/{name}/access": Case(ADMIN, a_principal),
    "POST /v1/principals/{name}/tokens": Case(ADMIN, a_principal),
    "DELETE /v1/session": Case(ANY_TOKEN),
    "POST /v1/tokens/{token_id}/revoke": Case(ADMIN, a_principal),
    "GET /v1/workspaces": Case(ADMIN),
    "GET /v1/workspace": Case(READERS),
    "PUT /v1/workspace": Case(ADMIN),
    "GET /v1/usage": Case(READERS),
    "GET /v1/queues": Case(READERS),
    "GET /v1/queues/{name}": Case(READERS, a_name),
    "PUT /v1/queues/{name}": Case(COORDINATORS, a_name),
    "PUT /v1/tasks/{task_id}/budget": Case(COORDINATORS | APPROVERS, a_task),
    "POST /v1/queues/{name}/pause": Case(COORDINATORS, a_name),
    "POST /v1/queues/{name}/resume": Case(COORDINATORS, a_name),
    "GET /v1/workers": Case(READERS),
    "GET /v1/inbox": Case(READERS),
    "POST /v1/tasks": Case(COORDINATORS, body={"title": "t"}),
    "POST /v1/tasks/batch": Case(COORDINATORS, body={"tasks": [{"title": "t"}]}),
    "GET /v1/tasks": Case(READERS),
    "PATCH /v1/tasks/{task_id}": Case(COORDINATORS, a_task, {"priority": 1}, {"If-Match": '"1"'}),
    "GET /v1/tasks/{task_id}": Case(TASK_READERS, an_attempt),
    **{f"GET /v1/tasks/{{task_id}}/{view}": Case(TASK_READERS, an_attempt) for view in VIEWS},
    "GET /v1/attempts/{attempt_id}": Case(TASK_READERS, an_attempt),
    "GET /v1/reports/{report_id}": Case(TASK_READERS, a_report),
    "POST /v1/tasks/{task_id}/reviews": Case(REVIEWERS, a_report),
    "POST /v1/batch/reviews": Case(REVIEWERS, batch_of(a_report, "task_id")),
    "POST /v1/tasks/{task_id}/limits": Case(APPROVERS, a_task, {"max_rework": 4}),
    "POST /v1/tasks/{task_id}/stop": Case(COORDINATORS, an_attempt),
    "POST /v1/tasks/{task_id}/stop/check": Case(APPROVERS, a_forced_stop),
    "POST /v1/batch/stops": Case(APPROVERS, batch_of(an_attempt, "task_id", force=True, reason="Gone.")),
    "POST /v1/claims": Case(WORKERS),
    "POST /v1/tasks/{task_id}/claim": Case(WORKERS, a_task),
    "POST /v1/attempts/{attempt_id}/heartbeat": Case(OWN_ATTEMPT, an_attempt),
    "POST /v1/attempts/{attempt_id}/report": Case(OWN_ATTEMPT, an_attempt, {"outcome": "succeeded"}),
    "POST /v1/attempts/{attempt_id}/tasks": Case(OWN_ATTEMPT, a_delegating_attempt),
    "GET /v1/attempts/{attempt_id}/logs": Case(TASK_READERS, an_attempt),
    "POST /v1/attempts/{attempt_id}/logs": Case(OWN_ATTEMPT, an_attempt, {"lines": ["Hello."]}),
    "POST /v1/batch/logs": Case(OWN_ATTEMPT, batch_of(an_attempt, "attempt_id", lines=["Hello."])),
    "POST /v1/attempts/{attempt_id}/yield": Case(OWN_ATTEMPT, an_attempt),
    "POST /v1/attempts/{attempt_id}/stopped": Case(OWN_ATTEMPT, a_stopping_attempt),
    "POST /v1/batch/heartbeats": Case(OWN_ATTEMPT, batch_of(an_attempt, "attempt_id")),
    "POST /v1/batch/reports": Case(OWN_ATTEMPT, batch_of(an_attempt, "attempt_id", outcome="failed")),
    "POST /v1/grants": Case(COORDINATORS, a_grant_request),
    "GET /v1/grants": Case(READERS),
    "GET /v1/grants/{grant_id}": Case(READERS, a_pending_grant),
    "POST /v1/grants/{grant_id}/approve": Case(APPROVERS, a_pending_grant),
    "POST /v1/grants/{grant_id}/deny": Case(APPROVERS, a_pending_grant),
    "POST /v1/grants/{grant_id}/revoke": Case(APPROVERS, a_pending_grant),
    "POST /v1/grants/{grant_id}/resume": Case(APPROVERS, a_suspended_grant),
    "POST /v1/grants/{grant_id}/lift": Case(APPROVERS, a_hold),
    "POST /v1/tasks/{task_id}/recover": Case({"coordinator"}, a_recovery),
    "POST /v1/batch/recoveries": Case({"coordinator"}, batch_of(a_recovery, "task_id")),
    "POST /v1/recoveries": Case(COORDINATORS, a_plan),
    "GET /v1/incidents": Case(READERS),
    "GET /v1/incidents/{incident_id}": Case(READERS, an_incident),
    "GET /v1/incidents/{incident_id}/occurrences": Case(READERS, an_incident),
    "POST /v1/incidents/{incident_id}/acknowledge": Case(APPROVERS | COORDINATORS, an_incident),
    "POST /v1/incidents/{incident_id}/close": Case(APPROVERS | COORDINATORS, an_incident),
    "POST /v1/attempts/{attempt_id}/operations": Case(
        OWN_ATTEMPT, an_attempt, {"key": "k", "target": "t", "action": "a"}
    ),
    "GET /v1/operations": Case(READERS),
    "GET /v1/operations/{operation_id}": Case(TASK_READERS, an_operation()),
    "POST /v1/operations/{operation_id}/approve": Case(
        APPROVERS, an_operation(body=lambda o: {"digest": o.digest})
    ),
    "POST /v1/operations/{operation_id}/deny": Case(APPROVERS, an_operation()),
    "POST /v1/operations/{operation_id}/resolve": Case(
        APPROVERS, an_operation("approved", "begun", "unknown"), {"outcome": "failed", "reason": "Seen."}
    ),
    "POST /v1/operations/{operation_id}/begin": Case(OWN_ATTEMPT, an_operation("approved", body=by_sender())),
    "POST /v1/operations/{operation_id}/result": Case(
        OWN_ATTEMPT, an_operation("approved", "begun", body=by_sender(send=1, outcome="succeeded"))
    ),
    "POST /v1/operations/{operation_id}/lookups": Case(
        OWN_ATTEMPT, an_operation("approved", "begun", body=by_sender(send=1, finding="applied"))
    ),
    "POST /v1/attempts/{attempt_id}/questions": Case(OWN_ATTEMPT, an_attempt, {"text": "Go?"}),
    "GET /v1/questions": Case(READERS),
    "GET /v1/questions/{question_id}": Case(TASK_READERS, a_question),
    "POST /v1/questions/{question_id}/answer": Case(APPROVERS, a_question, {"answer": "Go."}),
    "GET /v1/policies": Case(READERS),
    "POST /v1/policies": Case(ADMIN, body={"target": "x", "decision": "allow"}),
    "POST /v1/policies/test": Case(READERS, body={"target": "x", "action": "y"}),
    "POST /v1/policies/preview": Case(ADMIN, body={}),
    "DELETE /v1/policies/{policy_id}": Case(ADMIN, a_policy),
    "GET /v1/targets": Case(READERS),
    "PUT /v1/targets/{name}": Case(ADMIN, a_name),
    "DELETE /v1/targets/{name}": Case(ADMIN, a_target),
    "GET /v1/events": Case(READERS),
    "GET /v1/config": Case(ADMIN),
    "PUT /v1/config": Case(ADMIN, body={"queues": {"builds": {"capacity": 1}}}),
    "GET /v1/decisions": Case(READERS),
    "GET /v1/export": Case(READERS),
    "GET /v1/restoration": Case(READERS),
    # These two come last and in this order, since the first pauses the service.
    "POST /v1/restoration": Case(ADMIN),
    "POST /v1/restoration/resume": Case(ADMIN),
}
