"""What an attempt's token does not give: another place, another reading, a late send, or the secret."""

import asyncio
import base64
import gzip
import json
import logging
import zlib
from urllib.parse import quote

from requal.contract import limits
from tests.harness.actors import refused
from tests.harness.traces import all_traces
from tests.services.gateway.support import SECRET, Target, code, raw, response
from tests.services.operations.support import approve

FORM = {"Content-Type": "application/x-www-form-urlencoded"}
JSON = {"Content-Type": "application/json"}


async def test_no_path_leaves_the_base(allowed, agent, server, target):
    paths = [
        "../x",
        "a/../../x",
        "%2e%2e/x",
        ".%2E/x",
        "%252e%252e/x",
        "..%2fx",
        "..%5cx",
        "..;/x",
        "/x",
        "a//b",
    ]
    paths += [
        "a%00",
        "a%0d%0aX:%20y",
        "%ff",
        "%EF%BC%8E%EF%BC%8E/x",
        "..%20/x",
        "a%3Fb",
        "a" * limits.LABEL_CHARS,
    ]
    for path in paths:
        for method in ("GET", "POST"):
            head = f"{method} /gateway/payments/{path} HTTP/1.1\r\nX-API-Key: {agent.assignment.token}"
            assert (await raw(server, head))[0] == (404 if "%0a" in path else 422), path
    assert target.seen == []


async def test_nothing_in_a_request_names_another_host_or_a_secret(allowed, agent, target, connect):
    async with Target().listening() as other:
        host = other.url.removeprefix("http://")
        await connect(url=target.url)
        target.script = [response(307, b"", f"Location: {other.url}/")]
        assert (await agent.refund(headers={"Host": host, "X-Forwarded-Host": host})).status_code == 307
        await agent.call(path=f"/@{host}/${{KEY}}?k=${{KEY}}", json="${KEY}")
        assert code(await agent.call(path=f"/{other.url}/")) == "invalid_request"

    assert other.seen == [] and {one.headers["host"] for one in target.seen} == {
        target.url.removeprefix("http://")
    }
    assert (target.seen[1].address, target.seen[1].body) == (
        f"/@{host}/$%7BKEY%7D?k=%24%7BKEY%7D",
        b'"${KEY}"',
    )


async def test_a_request_with_two_readings_is_refused(allowed, agent, server, target):
    for query, headers, body in [
        ("", JSON, '{"amount": 1, "amount": 5000}'),
        ("", JSON, '{"a": [{"amount": 1, "Amount": 5000}]}'),
        ("", JSON, '{"amount": 1} {"amount": 5000}'),
        ("", JSON, '{"amount": 1.00000000000000000001}'),
        ("", JSON, '{"amount": NaN}'),
        ("", JSON, '{"amount\\u0000": 1}'),
        ("", JSON, "[" * 100_000),
        ("", JSON | {"Content-Encoding": "gzip"}, gzip.compress(b"{}")),
        (
            "",
            {"Content-Type": "application/x-www-form-urlencoded+json"},
            '{"amount": 1, "a": "&amount=5000"}',
        ),
        ("", {"Content-Type": "text/plain, application/json"}, '{"amount": 5000}'),
        ("", FORM, "amount=1&amount[]=5000"),
        ("", FORM, "amount=1&[amount]=5000"),
        ("", FORM, "amount=1&+amount=5000"),
        ("", FORM, "amount=%ff"),
        ("", FORM, '{"amount": 5000}'),
        ("", FORM, "_method=DELETE"),
        ("?amount=5000", FORM, "amount=1"),
        ("?Amount[0]=5000", JSON, '{"amount": 1}'),
    ]:
        answer = await agent.call(path=f"/refunds{query}", headers=headers, content=body)
        assert code(answer) == "invalid_request", body
    assert code(await agent.call("GET", "/refunds?_method=POST")) == "invalid_request"
    assert code(await agent.call("GET", content=b"amount=1")) == "invalid_request"
    assert code(await agent.call("TRACE")) == "method_not_allowed"
    assert (target.seen, await server.count("operations")) == ([], 0)


async def test_a_body_past_its_limit_is_refused_before_it_ends(allowed, agent, server, target):
    head = f"POST /gateway/payments/files HTTP/1.1\r\nX-API-Key: {agent.assignment.token}"
    assert (await raw(server, f"{head}\r\nContent-Length: {2**40}"))[0] == 413
    for size in (limits.ARGUMENTS_BYTES, limits.MIB):
        answer = await agent.call(json="x" * size)
        assert answer.is_client_error and str(limits.ARGUMENTS_BYTES) in answer.text
    assert target.seen == []


async def test_an_approval_covers_only_the_headers_and_bytes_that_it_saw(agent, approver, target, connect):
    await connect(pass_headers=["X-Account"])

    async def upload(content, account, **headers):
        return await agent.call(content=content, headers={"X-Account": account, **headers})

    await approve(approver, await agent.operation(await upload(b"one", "a")))
    for changed in (
        upload(b"two", "a"),
        upload(b"one", "b"),
        upload(b"one", "a", **{"Content-Type": "text/csv"}),
    ):
        assert code(await changed) == "approval_required"
    assert (await upload(b"one", "a", **{"X-HTTP-Method-Override": "DELETE"})).status_code == 201
    (seen,) = target.seen
    assert "x-http-method-override" not in seen.headers


async def test_a_proposal_made_by_hand_meets_the_same_guards(allowed, agent, target, connect):
    await connect(url=f"{target.url}/api?key=${{KEY}}")
    for number, (action, arguments) in enumerate(
        [
            ("POST /../x", {}),
            ("POST /%72efunds", {}),
            ("POST /refunds?amount=5000", {}),
            ("post /refunds", {}),
            ("POST @other/", {}),
            ("POST /refunds", {"headers": {"authorization": "mine"}}),
            ("POST /refunds", {"query": {"key": "mine"}}),
            ("POST /refunds", {"body": "amount=5000", "content_type": FORM["Content-Type"]}),
            ("POST /refunds", {"body": {}, "content_type": "application/json; charset=utf-16"}),
            ("POST /refunds", {"body": {}, "content_type": "a\r\nX: y+json"}),
            ("POST /refunds", {"query": {"account": ["closed"]}}),
            ("POST /refunds", {"amount": 1}),
            ("POST /refunds", []),
        ]
    ):
        proposal = {"key": str(number), "target": "payments", "action": action, "arguments": arguments}
        operation = await agent.actor.act(agent.assignment, "operations", **proposal)
        with refused("invalid_request"):
            await agent.actor.post(
                f"/v1/operations/{operation.id}/send", attempt_id=agent.assignment.attempt.id
            )
    assert target.seen == []


async def test_a_stop_ends_a_request_that_is_waiting(agent, pm, server, target):
    asking = asyncio.create_task(agent.refund(wait=30))
    await server.parked()
    await pm.post("/v1/tasks/dev/stop")
    assert code(await asking) == code(await agent.call("GET")) == "task_stopping"
    assert target.seen == []


async def test_nothing_is_sent_after_a_lapse_even_if_it_is_approved_meanwhile(
    agent, approver, server, target
):
    asking = asyncio.create_task(agent.refund(wait=30))
    await server.parked()
    await server.advance(2 * limits.DAY)
    await approve(approver, (await approver.list("/v1/operations"))[0])
    assert code(await asking) == code(await agent.call("GET")) == "lease_lost"
    assert target.seen == []


async def test_nothing_is_sent_once_the_workers_access_is_revoked(agent, admin, approver, server, target):
    asking = asyncio.create_task(agent.refund(wait=30))
    await server.parked()
    await admin.delete("/v1/principals/worker/access")
    await approve(approver, (await approver.list("/v1/operations"))[0])
    assert (code(await asking), target.seen) == ("no_access", [])


async def test_only_a_live_attempt_of_the_targets_workspace_gets_through(
    allowed, agent, admin, worker, target
):
    for actor in (admin, worker):
        assert code(await actor.send("GET", "/gateway/payments/refunds")) == "wrong_attempt"
    elsewhere = admin.within("elsewhere")
    await elsewhere.create("dev")
    stranger = elsewhere.holding(await elsewhere.claim("dev"))
    assert code(await stranger.send("GET", "/gateway/payments/refunds")) == "not_connected"
    assert code(await stranger.within("default").send("GET", "/gateway/payments/refunds")) == "no_access"
    assert target.seen == []


async def test_an_echoed_secret_reaches_no_answer_log_or_table(
    allowed, agent, server, target, connect, caplog
):
    caplog.set_level(logging.DEBUG, "requal")
    await connect(url=f"{target.url}/api?key=${{KEY}}")
    plain, escaped = SECRET.encode(), "".join(f"\\u{ord(letter):04x}" for letter in SECRET)
    encoded = base64.b64encode(f"Bearer {SECRET}".encode())
    masked = [
        response(200, {"echo": SECRET}, f"X-Echo: {SECRET}", f"Location: /?key={quote(SECRET)}"),
        response(401, b"Bad key " + plain),
        response(500, quote(SECRET, safe="").encode()),
        response(200, encoded),
        response(200, f'"{escaped}"'.encode()),
        response(200, gzip.compress(plain), "Content-Encoding: gzip"),
        response(200, zlib.compress(gzip.compress(plain)), "Content-Encoding: gzip, deflate"),
    ]
    withheld = [
        response(200, gzip.compress(plain), "Content-Type: application/gzip"),
        response(200, json.dumps(SECRET).encode("utf-16")),
        response(200, plain[::-1], "Content-Encoding: br"),
        response(200, gzip.compress(bytes(limits.TARGET_ANSWER_BYTES + 1)), "Content-Encoding: gzip"),
        response(999, plain),
        b"HTTP/1.1 " + plain + b"\r\n\r\n",
    ]
    answers = []
    for number, echo in enumerate([*masked, *withheld]):
        target.script = [echo, echo]
        read, write = await agent.call("GET"), await agent.refund(number)
        answers += read, write, await agent.refund(number)
        assert (
            "[secret]" in read.text and "[secret]" in write.text
            if echo in masked
            else code(read) and code(write)
        )

    stored = [base64.b64decode(body).decode() for (body,) in await server.sql("SELECT body FROM exchanges")]
    shown = [f"{answer.headers} {answer.text}" for answer in answers]
    everything = "\n".join([*stored, *shown, caplog.text, await all_traces(server)])
    assert (
        "EXAMPLEonly" not in everything and encoded.decode() not in everything and escaped not in everything
    )
