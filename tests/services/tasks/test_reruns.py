import pytest

from tests.harness.actors import refused
from tests.services.tasks.support import child, do_as_advised, open_incidents, states


@pytest.fixture
async def tester(server):
    return await server.actor("tester", "worker")


@pytest.fixture
async def lead(server):
    return await server.actor("lead", "coordinator", "reviewer")


async def dev_and_qa(creator, dev=None, **qa):
    tasks = [child("dev", review="required", **dev or {}), child("qa", "dev", **{"on_stale": "rerun", **qa})]
    return (await creator.post("/v1/tasks/batch", tasks=tasks)).tasks


async def judge(worker, tester, decision, outcome="succeeded"):
    report = await worker.run("dev")
    held = await tester.claim("qa")
    review = await tester.holding(held).review(report, decision, comment="The parser drops commas.")
    await tester.report(held, outcome)
    return review


async def test_stale_work_runs_again_on_its_creators_access_and_binds_the_new_report(
    server, pm, worker, reviewer
):
    await dev_and_qa(pm)
    first = await worker.run("dev")
    created = (await pm.status("qa")).eligibility.authority
    await worker.run("qa")

    await reviewer.review(first, "reject")

    assert await pm.blockers("qa") == ["prerequisite_unmet"]
    second = await worker.run("dev")
    held = await worker.claim("qa")
    assert (held.release.authority, held.release.bindings[0].report_id) == (created, second.id)
    assert (held.task.reruns, held.task.stale, await open_incidents(server)) == (1, False, [])


async def test_a_rerun_waits_for_the_running_attempt_and_for_its_operation(admin, pm, worker, reviewer):
    await admin.post("/v1/policies", decision="allow")
    await dev_and_qa(pm)
    report = await worker.run("dev")
    held = await worker.claim("qa")
    operation = await worker.act(held, "operations", key="k", target="t", action="a")
    path = f"/v1/operations/{operation.id}"
    await worker.post(f"{path}/begin", attempt_id=held.attempt.id)

    await reviewer.review(report, "reject")
    status = await pm.status("qa")
    assert (status.state, status.attention, status.reruns_left) == ("active", False, 3)
    await worker.report(held)
    assert await states(pm, "qa") == ["review"]

    await worker.post(f"{path}/result", attempt_id=held.attempt.id, send=1, outcome="succeeded")
    assert await states(pm, "qa") == ["inbox"]


async def test_a_rerun_waits_for_its_continuity_key(server, pm, worker, reviewer):
    await dev_and_qa(pm, continuity_key="staging")
    report = await worker.run("dev")
    await worker.run("qa")
    await pm.create("other", continuity_key="staging", review="waived")

    await reviewer.review(report, "reject")
    await server.sweep("reruns")
    assert await states(pm, "qa") == ["done"]

    await worker.run("other")
    await server.sweep("reruns")
    assert await states(pm, "qa") == ["inbox"]


async def test_spent_reruns_are_one_incident_whose_advice_works(server, pm, worker, reviewer, approver):
    await dev_and_qa(pm, max_reruns=1)
    for _ in range(2):
        report = await worker.run("dev")
        await worker.run("qa")
        await reviewer.review(report, "reject")
    await worker.run("dev")

    [incident] = await open_incidents(server)
    assert ("max_reruns (1)" in incident.title, incident.count, await states(pm, "qa")) == (True, 1, ["done"])
    with refused("role_required"):
        await do_as_advised(pm, incident)
    assert (await do_as_advised(approver, incident)).state == "inbox"
    await worker.run("qa")
    assert await open_incidents(server) == []


@pytest.mark.parametrize("qa_reports", ["succeeded", "failed"])
async def test_dev_and_qa_loop_until_the_rework_is_spent_and_go_on_once_it_is_raised(
    server, lead, worker, tester, approver, qa_reports
):
    await dev_and_qa(lead, dev={"max_rework": 4}, judges="dev")
    for _ in range(5):
        await judge(worker, tester, "reject", qa_reports)

    [incident] = await open_incidents(server)
    assert "max_rework (4)" in incident.title
    await do_as_advised(approver, incident)

    held = await worker.claim("dev")
    assert [review.comment for review in held.history.reviews] == ["The parser drops commas."] * 5
    assert held.release.authority == {"kind": "review", "id": held.history.reviews[-1].id}
    await worker.act(held, "yield")
    assert (await judge(worker, tester, "accept")).reviewer == "tester"
    assert (await states(lead, "dev", "qa"), await open_incidents(server)) == (["done", "done"], [])


async def test_a_limit_is_only_ever_raised(admin, pm):
    await pm.create("dev")
    for body in ({"max_rework": 2}, {"max_tasks": 5}, {}, {"max_reruns": -1}):
        with refused("invalid_request"):
            await admin.post("/v1/tasks/dev/limits", **body)


async def test_only_a_reviewer_makes_a_judge_and_only_of_what_can_be_judged(pm, lead):
    with refused("role_required"):
        await dev_and_qa(pm, judges="dev")
    with refused("invalid_request"):
        await dev_and_qa(lead, judges="other")
    with refused("unsatisfiable_prerequisite"):
        await dev_and_qa(lead, judges="dev", prerequisites=[{"task": "dev", "condition": "accepted"}])
    with refused("unsatisfiable_prerequisite"):
        await lead.post("/v1/tasks/batch", tasks=[child("dev"), child("qa", "dev", judges="dev")])
    await dev_and_qa(lead, judges="dev")
    with refused("invalid_request"):
        await lead.call("PATCH", "/v1/tasks/qa", json={"prerequisites": []}, headers={"If-Match": "1"})


async def test_a_judge_reviews_only_the_bound_report_of_another_while_it_lives(server, lead, worker, tester):
    await dev_and_qa(lead, judges="dev", max_attempts=3, backoff_seconds=0)
    await lead.create("other")
    other, first = await worker.run("other"), await worker.run("dev")
    own = await worker.claim("qa")
    with refused("self_review"):
        await worker.holding(own).review(first)
    await worker.act(own, "yield")

    token = tester.holding(await tester.claim("qa"))
    with refused("role_required"):
        await token.review(other)
    await token.review(first, "reject")
    second = await worker.run("dev")
    with refused("report_superseded"):
        await token.review(second)
    await server.lapse()
    with refused("lease_lost"):
        await token.review(first)


async def test_a_judge_that_is_run_again_may_repeat_its_verdict_but_not_change_it(
    server, lead, worker, tester
):
    await dev_and_qa(lead, judges="dev", max_attempts=2, backoff_seconds=0)
    report = await worker.run("dev")
    first = await tester.holding(await tester.claim("qa")).review(report)
    await server.lapse()

    token = tester.holding(await tester.claim("qa"))
    assert await token.review(report) == first
    with refused("illegal_move"):
        await token.review(report, "reject")


async def test_a_judge_has_no_say_once_its_creator_is_no_reviewer(admin, lead, worker, tester):
    await dev_and_qa(lead, judges="dev")
    report = await worker.run("dev")
    token = tester.holding(await tester.claim("qa"))

    await admin.put("/v1/principals/lead/access", roles=["coordinator"])

    with refused("access_revoked"):
        await token.review(report)


async def test_work_that_was_reopened_past_its_reruns_has_a_new_incident_when_stale_again(
    server, admin, worker, reviewer
):
    await dev_and_qa(admin, max_reruns=0)
    report = await worker.run("dev")
    await worker.run("qa")
    for _ in range(2):
        await reviewer.review(report, "reject")
        assert [incident.kind for incident in await open_incidents(server)] == ["stale_result"]
        report = await worker.run("dev")
        await admin.recover("qa")
        await worker.run("qa")
        assert await open_incidents(server) == []
