import asyncio

from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse

from tests.harness.actors import refused
from tests.harness.server import eventually
from tests.services.operations.support import Agent, resolve


async def test_the_poll_follows_its_protocol_and_an_applied_finding_settles_with_the_receipt(
    unknown, register, poll, admin
):
    lookup = await register(lookup_token="t0ken")
    lookup.reply = "in_progress"
    assert (await poll()).state == "received"
    ((headers, query),) = lookup.asked
    assert headers["authorization"] == "Bearer t0ken"
    assert query == {
        "operation_id": unknown.id,
        **{name: unknown[name] for name in ("idempotency_key", "target", "action", "digest")},
    }

    lookup.reply = JSONResponse({"finding": "applied", "result": {"release": "r-1"}, "more": "ignored"})
    settled = await poll()
    assert (settled.state, settled.result, settled.error) == ("succeeded", {"release": "r-1"}, None)
    await poll()
    assert len(lookup.asked) == 2
    for path in ("/v1/targets", "/v1/export"):
        shown = (await admin.send("GET", path)).text
        assert "t0ken" not in shown and "hush" not in shown


async def test_a_lookup_can_find_that_the_effect_ran_and_failed(agent, unknown):
    assert (await agent.look_up("applied", outcome="failed", result="Rolled back.")).state == "failed"
    assert (await agent.look_up("applied")).state == "failed"


async def test_not_found_however_often_is_one_fact_and_polls_back_off(server, agent, unknown, register, poll):
    lookup = await register(rejects_late_requests=True)
    for _ in range(5):
        found = await poll()
    await server.sweep("lookups")
    assert len(lookup.asked) == 5
    assert (found.state, [(entry.finding, entry.times) for entry in found.lookups]) == (
        "unknown",
        [("not_found", 5)],
    )
    assert (await agent.actor.event_kinds("dev")).count("operation.looked_up") == 1
    with refused("operation_unknown"):
        await agent.begin()


async def test_anything_but_a_well_formed_answer_proves_nothing(unknown, register, poll, caplog):
    lookup, elsewhere = await register(rejects_late_requests=True), await register("other")
    absent = {"finding": "absent_final"}
    replies = [
        JSONResponse(absent, 404),
        JSONResponse(absent, 500),
        RedirectResponse(elsewhere.url),
        PlainTextResponse("<html>Sign in</html>"),
        PlainTextResponse("[" * 100_000),
        PlainTextResponse(b"\xff\xfe\xfd"),
        JSONResponse([absent]),
        JSONResponse({"finding": "gone"}),
        JSONResponse({**absent, "padding": "x" * 2**20}),
    ]
    for lookup.reply in replies:
        found = await poll()
    assert (found.state, [(entry.finding, entry.times) for entry in found.lookups]) == (
        "unknown",
        [("error", len(replies))],
    )
    assert elsewhere.asked == []
    assert "answered 404" in caplog.text and "hush" not in caplog.text


async def test_a_final_absence_counts_only_from_our_own_poll_of_a_target_that_rejects_late_requests(
    agent, unknown, register, poll
):
    (await register()).reply = "absent_final"
    assert (await poll()).state == "unknown"
    (await register(rejects_late_requests=True)).reply = "absent_final"
    assert (await agent.look_up("absent_final")).state == "unknown"

    assert (await poll()).state == "not_applied"
    assert (await agent.begin()).idempotency_key != unknown.idempotency_key


async def test_the_refusal_of_a_barred_request_does_not_hide_the_next_send(
    agent, admin, allowed, register, poll
):
    (await register(rejects_late_requests=True)).reply = "absent_final"
    await agent.propose()
    await agent.begin()
    await agent.act("yield")
    await poll()
    later = Agent(admin, await admin.claim("dev"))
    await later.send("unknown")
    assert (await agent.record("failed", error="The target answered 410 Gone")).state == "unknown"


async def test_progress_found_under_a_disproved_replay_speaks_for_the_first_send(agent, admin, unknown):
    await admin.put("/v1/targets/prod", replay_window_seconds=600)
    await agent.send("not_applied")
    assert (await agent.look_up("in_progress", send=2)).state == "received"


async def test_an_answer_that_was_overtaken_disproves_no_later_send(
    server, agent, unknown, register, approver
):
    lookup, answer = await register(rejects_late_requests=True), asyncio.Event()
    lookup.reply = when(answer, "absent_final")
    polling = asyncio.create_task(server.sweep("lookups"))
    await eventually(lambda: lookup.asked)
    await resolve(approver, unknown, "not_applied")
    await agent.send("unknown")
    answer.set()
    await polling
    assert [send.state for send in (await agent.read()).sends] == ["not_applied", "unknown"]


async def test_a_slow_lookup_url_holds_up_no_other_target(server, agent, start, unknown, register):
    slow, quick, answer = await register(), await register("staging"), asyncio.Event()
    slow.reply, quick.reply = when(answer, "not_found"), "applied"
    polling = asyncio.create_task(server.sweep("lookups"))
    await eventually(lambda: slow.asked)

    other = await start("ops")
    await other.propose(target="staging")
    await other.begin()
    await other.record("unknown")
    await eventually(lambda: quick.asked)
    answer.set()
    await polling
    assert (await other.read()).state == "succeeded"
    assert (await agent.read()).lookups[0].finding == "not_found"  # and no timeout


async def test_two_replicas_ask_once(server, unknown, register):
    lookup, replica = await register(), await server.another()
    await asyncio.gather(server.sweep("lookups"), replica.sweep("lookups"))
    assert len(lookup.asked) == 1


async def test_a_promise_needs_a_lookup_url_and_only_an_admin_makes_it(admin, approver):
    for bad in ({"rejects_late_requests": True}, {"lookup_url": "file:///x"}, {"replay_window_seconds": 0}):
        with refused("invalid_request"):
            await admin.put("/v1/targets/prod", **bad)
    with refused("role_required"):
        await approver.put("/v1/targets/prod", replay_window_seconds=600)


def when(event, finding):
    async def reply(*request):
        await event.wait()
        await JSONResponse({"finding": finding})(*request)

    return reply
