"""A run that an outside cron started is never given to a general worker."""

import pytest

from tests.harness.actors import refused
from tests.services.schedules.support import QUIET


@pytest.fixture
async def run(pm, worker):
    terms = {"max_attempts": 3, "backoff_seconds": 0, "review": "required"}
    await pm.put("/v1/schedules/backup", kind="expect", cron="@yearly", delivery=QUIET, task=terms)
    return (await worker.post("/v1/schedules/backup/runs")).assignment


async def test_it_is_neither_retried_nor_recovered(server, admin, worker, run):
    await server.lapse()
    assert (await admin.status(run.task.id)).state == "interrupted"
    assert await admin.blockers(run.task.id) == ["external_run"]

    plan = await admin.post("/v1/recoveries", tasks=[run.task.id], reason="Again.")
    assert not plan.applied and "Run that command again" in plan.skipped[0].detail
    grant = await admin.post("/v1/grants", tasks=[run.task.id], reason="Again.")
    with refused("illegal_move"):
        await admin.post(f"/v1/tasks/{run.task.id}/recover", grant_id=grant.id, expected_attempt=1)
    assert await worker.pull() == []
    assert (await admin.get("/v1/summary")).light == "red"


async def test_a_rejection_fails_it(admin, worker, run):
    await admin.review(await worker.report(run), "reject")
    assert (await admin.status(run.task.id)).state == "failed"


async def test_after_a_yield_only_its_runner_goes_on_and_only_by_name(server, admin, worker, run):
    await worker.act(run, "yield")
    assert await worker.pull() == []
    with refused("not_dispatchable"):
        await (await server.actor("other", "worker")).claim(run.task.id)
    assert [task.id for task in await admin.list("/v1/tasks", attention=True)] == [run.task.id]
    assert (await worker.claim(run.task.id)).attempt.number == 2
