"""Random task graphs. The seed and a graph's number decide all of it."""

import random

from chaos.checker.evidence import Json
from chaos.target import TARGETS

LONGEST_LEASE_SECONDS = 2


def graph(seed: int, number: int) -> list[Json]:
    rng = random.Random(f"{seed} graph {number}")
    tasks: list[Json] = []
    for index in range(rng.randint(2, 6)):
        upstreams = rng.sample(tasks, min(len(tasks), rng.choice([0, 1, 1, 2])))
        tasks.append(_task(rng, f"g{number}-{index}", upstreams))
    return tasks


def _task(rng: random.Random, id_: str, upstreams: list[Json]) -> Json:
    return {
        "id": id_,
        "title": id_,
        "prerequisites": [_prerequisite(rng, upstream) for upstream in upstreams],
        "review": rng.choice(["required", "waived"]),
        "lease_seconds": rng.randint(1, LONGEST_LEASE_SECONDS),
        "max_attempts": rng.choice([1, 2, 4]),
        "backoff_seconds": 0,
        "max_rework": rng.choice([0, 3, 3]),
        "input": {
            "seconds": rng.uniform(0, rng.choice([0.1, 0.4, 1])),
            "failures": rng.choice([0, 0, 0, 0, 0, 1]),
            "effects": [_effect(rng, id_, f"e{n}") for n in range(rng.choice([0, 1, 1, 2]))],
        },
    }


def _prerequisite(rng: random.Random, upstream: Json) -> Json:
    conditions = ["reported", "succeeded", *(["accepted"] if upstream["review"] == "required" else [])]
    return {"task": upstream["id"], "condition": rng.choice(conditions)}


def _effect(rng: random.Random, task_id: str, key: str) -> Json:
    target = rng.choice(TARGETS)
    return {
        "key": key,
        "target": target,
        "action": rng.choice(["write", "write", "deploy"]),  # policy allows a write; a deploy needs approval
        "arguments": {"effect": f"{task_id}/{key}", "path": f"/{target}"},
        "wait_seconds": rng.choice([0, 5]),  # with 0, the task is handed back until the approver decides
    }
