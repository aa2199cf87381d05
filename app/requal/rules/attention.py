"""When a task needs a person: something is bad, and nothing already under way will mend it."""

from requal.contract.facts import Status
from requal.rules.eligibility import NEEDING_ATTENTION
from requal.rules.moves import STOP_STATES


def reasons(status: Status) -> list[str]:
    # Stopping a task is how a person says that they have dealt with it.
    dealt_with = status.state == "stopped"
    stop = status.stop
    edges = status.dependencies.prerequisites if status.state == "inbox" else []
    children = {blocker.subject for blocker in status.blockers if blocker.code == "awaiting_children"}
    unmet = [edge for edge in edges if edge.verdict != "satisfied" and edge.task not in children]
    found = {
        status.liveness.verdict: status.liveness.verdict in ("stalled", "lost") and not dealt_with,
        status.state: status.state in ("failed", "interrupted"),
        "rejected": status.acceptance.verdict == "rejected" and status.state == "failed",
        "stale": status.dependencies.verdict == "stale"
        and status.state != "inbox"
        and not (dealt_with or status.reruns_left),
        "undelivered": status.delivery.verdict in ("failed", "unknown"),
        "stop_failed": stop is not None and stop.failure is not None and not dealt_with,
        "stop_overdue": stop is not None and stop.due_at <= status.as_of and not dealt_with,
        "stop_unconfirmed": stop is not None and stop.is_unchecked,
        "prerequisite_stopped": any(edge.upstream_state in STOP_STATES for edge in unmet),
        # The attempt that it waits for is not coming: its grant came too late, or was never spent.
        "hold_unmet": any(edge.grant_id and edge.upstream_state == "done" for edge in unmet),
        # It has yielded, and no worker but its own runner can claim it.
        "external_run": status.external and status.state == "inbox" and not status.blockers,
        **{blocker.code: True for blocker in status.blockers if blocker.code in NEEDING_ATTENTION},
    }
    return [reason for reason, holds in found.items() if holds]
