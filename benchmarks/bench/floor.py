"""What no batching can take away: the processor time for a task, and the least time that a request takes."""

import statistics
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from benchmarks.bench.comparison import drive
from benchmarks.bench.stage import Server, Stage
from requal import Client

_WORKLOADS = {"sdk": ("requal", "single"), "rest": ("rest", "single"), "batch": ("requal", "batch")}
_TASKS = "SELECT count(*) FROM tasks"
_CALLS = 300


def measure(stage: Stage) -> dict[str, float]:
    with stage.fresh_server() as server, Client(server.url, server.coordinator) as client:
        figures = {
            "floor.token_ms": _median_ms(client.me),
            "floor.commit_ms": _median_ms(lambda: client.tasks.create("t", queue="unserved")),
        }
        for name, workload in _WORKLOADS.items():
            tasks, before = stage.sql(server.dsn, _TASKS), _cpu_seconds(stage, server)
            drive(*workload, server.dsn, server)
            tasks = stage.sql(server.dsn, _TASKS) - tasks
            for part, seconds in _cpu_seconds(stage, server).items():
                figures[f"floor.{name}.{part}_ms"] = 1000 * (seconds - before[part]) / tasks
    return figures


def _median_ms(call: Callable[[], object]) -> float:
    times = []
    for _ in range(_CALLS):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def _cpu_seconds(stage: Stage, server: Server) -> dict[str, float]:
    """Postgres's includes its processes that have ended."""
    postmaster = psutil.Process(stage.postgres_pid)
    postgres = 0.0
    for process in (*postmaster.children(), postmaster):
        with suppress(psutil.NoSuchProcess):
            postgres += sum(process.cpu_times()[:4])
    return {"server": sum(server.process.cpu_times()[:2]), "postgres": postgres}
