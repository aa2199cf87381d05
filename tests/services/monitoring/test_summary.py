from tests.services.schedules.support import QUIET, go_to


def lights(groups):
    return {group.name: group.light for group in groups}


async def test_only_work_that_is_good_in_every_part_is_green(server, pm, worker, reviewer):
    async def run(queue, outcome="succeeded", **spec):
        await pm.create(queue, queue=queue, **spec)
        return await worker.run(queue, outcome)

    await run("waived", review="waived")
    await reviewer.review(await run("accepted"))
    await reviewer.review(await run("rejected"), "reject")
    await run("unreviewed")
    await run("failed", "failed")
    await run("unreceipted", review="waived", delivery={"mode": "worker"})
    await run("silent", review="waived", delivery={"mode": "suppressed", "reason": "Nobody reads it."})
    for queue, clocks in (("lost", {}), ("stalled", {"lease_seconds": 600, "stall_seconds": 30})):
        await pm.create(queue, queue=queue, **clocks)
        await worker.claim(queue)
    await pm.create("stopped", queue="stopped", delivery={"mode": "worker"})
    await pm.post("/v1/tasks/stopped/stop")
    await server.advance(61)

    summary = await pm.get("/v1/summary")

    assert lights(summary.queues) == {
        **dict.fromkeys(["waived", "accepted"], "green"),
        **dict.fromkeys(["unreviewed", "unreceipted", "silent", "stopped"], "yellow"),
        **dict.fromkeys(["rejected", "failed", "lost", "stalled"], "red"),
    }
    for queue in summary.queues:
        (tally,), status = queue.tallies, await pm.status(queue.name)
        told = (status.outcome, status.delivery.verdict, status.acceptance.verdict)
        assert (tally.outcome, tally.delivery, tally.acceptance) == told


async def test_finished_work_leaves_the_window_and_open_work_does_not(server, pm, worker):
    await pm.create("old", queue="finished")
    await pm.create("waiting", queue="open")
    await worker.run("old", "failed")
    await server.advance(7200)

    assert lights((await pm.get("/v1/summary", window_seconds=3600)).queues) == {"open": "yellow"}


async def test_a_missed_slot_is_red_with_no_watchdog_and_until_the_next_run(server, pm):
    await go_to(server, "01-01T12:00")
    await pm.put("/v1/schedules/monthly", kind="expect", cron="@monthly", delivery=QUIET)
    assert (await pm.get("/v1/summary")).light == "green"

    await go_to(server, "02-10T12:00")
    unswept = await pm.get("/v1/summary")
    await server.sweep("schedules")

    assert unswept.schedules == (await pm.get("/v1/summary")).schedules
    assert (unswept.light, unswept.schedules[0].slots.missed) == ("red", 1)
