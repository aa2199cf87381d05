import asyncio
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from requal.contract._usage import restated
from requal.contract.usage import Usage, UsageReport
from requal.rules import budgets
from tests.harness.actors import refused
from tests.harness.clock import slow_clock
from tests.services.limits.support import TEAM, delegate, spend


def amounts(usage):
    return usage.cost_usd, usage.input_tokens, usage.output_tokens


async def test_running_totals_are_summed_by_task_tree_queue_and_day(server, pm, worker):
    await slow_clock(server)
    await pm.create("plan", lease_seconds=86_400, deadline_seconds=200_000, delegation=TEAM)
    plan = await worker.claim("plan")
    await delegate(worker, plan, id="dev", queue="builds", max_attempts=2, backoff_seconds=0)
    first = await worker.claim("dev")
    await spend(worker, plan, cost_usd=0.1, input_tokens=5)
    for total in (0.05, 0.1, 0.1):
        await spend(worker, first, cost_usd=total, output_tokens=7)
    await worker.report(first, "failed", usage={"cost_usd": 0.2})
    await server.advance(86_400)
    second = await worker.claim("dev")
    for _ in range(2):
        await worker.report(second, usage={"cost_usd": 0.1 + 0.2, "input_tokens": 1})

    status = await pm.status("plan")
    assert (amounts(status.usage), amounts(status.tree_usage)) == ((0.1, 5, 0), (0.6, 6, 7))
    assert amounts((await pm.status("dev")).usage) == (0.5, 1, 7)
    assert amounts((await pm.get(f"/v1/attempts/{first.attempt.id}")).usage) == (0.2, 0, 7)
    summary = await pm.get("/v1/usage")
    assert amounts(summary.total) == (0.6, 6, 7)
    assert [amounts(day) for day in summary.days] == [(0.3, 1, 0), (0.3, 5, 7)]
    assert [(one.queue, one.cost_usd) for one in summary.queues] == [("builds", 0.5), ("default", 0.1)]
    assert (await pm.get("/v1/usage", days=1, queue="default")).days == []
    assert (await pm.get("/v1/queues/builds")).usage_today.cost_usd == 0.3
    assert [one.usage_today.cost_usd for one in await server.admin.list("/v1/workspaces")] == [0.3]


@given(st.lists(st.lists(st.decimals(0, 1_000_000, places=6), max_size=5), max_size=50))
def test_money_adds_up_exactly(attempts):
    added = []
    for totals in attempts:
        usage = Usage()
        for stated in sorted(totals):
            before, usage = usage, restated(usage, UsageReport(cost_usd=float(stated)))
            added.append(budgets.added(before, usage))
    assert Decimal(repr(budgets.total(added).usage.cost_usd)) == sum(max(one, default=0) for one in attempts)


async def test_racing_heartbeats_on_two_replicas_lose_no_cent(server, pm, worker):
    await pm.create("top", delegation=TEAM)
    await delegate(worker, await worker.claim("top"), 20)
    working, replicas = await worker.pull(max_tasks=20), [server, await server.another()]

    async def work(number, held):
        for step in range(1, 6):
            await spend(worker.on(replicas[(number + step) % 2]), held, cost_usd=step * 0.07)

    await asyncio.gather(*(work(*pair) for pair in enumerate(working)))
    assert (await pm.status("top")).tree_usage.cost_usd == (await pm.get("/v1/usage")).total.cost_usd == 7


async def test_a_falling_total_is_refused_and_costs_the_attempt_nothing_else(server, pm, worker):
    await slow_clock(server)
    await pm.create("dev")
    held = await worker.claim("dev")
    await spend(worker, held, cost_usd=2, input_tokens=10)
    await server.advance(50)
    with refused("usage_fell") as caught:
        await worker.act(held, "heartbeat", progress="on", usage={"cost_usd": 3, "input_tokens": 9})
    assert "usage.input_tokens is 9, and was 10" in caught.value.problem.detail
    await server.lapse(50)
    with refused("usage_fell"):
        await worker.report(held, usage={"cost_usd": 1})

    status = await pm.status("dev")
    assert (status.state, status.liveness.progress, amounts(status.usage)) == ("active", "on", (2, 10, 0))
    await worker.report(held)


@pytest.mark.parametrize("usage", [{"cost_usd": -1}, {"cost_usd": 1e300}, {"input_tokens": 1.5}, {"usd": 1}])
async def test_a_bad_usage_is_refused_by_name(pm, worker, usage):
    await pm.create("dev")
    with refused("invalid_request") as caught:
        await spend(worker, await worker.claim("dev"), **usage)
    assert f"usage.{next(iter(usage))}" in caught.value.problem.detail


async def test_what_a_lost_attempt_spent_still_counts(server, pm, worker):
    await pm.create("dev")
    held = await worker.claim("dev")
    await server.lapse()
    with refused("lease_lost"):
        await spend(worker, held, cost_usd=1)
    with refused("lease_lost"):
        await worker.report(held, usage={"cost_usd": 1.5})
    assert (await pm.status("dev")).usage.cost_usd == 1.5


async def test_a_days_sum_outlives_its_pruned_task(server, pm, worker):
    await pm.create("dev", review="waived")
    await worker.run("dev", usage={"cost_usd": 2})
    await server.advance(3 * 86_400)
    await (await server.another(retention_days=1)).sweep("retention")
    assert (await server.count("task_usage"), (await pm.get("/v1/usage")).total.cost_usd) == (0, 2)


async def test_a_heartbeat_that_spends_a_budget_waits_for_no_tasks_lock(server, pm, worker):
    await pm.create("top", budget={"cost_usd": 1}, delegation=TEAM)
    await delegate(worker, await worker.claim("top"), id="dev", concurrency={"key": "repo"})
    held = await worker.claim("dev")
    async with server.connect() as other, other.transaction():
        await other.execute("SELECT FROM tasks FOR NO KEY UPDATE")
        assert (await spend(worker, held, cost_usd=1)).directive == "stop"
