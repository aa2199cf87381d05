"""How long the console's pages take in a large workspace: `python -m benchmarks.console [--tasks N]`.

The workspace is filled through the API. Each answer is checked for words that only the right page has, so a
fast wrong one cannot pass. It needs the dev extra, and chromium on PATH.
"""

import argparse
import asyncio
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from playwright.async_api import Page

from tests.console.scenes import hourly_runs
from tests.harness.actors import Actor
from tests.harness.postgres import Cluster, running_cluster
from tests.harness.server import Server, serving
from tests_heavy.console.chromium import DESKTOP, chromium, sign_in

BATCH = 1000
LAYERS, LAYER_TASKS = 25, 20
Case = tuple[str, str]
"""An address, and words that its page must have."""


async def create(admin: Actor, prefix: str, count: int, **terms: object) -> None:
    for start in range(0, count, BATCH):
        numbers = range(start, min(start + BATCH, count))
        specs = [
            {"id": f"{prefix}-{n}", "title": f"Work on ticket {prefix} {n}", "queue": prefix} for n in numbers
        ]
        await admin.post("/v1/tasks/batch", tasks=[spec | terms for spec in specs])


async def work_off(worker: Actor, queue: str, outcome: str | None, most: int = 10**9) -> None:
    """With no outcome, the tasks are only claimed."""
    while most > 0 and (
        claimed := await worker.pull(queues=[queue], max_tasks=min(most, 100), node="node-1")
    ):
        most -= len(claimed)
        if outcome:
            items = [{"attempt_id": one.attempt.id, "outcome": outcome} for one in claimed]
            await worker.post("/v1/batch/reports", items=items)


def layered_graph() -> list[dict]:
    """Each task waits for two of the layer before it, and one in five also for one further back."""
    choice = random.Random(1)

    def upstreams(layer: int, own: int) -> list[str]:
        other = (own + choice.randrange(1, LAYER_TASKS)) % LAYER_TASKS
        near = [f"g{layer - 1}-{n}" for n in (own, other)] if layer else []
        is_far = layer > 1 and choice.random() < 0.2
        return near + ([f"g{choice.randrange(layer - 1)}-{choice.randrange(LAYER_TASKS)}"] if is_far else [])

    return [
        {"id": f"g{layer}-{n}", "title": "A step", "queue": "graph", "review": "waived"}
        | {"prerequisites": [{"task": id_} for id_ in upstreams(layer, n)]}
        for layer in range(LAYERS)
        for n in range(LAYER_TASKS)
    ]


async def fill(server: Server, tasks: int) -> dict[str, Case]:
    admin, worker = server.admin, await server.actor("agent", "worker")
    await hourly_runs(server, worker, **{f"job{n}": "dddddddddddddddufddd" for n in range(20)})
    few = tasks // 100
    for prefix, count, outcome, terms in (
        ("done", tasks - 23 * few, "succeeded", {"review": "waived"}),
        ("failed", few, "failed", {}),
        ("review", few, "succeeded", {}),
        ("running", few, None, {"lease_seconds": 7200, "stall_seconds": None}),
    ):
        await create(admin, prefix, count, **terms)
        await work_off(worker, prefix, outcome)
    await create(admin, "waiting", 20 * few)
    await admin.post("/v1/tasks/batch", tasks=layered_graph())
    await work_off(worker, "graph", "succeeded", most=250)
    await server.sql("ANALYZE")
    (incident,) = await admin.list("/v1/incidents", task_id="failed-0")
    return {
        "Overview": ("/console", "job19"),
        "Inbox": ("/console/inbox", "More are waiting"),
        "Tasks": ("/console/tasks", "g24-19"),
        "Tasks that need attention": ("/console/tasks?attention=true", f"failed-{few - 1}"),
        "Tasks in one state": ("/console/tasks?state=review", f"review-{few - 1}"),
        "Search that reads every task": ("/console/tasks?search=no+such+words", "No task matches"),
        "Task in the graph": ("/console/tasks/g12-0", "See the whole graph"),
        "Whole graph": ("/console/tasks/g12-0/graph", "500 tasks"),
        "Incident": (f"/console/incidents/{incident.id}", "failed-0"),
        "Preview of its recovery": (f"/console/recover?incident_id={incident.id}", "Will be recovered"),
    }


async def load(page: Page, address: str, words: str) -> tuple[float, float, int]:
    """Milliseconds from the request to its last byte, and to the first frame after the load; and bytes."""
    response = await page.goto(address)
    answered, shown = await page.evaluate(
        """async () => {
             await new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)));
             const [{ requestStart, responseEnd }] = performance.getEntriesByType("navigation");
             return [responseEnd - requestStart, performance.now()];
           }"""
    )
    if words not in (html := await response.text()):
        raise SystemExit(f"{address} lacks {words!r}")
    return answered, shown, len(html.encode())


async def run(cluster: Cluster, tasks: int, rounds: int) -> None:
    async with cluster.database() as dsn, serving(dsn) as server:
        started = time.perf_counter()
        cases = await fill(server, tasks)
        print(f"{await server.count('tasks'):,} tasks, made in {time.perf_counter() - started:.0f} s")
        async with chromium() as browser:
            page = await browser.new_page(base_url=server.url, **DESKTOP)
            await page.goto("/console/inbox")
            await sign_in(page, server.admin.token)
            every_round = [[await load(page, *case) for case in cases.values()] for _ in range(rounds + 1)]
    print("| Page | Answered, ms | On screen, ms | HTML, kB |\n|---|--:|--:|--:|")
    for name, samples in zip(cases, zip(*every_round[1:], strict=True), strict=True):
        answered, shown, size = map(statistics.median, zip(*samples, strict=True))
        print(f"| {name} | {answered:.0f} | {shown:.0f} | {size / 1000:.0f} |")
    print(f"Load average {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=100_000, help="at least 5,000")
    parser.add_argument("--rounds", type=int, default=7)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, running_cluster(Path(scratch)) as cluster:
        asyncio.run(run(cluster, given.tasks, given.rounds))
