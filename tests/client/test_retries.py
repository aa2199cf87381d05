import asyncio
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import httpx

from requal import NotFound, Refused, Unavailable, Unreachable
from requal.client import retries
from tests.client.support import (
    DROP,
    HANG,
    Listener,
    both_kinds,
    do,
    overloaded,
    raises,
    refusing_socket,
    reply,
)

NO_WORK = reply(200, {"assignments": []})


def keys(requests):
    return [request.headers.get("Idempotency-Key") for request in requests]


@both_kinds
async def test_a_reply_dropped_after_the_commit_creates_one_task(client, proxy, admin):
    proxy.cue("/tasks", DROP, DROP)
    task = await do(client.tasks.create, "Once")
    assert [found.id for found in await admin.tasks.list().all()] == [task.id]
    first, *others = keys(proxy.seen)
    assert first and others == [first, first]

    await do(client.tasks.create, "Once")
    assert keys(proxy.seen)[-1] != first


async def test_a_claim_whose_reply_was_dropped_gets_the_same_attempt(worker, proxy, admin):
    await admin.tasks.create_many([{"title": "a"}, {"title": "b"}])
    proxy.cue("/claims", DROP)
    [attempt] = await do(worker.attempts.claim)
    assert [task.attempt_id for task in await admin.tasks.list(state="active").all()] == [attempt.id]
    assert (await do(attempt.heartbeat)).directive == "continue"


async def test_a_reply_that_never_comes_is_asked_for_again(client, proxy, admin):
    proxy.cue("/tasks", HANG)
    await do(client.with_options(timeout=0.3).tasks.create, "Once")
    assert len(proxy.seen) >= 2 and len(await admin.tasks.list().all()) == 1


async def test_overload_and_a_gateways_errors_are_waited_out(connect, target):
    target.cue("/claims", reply(502, b"<h1>Bad gateway</h1>"), overloaded(Retry_After=1), NO_WORK)
    assert await do(connect(target.url, "token").attempts.claim) == []
    assert target.seen[2].at - target.seen[1].at >= 1


async def test_a_wait_beyond_the_budget_is_not_begun(connect, target):
    target.cue("/me", overloaded(Retry_After=3600))
    await raises(Unavailable, connect(target.url, "token").me)
    assert len(target.seen) == 1


async def test_refusals_and_faults_are_not_retried(client, proxy):
    proxy.cue("/me", reply(500, {"title": "Fault", "status": 500, "code": "internal_error", "detail": "."}))
    assert (await raises(Refused, client.me)).code == "internal_error"
    await raises(NotFound, client.tasks.get, "nothing")
    assert len(proxy.seen) == 2


async def test_an_edit_whose_reply_was_dropped_is_not_called_a_conflict(client, proxy, admin):
    task = await admin.tasks.create("a", id="dev")
    proxy.cue("/dev", DROP)
    error = await raises(Unreachable, client.tasks.edit, "dev", revision=task.revision, priority=5)
    assert error.may_have_arrived and (await admin.tasks.get("dev")).priority == 5


@both_kinds
async def test_a_server_that_is_down_is_unreachable_and_got_nothing(connect, dead_url):
    error = await raises(Unreachable, connect(dead_url, "token", retry_seconds=0.1).tasks.create, "a")
    assert dead_url in str(error) and not error.may_have_arrived


@both_kinds
async def test_a_server_that_comes_up_meanwhile_is_reached(connect, monkeypatch):
    loop, failed, next_pause = asyncio.get_running_loop(), asyncio.Event(), retries.Backoff.next_pause

    def noting_the_failure(*args):
        loop.call_soon_threadsafe(failed.set)
        return next_pause(*args)

    monkeypatch.setattr(retries.Backoff, "next_pause", noting_the_failure)
    (late := Listener()).cue("/claims", NO_WORK)
    with refusing_socket() as (sock, url):
        claiming = asyncio.create_task(do(connect(url, "token").attempts.claim))
        await failed.wait()
        async with late.running(sock):
            assert await claiming == []


async def test_something_else_at_the_url_is_named_as_such(connect, target):
    assert "not as Requal" in str(await raises(Unreachable, connect(target.url, "token").me))


def test_pauses_grow_to_a_ceiling_and_end_with_the_budget(monkeypatch):
    pauses = []
    monkeypatch.setattr(retries, "time", type("Clock", (), {"monotonic": lambda: sum(pauses)}))
    backoff = retries.Backoff(15)
    while (pause := backoff.next_pause()) is not None:
        pauses.append(pause)
    assert pauses[0] <= 0.05 and 1 <= max(pauses) <= 2 and 13 <= sum(pauses) <= 15


def test_retry_after_is_read_in_both_forms_and_nonsense_is_ignored():
    def asked(value):
        return retries.retry_after(httpx.Response(503, headers={"Retry-After": value}))

    assert asked("7") == 7
    assert 3500 < asked(format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)) <= 3600
    assert asked("soon") == asked("-1") == asked("Thu, 01 Jan 1970 00:00:00 GMT") == 0
