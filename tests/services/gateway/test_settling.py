"""Lost replies, callers that hang up, and targets that are slow."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from requal.contract import limits
from requal.services.runtime.quotas import Quotas
from tests.client.support import refusing_socket
from tests.harness.actors import refused
from tests.harness.server import eventually, serving
from tests.services.gateway.support import Agent, Target, code, held_until, lose_reply, response
from tests.services.operations.support import resolve

pytestmark = pytest.mark.usefixtures("allowed")

EVIDENCE = {
    "action": "POST /refunds",
    "read": "GET /refunds?amount={arguments.body.amount}",
    "applied": "answer.body.data.exists(one, one.key == idempotency_key)",
    "result": "answer.body.data.filter(one, one.key == idempotency_key)[0]",
}


async def state(admin):
    (operation,) = await admin.list("/v1/operations")
    return operation.state


async def test_inside_a_replay_window_a_lost_reply_is_fetched_under_the_same_key(agent, target, connect):
    await connect(replay_window_seconds=600)
    target.honours_keys, target.script = True, [lose_reply, lose_reply]
    answer = await agent.refund()

    assert (answer.status_code, answer.json(), len(target.seen), len(target.effects)) == (
        201,
        {"id": 1},
        3,
        1,
    )


async def test_replays_are_few_and_end_with_the_window(agent, server, target, connect):
    await connect(replay_window_seconds=600)
    target.honours_keys, target.script = True, [lose_reply] * 9
    assert code(await agent.refund()) == "operation_unknown"
    await server.advance(601)

    assert code(await agent.refund()) == "operation_unknown"
    assert (len(target.seen), len(target.effects)) == (4, 1)


async def test_with_no_window_and_no_evidence_it_stays_unknown_until_a_person_says(
    agent, server, target, approver
):
    target.script = [lose_reply]
    first = await agent.refund()
    await server.sweep()
    assert code(first) == code(await agent.refund(wait=30)) == "operation_unknown"
    assert code(await agent.refund(key="new", wait=30)) == "operation_unsettled"

    await resolve(approver, await agent.operation(first), "succeeded")
    assert code(await agent.refund()) == "operation_settled"
    assert len(target.seen) == 1


async def test_evidence_settles_it_while_the_agent_asks(agent, target, connect):
    await connect(evidence=[EVIDENCE])
    target.script = [lose_reply]
    answer = await agent.refund()

    assert (answer.status_code, answer.json()["id"], len(target.effects)) == (200, 1, 1)
    assert target.seen[-1].address == "/api/refunds?amount=100"


async def test_evidence_never_proves_absence_and_is_read_again_with_nobody_asking(
    agent, admin, server, target, connect
):
    await connect(evidence=[EVIDENCE])
    target.script = [lose_reply, response(200, {"data": []}), response(500), response(200, {"other": 1})]
    first = await agent.refund()
    assert code(first) == "operation_unknown"
    states = []
    for _ in range(3):
        await server.advance(300)
        await server.sweep("lookups")
        states.append(await state(admin))

    assert states == ["unknown", "unknown", "succeeded"]
    assert [one.finding for one in (await agent.operation(first)).lookups] == [
        "not_found",
        "error",
        "applied",
    ]
    assert ((await agent.refund()).json()["id"], len(target.effects)) == (1, 1)


async def test_a_send_outlives_its_caller_and_its_attempt(agent, admin, approver, successor, target):
    release = asyncio.Event()
    target.script = [held_until(release)]
    asking = asyncio.create_task(agent.refund())
    await eventually(lambda: target.effects)
    asking.cancel()
    later = await successor()
    with refused("operation_in_flight"):
        await resolve(approver, (await admin.list("/v1/operations"))[0], "not_applied")
    release.set()

    answer = await later.refund(wait=30)
    assert (answer.json(), answer.headers["Requal-Replayed"], len(target.seen)) == ({"id": 1}, "true", 1)


async def test_a_send_whose_replica_is_gone_turns_unknown_at_its_time_limit(
    agent, admin, server, target, worker, monkeypatch
):
    monkeypatch.setattr("requal.services.gateway.gateway._CLOSE_SECONDS", 0)
    target.script = [held_until(asyncio.Event())]
    async with serving(server.dsn, admin.token) as other:
        asking = asyncio.create_task(Agent(worker.on(other), agent.assignment).refund())
        await eventually(lambda: target.effects)
        asking.cancel()
    await server.sweep("unknown_operations")
    assert await state(admin) == "in_flight"
    await server.advance(36)
    await server.sweep("unknown_operations")

    assert (await state(admin), (await admin.get("/v1/tasks/dev")).state) == ("unknown", "active")


async def test_a_target_that_cannot_be_reached_applied_nothing(agent, admin, connect):
    with refusing_socket() as (_, url):
        await connect(url=url)
        assert code(await agent.refund()) == code(await agent.call("GET")) == "target_failed"
    assert await state(admin) == "not_applied"
    await connect()
    assert (await agent.refund()).status_code == 201


async def test_a_target_that_drips_is_cut_off_at_the_time_limit(agent, target, connect):
    async def drip(writer, _):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not writer.is_closing():
            writer.write(b".")
            await asyncio.sleep(0.1)

    await connect(timeout_seconds=1)
    target.script = [drip]
    answer = await agent.refund()
    assert code(answer) == "operation_unknown" and "no answer within 1 s" in answer.text


async def test_an_endless_answer_is_cut_off_and_its_status_still_counts(agent, admin, target):
    async def endless(writer, _):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            writer.write(bytes(limits.MIB))
            await writer.drain()

    target.script = [endless, endless]
    write, read = await agent.refund(), await agent.call("GET")

    assert (code(write), code(read), await state(admin)) == (
        "operation_settled",
        "target_failed",
        "succeeded",
    )
    assert all(f"over {limits.TARGET_ANSWER_BYTES} bytes" in answer.text for answer in (write, read))
    assert (code(await agent.refund()), len(target.effects)) == ("operation_settled", 1)


async def test_a_slow_target_holds_no_connection_and_delays_no_other(
    agent, server, target, connect, monkeypatch
):
    monkeypatch.setattr(limits, "CALLS_PER_TARGET", 12)  # the pool has 5 connections
    release = asyncio.Event()
    target.script = [held_until(release)] * 12
    slow = asyncio.gather(*map(agent.refund, range(12)))
    await eventually(lambda: len(target.effects) == 12)
    assert code(await agent.refund(12)) == "overloaded"
    async with Target().listening() as other:
        await connect("mail", other.url)
        assert (await agent.refund(to="mail")).status_code == 201
    release.set()

    assert {answer.status_code for answer in await slow} == {201}


@pytest.mark.parametrize("setting", ["url", "idempotency_header"])
async def test_nothing_is_replayed_to_where_its_key_is_not_known(agent, target, connect, setting):
    target.honours_keys, target.script = True, [lose_reply]
    await agent.refund()
    await connect(replay_window_seconds=600, **{setting: f"{target.url}/v2" if setting == "url" else "X-Key"})
    refused_again = await agent.refund()
    assert (code(refused_again), len(target.seen)) == ("operation_unknown", 1)
    assert not (await agent.operation(refused_again)).replayable

    await connect(replay_window_seconds=600, timeout_seconds=5)
    assert ((await agent.refund()).status_code, len(target.effects)) == (201, 1)


async def test_a_send_is_not_disproved_by_a_target_that_it_never_went_to(
    agent, admin, server, target, connect
):
    target.script = [lose_reply, *[response(200, {"finding": "absent_final"})] * 2]
    await agent.refund()

    async def state_after_a_poll(url):
        await connect(url=url, lookup_url=f"{url}/lookup", rejects_late_requests=True)
        await server.advance(300)
        await server.sweep("lookups")
        return await state(admin)

    assert await state_after_a_poll(f"{target.url}/v2") == "unknown"
    assert (code(await agent.refund()), len(target.effects)) == ("operation_unknown", 1)
    assert await state_after_a_poll(f"{target.url}/api") == "not_applied"


async def test_a_replays_refusal_is_not_passed_off_as_the_answer(agent, target, connect):
    await connect(replay_window_seconds=600)
    target.script = [lose_reply, *[response(400, {"error": "already refunded"})] * 3]
    assert (code(await agent.refund()), len(target.effects)) == ("operation_unknown", 1)


async def test_one_attempts_many_writes_do_not_all_wait_for_a_connection(agent, target, monkeypatch):
    turn, waiting = Quotas.turn, [0]

    @asynccontextmanager
    async def counted_turn(self, credential):
        waiting.append(waiting[-1] + 1)
        async with turn(self, credential):
            yield
        waiting.append(waiting[-1] - 1)

    monkeypatch.setattr(Quotas, "turn", counted_turn)
    answers = await asyncio.gather(*map(agent.refund, range(30)))
    assert ({answer.status_code for answer in answers}, len(target.effects)) == ({201}, 30)
    assert 0 < max(waiting) <= 4, "whoever waits too long for a turn gets a 503"


@pytest.mark.parametrize(
    "body", [b"NaN", b"1e999", rb'"\u0000\ud800"', b"[" * 900 + b"]" * 900, b"9" * 5000, b"\xff\0"], ids=len
)
async def test_an_answer_that_cannot_be_a_result_is_still_recorded_and_passed_on(agent, admin, target, body):
    target.script = [response(200, body)]
    assert [(await agent.refund()).content for _ in range(2)] == [body, body]
    assert await state(admin) == "succeeded"
