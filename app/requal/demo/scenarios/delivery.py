from requal.contract.deliveries import Message
from requal.contract.incidents import Incident
from requal.demo.transcript import Transcript
from requal.demo.waiting import wait_for
from requal.demo.workspace import DemoWorkspace

_QUEUE = "jobs"
_HOURS = 72


def run(demo: DemoWorkspace, out: Transcript) -> None:
    out.open(
        "Completed, never delivered",
        'Most "completed" cron runs reached nobody, and one job failed for three days in silence.',
    )
    demo.start_worker(_QUEUE, "golf")
    _set_schedules(demo)
    _finish_badly(demo, out)
    _fail_in_silence(demo, out)
    _overrun_and_miss(demo, out)


def _set_schedules(demo: DemoWorkspace) -> None:
    """First, so that their clocks run while the rest is told."""
    schedules, delivery = demo.pm.schedules, {"channel": "pager"}
    schedules.set("backup", kind="expect", every_seconds=1, grace_seconds=1, delivery=delivery)
    run = {"queue": _QUEUE, "input": {"hangs": True}, "deadline_seconds": 1}
    schedules.set("sync", every_seconds=1, task=run, delivery=delivery)
    wait_for("a run of sync", lambda: schedules.slots("sync").all())
    schedules.pause("sync", reason="One run is enough for a demo.")


def _finish_badly(demo: DemoWorkspace, out: Transcript) -> None:
    out.say("One job's command exits with 28. Another succeeds, but the chat service for its result is down.")
    demo.admin.channels.set("chat", f"{demo.service.pager.url}/down", topics=[], max_tries=1)
    timed_out = {"exit_code": 28, "stderr": "curl: (28) Operation timed out"}
    demo.create("prices", "Fetch the prices", queue=_QUEUE, input=timed_out)
    demo.create("digest", "Write the digest", queue=_QUEUE, review="waived", delivery={"channel": "chat"})

    out.check("Outcome of the job that exited with 28", demo.when("prices", "failed").outcome, "failed")
    demo.incident("digest", "undelivered_result")
    digest = demo.pm.tasks.status("digest")
    out.check("Outcome of the other", digest.outcome, "succeeded")
    out.check("Its delivery", digest.delivery.verdict, "failed", digest.delivery.detail)
    out.check("It needs attention", digest.attention, True)
    demo.admin.channels.delete("chat")


def _fail_in_silence(demo: DemoWorkspace, out: Transcript) -> None:
    out.say(f"A job fails {_HOURS} times on a missing directory, and each run asks that nobody be told.")
    silence = {"mode": "suppressed", "reason": "It is only a heartbeat."}
    run = {"title": "Heartbeat", "queue": _QUEUE, "input": {"reads": "inbox/new"}, "delivery": silence}
    demo.pm.tasks.create_many({"id": f"heartbeat-{hour}", **run} for hour in range(1, _HOURS + 1))
    wait_for(
        "every run to fail",
        lambda: not demo.pm.tasks.list(search="heartbeat-", state=["inbox", "active"]).page(limit=1).items,
    )
    incident = demo.incident("heartbeat-1", "failure")
    out.check("Failures that make up one incident", incident.count, _HOURS, incident.title)
    # A warning comes first too, unless the first failures were reported together.
    out.check("Critical alerts that reach the pager", _alerts(demo, incident), 1)


def _overrun_and_miss(demo: DemoWorkspace, out: Transcript) -> None:
    out.say("A scheduled run outlasts its deadline (30 minutes, here 1 s), and a cron job never fires.")
    overrun = demo.incident(None, "deadline")
    run = demo.pm.tasks.status(overrun.tasks[0])
    out.check("The run, and its outcome", [run.state, run.outcome], ["interrupted", "unknown"])
    missed = demo.incident(None, "missed_run")
    demo.pm.schedules.pause("backup", reason="One missed run is enough for a demo.")
    out.check(
        "The cron job's slot", demo.pm.schedules.slots("backup").all()[-1].state, "missed", missed.title
    )
    out.check("Alerts that reach the pager, for each", [_alerts(demo, i) for i in (overrun, missed)], [1, 1])


def _alerts(demo: DemoWorkspace, incident: Incident) -> int:
    def as_severe() -> list[Message]:
        sent = demo.service.pager.alerts(incident.id)
        return [alert for alert in sent if alert.data["incident"]["severity"] == incident.severity]

    return len(wait_for(f"the alert of {incident.title!r}", as_severe))
