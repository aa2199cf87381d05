"""What to do next about a task: a sentence, and a command that can be pasted."""

from collections.abc import Iterator, Sequence

from requal.contract.deliveries import DeliveryRecord
from requal.contract.facts import Blocker, Status

Step = tuple[str, Sequence[str]]

_UPSTREAM = ("prerequisite_unmet", "held", "awaiting_children")
_UPSTREAMS_SHOWN = 5
_RUN_BY_HAND: Step = "To repeat it, run its crontab line again, on the machine that has it.", []


def next_steps(status: Status) -> Iterator[Step]:
    yield from _for_stop(status)
    yield from _for_attempt(status)
    if status.delivery.record:
        yield from for_delivery(status.delivery.record)
    upstream = [blocker for blocker in status.blockers if blocker.code in _UPSTREAM]
    # What may have happened is settled first: until it is, a recovered task is not dispatched.
    for blocker in sorted(status.blockers, key=lambda blocker: blocker.code != "operation_unknown"):
        if blocker not in upstream[_UPSTREAMS_SHOWN:]:
            yield from _for_blocker(status, blocker)
    if status.open_children and status.state != "inbox":
        yield (
            "It waits for its children to end. See where they stand:",
            ["tasks", "list", "--parent", status.id],
        )
    if (
        status.dependencies.verdict == "stale"
        and not status.reruns_left
        and status.state in ("active", "review", "done")
        and not status.external
    ):
        yield _recover(
            status, "Run it again, on what holds now:", "It rests on a report that no longer holds"
        )
    if "external_run" in status.attention_reasons:
        yield "Only the cron that started it can claim it again. To give it up:", ["stop", status.id]
    elif status.state == "inbox" and not status.blockers:
        yield "It is ready, and waits for a worker to claim it. See who is working:", ["workers"]


def for_operation(operation_id: str) -> Step:
    return "Read the operation, and approve or deny it:", ["operations", "approve", operation_id]


def for_question(question_id: str) -> Step:
    return "Read the question, and answer it:", ["questions", "answer", question_id]


def for_delivery(delivery: DeliveryRecord) -> Iterator[Step]:
    if delivery.state not in ("failed", "unknown") or delivery.kind == "wake":
        return
    if delivery.channel:
        yield "See whether its channel works now:", ["channels", "test", delivery.channel]
    elsewhere = [] if delivery.channel else ["--channel", "CHANNEL"]
    seen = [delivery.id, "--state", delivery.state]
    yield "Send it again, with no new run:", ["deliveries", "redeliver", *seen, *elsewhere]
    yield "Or give it up:", ["deliveries", "suppress", *seen, "--reason", "It is no longer needed"]


def _for_stop(status: Status) -> Iterator[Step]:
    if (stop := status.stop) is None:
        return
    for operation_id in stop.unsettled_operations:
        yield _settle(operation_id)
    if stop.is_unchecked:
        checked = ["stop", status.id, "--checked", "--reason", "I saw that the work has ended"]
        yield "Make sure that the work has ended, then record that:", checked
    if status.state != "stopping" or stop.confirmation:
        return
    if stop.failure is None and stop.due_at > status.as_of and status.liveness.verdict != "lost":
        yield "Wait for its worker to confirm the stop.", []
        return
    yield "Ask its worker again:", ["stop", status.id]
    reason = "Its worker did not confirm the stop"
    yield (
        "Or make sure that the work has ended, then force it:",
        ["stop", status.id, "--force", "--reason", reason],
    )


def _for_attempt(status: Status) -> Iterator[Step]:
    for awaited in status.liveness.waiting_on:
        yield for_operation(awaited) if awaited.startswith("op") else for_question(awaited)
    verdict = status.liveness.verdict
    if status.state == "active" and verdict in ("stalled", "lost"):
        why = f"Attempt {status.attempt} is {verdict}"
        yield (
            _RUN_BY_HAND if status.external else _recover(status, "End this attempt, and run it again:", why)
        )
        yield "Or stop it for good:", ["stop", status.id]


def _for_blocker(status: Status, blocker: Blocker) -> Iterator[Step]:
    subject = blocker.subject or ""
    match blocker.code:
        case "needs_recovery":
            yield _recover(status, "Run it again:", _why_it_ended(status))
            yield "Or give it up for good:", ["stop", status.id]
        case "external_run":
            yield _RUN_BY_HAND
            yield "See when its next slot is:", ["schedules", "show", subject]
        case "attempt_ending":
            yield "Wait: it goes on by itself once the last attempt's work has ended.", []
        case "access_revoked":
            yield _recover(status, "Put it on your own access:", "The access behind it no longer holds")
        case "revision_changed":
            yield _recover(status, "Recover its present revision:", "It was edited after its recovery")
        case "awaiting_review" if status.dependencies.verdict != "stale" and not status.open_children:
            yield from _review(status)
        case "operation_unknown":
            yield _settle(subject)
        case "awaiting_approval":
            yield for_operation(subject)
        case "awaiting_answer":
            yield for_question(subject)
        case "queue_paused":
            yield "Resume its queue:", ["queues", "resume", subject]
        case "dispatch_paused":
            yield "Once the restore has been checked, resume:", ["restored", "--resume"]
        case "budget_spent":
            flag = "--budget-tokens" if "--budget-tokens" in blocker.detail else "--budget-usd"
            yield "Raise the budget, and it goes on:", ["tasks", "budget", subject, flag, "N"]
        case "queue_budget_spent" | "workspace_budget_spent":
            yield "Wait for the next day, or raise the budget. See what was spent:", ["usage", "--days", "1"]
        case "queue_at_capacity" | "queue_at_rate":
            yield "Wait: it goes on by itself once there is room. See the queue's limits:", ["queues"]
        case "at_capacity" | "key_at_limit":
            yield "Wait for running work to end. See what is running:", ["tasks", "list", "--state", "active"]
        case "awaiting_children":
            yield f"See where its child {subject} stands:", ["status", subject]
        case "prerequisite_unmet" | "held":
            yield from _upstream(status, subject)


def _upstream(status: Status, task_id: str) -> Iterator[Step]:
    yield f"See where {task_id} stands:", ["status", task_id]
    for edge in status.dependencies.prerequisites:
        if edge.task != task_id or edge.upstream_state not in ("stopping", "stopped", "done"):
            continue
        if edge.grant_id:
            why = f"{task_id} is {edge.upstream_state}, so no report is coming. Lift the hold:"
            yield why, ["grants", "lift", edge.grant_id, "--task", status.id]
        elif edge.upstream_state != "done":
            why = f"{task_id} is {edge.upstream_state} for good. Change what this waits for, or stop it too:"
            yield why, ["stop", status.id]


def _review(status: Status) -> Iterator[Step]:
    yield "Read its report:", ["review", status.id]
    if report_id := status.acceptance.report_id:
        yield "Accept that report (or --reject it):", ["review", status.id, "--report", report_id, "--accept"]


def _settle(operation_id: str) -> Step:
    return "Find out whether the operation was applied, and resolve it:", ["operations", "show", operation_id]


def _recover(status: Status, sentence: str, reason: str) -> Step:
    return sentence, ["recover", status.id, "--attempt", str(status.attempt), "--reason", reason]


def _why_it_ended(status: Status) -> str:
    if status.state == "failed":
        return f"Attempt {status.attempt} failed"
    ending = status.liveness.ending
    return f"Attempt {status.attempt} was interrupted ({ending})" if ending else "It was interrupted"
