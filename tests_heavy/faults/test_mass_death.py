"""250 workers die at once, and Postgres restarts as their leases lapse (a fault seen in DBOS)."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.faults.support import create_many, health, is_well
from tests.harness.server import eventually
from tests_heavy.faults.replicas import inspected, replicas

WORKERS = 250


@contextmanager
def fleet(replica, token):
    """Leaving the block kills them all."""
    command = [sys.executable, Path(__file__).with_name("fleet.py"), str(replica.http.base_url.port), token]
    with subprocess.Popen([*command, str(WORKERS)], start_new_session=True) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


async def test_all_are_swept_afterwards_and_health_shows_the_trouble_meanwhile(postgres):
    def holds(condition):
        return eventually(lambda: asyncio.to_thread(postgres.sql, f"SELECT {condition} FROM attempts"))

    async with replicas(postgres.url, {}, {}) as (one, other):
        await create_many(one.admin, WORKERS, lease_seconds=6)
        with fleet(one, (await one.actor("fleet", "worker")).token):
            await holds(f"count(*) FILTER (WHERE heartbeat_at > started_at) = {WORKERS}")
        await holds("min(lease_expires_at) < now()")
        await asyncio.to_thread(postgres.crash)

        for replica in (one, other):
            assert await health(replica, "database") == "fail"
            assert (await replica.http.get("/health/ready")).status_code == 503
            assert (await replica.http.get("/health/live")).status_code == 200
        await asyncio.to_thread(postgres.start)

        await holds(f"count(*) FILTER (WHERE ending = 'lost') = {WORKERS}")
        for replica in (one, other):
            await eventually(lambda replica=replica: is_well(replica, "watchdog"))
        (incident,) = await other.admin.list("/v1/incidents")
        assert (incident.kind, incident.count) == ("lost", WORKERS)
        async with inspected(postgres.url) as server:
            assert await server.count("tasks WHERE state = 'interrupted'") == WORKERS
