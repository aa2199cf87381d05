from requal.contract.deliveries import Message
from requal.contract.incidents import Incident
from requal.demo.narrator import Narrator
from requal.demo.stage import Stage
from requal.demo.waiting import wait_for

_QUEUE = "jobs"
_HOURS = 72


def play(stage: Stage, tell: Narrator) -> None:
    tell.open(
        "Completed, never delivered",
        'Most "completed" cron runs reached nobody, and one job failed for three days in silence.',
    )
    stage.start_worker(_QUEUE, "golf")
    _set_schedules(stage)
    _finish_badly(stage, tell)
    _fail_in_silence(stage, tell)
    _overrun_and_miss(stage, tell)


def _set_schedules(stage: Stage) -> None:
    """First, so that their clocks run while the rest is told."""
    schedules, delivery = stage.pm.schedules, {"channel": "pager"}
    schedules.set("backup", kind="expect", every_seconds=1, grace_seconds=1, delivery=delivery)
    run = {"queue": _QUEUE, "input": {"hangs": True}, "deadline_seconds": 1}
    schedules.set("sync", every_seconds=1, task=run, delivery=delivery)
    wait_for("a run of sync", lambda: schedules.slots("sync").all())
    schedules.pause("sync", reason="One run is enough for a demo.")


def _finish_badly(stage: Stage, tell: Narrator) -> None:
    tell.say(
        "One job's command exits with 28. Another succeeds, but the chat service for its result is down."
    )
    stage.admin.channels.set("chat", f"{stage.service.pager.url}/down", topics=[], max_tries=1)
    timed_out = {"exit_code": 28, "stderr": "curl: (28) Operation timed out"}
    stage.create("prices", "Fetch the prices", queue=_QUEUE, input=timed_out)
    stage.create("digest", "Write the digest", queue=_QUEUE, review="waived", delivery={"channel": "chat"})

    tell.check("Outcome of the job that exited with 28", stage.when("prices", "failed").outcome, "failed")
    stage.incident("digest", "undelivered_result")
    digest = stage.pm.tasks.status("digest")
    tell.check("Outcome of the other", digest.outcome, "succeeded")
    tell.check("Its delivery", digest.delivery.verdict, "failed", digest.delivery.detail)
    tell.check("It needs attention", digest.attention, True)
    stage.admin.channels.delete("chat")


def _fail_in_silence(stage: Stage, tell: Narrator) -> None:
    tell.say(f"A job fails {_HOURS} times on a missing directory, and each run asks that nobody be told.")
    silence = {"mode": "suppressed", "reason": "It is only a heartbeat."}
    run = {"title": "Heartbeat", "queue": _QUEUE, "input": {"reads": "inbox/new"}, "delivery": silence}
    stage.pm.tasks.create_many({"id": f"heartbeat-{hour}", **run} for hour in range(1, _HOURS + 1))
    wait_for(
        "every run to fail",
        lambda: not stage.pm.tasks.list(search="heartbeat-", state=["inbox", "active"]).page(limit=1).items,
    )
    incident = stage.incident("heartbeat-1", "failure")
    tell.check("Failures that make up one incident", incident.count, _HOURS, incident.title)
    # A warning comes first too, unless the first failures were reported together.
    tell.check("Critical alerts that reach the pager", _alerts(stage, incident), 1)


def _overrun_and_miss(stage: Stage, tell: Narrator) -> None:
    tell.say("A scheduled run outlasts its deadline (30 minutes, here 1 s), and a cron job never fires.")
    overrun = stage.incident(None, "deadline")
    run = stage.pm.tasks.status(overrun.tasks[0])
    tell.check("The run, and its outcome", [run.state, run.outcome], ["interrupted", "unknown"])
    missed = stage.incident(None, "missed_run")
    stage.pm.schedules.pause("backup", reason="One missed run is enough for a demo.")
    tell.check(
        "The cron job's slot", stage.pm.schedules.slots("backup").all()[-1].state, "missed", missed.title
    )
    tell.check(
        "Alerts that reach the pager, for each", [_alerts(stage, i) for i in (overrun, missed)], [1, 1]
    )


def _alerts(stage: Stage, incident: Incident) -> int:
    def as_severe() -> list[Message]:
        sent = stage.service.pager.alerts(incident.id)
        return [alert for alert in sent if alert.data["incident"]["severity"] == incident.severity]

    return len(wait_for(f"the alert of {incident.title!r}", as_severe))
