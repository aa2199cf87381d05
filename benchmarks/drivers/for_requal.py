import asyncio
import uuid
from contextlib import asynccontextmanager
from types import SimpleNamespace

from benchmarks.drivers.counting import COORDINATOR, REVIEWER, URL, WORKER, counting
from benchmarks.drivers.workloads import AT_A_TIME, BATCH, Starts, main
from requal import AsyncClient
from requal.worker import AsyncJob, Worker


@asynccontextmanager
async def running(dsn: str, starts: Starts, workload: str):
    review = "required" if workload == "review" else "waived"

    async def handle(job: AsyncJob) -> None:
        starts.note()

    def chain(length: int) -> list[dict]:
        ids = [uuid.uuid4().hex for _ in range(length)]
        return [
            {"id": id_, "title": "t", "review": review, "prerequisites": ids[max(0, n - 1) : n]}
            for n, id_ in enumerate(ids)
        ]

    worker = Worker(
        handle, concurrency=4 * BATCH if workload == "batch" else AT_A_TIME, url=URL, token=WORKER
    )
    async with (
        AsyncClient(URL, COORDINATOR) as client,
        counting(dsn, 4 if workload == "review" else 3) as completed,
    ):
        serving = asyncio.create_task(worker.serve(signals=False))
        reviewing = asyncio.create_task(accept_everything()) if workload == "review" else None
        yield SimpleNamespace(
            submit=lambda: client.tasks.create("t", review=review),
            submit_batch=lambda count: client.tasks.create_many([{"title": "t", "review": review}] * count),
            submit_chain=lambda length: client.tasks.create_many(chain(length)),
            completed=completed,
        )
        worker.stop()
        await serving
        if reviewing:
            reviewing.cancel()
            await asyncio.wait([reviewing])


async def accept_everything() -> None:
    """A reviewer that follows the feed, with one call for each review."""
    turns = asyncio.Semaphore(AT_A_TIME)

    async def accept(task_id: str, report_id: str) -> None:
        await client.tasks.review(task_id, report_id, "accept")
        turns.release()

    async with AsyncClient(URL, REVIEWER) as client, asyncio.TaskGroup() as reviews:
        async for event in client.events.follow():
            if event.kind == "task.reported":
                await turns.acquire()
                reviews.create_task(accept(event.subject.removeprefix("task/"), event.data["report_id"]))


main(running)
