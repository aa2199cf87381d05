"""A recovery path once woke a worker while its task was in the inbox, and released QA on no evidence."""

import pytest

from requal.services.dispatch import gate
from tests.harness.actors import refused

BOTH_REPORTED = [{"task": "dev", "condition": "reported"}, {"task": "ops", "condition": "reported"}]


@pytest.fixture
async def stuck(server, pm, worker):
    """DEV's and OPS's workers have gone silent. QA has no prerequisites of its own."""
    for task in ("dev", "ops", "qa"):
        await pm.create(task)
    old = {task: await worker.claim(task) for task in ("dev", "ops")}
    await server.lapse()
    return old


async def request_grant(pm):
    holds = [{"task": "qa", "until": BOTH_REPORTED}]
    return await pm.post("/v1/grants", reason="Both are stuck.", tasks=["dev", "ops"], holds=holds)


async def recover(pm, task, grant, **fields):
    body = {"grant_id": grant.id, "action": "redispatch", "expected_attempt": 1, **fields}
    return await pm.post(f"/v1/tasks/{task}/recover", **body)


async def test_pm_cannot_recover_without_a_grant_approve_its_own_or_go_beyond_it(server, stuck, pm, admin):
    with refused("invalid_request"):
        await pm.post("/v1/tasks/dev/recover", action="redispatch", expected_attempt=1)
    grant = await request_grant(pm)
    with refused("grant_not_effective"):
        await recover(pm, "dev", grant)
    with refused("role_required"):
        await pm.post(f"/v1/grants/{grant.id}/approve")
    await admin.put("/v1/principals/pm/access", roles=["coordinator", "approver"])
    with refused("self_approval"):
        await pm.post(f"/v1/grants/{grant.id}/approve")

    await admin.post(f"/v1/grants/{grant.id}/approve")
    with refused("grant_scope"):
        await recover(pm, "qa", grant, expected_attempt=0)
    with refused("grant_scope"):
        await recover(pm, "dev", grant, action="reassign", assignee="pm")
    with refused("grant_scope"):
        await recover(admin, "dev", grant)
    assert (await pm.get(f"/v1/grants/{grant.id}")).uses == 0


async def test_qa_is_released_only_on_both_new_reports_and_its_release_names_them(
    stuck, pm, admin, worker, reviewer
):
    grant = await request_grant(pm)
    await admin.post(f"/v1/grants/{grant.id}/approve")
    for task in ("dev", "ops"):
        assert (await recover(pm, task, grant)).state == "inbox"
    assert (await pm.get(f"/v1/grants/{grant.id}")).state == "exhausted"

    ops, dev = await worker.claim("ops"), await worker.claim("dev")
    assert dev.release.authority == {"kind": "grant", "id": grant.id}
    assert await pm.blockers("qa") == ["held", "held"]
    ops_report = await worker.report(ops)
    with refused("lease_lost"):
        await worker.report(stuck["dev"], summary="Done, I believe.")
    assert await worker.pull() == []
    with refused("not_dispatchable") as caught:
        await worker.claim("qa")
    assert [blocker.subject for blocker in caught.value.problem.blockers] == ["dev"]

    dev_report = await worker.report(dev)
    (qa,) = await worker.pull()
    assert {b.task: b.report_id for b in qa.release.bindings} == {"dev": dev_report.id, "ops": ops_report.id}
    dev_events = await pm.list("/v1/tasks/dev/events")
    assert qa.release.bindings[0].event_hash == dev_events[-1].hash
    assert [e.payload.summary for e in dev_events if e.kind == "task.report_refused"] == ["Done, I believe."]

    qa_report = await worker.report(qa)
    assert (await pm.get("/v1/tasks/qa/acceptance")).verdict == "pending"
    for other in (pm, worker):
        with refused("role_required"):
            await other.review(qa_report)
    await reviewer.review(qa_report)
    assert (await pm.get("/v1/tasks/qa/acceptance")).verdict == "accepted"


def break_step(name):
    async def inject(server, monkeypatch):
        step = getattr(gate, name)

        def fail_after(*arguments):
            step(*arguments)
            raise RuntimeError("injected")

        monkeypatch.setattr(gate, name, fail_after)

    return pytest.param(inject, id=name)


def break_write(table, when="NOT DEFERRABLE"):
    async def inject(server, monkeypatch):
        await server.sql(
            "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''injected''; END'"
        )
        await server.sql(
            f"""CREATE CONSTRAINT TRIGGER fail AFTER INSERT OR UPDATE ON {table} {when}
                FOR EACH ROW EXECUTE FUNCTION fail()"""
        )

    return pytest.param(inject, id=f"writing {table}" if when == "NOT DEFERRABLE" else "commit")


@pytest.mark.parametrize(
    "inject",
    [
        *map(break_step, ["authorise", "reconcile", "activate", "bind", "write_release"]),
        *map(break_write, ["tasks", "attempts", "releases", "events"]),
        break_write("releases", "INITIALLY DEFERRED"),
    ],
)
async def test_a_failure_at_any_step_of_the_gate_leaves_no_attempt_lease_or_wake(
    server, pm, worker, monkeypatch, inject
):
    await pm.create("dev")
    await pm.create("qa", prerequisites=[{"task": "dev"}])
    await worker.run("dev")
    before = await pm.list("/v1/tasks/qa/events")

    await inject(server, monkeypatch)
    answers = [
        await worker.send("POST", "/v1/tasks/qa/claim"),
        await worker.send("POST", "/v1/claims", json={"wait_seconds": 30}),
    ]
    assert [answer.json()["code"] for answer in answers] == ["internal_error"] * 2
    assert not any("rqa_" in answer.text or "injected" in answer.text for answer in answers)
    assert await server.count("attempts WHERE task_id = 'qa'") == 0
    assert await server.count("releases WHERE task_id = 'qa'") == 0
    assert await pm.list("/v1/tasks/qa/events") == before
    assert (await pm.status("qa")).liveness.verdict == "idle"

    monkeypatch.undo()
    await server.sql("DROP FUNCTION IF EXISTS fail CASCADE")
    assert (await worker.claim("qa")).attempt.number == 1
