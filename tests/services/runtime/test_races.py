"""Real concurrency, on two replicas with pools of their own."""

import asyncio
import random
from collections import Counter

import pytest

from requal.contract.errors import Refused
from tests.harness.invariants import check_invariants
from tests.harness.locks import inserts_paused, waiting_for
from tests.harness.server import eventually


@pytest.fixture
async def replicas(server):
    return [server, await server.another()]


def spread(actor, replicas, count):
    return [actor.on(replicas[number % 2]) for number in range(count)]


async def code_of(call):
    try:
        await call
    except Refused as refused:
        return refused.code
    return "ok"


async def codes_of(calls):
    return Counter(await asyncio.gather(*map(code_of, calls)))


async def test_32_claimers_on_two_replicas_dispatch_each_of_2000_tasks_exactly_once(
    server, replicas, pm, worker
):
    for _ in range(2):
        await pm.post("/v1/tasks/batch", tasks=[{"title": "t", "lease_seconds": 600}] * 1_000)
    dispatched = []

    async def claim_until_all_are_taken(claimer, max_tasks):
        while len(dispatched) < 2_000:
            dispatched.extend([held.task.id for held in await claimer.pull(max_tasks=max_tasks)])

    claimers = spread(worker, replicas, 32)
    await asyncio.gather(*(claim_until_all_are_taken(c, 1 + n % 5) for n, c in enumerate(claimers)))
    assert len(dispatched) == len(set(dispatched)) == 2_000
    assert [await server.count(rows) for rows in ("attempts", "releases", "tasks WHERE attempt = 1")] == [
        2_000
    ] * 3


async def test_a_one_use_grant_raced_by_ten_callers_is_spent_once(server, replicas, admin):
    for round_ in range(5):
        tasks = [(await admin.create(f"t{round_}-{number}")).id for number in range(10)]
        grant = await admin.post("/v1/grants", reason="r", tasks=tasks, max_uses=1)
        codes = await codes_of(
            caller.post(f"/v1/tasks/{task}/recover", grant_id=grant.id, expected_attempt=0)
            for caller, task in zip(spread(admin, replicas, 10), tasks, strict=True)
        )
        assert codes == {"ok": 1, "grant_not_effective": 9}
        assert (await admin.get(f"/v1/grants/{grant.id}")).uses == 1
        assert await server.count(f"tasks WHERE authority_id = '{grant.id}'") == 1


async def test_reviews_that_share_a_transaction_judge_each_report_once(
    server, replicas, pm, worker, reviewer
):
    reports = [await worker.run((await pm.create(f"t{number}")).id) for number in range(10)]
    judges = zip(spread(reviewer, replicas, 4), ("accept", "accept", "reject", "reject"), strict=True)
    codes = await codes_of(judge.review(report, decision) for judge, decision in judges for report in reports)
    assert codes["ok"] == await server.count("reviews") == 10
    assert codes.keys() <= {"ok", "illegal_move", "report_superseded"}


async def test_a_reopen_raced_against_gates_downstream_leaves_no_stale_result_unmarked(
    server, replicas, admin, worker
):
    """`near` waits for `root`. `far` waits for `middle`, which is done and was built on `root`."""
    rng, seen = random.Random(7), Counter()

    async def after_some_trips(actor, call):
        for _ in range(rng.randrange(4)):
            await actor.get("/v1/me")
        return await code_of(call)

    for n in range(400):
        if n >= 40 and len(seen) == 4:  # how soon each side has won depends on the machine
            break
        upstreams = {"root": None, "near": "root", "middle": "root", "far": "middle"}
        specs = [
            {
                "id": f"{task}{n}",
                "title": task,
                "review": "waived",
                "prerequisites": [{"task": f"{up}{n}"}] if up else [],
            }
            for task, up in upstreams.items()
        ]
        await admin.post("/v1/tasks/batch", tasks=specs)
        await worker.run(f"root{n}")
        await worker.run(f"middle{n}")
        near, far = spread(worker, replicas, 2)
        _, *outcomes = await asyncio.gather(
            after_some_trips(admin, admin.on(replicas[n % 2]).recover(f"root{n}")),
            after_some_trips(near, near.claim(f"near{n}")),
            after_some_trips(far, far.claim(f"far{n}")),
        )
        for task, outcome in zip(("near", "far"), outcomes, strict=True):
            found = await admin.get(f"/v1/tasks/{task}{n}")
            assert (found.state, found.stale) == (("active", True) if outcome == "ok" else ("inbox", False))
            seen[task, outcome] += 1
    assert seen.keys() == {
        (task, outcome) for task in ("near", "far") for outcome in ("ok", "not_dispatchable")
    }


@pytest.mark.parametrize("steps", [1, 2])
async def test_a_reopen_waits_for_a_gate_that_has_bound_its_report_and_then_marks_it(
    server, replicas, admin, worker, steps
):
    for number in range(steps + 1):
        await admin.create(
            f"t{number}", review="waived", prerequisites=[{"task": f"t{number - 1}"}] if number else []
        )
        if number < steps:
            await worker.run(f"t{number}")
    async with inserts_paused(server, "releases"):
        gate = asyncio.create_task(worker.claim(f"t{steps}"))
        await eventually(lambda: waiting_for(server, "advisory"))
        reopen = asyncio.create_task(admin.on(replicas[1]).recover("t0"))
        await eventually(lambda: waiting_for(server, "transactionid"))
    await asyncio.gather(gate, reopen)
    assert (await admin.get(f"/v1/tasks/t{steps}")).stale is True


async def test_capacity_holds_under_racing_claims(server, replicas, admin, worker):
    await admin.put("/v1/workspace", capacity=3)
    await admin.post("/v1/tasks/batch", tasks=[{"id": f"t{number}", "title": "t"} for number in range(30)])
    claimers = spread(worker, replicas, 20)
    await codes_of(
        [
            *(c.pull(max_tasks=2) for c in claimers[:10]),
            *(c.claim(f"t{n}") for n, c in enumerate(claimers[10:])),
        ]
    )
    assert await server.count("attempts") == 3


async def test_one_of_many_creators_wins_a_continuity_key_or_an_id(replicas, pm):
    creators = spread(pm, replicas, 10)
    assert await codes_of(c.post("/v1/tasks", title="t", continuity_key="k") for c in creators) == {
        "ok": 1,
        "key_in_use": 9,
    }
    assert await codes_of(creator.create("same") for creator in creators) == {"ok": 1, "already_exists": 9}


async def test_two_edits_cannot_close_a_cycle_between_them(replicas, admin):
    for n in range(10):
        for task, upstream in {"b": None, "d": None, "a": "d", "c": "b"}.items():
            await admin.create(f"{task}{n}", prerequisites=[{"task": f"{upstream}{n}"}] if upstream else [])
        codes = await codes_of(
            editor.call(
                "PATCH",
                f"/v1/tasks/{task}{n}",
                json={"prerequisites": [{"task": f"{up}{n}"}]},
                headers={"If-Match": "1"},
            )
            for editor, (task, up) in zip(spread(admin, replicas, 2), ["ba", "dc"], strict=True)
        )
        assert codes == {"ok": 1, "dependency_cycle": 1}


async def test_a_dependant_created_as_its_upstream_reports_is_never_left_waiting(
    server, replicas, pm, worker
):
    await pm.post("/v1/tasks/batch", tasks=[{"title": "up"}] * 30)
    for held in await worker.pull(max_tasks=30):
        create = pm.on(replicas[1]).post("/v1/tasks", title="down", prerequisites=[{"task": held.task.id}])
        await asyncio.gather(worker.report(held), create)
    await check_invariants(server)
    assert len(await worker.pull(max_tasks=100)) == 30


async def test_a_stop_raced_against_a_report_and_a_review_lets_nothing_be_accepted_after_it(
    replicas, pm, worker, reviewer
):
    async def finish(held):
        await reviewer.review(await worker.report(held))

    await pm.post("/v1/tasks/batch", tasks=[{"title": "t"}] * 30)
    for held in await worker.pull(max_tasks=30):
        codes = await codes_of([finish(held), pm.on(replicas[1]).post(f"/v1/tasks/{held.task.id}/stop")])
        kinds = await pm.event_kinds(held.task.id)
        assert codes["ok"] == 1 and ("task.accepted" in kinds) != ("task.stopping" in kinds)
