import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import asyncpg
from pgqueuer import AsyncpgDriver, AsyncpgPoolDriver, Job, Queries, QueueManager

from benchmarks.drivers.workloads import AT_A_TIME, BATCH, Starts, main


@asynccontextmanager
async def running(dsn: str, starts: Starts, workload: str):
    async with asyncpg.create_pool(dsn, min_size=AT_A_TIME, max_size=AT_A_TIME, reset=_no_reset) as pool:
        producer, own = Queries(AsyncpgPoolDriver(pool)), await asyncpg.connect(dsn)
        await producer.install()
        manager = QueueManager(Queries(AsyncpgDriver(own)))

        @manager.entrypoint("task")
        async def handle(job: Job) -> None:
            starts.note()
            if job.payload and (left := int(job.payload) - 1):
                await producer.enqueue("task", b"%d" % left)

        # Its own default is ten at a time, with no cap on how many run.
        worker = asyncio.create_task(manager.run(batch_size=BATCH if workload == "batch" else 10))
        yield SimpleNamespace(
            submit=lambda: producer.enqueue("task", None),
            submit_batch=lambda count: producer.enqueue(["task"] * count, [None] * count, [0] * count),
            submit_chain=lambda length: producer.enqueue("task", b"%d" % length),
            completed=lambda: pool.fetchval("SELECT count(*) FROM pgqueuer_log WHERE status = 'successful'"),
        )
        manager.shutdown.set()
        await worker
        await own.close()


async def _no_reset(connection: asyncpg.Connection) -> None:
    """Spares it the pool's extra round trip, as Requal spares itself."""


main(running)
