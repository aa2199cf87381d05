import asyncio
import os
import uuid
from contextlib import asynccontextmanager, nullcontext
from types import SimpleNamespace

import aiohttp

from benchmarks.drivers.counting import COORDINATOR, REVIEWER, URL, WORKER, counting
from benchmarks.drivers.workloads import AT_A_TIME, BATCH, Starts, main
from requal import AsyncClient
from requal.worker import AsyncJob, Worker

PARKED = 1_000
_PARKING_SECONDS = 2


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
        others_parked() if workload == "parked" else nullcontext({}) as addressed,
    ):
        serving = asyncio.create_task(worker.serve(signals=False))
        reviewing = asyncio.create_task(accept_everything()) if workload == "review" else None
        yield SimpleNamespace(
            submit=lambda: client.tasks.create("t", review=review, **addressed),
            submit_batch=lambda count: client.tasks.create_many([{"title": "t", "review": review}] * count),
            submit_chain=lambda length: client.tasks.create_many(chain(length)),
            completed=completed,
        )
        worker.stop()
        await serving
        if reviewing:
            reviewing.cancel()
            await asyncio.wait([reviewing])


@asynccontextmanager
async def others_parked():
    """Another principal's claims on the same queue. Yields what keeps a task for the worker that is timed."""
    async with AsyncClient(URL, WORKER) as worker:
        name = (await worker.me()).name
    headers = {"Authorization": f"Bearer {os.environ['BENCH_ADMIN']}"}
    async with aiohttp.ClientSession(URL, headers=headers, connector=aiohttp.TCPConnector(limit=0)) as http:
        claims = [
            asyncio.create_task(http.post("/v1/claims", json={"wait_seconds": 60})) for _ in range(PARKED)
        ]
        await asyncio.sleep(_PARKING_SECONDS)
        yield {"assignee": name}
        if any(claim.done() for claim in claims):
            raise SystemExit("A claim did not stay parked.")
        for claim in claims:
            claim.cancel()
        await asyncio.wait(claims)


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
