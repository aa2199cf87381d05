"""`requal run`: a crontab line under supervision."""

import asyncio
import signal

import pytest

from requal.worker.runs import cron_zone
from tests.client.support import Listener, overloaded
from tests.harness.server import eventually
from tests.server.support import requal
from tests.services.schedules.support import start
from tests.worker.support import FAMILY, REQUAL, in_state, living, processes_in, report_of

EVERY_MINUTE = ("--cron", "* * * * *")
# No slot of this is ever open while a test runs.
BY_HAND = ("--cron", "0 0 29 2 *", "--grace", "1")


@pytest.fixture
def run(launch):
    def run(script, *options, **how):
        return launch(*REQUAL, "run", "--schedule", "backup", *options, "--", "sh", "-c", script, **how)

    return run


@pytest.fixture
def run_here(server, worker, data_dir):
    """In this process, for what ends before a command starts."""

    def run_here(*arguments):
        known = {"REQUAL_URL": server.url, "REQUAL_TOKEN": worker.token, "REQUAL_DATA_DIR": str(data_dir)}
        return asyncio.to_thread(requal, "run", "--schedule", "backup", *arguments, **known)

    return run_here


async def the_run(actor):
    (task,) = await eventually(lambda: actor.list("/v1/tasks"))
    return task.id


async def test_a_failure_passes_its_output_and_exit_code_through_and_opens_an_incident(run, pm):
    script = r"cat; printf '\377'; echo 'curl: timed out' >&2; exit 28"
    program = await run(script, *BY_HAND, "--timezone", "asia/tokyo", stdin=b"typed\n")

    assert (await program.exit_code(), program.stdout, program.stderr) == (
        28,
        b"typed\n\xff",
        "curl: timed out\n",
    )
    report = await report_of(pm, await the_run(pm))
    assert (report.outcome, report.exit_code) == ("failed", 28)
    assert "typed" in report.summary and "curl: timed out" in report.summary
    assert (await pm.status(report.task_id)).delivery.verdict == "not_required"
    assert [incident.kind for incident in await pm.list("/v1/incidents")] == ["failure"]
    assert (await pm.get("/v1/schedules/backup")).timezone == "Asia/Tokyo"
    assert await pm.list("/v1/schedules/backup/slots") == []


async def test_on_a_laptop_it_needs_no_token_and_fills_its_slot_and_delivers(
    run, server, admin, worker, pm, data_dir
):
    (data_dir / "url").write_text(server.url)
    (data_dir / "worker-token").write_text(worker.token)
    async with Listener().running() as receiver:
        await admin.put("/v1/channels/ops", url=receiver.url)
        program = await run("echo 3 files", *EVERY_MINUTE, "--deliver", "ops", REQUAL_URL="", REQUAL_TOKEN="")
        assert (await program.exit_code(), program.stderr) == (0, "")
        task = await the_run(pm)

        async def delivered():
            await server.sweep()
            return (await pm.status(task)).delivery.verdict == "delivered"

        await eventually(delivered)

    assert any(b"3 files" in request.raw for request in receiver.seen)
    assert [(slot.state, slot.task_id) for slot in await pm.list("/v1/schedules/backup/slots")] == [
        ("ran", task)
    ]
    assert (await pm.get(f"/v1/tasks/{task}")).state == "done"


async def test_an_overlapping_run_is_skipped_and_a_stop_ends_the_whole_family(
    run, run_here, server, pm, tmp_path
):
    terms = (*EVERY_MINUTE, "--lease", "1")
    program = await run(FAMILY, *terms, "--stop-timeout", "1")
    family, task = await processes_in(tmp_path / "pids", 3), await the_run(pm)
    await server.sql("UPDATE attempts SET lease_expires_at = lease_expires_at + interval '1 hour'")
    await server.advance(60)

    second = await run_here(*terms, "touch", tmp_path / "ran")
    assert (second.exit_code, "Skipped" in second.stderr, (tmp_path / "ran").exists()) == (0, True, False)

    await pm.post(f"/v1/tasks/{task}/stop")
    assert (await program.exit_code(), living(family)) == (143, [])
    assert (await in_state(pm, task, "stopped")).stop.confirmation == "worker"


async def test_the_deadline_ends_the_command_and_its_last_output_is_kept(run, server, pm, tmp_path):
    program = await run("echo $$ > pids; echo halfway; exec sleep 100", *BY_HAND, "--deadline", "6")
    command, task = await processes_in(tmp_path / "pids", 1), await the_run(pm)
    await server.lapse(6)

    assert (await program.exit_code(), living(command)) == (124, [])
    assert "deadline" in program.stderr
    assert (await pm.get(f"/v1/tasks/{task}")).outcome == "unknown"
    *_, late_report, confirmation = await pm.list(f"/v1/tasks/{task}/events")
    assert (late_report.payload.summary, confirmation.kind) == ("halfway", "attempt.confirmed")


async def test_ctrl_c_ends_the_command_and_fails_the_run_since_nobody_would_take_it_up(run, pm, tmp_path):
    program = await run("echo $$ > pids; exec sleep 100", *BY_HAND)
    command = await processes_in(tmp_path / "pids", 1)

    assert (await program.exit_code(signal.SIGINT), living(command)) == (130, [])
    assert "told to exit" in (await report_of(pm, await the_run(pm))).error.message


async def test_a_daemon_that_the_command_starts_is_left_alone_as_cron_would(run, tmp_path):
    program = await run("sleep 100 & echo $! > pids", *BY_HAND)
    (daemon,) = await processes_in(tmp_path / "pids", 1)

    assert (await program.exit_code(), living([daemon])) == (0, [daemon])
    daemon.kill()


async def test_when_requal_is_down_the_command_runs_unless_it_is_to_be_skipped(run, proxy, tmp_path):
    proxy.cue("/runs", *[overloaded(Retry_After=60)] * 2)
    script = 'echo step >> "$REQUAL_PROGRESS_FILE" && echo "ran with [$REQUAL_TOKEN]"; exit 3'
    runs = await run(script, *BY_HAND, REQUAL_URL=proxy.url)
    skips = await run(script, *BY_HAND, "--if-unreachable", "skip", REQUAL_URL=proxy.url)

    assert (await runs.exit_code(), runs.stdout, "no supervision" in runs.stderr) == (
        3,
        b"ran with []\n",
        True,
    )
    assert (await skips.exit_code(), skips.stdout, "was not run" in skips.stderr) == (6, b"", True)


async def test_a_mistake_is_named_and_stops_the_command_if_that_was_asked_for(run_here, tmp_path):
    for options, exit_code, cause in [
        (["--cron", "every day"], 2, "cron"),
        ([*EVERY_MINUTE, "--timezone", "Mars/Olympus"], 2, "Mars/Olympus"),
        ([*EVERY_MINUTE, "--deliver", "nowhere"], 2, "nowhere"),
        ([*EVERY_MINUTE, "--deadline", "0"], 2, "deadline_seconds"),
        (["--deliver", "ops"], 2, "needs --cron"),
        ([], 3, "--cron"),
    ]:
        result = await run_here(*options, "--if-refused", "skip", "touch", tmp_path / "ran")
        assert (result.exit_code, cause in result.stderr) == (exit_code, True), result.stderr
    assert not (tmp_path / "ran").exists()


async def test_a_refusal_is_loud_and_stops_the_command_only_if_its_queue_was_paused(run, admin, pm, worker):
    async def outcome(*options):
        program = await run("echo ran; exit 9", *BY_HAND, *options)
        return await program.exit_code(), program.stdout, program.stderr

    *ran, said = await outcome("--deliver", "nowhere")
    assert (ran, "nowhere" in said, "no supervision" in said) == ([9, b"ran\n"], True, True)

    await admin.put("/v1/workspace", capacity=1)
    await pm.create("other")
    await worker.claim("other")
    *ran, said = await outcome()
    assert (ran, "capacity" in said) == ([9, b"ran\n"], True)

    await pm.post("/v1/queues/cron/pause")
    *ran, said = await outcome()
    assert (ran, "paused" in said) == ([5, b""], True)


async def test_two_lines_that_share_a_name_are_told_of_the_clash(run, worker):
    await worker.report((await start(worker, "backup", "14 3 1 1 *")).assignment)
    program = await run("true", "--cron", "44 3 1 1 *")

    assert await program.exit_code() == 0
    assert "was '14 3 1 1 *', and is now '44 3 1 1 *'. If two lines share this name" in program.stderr


def test_the_zone_is_crons_own(tmp_path, monkeypatch):
    monkeypatch.delenv("CRON_TZ", raising=False)
    (tmp_path / "timezone").write_text("America/Lima\n")
    assert cron_zone(tmp_path) == "America/Lima"
    (tmp_path / "localtime").symlink_to("../usr/share/zoneinfo/Europe/Berlin")
    assert cron_zone(tmp_path) == "Europe/Berlin"
    monkeypatch.setenv("CRON_TZ", "Asia/Tokyo")
    cron = tmp_path / "cron"
    assert cron_zone(tmp_path, cron) == "Asia/Tokyo"
    cron.write_bytes(b"\0MAILTO\0CRON_TZ\0")
    assert cron_zone(tmp_path, cron) == "Asia/Tokyo"
    cron.write_bytes(b"\0MAILTO\0")
    assert cron_zone(tmp_path, cron) == "Europe/Berlin"
