import asyncio

from requal.contract import limits
from tests.harness.actors import refused
from tests.harness.clock import slow_clock
from tests.harness.server import eventually
from tests.services.runtime.support import peer_of


def ids(assignments):
    return [assignment.task.id for assignment in assignments]


async def test_a_claim_takes_the_highest_priority_then_the_oldest_of_its_queues(pm, worker):
    await pm.create("old")
    await pm.create("elsewhere", queue="other", priority=9)
    await pm.create("new", queue="second")
    await pm.create("urgent", queue="second", priority=1)
    assert ids(await worker.pull(queues=["default", "second"], max_tasks=2)) == ["urgent", "old"]
    assert ids(await worker.pull(queues=["default", "second"], max_tasks=9)) == ["new"]


async def test_an_assignment_names_its_release_and_carries_a_token_for_that_attempt(pm, worker):
    await pm.create("a", input={"n": 1})
    (assignment,) = await worker.pull(node="build-7", session_id="s-1")
    assert (assignment.task.state, assignment.task.input, assignment.attempt.number) == (
        "active",
        {"n": 1},
        1,
    )
    assert (assignment.attempt.node, assignment.attempt.session_id) == ("build-7", "s-1")
    assert assignment.release.authority.kind == "creation"
    assert (await worker.holding(assignment).get("/v1/me")).attempt_id == assignment.attempt.id
    assert (await pm.get(f"/v1/attempts/{assignment.attempt.id}")).release == assignment.release


async def test_an_assigned_task_goes_only_to_its_assignee(server, pm, worker):
    chosen = await server.actor("chosen", "worker")
    await pm.create("a", assignee="chosen")
    assert await worker.pull() == []
    with refused("not_dispatchable") as caught:
        await worker.claim("a")
    assert [blocker.code for blocker in caught.value.problem.blockers] == ["assigned_elsewhere"]
    assert ids(await chosen.pull()) == ["a"]


async def test_the_gate_refuses_with_the_very_blockers_that_status_shows(server, admin, pm, worker):
    await admin.create("upstream", queue="other")
    await pm.create("a", prerequisites=[{"task": "upstream"}])
    await admin.post("/v1/queues/default/pause")
    await admin.put("/v1/workspace", capacity=0)
    await admin.delete("/v1/principals/pm/access")
    status = await admin.status("a")
    assert [b.code for b in status.blockers] == [
        "access_revoked",
        "queue_paused",
        "at_capacity",
        "prerequisite_unmet",
    ]
    assert (status.eligibility.verdict, status.dependencies.verdict) == ("ineligible", "waiting")
    with refused("not_dispatchable") as caught:
        await worker.claim("a")
    assert [blocker.model_dump() for blocker in caught.value.problem.blockers] == status.blockers


async def test_blocked_tasks_at_the_head_of_a_queue_hide_nothing_behind_them(server, admin, pm, worker):
    await pm.post("/v1/tasks/batch", tasks=[{"title": "blocked", "priority": 1}] * 50)
    await admin.put("/v1/principals/pm/access", roles=["observer"])
    await admin.create("free")
    assert ids(await worker.pull()) == ["free"]
    assert await worker.pull() == []

    await admin.put("/v1/principals/pm/access", roles=["coordinator"])
    assert len(await worker.pull(max_tasks=100)) == 50


async def test_a_task_that_was_set_aside_is_met_again_before_long(server, pm, worker):
    await pm.create("a")
    await server.sql("UPDATE tasks SET parked_until = requal_now() + interval '60 s'")
    assert await worker.pull() == []
    await server.advance(61)
    await server.sweep("parked")
    assert ids(await worker.pull()) == ["a"]


async def test_a_long_poll_is_woken_by_whatever_makes_a_task_claimable(server, admin, pm, worker):
    async def woken_by(change):
        poll = asyncio.create_task(worker.pull(wait_seconds=30))
        await server.parked()
        await change
        (assignment,) = await poll
        return assignment

    first = await woken_by(pm.create("first"))
    await pm.create("second", prerequisites=[{"task": "first"}])
    second = await woken_by(worker.report(first))

    await admin.put("/v1/workspace", capacity=1)
    await pm.create("third")
    third = await woken_by(worker.report(second, "failed"))

    await pm.post("/v1/queues/default/pause")
    await worker.act(third, "yield")
    await worker.report(await woken_by(pm.post("/v1/queues/default/resume")))
    assert (await woken_by(admin.recover("second"))).task.id == "second"


async def test_a_long_poll_on_one_replica_is_woken_by_a_task_created_on_another(server, pm, worker):
    other = await peer_of(server)
    poll = asyncio.create_task(worker.on(other).pull(wait_seconds=30))
    await other.parked()
    await pm.create("a")
    assert ids(await poll) == ["a"]


async def test_a_long_poll_whose_client_has_gone_claims_nothing(server, pm, worker):
    poll = asyncio.create_task(worker.pull(wait_seconds=30))
    await server.parked()
    poll.cancel()
    await eventually(lambda: server.replica.core.signals.sleeping == 0)
    await pm.create("a")
    assert (await worker.claim("a")).attempt.number == 1


async def test_a_token_that_is_revoked_while_it_waits_gets_no_task(server, admin, pm, worker):
    poll = asyncio.create_task(worker.pull(wait_seconds=30))
    await server.parked()
    (token,) = (await admin.get("/v1/principals/worker")).tokens
    await admin.post(f"/v1/tokens/{token.id}/revoke")
    await pm.create("a")
    with refused("unauthenticated"):
        await poll
    assert (await pm.get("/v1/tasks/a")).state == "inbox"


async def test_draining_sends_long_polls_home_and_fails_only_readiness(server, worker):
    poll = asyncio.create_task(worker.pull(wait_seconds=60))
    await server.parked()
    server.replica.drain()
    assert await poll == []
    assert [(await server.http.get(f"/health/{probe}")).status_code for probe in ("live", "ready")] == [
        200,
        503,
    ]


async def test_capacity_counts_running_and_stopping_work(admin, pm, worker):
    await admin.put("/v1/workspace", capacity=2)
    for task in "abc":
        await pm.create(task)
    a, _ = await worker.pull(max_tasks=3)
    await pm.post("/v1/tasks/a/stop")
    assert await worker.pull() == []
    assert (await pm.get("/v1/workspace")).occupied == 2
    await worker.act(a, "stopped")
    assert ids(await worker.pull()) == ["c"]


async def test_a_paused_queue_says_who_paused_it_and_holds_up_no_other(pm, worker):
    await pm.create("a")
    await pm.create("b", queue="other")
    await pm.post("/v1/queues/default/pause", reason="Maintenance.")
    assert ids(await worker.pull(queues=["default", "other"], max_tasks=2)) == ["b"]
    default, other = await pm.list("/v1/queues")
    assert (default.paused.by, default.paused.reason, default.waiting) == ("pm", "Maintenance.", 1)
    assert (other.paused, other.running) == (None, 1)


async def test_outputs_past_the_answers_budget_are_flagged_and_can_be_read_by_the_attempt(
    pm, worker, monkeypatch
):
    monkeypatch.setattr(limits, "ASSIGNMENT_BYTES", 100)
    for task, output in [("small", "s"), ("large", "L" * 200), ("unrelated", "u")]:
        await pm.create(task)
        last = await worker.run(task, output=output)
    await pm.create("join", prerequisites=[{"task": "small"}, {"task": "large"}])
    assignment = await worker.claim("join")
    small, large = assignment.upstream
    assert (small.output, small.output_omitted, large.output, large.output_omitted) == (
        "s",
        False,
        None,
        True,
    )
    sandbox = worker.holding(assignment)
    assert (await sandbox.get(f"/v1/reports/{large.report_id}")).output == "L" * 200
    with refused("wrong_attempt"):
        await sandbox.get(f"/v1/reports/{last.id}")


async def test_work_that_nobody_claims_opens_one_incident_for_its_queue(server, pm, worker):
    for task in ("a", "b"):
        await pm.create(task, queue="typo")
    await pm.create("paused", queue="paused")
    await pm.post("/v1/queues/paused/pause")
    for task in ("running", "backlog"):
        await pm.create(task, lease_seconds=600)
    running = await worker.claim("running")
    await server.advance(301)
    await worker.act(running, "heartbeat")
    for _ in range(2):
        await server.sweep("unclaimed")
    (incident,) = await pm.list("/v1/incidents")
    assert (incident.kind, incident.count, sorted(incident.tasks)) == ("unclaimed", 2, ["a", "b"])


async def test_workers_show_as_busy_idle_or_gone(server, pm, worker):
    await slow_clock(server)

    async def states():
        return {found.node: found.state for found in await pm.list("/v1/workers")}

    await pm.create("long", lease_seconds=600)
    await pm.create("short", lease_seconds=5)
    await worker.claim("long", node="busy")
    await worker.claim("short", node="dying")
    await worker.pull(node="idle")
    assert await states() == {"busy": "busy", "dying": "busy", "idle": "idle"}
    await server.advance(6)
    assert (await states())["dying"] == "gone"
    await server.sweep("attempts")
    assert await states() == {"busy": "busy", "dying": "gone", "idle": "idle"}
    await server.advance(90)
    await worker.pull(node="dying")
    assert await states() == {"busy": "busy", "dying": "idle", "idle": "gone"}
