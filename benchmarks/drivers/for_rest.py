"""Requal with none of our client code: one plain request to create, one to claim, one to report."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp

from benchmarks.drivers.counting import COORDINATOR, URL, WORKER, counting
from benchmarks.drivers.workloads import AT_A_TIME, Starts, main


@asynccontextmanager
async def running(dsn: str, starts: Starts, workload: str):
    async with aiohttp.ClientSession(URL, raise_for_status=True) as http, counting(dsn) as completed:

        async def post(token: str, path: str, **body: object) -> dict:
            async with http.post(path, json=body, headers={"Authorization": f"Bearer {token}"}) as response:
                return await response.json()

        async def work() -> None:
            while True:
                for assignment in (await post(WORKER, "/v1/claims", wait_seconds=30))["assignments"]:
                    starts.note()
                    path = f"/v1/attempts/{assignment['attempt']['id']}/report"
                    await post(assignment["token"], path, outcome="succeeded")

        workers = [asyncio.create_task(work()) for _ in range(AT_A_TIME)]
        yield SimpleNamespace(
            submit=lambda: post(COORDINATOR, "/v1/tasks", title="t", review="waived"), completed=completed
        )
        for worker in workers:
            worker.cancel()
        await asyncio.wait(workers)


main(running)
