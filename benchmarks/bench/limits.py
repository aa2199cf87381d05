"""Requal alone: what it costs at rest, and how it bears size."""

import asyncio
import json
import statistics
import time
from collections.abc import Callable
from urllib.parse import urlsplit

from benchmarks.bench.stage import Server, Stage
from requal import AsyncClient, Client
from requal.worker import AsyncJob, Worker

_IDLE_SECONDS = 20
_PARKED = 1_000
_LIVE = 10_000
_LEASE_SECONDS = 20
_LEASES_HELD = 3
_SIZES = (100, 1_000)


def measure(stage: Stage) -> dict[str, float]:
    figures = {}
    for probe in (at_rest, lapse_to_incident, many_live, graphs):
        with stage.fresh_server() as server:
            figures |= probe(stage, server)
    return {name: round(figure, 2) for name, figure in figures.items()}


def at_rest(stage: Stage, server: Server) -> dict[str, float]:
    time.sleep(3)
    figures = {"idle_cpu_percent": server.process.cpu_percent(_IDLE_SECONDS)}

    async def park() -> None:
        address, body = urlsplit(server.url), json.dumps({"wait_seconds": 60})
        request = f"POST /v1/claims HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {server.worker}\r\n"
        connections = [await asyncio.open_connection(address.hostname, address.port) for _ in range(_PARKED)]
        for _, writer in connections:
            writer.write(f"{request}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        answered, waiting = await asyncio.wait(
            [asyncio.create_task(r.read(1)) for r, _ in connections], timeout=5
        )
        if answered:
            raise SystemExit(f"{len(answered)} claims were answered, and should have stayed parked.")
        figures["parked_cpu_percent"] = server.process.cpu_percent(5)
        figures["parked_memory_mb"] = server.process.memory_info().rss / 1e6
        for (_, writer), reading in zip(connections, waiting, strict=True):
            reading.cancel()
            writer.close()

    asyncio.run(park())
    return figures


def lapse_to_incident(stage: Stage, server: Server) -> dict[str, float]:
    with Client(server.url, server.admin) as client:
        for number in range(20):
            task = client.tasks.create("t", lease_seconds=1)
            client.attempts.claim_task(task.id, node=f"node-{number}")
            time.sleep(0.13)
        time.sleep(4)
    delays = stage.sql(
        server.dsn,
        """SELECT array_agg(extract(epoch FROM o.at - a.lease_expires_at)::float)
           FROM attempts a LEFT JOIN occurrences o ON o.attempt_id = a.id""",
    )
    return {"lapse_to_incident_median_s": statistics.median(delays), "lapse_to_incident_max_s": max(delays)}


def many_live(stage: Stage, server: Server) -> dict[str, float]:
    async def hold() -> float:
        started, all_started, finish = 0, asyncio.Event(), asyncio.Event()

        async def handle(job: AsyncJob) -> None:
            nonlocal started
            if (started := started + 1) == _LIVE:
                all_started.set()
            await finish.wait()

        async with AsyncClient(server.url, server.coordinator) as client:
            for _ in range(_LIVE // 1_000):
                await client.tasks.create_many(
                    [{"title": "t", "review": "waived", "lease_seconds": _LEASE_SECONDS}] * 1_000
                )
        worker = Worker(handle, concurrency=_LIVE, max_tasks=_LIVE, url=server.url, token=server.worker)
        serving = asyncio.create_task(worker.serve(signals=False))
        await asyncio.wait_for(all_started.wait(), 120)
        cpu = await asyncio.to_thread(server.process.cpu_percent, _LEASES_HELD * _LEASE_SECONDS)
        finish.set()
        await serving
        return cpu

    cpu = asyncio.run(hold())
    expired = stage.sql(server.dsn, "SELECT count(*) FROM attempts WHERE ending IS DISTINCT FROM 'reported'")
    return {"live_attempts": _LIVE, "live_cpu_percent": cpu, "live_false_expiries": expired}


def graphs(stage: Stage, server: Server) -> dict[str, float]:
    """Milliseconds to create each shape and run it to the end, at two sizes."""
    shapes: dict[str, Callable[[int, int], range]] = {
        "chain": lambda n, size: range(max(0, n - 1), n),
        "fan_in": lambda n, size: range(n if n == size - 1 else 0),
        "fan_out": lambda n, size: range(min(n, 1)),
    }
    figures = {}
    with Client(server.url, server.admin) as client:
        for name, upstreams in shapes.items():
            for size in _SIZES:
                rounds = [_run_graph(client, f"{name}-{size}-{r}", size, upstreams) for r in range(3)]
                figures[f"{name}_{size}_ms"] = statistics.median(rounds)
            small, large = (figures[f"{name}_{size}_ms"] for size in _SIZES)
            figures[f"{name}_growth"] = large / small
    return figures


def _run_graph(client: Client, name: str, size: int, upstreams: Callable[[int, int], range]) -> float:
    specs = [
        {
            "id": f"{name}-{n}",
            "title": "t",
            "review": "waived",
            "prerequisites": [f"{name}-{u}" for u in upstreams(n, size)],
        }
        for n in range(size)
    ]
    began, done = time.perf_counter(), 0
    client.tasks.create_many(specs)
    while attempts := client.attempts.claim(max_tasks=10):
        client.attempts.report_many(
            [{"attempt_id": attempt.id, "outcome": "succeeded"} for attempt in attempts]
        )
        done += len(attempts)
    if done != size:
        raise SystemExit(f"{done} of the {size} tasks of {name} ran.")
    return (time.perf_counter() - began) * 1000
