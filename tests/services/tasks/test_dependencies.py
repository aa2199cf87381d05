import pytest

from tests.harness.actors import refused

CONDITIONS = ("reported", "succeeded", "accepted")


async def chain(pm, *tasks, **spec):
    for number, task in enumerate(tasks):
        await pm.create(task, prerequisites=[{"task": tasks[number - 1]}] if number else [], **spec)


async def test_each_condition_speaks_of_the_upstreams_current_report(admin, pm, worker, reviewer):
    await pm.create("up", max_rework=0)
    for condition in CONDITIONS:
        await pm.create(condition, prerequisites=[{"task": "up", "condition": condition}])

    async def met():
        return [c for c in CONDITIONS if (await pm.get(f"/v1/tasks/{c}/dependencies")).verdict == "satisfied"]

    assert await met() == []
    await worker.run("up", "failed")
    assert await met() == ["reported"]
    await admin.recover("up")
    assert await met() == []
    report = await worker.run("up")
    assert await met() == ["reported", "succeeded"]
    await reviewer.review(report, "reject")
    assert await met() == ["reported"]
    await admin.recover("up")
    review = await reviewer.review(report := await worker.run("up", output=[1]))
    assert await met() == list(CONDITIONS)

    assignment = await worker.claim("accepted")
    (binding,) = assignment.release.bindings
    assert (binding.report_id, binding.review_id, binding.revision, binding.attempt) == (
        report.id,
        review.id,
        1,
        3,
    )
    assert assignment.upstream[0].output == [1]
    assert (await pm.get("/v1/tasks/accepted/dependencies")).prerequisites[0].bound == binding


@pytest.mark.parametrize("fate", ["failed", "rejected"])
async def test_no_route_starts_the_dependant_of_a_failed_or_rejected_task(admin, pm, worker, reviewer, fate):
    await pm.create("up", queue="other")
    await pm.create("down", prerequisites=[{"task": "up"}])
    report = await worker.run("up", "failed" if fate == "failed" else "succeeded")
    if fate == "rejected":
        await reviewer.review(report, "reject")

    grant = await admin.post("/v1/grants", reason="Force it.", tasks=["down"], actions=["reassign"])
    await admin.post(
        "/v1/tasks/down/recover", grant_id=grant.id, action="reassign", expected_attempt=0, assignee="admin"
    )
    assert await admin.pull() == []
    with refused("not_dispatchable"):
        await admin.claim("down")
    assert await pm.blockers("down") == ["prerequisite_unmet"]


async def test_a_reopen_makes_all_that_was_built_on_the_report_stale_and_leaves_releases_alone(
    admin, pm, worker
):
    await chain(pm, "a", "b", "c", "d", review="waived")
    await worker.run("a")
    await worker.run("b")
    running = await worker.claim("c")
    await admin.recover("a")

    verdicts = [(await pm.status(task)).dependencies.verdict for task in "abcd"]
    assert verdicts == ["satisfied", "stale", "stale", "waiting"]
    assert (await pm.get("/v1/tasks/a")).revision == 2
    assert (await worker.act(running, "heartbeat")).stale is True
    assert (await pm.get(f"/v1/attempts/{running.attempt.id}")).release == running.release
    (incident,) = await pm.list("/v1/incidents")
    assert (incident.kind, incident.tasks) == ("stale_result", ["b", "c"])

    await worker.report(running)
    await worker.run("a")
    status = await pm.status("c")
    assert (status.state, status.acceptance.verdict) == ("review", "pending")
    assert (await pm.status("b")).dependencies.prerequisites[0].verdict == "stale"
    assert await pm.blockers("d") == ["prerequisite_unmet"]

    await admin.post("/v1/recoveries", incident_id=incident.id, reason="Rebuild.")
    for task in "bcd":
        (assignment,) = await worker.pull(max_tasks=9)
        assert (assignment.task.id, assignment.task.stale) == (task, False)
        await worker.report(assignment)


async def test_a_stale_result_can_be_rejected_but_not_accepted(pm, worker, reviewer):
    await chain(pm, "a", "b")
    upstream, built_on_it = await worker.run("a"), await worker.run("b")
    await reviewer.review(upstream, "reject")
    with refused("task_stale"):
        await reviewer.review(built_on_it)
    await reviewer.review(built_on_it, "reject")
    await worker.run("a")
    await reviewer.review(await worker.run("b"))


async def test_accepting_an_upstream_does_not_disturb_what_bound_its_report(pm, worker, reviewer):
    await chain(pm, "a", "b")
    report = await worker.run("a")
    await worker.claim("b")
    await reviewer.review(report)
    assert (await pm.status("b")).dependencies.verdict == "satisfied"


async def test_a_diamond_is_released_once_both_sides_have_reported(pm, worker):
    sides = [{"id": side, "title": side, "prerequisites": [{"task": "top"}]} for side in ("left", "right")]
    bottom = {"id": "bottom", "title": "bottom", "prerequisites": [{"task": "left"}, {"task": "right"}]}
    await pm.post("/v1/tasks/batch", tasks=[{"id": "top", "title": "top"}, *sides, bottom])
    waves = []
    while assignments := await worker.pull(max_tasks=9):
        waves.append([held.task.id for held in assignments])
        items = [{"attempt_id": held.attempt.id, "outcome": "succeeded"} for held in assignments]
        await worker.post("/v1/batch/reports", items=items)
    assert waves == [["top"], ["left", "right"], ["bottom"]]
