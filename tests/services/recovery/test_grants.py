import pytest

from tests.harness.actors import refused


@pytest.fixture
async def failed(pm, worker):
    for task in "ab":
        await pm.create(task, review="waived")
        await worker.run(task, "failed")


@pytest.fixture
def grant(pm, approver):
    async def approved(*tasks, **terms):
        pending = await pm.post("/v1/grants", reason="They failed.", tasks=tasks, **terms)
        assert (pending.state, pending.expires_at) == ("pending", None)
        return await approver.post(f"/v1/grants/{pending.id}/approve")

    return approved


async def recover(actor, task, grant, expected_attempt=1, **fields):
    return await actor.post(
        f"/v1/tasks/{task}/recover", grant_id=grant.id, expected_attempt=expected_attempt, **fields
    )


async def test_a_grants_time_runs_from_its_approval_and_limits_spending_not_queueing(
    server, failed, pm, approver, worker
):
    grant = await pm.post("/v1/grants", reason="r", tasks=["a", "b"], ttl_seconds=60)
    await server.advance(3_600)
    await approver.post(f"/v1/grants/{grant.id}/approve")
    await recover(pm, "a", grant)
    await server.advance(61)
    with refused("grant_not_effective"):
        await recover(pm, "b", grant)
    assert [found.id for found in await pm.list("/v1/grants", state="expired")] == [grant.id]
    await server.sweep("grants")
    assert await server.count("grants WHERE state = 'expired'") == 1
    assert (await worker.claim("a")).release.authority.id == grant.id


async def test_a_decision_is_final(failed, pm, approver):
    grant = await pm.post("/v1/grants", reason="r", tasks=["a"])
    assert (await approver.post(f"/v1/grants/{grant.id}/deny", reason="Not yet.")).state == "denied"
    for verb in ("approve", "deny", "revoke"):
        with refused("already_decided"):
            await approver.post(f"/v1/grants/{grant.id}/{verb}")
    with refused("grant_not_effective"):
        await recover(pm, "a", grant)


async def test_a_request_must_name_real_tasks_at_their_revisions_and_a_coordinator(failed, pm, worker):
    for code, fields in {
        "unknown_task": {"tasks": ["nobody"]},
        "revision_mismatch": {"tasks": [{"task": "a", "revision": 2}]},
        "invalid_request": {"tasks": ["a"], "grantee": "worker"},
        "not_found": {"tasks": ["a"], "incident_id": "nothing"},
    }.items():
        with refused(code):
            await pm.post("/v1/grants", reason="r", **fields)


async def test_a_recovery_is_refused_if_another_attempt_has_started_since_the_diagnosis(
    failed, pm, grant, worker
):
    twice = await grant("a", max_uses=2)
    await recover(pm, "a", twice)
    running = await worker.claim("a")
    with refused("attempt_mismatch"):
        await recover(pm, "a", twice)
    await recover(pm, "a", twice, expected_attempt=2)
    with refused("lease_lost"):
        await worker.act(running, "heartbeat")


async def test_a_grant_follows_its_own_reopening_and_nobody_elses(failed, admin, pm, grant, worker):
    wide = await grant("a", actions=["redispatch", "reopen"], max_uses=9)
    with refused("illegal_move"):
        await recover(pm, "a", wide, action="reopen")
    await recover(pm, "a", wide)
    await worker.run("a")
    assert (await recover(pm, "a", wide, 2, action="reopen")).revision == 2
    await worker.run("a")
    assert (await recover(pm, "a", wide, 3, action="reopen")).revision == 3
    await worker.run("a")
    await admin.recover("a")
    await worker.run("a")
    with refused("grant_scope"):
        await recover(pm, "a", wide, 5, action="reopen")


async def test_every_use_of_a_grant_to_reopen_can_be_spent(pm, grant, worker):
    await pm.create("a")
    await worker.run("a")
    five = await grant("a", actions=["reopen"], max_uses=5)
    for _ in range(5):
        plan = await pm.post("/v1/recoveries", grant_id=five.id)
        assert (await worker.run("a")).revision == plan.grant.uses + 1
    assert (plan.grant.uses, plan.grant.state) == (5, "exhausted")


async def test_an_edit_between_two_uses_voids_a_grant_to_reopen(admin, pm, grant, worker):
    await pm.create("a")
    await worker.run("a")
    five = await grant("a", actions=["reopen", "redispatch"], max_uses=5)
    await recover(pm, "a", five, action="reopen")
    await admin.call("PATCH", "/v1/tasks/a", json={"input": "other"}, headers={"If-Match": "2"})
    with refused("grant_scope"):
        await recover(pm, "a", five)


async def test_the_gate_dispatches_only_the_revision_that_was_recovered(failed, admin, pm, grant, worker):
    await recover(pm, "a", await grant("a"))
    await admin.call("PATCH", "/v1/tasks/a", json={"input": "other"}, headers={"If-Match": "1"})
    assert (await worker.pull(), await pm.blockers("a")) == ([], ["revision_changed"])
    await admin.recover("a")
    assert (await worker.pull())[0].release.revision == 2


async def test_revoking_a_spent_grant_interrupts_what_is_not_yet_dispatched(
    failed, pm, approver, grant, worker
):
    spent = await grant("a", "b")
    items = [{"task_id": task, "grant_id": spent.id, "expected_attempt": 1} for task in ("a", "b", "a")]
    answers = (await pm.post("/v1/batch/recoveries", items=items))["items"]
    assert [item.problem and item.problem.code for item in answers] == [None, None, "grant_not_effective"]
    running = await worker.claim("a")
    await approver.post(f"/v1/grants/{spent.id}/revoke")
    assert (await worker.act(running, "heartbeat")).directive == "continue"
    status = await pm.status("b")
    assert (status.state, status.liveness.verdict, await worker.pull()) == ("interrupted", "idle", [])


async def test_a_grant_can_require_a_review_that_the_task_had_waived(failed, pm, grant, worker):
    await recover(pm, "a", await grant("a", require_review=True))
    await worker.run("a")
    assert (await pm.get("/v1/tasks/a")).state == "review"


async def test_a_hold_counts_only_later_attempts_and_outlives_its_grant_until_it_is_lifted(
    failed, pm, approver, grant, worker
):
    await pm.create("qa")
    until = [{"task": task, "condition": "reported"} for task in "ab"]
    holding = await grant("a", holds=[{"task": "qa", "until": until}])
    (blocker,) = (await pm.status("qa")).blockers
    assert (blocker.code, blocker.subject) == ("held", "a")

    await approver.post(f"/v1/grants/{holding.id}/revoke")
    assert await pm.blockers("qa") == ["held"]
    lifted = await approver.post(f"/v1/grants/{holding.id}/lift", reason="Cancelled.")
    assert lifted.holds[0].lifted_by == "approver"
    assert (await worker.pull())[0].release.bindings == []
    with refused("illegal_move"):
        await approver.post(f"/v1/grants/{holding.id}/lift")


async def test_a_hold_is_refused_if_it_makes_a_cycle_or_its_task_has_left_the_inbox(pm, approver, worker):
    await pm.create("a")
    await pm.create("b", prerequisites=[{"task": "a"}])
    await pm.create("c")
    with refused("dependency_cycle"):
        await pm.post("/v1/grants", reason="r", tasks=["a"], holds=[{"task": "a", "until": [{"task": "b"}]}])
    grant = await pm.post(
        "/v1/grants", reason="r", tasks=["a"], holds=[{"task": "c", "until": [{"task": "a"}]}]
    )
    await worker.claim("c")
    with refused("illegal_move"):
        await approver.post(f"/v1/grants/{grant.id}/approve")
    assert (await pm.get(f"/v1/grants/{grant.id}")).state == "pending"


async def test_new_access_does_not_revive_a_task_and_a_recovery_does(admin, pm, grant, worker):
    await pm.create("a")
    await admin.delete("/v1/principals/pm/access")
    await admin.put("/v1/principals/pm/access", roles=["coordinator"], permission="read-only")
    assert (await worker.pull(), await pm.blockers("a")) == ([], ["access_revoked"])
    held = await grant("a")
    with refused("permission_exceeded"):
        await recover(pm, "a", held, 0)
    access = await admin.put("/v1/principals/pm/access", roles=["coordinator"], permission="full-access")
    assert await pm.blockers("a") == ["access_revoked"]
    assert (await recover(pm, "a", held, 0)).permission == "workspace-write"
    assert (await worker.pull())[0].release.access_id == access.id


async def test_recovering_an_incident_makes_a_grant_that_fits_and_lists_what_it_skipped(
    server, admin, pm, worker
):
    for task in ("lost", "stopped", "moved-on"):
        await pm.create(task)
    await worker.pull(max_tasks=3)
    await server.lapse()
    await pm.post("/v1/tasks/stopped/stop")
    await admin.recover("moved-on")
    await worker.claim("moved-on")
    (incident,) = await pm.list("/v1/incidents")

    preview = await admin.post("/v1/recoveries", incident_id=incident.id, dry_run=True)
    assert (preview.grant, preview.applied, (await pm.get("/v1/tasks/lost")).state) == (
        None,
        False,
        "interrupted",
    )
    plan = await admin.post("/v1/recoveries", incident_id=incident.id, reason="The node is back.")
    assert plan.steps == preview.steps == [{"task_id": "lost", "action": "redispatch", "expected_attempt": 1}]
    assert [skip.task_id for skip in plan.skipped] == ["moved-on", "stopped"]
    assert (plan.grant.state, plan.grant.incident_id, plan.grant.decided_by) == (
        "exhausted",
        incident.id,
        "admin",
    )


async def test_a_coordinators_plan_waits_for_an_approver_and_is_then_spent(failed, pm, approver):
    plan = await pm.post("/v1/recoveries", tasks=["a", "b", "nobody"], reason="Again.")
    assert (plan.applied, plan.grant.state, [skip.code for skip in plan.skipped]) == (
        False,
        "pending",
        ["not_found"],
    )
    assert (await pm.get("/v1/tasks/a")).state == "failed"
    await approver.post(f"/v1/grants/{plan.grant.id}/approve")
    await pm.post("/v1/recoveries", grant_id=plan.grant.id, tasks=["a"])
    rest = await pm.post("/v1/recoveries", grant_id=plan.grant.id)
    assert (rest.applied, [step.task_id for step in rest.steps], rest.grant.state) == (
        True,
        ["b"],
        "exhausted",
    )
