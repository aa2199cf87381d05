"""Effects happen once, and what is recorded of one is never a guess."""

import json

import pytest

from tests.client.support import DEPLOY, DROP, Listener, refusing_socket, reply
from tests.harness.server import eventually
from tests.services.gateway.conftest import allowed, connect, target
from tests.services.gateway.support import SECRET, lose_reply, response
from tests.worker.support import in_state, report_of
from tests_heavy.typescript.support import endings, said

__all__ = ["allowed", "connect", "target"]

PROPOSAL = json.dumps(DEPLOY)
# The target's answer; what is recorded if that was the only request; and if a body of the user's made it.
ANSWERS = [
    (reply(201, {"id": 1}), "succeeded", "succeeded"),
    (reply(202), "received", "received"),
    (reply(422), "failed", "unknown"),
    (reply(429, Retry_After=30), "not_applied", "unknown"),
    *[(reply(status), "unknown", "unknown") for status in (408, 409, 503)],
    (reply(303, Location="/elsewhere"), "unknown", "unknown"),
    (reply(200, b"{", Content_Length=9), "unknown", "unknown"),
    (DROP, "unknown", "unknown"),
]
BODIES = {
    "({ id: 1 })": "succeeded",
    "undefined": "succeeded",
    "new Received()": "received",
    "new Failed('No.')": "failed",
    "new NotApplied('No.')": "not_applied",
    "new (class Reply { status = 500 })()": "unknown",
    "Promise.reject(new Error())": "unknown",
}


@pytest.fixture
async def listener():
    async with Listener().running() as listener:
        yield listener


async def test_only_evidence_decides_what_is_recorded(start, pm, allowed, listener):
    with refusing_socket() as (_, nobody):
        cases = [(f"job.effect(it, () => {body})", state) for body, state in BODIES.items()]
        aborted = f"job.fetch(it, '{nobody}', {{ signal: AbortSignal.abort() }})"
        cases.append((aborted, "not_applied"))
        targets = [(nobody, "not_applied", "unknown")]
        for n, (answer, *states) in enumerate(ANSWERS):
            listener.cue(f"/{n}", answer, answer)
            targets.append((f"{listener.url}/{n}", *states))
        for url, alone, in_a_body in targets:
            cases.append((f"job.fetch(it, '{url}')", alone))
            cases.append((f"job.effect(it, () => fetch('{url}', {{ method: 'POST' }}))", in_a_body))
        handler = f"""async (job) => {{
            for (const [n, send] of [{", ".join(f"(it) => {call}" for call, _ in cases)}].entries()) {{
              const it = {{ key: `${{n}}`, target: "prod", action: "deploy", arguments: n }};
              say(await send(it).then(() => true, () => false));
            }}
        }}"""
        await pm.create("dev")
        returned = await said(await start(handler, maxTasks=1))

    recorded = {int(operation.key): operation.state for operation in await pm.list("/v1/operations")}
    assert [(call, recorded[n]) for n, (call, _) in enumerate(cases)] == cases
    assert returned == [state == "succeeded" for _, state in cases]
    assert [len(listener.requests(f"/{n}")) for n in range(len(ANSWERS))] == [2] * len(ANSWERS)


async def test_a_handler_that_waits_for_people_yields_and_has_its_effect_once(start, pm, approver, listener):
    handler = f"""async (job) => {{
        const deploy = (key) => job.fetch({{ ...{PROPOSAL}, key, waitSeconds: 0 }}, "{listener.url}");
        const receipts = [await deploy("first"), await deploy("first")];
        await deploy("second").finally(() => say(receipts));
    }}"""
    await pm.create("dev")
    program = await start(handler, maxTasks=3)
    (first,) = await eventually(lambda: pm.list("/v1/operations"))
    await in_state(pm, "dev", "inbox")
    await approver.post(f"/v1/operations/{first.id}/approve", digest=first.digest)
    (second,) = await eventually(lambda: pm.list("/v1/operations", state="awaiting_approval"))
    await in_state(pm, "dev", "inbox")
    await approver.post(f"/v1/operations/{second.id}/deny", reason="Once is enough.")

    assert await said(program) == [[{"receipt": 1}] * 2] * 2
    error = (await report_of(pm, "dev")).error
    assert (error.kind, "Once is enough." in error.message) == ("refusal", True)
    (sent,) = listener.seen
    assert sent.raw.endswith(b'{"build":412}')
    assert sent.headers["Idempotency-Key"] == (await pm.get(f"/v1/operations/{first.id}")).idempotency_key


async def test_the_task_is_done_once_its_lost_request_is_found(start, pm, approver, allowed, listener):
    listener.cue("/", DROP)
    await pm.create("refund", review="waived")
    program = await start(f"(job) => job.fetch({PROPOSAL}, '{listener.url}')")
    await listener.wait_for("/")
    await in_state(pm, "refund", "inbox")
    (operation,) = await pm.list("/v1/operations", state="unknown")
    await approver.post(f"/v1/operations/{operation.id}/resolve", outcome="succeeded", reason="I looked.")
    await in_state(pm, "refund", "done")

    assert (await endings(pm, "refund"), len(listener.seen)) == ([("yielded", True), ("reported", True)], 1)
    assert "failed" not in program.stderr


async def test_a_replay_keeps_its_key_and_its_refusal_proves_nothing(start, admin, pm, allowed, listener):
    await admin.put("/v1/targets/prod", replay_window_seconds=3_600)
    listener.cue("/", DROP, reply(400))
    send = f"say(await job.fetch({PROPOSAL}, '{listener.url}').catch((error) => error.outcome))"
    await pm.create("dev")
    program = await start(f"async (job) => {{ for (const _ of 'abc') {send}; }}", maxTasks=1)

    assert await said(program) == ["unknown", "unknown", {"receipt": 3}]
    assert len({seen.headers["Idempotency-Key"] for seen in listener.seen}) == 1


async def test_a_job_waits_for_an_approval_and_then_for_the_pause_that_its_target_asks(
    start, server, pm, approver, listener
):
    listener.cue("/", reply(429, Retry_After=1))
    send = f"job.fetch({PROPOSAL}, '{listener.url}')"
    await pm.create("dev")
    await start(f"(job) => {send}.catch((error) => {send}.then((receipt) => [error.outcome, receipt]))")
    (operation,) = await eventually(lambda: pm.list("/v1/operations"))
    await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
    await eventually(lambda: pm.list("/v1/operations", state="not_applied"))
    await server.advance(1)

    report = await report_of(pm, "dev")
    assert (report.attempt, report.output) == (1, ["not_applied", {"receipt": 2}])


async def test_nothing_is_sent_if_the_reply_to_begin_is_lost(start, pm, proxy, allowed):
    proxy.cue("/begin", DROP)
    await pm.create("dev")
    handler = f"(job) => job.effect({PROPOSAL}, () => say('sent')).catch((error) => say(error.name))"

    assert await said(await start(handler, url=proxy.url, maxTasks=1)) == ["Unreachable"]
    assert len(proxy.requests("/begin")) == 1


async def test_a_stop_is_confirmed_only_after_a_send_that_is_under_way_is_recorded(
    start, pm, proxy, allowed, gate
):
    proxy.cue("/result", DROP)
    await pm.create("dev", lease_seconds=1)
    handler = f"(job) => Promise.all([job.effect({PROPOSAL}, gate.wait), job.sleep(60)])"
    await start(handler, url=proxy.url, stopSeconds=0.1)
    await gate.reached()
    await pm.post("/v1/tasks/dev/stop")
    await proxy.wait_for("/stopped")
    assert b'"failed":true' in proxy.requests("/stopped")[0].raw
    gate.open()

    await in_state(pm, "dev", "stopped")
    assert [operation.state for operation in await pm.list("/v1/operations")] == ["succeeded"]


async def test_the_gateway_sends_for_a_job_and_for_its_sdk(start, pm, connect, target, allowed):
    target.script += [None, response(402, {"error": "declined"}), lose_reply]
    handler = """async (job) => {
        for (const key of "aabc") {
          const refund = { key, target: "payments", action: "POST /refunds", arguments: { body: { key } } };
          say(await job.send(refund).catch((error) => error.outcome));
        }
        const { url, token } = job.gateway("payments");
        say((await fetch(`${url}/charges`, { method: "POST", headers: { "X-API-Key": token } })).status);
    }"""
    await pm.create("dev")
    first, again, *others = await said(await start(handler, maxTasks=1))

    assert (first, others) == (again, ["failed", "unknown", 201])
    assert [seen.headers["authorization"] for seen in target.seen] == [f"Bearer {SECRET}"] * 4
