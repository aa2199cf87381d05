"""Draining, handing back and abandoning, with real processes and real signals where they matter."""

import asyncio
import signal
import sys

import pytest

from requal.worker import Abandoned
from tests.client.support import HANG
from tests.harness.server import eventually
from tests.worker.support import REQUAL, attempts_of, in_state, lease_renewed, report_of, stop_failure


async def endings(actor, task):
    return [(attempt.ending, attempt.confirmed) for attempt in await attempts_of(actor, task)]


async def test_work_that_ends_within_the_drain_is_reported_and_no_more_is_taken(start, pm, gate):
    await pm.create("first", priority=1)
    await pm.create("second")
    running = start(gate.block)
    await gate.reached()
    running.worker.stop()
    gate.open()
    await running

    assert await endings(pm, "first") == [("reported", True)]
    assert await endings(pm, "second") == []


async def test_a_claim_that_is_answered_as_the_worker_leaves_is_handed_back(start, pm, proxy):
    calls = []
    proxy.cue("/claims", HANG)
    await pm.create("dev")
    running = start(calls.append, url=proxy.url)
    await in_state(pm, "dev", "active")
    await running.stop()

    assert (await endings(pm, "dev"), calls) == ([("yielded", True)], [])


async def test_such_a_claim_is_worked_on_if_its_task_may_not_yield(start, pm, proxy):
    proxy.cue("/claims", HANG)
    await pm.create("dev", max_yields=0)
    running = start(lambda job: "done", url=proxy.url)
    await in_state(pm, "dev", "active")
    await running.stop()

    assert (await report_of(pm, "dev")).output == "done"


async def test_work_that_may_not_yield_fails_with_the_cause(start, pm, gate):
    await pm.create("dev", max_yields=0)
    running = start(lambda job: (gate.mark(), job.sleep(60)))
    await gate.reached()
    await running.stop(drain=False)

    assert "The worker shut down" in (await report_of(pm, "dev")).error.message


async def test_a_handler_that_waits_for_a_person_is_handed_back_and_not_abandoned(start, pm):
    await pm.create("dev")
    running = start(lambda job: job.ask("Go on?"))
    await eventually(lambda: pm.list("/v1/questions"))
    await running.stop(drain=False)

    assert await endings(pm, "dev") == [("yielded", True)]


async def test_abandoned_work_never_confirms_a_stop(start, pm, gate):
    await pm.create("dev", lease_seconds=3_600)
    running = start(gate.block, stop_seconds=0.1)
    await gate.reached()
    await pm.post("/v1/tasks/dev/stop")
    with pytest.raises(Abandoned, match="dev"):
        await running.stop(drain=False)

    assert await stop_failure(pm, "dev")
    assert (await pm.get("/v1/tasks/dev")).state == "stopping"


RESUMING = """
if grep -q '"checkpoint":7'; then exit 0; fi
trap 'echo 7 > "$REQUAL_CHECKPOINT_FILE"; exit 0' TERM
touch working; sleep 100 & wait
"""


async def test_a_rolling_deploy_raises_no_incident_and_spends_no_retry(launch, server, pm, tmp_path):
    await pm.create("dev")
    old = await launch(*REQUAL, "worker", "--drain", "0", "--", "sh", "-c", RESUMING)
    await eventually((tmp_path / "working").exists)
    new = await launch(*REQUAL, "worker", "--", "sh", "-c", RESUMING)
    await server.parked()

    assert await old.exit_code(signal.SIGTERM) == 0
    assert (await report_of(pm, "dev")).outcome == "succeeded"
    assert await new.exit_code(signal.SIGINT) == 0
    await server.lapse()
    assert await endings(pm, "dev") == [("yielded", True), ("reported", True)]
    assert await pm.list("/v1/incidents") == []


WEDGED = """
import asyncio, pathlib, sys, threading
from requal import Worker

queue = sys.argv[1]

def hang(job):
    pathlib.Path(queue).touch()
    threading.Event().wait()

async def hang_the_loop(job):
    hang(job)

async def hang_a_thread_that_python_waits_for(job):
    await asyncio.to_thread(hang, job)

worker = Worker(globals()[queue], queue, drain_seconds=0.2, stop_seconds=0.2)
asyncio.run(worker.serve()) if queue == "hang_the_loop" else worker.run()
"""
WAYS_TO_HANG = ["hang", "hang_the_loop", "hang_a_thread_that_python_waits_for"]


async def test_a_terminated_worker_exits_whatever_hangs_and_records_its_handler_as_abandoned(
    launch, pm, tmp_path
):
    async def wedge_and_terminate(way):
        await pm.create(way, queue=way)
        program = await launch(sys.executable, "-c", WEDGED, way)
        await eventually((tmp_path / way).exists)
        return await program.exit_code(signal.SIGTERM)

    assert await asyncio.gather(*map(wedge_and_terminate, WAYS_TO_HANG)) == [1, 1, 1]
    for way in WAYS_TO_HANG:
        assert await endings(pm, way) == [("yielded", False)]
        assert (await pm.list(f"/v1/tasks/{way}/events"))[-1].data.abandoned
        assert (await pm.post(f"/v1/tasks/{way}/stop")).state == "stopping"


async def test_a_second_signal_ends_the_drain(launch, pm, tmp_path):
    await pm.create("dev")
    program = await launch(*REQUAL, "worker", "--drain", "1h", "sh", "-c", "touch working; sleep 100")
    await eventually((tmp_path / "working").exists)
    program.process.send_signal(signal.SIGINT)
    await eventually(lambda: "Draining" in program.stderr)

    assert await program.exit_code(signal.SIGINT) == 0
    assert await endings(pm, "dev") == [("yielded", True)]


SKEWED = """
import datetime, pathlib, sys, time

skew, real = int(sys.argv[1]), time.time
time.time = lambda: real() + skew

class Skewed(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return cls.fromtimestamp(time.time(), tz)

datetime.datetime = Skewed
from requal import Worker

def handler(job):
    while not pathlib.Path("release").exists():
        job.sleep(0.05)

Worker(handler, max_tasks=1).run()
"""


async def test_a_clock_that_is_ten_minutes_out_changes_nothing(launch, server, pm, tmp_path):
    for name, skew in [("ahead", "600"), ("behind", "-600")]:
        await pm.create(name, lease_seconds=1, deadline_seconds=300)
        await launch(sys.executable, "-c", SKEWED, skew)
    for name in ("ahead", "behind"):
        await in_state(pm, name, "active")
    for _ in range(2):
        await server.lapse(0.9)
        await lease_renewed(server)
    (tmp_path / "release").touch()

    assert [(await report_of(pm, name)).outcome for name in ("ahead", "behind")] == ["succeeded"] * 2
