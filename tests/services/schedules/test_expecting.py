import asyncio

import pytest

from tests.harness.actors import refused
from tests.services.schedules.support import QUIET, go_to, slots, start


async def run_at(server, worker, time, **terms):
    await go_to(server, f"01-01T{time}")
    started = await start(worker, **terms)
    await worker.report(started.assignment)
    return started.slot and started.slot.due_at[11:16]


async def test_a_worker_declares_a_schedule_and_starts_its_run_in_one_call(server, worker):
    await go_to(server, "01-01T12:00:02")
    started = await start(worker)

    run = started.assignment
    assert (started.slot.state, started.slot.task_id) == ("ran", run.task.id)
    assert (run.task.state, run.task.queue, run.task.assignee) == ("active", "cron", "worker")
    assert await worker.event_kinds(run.task.id) == ["task.created", "task.released"]
    await worker.holding(run).report(run)
    assert (await worker.status(run.task.id)).state == "done"


async def test_a_run_belongs_to_a_slot_if_it_is_a_little_early_or_late(server, worker):
    times = ["11:30", "11:59:50", "12:00:20", "13:04", "14:06"]
    assert [await run_at(server, worker, time) for time in times] == [None, "12:00", None, "13:00", None]
    assert await slots(worker) == [("12:00", "ran"), ("13:00", "ran"), ("14:00", "missed")]
    assert await server.count("events WHERE body LIKE '%schedule.set%'") == 1


async def test_a_run_never_makes_up_for_the_slot_before_its_own(server, worker):
    for time in ("12:00:01", "12:02:01"):
        await run_at(server, worker, time, cron="* * * * *")
    assert await slots(worker) == [("12:00", "ran"), ("12:01", "missed"), ("12:02", "ran")]


async def test_a_changed_cron_repeats_no_slot(server, worker):
    assert await run_at(server, worker, "12:00:01") == "12:00"
    assert await run_at(server, worker, "12:00:30", cron="*/30 * * * *") is None
    assert await run_at(server, worker, "12:30:00", cron="*/30 * * * *") == "12:30"


async def test_overlap_is_recorded_as_skipped_and_starts_nothing(server, worker):
    await go_to(server, "01-01T12:00")
    first = await start(worker, cron="* * * * *", lease_seconds=600)
    await go_to(server, "01-01T12:01")
    second = await start(worker, cron="* * * * *", lease_seconds=600)

    assert (second.assignment, second.slot.state, second.slot.task_id) == (
        None,
        "skipped",
        first.slot.task_id,
    )
    assert await server.count("tasks") == 1


async def test_of_runs_that_start_together_one_gets_the_slot(server, worker):
    other = await server.another()
    await go_to(server, "01-01T12:00")
    started = await asyncio.gather(*(start(worker.on(replica)) for replica in (server, other) * 2))

    assert sum(run.slot is not None for run in started) == 1
    assert sum(run.assignment is not None for run in started) == 1


async def test_a_run_outside_any_slot_is_skipped_for_overlap_too_unless_that_is_allowed(server, worker):
    await go_to(server, "01-01T12:30")
    first, second = await start(worker), await start(worker)
    assert (bool(first.assignment), second.assignment, second.slot) == (True, None, None)
    assert (await start(worker, overlap="allow")).assignment


@pytest.mark.parametrize(
    ("days", "slot"),
    [("MON-SUN", "01"), ("sat-sun", "06"), ("5-0", "05"), ("sun-sun", "07"), ("3,sat-SUN", "03")],
)
async def test_a_range_of_days_may_end_on_sunday(server, worker, days, slot):
    await go_to(server, "01-01T00:00")  # a Monday
    assert (await start(worker, cron=f"0 9 * * {days}")).schedule.next_slot_at[8:10] == slot
    await go_to(server, "01-06T10:00")
    assert (await start(worker, "later", f"0 9 * * {days}")).schedule.next_slot_at[8:10] == "07"


async def test_a_run_past_its_deadline_is_overlapped_by_none_until_its_work_has_ended(server, worker):
    terms = {"cron": "@reboot", "deadline_seconds": 5}
    first = (await start(worker, **terms)).assignment
    await server.advance(6)
    assert (await start(worker, **terms)).assignment is None
    await server.sweep("attempts")
    assert (await start(worker, **terms)).assignment is None

    await worker.act(first, "stopped")
    assert (await start(worker, **terms)).assignment
    await server.lapse(6)
    await server.advance(120)  # this one's worker says nothing
    assert (await start(worker, **terms)).assignment


async def test_a_run_at_reboot_is_supervised_and_has_no_slots(server, pm, worker):
    started = await start(worker, cron="@reboot")
    await worker.report(started.assignment)
    await pm.post("/v1/schedules/sync/pause")
    resumed = await pm.post("/v1/schedules/sync/resume")

    assert (started.slot, started.schedule.next_slot_at, resumed.next_slot_at) == (None, None, None)
    with refused("invalid_request"):
        await pm.put("/v1/schedules/creating", cron="@reboot", delivery=QUIET)


async def test_a_declaration_says_which_cron_it_replaced(worker):
    crons = ["14 * * * *", "14 * * * *", "44 * * * *", "14 * * * *"]
    replaced = [(await start(worker, cron=cron)).replaced_cron for cron in crons]
    assert replaced == [None, None, "14 * * * *", "44 * * * *"]


async def test_a_repeated_request_starts_one_run(server, worker):
    request = {
        "json": {"declare": {"cron": "@yearly", "delivery": QUIET}},
        "headers": {"Idempotency-Key": "k"},
    }
    first, again = [await worker.call("POST", "/v1/schedules/sync/runs", **request) for _ in range(2)]

    assert first == again
    assert await server.count("tasks") == 1


async def test_a_worker_cannot_take_over_a_schedule(server, pm, worker):
    await start(await server.actor("rival", "worker"), "theirs")
    await pm.put("/v1/schedules/creating", cron="@daily", delivery=QUIET)
    for name in ("theirs", "creating"):
        with refused("wrong_schedule"):
            await start(worker, name)
    with refused("not_found"):
        await worker.post("/v1/schedules/undeclared/runs")

    await pm.put("/v1/schedules/sync", kind="expect", cron="@daily", delivery=QUIET, task={"input": 7})
    started = await start(worker, cron="@yearly")
    assert (started.schedule.cron, started.schedule.set_by, started.assignment.task.input) == (
        "@daily",
        "pm",
        7,
    )


async def test_a_declared_run_gives_its_worker_no_more_than_a_run(worker):
    for more in ({"queue": "deploys"}, {"input": {}}, {"permission": "full-access"}):
        with refused("invalid_request"):
            await start(worker, **more)
    run = (await start(worker)).assignment
    with refused("access_revoked"):
        await worker.act(run, "operations", key="k", target="prod", action="deploy")


async def test_a_run_that_the_gate_refuses_leaves_nothing(server, pm, worker):
    await pm.post("/v1/queues/cron/pause")
    with refused("not_dispatchable"):
        await start(worker)
    assert await server.count("tasks") == 0


async def test_failures_are_one_incident_for_each_schedule(pm, worker):
    for name in ("sync", "backup", "sync"):
        await worker.report((await start(worker, name, "@yearly")).assignment, exit_code=1)

    assert [(incident.title, incident.count) for incident in await pm.list("/v1/incidents")] == [
        ("Failed in schedule backup: Exited with code 1.", 1),
        ("Failed in schedule sync: Exited with code 1.", 2),
    ]
