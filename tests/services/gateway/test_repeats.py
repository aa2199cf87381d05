"""The same request again."""

import asyncio

from tests.harness.server import eventually
from tests.services.gateway.support import Agent, code, held_until, response
from tests.services.runtime.support import peer_of


def told(answer):
    return answer.json()["id"], "Requal-Replayed" in answer.headers


async def test_straight_after_it_settled_it_gets_the_stored_answer(allowed, agent, target):
    first = await agent.call(json={"a": 1, "b": 2})
    await agent.call("GET")
    again = await agent.call(json={"b": 2.0, "a": 1})

    assert (again.status_code, again.content, again.headers["content-type"]) == (
        201,
        first.content,
        "application/json",
    )
    assert (told(first), told(again), len(target.effects)) == ((1, False), (1, True), 1)


async def test_after_another_write_it_is_neither_swallowed_nor_sent_twice(allowed, agent, target, connect):
    await connect("mail")
    await agent.refund(1)
    await agent.refund(2, to="mail")
    assert told(await agent.refund(1)) == (1, True)
    await agent.refund(2)

    assert code(await agent.refund(1)) == code(await agent.refund(1)) == "operation_repeated"
    assert told(await agent.refund(1, key="again")) == (4, False)
    await agent.refund(3)
    assert told(await agent.refund(1, key="again")) == (4, True)
    assert len(target.effects) == 5


async def test_a_later_attempt_gets_each_answer_once(allowed, agent, successor, target):
    await agent.refund(1), await agent.refund(2)
    later = await successor()

    assert [told(await later.refund(n)) for n in (1, 2, 2)] == [(1, True), (2, True), (2, True)]
    assert code(await later.refund(1)) == "operation_repeated"
    assert len(target.effects) == 2


async def test_another_task_makes_its_own_operation(allowed, agent, pm, worker):
    await pm.create("other")
    await agent.refund()
    assert told(await Agent(worker, await worker.claim("other")).refund()) == (2, False)


async def test_what_is_repeatable_is_a_new_operation_once_settled(allowed, agent, connect):
    assert [told(await agent.call("PUT", json=1)) for _ in range(2)] == [(1, False), (2, False)]
    await connect(repeatable=["POST /ping"])
    assert told(await agent.call("PUT", json=1)) == (2, True)
    assert [told(await agent.call("POST", "/ping")) for _ in range(2)] == [(3, False), (4, False)]


async def test_while_it_is_in_flight_repeats_on_any_replica_wait_for_its_answer(
    allowed, agent, server, target, worker
):
    other, release = await peer_of(server), asyncio.Event()
    target.script = [held_until(release)]
    first = asyncio.create_task(agent.call("PUT", json=1))
    await eventually(lambda: target.effects)
    assert code(await agent.call("PUT", json=1)) == "operation_in_flight"
    elsewhere = Agent(worker.on(other), agent.assignment)
    repeats = asyncio.gather(*(elsewhere.call("PUT", json=1, wait=30) for _ in range(5)))
    keyed = asyncio.create_task(agent.call("PUT", json=1, wait=30, key="new"))
    await other.parked(5), await server.parked()
    release.set()

    assert [told(answer) for answer in (await first, *await repeats)] == [(1, False), *[(1, True)] * 5]
    assert told(await keyed) == (2, False)


async def test_an_upload_is_known_again_under_a_new_boundary(allowed, agent, target):
    answers = [await agent.call(files={"file": ("a.txt", b"hello")}) for _ in range(2)]

    assert [told(answer) for answer in answers] == [(1, False), (1, True)]
    boundary = target.seen[0].headers["content-type"].partition("boundary=")[2].strip('"')
    assert target.seen[0].body.endswith(f"hello\r\n--{boundary}--\r\n".encode())


async def test_what_was_turned_away_is_sent_again_after_the_pause(allowed, agent, server, target):
    target.script = [response(429, b"", "Retry-After: 100")]
    assert (await agent.refund()).status_code == 429
    assert code(await agent.refund()) == "limit_reached"
    await server.advance(101)

    assert told(await agent.refund()) == (1, False)
    assert len({one.headers["idempotency-key"] for one in target.seen}) == 2
