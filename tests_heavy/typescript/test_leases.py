"""Keeping a lease, losing it, being stopped, and shutting down: the cases of tests/worker."""

import asyncio
import json
import signal

from tests.client.support import DROP, HANG, overloaded, reply
from tests.harness.server import eventually
from tests.worker.support import attempts_of, in_state, lease_renewed, progress_reads, report_of, stop_failure
from tests.worker.test_batches import BUSY, locked
from tests.worker.test_endings import RETRIED, stall
from tests_heavy.typescript.support import endings, said


async def test_a_blocked_event_loop_keeps_its_lease_and_that_of_a_task_claimed_meanwhile(
    start, server, pm, gate
):
    await pm.create("first", lease_seconds=1)
    program = await start("(job) => { job.progress('busy'); gate.block(); }", concurrency=2, maxTasks=2)
    await progress_reads(server, "busy")
    await pm.create("second", lease_seconds=1)
    await in_state(pm, "second", "active")
    for _ in range(6):
        await server.lapse(0.9)
        await lease_renewed(server)
    gate.open()
    await said(program)

    assert [await endings(pm, task) for task in ("first", "second")] == [[("reported", True)]] * 2


async def test_heartbeats_are_no_progress_so_a_wedged_handler_reads_stalled(start, server, pm, gate):
    await pm.create("dev", lease_seconds=2, stall_seconds=2)
    await start("() => gate.block()")
    await gate.reached()
    for _ in range(2):
        await server.advance(1.5)
        await lease_renewed(server)

    assert (await pm.status("dev")).liveness.verdict == "stalled"


async def test_the_leases_of_many_attempts_are_renewed_in_few_requests(start, server, pm, proxy, gate):
    await pm.post("/v1/tasks/batch", tasks=[{"title": "dev", "lease_seconds": 4}] * 30)
    program = await start("gate.wait", url=proxy.url, concurrency=20, maxTasks=30)
    await proxy.wait_for("/heartbeats")
    assert len(json.loads(proxy.requests("/heartbeats")[0].raw.partition(b"\r\n\r\n")[2])["items"]) == 20
    assert (await server.count("attempts"), len(proxy.requests("/claims"))) == (20, 1)
    gate.open()
    await said(program)

    assert await server.count("tasks WHERE state = 'review'") == 30


async def test_work_ends_once_its_lease_is_lost_and_reports_nothing(start, server, pm, gate):
    await pm.create("dev", lease_seconds=1)
    program = await start("patient", maxTasks=1)
    await gate.reached()
    await server.lapse()

    assert await said(program) == ["lost"]
    assert await endings(pm, "dev") == [("lost", True)]
    assert "task.report_refused" not in await pm.event_kinds("dev")


async def test_an_older_server_that_wants_no_confirmation_is_no_error(start, server, pm, proxy, gate):
    proxy.cue("/stopped", reply(409, {"title": "No", "status": 409, "code": "illegal_move", "detail": "No."}))
    await pm.create("dev", lease_seconds=1)
    program = await start("patient", url=proxy.url, maxTasks=1)
    await gate.reached()
    await server.lapse()
    await said(program)

    assert (len(proxy.requests("/stopped")), "Could not record" in program.stderr) == (1, False)


async def test_a_stop_is_confirmed_even_after_the_lease_has_lapsed(start, server, pm, gate):
    await pm.create("dev", lease_seconds=1)
    await start("(job) => (gate.block(), job.sleep(60))")
    await gate.reached()
    await server.lapse()
    await pm.post("/v1/tasks/dev/stop")
    gate.open()

    assert (await in_state(pm, "dev", "stopped")).stop.confirmation == "worker"


async def test_a_stop_ends_the_work_and_is_confirmed_even_if_the_event_loop_never_turns(start, pm, gate):
    handler = "(job) => job.task.id === 'waits' ? patient(job) : gate.block(() => job.check())"
    program = await start(handler, maxTasks=2)
    for task in ("waits", "blocks"):
        await pm.create(task, lease_seconds=1)
        await in_state(pm, task, "active")
        await gate.reached()
        await pm.post(f"/v1/tasks/{task}/stop")
        assert (await in_state(pm, task, "stopped")).stop.confirmation == "worker"

    assert await said(program) == ["stop"]


async def test_work_that_goes_on_fails_its_stop_and_confirms_it_only_when_it_ends(start, pm, gate):
    await pm.create("dev", lease_seconds=1)
    await start("() => gate.block()", stopSeconds=0.1)
    await gate.reached()
    await pm.post("/v1/tasks/dev/stop")

    assert "still running" in await stop_failure(pm, "dev")
    assert (await pm.get("/v1/tasks/dev")).state == "stopping"
    gate.open()
    assert (await in_state(pm, "dev", "stopped")).stop.confirmation == "worker"


async def test_a_handler_that_never_hears_holds_its_retry_back_until_it_returns(start, server, pm, gate):
    await pm.create("dev", backoff_seconds=0, **RETRIED)
    await start("() => gate.block()", concurrency=2, stopSeconds=0)
    await gate.reached()
    await stall(server)

    assert await pm.blockers("dev") == ["attempt_ending"]
    gate.open()
    assert (await report_of(pm, "dev")).attempt == 2
    assert await endings(pm, "dev") == [("stalled", True), ("reported", True)]


async def test_work_ends_when_the_workers_token_is_revoked(start, admin, pm, gate):
    await pm.create("dev", lease_seconds=1)
    program = await start("patient", maxTasks=1)
    await gate.reached()
    await admin.delete("/v1/principals/worker/access")

    assert await said(program) == ["lost"]


async def test_the_deadline_ends_work_that_cannot_hear_the_server(start, pm, proxy):
    proxy.cue("/heartbeats", *[overloaded()] * 1_000)
    await pm.create("dev", lease_seconds=1, deadline_seconds=5)

    assert await said(await start("patient", url=proxy.url, maxTasks=1)) == ["deadline"]
    assert (await report_of(pm, "dev")).error.kind == "timeout"


async def test_lost_answers_and_busy_items_cost_no_task_no_line_and_no_report(start, server, pm, proxy, gate):
    busy = reply(200, {"items": [{"status": "refused", "problem": BUSY}]})
    proxy.cue("/claims", DROP, overloaded())
    proxy.cue("/heartbeats", busy, HANG, busy)
    proxy.cue("/batch/logs", busy, DROP)
    proxy.cue("/report", overloaded(), DROP)
    await pm.create("dev", lease_seconds=1, deadline_seconds=30 * 86_400)
    handler = "(job) => { job.log('Once.'); job.progress(1); return gate.wait(); }"
    program = await start(handler, url=proxy.url, maxTasks=1)
    await progress_reads(server, 1)
    await proxy.wait_for("/heartbeats", 4)
    gate.open()
    await said(program)

    (attempt,) = await attempts_of(pm, "dev")
    lines = await pm.list(f"/v1/attempts/{attempt.id}/logs")
    assert (attempt.outcome, [line.text for line in lines]) == ("succeeded", ["Once."])


async def test_no_lease_waits_behind_a_checkpoint_that_hangs(start, server, pm, proxy):
    proxy.cue("/heartbeat", HANG)
    await pm.create("dev", lease_seconds=1)
    await start("(job) => job.checkpoint(1)", url=proxy.url)
    await proxy.wait_for("/heartbeat")
    for _ in range(2):
        await server.lapse(0.9)
        await lease_renewed(server)

    assert await endings(pm, "dev") == [(None, False)]


async def test_a_claim_whose_answer_came_too_late_is_not_started(start, server, pm, proxy):
    proxy.cue("/claims", DROP, lapsed := asyncio.Event())
    await pm.create("dev")
    program = await start("() => say('started')", url=proxy.url, maxTasks=1)
    await in_state(pm, "dev", "active")
    await server.lapse()
    lapsed.set()

    assert await said(program) == []


async def test_a_report_that_waits_for_a_lock_is_kept_and_holds_up_no_other(start, server, pm, gate):
    for name in ("locked", "free"):
        await pm.create(name)
    program = await start("gate.wait", concurrency=2, maxTasks=3)
    await gate.reached()
    async with locked(server, "locked"):
        gate.open()
        await pm.create("later")
        assert [(await report_of(pm, name)).outcome for name in ("free", "later")] == ["succeeded"] * 2
    await said(program)

    assert (await report_of(pm, "locked")).outcome == "succeeded"


async def test_work_that_ends_within_the_drain_is_reported_and_no_more_is_taken(node, pm):
    await pm.create("first", priority=1)
    await pm.create("second")
    await said(await node("const w = new Worker((job) => (w.stop(), job.sleep(0.3))); await w.run();"))

    assert [await endings(pm, task) for task in ("first", "second")] == [[("reported", True)], []]


async def test_a_claim_that_is_answered_as_the_worker_leaves_is_handed_back_if_it_may_be(start, pm, proxy):
    proxy.cue("/claims", HANG)
    await pm.create("yields")
    await pm.create("may-not", max_yields=0)
    program = await start("(job) => say(job.task.id)", url=proxy.url, concurrency=2)
    await in_state(pm, "yields", "active")

    assert await said(program, signal.SIGTERM) == ["may-not"]
    assert await endings(pm, "yields") == [("yielded", True)]
    assert await endings(pm, "may-not") == [("reported", True)]


async def test_a_shutdown_hands_work_back_with_its_checkpoint_and_opens_no_incident(start, pm, worker):
    await pm.create("dev")
    handler = "async (job) => { try { await job.ask('Go on?'); } finally { await job.checkpoint(7); } }"
    program = await start(handler, drainSeconds=0)
    await eventually(lambda: pm.list("/v1/questions"))
    await said(program, signal.SIGTERM)

    assert (await endings(pm, "dev"), await pm.list("/v1/incidents")) == ([("yielded", True)], [])
    assert (await worker.claim("dev")).history.checkpoint == 7


async def test_a_second_signal_ends_the_drain_and_work_that_may_not_yield_fails_with_the_cause(
    start, pm, gate
):
    await pm.create("dev", max_yields=0)
    program = await start("patient", drainSeconds=3_600)
    await gate.reached()
    program.process.send_signal(signal.SIGTERM)

    assert await said(program, signal.SIGINT) == ["shutdown"]
    assert "The worker shut down" in (await report_of(pm, "dev")).error.message


async def test_an_abandoned_handler_is_never_said_to_have_ended(start, server, pm, gate):
    await pm.create("stalled", backoff_seconds=0, **RETRIED)
    for task in ("dev", "stopped"):
        await pm.create(task, lease_seconds=3_600)
    program = await start("gate.wait", concurrency=3, drainSeconds=0, stopSeconds=0.1)
    await gate.reached()
    await stall(server)
    await pm.post("/v1/tasks/stopped/stop")

    assert (await program.exit_code(signal.SIGTERM), "Abandoned" in program.stderr) == (1, True)
    assert await endings(pm, "dev") == [("yielded", False)]
    assert await pm.blockers("stalled") == ["attempt_ending"]
    assert await stop_failure(pm, "stopped")
    assert (await pm.get("/v1/tasks/stopped")).state == "stopping"
