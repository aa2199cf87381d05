"""What logs cost: many attempts that write steadily, and a command that prints without end."""

import asyncio
import subprocess
import sys
import time

import psutil

from benchmarks.bench.stage import Server, Stage, plain_environment
from requal import Client
from requal.worker import AsyncJob, Worker

_ATTEMPTS = 200
_LINES_PER_SECOND = 100
_LEASE_SECONDS = 5
_SECONDS = 20
_WARM_UP_BYTES = 10_000_000
_WRITTEN = "SELECT coalesce(max(total_bytes), 0) FROM log_chunks"


def measure(stage: Stage) -> dict[str, float]:
    figures = {}
    for probe in (many_logs, endless_log):
        with stage.fresh_server() as server:
            figures |= probe(stage, server)
    return {name: round(figure, 2) for name, figure in figures.items()}


def many_logs(stage: Stage, server: Server) -> dict[str, float]:
    async def handle(job: AsyncJob) -> None:
        started = time.monotonic()
        for tenth in range(1, 10 * _SECONDS + 1):
            for _ in range(_LINES_PER_SECOND // 10):
                job.log("x" * 80)
            await asyncio.sleep(started + tenth / 10 - time.monotonic())

    with Client(server.url, server.coordinator) as client:
        client.tasks.create_many([{"title": "t", "lease_seconds": _LEASE_SECONDS}] * _ATTEMPTS)
    server.process.cpu_percent()
    Worker(handle, concurrency=_ATTEMPTS, max_tasks=_ATTEMPTS, url=server.url, token=server.worker).run()
    cpu = server.process.cpu_percent()
    lost = stage.sql(server.dsn, "SELECT count(*) FROM attempts WHERE ending IS DISTINCT FROM 'reported'")
    stored = stage.sql(server.dsn, "SELECT sum(length(text)) / 81 FROM log_chunks")
    written = _ATTEMPTS * _LINES_PER_SECOND * _SECONDS
    return {"logs_lost_leases": lost, "logs_lines_cut": written - stored, "logs_cpu_percent": cpu}


def endless_log(stage: Stage, server: Server) -> dict[str, float]:
    """How much each process's memory grows once it is warm."""
    with Client(server.url, server.coordinator) as client:
        client.tasks.create("t", lease_seconds=_LEASE_SECONDS)
    command = [sys.executable, "-m", "requal", "worker", "--", "yes", "x" * 80]
    environment = plain_environment() | {"REQUAL_URL": server.url, "REQUAL_TOKEN": server.worker}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as worker:
        try:
            processes = {"worker": psutil.Process(worker.pid), "server": server.process}
            while worker.poll() is None and stage.sql(server.dsn, _WRITTEN) < _WARM_UP_BYTES:
                time.sleep(1)
            before = {name: process.memory_info().rss for name, process in processes.items()}
            time.sleep(_SECONDS)
            return {
                **{
                    f"endless_{name}_growth_mb": (processes[name].memory_info().rss - rss) / 1e6
                    for name, rss in before.items()
                },
                "endless_lines": stage.sql(server.dsn, "SELECT max(last_line) FROM log_chunks"),
                "endless_stored_mb": stage.sql(server.dsn, "SELECT sum(length(text)) FROM log_chunks") / 1e6,
                "endless_lost_leases": stage.sql(server.dsn, "SELECT count(ending) FROM attempts"),
            }
        finally:
            worker.kill()
