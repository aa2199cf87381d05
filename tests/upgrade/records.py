"""Every kind of record, in most of its states, made through the API of a server whose watchdog runs."""

from requal.contract import limits
from tests.console.support import Browser
from tests.harness.actors import Actor, refused
from tests.harness.server import eventually
from tests.services.gateway.support import Agent, Target, lose_reply

ADMIN_TOKEN = "the-admin-token-of-the-stored-dumps"
WORKSPACES = ("default", "elsewhere")
PAYMENTS_KEY = "the-key-of-the-stored-target"
# Ping URLs are shown under it, and would otherwise name whichever port a test has.
PUBLIC_URL = "http://requal.test"

_AWKWARD = {"text": "Ünïcode 😀\n\\.\n'; --", "numbers": [10**30, 1.5, -0.0], "nothing": None}
_LASTING = {"lease_seconds": limits.DAY, "deadline_seconds": limits.DAY}


async def make_all(admin, receiver):
    """Returns the secrets that the server issued, which must go on working."""
    issued = await admin.post("/v1/principals", name="worker", roles=["worker"])
    worker = Actor(admin.http, issued.token, "worker")
    channel = await receiver.channel(admin)
    for make in (_access, _graph, _recoveries, _operations, _questions, _stops, _schedules, _team, _limits):
        await make(admin, worker)
    await _deliveries(admin, worker, receiver)
    await admin.create("running", **_LASTING)
    running = await worker.claim("running", node="build-7", session_id="session-1")
    await worker.act(running, "heartbeat", progress={"step": 3}, checkpoint=_AWKWARD)
    await create_once(admin)
    await eventually(lambda: _all_is_sent(admin))
    secrets = {"worker": worker.token, "attempt": running.token, "channel": channel.secret}
    return secrets | {"refunding": await _gateway(admin, worker), "session": await _session(admin)}


async def connect_payments(admin, target):
    connection = {"kind": "http", "url": target.url, "headers": {"Authorization": "Bearer ${PAYMENTS_KEY}"}}
    await admin.put("/v1/targets/payments", connection=connection)


async def create_once(admin):
    request = {"content": b'{"title": "Once"}', "headers": {"Idempotency-Key": "once"}}
    return await admin.send("POST", "/v1/tasks", **request)


async def _all_is_sent(admin):
    return not any(each.channel for each in await admin.list("/v1/deliveries", state="pending"))


async def _access(admin, _):
    gone = await admin.post("/v1/principals", name="gone", roles=["observer"], token_ttl_seconds=3_600)
    await admin.post(f"/v1/tokens/{gone.token_id}/revoke")
    await admin.delete("/v1/principals/gone/access")
    elsewhere = admin.within("elsewhere")
    await elsewhere.put("/v1/workspace", capacity=5)
    await elsewhere.post("/v1/queues/night/pause", reason="Not by day.")
    await elsewhere.create("dev", queue="night", priority=7, continuity_key="one-at-a-time")


async def _session(admin):
    browser = Browser(admin.http.base_url)
    async with browser.http:
        await browser.sign_in(admin)
        return browser.session


async def _graph(admin, worker):
    await admin.create("dev", input=_AWKWARD)
    await admin.review(await worker.run("dev", summary="A first try."), "reject", comment="Again.")
    await admin.review(await worker.run("dev", output=_AWKWARD))
    await admin.create("ops", review="waived", max_attempts=2, backoff_seconds=0)
    await worker.run("ops", "failed", exit_code=28, error={"kind": "timeout", "message": "No answer."})
    await worker.run("ops")

    on_dev = {"task": "dev", "condition": "accepted"}
    await admin.create("qa", prerequisites=[on_dev, {"task": "ops"}])
    await worker.act(await worker.claim("qa"), "yield", checkpoint={"step": 1})
    await admin.call("PATCH", "/v1/tasks/qa", json={"prerequisites": [on_dev]}, headers={"If-Match": "1"})
    await admin.create("stale", prerequisites=[{"task": "ops"}])
    await worker.run("stale")
    grant = await admin.post("/v1/grants", reason="It was wrong.", tasks=["ops"], actions=["reopen"])
    await admin.post("/v1/tasks/ops/recover", grant_id=grant.id, action="reopen", expected_attempt=2)


async def _recoveries(admin, worker):
    for task in ("lost", "recovered"):
        await admin.create(task, lease_seconds=1)
        late = await worker.claim(task, node=task)
    for task in ("lost", "recovered"):
        (incident,) = await eventually(lambda task=task: admin.list("/v1/incidents", task_id=task))
    with refused("lease_lost"):
        await worker.report(late)
    await admin.recover("recovered")
    await admin.post(f"/v1/incidents/{incident.id}/close", reason="The node is back.")
    await admin.create("failed")
    await worker.run("failed", "failed", error="It broke.")
    (incident,) = await admin.list("/v1/incidents", task_id="failed")
    await admin.post(f"/v1/incidents/{incident.id}/acknowledge")

    await admin.create("held")
    holds = [{"task": "held", "until": [{"task": "failed"}]}]
    await admin.post("/v1/grants", reason="Wait for the repair.", tasks=["failed"], holds=holds)
    pm = Actor(admin.http, (await admin.post("/v1/principals", name="pm", roles=["coordinator"])).token)
    for decision in ("deny", "revoke", None):
        grant = await pm.post("/v1/grants", reason="May I?", tasks=["lost"])
        if decision:
            await admin.post(f"/v1/grants/{grant.id}/{decision}", reason="No.")


async def _operations(admin, worker):
    await admin.post("/v1/policies", target="staging*", decision="allow")
    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    await admin.create("deploy", **_LASTING)
    held = await worker.claim("deploy")
    sender = {"attempt_id": held.attempt.id}

    async def propose(key, target):
        operation = await worker.act(
            held, "operations", key=key, target=target, action=key, arguments=_AWKWARD
        )
        return f"/v1/operations/{operation.id}", operation.digest

    await propose("awaiting", "prod")
    await admin.post(f"{(await propose('denied', 'prod'))[0]}/deny", reason="Not today.")
    path, digest = await propose("in_flight", "prod")
    await admin.post(f"{path}/approve", digest=digest)
    await worker.post(f"{path}/begin", **sender)
    for key in ("succeeded", "failed", "not_applied", "received", "unknown", "resolved"):
        path, _ = await propose(key, "staging")
        await worker.post(f"{path}/begin", **sender)
        outcome = "unknown" if key == "resolved" else key
        await worker.post(f"{path}/result", **sender, send=1, outcome=outcome, result={"release": key})
    await worker.post(f"{path}/lookups", **sender, send=1, finding="not_found")
    await admin.post(f"{path}/resolve", outcome="succeeded", reason="It is in the log.")


async def _gateway(admin, worker):
    """A refund that is paid, one whose reply is lost, and one with one of its two approvals."""
    amount, refunds = "int(arguments.body.amount)", {"target": "payments", "action": "POST /refunds"}
    small = {"when": f"{amount} <= 100", "limit": {"max": 250, "of": amount, "per_seconds": limits.DAY}}
    await admin.post("/v1/policies", name="small", decision="allow", **refunds, **small)
    await admin.post("/v1/policies", decision="approve", **refunds, when=f"{amount} > 100", approvals=2)
    await admin.put("/v1/secrets/PAYMENTS_KEY", value=PAYMENTS_KEY)
    await admin.create("refunding", **_LASTING)
    agent = Agent(worker, await worker.claim("refunding"))
    async with Target().listening() as target:
        await connect_payments(admin, target)
        target.script = [None, lose_reply]
        *_, large = [await agent.operation(await agent.refund(amount)) for amount in (100, 99, 5_000)]
    await admin.post(f"/v1/operations/{large.id}/approve", digest=large.digest)
    await eventually(lambda: admin.list("/v1/incidents", task_id="refunding"))
    return agent.actor.token


async def _team(admin, worker):
    await admin.create("plan", delegation={"max_tasks": 2}, budget={"cost_usd": 5})
    planning = await worker.claim("plan")
    judge = {"id": "judge", "title": "Its judge", "judges": "part", "prerequisites": [{"task": "part"}]}
    await worker.act(planning, "tasks", tasks=[{"id": "part", "title": "A part"}, judge])
    with refused("limit_reached"):
        await worker.act(planning, "tasks", tasks=[{"title": "One too many"}])
    await worker.act(planning, "logs", lines=[_AWKWARD["text"]])
    await worker.act(planning, "yield", until={"children": True})
    await worker.run("part", usage={"cost_usd": 0.25, "input_tokens": 1_000, "output_tokens": 10})


async def _limits(admin, worker):
    rate = {"max": 10, "per_seconds": limits.DAY}
    await admin.put("/v1/queues/limited", capacity=2, rate=rate, budget={"tokens": 1_000})
    standing = {"scope": {"queues": ["limited"]}, "actions": ["redispatch"], "automatic": ["failure"]}
    await admin.post("/v1/grants", reason="Overnight.", **standing)
    await admin.create("mended", queue="limited", concurrency={"key": "customer-7"})
    await worker.run("mended", "failed", error="Once.")
    await admin.create("later", queue="limited", not_before="2100-01-01T00:00:00Z")


async def _questions(admin, worker):
    await admin.create("asks")
    held = await worker.claim("asks")
    answered = await worker.act(held, "questions", text="Where?", options=["eu", "us"])
    await admin.post(f"/v1/questions/{answered.id}/answer", answer="eu")
    await worker.act(
        held, "yield", until={"question": (await worker.act(held, "questions", text="When?")).id}
    )


async def _stops(admin, worker):
    for task in ("stopping", "forced", "confirmed"):
        await admin.create(task, **_LASTING)
        held = await worker.claim(task)
        await admin.post(f"/v1/tasks/{task}/stop", reason="Enough.", force=task == "forced")
    await worker.act(held, "stopped")


async def _schedules(admin, worker):
    async def has_skipped():
        return await admin.list("/v1/schedules/often/slots", state="skipped")

    await admin.put("/v1/schedules/often", every_seconds=1, delivery={"channel": "ops"}, task={"input": 1})
    await eventually(has_skipped)
    await admin.post("/v1/schedules/often/pause", reason="Too often.")
    declared = {"cron": "0 3 1 1 *", "timezone": "Europe/Berlin", "delivery": {"mode": "not_required"}}
    await worker.report((await worker.post("/v1/schedules/yearly/runs", declare=declared)).assignment)
    ping_url = (await admin.put("/v1/schedules/pinged", kind="expect", **declared)).ping_url
    (await admin.http.post(ping_url, content="It went well.")).raise_for_status()


async def _deliveries(admin, worker, receiver):
    await admin.create("told", delivery={"channel": "ops"})
    await admin.create("silenced", delivery={"mode": "suppressed", "reason": "Nobody cares."})
    for task in ("told", "silenced"):
        await worker.run(task)
    await admin.create("receipted", delivery={"mode": "worker"})
    await worker.report(held := await worker.claim("receipted"))
    await worker.act(held, "receipt", outcome="failed", error="The chat is down.")

    await admin.post("/v1/principals", name="pushed", roles=["worker"])
    await receiver.push_worker(admin, "pushed", queues=["pushed"])
    await admin.create("pushed", queue="pushed", **_LASTING)
    await eventually(lambda: admin.list("/v1/deliveries", kind="wake", state="delivered"))
    await admin.post("/v1/channels/ops/rotate", grace_seconds=30 * limits.DAY)
