"""A conversation once hung for eight hours, while its server's health route answered 200."""

from requal.demo.waiting import wait_for


def test_health_passes_while_a_wedged_worker_reads_stalled_and_a_killed_one_lost(demo):
    pm = demo.pm
    demo.create("wedged", "Wedges", input={"hangs": True}, stall_seconds=1)
    demo.create("killed", "Gets killed", input={"hangs": True})
    demo.start_worker("wedged", "alpha")
    doomed = demo.start_worker("killed", "bravo")
    attempts = {task: demo.started(task) for task in ("killed", "wedged")}
    doomed.kill()

    for task, kind in (("wedged", "stalled"), ("killed", "lost")):
        incident = demo.incident(task, kind)
        assert [seen.attempt_id for seen in pm.incidents.occurrences(incident.id)] == [attempts[task]]
    wait_for(
        "a heartbeat after the stall", lambda: (w := pm.tasks.liveness("wedged")).heartbeat_at > w.stall_at
    )

    assert [answer.status for answer in (pm.live(), pm.ready(), pm.health())] == ["pass"] * 3
    wedged, killed = pm.tasks.status("wedged"), pm.tasks.status("killed")
    assert (wedged.state, wedged.liveness.verdict, wedged.attention) == ("active", "stalled", True)
    assert (killed.state, killed.liveness.verdict, killed.attention) == ("interrupted", "lost", True)
    assert killed.outcome == "unknown"
    assert {worker.node: worker.state for worker in pm.workers.list()} == {"alpha": "busy", "bravo": "gone"}


def test_a_handler_that_hangs_through_a_shutdown_is_recorded_as_abandoned_never_as_stopped(demo):
    demo.create("wedged", "Wedges", input={"hangs": True}, lease_seconds=60)
    worker = demo.start_worker("wedged", "alpha")
    attempt_id = demo.started("wedged")
    worker.end()
    assert worker.exit_code > 0  # it left by itself, and not as if all were well

    attempt = demo.pm.attempts.get(attempt_id)
    assert (attempt.outcome, attempt.confirmed) == ("unknown", False)
    assert demo.pm.tasks.events("wedged").all()[-1].data["abandoned"]
    task = demo.pm.tasks.stop("wedged")
    assert (task.state, task.stop.unconfirmed_attempts) == ("stopping", [attempt_id])
