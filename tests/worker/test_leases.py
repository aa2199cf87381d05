"""Keeping a lease, losing it, and being stopped."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import uvloop

from requal.worker import Interrupted, Worker
from tests.client.support import DROP, HANG, overloaded
from tests.harness.server import eventually
from tests.worker.support import attempts_of, in_state, lease_renewed, report_of, stop_failure


async def test_handlers_that_block_for_five_lease_lengths_keep_their_leases(start, server, admin, pm, gate):
    effects = []

    def deploy(permit):
        effects.append(permit.arguments)
        gate.block()

    def request(job):
        return {"key": "deploy", "target": "prod", "action": "deploy", "arguments": job.task.id}

    def blocks_its_thread(job):
        job.effect(deploy, **request(job))

    async def blocks_its_loop(job):
        await job.effect(deploy, **request(job))

    await admin.post("/v1/policies", target="prod", action="deploy", decision="allow")
    for name, handler in [("sync", blocks_its_thread), ("async", blocks_its_loop)]:
        await pm.create(name, queue=name, lease_seconds=1, max_attempts=3, backoff_seconds=0)
        start(handler, queues=name, concurrency=2)
    await eventually(lambda: len(effects) == 2)
    for _ in range(6):
        await server.lapse(0.9)
        await lease_renewed(server)
    gate.open()

    assert [(await report_of(pm, name)).attempt for name in ("sync", "async")] == [1, 1]
    assert sorted(effects) == ["async", "sync"]


async def test_heartbeats_are_no_progress_so_a_wedged_handler_reads_stalled(start, server, pm, gate):
    await pm.create("dev", lease_seconds=2, stall_seconds=2)
    start(gate.block)
    await gate.reached()
    for _ in range(2):
        await server.advance(1.5)
        await lease_renewed(server)

    assert (await pm.status("dev")).liveness.verdict == "stalled"
    gate.open()


async def test_the_leases_of_many_attempts_are_renewed_in_few_requests(start, server, pm, proxy):
    begun, release = [], []

    async def handler(job):
        begun.append(job.id)
        while not release:
            await asyncio.sleep(0.5)

    await pm.post("/v1/tasks/batch", tasks=[{"title": "dev", "lease_seconds": 4}] * 600)
    running = start(handler, url=proxy.url, concurrency=600, max_tasks=600)
    await eventually(lambda: len(begun) == 600)
    await server.advance(3)
    await lease_renewed(server)
    release.append(True)
    await running

    beats = [json.loads(seen.raw.partition(b"\r\n\r\n")[2]) for seen in proxy.requests("/heartbeats")]
    assert max(len(beat["items"]) for beat in beats) == 500
    assert await server.count("tasks WHERE state = 'review'") == 600


def patient(gate, heard):
    def handler(job):
        gate.mark()
        try:
            job.sleep(60)
        except Interrupted as interrupted:
            heard.append(interrupted.reason)
        return "half done"

    return handler


def patient_async(gate, heard):
    async def handler(job):
        gate.mark()
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError as cancelled:
            heard.extend(cancelled.args)
        return "half done"

    return handler


both_kinds = pytest.mark.parametrize("make", [patient, patient_async])


@both_kinds
async def test_work_ends_once_its_lease_is_lost_and_reports_nothing(start, server, pm, gate, make):
    heard = []
    await pm.create("dev", lease_seconds=1)
    running = start(make(gate, heard), max_tasks=1)
    await gate.reached()
    await server.lapse()
    await running

    assert heard == ["lost"]
    assert (await pm.get("/v1/tasks/dev")).state == "interrupted"
    assert "task.report_refused" not in await pm.event_kinds("dev")


@both_kinds
async def test_a_stop_ends_the_work_and_is_confirmed(start, pm, gate, make):
    heard = []
    await pm.create("dev", lease_seconds=1)
    start(make(gate, heard))
    await gate.reached()
    await pm.post("/v1/tasks/dev/stop")

    assert ((await in_state(pm, "dev", "stopped")).stop.confirmation, heard) == ("worker", ["stop"])


async def test_a_stop_is_confirmed_even_after_the_lease_has_lapsed(start, server, pm, gate):
    await pm.create("dev", lease_seconds=1)
    start(lambda job: (gate.block(), job.sleep(60)))
    await gate.reached()
    await server.lapse()
    await pm.post("/v1/tasks/dev/stop")
    gate.open()

    assert (await in_state(pm, "dev", "stopped")).stop.confirmation == "worker"


@pytest.mark.parametrize("on_thread_of_loop", [False, True])
async def test_work_that_goes_on_fails_its_stop_and_confirms_it_only_when_it_ends(
    start, server, pm, gate, on_thread_of_loop
):
    async def cancellable(job):
        await asyncio.to_thread(gate.block)

    await pm.create("dev", lease_seconds=1)
    start(cancellable if on_thread_of_loop else gate.block, stop_seconds=0.1)
    await gate.reached()
    await pm.post("/v1/tasks/dev/stop")

    assert "still running" in await stop_failure(pm, "dev")
    assert (await pm.get("/v1/tasks/dev")).state == "stopping"
    gate.open()
    assert (await in_state(pm, "dev", "stopped")).stop.confirmation == "worker"


async def test_work_ends_when_the_workers_token_is_revoked(start, admin, pm, gate):
    heard = []
    await pm.create("dev", lease_seconds=1)
    running = start(patient(gate, heard), max_tasks=1)
    await gate.reached()
    await admin.delete("/v1/principals/worker/access")
    await running

    assert heard == ["lost"]


async def test_the_deadline_ends_work_that_cannot_hear_the_server(start, pm, proxy, gate):
    heard = []
    proxy.cue("/heartbeats", *[overloaded()] * 1_000)
    await pm.create("dev", lease_seconds=1, deadline_seconds=5)
    await start(patient(gate, heard), url=proxy.url, max_tasks=1)

    assert heard == ["deadline"]
    assert (await report_of(pm, "dev")).error.kind == "timeout"


async def test_lost_answers_cost_no_task_and_no_report(start, pm, proxy):
    calls = []
    proxy.cue("/claims", DROP, overloaded())
    proxy.cue("/batch/reports", overloaded(), DROP)
    await pm.create("dev")
    await start(lambda job: calls.append(job.id), url=proxy.url, max_tasks=1)

    assert [(one.id, one.outcome) for one in await attempts_of(pm, "dev")] == [(*calls, "succeeded")]


async def test_a_claim_whose_answer_came_too_late_is_not_started(start, server, pm, proxy):
    calls = []
    proxy.cue("/claims", DROP, lapsed := asyncio.Event())
    await pm.create("dev")
    running = start(calls.append, url=proxy.url, max_tasks=1)
    await in_state(pm, "dev", "active")
    await server.lapse()
    lapsed.set()
    await running

    assert calls == []


async def test_a_heartbeat_that_hangs_is_given_up_for_another(start, pm, proxy, gate):
    proxy.cue("/heartbeats", HANG)
    await pm.create("dev", lease_seconds=1)
    start(gate.block, url=proxy.url)
    await proxy.wait_for("/heartbeats", 2)
    gate.open()

    assert (await report_of(pm, "dev")).attempt == 1


async def test_a_checkpoint_of_an_attempt_that_has_ended_interrupts_the_handler(start, admin, pm, gate):
    heard = []

    def handler(job):
        gate.block()
        try:
            job.checkpoint("late")
        except Interrupted as interrupted:
            heard.append(interrupted.reason)

    await pm.create("dev")
    running = start(handler, max_tasks=1)
    await gate.reached()
    await admin.recover("dev")
    gate.open()
    await running
    assert heard == ["lost"]


async def test_a_checkpoint_made_in_an_outage_is_stored_afterwards(start, worker, admin, pm, proxy):
    async def handler(job):
        await job.checkpoint("first")
        await job.checkpoint("second")
        raise OSError

    proxy.cue("/heartbeat", overloaded())
    proxy.cue("/heartbeats", *[overloaded()] * 4)
    await pm.create("dev")
    await start(handler, url=proxy.url, max_tasks=1)
    await admin.recover("dev")

    assert (await worker.claim("dev")).history.checkpoint == "second"


@pytest.mark.parametrize("new_loop", [asyncio.new_event_loop, uvloop.new_event_loop])
async def test_serve_keeps_its_callers_executor_and_still_waits_for_a_handlers_thread(
    server, worker, pm, gate, new_loop
):
    names = []

    def block():
        names.append(threading.current_thread().name)
        gate.block()

    async def handler(job):
        await asyncio.gather(asyncio.to_thread(block), asyncio.to_thread(names.append, "never started"))

    def serve():
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.get_loop().set_default_executor(ThreadPoolExecutor(1, "callers"))
            runner.run(
                Worker(handler, url=server.url, token=worker.token, max_tasks=1, stop_seconds=0.1).serve()
            )

    await pm.create("dev", lease_seconds=1)
    serving = asyncio.create_task(asyncio.to_thread(serve))
    await gate.reached()
    await pm.post("/v1/tasks/dev/stop")
    assert "still running" in await stop_failure(pm, "dev")
    gate.open()
    await serving

    assert (names, (await pm.get("/v1/tasks/dev")).state) == (["callers_0"], "stopped")
