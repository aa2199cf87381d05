import asyncio

import pytest

from tests.harness.actors import refused
from tests.harness.clock import slow_clock
from tests.services.limits.support import TEAM, create_many, delegate, open_incidents, pulled, spend
from tests.services.operations.support import Agent


async def test_spent_work_ends_with_one_incident_and_goes_on_once_the_budget_is_raised(server, pm, worker):
    await pm.create("dev", budget={"cost_usd": 0.3}, max_yields=0)
    held = await worker.claim("dev")
    assert (await spend(worker, held, cost_usd=0.299999)).directive == "continue"
    for _ in range(2):
        told = await worker.act(held, "heartbeat", checkpoint={"step": 3}, usage={"cost_usd": 0.3})
        assert told.directive == "stop"
    for _ in range(2):
        assert (await worker.act(held, "stopped")).state == "inbox"

    assert (await pulled(worker), await pm.blockers("dev")) == ([], ["budget_spent"])
    with refused("not_dispatchable"):
        await worker.claim("dev")
    assert [task.id for task in await pm.list("/v1/tasks", attention=True)] == ["dev"]
    await server.advance(3_600)
    await server.sweep()
    (incident,) = await open_incidents(pm)
    assert (incident.kind, incident.count, incident.title) == ("budget_spent", 1, told.budget_spent)
    assert "$0.30" in incident.title and "requal tasks budget dev --budget-usd" in incident.title

    waiting = asyncio.create_task(worker.pull(wait_seconds=30))
    await server.parked()
    assert (await pm.put("/v1/tasks/dev/budget", cost_usd=1)).revision == 1
    (again,) = await waiting
    assert again.history.checkpoint == {"step": 3}
    assert (await spend(worker, again, cost_usd=0.69)).directive == "continue"
    await server.sweep("incidents")
    assert await open_incidents(pm) == []


async def test_a_budget_that_is_raised_and_spent_again_leaves_one_incident_open(server, pm, worker):
    await pm.create("dev")
    for total in (1, 2):
        await pm.put("/v1/tasks/dev/budget", cost_usd=total)
        await spend(worker, held := await worker.claim("dev"), cost_usd=1)
        await worker.act(held, "stopped")
    await server.sweep("incidents")
    assert ["$2.00" in incident.title for incident in await open_incidents(pm)] == [True]


async def test_a_worker_that_does_not_listen_is_fenced_with_no_second_incident(server, pm, worker):
    await pm.create("dev", budget={"tokens": 10}, lease_seconds=3_600)
    held = await worker.claim("dev")
    await spend(worker, held, input_tokens=6, output_tokens=4)
    await server.advance(40)
    await spend(worker, held, input_tokens=60)
    await server.lapse(21)
    with refused("lease_lost"):
        await spend(worker, held)
    assert await pm.blockers("dev") == ["budget_spent"]
    assert [incident.kind for incident in await open_incidents(pm)] == ["budget_spent"]


async def test_nothing_is_begun_and_the_failure_that_follows_spends_no_retry(admin, pm, worker):
    await admin.post("/v1/policies", decision="allow")
    await pm.create("top", budget={"cost_usd": 1}, delegation=TEAM)
    await delegate(worker, top := await worker.claim("top"), id="dev")
    agent = Agent(worker, await worker.claim("dev"))
    await agent.propose()
    await spend(worker, top, cost_usd=1)
    with refused("budget_spent"):
        await agent.begin()
    await worker.report(agent.assignment, "failed")
    assert [incident.kind for incident in await open_incidents(pm)] == ["budget_spent"]

    await pm.put("/v1/tasks/top/budget")
    agent = Agent(worker, await worker.claim("dev"))
    assert (await agent.send("succeeded")).state == "succeeded"


async def test_a_success_on_the_last_cent_stands_and_only_its_rework_is_held(pm, worker, reviewer):
    await pm.create("dev", budget={"cost_usd": 1})
    report = await worker.run("dev", usage={"cost_usd": 1})
    assert await open_incidents(pm) == []
    await reviewer.review(report, "reject")
    assert (await pm.blockers("dev"), len(await open_incidents(pm))) == (["budget_spent"], 1)


async def test_a_budget_is_set_in_any_state_but_never_by_the_work_itself(pm, worker, approver):
    await pm.create("dev", budget={"cost_usd": 1}, review="waived")
    held = await worker.claim("dev")
    with refused("role_required"):
        await worker.holding(held).put("/v1/tasks/dev/budget", cost_usd=100)
    await approver.put("/v1/tasks/dev/budget", cost_usd=2)
    assert (await spend(worker, held, cost_usd=1.5)).directive == "continue"
    await worker.report(held)
    assert (await pm.put("/v1/tasks/dev/budget", tokens=5)).budget == {"cost_usd": None, "tokens": 5}


async def test_a_budget_is_never_above_an_ancestors(pm, worker):
    await pm.create("top", budget={"cost_usd": 5}, delegation=TEAM)
    await delegate(worker, await worker.claim("top"), id="lead")
    lead = await worker.claim("lead")
    with refused("budget_above_parent"):
        await delegate(worker, lead, id="dev", budget={"cost_usd": 6})
    await delegate(worker, lead, id="dev", budget={"cost_usd": 1})
    with refused("budget_above_parent"):
        await pm.put("/v1/tasks/dev/budget", cost_usd=5.01)
    await pm.put("/v1/tasks/dev/budget", cost_usd=5, tokens=100)


async def test_a_spent_tree_is_put_out_of_a_claims_way_at_once(pm, worker):
    await pm.create("top", budget={"cost_usd": 1}, delegation=TEAM)
    await delegate(worker, top := await worker.claim("top"), 600)
    await delegate(worker, *await worker.pull(), 600)  # together, more than one claim looks past
    await spend(worker, top, cost_usd=1)
    await pm.create("other")
    assert await pulled(worker, max_tasks=1) == ["other"]
    assert len(await open_incidents(pm)) == 1
    await pm.put("/v1/tasks/top/budget", cost_usd=2)
    assert len(await pulled(worker)) == 100


@pytest.mark.parametrize("lifted_by", ["a person", "the next day"])
@pytest.mark.parametrize("scope", ["queue", "workspace"])
async def test_a_days_budget_holds_all_its_work(server, admin, pm, worker, scope, lifted_by):
    await slow_clock(server)
    path = "/v1/queues/default" if scope == "queue" else "/v1/workspace"
    await admin.put(path, budget={"cost_usd": 1})
    await create_many(pm, 3)
    await pm.create("elsewhere", queue="other")
    both = await worker.pull(max_tasks=2)
    assert [(await spend(worker, held, cost_usd=0.5)).directive for held in both] == ["continue", "stop"]
    assert (await spend(worker, both[0])).directive == "stop"
    for held in both:
        await worker.act(held, "stopped")

    assert await pulled(worker, queues=["default", "other"]) == (["elsewhere"] if scope == "queue" else [])
    assert await pm.blockers(both[0].task.id) == [f"{scope}_budget_spent"]
    await server.sweep("incidents")
    assert [incident.count for incident in await open_incidents(pm)] == [2]
    if lifted_by == "a person":
        await admin.put(path, budget={"cost_usd": 1.01})
    else:
        await server.advance(86_400)
    assert len(await pulled(worker)) == 3
    await server.sweep("incidents")
    assert await open_incidents(pm) == []


async def test_the_workspaces_capacity_and_budget_are_set_apart(admin):
    await admin.put("/v1/workspace", capacity=3)
    assert (await admin.put("/v1/workspace", budget={"tokens": 9})).capacity == 3
    assert (await admin.put("/v1/workspace", capacity=None)).budget.tokens == 9
    assert (await admin.put("/v1/workspace", budget=None)).budget is None


async def test_an_outside_crons_run_that_is_over_budget_keeps_no_later_run_out(pm, worker):
    schedule = {"kind": "expect", "every_seconds": 3_600, "delivery": {"mode": "not_required"}}
    await pm.put("/v1/schedules/nightly", **schedule, task={"budget": {"cost_usd": 1}})
    held = (await worker.post("/v1/schedules/nightly/runs")).assignment
    assert (await spend(worker, held, cost_usd=1)).directive == "stop"
    assert (await worker.act(held, "stopped")).state == "interrupted"
    assert (await worker.post("/v1/schedules/nightly/runs")).assignment


async def test_a_parent_that_reports_on_its_last_cent_holds_up_its_open_children(server, pm, worker):
    await pm.create("plan", delegation=TEAM, budget={"cost_usd": 1})
    await delegate(worker, plan := await worker.claim("plan"))
    await worker.report(plan, usage={"cost_usd": 1})

    await server.sweep("incidents")
    assert (await pulled(worker), [one.kind for one in await open_incidents(pm)]) == ([], ["budget_spent"])


async def test_a_budget_that_holds_up_a_reopened_child_of_a_done_task_is_not_mended(server, admin, worker):
    await admin.create("plan", review="waived", delegation=TEAM, budget={"cost_usd": 1})
    await delegate(worker, plan := await worker.claim("plan"), id="dev", review="waived")
    await worker.run("dev")
    await worker.report(plan, usage={"cost_usd": 1})
    await admin.recover("dev")

    await server.sweep("incidents")
    assert [one.kind for one in await open_incidents(admin)] == ["budget_spent"]


async def test_a_budget_that_is_set_below_what_is_used_has_its_incident_at_once(server, admin, worker):
    await slow_clock(server)
    await admin.create("dev")
    await spend(worker, await worker.claim("dev"), cost_usd=2)
    for path, name, body in (
        ("/v1/tasks/dev/budget", "task dev", lambda most: {"cost_usd": most}),
        ("/v1/queues/default", "queue default", lambda most: {"budget": {"cost_usd": most}}),
        ("/v1/workspace", "workspace default", lambda most: {"budget": {"cost_usd": most}}),
    ):
        for most in (3, 1, 1):
            await admin.put(path, **body(most))
        await server.sweep("incidents")
        (incident,) = await open_incidents(admin)
        assert (incident.kind, incident.count, name in incident.title) == ("budget_spent", 1, True)
        await admin.put(path, **body(3))
        await server.sweep("incidents")
        assert await open_incidents(admin) == []
