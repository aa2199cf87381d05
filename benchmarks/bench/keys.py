"""What 100,000 tasks that wait for one concurrency key cost other claims, and the key's own."""

import statistics
import time
from contextlib import ExitStack

from benchmarks.bench.stage import Stage
from requal import Client

_WAITING = 100_000
_CLAIMS = 500
_KEYED = {"title": "t", "priority": 1, "lease_seconds": 3_600, "concurrency": {"key": "repo"}}
_PLAIN = {"title": "t", "lease_seconds": 3_600}


def measure(stage: Stage) -> dict[str, float]:
    """Two servers take turns, so that the machine's noise strikes both. One has only a short line."""
    with ExitStack() as stack:
        servers = [stack.enter_context(stage.fresh_server()) for _ in range(2)]
        clients = [stack.enter_context(Client(server.url, server.admin)) for server in servers]
        for client, waiting in zip(clients, (1_000, _WAITING), strict=True):
            for _ in range(waiting // 1_000):
                client.tasks.create_many([_KEYED] * 1_000)
            client.tasks.create_many([_PLAIN] * _CLAIMS)
        holders = [client.attempts.claim()[0] for client in clients]

        others: list[list[float]] = [[], []]
        turns: list[list[float]] = [[], []]
        for _ in range(_CLAIMS):
            for client, times in zip(clients, others, strict=True):
                began = time.perf_counter()
                (attempt,) = client.attempts.claim()
                times.append(time.perf_counter() - began)
                if attempt.task.concurrency:
                    raise SystemExit("A claim passed the key's limit.")
        for _ in range(_CLAIMS):
            for number, client in enumerate(clients):
                began = time.perf_counter()
                holders[number].report("succeeded")
                (holders[number],) = client.attempts.claim()
                turns[number].append(time.perf_counter() - began)

    figures = {}
    for name, times in {"claim_beside_key": others, "turn_of_key": turns}.items():
        short, long = map(statistics.median, times)
        figures |= {f"{name}_ms": round(long * 1_000, 2), f"{name}_ratio": round(long / short, 2)}
    return figures
