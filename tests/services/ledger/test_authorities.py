"""Each forgery leaves every hash and every quotation sound, so that only the authority's check can see it."""

import json
import re

from requal.audit.verify import verify
from requal.rules import ledger
from requal.rules.ledger import SERVICE
from tests.harness.actors import refused

LATER = "2999-01-01T00:00:00.000000Z"


def resealed(lines):
    """Hash every chain again, and mend what quotes a hash, until nothing changes."""
    while True:
        ends, renamed = {}, {}
        for line in lines:
            if line["type"] == "event":
                previous = ends.get(line["subject"], ledger.GENESIS)
                ends[line["subject"]] = renamed[line["hash"]] = ledger.event_hash(
                    previous, ledger.event_body(line)
                )
        if all(old == new for old, new in renamed.items()):
            return lines
        text = re.sub(
            "[0-9a-f]{64}", lambda found, renamed=renamed: renamed.get(found[0], found[0]), json.dumps(lines)
        )
        lines = json.loads(text)


async def check_forgeries(admin, forgeries):
    """Each names a chain's start, a kind, which event of that kind, its changes, and the fault's words."""
    export = (await admin.send("GET", "/v1/export")).text
    assert verify(export.split("\n")).faults == []
    for subject, kind, which, changes, says in forgeries:
        lines = [json.loads(line) for line in export.rstrip("\n").split("\n")]
        event = [e for e in lines if e.get("kind") == kind and e["subject"].startswith(subject)][which]
        for name, value in changes.items():
            holder = event if name in ("actor", "at", "kind") else event["data"]
            holder[name] = holder[name] | value if isinstance(value, dict) else value
        faults = verify(map(json.dumps, resealed(lines))).faults
        assert {fault.code for fault in faults} <= {"authority_unproven", "release_unproven"}, faults
        assert any(f.code == "authority_unproven" and says in f.detail for f in faults), (
            kind,
            changes,
            faults,
        )


async def access_of(admin, name):
    return (await admin.get(f"/v1/principals/{name}")).access[0].id


async def test_a_creation_retry_yield_or_rework_that_nobody_allowed_is_named(admin, pm, worker, reviewer):
    await pm.create("a", max_attempts=2, backoff_seconds=0, max_rework=1, max_yields=1)
    await worker.run("a", "failed")
    await worker.act(await worker.claim("a"), "yield")
    await reviewer.review(await worker.run("a"), "reject", comment="No.")
    await worker.run("a")
    a = "task/a"
    await check_forgeries(
        admin,
        [
            (a, "task.created", 0, {"actor": SERVICE}, "No person set"),
            (a, "task.created", 0, {"actor": "worker"}, "is not worker's"),
            (a, "task.created", 0, {"access_id": await access_of(admin, "worker")}, "never had the role"),
            (a, "task.created", 0, {"max_attempts": 1}, "max_attempts"),
            (a, "task.created", 0, {"max_yields": 0}, "max_yields"),
            (a, "task.created", 0, {"max_rework": 0}, "max_rework"),
            (a, "task.released", 1, {"access_id": "acc_other"}, "another access"),
            (a, "task.reported", 0, {"state": "review"}, "follows no failure"),
            (a, "task.reported", 0, {"kind": "task.stopping"}, "had been stopped"),
            (a, "task.yielded", 0, {"attempt_id": "att_other"}, "was not running"),
            (a, "task.rejected", 0, {"actor": "worker"}, "report's maker"),
            (a, "task.rejected", 0, {"report_id": "rep_other"}, "another report"),
        ],
    )


async def test_a_use_that_a_grant_did_not_cover_is_named(admin, pm, approver, worker):
    await pm.create("a")
    await worker.run("a")
    grant = await pm.post("/v1/grants", reason="r", tasks=["a"], actions=["reopen"], max_uses=2)
    await approver.post(f"/v1/grants/{grant.id}/approve")
    for _ in range(2):
        await pm.post("/v1/recoveries", grant_id=grant.id)
        await worker.run("a")
    first_use = next(
        e for e in await pm.list("/v1/tasks/a/events") if e.kind == "task.recovered"
    ).data.grant_hash
    await check_forgeries(
        admin,
        [
            ("grant/", "grant.approved", 0, {"actor": "pm"}, "but its requester"),
            ("grant/", "grant.approved", 0, {"actor": SERVICE}, "but its requester"),
            ("grant/", "grant.approved", 0, {"kind": "grant.noted"}, "was pending"),
            ("grant/", "grant.used", 0, {"kind": "grant.revoked"}, "was revoked"),
            ("grant/", "grant.used", 0, {"kind": "grant.approved"}, "already effective"),
            ("grant/", "grant.used", 1, {"at": LATER}, "time was up"),
            ("grant/", "grant.requested", 0, {"max_uses": 1}, "max_uses"),
            ("grant/", "grant.requested", 0, {"actions": ["redispatch"]}, "does not allow"),
            ("grant/", "grant.requested", 0, {"grantee": "another"}, "its grantee"),
            ("grant/", "grant.requested", 0, {"tasks": [{"task": "a", "revision": 2}]}, "at that revision"),
            ("task/a", "task.recovered", 1, {"grant_hash": first_use}, "no use of its own"),
            ("task/a", "task.recovered", 1, {"revision": 7}, "says otherwise"),
            ("task/a", "task.recovered", 1, {"access_id": await access_of(admin, "admin")}, "is not pm's"),
        ],
    )


async def test_an_automatic_recovery_beyond_its_grant_is_named(server, admin, pm, approver, worker):
    terms = {"scope": {"queues": ["default"]}, "backoff_seconds": 0, "suspend_after": 1}
    grant = await admin.post("/v1/grants", reason="r", automatic=["lost", "failure"], **terms)
    await admin.post("/v1/policies", target="bank", action="*", decision="allow")
    await pm.create("a")
    running = await worker.claim("a")
    operation = await worker.act(running, "operations", key="k", target="bank", action="pay", arguments={})
    await worker.post(f"/v1/operations/{operation.id}/begin", attempt_id=running.attempt.id)
    await server.lapse()
    await approver.post(f"/v1/operations/{operation.id}/resolve", outcome="succeeded", reason="I looked.")
    await worker.run("a", "failed")
    await approver.post(f"/v1/grants/{grant.id}/resume")
    await worker.run("a")
    await check_forgeries(
        admin,
        [
            ("grant/", "grant.requested", 0, {"automatic": ["lost"]}, "not automatic"),
            ("grant/", "grant.requested", 0, {"scope": {"queues": ["other"]}}, "outside the grant's scope"),
            ("grant/", "grant.requested", 0, {"max_uses_per_task": 1}, "max_uses_per_task"),
            ("grant/", "grant.resumed", 0, {"kind": "grant.noted"}, "while it was suspended"),
            ("grant/", "grant.resumed", 0, {"actor": SERVICE}, "No person resumed"),
            ("task/a", "attempt.ended", 0, {"ending": "deadline"}, "did not strike"),
            ("task/a", "operation.resolved", 0, {"operation_state": "unknown"}, "unsettled operation"),
            ("task/a", "task.recovered", 0, {"access_id": "acc_other"}, "another access"),
        ],
    )


async def test_a_child_a_verdict_or_a_rerun_that_nobody_allowed_is_named(server, admin, approver, worker):
    tester = await server.actor("tester", "worker")
    await admin.create("top", delegation={"max_tasks": 3, "max_depth": 2})
    judging = {"prerequisites": [{"task": "dev"}], "judges": "dev", "on_stale": "rerun"}
    children = [{"id": "dev", "title": "d", "max_rework": 0}, {"id": "qa", "title": "q", **judging}]
    await worker.act(await worker.claim("top"), "tasks", tasks=children)
    developing = await worker.claim("dev")
    await worker.act(developing, "tasks", tasks=[{"id": "part", "title": "p"}])
    report = await worker.report(developing)
    testing = await tester.claim("qa")
    await tester.holding(testing).review(report, "reject", comment="No.")
    await tester.report(testing)
    await approver.post("/v1/tasks/dev/limits", max_rework=1)
    await worker.run("dev")
    await tester.claim("qa")
    dev, qa, top = "task/dev", "task/qa", "task/top"
    await check_forgeries(
        admin,
        [
            (top, "task.created", 0, {"delegation": None}, "has no delegation"),
            (top, "task.created", 0, {"delegation": {"max_tasks": 2}}, "max_tasks"),
            (top, "task.created", 0, {"delegation": {"max_depth": 1}}, "max_depth"),
            (top, "task.created", 0, {"delegation": {"queues": ["other"]}}, "does not delegate"),
            (top, "task.created", 0, {"parent": "part"}, "lacks a field"),
            (dev, "task.created", 0, {"delegated": {"attempt_id": "att_other"}}, "No attempt of its parent"),
            (dev, "task.created", 0, {"permission": "full-access"}, "higher permission"),
            (dev, "task.created", 0, {"access_id": "acc_other"}, "than its parent did"),
            (dev, "task.rejected", 0, {"judge": {"release_id": "rel_other"}}, "No attempt of the judge"),
            (dev, "task.rejected", 0, {"judge": {"access_id": await access_of(admin, "worker")}}, "reviewer"),
            (dev, "task.limits_raised", 0, {"max_rework": 0}, "sends it back"),
            (dev, "task.limits_raised", 0, {"actor": SERVICE}, "No person set"),
            (qa, "task.created", 0, {"judges": "top"}, "Nobody set that task"),
            (qa, "task.released", 0, {"bindings": []}, "not bound"),
            (qa, "task.created", 0, {"on_stale": "hold"}, "Nobody asked"),
            (qa, "task.created", 0, {"max_reruns": 0}, "max_reruns"),
            (qa, "task.stale", 0, {"kind": "task.noted"}, "was not stale"),
            (qa, "task.stale", 0, {"operation_id": "op", "operation_state": "unknown"}, "unsettled"),
            (qa, "task.rerun", 0, {"access_id": "acc_other"}, "another access"),
        ],
    )


async def test_a_resumption_that_follows_no_limit_or_no_person_is_named(admin, worker):
    await admin.create("top", delegation={"max_tasks": 1})
    held = await worker.claim("top")
    with refused("limit_reached"):
        await worker.act(held, "tasks", tasks=[{"title": "t"}] * 2)
    await worker.report(held, "failed")
    await admin.post("/v1/tasks/top/limits", max_tasks=2)
    await worker.claim("top")
    await check_forgeries(
        admin,
        [
            ("task/", "task.resumed", 0, {"actor": SERVICE}, "No person raised"),
            ("task/", "task.children_refused", 0, {"kind": "task.noted"}, "did not fail at a limit"),
        ],
    )
