import asyncio
import json

import pytest
from jsonschema import Draft202012Validator

from requal.contract import limits
from requal.outbound.mcp import version
from requal.services.monitoring import status
from tests.api.mcp.support import answer_in, connected, post
from tests.harness.actors import Actor, refused


@pytest.fixture
async def held(pm, worker):
    await pm.create("dev")
    return worker.holding(await worker.claim("dev"))


@pytest.mark.parametrize("token", [None, "rq_" + "0" * 64])
async def test_without_a_good_token_nothing_is_answered(server, token):
    response = await post(Actor(server.http, token), "find_trouble")
    assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")
    assert response.headers["WWW-Authenticate"] == "Bearer"


async def test_revoked_access_is_refused_at_the_next_call(admin, pm):
    assert answer_in(await post(pm, "find_trouble")).tasks == []
    await admin.delete("/v1/principals/pm/access")
    assert (await post(pm, "find_trouble")).json()["code"] == "no_access"


async def test_each_credential_is_offered_its_own_tools_and_refused_the_others(server, pm, reviewer, held):
    await pm.create("other")
    async with connected(server, reviewer) as reader, connected(server, held) as agent:
        assert set(await reader.tools()) == {"find_trouble", "diagnose", "read_report"}
        assert not {"claim", "diagnose", "stop"} & set(await agent.tools())
        for caller in (reader, agent):
            for tool, arguments in [
                ("stop", {"task_id": "dev"}),
                ("claim", {}),
                ("claim", {"task_id": "other"}),
                ("request_grant", {"tasks": ["dev"], "reason": "Mine."}),
            ]:
                with refused("role_required"):
                    await caller(tool, **arguments)
        for tool, arguments in [("find_trouble", {}), ("diagnose", {"task_id": "other"})]:
            with refused("wrong_attempt"):
                await agent(tool, **arguments)


async def test_concurrent_callers_on_any_replica_see_only_their_own_workspace(server, admin):
    replicas = [server, await server.another()]
    for name in "ab":
        await admin.within(name).create("dev", title=name)
    asked = [(replica, name) for replica in replicas for name in "abababab"]
    answers = await asyncio.gather(
        *(post(admin.on(replica).within(name), "diagnose", '{"task_id": "dev"}') for replica, name in asked)
    )
    assert [answer_in(answer).status.title for answer in answers] == [name for _, name in asked]


async def test_every_tool_has_a_description_and_a_plain_closed_schema(server, admin):
    async with connected(server, admin) as agent:
        tools = await agent.tools()
    for tool in tools.values():
        Draft202012Validator.check_schema(tool.input_schema)
        assert tool.description
        assert tool.input_schema["additionalProperties"] is False
        assert "$ref" not in json.dumps(tool.input_schema)
    assert "diagnosed" in tools["recover"].input_schema["properties"]["expected_attempt"]["description"]
    assert "attempt_id" not in tools["record_result"].input_schema["required"]


async def test_arguments_are_stored_exactly_or_refused_as_over_rest(held, pm):
    for arguments, cause in [
        ("0.10000000000000000001", "cannot keep exactly"),
        ("NaN", "cannot keep exactly"),
        ('"\\u0000"', "U+0000"),
        ('"\\ud800"', "U+D800"),
        ("[" * 300 + "]" * 300, "nested deeper"),
        (f'"{"x" * limits.ARGUMENTS_BYTES}"', "the limit is"),
        ('1, "argumnets": 2', "argumnets: there is no such field"),
        ('1, "wait_seconds": "5"', "wait_seconds"),
    ]:
        call = f'{{"key": "k", "target": "t", "action": "a", "arguments": {arguments}}}'
        problem = answer_in(await post(held, "propose_operation", call))
        assert problem.code == "invalid_request" and cause in problem.detail
    assert (
        "appears twice" in (await post(held, "heartbeat", '{"progress": 1, "progress": 2}')).json()["detail"]
    )
    assert await pm.list("/v1/operations") == []


async def test_a_failure_report_lands_whatever_it_holds(held):
    summary = "\\ud800" + "x" * 5 * limits.MIB
    report = answer_in(await post(held, "report", f'{{"outcome": "failed", "summary": "{summary}"}}'))
    assert report.summary.startswith("\ufffd") and "characters cut" in report.summary


async def test_malformed_requests_are_refused_and_never_a_fault(held):
    assert (await post(held, "heartbeat", f'"{"x" * limits.BODY_BYTES}"')).status_code == 413
    assert (await post(held, "heartbeat", "{")).status_code == 422
    assert "error" in (await post(held, "heartbeat", "[]")).json()
    assert "no such tool" in (await post(held, "approve")).json()["error"]["message"]
    accept = {"Accept": "application/json, text/event-stream"}
    assert (await held.send("POST", "/mcp", json={"params": 1}, headers=accept)).status_code == 400
    assert (await held.send("GET", "/mcp")).status_code == 405


async def test_a_proxy_may_forward_any_host_name(pm):
    assert answer_in(await post(pm, "find_trouble", Host="requal.example")).tasks == []


async def test_only_a_page_on_loopback_or_at_the_public_url_is_served(server, pm):
    pm = pm.on(await server.another(public_url="https://Requal.example:443/ops"))
    for origin in ("https://requal.example", "http://localhost:6274", "http://[::1]"):
        assert answer_in(await post(pm, "find_trouble", Origin=origin)).tasks == []
    for origin in ("http://other.example", "http://requal.example", "http://localhost.example", "null", ""):
        response = await post(pm, "find_trouble", Origin=origin, Host="other.example")
        assert (response.status_code, response.json()["code"]) == (403, "no_access"), origin


async def test_only_the_tools_that_end_the_work_of_others_are_destructive(server, admin):
    async with connected(server, admin) as agent:
        tools = await agent.tools()
    hints = {name: tool.annotations.destructive_hint for name, tool in tools.items()}
    assert {name for name, hint in hints.items() if hint is not False} == {"stop", "recover"}


async def test_only_a_tool_that_writes_makes_a_workspace(admin):
    for tool, names in (("find_trouble", ["default"]), ("claim", ["default", "prdo"])):
        answer_in(await post(admin.within("prdo"), tool))
        assert [workspace.name for workspace in await admin.list("/v1/workspaces")] == names


async def test_a_fault_in_a_tool_gives_nothing_away(pm, monkeypatch, caplog):
    async def broken(*_):
        raise RuntimeError("the password is hunter2")

    monkeypatch.setattr(status, "status", broken)
    response = await post(pm, "diagnose", '{"task_id": "dev"}')
    assert answer_in(response).code == "internal_error"
    assert "hunter2" not in response.text and "hunter2" in caplog.text


async def test_an_old_sdk_is_named_and_rest_goes_on(pm, monkeypatch):
    monkeypatch.setattr(version.metadata, "version", lambda _: "1.30.0")
    response = await post(pm, "find_trouble")
    assert (response.status_code, response.json()["code"]) == (501, "not_installed")
    assert "1.30.0 is installed" in response.json()["detail"]
    assert (await pm.create("dev")).state == "inbox"
