from starlette.responses import Response

from tests.console.scenes import hourly_runs
from tests.harness.server import listening


async def test_a_slot_is_green_only_if_its_run_succeeded_and_was_delivered(server, console, worker):
    await hourly_runs(server, worker, digest="dufmrs")
    shown = await console.open("/console")
    slots = [one for _, one in shown.elements if "slot" in one.get("class", "") and "aria-label" in one]
    assert [(one["class"], one["aria-label"].partition(", ")[2]) for one in slots] == [
        ("slot good is-good", "succeeded, delivered"),
        ("slot bad is-undelivered", "succeeded, delivery failed"),
        ("slot bad is-failed", "failed, delivered"),
        ("slot bad is-missed", "missed (Requal was not running in time)"),
        ("slot wait is-open", "active, delivery pending"),
        ("slot quiet is-skipped", "skipped (an earlier run was still going)"),
    ]
    assert "Mailbox full." in (await console.open(slots[1]["href"])).text

    await server.admin.create("unscheduled")
    runs = await console.open("/console/tasks", schedule="digest")
    assert len(runs.having("a", "href", **{"class": "name"})) == 4


async def test_a_result_that_reached_nobody_is_sent_again_or_given_up(server, console, admin, worker):
    await hourly_runs(server, worker, digest="uu")
    again, dropped = [task.id for task in await admin.list("/v1/tasks")]
    await console.do(f"/console/tasks/{dropped}", "suppress", reason="Read out at the stand-up.")
    async with listening(Response()) as url:
        await admin.put("/v1/channels/ops", url=url, topics=[])
        await console.do(f"/console/tasks/{again}", "redeliver", channel="ops")
        await server.sweep("outbox")
    statuses = [await admin.status(id_) for id_ in (again, dropped)]
    assert [(one.delivery.verdict, one.attempt) for one in statuses] == [("delivered", 1), ("suppressed", 1)]


async def test_a_schedule_is_paused_and_resumed_from_the_overview(server, console, admin, worker):
    await hourly_runs(server, worker, digest="d")
    page = await console.do("/console", "pause_schedule", reason="The mailbox is full.")
    assert (await admin.get("/v1/schedules/digest")).paused.reason == "The mailbox is full."
    await console.press(page, "resume_schedule")
    assert (await admin.get("/v1/schedules/digest")).paused is None
