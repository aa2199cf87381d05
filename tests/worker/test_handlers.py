"""What a handler gets, and what becomes of what it returns or raises."""

import asyncio
import datetime
import sys
import threading
from dataclasses import dataclass

import pytest

import requal.worker
from requal import Failed, InvalidRequest, NotApplied, Received, Unauthenticated, Worker, Yielded
from requal.worker import Result
from tests.client.support import DEPLOY, reply
from tests.harness.server import eventually
from tests.worker.support import attempts_of, in_state, progress_reads, report_of


def test_the_public_names_are_these():
    names = {"Worker", "Job", "AsyncJob", "Result", "Interrupted", "Abandoned", "run_command", "Finished"}
    assert set(requal.worker.__all__) == names


async def test_a_sync_and_an_async_handler_pass_an_output_down_a_chain(start, pm):
    async def double(job):
        return 2 * job.upstream["first"]

    await pm.create("first", input=20)
    await pm.create("second", queue="later", prerequisites=[{"task": "first"}])
    start(lambda job: job.input + 1)
    await start(double, queues="later", max_tasks=1, node="build-7")

    assert (await report_of(pm, "second")).output == 42
    assert [attempt.node for attempt in await attempts_of(pm, "second")] == ["build-7"]


async def test_served_handlers_run_on_the_callers_loop_and_cancelling_hands_their_tasks_back(
    server, worker, pm
):
    loops = asyncio.Queue()

    async def handler(job):
        loops.put_nowait(asyncio.get_running_loop())
        await asyncio.Event().wait()

    await pm.create("dev")
    serving = asyncio.create_task(Worker(handler, url=server.url, token=worker.token).serve(signals=False))
    assert await loops.get() is asyncio.get_running_loop()
    serving.cancel()
    with pytest.raises(asyncio.CancelledError):
        await serving

    assert [(one.ending, one.confirmed) for one in await attempts_of(pm, "dev")] == [("yielded", True)]


@dataclass
class Build:
    on: datetime.date


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def raising(error):
    def handler():
        raise error

    return handler


def circular():
    value = []
    value.append(value)
    return value


FAILURES = {
    "raises": (raising(ValueError("no such build")), "ValueError: no such build"),
    "exits": (lambda: sys.exit(3), "SystemExit: 3"),
    "shouts": (raising(ValueError("\x00\ud800" + "x" * 20_000_000)), "characters cut"),
    "unprintable": (raising(Unprintable()), "Unprintable"),
    "too-large": (lambda: "x" * 2**21, "and the limit is 1048576"),
    "not-json": (lambda: {"lock": threading.Lock()}, "it is not JSON"),
    "circular": (circular, "it is not JSON"),
    "huge-number": (lambda: 10**5000, "could not be reported"),
    "awaitable": (lambda: asyncio.sleep(0), "Define it with `async def`"),
    "bad-result": (lambda: Result("fine"), "outcome"),
    "large-failure": (lambda: Result("failed", ["x" * 2**21, object()], error="broke"), "broke"),
}


async def test_a_failure_report_always_lands(start, pm):
    for name in FAILURES:
        await pm.create(name)
    await start(lambda job: FAILURES[job.task.id][0](), concurrency=20, max_tasks=len(FAILURES))

    for name, (_, message) in FAILURES.items():
        report = await report_of(pm, name)
        assert (report.outcome, message in report.error.message) == ("failed", True), (name, report.error)
    assert "Traceback" in (await report_of(pm, "raises")).summary


async def test_a_result_says_more_than_an_output_and_an_error_keeps_its_kind(start, pm):
    async def handler(job):
        if job.task.id == "slow":
            await asyncio.wait_for(asyncio.Event().wait(), 0)
        return Result(output=Build(datetime.date(2026, 8, 25)), summary="Built.")

    await pm.create("slow")
    await pm.create("dev")
    await start(handler, max_tasks=2)

    assert (await report_of(pm, "slow")).error.kind == "timeout"
    report = await report_of(pm, "dev")
    assert (report.output, report.summary) == ({"on": "2026-08-25"}, "Built.")


async def test_a_report_that_a_proxy_finds_too_large_becomes_a_failure(start, pm, proxy):
    proxy.cue("/batch/reports", reply(413, b"<h1>Request Entity Too Large</h1>"))
    await pm.create("dev")
    await start(lambda job: "a large output", url=proxy.url, max_tasks=1)

    assert "too large" in (await report_of(pm, "dev")).error.message


async def test_a_retry_starts_from_the_checkpoint(start, pm):
    def handler(job):
        if job.last_checkpoint is None:
            job.checkpoint({"done": 3})
            raise OSError("the disk is full")
        return job.last_checkpoint

    await pm.create("dev", max_attempts=2, backoff_seconds=0)
    await start(handler, max_tasks=2)

    assert (await report_of(pm, "dev")).output == {"done": 3}


async def test_a_handler_that_waits_for_people_yields_and_has_its_effect_once(start, pm, approver):
    sent = []

    def handler(job):
        try:
            region = job.ask("Where?", options=["eu", "us"], wait_seconds=0)
        except Yielded:
            return "caught, and not a result"
        return job.effect(lambda permit: sent.append(region) or region, **DEPLOY, wait_seconds=0)

    await pm.create("ops")
    start(handler)
    (question,) = await eventually(lambda: pm.list("/v1/questions"))
    await in_state(pm, "ops", "inbox")
    await approver.post(f"/v1/questions/{question.id}/answer", answer="eu")
    (operation,) = await eventually(lambda: pm.list("/v1/operations"))
    await in_state(pm, "ops", "inbox")
    await approver.post(f"/v1/operations/{operation.id}/approve", digest=operation.digest)

    assert ((await report_of(pm, "ops")).output, sent) == ("eu", ["eu"])
    assert [attempt.ending for attempt in await attempts_of(pm, "ops")] == ["yielded", "yielded", "reported"]
    assert "task.report_refused" not in await pm.event_kinds("ops")


async def test_progress_goes_out_without_waiting_for_a_heartbeat(start, server, pm, gate):
    def handler(job):
        for step in range(1_001):
            job.progress({"step": step}, session_id="thread-7")
        gate.block()

    await pm.create("dev", lease_seconds=3_600)
    start(handler)
    await progress_reads(server, {"step": 1_000})
    gate.open()

    assert [attempt.session_id for attempt in await attempts_of(pm, "dev")] == ["thread-7"]


async def test_free_slots_are_claimed_together_and_reports_gather_behind_the_one_in_flight(start, pm, proxy):
    everyone, ended = threading.Barrier(40), []
    proxy.cue("/batch/reports", all_ended := asyncio.Event())
    await pm.post("/v1/tasks/batch", tasks=[{"title": "dev"}] * 40)
    running = start(lambda job: ended.append(everyone.wait(60)), url=proxy.url, concurrency=40, max_tasks=40)
    await eventually(lambda: len(ended) == 40)
    all_ended.set()
    await running

    assert len(await pm.list("/v1/tasks", state="review")) == 40
    assert len(proxy.requests("/claims")) == 1
    assert len(proxy.requests("/batch/reports")) < 10


async def test_no_more_tasks_are_held_than_there_are_slots(start, pm, proxy, gate):
    await pm.post("/v1/tasks/batch", tasks=[{"title": "dev", "lease_seconds": 1}] * 3)
    running = start(gate.block, url=proxy.url, concurrency=2, max_tasks=3)
    await proxy.wait_for("/batch/heartbeats")

    assert len(await pm.list("/v1/tasks", state="active")) == 2
    gate.open()
    await running
    assert len(await pm.list("/v1/tasks", state="review")) == 3


async def test_a_refused_token_ends_the_worker_with_the_cause(start):
    with pytest.raises(Unauthenticated):
        await start(print, token="rq_unknown")


async def test_a_worker_never_reads_the_admins_token(start, server, data_dir):
    (data_dir / "url").write_text(server.url)
    (data_dir / "admin-token").write_text(server.admin.token)
    with pytest.raises(Unauthenticated, match="worker-token"):
        await start(print, url=None, token=None)


@pytest.mark.parametrize(
    ("options", "error", "cause"),
    [
        ({"handler": "a name"}, TypeError, "must be a function"),
        ({"handler": lambda job: (yield)}, TypeError, "must be a function"),
        ({"concurrency": 0}, ValueError, "concurrency"),
        ({"drain_seconds": float("nan")}, ValueError, "drain_seconds"),
        ({"queues": "a b"}, InvalidRequest, "queues"),
    ],
)
def test_a_bad_setting_is_refused_at_once(options, error, cause):
    with pytest.raises(error, match=cause):
        Worker(**{"handler": print, **options})


@pytest.mark.parametrize("value", [Failed("It broke."), NotApplied("It broke."), Received("It broke.")])
async def test_what_an_effects_body_returns_is_no_success_of_a_handler(start, pm, value):
    await pm.create("dev")
    await start(lambda job: value, max_tasks=1)
    report = await report_of(pm, "dev")
    assert (report.outcome, "It broke." in report.error.message) == ("failed", True)
