"""Steady work on several replicas, by clients that retry and remember what was acknowledged."""

import asyncio
import itertools
from contextlib import asynccontextmanager

from tests.faults.support import claim_many, create_many, post_until_answered
from tests.harness.server import eventually

_HOLDERS = 10
_RUNNERS = 6


class Load:
    """Runners take tasks from creation to report. Holders keep one lease each, and fail if it is lost."""

    def __init__(self, replicas, lease_seconds):
        self._admins = itertools.cycle([replica.admin for replica in replicas])
        self._lease_seconds = lease_seconds
        self._numbers = itertools.count()
        self._is_ending = False
        self.reports = {}

    @asynccontextmanager
    async def running(self):
        admin = next(self._admins)
        await create_many(admin, _HOLDERS, "held", queue="held", lease_seconds=self._lease_seconds)
        held = await claim_many(admin, _HOLDERS, queues=["held"])
        async with asyncio.TaskGroup() as group:
            for assignment in held:
                group.create_task(self._hold(assignment))
            for _ in range(_RUNNERS):
                group.create_task(self._run())
            yield self
            self._is_ending = True

    async def completes(self, count):
        wanted = len(self.reports) + count
        await eventually(lambda: len(self.reports) >= wanted)

    async def check(self, server):
        """All that was acknowledged is stored, nothing else is, and no task needed a second attempt."""
        assert dict(await server.sql("SELECT task_id, id FROM reports")) == self.reports
        assert await server.count("tasks") == await server.count("attempts") == len(self.reports)
        assert await server.count("attempts WHERE ending IS DISTINCT FROM 'reported'") == 0
        assert await server.admin.list("/v1/incidents") == []

    async def _hold(self, assignment):
        while not self._is_ending:
            await self._post(f"/v1/attempts/{assignment.attempt.id}/heartbeat")
            await asyncio.sleep(0.5)
        await self._report(assignment)

    async def _run(self):
        prerequisites = []
        while not self._is_ending:
            task = f"run{next(self._numbers)}"
            spec = {"queue": task, "prerequisites": prerequisites, "lease_seconds": self._lease_seconds}
            await self._post("/v1/tasks", id=task, title=task, review="waived", **spec)
            (assignment,) = (await self._post("/v1/claims", queues=[task], wait_seconds=30)).assignments
            await self._report(assignment)
            prerequisites = [{"task": task}]

    async def _report(self, assignment):
        report = await self._post(f"/v1/attempts/{assignment.attempt.id}/report", outcome="succeeded")
        self.reports[assignment.task.id] = report.id

    async def _post(self, path, /, **body):
        return await post_until_answered(next(self._admins), path, **body)
