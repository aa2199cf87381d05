"""A busy workspace, made through the API, with one task of each kind that a history then has many of."""

import random

import asyncpg

from requal.contract.limits import DAY, HOUR
from requal.store.database.migrations import migrate
from tests.console import scenes
from tests.harness.actors import Actor
from tests.harness.postgres import MOVABLE_CLOCK
from tests.harness.server import Server, serving
from tests.services.tasks.support import delegate

MANY = 1_000
LAYERS, LAYER_TASKS = 25, 20
_USAGE = {"cost_usd": 0.42, "input_tokens": 52_000, "output_tokens": 3_100}


async def fill(dsn: str, admin_token: str, secret_key: str) -> dict[str, str]:
    """Returns the ids that pages need. The clock starts a day ago, and is the real one again at the end."""
    await migrate(dsn)
    connection = await asyncpg.connect(dsn)
    real_clock = await connection.fetchval("SELECT pg_get_functiondef('requal_now'::regproc)")
    await connection.execute(MOVABLE_CLOCK)
    async with serving(dsn, admin_token, secret_key=secret_key) as server:
        await server.advance(-DAY + 2 * HOUR)
        agent = await server.actor("agent", "worker")
        await scenes.hourly_runs(server, agent, **{f"job{n}": "dddddddddddddddufddd" for n in range(20)})
        ids = await _originals(server, agent)
        await server.advance(-await connection.fetchval("SELECT extract(epoch FROM ahead) FROM test_clock"))
        await server.sweep()
        ids |= await _open_work(server, agent)
    await connection.execute(real_clock)
    await connection.close()
    return ids


async def _originals(server: Server, agent: Actor) -> dict[str, str]:
    admin, title = server.admin, "Überprüfung: work on a customer's ticket"
    await admin.create("waiting", title=title, queue="waiting")
    await admin.create("plain", title=title, review="waived")
    await agent.run("plain", usage=_USAGE)

    await admin.create("refunded", title=title)
    assignment = await agent.claim("refunded")
    proposal = {"key": "refund", "target": "payments", "action": "refund", "arguments": {"cents": 4900}}
    operation = await agent.act(assignment, "operations", **proposal)
    path, attempt = f"/v1/operations/{operation.id}", {"attempt_id": assignment.attempt.id}
    await admin.post(f"{path}/approve", digest=operation.digest)
    await agent.post(f"{path}/begin", **attempt)
    await agent.post(f"{path}/result", **attempt, send=1, outcome="succeeded")
    await admin.review(report := await agent.report(assignment, usage=_USAGE))

    await admin.create("recovered", title=title, review="waived")
    await agent.run("recovered", "failed")
    (incident,) = await admin.list("/v1/incidents", task_id="recovered")
    await admin.recover(incident_id=incident.id)
    await agent.run("recovered", usage=_USAGE)
    return {"report": report.id}


async def _open_work(server: Server, agent: Actor) -> dict[str, str]:
    admin = server.admin
    operation = await scenes.refunds_behind_the_gateway(server)
    await scenes.a_team_at_its_limits(server)
    await admin.post("/v1/tasks/batch", tasks=_layered_graph())
    await _work_off(agent, "graph", "succeeded", most=250)

    for number in range(60):  # an incident each
        await admin.create(f"odd-{number}", queue=f"odd{number}")
        await agent.run(f"odd-{number}", "failed")
    for queue, outcome in {"failed": "failed", "review": "succeeded", "running": None}.items():
        await admin.post(
            "/v1/tasks/batch", tasks=_specs(queue, queue=queue, lease_seconds=DAY, stall_seconds=None)
        )
        await _work_off(agent, queue, outcome)
    await admin.create(
        "parent", queue="tree", lease_seconds=DAY, budget={"cost_usd": 500}, delegation={"max_tasks": MANY}
    )
    await delegate(agent, await agent.claim("parent"), *_specs("child", queue="tree"))
    (incident,) = await admin.list("/v1/incidents", task_id="failed-0")
    grant = await admin.post("/v1/grants", scope={"queues": ["failed"]}, reason="Nightly")
    return {"operation": operation.id, "incident": incident.id, "grant": grant.id}


def _specs(prefix: str, **terms: object) -> list[dict]:
    return [{"id": f"{prefix}-{n}", "title": f"Work on ticket {n}", **terms} for n in range(MANY)]


async def _work_off(worker: Actor, queue: str, outcome: str | None, most: int = 10**9) -> None:
    """With no outcome, the tasks are only claimed."""
    while most > 0 and (
        claimed := await worker.pull(queues=[queue], max_tasks=min(most, 100), node="node-1")
    ):
        most -= len(claimed)
        if outcome:
            items = [{"attempt_id": one.attempt.id, "outcome": outcome} for one in claimed]
            await worker.post("/v1/batch/reports", items=items)


def _layered_graph() -> list[dict]:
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
