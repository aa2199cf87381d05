"""How long each of the console's pages takes to be answered, in a workspace of 100,000 tasks.

Each answer must have words that only the right page has, so that a fast wrong one cannot pass.
"""

import asyncio
import statistics
import sys
import time

import httpx

from benchmarks.bench import history
from benchmarks.bench.stage import Stage

TASKS = 100_000
# Of each task that `workspace.fill` leaves for it. Copies of "plain" make up the rest.
_COPIES = {"refunded": 20_000, "recovered": 5_000, "waiting": 20_000}

# Each page's address, and its words. A name in braces is an id that `workspace.fill` gives.
PAGES = {
    "overview": ("", "job19"),
    "inbox": ("/inbox", "Accept"),
    "inbox.search": ("/inbox?search=TICKET+999", "review-999"),
    "incidents": ("/incidents", "Select all"),
    "incidents.mended": ("/incidents?show=mended", "Mended"),
    "incident": ("/incidents/{incident}", "failed-0"),
    "recovery": ("/recover?incident_id={incident}", "Recover 1,000 tasks"),
    "tasks": ("/tasks", "Next"),
    "tasks.attention": ("/tasks?attention=true", "It failed"),
    "tasks.state": ("/tasks?state=review", "review-999"),
    "tasks.search": ("/tasks?search=no+such+words", "No task matches"),
    "tasks.search_near": ("/tasks?search=überprüfung:+work+on+a+customer's+tickets", "No task matches"),
    "tasks.search_greek": ("/tasks?search=Έλεγχος+προϊόντος", "No task matches"),
    "task": ("/tasks/g12-0", "See the whole graph"),
    "task.parent": ("/tasks/parent", "child-"),
    "task.log": ("/tasks/parser", "case_240"),
    "graph": ("/tasks/g12-0/graph", "500 tasks"),
    "grants": ("/grants", "spent"),
    "grants.of_task": ("/grants?task_id=nothing", "No grant matches"),
    "grant": ("/grants/{grant}", "Nightly"),
    "operation": ("/operations/{operation}", "ch_4200"),
    "report": ("/reports/{report}", "refunded"),
    "policies": ("/policies", "small-refunds"),
    "targets": ("/targets", "payments"),
    "target": ("/targets/payments", "/v1/refunds"),
    "decisions": ("/decisions", "Next"),
    "decisions.of_target": ("/decisions?target=deploys", "deploys"),
    "usage": ("/usage", "port"),
}


def measure(stage: Stage, rounds: int) -> dict[str, float]:
    with stage.database() as dsn:
        ids = fill(stage, dsn)
        with (
            stage.server(dsn) as server,
            httpx.Client(base_url=server.url, trust_env=False, timeout=60) as http,
        ):
            http.post("/console/sign-in", data={"token": server.admin})
            _, *every_round = [
                [_load(http, address.format(**ids), words) for address, words in PAGES.values()]
                for _ in range(rounds + 1)
            ]
    medians = map(statistics.median, zip(*every_round, strict=True))
    return {f"console.{name}_ms": median for name, median in zip(PAGES, medians, strict=True)}


def fill(stage: Stage, dsn: str) -> dict[str, str]:
    from benchmarks.bench import workspace  # which loads the server, as no other part needs to

    print(f"Filling a workspace with {TASKS:,} tasks", file=sys.stderr)
    ids = asyncio.run(workspace.fill(dsn, stage.admin, stage.key))
    rest = TASKS - stage.sql(dsn, "SELECT count(*) FROM tasks") - sum(_COPIES.values())
    history.copy(stage, dsn, {"plain": rest, **_COPIES})
    return ids


def _load(http: httpx.Client, address: str, words: str) -> float:
    """Milliseconds from the request to the answer's last byte."""
    started = time.perf_counter()
    response = http.get(f"/console{address}")
    elapsed = time.perf_counter() - started
    if response.status_code != 200 or words not in response.text:
        raise SystemExit(f"/console{address} answered {response.status_code}, and must have {words!r}.")
    return elapsed * 1000
