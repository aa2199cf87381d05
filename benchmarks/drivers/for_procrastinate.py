import asyncio
from contextlib import asynccontextmanager, suppress
from types import SimpleNamespace

from procrastinate import App, PsycopgConnector

from benchmarks.drivers.workloads import AT_A_TIME, Starts, main


@asynccontextmanager
async def running(dsn: str, starts: Starts, workload: str):
    app = App(connector=PsycopgConnector(conninfo=dsn, min_size=AT_A_TIME, max_size=AT_A_TIME))

    @app.task(name="task")
    async def task(left: int = 1) -> None:
        starts.note()
        if left > 1:
            await task.defer_async(left=left - 1)

    async def completed() -> int:
        query = "SELECT count(*) FROM procrastinate_jobs WHERE status = 'succeeded'"
        return (await app.connector.execute_query_one_async(query))["count"]

    async with app.open_async():
        await app.schema_manager.apply_schema_async()
        # In a chain it now and then misses a notification, and would wait five seconds for its next poll.
        polling = {"fetch_job_polling_interval": 0.01} if workload == "hop" else {}
        worker = asyncio.create_task(
            app.run_worker_async(concurrency=AT_A_TIME, install_signal_handlers=False, **polling)
        )
        yield SimpleNamespace(
            submit=task.defer_async,
            submit_batch=lambda count: task.batch_defer_async(*[{}] * count),
            submit_chain=lambda length: task.defer_async(left=length),
            completed=completed,
        )
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker


main(running)
