import asyncio
from contextlib import suppress

import pytest

from requal.contract import limits
from requal.contract.errors import Unavailable
from requal.services.ledger import retention
from tests.harness.actors import refused
from tests.services.tasks.support import (
    await_children,
    child,
    delegate,
    do_as_advised,
    open_incidents,
    states,
)


@pytest.fixture
async def plan(pm, worker):
    delegation = {"max_tasks": 5, "max_depth": 2, "queues": ["dev", "qa"]}
    terms = {"budget": {"cost_usd": 10}, "max_attempts": 2, "backoff_seconds": 0}
    await pm.create("plan", review="waived", delegation=delegation, **terms)
    return await worker.claim("plan")


async def test_a_parent_waits_with_no_worker_and_then_has_how_each_child_ended(admin, pm, worker, plan):
    await admin.put("/v1/workspace", capacity=1)
    made = await delegate(worker, plan, child("good"), child("bad", queue="qa"), child("dropped"))
    assert [(task.parent, task.queue) for task in made] == [("plan", "dev"), ("plan", "qa"), ("plan", "dev")]
    await await_children(worker, plan)

    good = await worker.run("good", output={"commit": "9f2c"})
    bad = await worker.run("bad", "failed", error="No disk.")
    status = await pm.status("plan")
    assert (status.liveness.verdict, [(b.code, b.subject) for b in status.blockers]) == (
        "waiting",
        [("awaiting_children", "dropped")],
    )
    await pm.post("/v1/tasks/dropped/stop")

    [held] = await worker.pull()
    assert [binding.report_id for binding in held.release.bindings] == [good.id, bad.id]
    assert [(c.id, c.state, c.error and c.error.message, c.report_id) for c in held.children] == [
        ("good", "done", None, good.id),
        ("bad", "failed", "No disk.", bad.id),
        ("dropped", "stopped", None, None),
    ]
    assert held.upstream[0].output == {"commit": "9f2c"}
    assert (await pm.status("plan")).dependencies.verdict == "satisfied"
    listed = await worker.holding(held).list("/v1/tasks", parent="plan", order="oldest")
    assert [task.id for task in listed] == ["good", "bad", "dropped"]


async def test_a_child_stands_on_its_parents_access(admin, worker, plan):
    await delegate(worker, plan, child("dev"), child("qa"))
    assert (await worker.claim("dev")).release.authority == plan.release.authority

    await admin.put("/v1/principals/pm/access", roles=["observer"])

    assert await admin.blockers("qa") == ["access_revoked"]
    with refused("access_revoked"):
        await delegate(worker, plan, child("more"))


async def test_the_same_child_from_a_later_attempt_is_the_same_task(server, pm, worker, plan):
    specs = child("dev"), {"title": "No id"}, {"title": "No id"}
    first = await delegate(worker, plan, *specs)
    await server.lapse()
    with refused("lease_lost"):
        await delegate(worker, plan, *specs)

    later = await worker.claim("plan")
    again = await delegate(worker, later, *specs, child("qa", "dev"))

    assert again[:3] == first
    assert len(await pm.list("/v1/tasks", parent="plan")) == 4
    with refused("already_exists"):
        await delegate(worker, later, child("dev", input="Something else"))


async def test_a_parent_is_neither_waived_nor_accepted_while_a_child_is_open(pm, worker, reviewer, plan):
    await delegate(worker, plan, child("dev", review="required"))
    dev = await worker.claim("dev")
    await delegate(worker, dev, child("part"))
    await worker.report(plan)
    report = await worker.report(dev)

    with refused("children_open"):
        await reviewer.review(report)
    await worker.run("part")
    assert await states(pm, "plan") == ["review"]
    await reviewer.review(report)
    assert await states(pm, "plan") == ["done"]


async def test_a_parent_is_stale_once_a_child_that_it_bound_runs_again(admin, worker, plan):
    await delegate(worker, plan, child("dev"))
    await await_children(worker, plan)
    await worker.run("dev", "failed")
    await worker.run("plan")

    await admin.recover("dev")

    assert (await admin.status("plan")).dependencies.verdict == "stale"


@pytest.mark.parametrize(
    ("spec", "code"),
    [
        (child("x", queue="production"), "delegation_scope"),
        (child("x", delegation={"queues": ["production"]}), "delegation_scope"),
        (child("x", delegation={"max_tasks": 6}), "delegation_scope"),
        (child("x", delegation={"max_depth": 2}), "delegation_scope"),
        (child("x", delivery={"channel": "ops"}), "delegation_scope"),
        (child("x", "outside"), "delegation_scope"),
        (child("x", permission="full-access"), "permission_exceeded"),
        (child("x", budget={"cost_usd": 11}), "budget_above_parent"),
        (child("x", "fine", judges="fine"), "role_required"),
        (child("x", "plan"), "dependency_cycle"),
        (child("x", "after-plan"), "dependency_cycle"),
        (child("x", "x"), "dependency_cycle"),
        (child("x", "nothing"), "unknown_task"),
        (child("outside"), "already_exists"),
        (child("fine"), "invalid_request"),
    ],
)
async def test_a_refused_batch_creates_nothing_and_costs_nothing(server, pm, worker, plan, spec, code):
    await pm.post("/v1/tasks/batch", tasks=[child("outside"), child("after-plan", "plan")])

    with refused(code):
        await delegate(worker, plan, child("fine", review="required"), spec)

    assert len(await delegate(worker, plan, *(child(f"c{n}") for n in range(5)))) == 5
    assert await open_incidents(server) == []


async def test_a_task_with_no_delegation_has_no_children_and_reads_no_others(pm, worker, plan):
    await delegate(worker, plan, child("dev"))
    await pm.create("plain")
    held = await worker.claim("plain")
    with refused("delegation_scope"):
        await delegate(worker, held, child("x"))
    assert (await worker.holding(plan).status("dev")).parent == "plan"
    for path, query in (("/v1/tasks/dev", {}), ("/v1/tasks", {"parent": "plan"}), ("/v1/tasks", {})):
        with refused("wrong_attempt"):
            await worker.holding(held).get(path, **query)


async def test_an_edit_cannot_make_a_child_wait_for_its_ancestor(admin, worker, plan):
    await delegate(worker, plan, child("dev"))
    await delegate(worker, await worker.claim("dev"), child("part"))
    with refused("dependency_cycle"):
        edit = {"prerequisites": [{"task": "plan"}]}
        await admin.call("PATCH", "/v1/tasks/part", json=edit, headers={"If-Match": "1"})


async def test_racing_branches_on_two_replicas_share_the_trees_limit(server, worker, approver, plan):
    await delegate(worker, plan, child("a"), child("b"))
    branches = [
        (worker, await worker.claim("a")),
        (worker.on(await server.another()), await worker.claim("b")),
    ]

    async def ask(*arguments):
        while True:
            with suppress(Unavailable):  # as a client does, on a busy machine
                return await delegate(*arguments)

    asked = [ask(actor, held, child(f"{held.task.id}{n}")) for n in range(4) for actor, held in branches]
    answers = await asyncio.gather(*asked, return_exceptions=True)

    assert sorted(getattr(a, "code", "created") for a in answers) == ["created"] * 3 + ["limit_reached"] * 5
    [incident] = await open_incidents(server)
    assert "max_tasks (5)" in incident.title
    await do_as_advised(approver, incident)
    await delegate(*branches[0], child("more"))
    assert await open_incidents(server) == []


async def test_what_failed_at_the_depth_limit_goes_on_once_that_is_raised(server, admin, worker, plan):
    await delegate(worker, plan, child("one"))
    await delegate(worker, await worker.claim("one"), child("two"))
    held = await worker.claim("two")
    with refused("limit_reached"):
        await delegate(worker, held, child("three"))
    await worker.report(held, "failed")

    [incident] = await open_incidents(server)
    await do_as_advised(admin, incident)
    await delegate(worker, await worker.claim("two"), child("three"))
    assert await open_incidents(server) == []


async def test_children_that_end_while_their_parent_yields_are_never_missed(pm, worker):
    for round_ in range(8):
        await pm.create(f"p{round_}", delegation={})
        plan = await worker.claim(f"p{round_}")
        made = await delegate(worker, plan, *(child(f"p{round_}-{n}") for n in range(3)))
        held = [await worker.claim(task.id) for task in made]

        await asyncio.gather(
            *map(worker.report, held[:2]), await_children(worker, plan), worker.report(held[2])
        )

        assert len((await worker.claim(plan.task.id)).upstream) == 3


async def test_a_schedules_run_may_delegate(server, pm, worker):
    task = {"delegation": {"max_tasks": 1}}
    await pm.put("/v1/schedules/nightly", every_seconds=60, task=task, delivery={"mode": "not_required"})
    await server.advance(60)
    await server.sweep("schedules")

    [held] = await worker.pull()

    assert (await delegate(worker, held, child("part")))[0].parent == held.task.id


async def test_a_tree_is_pruned_whole_or_not_at_all(server, pm, worker, plan):
    async def left_after_pruning():
        await server.advance(2 * limits.DAY)
        while await server.replica.core.transactions.run("default", lambda w: retention.prune_some(w, 1)):
            pass
        return await server.count("tasks")

    await delegate(worker, plan, child("dev"), child("qa", "dev"))
    await await_children(worker, plan)
    await worker.run("dev")
    await worker.run("qa")
    assert await left_after_pruning() == 3
    await worker.run("plan")
    await pm.create("outside", prerequisites=[{"task": "dev"}], review="waived")
    assert await left_after_pruning() == 4
    await worker.run("outside")
    assert await left_after_pruning() == 0


async def test_a_failure_after_the_limit_was_raised_has_its_own_incident(server, admin, worker):
    await admin.create("plan", delegation={"max_tasks": 1})
    plan = await worker.claim("plan")
    with refused("limit_reached"):
        await delegate(worker, plan, child("one"), child("two"))
    await do_as_advised(admin, *await open_incidents(server))

    await worker.report(plan, "failed")

    assert [incident.kind for incident in await open_incidents(server)] == ["failure"]
