"""A real server is killed under a worker that is at work."""

import asyncio

import asyncpg

from requal import AsyncClient, Worker
from requal.contract.tokens import new_token
from tests.harness.ports import free_port
from tests.harness.server import eventually
from tests.server.support import environment
from tests.worker.support import REQUAL, Program


async def test_work_goes_on_through_an_outage_of_ten_lease_lengths(dsn, stack, tmp_path, gate):
    port, token, calls = free_port(), new_token(), []
    url = f"http://127.0.0.1:{port}"

    async def serve():
        variables = environment(REQUAL_DATABASE_URL=dsn, REQUAL_ADMIN_TOKEN=token)
        argv = (*REQUAL, "serve", "--port", str(port), "--data-dir", tmp_path / "data")
        program = await stack.enter_async_context(Program(argv, variables, tmp_path, b""))
        await eventually(lambda: b"ready" in program.stdout)
        return program

    def handler(job):
        calls.append(job.task.id)
        gate.block()
        job.checkpoint("made while the server is down")
        job.progress("nearly there")
        calls.append("went on")

    first = await serve()
    admin = await stack.enter_async_context(AsyncClient(url, token))
    await admin.tasks.create("before", id="before", review="waived")
    worker = Worker(handler, url=url, token=token, concurrency=2, max_tasks=2)
    working = asyncio.create_task(worker.serve(signals=False))
    await gate.reached()

    first.process.kill()
    await first.exit_code()
    gate.open()
    await eventually(lambda: "went on" in calls)
    database = await asyncpg.connect(dsn)
    await database.execute("UPDATE test_clock SET ahead = interval '600 seconds'")
    await database.close()
    await serve()
    await admin.tasks.create("after", id="after", review="waived")
    await asyncio.wait_for(working, 60)

    assert [(task.state, task.attempt) async for task in admin.tasks.list()] == [("done", 1)] * 2
    assert calls == ["before", "went on", "after", "went on"]
    assert await admin.incidents.list().all() == []
