import asyncio
import itertools

import pytest

from requal.contract.errors import Refused
from tests.harness.actors import refused
from tests.harness.server import serving
from tests.services.tasks.support import await_children, child, delegate, open_incidents, states


@pytest.fixture
async def top(pm, worker):
    await pm.create("top", delegation={"max_tasks": 2_000, "max_depth": 3})
    return await worker.claim("top")


async def test_each_confirms_for_itself_and_a_parent_is_stopped_only_after_its_descendants(pm, worker, top):
    await delegate(worker, top, child("middle"), child("idle"), child("finished"))
    middle = await worker.claim("middle")
    await delegate(worker, middle, child("leaf"))
    leaf = await worker.claim("leaf")
    await worker.run("finished")

    await pm.post("/v1/tasks/top/stop", reason="Wrong repository.")

    tree = "top", "middle", "leaf", "idle", "finished"
    assert await states(pm, *tree) == ["stopping", "stopping", "stopping", "stopped", "done"]
    assert (await worker.act(leaf, "heartbeat")).directive == "stop"
    await worker.act(top, "stopped")
    await worker.act(leaf, "stopped")
    assert await states(pm, *tree) == ["stopping", "stopping", "stopped", "stopped", "done"]
    await worker.act(middle, "stopped")
    assert await states(pm, *tree) == ["stopped"] * 4 + ["done"]
    assert (await pm.status("top")).stop.confirmation == "worker"
    assert (await pm.status("leaf")).stop.reason == "Wrong repository."


async def test_a_silent_descendant_is_the_incident_and_a_forced_stop_reaches_it(server, admin, worker, top):
    await delegate(worker, top, child("silent"))
    await await_children(worker, top)
    silent = await worker.claim("silent")
    await admin.post("/v1/tasks/top/stop")
    await server.advance(121)
    await server.sweep("attempts", "stops")
    assert [(i.kind, i.tasks) for i in await open_incidents(server)] == [("overdue_stop", ["silent"])]

    forced = await admin.post("/v1/tasks/top/stop", force=True, reason="Its machine is gone.")

    assert (forced.state, (await admin.status("silent")).stop.confirmation) == ("stopped", "forced")
    assert forced.stop.unconfirmed_attempts == [silent.attempt.id]
    await worker.act(silent, "stopped")
    assert (await admin.status("top")).stop.unconfirmed_attempts == []


async def test_what_was_done_below_a_stopped_task_never_runs_again(admin, worker):
    await admin.create("spec")
    await admin.create("top", prerequisites=[{"task": "spec"}], delegation={})
    report = await worker.run("spec")
    top = await worker.claim("top")
    await delegate(worker, top, child("dev", "spec", on_stale="rerun"))
    await worker.run("dev")
    await worker.act(top, "yield")
    assert (await admin.post("/v1/tasks/top/stop")).state == "stopped"

    await admin.review(report, "reject")

    assert await states(admin, "dev") == ["done"]
    plan = await admin.post("/v1/recoveries", tasks=["dev"], reason="Again.")
    assert [skipped.code for skipped in plan.skipped] == ["task_stopping"]


async def test_a_tree_of_a_thousand_stops_while_it_grows_and_across_a_restart(server, pm, worker, top):
    await delegate(worker, top, *(child(f"b{n}") for n in range(4)))
    branches = [await worker.claim(f"b{n}") for n in range(4)]
    for held in branches:
        await delegate(worker, held, *(child(f"{held.task.id}-{n}") for n in range(250)))
    running = await worker.pull(max_tasks=20)
    growing = asyncio.Barrier(len(branches) + 1)

    async def grow(actor, held):
        numbers = itertools.count()
        while True:
            number = next(numbers)
            try:
                await delegate(actor, held, child(f"{held.task.id}-late{number}"))
            except Refused as refusal:
                if refusal.code != "overloaded":
                    return refusal.code
            if number == 1:
                await growing.wait()

    async with serving(server.dsn, server.admin.token) as first:
        growers = [grow(worker.on(on), held) for on, held in zip([server, first] * 2, branches, strict=True)]
        growth = asyncio.gather(*growers)
        await growing.wait()
        await pm.on(first).post("/v1/tasks/top/stop")
        assert await server.count("tasks WHERE state NOT IN ('stopping', 'stopped')") == 0
        assert await growth == ["task_stopping"] * 4

    async with serving(server.dsn, server.admin.token) as second:
        assert await worker.on(second).pull() == []
        with refused("task_stopping"):
            await delegate(worker.on(second), top, child("after"))
        for held in (top, *branches, *running):
            assert await states(pm, "top") == ["stopping"]
            await worker.on(second).act(held, "stopped")

    assert await server.count("tasks WHERE state = 'stopped'") == await server.count("tasks") > 1_012
