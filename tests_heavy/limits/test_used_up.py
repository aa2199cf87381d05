"""The counts that many requests use up. The last one is taken, and every one after it is refused."""

import asyncio
import itertools

import pytest

from requal.contract import limits
from tests.harness.actors import refused
from tests.services.schedules.support import QUIET, start
from tests_heavy.limits.fields import URL
from tests_heavy.limits.support import a_principal, an_attempt, on_the_shared_loop, tries

pytestmark = on_the_shared_loop

_COPY = """
    INSERT INTO {0} SELECT copy.* FROM {0} original, generate_series(2, $2) n,
    json_populate_record(original, json_build_object('{1}', 'copy' || n)) copy
    WHERE original.workspace = $1"""


async def questions(admin, _):
    held = await an_attempt(admin)
    return 0, lambda name: admin.act(held, "questions", text=name)


async def tokens(admin, _):
    principal = await a_principal(admin, "observer")
    return 1, lambda _: admin.post(f"/v1/principals/{principal.name}/tokens")


async def channels(admin, _):
    return 0, lambda name: admin.put(f"/v1/channels/{name}", url=URL)


async def paused_queues(admin, _):
    return 0, lambda name: admin.post(f"/v1/queues/{name}/pause")


async def limited_queues(admin, _):
    return 0, lambda name: admin.put(f"/v1/queues/{name}", capacity=1)


async def declared_schedules(admin, _):
    worker = await a_principal(admin, "worker")
    return 0, lambda name: start(worker, name)


async def sends(admin, _):
    await admin.post("/v1/policies", decision="allow")
    held = await an_attempt(admin, lease_seconds=3_600)
    path = f"/v1/operations/{(await admin.act(held, 'operations', key='k', target='t', action='a')).id}"

    async def send(_):
        begun = await admin.post(f"{path}/begin", attempt_id=held.attempt.id)
        await admin.post(f"{path}/result", attempt_id=held.attempt.id, send=begun.send, outcome="not_applied")

    return 0, send


# Requests would take minutes to use up these, so SQL does all of it but the end.


async def policies(admin, sql):
    await admin.post("/v1/policies", decision="allow")
    await sql(_COPY.format("policies", "id"), admin.workspace, used := limits.POLICIES - 1)
    return used, lambda name: admin.post("/v1/policies", target=name, decision="allow")


async def schedules(admin, sql):
    def put(name):
        return admin.put(f"/v1/schedules/{name}", cron="@daily", delivery=QUIET)

    await put("first")
    await sql(_COPY.format("schedules", "name"), admin.workspace, used := limits.SCHEDULES - 1)
    return used, put


async def secrets(admin, sql):
    await admin.put("/v1/secrets/first", value="v")
    await sql(_COPY.format("secrets", "name"), admin.workspace, used := limits.SECRETS - 1)
    return used, lambda name: admin.put(f"/v1/secrets/{name}", value="v")


async def operations(admin, sql):
    held, used = await an_attempt(admin), limits.OPERATIONS_PER_TASK - 1
    await sql("UPDATE tasks SET operations = $2 WHERE workspace = $1", admin.workspace, used)
    return used, lambda name: admin.act(held, "operations", key=name, target="t", action="a")


async def children(admin, _):
    held, used = await an_attempt(admin, delegation={"max_tasks": limits.TREE_TASKS}), limits.CHILDREN - 1
    await admin.act(held, "tasks", tasks=[{"title": "t"}] * used)
    return used, lambda name: admin.act(held, "tasks", tasks=[{"title": name}])


async def push_workers(admin, sql):
    async def put(_):
        await admin.put(f"/v1/push-workers/{(await a_principal(admin, 'worker')).name}", url=URL)

    await put("first")
    used = limits.PUSH_WORKERS - 1
    await sql("UPDATE workspaces SET push_workers = $2 WHERE name = $1", admin.workspace, used)
    return used, put


# Each returns how many are used already, and a call that uses one more.
COUNTS = {
    "QUESTIONS_PER_TASK": questions,
    "TOKENS_PER_PRINCIPAL": tokens,
    "CHILDREN": children,
    "CHANNELS": channels,
    "PAUSED_QUEUES": paused_queues,
    "LIMITED_QUEUES": limited_queues,
    "DECLARED_SCHEDULES": declared_schedules,
    "SENDS_PER_OPERATION": sends,
    "POLICIES": policies,
    "SCHEDULES": schedules,
    "SECRETS": secrets,
    "OPERATIONS_PER_TASK": operations,
    "PUSH_WORKERS": push_workers,
}


@tries(*COUNTS)
@pytest.mark.parametrize("name", COUNTS)
async def test_a_count_can_be_used_up_and_not_overdrawn(inside, admin, name):
    limit, fresh = getattr(limits, name), (f"n{number}" for number in itertools.count())
    used, add_one = await COUNTS[name](admin, inside.sql)
    for _ in range(used, limit):
        await add_one(next(fresh))

    async def one_too_many():
        with refused("limit_reached") as caught:
            await add_one(next(fresh))
        assert str(limit) in str(caught.value)

    for _ in range(5):
        await asyncio.gather(one_too_many(), one_too_many())
