"""A real server is killed under a worker that is at work."""

import asyncio
import signal

import asyncpg

from requal import AsyncClient, Worker
from requal.contract.tokens import new_token
from tests.harness.ports import free_port
from tests.harness.server import eventually
from tests.server.support import environment
from tests.worker.support import REQUAL, Program


class Killable:
    """`requal serve`, which comes back at the same address."""

    def __init__(self, dsn, stack, folder):
        self._dsn, self._stack, self._folder = dsn, stack, folder
        self._port, self.token = free_port(), new_token()
        self.url = f"http://127.0.0.1:{self._port}"

    async def start(self):
        variables = environment(REQUAL_DATABASE_URL=self._dsn, REQUAL_ADMIN_TOKEN=self.token)
        argv = (*REQUAL, "serve", "--port", str(self._port), "--data-dir", self._folder / "data")
        self._program = await self._stack.enter_async_context(Program(argv, variables, self._folder, b""))
        await eventually(lambda: b"ready" in self._program.stdout)

    async def kill(self):
        await self._program.exit_code(signal.SIGKILL)

    async def start_ten_minutes_later(self):
        database = await asyncpg.connect(self._dsn)
        await database.execute("UPDATE test_clock SET ahead = interval '600 seconds'")
        await database.close()
        await self.start()


async def test_work_goes_on_through_an_outage_of_ten_lease_lengths(dsn, stack, tmp_path, gate):
    server, calls = Killable(dsn, stack, tmp_path), []

    def handler(job):
        calls.append(job.task.id)
        gate.block()
        job.checkpoint("made while the server is down")
        job.progress("nearly there")
        calls.append("went on")

    await server.start()
    admin = await stack.enter_async_context(AsyncClient(server.url, server.token))
    await admin.tasks.create("before", id="before", review="waived")
    worker = Worker(handler, url=server.url, token=server.token, concurrency=2, max_tasks=2)
    working = asyncio.create_task(worker.serve(signals=False))
    await gate.reached()

    await server.kill()
    gate.open()
    await eventually(lambda: "went on" in calls)
    await server.start_ten_minutes_later()
    await admin.tasks.create("after", id="after", review="waived")
    await asyncio.wait_for(working, 60)

    assert [(task.state, task.attempt) async for task in admin.tasks.list()] == [("done", 1)] * 2
    assert calls == ["before", "went on", "after", "went on"]
    assert await admin.incidents.list().all() == []
