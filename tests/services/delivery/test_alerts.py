import logging

from tests.harness.clock import slow_clock
from tests.harness.traces import all_traces
from tests.services.delivery.support import send_after


async def fail(pm, worker, task):
    await pm.create(task)
    await worker.run(task, "failed", error="No such directory.")


async def channels_check(server):
    response = await server.http.get("/health")
    assert response.status_code == 200
    return response.json()["checks"]["channels"]["status"]


async def test_an_incident_is_repeated_until_it_is_acknowledged(server, admin, pm, worker, receiver):
    await slow_clock(server)
    await receiver.channel(admin, remind_seconds=600)
    await fail(pm, worker, "a")
    (incident,) = await pm.list("/v1/incidents")

    async def heard_after(seconds):
        await server.advance(seconds)
        await server.sweep("reminders", "outbox")
        return receiver.types()

    assert await heard_after(0) == await heard_after(590) == ["incident.detected"]
    assert await heard_after(10) == ["incident.detected", "incident.reminder"]
    assert len(await heard_after(600)) == 3
    await pm.post(f"/v1/incidents/{incident.id}/acknowledge")
    assert len(await heard_after(600)) == 3


async def test_each_channel_hears_once_of_what_passes_its_thresholds(server, admin, pm, worker, receiver):
    await receiver.channel(admin, "third", min_count=3)
    await receiver.channel(admin, "pager", min_severity="critical")
    heard = []
    for task in "abcd":
        await fail(pm, worker, task)
        await server.sweep("outbox")
        heard.append((len(receiver.posts["third"]), len(receiver.posts["pager"])))
    assert heard == [(0, 0), (0, 0), (1, 0), (1, 0)]

    await pm.create("lost")
    await worker.claim("lost")
    await server.lapse()
    await server.sweep("outbox")
    assert [post.json.data.incident.kind for post in receiver.posts["pager"]] == ["lost"]


async def test_a_new_channel_hears_of_what_is_open_with_a_link(server, admin, pm, worker, receiver):
    await fail(pm, worker, "a")
    for _ in range(2):
        await receiver.channel(admin)
    await (await server.another(public_url="https://requal.example/")).sweep("outbox")

    (incident,) = await pm.list("/v1/incidents")
    (post,) = receiver.posts["ops"]
    assert post.json.url == f"https://requal.example/console/incidents/{incident.id}?workspace=default"


async def test_channels_hear_of_all_that_awaits_a_person(server, admin, pm, worker, approver, receiver):
    await receiver.channel(admin)
    await receiver.channel(admin, "questions", topics=["questions"])
    await receiver.channel(admin, "pm", topics=[], principal="pm")
    await pm.create("dev")
    await pm.create("idle")

    held = await worker.claim("dev")
    for _ in range(2):
        await worker.act(held, "operations", key="k", target="prod", action="deploy", arguments="hunter2")
        await worker.act(held, "questions", text="Which region?")
    await worker.report(held)
    grant = await pm.post("/v1/grants", reason="Stuck.", tasks=["idle"])
    await approver.post(f"/v1/grants/{grant.id}/approve")
    await server.sweep("outbox")

    grants = ["grant.approved", "grant.requested"]
    assert sorted(receiver.types()) == [*grants, "operation.proposed", "question.asked", "review.awaited"]
    assert receiver.types("questions") == ["question.asked"]
    assert sorted(receiver.types("pm")) == grants
    assert not any(b"hunter2" in post.body for post in receiver.posts["ops"])


async def test_an_approval_is_asked_for_once_however_many_attempts_propose_it(
    server, admin, pm, worker, receiver
):
    await receiver.channel(admin)
    await pm.create("dev")
    for _ in range(2):
        held = await worker.claim("dev")
        await worker.act(held, "operations", key="k", target="prod", action="deploy")
        await worker.act(held, "yield")
    await server.sweep("outbox")

    assert receiver.types() == ["operation.proposed"]


async def test_a_channel_hears_nothing_of_another_workspace(server, admin, pm, worker, receiver):
    await receiver.channel(admin.within("elsewhere"))
    await fail(pm, worker, "a")
    await server.sweep("outbox")

    assert receiver.types() == []
    assert await channels_check(server) == "warn"


async def test_health_warns_of_a_missing_or_broken_channel(server, admin, receiver):
    assert await channels_check(server) == "warn"
    await receiver.channel(admin)
    assert await channels_check(server) == "pass"

    for status, state, check in ((500, "failed", "warn"), (200, "delivered", "pass")):
        receiver.answers["ops"] = status
        sent = await admin.post("/v1/channels/ops/test")
        await server.sweep("outbox")
        assert (await admin.get(f"/v1/deliveries/{sent.id}", wait_seconds=30)).state == state
        assert await channels_check(server) == check


async def test_a_dead_channel_is_reported_through_another_without_its_url(
    server, admin, pm, worker, receiver, caplog
):
    caplog.set_level(logging.DEBUG, "requal")
    receiver.answers["dead"] = 500
    await admin.put("/v1/channels/dead", url=f"{receiver.url}/dead/s3cret?key=s3cret", max_tries=1)
    await receiver.channel(admin)
    await fail(pm, worker, "a")
    await send_after(server, 0, 1, 1, 1)

    assert [post.json.data.incident.kind for post in receiver.posts["ops"]] == [
        "failure",
        "undelivered_alert",
    ]
    assert len(receiver.posts["dead"]) == 2  # the alert about itself breeds no more
    assert "it answered 500" in caplog.text
    assert "s3cret" not in f"{caplog.text} {await all_traces(server)}"
