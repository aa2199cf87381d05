"""The database stops answering, and no connection is closed or refused to say so."""

import asyncio

import pytest

from requal.store.database import silence
from tests.faults.support import is_well, post_until_answered
from tests.faults.wire import Wire
from tests.harness.server import eventually, serving

# Well under the 30 s after which a single statement gives up.
BOUND_SECONDS = 20


@pytest.fixture
async def wire(dsn, monkeypatch):
    monkeypatch.setattr(silence, "_SILENCE_SECONDS", 2)
    async with Wire(dsn).running() as wire:
        yield wire


async def test_requests_get_a_503_and_the_service_recovers_with_its_leases(server, admin, worker, wire):
    await admin.create("held", lease_seconds=600)
    assignment = await worker.claim("held")
    async with serving(wire.dsn(), admin.token) as replica:
        caller = admin.on(replica)
        await asyncio.gather(*(caller.status("held") for _ in range(10)))  # fills the pool
        wire.go_down()
        async with asyncio.timeout(BOUND_SECONDS):
            answers = await asyncio.gather(
                caller.send("GET", "/v1/tasks"),
                caller.send("POST", "/v1/tasks", json={"title": "new"}),
                caller.send("POST", "/v1/claims", json={"wait_seconds": 60}),
                caller.send("POST", f"/v1/attempts/{assignment.attempt.id}/heartbeat"),
            )
        assert {(a.status_code, a.headers["retry-after"]) for a in answers} == {(503, "1")}
        assert (await replica.http.get("/health/live")).status_code == 200

        wire.come_up()
        async with asyncio.timeout(BOUND_SECONDS):
            await eventually(lambda: is_well(replica, "database"))
            await asyncio.gather(
                *(post_until_answered(caller, "/v1/tasks", title="again") for _ in range(10))
            )
        assert (await worker.on(replica).act(assignment, "heartbeat")).directive == "continue"


async def test_a_host_that_is_silent_does_not_hide_the_next_one_in_the_url(server, admin, wire):
    async with Wire(server.dsn).running() as silent:
        silent.go_down()
        async with serving(wire.dsn(silent), admin.token) as replica:
            assert (await admin.on(replica).create("reached")).state == "inbox"
            await eventually(lambda: is_well(replica, "wake_up"))
