"""Whatever may be retried as a request is retried as an item of a batch."""

import asyncio
from contextlib import asynccontextmanager

from requal import AsyncClient
from tests.client.support import reply
from tests.harness.actors import refused
from tests.worker.support import in_state, report_of

BUSY = {"title": "Busy", "status": 503, "code": "overloaded", "detail": "Later."}


@asynccontextmanager
async def locked(server, task):
    async with server.connect() as connection, connection.transaction():
        await connection.execute("SELECT FROM tasks WHERE id = $1 FOR UPDATE", task)
        yield


async def test_a_report_that_waits_for_a_lock_is_kept_and_holds_up_no_other(start, server, pm, proxy):
    begun, release = [], []

    async def handler(job):
        begun.append(job.id)
        while not release:
            await asyncio.sleep(0.01)

    for name in ("locked", "free"):
        await pm.create(name)
    running = start(handler, url=proxy.url, concurrency=2, max_tasks=3)
    await in_state(pm, "locked", "active")
    async with locked(server, "locked"):
        release.append(True)
        await pm.create("later")
        assert [(await report_of(pm, name)).outcome for name in ("free", "later")] == ["succeeded"] * 2
        await proxy.wait_for("/batch/reports", 2)
    await running

    assert (await report_of(pm, "locked")).outcome == "succeeded"


async def test_a_worker_repeats_a_report_whose_item_was_answered_overloaded(start, pm, proxy):
    proxy.cue("/batch/reports", *[reply(200, {"items": [{"status": "refused", "problem": BUSY}]})] * 2)
    await pm.create("dev")
    await start(lambda job: "done", url=proxy.url, max_tasks=1)

    assert (await pm.get("/v1/tasks/dev")).state == "review"


async def test_a_batch_of_reports_is_refused_whole_until_every_item_has_a_final_answer(server, pm, worker):
    """So that a worker that retries only requests drops nothing."""
    items = []
    for name in ("locked", "free"):
        await pm.create(name)
        items.append({"attempt_id": (await worker.claim(name)).attempt.id, "outcome": "succeeded"})
    request = {"json": {"items": items}, "headers": {"Idempotency-Key": "k"}}
    async with locked(server, "locked"):
        with refused("overloaded"):
            await worker.call("POST", "/v1/batch/reports", **request)
        assert await server.count("reports") == 1
    answer = await worker.call("POST", "/v1/batch/reports", **request)

    assert ([item["status"] for item in answer["items"]], await server.count("reports")) == (["ok", "ok"], 2)


async def test_the_client_repeats_only_the_items_that_had_to_wait(server, pm, proxy):
    for name in ("free", "locked"):
        await pm.create(name)
    async with AsyncClient(proxy.url, pm.token) as client:
        async with locked(server, "locked"):
            impatient = await client.with_options(retry_seconds=0).tasks.stop_many(["locked", "absent"])
            stopping = asyncio.create_task(client.tasks.stop_many(["free", "absent", "locked"]))
            await proxy.wait_for("/batch/stops", 3)
        free, absent, waited = await stopping

    assert [item.problem.code for item in impatient] == ["overloaded", "not_found"]
    assert (free.answer.id, absent.problem.code, waited.answer.id) == ("free", "not_found", "locked")
    assert b"free" not in proxy.requests("/batch/stops")[-1].raw
