import asyncio
import base64
import hashlib

import pytest

from tests.harness.actors import refused
from tests.services.gateway.support import SECRET, Agent, code, response
from tests.services.operations.support import approve

FORM = "application/x-www-form-urlencoded"


async def test_a_write_is_an_operation_that_requal_sends_with_its_own_credential(allowed, agent, target, pm):
    headers = {"Idempotency-Key": "the-agents", "Cookie": "a=b", "X-Account": "other"}
    answer = await agent.call(path="/refunds?expand=charge", json={"amount": 100}, headers=headers)

    operation = await agent.operation(answer)
    assert (answer.status_code, answer.content) == (201, b'{"id": 1}')
    assert (operation.action, operation.state, operation.result) == ("POST /refunds", "succeeded", {"id": 1})
    assert operation.arguments == {"query": {"expand": "charge"}, "body": {"amount": 100}}
    (seen,) = target.seen
    assert (seen.address, seen.body) == ("/api/refunds?expand=charge", b'{"amount":100}')
    assert seen.headers["authorization"] == f"Bearer {SECRET}"
    assert seen.headers["idempotency-key"] == operation.idempotency_key
    assert not {"cookie", "x-account", "prefer"} & seen.headers.keys()
    assert (await pm.event_kinds("dev"))[-3:] == ["operation.proposed", "operation.begun", "operation.result"]


async def test_the_token_goes_wherever_an_sdk_puts_its_key(agent, server):
    token = agent.assignment.token
    basic = [
        f"Basic {base64.b64encode(pair.encode()).decode()}"
        for pair in (f"{token}:", f"api:{token}", f"{token}:X")
    ]
    for headers in ({"X-API-Key": token}, *({"Authorization": one} for one in basic)):
        assert (await server.http.get("/gateway/payments/refunds", headers=headers)).status_code == 200
    for headers in ({}, {"Authorization": "Basic !"}, {"X-API-Key": token[:-1]}):
        assert code(await server.http.get("/gateway/payments/refunds", headers=headers)) == "unauthenticated"


async def test_forms_listed_headers_and_other_bodies_become_arguments(allowed, agent, target, connect):
    await connect(pass_headers=["X-Account"], idempotency_header="X-Request-Key")
    form = await agent.call(
        data={"tag": ["a", "b c"], "metadata[order]": "7"}, headers={"X-Account": "acct_1"}
    )
    upload = await agent.call(content=b" \x00\xff ", headers={"Content-Type": "image/png"})

    assert (await agent.operation(form)).arguments == {
        "query": {},
        "body": {"tag": ["a", "b c"], "metadata[order]": "7"},
        "content_type": FORM,
        "headers": {"x-account": "acct_1"},
    }
    digest = "sha256:" + hashlib.sha256(b" \x00\xff ").hexdigest()
    assert (await agent.operation(upload)).arguments.body == {"digest": digest, "bytes": 4}
    assert [one.body for one in target.seen] == [b"tag=a&tag=b+c&metadata[order]=7", b" \x00\xff "]
    assert target.seen[0].headers["x-account"] == "acct_1" and "x-request-key" in target.seen[0].headers


async def test_a_read_is_no_operation_and_obeys_forbid(agent, admin, server, target, connect):
    await admin.post("/v1/policies", decision="forbid", action="GET /keys*")
    read = await agent.call("GET")
    assert (read.json(), "Requal-Operation" in read.headers) == ({"data": []}, False)
    assert code(await agent.call("GET", "/%6Beys")) == "policy_forbids"

    await connect(reads=["POST /search"])
    assert (await agent.call("POST", "/search", json={})).status_code == 201
    assert await server.count("operations") == 0
    assert code(await agent.call("GET")) == "approval_required"
    assert ["idempotency-key" in one.headers for one in target.seen] == [False, False]


async def test_a_request_is_held_until_it_is_approved(agent, approver, server, target):
    asking = asyncio.create_task(agent.refund(wait=30))
    await server.parked()
    (operation,) = await approver.list("/v1/operations")
    assert target.seen == []

    await approve(approver, operation)
    assert (await asking).status_code == 201


async def test_nothing_is_sent_until_the_same_request_is_made_again(agent, approver, server, target):
    first = await agent.refund()
    assert code(first) == "approval_required"
    await approve(approver, await agent.operation(first))
    await server.sweep()
    assert code(await agent.refund(101)) == "approval_required"
    assert target.seen == []

    again = await agent.refund()
    assert (again.status_code, again.headers["Requal-Operation"]) == (201, first.headers["Requal-Operation"])


@pytest.mark.parametrize("decision", ["approve", "deny"])
async def test_an_agent_that_fails_for_want_of_an_approval_runs_again_once_it_is_decided(
    agent, approver, worker, target, decision
):
    operation = await agent.operation(await agent.refund())
    await agent.actor.report(agent.assignment, "failed")
    assert await approver.blockers("dev") == ["awaiting_approval"]
    assert await approver.list("/v1/incidents") == []

    if decision == "approve":
        await approve(approver, operation)
    else:
        await approver.post(f"/v1/operations/{operation.id}/deny", reason="Not this customer.")
    again = Agent(worker, *await worker.pull())
    answer = await again.refund()
    assert (answer.is_success, len(target.effects)) == ((True, 1) if decision == "approve" else (False, 0))

    await again.actor.report(again.assignment, "failed")
    assert (await approver.status("dev")).state == "failed"


async def test_it_also_runs_again_if_the_approval_came_just_before_its_failure(agent, approver, worker):
    await approve(approver, await agent.operation(await agent.refund()))
    await agent.actor.report(agent.assignment, "failed")

    (again,) = await worker.pull()
    await worker.report(again, "failed")
    assert (await approver.status("dev")).state == "failed"


@pytest.mark.parametrize(("target_name", "max_yields"), [("unconnected", 100), ("payments", 0)])
async def test_that_failure_stands_at_another_target_or_with_no_yield_left(
    connect, pm, worker, target_name, max_yields
):
    await pm.create("dev", max_yields=max_yields)
    assignment = await worker.claim("dev")
    await worker.act(assignment, "operations", key="k", target=target_name, action="POST /refunds")
    await worker.report(assignment, "failed")
    assert (await pm.status("dev")).state == "failed"


async def test_a_denial_reaches_the_waiting_agent_with_its_reason(agent, approver, server, target):
    asking = asyncio.create_task(agent.refund(wait=30))
    await server.parked()
    (operation,) = await approver.list("/v1/operations")
    await approver.post(f"/v1/operations/{operation.id}/deny", reason="Not this customer.")

    assert code(await asking) == "operation_denied" and "Not this customer." in (await asking).text
    assert target.seen == []


@pytest.mark.parametrize(
    ("status", "state"),
    [(402, "failed"), (500, "unknown"), (302, "unknown"), (429, "not_applied"), (202, "succeeded")],
)
async def test_the_targets_own_status_comes_back_and_decides_the_outcome(
    allowed, agent, target, status, state
):
    target.script = [response(status, {"why": "so"}, "Location: /api/next", "Set-Cookie: session=1")]
    answer = await agent.refund()

    assert (answer.status_code, answer.json()) == (status, {"why": "so"})
    assert (answer.headers["location"], "set-cookie" in answer.headers) == ("/gateway/payments/next", False)
    assert ((await agent.operation(answer)).state, len(target.seen)) == (state, 1)


async def test_send_takes_an_operation_that_was_proposed_first(agent, approver, target):
    arguments = {"body": {"amount": 5}, "content_type": FORM}
    proposal = {"key": "k", "target": "payments", "action": "POST /refunds", "arguments": arguments}
    operation = await agent.actor.act(agent.assignment, "operations", **proposal)
    path, own = f"/v1/operations/{operation.id}", {"attempt_id": agent.assignment.attempt.id}
    with refused("approval_required"):
        await agent.actor.post(f"{path}/send", wait_seconds=0, **own)
    await approve(approver, operation)
    for verb, body in {
        "begin": {},
        "result": {"send": 1, "outcome": "not_applied"},
        "lookups": {"send": 1, "finding": "applied"},
    }.items():
        with refused("gateway_only"):
            await agent.actor.post(f"{path}/{verb}", **own, **body)

    for _ in range(2):
        sent = await agent.actor.post(f"{path}/send", **own)
        assert (sent.state, sent.result) == ("succeeded", {"id": 1})
    assert [one.body for one in target.seen] == [b"amount=5"]


async def test_only_an_admin_sees_a_connection_whole(connect, admin, worker, target):
    (whole,), (part,) = await admin.list("/v1/targets"), await worker.list("/v1/targets")
    assert (whole.connection.url, whole.connection.headers) == (
        f"{target.url}/api",
        {"Authorization": "Bearer ${KEY}"},
    )
    assert (part.connection.url, part.connection.headers) == (target.url, {})


async def test_a_setting_that_cannot_work_is_refused_when_it_is_set(connect, admin, target):
    http = {"kind": "http", "url": target.url}
    evidence = {"action": "*", "read": "GET /refunds", "applied": "true"}
    for settings, named in [
        ({"connection": {**http, "headers": {"X-Key": "${OTHER}"}}}, "No secret is named OTHER"),
        ({"connection": {**http, "headers": {"Authorization": "Bearer plain"}}}, "in the clear"),
        ({"connection": {**http, "headers": {"Host": "other"}}}, "Requal's own"),
        ({"connection": {"kind": "http"}}, "takes a url"),
        ({"connection": http, "pass_headers": ["Authorization"]}, "holds a credential"),
        ({"connection": http, "pass_headers": ["idempotency_key"]}, "named twice"),
        ({"connection": http, "evidence": [{**evidence, "applied": "answer.("}]}, "evidence.0.applied"),
        ({"connection": http, "evidence": [{**evidence, "read": "GET /{nothing}"}]}, "evidence.0.read"),
        ({"reads": ["GET *"]}, "need a connection"),
    ]:
        answer = await admin.send("PUT", "/v1/targets/other", json=settings)
        assert answer.status_code == 422 and named in answer.json()["detail"], answer.text


async def test_a_missing_secret_or_connection_is_named_and_nothing_is_proposed(allowed, agent, admin, server):
    assert code(await agent.refund(to="nowhere")) == "not_connected"
    await admin.delete("/v1/secrets/KEY")
    assert code(await agent.refund()) == "unknown_secret"
    assert await server.count("operations") == 0


async def test_a_head_keeps_its_length(agent, target):
    target.script = [b"HTTP/1.1 200 OK\r\nContent-Length: 512\r\n\r\n"]
    assert (await agent.call("HEAD")).headers["content-length"] == "512"
