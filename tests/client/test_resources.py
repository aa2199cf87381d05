import asyncio
import io
import json
import re

import pytest

from requal import (
    AsyncClient,
    Conflict,
    Forbidden,
    InvalidRequest,
    NotDispatchable,
    Refused,
    Unauthenticated,
    Unreachable,
)
from requal.contract import limits
from tests.client.support import both_kinds, do, raises, reply


async def take(items, count=None):
    """What iterating gives, in the way that suits the client."""
    if items._api.blocking:
        return await asyncio.to_thread(
            lambda: [i for _, i in zip(range(count or 10**6), items, strict=False)]
        )
    taken, iterator = [], aiter(items)
    while len(taken) != count and (item := await anext(iterator, None)):
        taken.append(item)
    await iterator.aclose()
    return taken


@both_kinds
async def test_a_graph_runs_from_creation_to_acceptance(client, worker):
    await do(client.tasks.create, "Fix", id="dev", input={"build": 412})
    await do(client.tasks.create, "Verify", id="qa", prerequisites=["dev"], stall_seconds=None)
    refused = await raises(NotDispatchable, worker.attempts.claim_task, "qa")
    assert [blocker.subject for blocker in refused.problem.blockers] == ["dev"]

    [dev] = await do(worker.attempts.claim, node="n1")
    assert dev.task.input == {"build": 412} and dev.assignment.token not in repr(dev)
    await do(dev.heartbeat, "half")
    assert (await do(client.tasks.liveness, "dev")).progress == "half"
    report = await do(dev.report, "succeeded", output={"commit": "9f2c"})
    await raises(Forbidden, worker.tasks.review, "dev", report.id, "accept")
    await do(client.tasks.review, "dev", report.id, "accept")

    qa = await do(worker.attempts.claim_task, "qa")
    assert qa.task.stall_seconds is None
    assert (await do(qa.read_report, qa.assignment.upstream[0].report_id)).output == {"commit": "9f2c"}
    assert (await do(client.tasks.status, "dev")).acceptance.verdict == "accepted"


@both_kinds
async def test_a_list_is_read_across_its_pages_and_no_further_than_needed(client, proxy):
    ids = [f"t{number}" for number in range(limits.PAGE_ITEMS + 1)]
    await do(client.tasks.create_many, [{"id": id_, "title": "a"} for id_ in ids])
    assert sorted(task.id for task in await take(client.tasks.list(state="inbox"))) == sorted(ids)
    proxy.seen.clear()
    assert len(await take(client.tasks.list(), 3)) == 3
    assert len(proxy.seen) == 1


@both_kinds
async def test_the_feed_is_followed_from_now_and_resumed_from_its_cursor(client, proxy, admin):
    await admin.tasks.create("Before", id="before")
    past = client.events.list()
    assert "task/before" in [event.subject for event in await take(past)]
    proxy.seen.clear()
    following = asyncio.create_task(take(client.events.follow(), 1))
    await proxy.wait_for("/events", 2)
    await admin.tasks.create("After", id="after")
    assert [event.subject for event in await following] == ["task/after"]
    assert [event.subject for event in await take(client.events.list(cursor=past.cursor))] == ["task/after"]


@both_kinds
async def test_an_export_is_streamed_and_one_cut_short_is_an_error(client, proxy):
    await do(client.events.export, file := io.BytesIO())
    *events, end = file.getvalue().splitlines(keepends=True)
    assert json.loads(end)["type"] == "end"
    proxy.cue("/export", reply(200, b"".join(events)))
    assert "cut short" in str(await raises(Unreachable, client.events.export, io.BytesIO()))


async def test_a_local_refusal_is_the_one_that_the_server_gives(client, proxy, server):
    for fields in (
        {"priority": "5"},
        {"colour": "red"},
        {"id": "a/b", "input": "\x00"},
        {"prerequisites": [{"x": 1}]},
    ):
        local = await raises(InvalidRequest, client.tasks.create, "a", **fields)
        remote = await raises(InvalidRequest, server.admin.post, "/v1/tasks", title="a", **fields)
        assert local.problem == remote.problem
    assert proxy.seen == []


async def test_an_id_cannot_steer_a_call_to_another_route(connect, target):
    client = connect(target.url, "token")
    for id_ in "dev/stop", "..", "", "dev?x=1", "dev\n", None:
        await raises(InvalidRequest, client.tasks.get, id_)
    assert target.seen == []


async def test_a_list_says_which_loop_it_needs(connect, target):
    async with AsyncClient(target.url, "token") as client:
        with pytest.raises(TypeError, match="async for"):
            list(client.tasks.list())


async def test_a_revoked_token_stops_working(client, server, connect):
    issued = await do(client.principals.create, "pm", ["coordinator", "reviewer"])
    pm = connect(server.url, issued.token)
    assert set((await do(pm.me)).roles) == {"coordinator", "reviewer"}
    await do(client.tokens.revoke, issued.token_id)
    await raises(Unauthenticated, pm.me)


async def test_an_edit_of_an_older_revision_is_refused(client):
    task = await do(client.tasks.create, "a", id="dev", assignee="admin")
    assert (await do(client.tasks.edit, "dev", revision=task.revision, assignee=None)).assignee is None
    error = await raises(Conflict, client.tasks.edit, "dev", revision=task.revision, priority=1)
    assert error.code == "revision_mismatch"


async def test_every_route_has_a_method(client, worker, admin, proxy, server, dead_url):
    pm = (await admin.principals.create("pm", "coordinator")).token
    async with AsyncClient(proxy.url, pm) as coordinator:
        requests = [await coordinator.grants.request([task.id], reason="r") for task in await _three(admin)]
        reviews = [coordinator.tasks.review(task, "none", "accept") for task in "xy"]
        refusals = await asyncio.gather(*reviews, return_exceptions=True)
        assert [refusal.code for refusal in refusals] == ["role_required"] * 2
    paths = (await server.admin.get("/openapi.json")).paths
    await asyncio.to_thread(_work_and_recover, client, worker)
    await asyncio.to_thread(_operate, client, worker)
    await asyncio.to_thread(_schedule_and_deliver, client, worker, dead_url)
    await asyncio.to_thread(_delegate, client, worker)
    await asyncio.to_thread(_administer, client, requests)
    missed = [
        f"{method.upper()} {path}"
        for path, methods in paths.items()
        for method in methods
        if not any(
            seen.method == method.upper() and re.fullmatch(re.sub(r"\{.*?\}", "[^/]+", path), seen.path)
            for seen in proxy.seen
        )
    ]
    assert missed == []


async def _three(admin):
    return await admin.tasks.create_many([{"title": "a", "queue": "idle"}] * 3)


def _work_and_recover(client, worker):
    client.tasks.create_many([{"id": id_, "title": id_} for id_ in "abc"])
    attempts = worker.attempts.claim(max_tasks=3)
    beats = worker.attempts.heartbeat_many([{"attempt_id": attempt.id} for attempt in attempts])
    attempts[0].write_log("one")
    worker.attempts.write_logs([{"attempt_id": attempts[0].id, "lines": ["two"]}])
    assert [line.text for line in client.attempts.logs(attempts[0].id)] == ["one", "two"]
    reports = worker.attempts.report_many([{"attempt_id": a.id, "outcome": "failed"} for a in attempts])
    assert [item.status for item in beats + reports] == ["ok"] * 6
    assert client.reports.get(reports[0].answer.id).outcome == client.attempts.get(attempts[0].id).outcome

    incident = next(iter(client.incidents.list(state="detected")))
    assert client.incidents.occurrences(incident.id).all() and client.incidents.get(incident.id) == incident
    assert client.incidents.acknowledge(incident.id).state == "acknowledged"
    assert client.incidents.close(incident.id).state == "closed"

    held = client.tasks.create("Held", id="held")
    client.tasks.edit("held", revision=held.revision, priority=1)
    grant = client.grants.request(["a", "b"], reason="r", holds=[{"task": "held", "until": ["a"]}])
    assert client.recoveries.recover("a", grant_id=grant.id, expected_attempt=1).state == "inbox"
    [item] = client.recoveries.recover_many([{"task_id": "b", "grant_id": grant.id, "expected_attempt": 1}])
    assert item.answer.state == "inbox" and client.recoveries.run(["c"], reason="r").applied
    assert client.grants.lift(grant.id).holds[0].lifted_by == "admin"

    terms = {"scope": {"queues": ["auto"]}, "automatic": "failure", "backoff_seconds": 0, "suspend_after": 1}
    standing = client.grants.request(reason="r", **terms)
    client.tasks.create("Flaky", id="flaky", queue="auto")
    for _ in range(2):
        worker.attempts.claim_task("flaky").report("failed")
    assert client.grants.resume(standing.id).uses == 2

    for fact in "liveness", "eligibility", "dependencies", "delivery", "acceptance":
        assert getattr(client.tasks, fact)("a") == getattr(client.tasks.status("a"), fact)
    assert client.tasks.attempts("a").all() and client.tasks.events("a").all()
    assert [item.status for item in client.tasks.stop_many(["held", "nothing"])] == ["ok", "refused"]
    client.tasks.review("b", worker.attempts.claim_task("b").report("succeeded").id, "accept")
    assert worker.attempts.claim_task("c").yield_().state == "inbox"


def _operate(client, worker):
    attempt = worker.attempts.claim_task("a")
    question = worker.questions.ask(attempt.id, "Go?")
    assert client.questions.answer(question.id, "Go") == client.questions.get(question.id)
    assert len(client.questions.list(task_id="a").all()) == 1
    one, two = (worker.operations.propose(attempt.id, key=k, target="prod", action=k) for k in "12")
    assert client.operations.deny(two.id).state == "denied"
    client.operations.approve(one.id, one.digest)
    send = worker.operations.begin(one.id, attempt.id).send
    attempt.record(one.id, send, "unknown")
    attempt.lookup(one.id, send, "not_found")
    assert client.operations.list(state="unknown").all() == [client.operations.get(one.id)]
    assert client.operations.resolve(one.id, "succeeded", reason="Seen").state == "succeeded"
    assert client.policies.test("prod", "1").decision == "approve"
    assert client.policies.preview(set=[{"decision": "forbid"}]).changes
    with pytest.raises(Refused, match="not_connected"):
        worker.operations.send(two.id, attempt.id)
    assert client.tasks.stop("a").state == "stopping" and attempt.heartbeat().directive == "stop"
    assert attempt.confirm_stop().state == client.tasks.get("a").state == "stopped"
    client.tasks.create("Forced", id="forced", queue="forced")
    worker.attempts.claim(queues=["forced"])
    client.tasks.stop("forced", reason="Its host is gone.", force=True)
    assert client.tasks.check_stop("forced", reason="The host is off.").stop.checked_by == "admin"


def _schedule_and_deliver(client, worker, url):
    secret = client.channels.set("ops", url).secret
    assert client.channels.rotate("ops").secret not in (None, secret)
    assert client.channels.list().all() == [client.channels.get("ops")]
    assert client.deliveries.suppress(client.channels.test("ops").id, "Seen").state == "suppressed"

    client.schedules.set("sync", kind="expect", cron="@yearly", delivery={"mode": "worker"})
    assert client.schedules.pause("sync").paused and not client.schedules.resume("sync").paused
    assert client.schedules.list().all() == [client.schedules.get("sync")]
    assert client.schedules.get("sync").ping_url != client.schedules.rotate_ping_url("sync").ping_url
    assert client.schedules.slots("sync").all() == []
    run = worker.attempts.from_assignment(worker.schedules.start_run("sync").assignment)
    run.report("succeeded")
    failed = run.receipt("failed", error="Bounced")
    assert client.deliveries.list(kind="result").all() == [client.deliveries.get(failed.id)]
    assert client.summary().light == "red"
    assert 'requal_undelivered_results{workspace="default"} 1.0' in client.metrics()
    assert client.deliveries.redeliver(failed.id, channel="ops").state == "pending"
    assert (client.schedules.delete("sync").name, client.channels.delete("ops").name) == ("sync", "ops")

    secret = client.push_workers.set("dev", url, queues="pushed").secret
    assert client.push_workers.rotate("dev").secret not in (None, secret)
    assert (
        client.push_workers.list().all()[0].queues == client.push_workers.delete("dev").queues == ["pushed"]
    )


def _delegate(client, worker):
    client.tasks.create("Plan", id="plan", queue="plans", delegation={"max_tasks": 1})
    assert client.tasks.raise_limits("plan", max_tasks=2).delegation.max_tasks == 2
    part = worker.attempts.claim_task("plan").create_child("A part")
    assert [task.id for task in client.tasks.list(parent="plan")] == [part.id]


def _administer(client, requests):
    decisions = client.grants.approve, client.grants.deny, client.grants.revoke
    states = [decide(grant.id).state for decide, grant in zip(decisions, requests, strict=True)]
    assert states == ["effective", "denied", "revoked"]
    assert client.grants.list(state="denied").all() == [client.grants.get(requests[1].id)]
    assert client.live().status == client.ready().status == "pass" and client.health().checks
    assert client.me().name == "admin" and not client.inbox().operations
    assert client.tasks.list(search="HELD").all() and client.events.page(limit=1).items
    client.events.export(io.BytesIO(), redact=True)
    assert client.config.apply(client.config.get(), prune=True).changes == []
    assert not client.decisions.list(actor="nobody").all()

    kept = client.secrets.set("KEY", "value")
    assert client.secrets.list().all() == [kept] == [client.secrets.delete("KEY")]
    client.policies.delete(client.policies.set("allow").id)
    client.targets.delete(client.targets.set("prod eu.1", replay_window_seconds=60).name)
    assert client.policies.list().all() == client.targets.list().all() == []
    assert client.queues.pause("idle").paused and not client.queues.resume("idle").paused
    assert client.queues.configure("idle", capacity=1) == client.queues.get("idle")
    assert client.workspaces.usage(days=1).total.cost_usd == 0
    assert client.tasks.set_budget(client.tasks.create("t").id, tokens=5).budget.tokens == 5
    assert "idle" in [queue.name for queue in client.queues.list()]
    assert "dev" in [found.name for found in client.workers.list()]
    assert (
        client.workspaces.configure(capacity=3)
        == client.workspaces.current()
        in client.workspaces.list().all()
    )

    client.principals.create("qa", "observer")
    client.tokens.revoke(client.tokens.issue("qa").token_id)
    assert not client.tokens.sign_out().ended
    assert client.principals.set_access("qa", "reviewer").roles == ["reviewer"]
    assert client.principals.revoke_access("qa").revoked_at
    assert client.principals.get("qa") in client.principals.list().all()
    assert client.restoration.declare().paused and client.restoration.get().paused
    assert client.restoration.resume().paused is None
