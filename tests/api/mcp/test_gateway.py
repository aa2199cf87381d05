"""The official client, through the gateway, to servers that count their calls."""

import asyncio
import json
import logging
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import psutil
import pytest
from mcp import MCPError
from mcp.server import MCPServer
from starlette.responses import Response, StreamingResponse

from requal.server import logs
from tests.api.mcp.support import refusal_in, through_gateway
from tests.harness.actors import refused
from tests.harness.invariants import check_invariants
from tests.harness.server import eventually, listening, serving
from tests.harness.traces import all_traces
from tests.server.support import logging_put_back

SECRET = "sk_live_0a1b2c3d4e5f"


@pytest.fixture
async def server(dsn):
    async with serving(dsn, target_commands=True) as server:
        await server.admin.put("/v1/secrets/KEY", value=SECRET)
        yield server
        await check_invariants(server)
        assert SECRET not in await all_traces(server)


@pytest.fixture
async def held(admin, worker):
    await admin.create("work")
    return await worker.claim("work")


@pytest.fixture
async def allowed(admin):
    await admin.post("/v1/policies", decision="allow")


class Program:
    def __init__(self, file):
        self.file = file
        script = str(Path(__file__).with_name("stdio_server.py"))
        self.connection = {
            "kind": "mcp",
            "command": [sys.executable, "-S", script, str(file)],
            "env": {"KEY": "${KEY}", "LC_ALL": "C"},
        }

    @property
    def calls(self):
        return list(map(json.loads, self.file.read_text().splitlines())) if self.file.exists() else []


@pytest.fixture
async def program(admin, tmp_path):
    program = Program(tmp_path / "calls")
    await admin.put("/v1/targets/tools", connection=program.connection)
    return program


class Remote:
    """The SDK's own server. A `fault` answers in its place, once a call has been counted."""

    def __init__(self):
        self.calls, self.fault, self.app = [], None, None

    @asynccontextmanager
    async def running(self):
        tools = MCPServer("remote")

        @tools.tool()
        def pay(amount: int) -> dict[str, str]:
            return {"paid": str(amount), "with": self.calls[-1][b"authorization"].decode()}

        self.app = tools.streamable_http_app()
        async with tools.session_manager.run():
            yield

    async def __call__(self, scope, receive, send):
        headers = dict(scope["headers"])
        if headers.get(b"mcp-method") == b"server/discover" and self.is_legacy:
            return await Response(status_code=400)(scope, receive, send)
        if b"idempotency-key" in headers:
            self.calls.append(headers)
            if self.fault:
                return await self.fault(scope, receive, send)
        return await self.app(scope, receive, send)


@asynccontextmanager
async def remote_target(admin, *, is_legacy=False, **settings):
    remote = Remote()
    remote.is_legacy = is_legacy
    with logging_put_back():  # the SDK's server configures it
        async with listening(remote) as url:
            connection = {"kind": "mcp", "url": f"{url}/mcp", "headers": {"Authorization": "Bearer ${KEY}"}}
            await admin.put("/v1/targets/remote", connection=connection | settings)
            yield remote


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_read_passes_and_a_write_waits_and_happens_once(server, admin, held, program, mode):
    exact = {"n": 2**63 + 1, "none": None, "text": "é\n"}
    async with through_gateway(server, held, "tools", mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools if "requal_key" in tool.input_schema["properties"]] == [
            *("look", "set", "write")
        ]
        seen = json.loads((await client.call_tool("look", {})).content[0].text)
        assert seen == {"KEY": "[secret]", "LC_ALL": "C"}, "its whole environment"
        assert await server.count("operations") == 0

        waiting = refusal_in(await client.call_tool("write", exact))
        assert waiting.code == "approval_required" and "same request again" in waiting.detail
        assert len(program.calls) == 1
        operation = await admin.get(f"/v1/operations/{waiting.operation_id}")
        await admin.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)
        first, again = [await client.call_tool("write", exact, meta={"smuggled": 1}) for _ in range(2)]

    assert not first.is_error and first.content == again.content
    assert (first.meta["requal/replayed"], again.meta["requal/replayed"]) == (False, True)
    (sent,) = program.calls[1:]
    assert sent["arguments"] == exact == operation.arguments
    assert list(sent["_meta"]) == ["requal/idempotency-key"]


async def test_only_a_new_key_or_an_idempotent_tool_is_sent_again(server, held, program, allowed):
    async with through_gateway(server, held, "tools") as client:
        for key in ("", None, "second", "second"):
            assert not (await client.call_tool("write", {"requal_key": key})).is_error
        for _ in range(2):
            await client.call_tool("set", {})
        assert refusal_in(await client.call_tool("write", {})).code == "operation_repeated"
    assert [(call["name"], call["arguments"]) for call in program.calls] == [
        *[("write", {})] * 2,
        *[("set", {})] * 2,
    ]


async def test_what_is_refused_never_reaches_the_server(server, admin, worker, held, program, allowed):
    await admin.post("/v1/policies", decision="forbid", action="write")
    await admin.post("/v1/policies", decision="forbid", action="look")
    async with through_gateway(server, held, "tools") as client:
        for tool, arguments, code in [
            ("write", {}, "policy_forbids"),
            ("look", {}, "policy_forbids"),
            ("WRITE", {}, "not_found"),
            ("set", {"requal_key": ["k"]}, "invalid_request"),
            ("set", {"text": "x" * 300_000}, "invalid_request"),
        ]:
            assert refusal_in(await client.call_tool(tool, arguments)).code == code

        params = '{"name": "set", "arguments": {"n": 1, "n": 2}}'
        twice = f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}'
        assert (await worker.holding(held).send("POST", "/gateway/tools", content=twice)).status_code == 422

        await admin.post("/v1/tasks/work/stop", reason="Enough.")
        assert refusal_in(await client.call_tool("set", {})).code == "task_stopping"
        await server.lapse()
        assert refusal_in(await client.call_tool("set", {})).code == "lease_lost"
    assert program.calls == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("crash", "exited with status 3"),
        ("hang", "no answer within 3 s"),
        ("flood", "over 4194304 bytes"),
        ("babble", "other than MCP"),
    ],
)
async def test_a_failed_server_is_started_again_with_no_call_repeated(
    server, admin, held, program, allowed, fault, cause, capfd
):
    seconds = 3 if fault == "hang" else 30
    await admin.put("/v1/targets/tools", connection=program.connection | {"timeout_seconds": seconds})
    async with through_gateway(server, held, "tools") as client:
        for _ in range(2):
            lost = refusal_in(await client.call_tool("write", {"then": fault}))
            assert lost.code == "operation_unknown" and cause in lost.detail
        assert not (await client.call_tool("write", {})).is_error
    failed, fresh = program.calls
    assert failed["pid"] != fresh["pid"]
    await eventually(lambda: not psutil.pid_exists(failed["pid"]))
    assert SECRET not in capfd.readouterr().err


async def test_a_rejection_is_the_tools_answer_and_a_fault_proves_nothing(server, held, program, allowed):
    async with through_gateway(server, held, "tools") as client:
        rejected = await client.call_tool("write", {"then": "reject"})
        assert rejected.is_error and rejected.content[0].text == "No such thing for [secret]"
        assert refusal_in(await client.call_tool("write", {"then": "break"})).code == "operation_unknown"
        assert refusal_in(await client.call_tool("look", {"then": "break"})).code == "target_failed"
    assert len({call["pid"] for call in program.calls}) == 1


async def test_an_error_for_a_replay_settles_nothing(server, admin, held, program, allowed):
    await admin.put("/v1/targets/tools", connection=program.connection, replay_window_seconds=600)
    async with through_gateway(server, held, "tools") as client:
        lost = refusal_in(await client.call_tool("write", {"then": "break, then reject"}))
    assert (lost.code, len(program.calls)) == ("operation_unknown", 4)


async def test_evidence_settles_a_call_whose_server_crashed(server, admin, held, program, allowed):
    evidence = {"action": "write", "read": "look", "applied": "!answer.body.isError", "result": "'found'"}
    await admin.put("/v1/targets/tools", connection=program.connection, evidence=[evidence])
    async with through_gateway(server, held, "tools") as client:
        result = await client.call_tool("write", {"then": "crash"})
    assert not result.is_error and "found" in result.content[0].text
    assert [call["name"] for call in program.calls] == ["write", "look"]


async def test_an_operation_that_was_proposed_is_sent(admin, worker, held, program, allowed):
    async def send(action, arguments):
        key = json.dumps([action, arguments])
        proposed = await worker.act(
            held, "operations", key=key, target="tools", action=action, arguments=arguments
        )
        return await worker.post(f"/v1/operations/{proposed.id}/send", attempt_id=held.attempt.id)

    for _ in range(2):
        sent = await send("write", {"n": 1})
        assert sent.state == "succeeded" and "[secret]" in sent.result.content[0].text
    with refused("invalid_request"):
        await send("write", [1])
    with refused("target_failed"):
        await send("WRITE", {})
    assert len(program.calls) == 1


async def test_a_new_secret_gets_a_new_process_and_none_outlives_its_replica(dsn, server, held, program):
    async with (
        serving(dsn, server.admin.token, target_commands=True) as other,
        through_gateway(other, held, "tools") as client,
    ):
        await asyncio.gather(*(client.call_tool("look", {}) for _ in range(5)))
        await server.admin.put("/v1/secrets/KEY", value="another value")
        await client.call_tool("look", {})
    pids = {call["pid"] for call in program.calls}
    assert len(pids) == 2 and not any(map(psutil.pid_exists, pids))


async def test_a_command_needs_the_setting_on_the_replica_that_would_run_it(server, held, program):
    other = await server.another()
    with refused("commands_disabled"):
        await other.admin.put("/v1/targets/more", connection=program.connection)
    async with through_gateway(other, held, "tools") as client:
        assert "REQUAL_TARGET_COMMANDS" in refusal_in(await client.call_tool("look", {})).detail


@pytest.mark.parametrize(
    ("command", "cause"), [(["no-such-program"], "cannot be run"), (["false"], "exited with status 1")]
)
async def test_a_command_that_does_not_start_says_why(server, admin, held, command, cause):
    await admin.put("/v1/targets/tools", connection={"kind": "mcp", "command": command})
    async with through_gateway(server, held, "tools") as client:
        with pytest.raises(MCPError, match=cause):
            await client.list_tools()
        assert cause in refusal_in(await client.call_tool("write", {})).detail
    assert await server.count("operations") == 0


@pytest.mark.parametrize("is_legacy", [False, True])
async def test_a_server_by_url_gets_the_secret_and_may_restart(server, admin, held, allowed, is_legacy):
    async with (
        remote_target(admin, is_legacy=is_legacy) as remote,
        through_gateway(server, held, "remote") as client,
    ):
        for amount in (1, 2):
            async with remote.running():
                for _ in range(2):
                    paid = await client.call_tool("pay", {"amount": amount})
                    assert paid.structured_content == {"paid": str(amount), "with": "Bearer [secret]"}
    assert {call[b"authorization"] for call in remote.calls} == {f"Bearer {SECRET}".encode()}
    # The restarted server turned away one request of the session that it had forgotten.
    assert len(remote.calls) == (3 if is_legacy else 2)
    assert held.token not in str(remote.calls)


@pytest.mark.parametrize("status", [400, 500])
async def test_a_call_that_may_have_run_is_not_made_again_in_a_new_session(
    server, admin, held, allowed, status
):
    async with (
        remote_target(admin, is_legacy=True) as remote,
        remote.running(),
        through_gateway(server, held, "remote") as client,
    ):
        remote.fault = Response(status_code=status)
        assert refusal_in(await client.call_tool("pay", {"amount": 1})).code == "operation_unknown"
    assert len(remote.calls) == 1


async def test_a_call_outlives_its_client_and_delays_no_other(server, admin, held, program, allowed):
    released = asyncio.Event()
    async with remote_target(admin) as remote, remote.running():

        async def slow(*request):
            await released.wait()
            await remote.app(*request)

        remote.fault = slow
        async with through_gateway(server, held, "remote") as client:
            amounts = range(8)  # more than the pool has connections
            calls = [asyncio.create_task(client.call_tool("pay", {"amount": n})) for n in amounts]
            await eventually(lambda: len(remote.calls) == len(amounts))
            for call in calls:
                call.cancel()
            await asyncio.wait(calls)
        async with through_gateway(server, held, "tools") as client:
            assert not (await client.call_tool("write", {})).is_error
        released.set()
        async with through_gateway(server, held, "remote", wait=30) as client:
            for amount in amounts:
                assert (await client.call_tool("pay", {"amount": amount})).meta["requal/replayed"]
    assert len(remote.calls) == len(amounts)


async def test_a_secret_that_is_gone_or_fits_no_header_is_named(server, admin, held):
    async with remote_target(admin), through_gateway(server, held, "remote") as client:
        await admin.put("/v1/secrets/KEY", value="two\nlines")
        assert "header Authorization" in refusal_in(await client.call_tool("pay", {})).detail
        await admin.delete("/v1/secrets/KEY")
        assert "requal secrets set KEY" in refusal_in(await client.call_tool("pay", {})).detail


async def test_an_idle_server_is_stopped_and_the_next_call_starts_it(server, held, program, monkeypatch):
    monkeypatch.setattr("requal.outbound.mcp.session._IDLE_SECONDS", 0.05)
    async with through_gateway(server, held, "tools") as client:
        for _ in range(2):
            assert not (await client.call_tool("look", {})).is_error
            await eventually(lambda: not psutil.pid_exists(program.calls[-1]["pid"]))


async def dripping(chunk, pause):
    for _ in range(1_000):
        yield chunk
        await asyncio.sleep(pause)


@pytest.mark.parametrize(
    ("fault", "code", "cause"),
    [
        (lambda: StreamingResponse(dripping(b" ", 0.05)), "operation_unknown", "no answer within 3 s"),
        (lambda: StreamingResponse(dripping(b" " * 2**16, 0)), "operation_unknown", "over 4194304 bytes"),
        (lambda: Response(SECRET, media_type="application/json"), "operation_unknown", "MCP error"),
        (lambda: Response(status_code=307, headers={"location": "/mcp"}), "target_failed", "answered 307"),
        (lambda: Response(SECRET, 401), "target_failed", "answered 401"),
    ],
)
async def test_a_bad_answer_by_url_is_named_and_not_logged(
    server, admin, held, allowed, fault, code, cause, capsys
):
    async with (
        remote_target(admin, timeout_seconds=3 if "no answer" in cause else 30) as remote,
        remote.running(),
        through_gateway(server, held, "remote") as client,
    ):
        logs.configure()
        logging.getLogger().setLevel(logging.DEBUG)
        await client.list_tools()
        remote.fault = fault()
        problem = refusal_in(await client.call_tool("pay", {"amount": 1}))
        assert problem.code == code and cause in problem.detail and len(remote.calls) == 1
        remote.fault = None
        assert not (await client.call_tool("pay", {"amount": 2})).is_error
    assert SECRET not in capsys.readouterr().err + problem.detail
