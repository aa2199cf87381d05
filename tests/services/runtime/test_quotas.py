"""One runaway credential is held to its share, and the others never notice."""

import asyncio

from requal.contract.errors import Unavailable
from tests.harness.actors import refused
from tests.harness.server import eventually


async def test_a_token_past_its_rate_is_told_to_come_back_and_no_other_is(server, pm, worker):
    await pm.create("a")
    assignment = await worker.claim("a")
    limited = await server.another(requests_per_second=1)
    runaway = worker.holding(assignment).on(limited)
    answers = await asyncio.gather(*(runaway.send("GET", "/v1/me") for _ in range(30)))
    refusals = [answer for answer in answers if answer.status_code != 200]
    assert 0 < len(refusals) < 30
    assert {(r.status_code, r.json()["code"], r.headers["retry-after"]) for r in refusals} == {
        (429, "rate_limited", "1")
    }
    assert (await worker.on(limited).act(assignment, "heartbeat")).directive == "continue"


async def test_a_token_may_park_only_so_many_requests(server, pm, worker):
    limited = await server.another(parked_requests=2)
    polls = [asyncio.create_task(worker.on(limited).pull(wait_seconds=30)) for _ in range(2)]
    await limited.parked(2)
    with refused("rate_limited"):
        await worker.on(limited).pull(wait_seconds=30)
    await pm.on(limited).post("/v1/tasks/batch", tasks=[{"title": "t"}] * 3)
    await asyncio.gather(*polls)
    assert len(await worker.on(limited).pull(wait_seconds=30)) == 1


async def test_requests_that_all_wait_for_one_lock_leave_connections_for_everyone_else(
    server, admin, pm, worker
):
    await pm.create("locked")
    await pm.create("running")
    running = await worker.claim("running")
    edit = {"json": {"priority": 1}, "headers": {"If-Match": "1"}}
    async with server.connect() as connection, connection.transaction():
        await connection.execute("SELECT FROM tasks WHERE id = 'locked' FOR UPDATE")
        flood = [asyncio.create_task(pm.call("PATCH", "/v1/tasks/locked", **edit)) for _ in range(20)]
        waiting = "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
        assert await eventually(lambda: server.count(waiting)) <= 2
        await worker.act(running, "heartbeat")
        await admin.status("running")
        assert not all(request.done() for request in flood)
        assert {type(error) for error in await asyncio.gather(*flood, return_exceptions=True)} == {
            Unavailable
        }
