"""Completed, never delivered: most of one installation's "completed" cron runs reached nobody, an hourly
job failed for three days with nobody told, and a job whose curl timed out counted as completed."""

import pytest

from tests.services.delivery.support import needing_attention, receiving, send_after
from tests.services.schedules.support import go_to, slots, start

TO_CHAT = {"delivery": {"channel": "chat"}}


@pytest.fixture
async def receiver(server, admin):
    await go_to(server, "01-01T12:00")
    async with receiving() as receiver:
        await receiver.channel(admin, "chat", topics=[], max_tries=2)
        await receiver.channel(admin, "alerts", remind_seconds=None)
        yield receiver


def alerts(receiver, name="alerts"):
    return [post.json.data.incident.kind for post in receiver.posts[name]]


async def test_exit_28_is_a_failure_whatever_the_worker_claims(server, worker, receiver):
    run = (await start(worker, **TO_CHAT)).assignment
    await worker.report(run, "succeeded", exit_code=28)
    await server.sweep("outbox")

    status = await worker.status(run.task.id)
    assert (status.outcome, status.error.kind, status.delivery.verdict) == ("failed", "exit", "delivered")
    assert (receiver.types("chat"), alerts(receiver)) == (["task.failed"], ["failure"])
    assert (await worker.get("/v1/summary")).light == "red"


async def test_a_finished_run_whose_message_never_arrived_is_green_nowhere(server, worker, receiver):
    receiver.answers["chat"] = 500
    run = (await start(worker, **TO_CHAT)).assignment
    await worker.report(run)
    await send_after(server, 0)
    assert (await worker.get("/v1/summary")).light == "yellow"
    await send_after(server, 5, 0)

    status, summary = await worker.status(run.task.id), await worker.get("/v1/summary")
    assert (status.outcome, status.delivery.verdict, status.attention) == ("succeeded", "failed", True)
    assert await needing_attention(worker) == [run.task.id]
    assert [group.light for group in (summary, *summary.schedules, *summary.queues)] == ["red"] * 3
    assert alerts(receiver) == ["undelivered_result"]
    assert (await server.http.get("/health")).json()["checks"]["channels"]["status"] == "warn"
    assert (
        'requal_undelivered_results{workspace="default"} 1.0' in (await worker.send("GET", "/metrics")).text
    )


async def test_72_silenced_failures_are_one_incident_that_is_heard(server, admin, worker, receiver):
    await receiver.channel(admin, "pager", min_severity="critical", remind_seconds=None)
    for hour in range(72):
        run = (await start(worker, "heartbeat", **TO_CHAT)).assignment
        await worker.report(run, "failed", error=f"No such directory: /srv/run-{hour}", suppress="[SILENT]")
        await server.advance(3600)
    await server.sweep("outbox")

    (incident,) = await worker.list("/v1/incidents")
    assert (incident.count, incident.severity) == (72, "critical")
    assert [state for _, state in await slots(worker, "heartbeat")] == ["ran"] * 72
    # It reaches even a channel that wants only the critical, and the one that the runs kept quiet.
    assert [alerts(receiver, name) for name in ("pager", "chat")] == [["failure"]] * 2
    assert sorted(receiver.types("alerts")) == ["incident.detected", "incident.escalated"]


async def test_a_run_still_going_after_30_minutes_is_interrupted_with_an_alert(server, worker, receiver):
    run = (await start(worker, lease_seconds=1000, **TO_CHAT)).assignment
    for _ in range(2):
        await server.lapse(895)
        assert (await worker.act(run, "heartbeat")).directive == "continue"
    await server.lapse(11)
    await server.sweep("outbox")

    status = await worker.status(run.task.id)
    assert (status.state, status.outcome, status.liveness.ending) == ("interrupted", "unknown", "deadline")
    assert alerts(receiver) == ["deadline"]
    await go_to(server, "01-01T13:00")
    assert (await start(worker, **TO_CHAT)).slot.state == "ran"


async def test_a_cron_that_never_fires_is_noticed(server, pm, receiver):
    await pm.put("/v1/schedules/sync", kind="expect", cron="30 12 * * *", **TO_CHAT)
    await go_to(server, "01-01T12:35:01")
    await server.sweep("schedules", "outbox")

    assert await slots(pm) == [("12:30", "missed")]
    assert alerts(receiver) == ["missed_run"]
    assert (await pm.get("/v1/summary")).light == "red"
