"""Random task graphs, of one kind for each workload. The seed and a graph's name decide all but the leases.

A task's `input` is the plan that its handler follows, and its title is unique in the run.
"""

import random
from collections.abc import Callable
from typing import Any, NamedTuple

from chaos.checker import terms
from chaos.checker.evidence import Json
from chaos.target import CONNECTED, DIRECT

WORKERS = ("builder", "tester")
"""Two principals, since nobody may judge their own report."""
MENDED, METERED = "mended", "metered"
"""The queue that has an automatic grant, and the one that has a daily budget."""
QUEUES = ("default", *terms.CAPACITY, *terms.RATE, MENDED, METERED)
TOKENS = 100
"""What an attempt says that it has used, where it says anything."""


class Workload(NamedTuple):
    make: Callable[[random.Random, str], list[Json]]
    open_tasks: int
    """With fewer, it gets another graph."""


def graph(workload: str, seed: int, number: int, lease_seconds: int) -> list[Json]:
    name = f"{workload}-{number}"
    return _leased(WORKLOADS[workload].make(random.Random(f"{seed} {name}"), name), lease_seconds)


def _leased(tasks: list[Json], seconds: int) -> list[Json]:
    for task in tasks:
        task["lease_seconds"] = seconds
        _leased(task["input"].get("children", []), seconds)
    return tasks


def _graphs(rng: random.Random, name: str) -> list[Json]:
    """Prerequisites, and effects that the worker sends itself."""
    tasks: list[Json] = []
    for id_ in _ids(name, rng.randint(2, 6)):
        upstreams = rng.sample(tasks, min(len(tasks), rng.choice([0, 1, 1, 2])))
        effects = [_effect(rng, id_, f"e{n}") for n in range(rng.choice([0, 1, 1, 2]))]
        plan = {"checks_in": True, "effects": effects}
        tasks.append(_task(rng, id_, plan, prerequisites=[_prerequisite(rng, one) for one in upstreams]))
    return tasks


def _gateway(rng: random.Random, name: str) -> list[Json]:
    return [
        _task(rng, id_, {"payments": [_payment(rng, id_, f"p{n}") for n in range(rng.randint(1, 2))]})
        for id_ in _ids(name, 3)
    ]


def _queues(rng: random.Random, name: str) -> list[Json]:
    """Enough at once to reach each limit. The tasks with a key are spread over two queues."""
    limit = rng.randint(1, 2)
    key = {"key": f"key-{limit}", "limit": limit}
    kinds: list[Json] = [{"queue": queue} for queue in (*terms.CAPACITY, *terms.RATE) for _ in range(3)]
    kinds += [{"queue": queue, "concurrency": key} for queue in ("default", "default", *terms.CAPACITY)]
    return [_task(rng, f"{name}-{index}", {"seconds": 0.5}, **kind) for index, kind in enumerate(kinds)]


def _trees(rng: random.Random, name: str) -> list[Json]:
    """A planner, which may have a planner below it; or else asks for one child more than it may have."""
    children = [_child(rng, id_, {}) for id_ in _ids(name, rng.randint(1, 3))]
    below = [_child(rng, id_, {}) for id_ in _ids(f"{name}-below", rng.choice([0, 0, 1]))]
    if below:
        children.append(_child(rng, f"{name}-below", {"children": below}, delegation={"max_tasks": 1}))
    delegation = {"max_tasks": len(children) + len(below) + (3 if below else 0), "max_depth": 2}
    return [_task(rng, name, {"children": children, "is_greedy": not below}, delegation=delegation)]


def _reruns(rng: random.Random, name: str) -> list[Json]:
    """Work, a task that judges it, and one that is built on it."""
    work, judge, user = _ids(name, 3)
    after = {
        "prerequisites": [{"task": work, "condition": "succeeded"}],
        "on_stale": "rerun",
        "review": "waived",
    }
    return [
        _task(rng, work, {}, review="required", assignee=WORKERS[0], max_rework=rng.choice([1, 3])),
        _task(rng, judge, {"rejects": rng.randint(0, 2)}, **after, judges=work, assignee=WORKERS[1]),
        _task(rng, user, {"effects": [_effect(rng, user, "e0")]}, **after, max_reruns=rng.choice([1, 3])),
    ]


def _automatic(rng: random.Random, name: str) -> list[Json]:
    plans = {
        id_: {"failures": rng.choice([0, 1, 1, 3]), "effects": [_effect(rng, id_, "e0")][: rng.randint(0, 1)]}
        for id_ in _ids(name, 2)
    }
    return [_task(rng, id_, plan, queue=MENDED, max_attempts=1) for id_, plan in plans.items()]


def _budgets(rng: random.Random, name: str) -> list[Json]:
    """Under a task's own budget, its parent's, or its queue's. Each spends, and then tries an effect."""
    plans = {id_: {"tokens": TOKENS, "effects": [_effect(rng, id_, "e0")]} for id_ in _ids(name, 2)}
    budget = {"tokens": rng.choice([1, 2]) * TOKENS}
    match rng.choice(["task", "parent", "queue"]):
        case "task":
            return [_task(rng, id_, plan, budget=budget) for id_, plan in plans.items()]
        case "parent":
            children = [_child(rng, id_, plan) for id_, plan in plans.items()]
            return [_task(rng, name, {"children": children}, budget=budget, delegation={"max_tasks": 2})]
    return [_task(rng, id_, plan, queue=METERED) for id_, plan in plans.items()]


WORKLOADS = {
    "graphs": Workload(_graphs, 14),
    "gateway": Workload(_gateway, 16),
    "queues": Workload(_queues, 2),
    "trees": Workload(_trees, 6),
    "reruns": Workload(_reruns, 5),
    "automatic": Workload(_automatic, 3),
    "budgets": Workload(_budgets, 4),
}


def _ids(name: str, count: int) -> list[str]:
    return [f"{name}-{index}" for index in range(count)]


def _task(rng: random.Random, id_: str, plan: Json, **fields: Any) -> Json:
    seconds, failures = rng.uniform(0, rng.choice([0.1, 0.4, 1])), rng.choice([0, 0, 0, 0, 0, 1])
    return {
        "id": id_,
        "title": id_,
        "review": rng.choice(["required", "waived"]),
        "max_attempts": rng.choice([1, 2, 4]),
        "backoff_seconds": 0,
        "max_rework": rng.choice([0, 3, 3]),
        "input": {"seconds": seconds, "failures": failures, **plan},
        **fields,
    }


def _child(rng: random.Random, title: str, plan: Json, **fields: Any) -> Json:
    """With no id, so that Requal has to know it again by its contents."""
    return {name: value for name, value in _task(rng, title, plan, **fields).items() if name != "id"}


def _prerequisite(rng: random.Random, upstream: Json) -> Json:
    conditions = ["reported", "succeeded", *(["accepted"] if upstream["review"] == "required" else [])]
    return {"task": upstream["id"], "condition": rng.choice(conditions)}


def _effect(rng: random.Random, title: str, key: str) -> Json:
    target = rng.choice(DIRECT)
    return {
        "key": key,
        "target": target,
        "action": rng.choice(["write", "write", "deploy"]),  # policy allows a write; a deploy needs approval
        "arguments": {"body": {"effect": f"{title}/{key}"}, "path": f"/{target}"},
        "wait_seconds": rng.choice([0, 5]),  # with 0, the task is handed back until the approver decides
    }


def _payment(rng: random.Random, title: str, key: str) -> Json:
    target = rng.choice(CONNECTED)
    amount = rng.choice([20, 30, 40, terms.SMALL, terms.LARGE, terms.LARGE + 1])
    return {
        "key": key,
        "target": target,
        "door": rng.choice(["send", *2 * ["mcp" if target == "gateway-tools" else "http"]]),
        "body": {"effect": f"{title}/{key}", "amount": amount},
        "times": rng.choice([1, 1, 2]),
    }
