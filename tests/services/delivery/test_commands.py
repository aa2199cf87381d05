"""The commands, and through them the client."""

import pytest

from requal import AsyncClient
from tests.cli.support import error_of, offered, printed, row


@pytest.fixture(autouse=True)
def _as_admin(server, monkeypatch):
    monkeypatch.setenv("REQUAL_URL", server.url)
    monkeypatch.delenv("REQUAL_WORKSPACE", raising=False)
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.fixture
def say(server):
    return lambda line, **options: printed(line, token=server.admin.token, **options)


async def test_an_operator_finds_an_undelivered_result_and_sends_it_again(server, worker, receiver, say):
    receiver.answers["ops"] = 410
    said = await say("channels set ops - --no-topics", input=f"{receiver.url}/ops\n")
    (secret,) = [word for word in said.split() if word.startswith("whsec_")]
    await say("tasks create Digest --id digest --deliver ops --review waived")
    await worker.run("digest")
    await server.sweep("outbox")

    assert row(await say("summary --check", exits=1), "default")[1:] == [
        *("red", "1", "done", "succeeded", "failed", "waived")
    ]
    assert row(await say("channels"), "ops")[2] == "broken"
    assert "failed" in row(await say("tasks"), "!")
    receiver.answers["ops"] = 200
    await say(offered(await say("status digest"), "deliveries redeliver"))
    await server.sweep("outbox")

    assert "The last 1d: green" in await say("summary --check")
    delivery = receiver.posts["ops"][-1]
    assert delivery.verified(secret).type == "task.succeeded"
    assert row(await say("deliveries"), delivery.id)[2] == "delivered"
    assert row(await say(f"deliveries show {delivery.id}"), "Tries") == ["Tries", "2"]


async def test_a_test_message_says_how_it_went(server, receiver, say):
    await server.another(watchdog=True, poll_seconds=0.2)
    await say(f"channels set ops {receiver.url}/ops --remind 0 --topic incidents")
    assert await say("channels test ops") == "Delivered.\n"
    receiver.answers["ops"] = 404
    assert await say("channels test ops", exits=1) == "Not delivered: it answered 404.\n"
    assert "whsec_" in await say("channels rotate ops --grace 1h")
    await say("channels delete ops")
    assert (await say("channels")).startswith("No channels")


async def test_a_push_worker_is_set_listed_and_deleted(worker, receiver, say):
    assert "whsec_" in await say(f"push-workers set worker {receiver.url}/wake --queue a --max-tasks 3")
    assert row(await say("push-workers"), "worker") == ["worker", receiver.url, "untried", "a", "3", "-"]
    assert "whsec_" in await say("push-workers rotate worker")
    await say("push-workers delete worker")
    assert await say("push-workers") == "No push workers.\n"


async def test_a_schedule_is_set_and_followed(server, say):
    assert "--no-delivery" in await error_of(
        "schedules set sync --every 1h", exits=2, token=server.admin.token
    )
    await say("schedules set sync --every 1m --queue etl --input '{\"full\": true}' --worker-delivers")
    await server.advance(120)
    await server.sweep("schedules")
    await say("schedules pause sync")

    assert "paused" in row(await say("schedules"), "sync")
    assert "an earlier run was still going" in await say("schedules slots sync --state skipped")
    async with AsyncClient(token=server.admin.token) as client:
        (run,) = await client.attempts.claim("etl")
        await run.report("succeeded")
        receipt = await run.receipt("delivered", reference="message 7")
    assert (run.task.input, receipt.state) == ({"full": True}, "delivered")
    assert run.task.id in await say("tasks --schedule sync")
    await say("schedules resume sync")
    await say("schedules delete sync")
    assert await say("schedules") == "No schedules.\n"
