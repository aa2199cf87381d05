"""One task's row stays locked while a pool of five serves many workers (a fault seen in Airflow)."""

import asyncio
import time
from collections import Counter

import asyncpg

from tests.faults.support import claim_many, create_many
from tests_heavy.faults.replicas import inspected, replicas

WORKERS = 100
LONG_POLLS = 200
LOCKED_SECONDS = 30
LEASE_SECONDS = 10
# Far less than the lock lasts: a request may wait for a turn, and then for the lock, but not for its end.
PROMPT_SECONDS = 12


async def test_the_other_leases_are_kept_and_whoever_needs_the_row_gets_a_prompt_503(postgres):
    heartbeats, blocked = Counter(), Counter()

    async def keep(assignment):
        path = f"/v1/attempts/{assignment.attempt.id}/heartbeat"
        while time.monotonic() < until:
            heartbeats[(await worker.holding(assignment).send("POST", path)).status_code] += 1
            await asyncio.sleep(2)

    async def pester(actor, path, **body):
        while time.monotonic() < until:
            async with asyncio.timeout(PROMPT_SECONDS):
                answer = await actor.send("POST", path, json=body)
            blocked[answer.status_code, answer.headers.get("retry-after")] += 1

    async with replicas(postgres.url, {"REQUAL_POOL_SIZE": "5"}) as (replica,):
        worker, idle = await replica.actor("busy", "worker"), await replica.actor("idle", "worker")
        await create_many(replica.admin, WORKERS, lease_seconds=LEASE_SECONDS)
        held = await claim_many(worker, WORKERS)
        locker = await asyncpg.connect(postgres.url)
        await locker.execute(f"BEGIN; SELECT FROM tasks WHERE id = '{held[0].task.id}' FOR UPDATE")
        until = time.monotonic() + LOCKED_SECONDS
        try:
            async with asyncio.TaskGroup() as group:
                polls = [group.create_task(idle.pull(wait_seconds=LOCKED_SECONDS)) for _ in range(LONG_POLLS)]
                for assignment in held:
                    group.create_task(keep(assignment))
                for _ in range(10):
                    group.create_task(
                        pester(replica.admin, f"/v1/tasks/{held[0].task.id}/stop", reason="Now.")
                    )
                    group.create_task(
                        pester(worker, f"/v1/attempts/{held[0].attempt.id}/report", outcome="failed")
                    )
                    group.create_task(pester(replica.admin, f"/v1/tasks/{held[0].task.id}/claim"))
                await asyncio.sleep(LOCKED_SECONDS)
                refusals = dict(blocked)
                await locker.close()
        finally:
            locker.terminate()

        assert set(refusals) == {(503, "1")}
        assert set(heartbeats) == {200}
        assert [poll.result() for poll in polls] == [[]] * LONG_POLLS
        items = [{"attempt_id": other.attempt.id, "outcome": "succeeded"} for other in held[1:]]
        reported = await worker.post("/v1/batch/reports", items=items)
        assert {item.status for item in reported["items"]} == {"ok"}
        async with inspected(postgres.url) as server:
            assert await server.count("attempts WHERE ending = 'lost'") == 0
