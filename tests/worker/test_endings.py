"""When the service ends an attempt, the next one waits until the worker says that the work has ended."""

import pytest

from requal.worker import Abandoned
from tests.client.support import reply
from tests.worker.support import REQUAL, attempts_of, processes_in, report_of

RETRIED = {"lease_seconds": 2, "stall_seconds": 1, "on_stall": "interrupt", "max_attempts": 2}
# The first attempt outlasts SIGTERM. The second succeeds only if the first is gone.
STUBBORN = """
[ -e pids ] && exec sh -c '! kill -0 $(cat pids)'
trap '' TERM; echo $$ > pids; exec sleep 100
"""


async def stall(server):
    await server.lapse(1.5)


async def blockers(actor, task):
    return [blocker.code for blocker in (await actor.status(task)).eligibility.blockers]


async def test_a_retry_starts_only_once_a_command_that_ignores_sigterm_is_dead(launch, server, pm, tmp_path):
    await pm.create("dev", backoff_seconds=0, **RETRIED)
    options = ("-c", "2", "--max-tasks", "2", "--stop-timeout", "2")
    program = await launch(*REQUAL, "worker", *options, "--", "sh", "-c", STUBBORN)
    await processes_in(tmp_path / "pids", 1)
    await stall(server)

    assert await program.exit_code() == 0
    report = await report_of(pm, "dev")
    assert (report.attempt, report.outcome) == (2, "succeeded")
    assert ("Interrupting dev (stalled)" in program.stderr, "lost" in program.stderr) == (True, False)


async def test_a_handler_that_never_hears_holds_its_retry_back_until_it_returns(start, server, pm, gate):
    await pm.create("dev", backoff_seconds=0, **RETRIED)
    start(gate.block, concurrency=2, stop_seconds=0)
    await gate.reached()
    await stall(server)

    assert await blockers(pm, "dev") == ["attempt_ending"]
    gate.open()
    assert (await report_of(pm, "dev")).attempt == 2


async def test_an_abandoned_handler_is_never_said_to_have_ended(start, server, pm, gate):
    await pm.create("dev", backoff_seconds=0, **RETRIED)
    running = start(gate.block, stop_seconds=0)
    await gate.reached()
    await stall(server)
    with pytest.raises(Abandoned):
        await running.stop(drain=False)

    assert await blockers(pm, "dev") == ["attempt_ending"]


async def test_an_older_server_that_wants_no_confirmation_is_no_error(start, server, pm, proxy, gate, caplog):
    proxy.cue("/stopped", reply(409, {"title": "No", "status": 409, "code": "illegal_move", "detail": "No."}))
    await pm.create("dev", lease_seconds=1)
    running = start(lambda job: (gate.mark(), job.sleep(60)), url=proxy.url, max_tasks=1)
    await gate.reached()
    await server.lapse()
    await running

    assert len(proxy.requests("/stopped")) == 1
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


async def test_a_run_names_its_ending_and_confirms_it(launch, server, pm, tmp_path):
    terms = {"lease_seconds": 2, "stall_seconds": 1, "on_stall": "interrupt"}
    await pm.put(
        "/v1/schedules/sync", kind="expect", cron="@yearly", delivery={"mode": "not_required"}, task=terms
    )
    program = await launch(*REQUAL, "run", "--schedule", "sync", "sh", "-c", "echo $$ > pids; exec sleep 100")
    await processes_in(tmp_path / "pids", 1)
    await stall(server)

    assert (await program.exit_code(), "(stalled)" in program.stderr) == (143, True)
    (task,) = await pm.list("/v1/tasks")
    assert [attempt.confirmed for attempt in await attempts_of(pm, task.id)] == [True]
