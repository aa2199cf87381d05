"""Each way in which an effect's body can end, against a real target."""

import asyncio
import json
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict

import anyio
import httpx
import httpx2
import pytest

from requal import (
    AsyncClient,
    EffectFailed,
    EffectNotApplied,
    EffectPending,
    Failed,
    NotApplied,
    OperationUnknown,
    Received,
    RequalError,
    Undecided,
    Unreachable,
    Yielded,
)
from tests.client.support import DEPLOY, DROP, HANG, both_kinds, do, overloaded, raises, reply
from tests.harness.clock import slow_clock


@pytest.fixture
async def attempt(admin, worker):
    await admin.policies.set("allow")
    await admin.tasks.create("Deploy", id="dev")
    return await do(worker.attempts.claim_task, "dev")


@pytest.fixture
def posting(kind):
    """A body that posts to each URL in turn, with the kind of httpx that goes with the client."""

    def posting(*urls, forgiving=(), **options):
        options = {"timeout": 90, "verify": False, "trust_env": False, "follow_redirects": True, **options}

        def body(permit):
            with httpx.Client(**options) as http:
                for url in urls[:-1]:
                    with suppress(*forgiving):
                        http.post(url)
                return http.post(urls[-1], json=permit.arguments, headers=permit.headers)

        async def async_body(permit):
            async with httpx.AsyncClient(**options) as http:
                for url in urls[:-1]:
                    with suppress(*forgiving):
                        await http.post(url)
                return await http.post(urls[-1], json=permit.arguments, headers=permit.headers)

        return async_body if kind is AsyncClient else body

    return posting


def named(key):
    return {"key": key, "target": "prod", "action": key}


def never(permit):
    pytest.fail("The body was run.")


async def recorded(admin):
    [operation] = await admin.operations.list().all()
    return operation


@both_kinds
async def test_a_rerun_in_a_later_attempt_returns_the_stored_result(attempt, worker, admin, target, posting):
    assert await do(attempt.effect, posting(target.url), **DEPLOY) == {"receipt": 1}
    await do(attempt.yield_)
    later = await do(worker.attempts.claim_task, "dev")
    assert await do(later.effect, never, **DEPLOY) == {"receipt": 1}
    [sent] = target.seen
    assert sent.headers["Idempotency-Key"] == (await recorded(admin)).idempotency_key
    assert sent.raw.endswith(b'{"build":412}')


@both_kinds
async def test_a_request_that_never_connected_may_be_sent_again(attempt, admin, target, dead_url, posting):
    error = await raises(EffectNotApplied, attempt.effect, posting(dead_url), **DEPLOY)
    assert isinstance(error.__cause__, httpx.ConnectError)
    await raises(
        EffectNotApplied, attempt.effect, posting(dead_url, dead_url, forgiving=[httpx.HTTPError]), **DEPLOY
    )
    await raises(EffectNotApplied, attempt.effect, posting("ftp://127.0.0.1/"), **DEPLOY)
    crowded = posting(target.url, limits=httpx.Limits(max_connections=0), timeout=0.01)
    assert isinstance(
        (await raises(EffectNotApplied, attempt.effect, crowded, **DEPLOY)).__cause__, httpx.PoolTimeout
    )
    assert await do(attempt.effect, posting(target.url), **DEPLOY) == {"receipt": 1}
    assert [send.state for send in (await recorded(admin)).sends] == [*["not_applied"] * 4, "succeeded"]


async def test_a_handshake_that_times_out_sent_nothing(attempt, target, posting):
    body = posting(target.url.replace("http:", "https:"), timeout=0.1)
    error = await raises(EffectNotApplied, attempt.effect, body, **DEPLOY)
    assert isinstance(error.__cause__, httpx.ConnectTimeout) and error.operation.error.kind == "timeout"


async def test_a_request_that_may_have_arrived_is_not_repeated(attempt, admin, target, posting):
    cues = {"dropped": DROP, "withheld": HANG, "503": reply(503), "408": reply(408)}
    cues |= {"409": reply(409), "499": reply(499)}
    for name, cue in cues.items():
        target.cue("/", cue)
        body, effect = (
            posting(target.url, timeout=httpx.Timeout(9, read=0.3 if cue == HANG else 9)),
            named(name),
        )
        await raises(OperationUnknown, attempt.effect, body, **effect)
        await raises(OperationUnknown, attempt.effect, never, **effect)
    kinds = {found.key: found.error.kind for found in await admin.operations.list(state="unknown").all()}
    assert kinds == {name: "timeout" if name in ("withheld", "408", "499") else "exception" for name in cues}
    assert len(target.seen) == len(cues)


@both_kinds
async def test_failing_to_connect_proves_nothing_after_an_earlier_request(attempt, target, dead_url, posting):
    target.cue("/moved", reply(303, Location=dead_url))
    target.cue("/lost", DROP)
    bodies = {
        "redirect": posting(f"{target.url}/moved"),
        "second step": posting(target.url, dead_url),
        "own retry": posting(f"{target.url}/lost", dead_url, forgiving=[httpx.HTTPError]),
    }
    for key, body in bodies.items():
        error = await raises(OperationUnknown, attempt.effect, body, **named(key))
        assert isinstance(error.__cause__, httpx.ConnectError)


async def test_what_an_inner_effect_sent_counts_for_the_outer_and_a_heartbeat_does_not(
    attempt, target, dead_url, posting
):
    def beating(permit):
        attempt.heartbeat("sending")
        return posting(dead_url)(permit)

    def nesting(permit):
        attempt.effect(posting(target.url), **named("inner"))
        return posting(dead_url)(permit)

    await raises(EffectNotApplied, attempt.effect, beating, **DEPLOY)
    await raises(OperationUnknown, attempt.effect, nesting, **DEPLOY)


async def test_an_errors_text_and_an_unobserved_error_prove_nothing(attempt):
    for error in httpx.ReadError("Connection refused"), httpx.ConnectError("made up"):

        def body(permit, error=error):
            raise error

        await raises(OperationUnknown, attempt.effect, body, **named(str(error)))


async def test_a_refusal_is_final_whether_returned_or_raised(attempt, target, posting):
    target.cue("/", reply(400, {"why": "no such build"}))
    raising = lambda permit: posting(target.url)(permit).raise_for_status()  # noqa: E731
    assert (await raises(EffectFailed, attempt.effect, raising, **DEPLOY)).operation.result == {
        "why": "no such build"
    }
    assert "400" in str(await raises(EffectFailed, attempt.effect, never, **DEPLOY))


async def test_a_refusal_after_a_redirect_is_unknown(attempt, target, posting):
    target.cue("/deploy", reply(303, Location="/receipt"))
    target.cue("/receipt", reply(404))
    await raises(OperationUnknown, attempt.effect, posting(f"{target.url}/deploy"), **DEPLOY)


@both_kinds
async def test_a_permits_client_sends_its_key_and_proves_what_never_left(attempt, admin, target, dead_url):
    unwrapped, permits = httpx.HTTPTransport.handle_request, []

    def body(permit):
        permits.append(permit)
        return permit.http.post(dead_url if permit.send == 1 else target.url, json=permit.arguments)

    await raises(EffectNotApplied, attempt.effect, body, **DEPLOY)
    await raises(RequalError, permits[0].http.post, target.url)
    assert await do(attempt.effect, body, **DEPLOY) == {"receipt": 1}
    assert target.seen[0].headers["Idempotency-Key"] == (await recorded(admin)).idempotency_key
    assert json.loads(json.dumps(asdict(permits[1])))["send"] == 2
    assert httpx.HTTPTransport.handle_request is unwrapped


async def test_a_permits_client_is_observed_on_any_thread_and_through_redirects(attempt, target, dead_url):
    def body(permit):
        pool.submit(permit.http.post, target.url).result()
        return permit.http.post(dead_url)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        await raises(OperationUnknown, attempt.effect, body, **DEPLOY)
    target.cue("/", reply(307, Location=dead_url))
    following = lambda permit: permit.http.post(target.url, follow_redirects=True)  # noqa: E731
    await raises(OperationUnknown, attempt.effect, following, **named("redirected"))


@pytest.mark.parametrize("kind", [AsyncClient])
async def test_failing_to_connect_proves_nothing_while_a_task_may_still_send(
    attempt, target, dead_url, posting
):
    go = asyncio.Event()

    async def later(permit):
        await go.wait()
        await posting(target.url)(permit)

    both = lambda permit: asyncio.gather(posting(dead_url)(permit), later(permit))  # noqa: E731
    with pytest.raises(OperationUnknown):
        await attempt.effect(both, **DEPLOY)
    go.set()
    await target.wait_for("/")
    with pytest.raises(EffectNotApplied):
        await attempt.effect(lambda permit: asyncio.wait_for(posting(dead_url)(permit), 9), **named("lone"))


async def test_a_connection_error_of_the_contents_own_proves_nothing(attempt, target, dead_url):
    def rows():
        yield b"first row"
        httpx.get(dead_url, verify=False, trust_env=False)

    for name, body in {
        "own": lambda permit: permit.http.post(target.url, content=rows()),
        "httpx": lambda permit: httpx.post(target.url, content=rows(), verify=False, trust_env=False),
    }.items():
        error = await raises(OperationUnknown, attempt.effect, body, **named(name))
        assert isinstance(error.__cause__, httpx.ConnectError)


async def test_failing_to_connect_proves_nothing_after_a_step_by_other_means(attempt, server, dead_url):
    live = f"{server.url}/health/live"
    with httpx2.Client(timeout=90, verify=False, trust_env=False) as sdk:
        await do(sdk.get, live)  # so that its connection is open already
        steps = {
            "httpx2": lambda: sdk.get(live),
            "urllib": lambda: urllib.request.build_opener(urllib.request.ProxyHandler({})).open(live).close(),
            "process": lambda: subprocess.run(["true"]),
            "thread": lambda: threading.Thread().start(),
        }
        for name, step in steps.items():

            def body(permit, step=step):
                step()
                return permit.http.post(dead_url)

            error = await raises(OperationUnknown, attempt.effect, body, **named(name))
            assert isinstance(error.__cause__, httpx.ConnectError)


async def test_only_a_redirect_that_keeps_the_method_can_end_in_a_success(attempt, admin, target, posting):
    for status in 301, 302, 303, 307, 308:
        target.cue("/old", reply(status, Location="/new"))
        with suppress(OperationUnknown):
            await do(attempt.effect, posting(f"{target.url}/old"), **named(str(status)))
    found = {operation.key: operation.state for operation in await admin.operations.list().all()}
    assert [found[key] for key in sorted(found)] == ["unknown"] * 3 + ["succeeded"] * 2


@both_kinds
async def test_a_rate_limited_request_is_sent_again_when_the_target_allows(attempt, target, posting):
    target.cue("/", reply(425))
    await raises(EffectNotApplied, attempt.effect, posting(target.url), **DEPLOY)
    assert await do(attempt.effect, posting(target.url), **DEPLOY) == {"receipt": 2}
    assert target.seen[1].at - target.seen[0].at >= 1


async def test_a_long_retry_after_hands_the_task_back_until_then(
    attempt, server, admin, worker, target, posting
):
    await slow_clock(server, attempt.task.created_at)
    target.cue("/", reply(429, Retry_After=600))
    await raises(EffectNotApplied, attempt.effect, posting(target.url), **DEPLOY)
    await raises(Undecided, attempt.effect, never, **DEPLOY, wait_seconds=0, then_yield=False)
    await raises(Yielded, attempt.effect, never, **DEPLOY, wait_seconds=0)
    await server.advance(590)
    assert await do(worker.attempts.claim) == []
    await server.advance(11)
    later = await do(worker.attempts.claim_task, "dev")
    assert await do(later.effect, posting(target.url), **DEPLOY) == {"receipt": 2}


async def test_a_rate_limit_disproves_neither_an_earlier_step_nor_an_earlier_send(
    attempt, admin, target, posting
):
    target.cue("/second", reply(429))
    await raises(
        OperationUnknown, attempt.effect, posting(target.url, f"{target.url}/second"), **named("steps")
    )
    await admin.targets.set("prod", replay_window_seconds=3600)
    target.cue("/", DROP, reply(429))
    for _ in range(2):
        await raises(OperationUnknown, attempt.effect, posting(target.url), **DEPLOY)


async def test_queued_work_is_pending_until_a_lookup_finds_it(attempt, target, posting):
    target.cue("/", reply(202, {"job": 7}))
    await raises(EffectPending, attempt.effect, posting(target.url), **DEPLOY)
    operation = (await raises(EffectPending, attempt.effect, never, **DEPLOY)).operation
    assert (operation.state, operation.result) == ("received", {"job": 7})
    await do(attempt.lookup, operation.id, operation.send, "applied", result="r-88")
    assert await do(attempt.effect, never, **DEPLOY) == "r-88"


async def test_the_body_may_say_what_happened(attempt):
    for said, error, state in [
        (Received({"job": 7}), EffectPending, "received"),
        (Failed("disk full"), EffectFailed, "failed"),
        (NotApplied("rate limited"), EffectNotApplied, "not_applied"),
    ]:
        raised = await raises(error, attempt.effect, lambda _, s=said: s, **named(state))
        assert raised.operation.state == state


async def test_a_replay_safe_target_gets_the_same_key_again(attempt, admin, target, dead_url, posting):
    await admin.targets.set("prod", replay_window_seconds=3600)
    target.cue("/", DROP, reply(409))
    for url in target.url, dead_url, target.url:
        await raises(OperationUnknown, attempt.effect, posting(url), **DEPLOY)
    assert await do(attempt.effect, posting(target.url), **DEPLOY) == {"receipt": 3}
    assert len({request.headers["Idempotency-Key"] for request in target.seen}) == 1


async def test_a_returned_object_that_may_hold_a_failure_is_no_success(attempt, admin):
    await raises(
        TypeError, attempt.effect, lambda permit: subprocess.CompletedProcess(["deploy"], 1), **DEPLOY
    )
    assert (await recorded(admin)).state == "unknown"


class Interrupt(BaseException):
    pass


@both_kinds
async def test_any_other_exit_is_unknown_and_passes_through(attempt, admin):
    for error in KeyError("build"), Interrupt():

        def body(permit, error=error):
            raise error

        name = type(error).__name__
        assert await raises(type(error), attempt.effect, body, **named(name)) is error
    assert [operation.state for operation in await admin.operations.list().all()] == ["unknown"] * 2


@pytest.mark.parametrize("kind", [AsyncClient])
async def test_cancellation_is_unknown_by_asyncio_or_by_anyio(attempt, admin, target, posting):
    target.cue("/", HANG, HANG)
    running = asyncio.create_task(attempt.effect(posting(target.url), **DEPLOY))
    await target.wait_for("/")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    async with anyio.create_task_group() as group:
        group.start_soon(lambda: attempt.effect(posting(target.url), **named("b")))
        await target.wait_for("/", 2)
        group.cancel_scope.cancel()
    assert [operation.state for operation in await admin.operations.list().all()] == ["unknown"] * 2


@pytest.mark.parametrize("kind", [AsyncClient])
async def test_cancellation_while_recording_keeps_the_success(attempt, admin, proxy):
    proxy.cue("/result", overloaded(Retry_After=60))
    running = asyncio.create_task(attempt.effect(lambda permit: "done", **DEPLOY))
    await proxy.wait_for("/result")
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert (await recorded(admin)).result == "done"


@both_kinds
async def test_with_the_reply_to_begin_lost_nothing_is_sent(attempt, proxy):
    proxy.cue("/begin", DROP)
    await raises(Unreachable, attempt.effect, never, **DEPLOY)
    await raises(EffectPending, attempt.effect, never, **DEPLOY)
    [begin] = proxy.requests("/begin")
    assert "Idempotency-Key" not in begin.headers


async def test_recording_outlasts_the_clients_own_patience(attempt, proxy, target, posting):
    proxy.cue("/result", overloaded(), reply(502), DROP)
    assert await do(attempt.with_options(retry_seconds=0).effect, posting(target.url), **DEPLOY) == {
        "receipt": 1
    }
    assert len(proxy.requests("/result")) == 4


async def test_of_racing_callers_one_runs_the_body(attempt, target, posting):
    calls = [do(attempt.effect, posting(target.url), **DEPLOY) for _ in range(5)]
    ends = await asyncio.gather(*calls, return_exceptions=True)
    assert len(target.seen) == 1 and {"receipt": 1} in ends
    assert all(end == {"receipt": 1} or isinstance(end, EffectPending) for end in ends)


async def test_a_body_that_the_client_cannot_run_is_refused_before_anything_begins(attempt, admin):
    async def asynchronous(permit):
        pass

    def generator(permit):
        yield

    for body in asynchronous, generator, "text":
        await raises(TypeError, attempt.effect, body, **DEPLOY)
    assert await admin.operations.list().all() == []
