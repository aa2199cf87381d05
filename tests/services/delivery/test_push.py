import asyncio

from starlette.responses import Response

from requal.contract import limits
from requal.services.dispatch import gate
from tests.harness.actors import refused
from tests.harness.traces import all_traces
from tests.services.delivery.support import send_after


def woken(receiver):
    return sorted(post.json.data.task.id for post in receiver.posts["worker"])


async def test_the_receiver_of_a_wake_can_already_read_its_release(server, admin, pm, worker, receiver):
    read = []

    class ReadsFirst(Response):
        async def __call__(self, *asgi):
            wake = receiver.posts["worker"][0].json.data
            read.append(await worker.holding(wake).get(f"/v1/attempts/{wake.attempt.id}"))
            await super().__call__(*asgi)

    receiver.answers["worker"] = ReadsFirst()
    registered = await receiver.push_worker(admin)
    await pm.create("dev", input={"build": 412})
    await server.sweep("push", "outbox")

    (post,) = receiver.posts["worker"]
    wake = post.verified(registered.secret).data
    assert [attempt.release for attempt in read] == [wake.release]
    assert (wake.task.input, wake.attempt.claimant) == ({"build": 412}, "worker")
    assert wake.token.partition(".")[2] not in await all_traces(server)
    assert (await worker.holding(wake).report(wake)).outcome == "succeeded"


async def test_a_signal_pushes_each_task_as_the_gate_lets_it(server, admin, pm, worker, receiver):
    await receiver.push_worker(admin, max_tasks=5)
    live = await server.another(watchdog=True)
    await pm.on(live).create("dev")
    await pm.on(live).create("qa", prerequisites=[{"task": "dev"}])
    await pm.on(live).create("theirs", assignee="somebody-else")

    (first,) = await receiver.gets("worker")
    report = await worker.on(live).report(first.json.data)
    _, second = await receiver.gets("worker", 2)

    assert [binding.report_id for binding in second.json.data.release.bindings] == [report.id]
    assert await server.count("attempts") == 2


async def test_two_replicas_keep_to_max_tasks(server, admin, pm, worker, receiver):
    await receiver.push_worker(admin, max_tasks=2)
    other = await server.another()
    for task in "abcd":
        await pm.create(task)

    await asyncio.gather(*(replica.sweep("push", "outbox") for replica in (server, other) * 3))
    assert woken(receiver) == ["a", "b"]
    await worker.report(receiver.posts["worker"][0].json.data)
    await server.sweep("push", "outbox")
    assert woken(receiver) == ["a", "b", "c"]


async def test_a_gate_that_fails_wakes_nobody(server, admin, pm, worker, receiver, monkeypatch):
    await receiver.push_worker(admin)
    await pm.create("dev")
    monkeypatch.setattr(gate, "write_release", lambda *_: 1 / 0)

    (failure,) = await asyncio.gather(server.sweep("push"), return_exceptions=True)

    assert str(failure) == "1 rows failed"
    assert (await server.count("attempts"), await server.count("deliveries")) == (0, 0)


async def test_nothing_is_pushed_from_a_paused_queue_or_to_revoked_access(
    server, admin, pm, worker, receiver
):
    await receiver.push_worker(admin)
    await pm.create("dev")
    await pm.post("/v1/queues/default/pause")
    await server.sweep("push")
    await admin.delete("/v1/principals/worker/access")
    await pm.post("/v1/queues/default/resume")
    await server.sweep("push")

    assert await server.count("attempts") == 0
    with refused("invalid_request"):
        await receiver.push_worker(admin)


async def test_a_wake_that_cannot_be_delivered_ends_its_attempt(server, admin, pm, worker, receiver):
    receiver.answers["worker"] = 502
    await receiver.push_worker(admin)
    await pm.create("dev")
    await pm.create("next")
    await server.sweep("push")
    await send_after(server, 0, 1, 2, 4, 8)

    assert len(receiver.posts["worker"]) == 5
    assert len({(post.id, post.json.data.token) for post in receiver.posts["worker"]}) == 1
    status = await pm.status("dev")
    assert (status.state, status.outcome, status.attention) == ("interrupted", "unknown", True)
    (incident,) = await pm.list("/v1/incidents")
    assert incident.title == "Worker worker could not be woken: it answered 502"
    with refused("lease_lost"):
        await worker.report(receiver.posts["worker"][0].json.data)

    # The rest of the queue is not burnt on an endpoint that is down.
    await server.sweep("push")
    assert (await pm.status("next")).state == "inbox"
    await server.advance(60)
    await server.sweep("push")
    assert (await pm.status("next")).state == "active"


async def test_a_heartbeat_proves_a_wake_whose_reply_was_lost(server, admin, pm, worker, receiver):
    receiver.answers["worker"] = 504
    await receiver.push_worker(admin)
    await pm.create("dev")
    await server.sweep("push", "outbox")
    await worker.act(receiver.posts["worker"][0].json.data, "heartbeat")
    await send_after(server, 1)

    assert woken(receiver) == ["dev"]
    assert [wake.state for wake in await pm.list("/v1/deliveries")] == ["delivered"]


async def test_nobody_is_woken_for_a_task_that_is_being_stopped(server, admin, pm, worker, receiver):
    await receiver.push_worker(admin)
    await pm.create("dev")
    await server.sweep("push")
    await pm.post("/v1/tasks/dev/stop")
    await server.sweep("outbox")

    assert woken(receiver) == []
    assert "wake.failed" in await pm.event_kinds("dev")


async def test_pushes_that_are_due_together_are_each_whole(server, admin, pm, worker, receiver, monkeypatch):
    for task in "abc":
        await pm.create(f"before-{task}")
        await worker.run(f"before-{task}", output=task * 100)
        await pm.create(task, prerequisites=[{"task": f"before-{task}"}])
    await receiver.push_worker(admin, max_tasks=5)
    await server.sweep("push")
    for limit in ("CLAIM_BYTES", "ASSIGNMENT_BYTES"):
        monkeypatch.setattr(limits, limit, 150)
    await server.sweep("outbox")

    outputs = [post.json.data.upstream[0].output for post in receiver.posts["worker"]]
    assert sorted(outputs) == [task * 100 for task in "abc"]
