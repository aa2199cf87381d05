import pytest
from standardwebhooks import WebhookVerificationError

from requal.outbound import http
from tests.harness.actors import refused
from tests.harness.clock import slow_clock
from tests.harness.server import eventually
from tests.harness.traces import all_traces
from tests.services.delivery.support import delivery_of, needing_attention, send_after

TO_OPS = {"delivery": {"channel": "ops"}, "review": "waived"}


@pytest.fixture
async def ops(admin, receiver):
    return await receiver.channel(admin, topics=[], max_tries=3)


async def test_a_result_is_sent_once_as_a_standard_webhook(server, pm, worker, receiver, ops):
    await pm.create("digest", **TO_OPS)
    assert (await delivery_of(pm, "digest")).verdict == "pending"
    report = await worker.run("digest", summary="Sent.", output={"é": [1]})
    assert (await delivery_of(pm, "digest")).verdict == "pending"

    await send_after(server, 0, 3600)

    (post,) = receiver.posts["ops"]
    message = post.verified(ops.secret)
    assert (message.type, message.data.report) == ("task.succeeded", {**report, "output": {"é": [1]}})
    delivery = await delivery_of(pm, "digest")
    assert (delivery.verdict, delivery.record.id) == ("delivered", post.id)
    assert (await pm.event_kinds("digest"))[-2:] == ["delivery.pending", "delivery.delivered"]


async def test_tries_back_off_under_one_id_and_the_last_opens_an_incident(server, pm, worker, receiver, ops):
    await slow_clock(server)
    receiver.answers["ops"] = 503
    await pm.create("digest", **TO_OPS)
    await worker.run("digest")

    for wait, tries in ((0, 1), (3, 1), (2, 2), (17, 2), (3, 3), (9_000, 3)):
        await send_after(server, wait)
        assert len(receiver.posts["ops"]) == tries

    assert len({(post.id, post.body) for post in receiver.posts["ops"]}) == 1
    status = await pm.status("digest")
    assert (status.state, status.delivery.verdict, status.attention_reasons) == (
        "done",
        "failed",
        ["undelivered"],
    )
    assert "503" in status.delivery.detail
    assert await needing_attention(pm) == ["digest"]
    assert [(i.kind, i.tasks) for i in await pm.list("/v1/incidents")] == [("undelivered_result", ["digest"])]


async def test_redelivery_sends_the_same_message_and_runs_nothing(server, pm, worker, receiver, ops):
    receiver.answers["ops"] = 410
    await pm.create("digest", **TO_OPS)
    await worker.run("digest")
    await server.sweep("outbox")
    (failed,) = await pm.list("/v1/deliveries", state="failed")

    receiver.answers["ops"] = 204
    await pm.post(f"/v1/deliveries/{failed.id}/redeliver")
    await server.sweep("outbox")

    assert [post.id for post in receiver.posts["ops"]] == [failed.id] * 2
    status = await pm.status("digest")
    assert (status.attempt, status.delivery.verdict, status.attention) == (1, "delivered", False)


async def test_a_message_that_timed_out_ends_unknown_and_can_be_given_up(
    server, admin, pm, worker, receiver, monkeypatch
):
    monkeypatch.setattr(http, "SECONDS", 0.2)
    receiver.hanging.add("ops")
    await receiver.channel(admin, topics=[], max_tries=1)
    await pm.create("digest", **TO_OPS)
    await worker.run("digest")
    await server.sweep("outbox")
    delivery = await delivery_of(pm, "digest")
    assert delivery.verdict == "unknown"

    await pm.post(f"/v1/deliveries/{delivery.record.id}/suppress", reason="Told by phone.")

    assert (await delivery_of(pm, "digest")).verdict == "suppressed"
    assert await needing_attention(pm) == []


async def test_a_slow_endpoint_holds_up_no_other_and_no_heartbeat(server, admin, pm, worker, receiver, ops):
    receiver.hanging.add("slow")
    await receiver.channel(admin, "slow", topics=[])
    await pm.post("/v1/tasks/batch", tasks=[{"title": "t", "delivery": {"channel": "slow"}}] * 40)
    backlog = [{"attempt_id": a.attempt.id, "outcome": "succeeded"} for a in await worker.pull(max_tasks=40)]
    await worker.post("/v1/batch/reports", items=backlog)
    live = await server.another(watchdog=True)
    await receiver.gets("slow", 16)

    await pm.create("digest", **TO_OPS)
    held = await worker.claim("digest")
    assert (await worker.on(live).act(held, "heartbeat")).directive == "continue"
    await worker.on(live).report(held)
    await receiver.gets("ops")

    # Not even the first tries of the slow one have ended.
    assert await server.count("deliveries WHERE channel = 'slow' AND (error IS NOT NULL OR tries > 1)") == 0
    receiver.released.set()

    async def all_arrived():
        return await server.count("deliveries WHERE state = 'delivered'") == 41

    await eventually(all_arrived)


async def test_only_the_last_of_several_attempts_is_delivered(server, pm, worker, receiver, ops):
    await pm.create("digest", **TO_OPS, max_attempts=2, backoff_seconds=0)
    await worker.run("digest", "failed", error="first")
    await worker.run("digest", "failed", error="second")
    await server.sweep("outbox")

    assert [(post.json.type, post.json.text) for post in receiver.posts["ops"]] == [("task.failed", "second")]


async def test_a_rerun_does_not_inherit_the_earlier_delivery(server, admin, pm, worker, receiver, ops):
    await pm.create("digest", **TO_OPS)
    await worker.run("digest", "failed")
    await admin.recover("digest")
    await server.sweep("outbox")

    assert receiver.types() == ["task.failed"]
    assert (await delivery_of(pm, "digest")).verdict == "pending"


async def test_a_stop_is_delivered_once(server, pm, receiver, ops):
    await pm.create("digest", **TO_OPS)
    for _ in range(2):
        await pm.post("/v1/tasks/digest/stop", reason="Not today.")
    await server.sweep("outbox")

    (post,) = receiver.posts["ops"]
    assert (post.json.type, post.json.data.stop.confirmation) == ("task.stopped", "no_worker")


async def test_a_result_for_a_removed_channel_fails_visibly(server, admin, pm, worker, ops):
    await pm.create("digest", **TO_OPS)
    await admin.delete("/v1/channels/ops")
    await worker.run("digest")
    await server.sweep("outbox")

    assert "it has been removed" in (await delivery_of(pm, "digest")).detail
    assert await needing_attention(pm) == ["digest"]
    with refused("unknown_channel"):
        await pm.create("another", **TO_OPS)


async def test_silence_needs_a_reason(server, pm, worker, receiver, ops):
    for delivery in ({}, {"mode": "suppressed"}, {"mode": "suppressed", "reason": " "}):
        with refused("invalid_request"):
            await pm.create("digest", delivery=delivery)
    await pm.create("digest", **TO_OPS)
    await worker.run("digest", suppress="Nothing new.")
    await server.sweep("outbox")

    assert (await delivery_of(pm, "digest")).detail == "Nobody was told: Nothing new."
    assert receiver.types() == []


async def test_a_worker_that_delivers_by_itself_posts_a_receipt(pm, worker):
    await pm.create("digest", delivery={"mode": "worker"})
    held = await worker.claim("digest")
    with refused("illegal_move"):
        await worker.act(held, "receipt", outcome="delivered")
    await worker.report(held)

    await worker.act(held, "receipt", outcome="failed", error="The bot was blocked.")
    assert await needing_attention(pm) == ["digest"]
    first, again = [await worker.holding(held).act(held, "receipt", outcome="delivered") for _ in range(2)]

    assert first == again
    assert (await delivery_of(pm, "digest")).verdict == "delivered"
    with refused("already_decided"):
        await worker.act(held, "receipt", outcome="failed")


async def test_a_missing_receipt_reads_unknown_even_with_no_watchdog(server, pm, worker, receiver, ops):
    await pm.create("digest", delivery={"mode": "worker"}, review="waived")
    await worker.run("digest")
    await server.advance(301)

    assert (await delivery_of(pm, "digest")).verdict == "unknown"
    assert await needing_attention(pm) == ["digest"]
    assert (await pm.get("/v1/summary")).light == "red"
    await server.sweep("receipts")
    assert [incident.kind for incident in await pm.list("/v1/incidents")] == ["undelivered_result"]

    (lost,) = await pm.list("/v1/deliveries", state="unknown")
    await pm.post(f"/v1/deliveries/{lost.id}/redeliver", channel="ops")
    await server.sweep("outbox")
    assert receiver.types() == ["task.succeeded"]


async def test_a_worker_cannot_sign_for_a_channel(pm, worker, ops):
    await pm.create("digest", **TO_OPS)
    await worker.report(held := await worker.claim("digest"))
    with refused("illegal_move"):
        await worker.act(held, "receipt", outcome="delivered")


async def test_both_secrets_sign_during_a_rotation_and_neither_is_kept_elsewhere(
    server, admin, receiver, ops
):
    rotate = {"json": {"grace_seconds": 60}, "headers": {"Idempotency-Key": "once"}}
    new, repeated = [await admin.call("POST", "/v1/channels/ops/rotate", **rotate) for _ in range(2)]
    for wait in (0, 61):
        await admin.post("/v1/channels/ops/test")
        await send_after(server, wait)

    during, after = receiver.posts["ops"]
    assert during.verified(ops.secret) == during.verified(new.secret)
    assert after.verified(repeated.secret).type == "channel.test"
    with pytest.raises(WebhookVerificationError):
        after.verified(ops.secret)
    kept = await all_traces(server)
    assert ops.secret[6:] not in kept and new.secret[6:] not in kept
    assert (await admin.get("/v1/channels/ops")).secret is None
    assert (await receiver.channel(admin)).secret is None
