import asyncio

import pytest

from tests.harness.actors import refused
from tests.services.schedules.support import QUIET, go_to, slots


@pytest.fixture
async def hourly(server, pm):
    await go_to(server, "01-01T11:30")
    return await pm.put("/v1/schedules/sync", cron="@hourly", delivery=QUIET, task={"input": {"full": True}})


async def sweep_at(server, *times):
    for time in times:
        await go_to(server, f"01-01T{time}")
        await server.sweep("schedules")


async def test_a_due_slot_creates_one_task_with_a_runs_defaults(server, pm, worker, hourly):
    await sweep_at(server, "11:59:50")
    assert await worker.pull() == []
    await sweep_at(server, "12:00", "12:01")

    (run,) = await worker.pull(max_tasks=5)
    task = run.task
    assert (task.schedule, task.title, task.input, task.created_by) == ("sync", "sync", {"full": True}, "pm")
    assert (task.review, task.stall_seconds, task.deadline_seconds) == ("waived", None, 1800)
    assert await slots(pm) == [("12:00", "ran")]


async def test_a_run_still_going_skips_a_slot_and_a_lost_one_does_not(server, pm, worker):
    await go_to(server, "01-01T11:59:30")
    await pm.put("/v1/schedules/sync", every_seconds=60, delivery=QUIET, task={"lease_seconds": 90})
    await sweep_at(server, "12:00")
    await worker.pull()
    await sweep_at(server, "12:01", "12:02")

    assert await slots(pm) == [("12:00", "ran"), ("12:01", "skipped"), ("12:02", "ran")]


async def test_after_an_outage_old_slots_are_missed_as_one_incident(server, pm, hourly):
    await sweep_at(server, "15:02")

    assert await slots(pm) == [
        ("12:00", "missed"),
        ("13:00", "missed"),
        ("14:00", "missed"),
        ("15:00", "ran"),
    ]
    assert [(i.kind, i.count) for i in await pm.list("/v1/incidents")] == [("missed_run", 3)]
    first = await pm.get("/v1/schedules/sync/slots", limit=2, state="missed")
    rest = await pm.list("/v1/schedules/sync/slots", cursor=first.next_cursor)
    assert [slot.due_at[11:16] for slot in (*first["items"], *rest)] == ["14:00", "13:00", "12:00"]


async def test_replicas_that_sweep_together_fire_each_slot_once(server, pm, hourly):
    other = await server.another()
    await pm.put("/v1/schedules/sync", cron="@hourly", delivery=QUIET, overlap="allow")
    for hour in range(12, 20):
        await go_to(server, f"01-01T{hour}:00")
        await asyncio.gather(*(replica.sweep("schedules") for replica in (server, other) * 2))

    assert await slots(pm) == [(f"{hour}:00", "ran") for hour in range(12, 20)]
    assert await server.count("tasks") == 8


async def test_no_slot_falls_due_while_it_is_paused_or_removed(server, pm, hourly):
    await pm.post("/v1/schedules/sync/pause")
    await sweep_at(server, "13:00")
    await pm.post("/v1/schedules/sync/resume")
    await sweep_at(server, "14:00")
    await pm.delete("/v1/schedules/sync")
    await sweep_at(server, "16:10")
    with refused("not_found"):
        await pm.get("/v1/schedules/sync")

    again = await pm.put("/v1/schedules/sync", cron="@hourly", delivery=QUIET)
    assert (await slots(pm), again.next_slot_at[11:16]) == ([("14:00", "ran")], "17:00")


async def test_revoked_access_makes_slots_missed_until_somebody_sets_it_again(server, admin, hourly):
    await admin.delete("/v1/principals/pm/access")
    await sweep_at(server, "12:00")
    await admin.put("/v1/schedules/sync", cron="@hourly", delivery=QUIET)
    await sweep_at(server, "13:00")

    assert await slots(admin) == [("12:00", "missed"), ("13:00", "ran")]


async def test_bad_terms_are_refused_by_name(admin, pm):
    for terms, named in (
        ({"cron": "61 * * * *"}, "minute"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "@sometimes"}, "five fields"),
        ({"cron": "@reboot"}, "no slots"),
        ({"cron": "0 0 30 2 *"}, "day-of-month"),
        ({"cron": "0 0 */31 2 MON#5"}, "never"),
        ({"cron": "² * * * *"}, "cron"),
        ({"cron": "@daily", "timezone": "../zone"}, "IANA"),
        ({"cron": "@daily", "every_seconds": 60}, "either"),
        ({"cron": "@daily", "delivery": None}, "delivery"),
    ):
        with refused("invalid_request") as caught:
            await pm.put("/v1/schedules/sync", **{"delivery": QUIET, **terms})
        assert named in str(caught.value)
    with refused("permission_exceeded"):
        await pm.put("/v1/schedules/sync", cron="@daily", delivery=QUIET, task={"permission": "full-access"})
    with refused("unknown_channel"):
        await pm.put("/v1/schedules/sync", cron="@daily", delivery={"channel": "ops"})

    await admin.put("/v1/channels/ops", url="http://127.0.0.1:9/")
    kept = await pm.put(
        "/v1/schedules/sync", cron="@daily", timezone="europe/berlin", delivery={"channel": "ops"}
    )
    assert kept.timezone == "Europe/Berlin"
    with refused("channel_in_use"):
        await admin.delete("/v1/channels/ops")
