import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import psycopg
from dbos import DBOS

from benchmarks.drivers.workloads import Starts, main


@asynccontextmanager
async def running(dsn: str, starts: Starts, workload: str):
    DBOS(config={"name": "bench", "system_database_url": dsn, "log_level": "ERROR", "enable_otlp": False})

    @DBOS.step()
    async def step() -> None:
        starts.note()

    @DBOS.workflow()
    async def task(left: int = 1) -> None:
        await step()
        if left > 1:
            await queue.enqueue_async(task, left - 1)

    await asyncio.to_thread(DBOS.launch)
    # It finds work by polling, once a second unless told otherwise. A cap on concurrency would only slow it.
    queue = await DBOS.register_queue_async("tasks", polling_interval_sec=0.01)
    async with await psycopg.AsyncConnection.connect(dsn, autocommit=True) as connection:

        async def completed() -> int:
            rows = await connection.execute(
                "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'"
            )
            return (await rows.fetchone())[0]

        yield SimpleNamespace(
            submit=lambda: queue.enqueue_async(task),
            submit_chain=lambda length: queue.enqueue_async(task, length),
            completed=completed,
        )
    await asyncio.to_thread(DBOS.destroy)


main(running)
