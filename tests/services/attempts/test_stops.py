import pytest

from tests.harness.actors import refused


async def stop(actor, task="a", **body):
    return await actor.post(f"/v1/tasks/{task}/stop", **body)


@pytest.mark.parametrize("history", ["nothing", "yielded", "succeeded", "failed"])
async def test_a_stop_ends_at_once_when_no_worker_can_have_the_task(pm, worker, history):
    await pm.create("a")
    if history == "yielded":
        await worker.act(await worker.claim("a"), "yield")
    elif history != "nothing":
        await worker.run("a", history)
    task = await stop(pm, reason="Not needed.")
    assert (task.state, task.stop.confirmation, task.stop.confirmed) == ("stopped", "no_worker", True)
    assert await stop(pm, reason="Not needed.") == task
    assert (await pm.status("a")).acceptance.verdict == "none"


async def test_a_failed_task_is_stopped_even_though_another_now_holds_its_key(pm, worker):
    await pm.create("a", continuity_key="k")
    await worker.run("a", "failed")
    await pm.create("b", continuity_key="k")
    assert (await stop(pm)).state == "stopped"


async def test_a_running_task_stays_stopping_until_its_worker_confirms(pm, worker):
    await pm.create("a", continuity_key="k")
    running = await worker.claim("a")
    with refused("illegal_move"):
        await worker.act(running, "stopped")
    stopping = await stop(pm)
    assert (stopping.state, stopping.stop.confirmation) == ("stopping", None)
    assert await stop(pm) == stopping
    assert (await worker.act(running, "heartbeat")).directive == "stop"
    for verb, body in {"report": {"outcome": "succeeded"}, "yield": {}, "questions": {"text": "?"}}.items():
        with refused("task_stopping"):
            await worker.act(running, verb, **body)
    with refused("key_in_use"):
        await pm.create("b", continuity_key="k")

    stopped = await worker.act(running, "stopped")
    assert (stopped.state, stopped.stop.confirmation, stopped.stop.unconfirmed_attempts) == (
        "stopped",
        "worker",
        [],
    )
    assert await worker.act(running, "stopped") == stopped
    await pm.create("b", continuity_key="k")


@pytest.mark.parametrize("silence", ["before the stop", "after the stop", "abandoned"])
async def test_silence_confirms_no_stop_and_an_overdue_one_opens_an_incident(server, pm, worker, silence):
    await pm.create("a")
    running = await worker.claim("a")
    if silence == "before the stop":
        await server.lapse()
    elif silence == "abandoned":
        await worker.act(running, "yield", abandoned=True)
    await stop(pm)
    for _ in range(2):
        await server.advance(200)
        await server.sweep("attempts", "stops")
    task = await pm.get("/v1/tasks/a")
    assert (task.state, task.stop.unconfirmed_attempts) == ("stopping", [running.attempt.id])
    assert [incident.count for incident in await pm.list("/v1/incidents", kind="overdue_stop")] == [1]
    assert (await worker.holding(running).act(running, "stopped")).stop.confirmation == "worker"


async def test_a_worker_can_say_that_stopping_failed_and_stop_can_be_asked_again(pm, worker):
    await pm.create("a")
    running = await worker.claim("a")
    await stop(pm)
    task = await worker.act(running, "stopped", failed=True, error="The tool ignores SIGKILL.")
    assert (task.state, task.stop.failure) == ("stopping", "The tool ignores SIGKILL.")
    assert (await pm.status("a")).attention_reasons == ["stop_failed"]
    assert (await stop(pm, reason="Once more.")).stop.failure is None
    assert (await worker.act(running, "stopped")).state == "stopped"


async def test_a_forced_stop_needs_an_approver_and_a_reason_and_stays_unconfirmed(pm, approver, worker):
    await pm.create("a")
    running = await worker.claim("a")
    with refused("role_required"):
        await stop(pm, force=True, reason="Now.")
    with refused("invalid_request"):
        await stop(approver, force=True)
    forced = (await stop(approver, force=True, reason="The node is gone.")).stop
    assert (forced.confirmation, forced.confirmed, forced.forced_by) == ("forced", False, "approver")
    assert forced.unconfirmed_attempts == [running.attempt.id]
    assert (await pm.list("/v1/tasks"))[0].stop == (await pm.status("a")).stop == forced
    with refused("lease_lost"):
        await worker.act(running, "heartbeat")
    late = (await worker.act(running, "stopped")).stop
    assert (late.confirmation, late.unconfirmed_attempts) == ("forced", [])


async def test_an_earlier_attempt_confirms_only_for_itself(server, admin, worker):
    await admin.create("a")
    first = await worker.claim("a")
    await server.lapse()
    await admin.recover("a")
    second = await worker.claim("a")
    assert (await stop(admin)).stop.unconfirmed_attempts == [first.attempt.id]
    task = await worker.act(first, "stopped")
    assert (task.state, task.stop.unconfirmed_attempts) == ("stopping", [])
    assert (await worker.act(second, "stopped")).state == "stopped"


async def test_stopped_is_final_and_done_cannot_be_stopped(admin, worker, reviewer):
    await admin.create("a")
    await admin.create("done", review="waived")
    report = await worker.run("a")
    await worker.run("done")
    answers = (await admin.post("/v1/batch/stops", items=[{"task_id": "a"}, {"task_id": "done"}]))["items"]
    assert (answers[0].answer.state, answers[1].problem.code) == ("stopped", "illegal_move")
    with refused("task_stopping"):
        await reviewer.review(report)
    plan = await admin.post("/v1/recoveries", tasks=["a"], reason="Undo.")
    assert [skip.code for skip in plan.skipped] == ["task_stopping"]
    assert (await admin.get(f"/v1/reports/{report.id}")).outcome == "succeeded"
