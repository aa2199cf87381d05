"""Whether an upstream task meets a prerequisite. No timestamp takes part."""

from collections.abc import Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Protocol

from requal.contract._states import Stoppable, state_text
from requal.contract.errors import refusal
from requal.contract.facts import Blocker, ClearedBy
from requal.contract.states import AcceptanceVerdict, Condition, Outcome, ReviewMode, TaskState
from requal.rules.blockers import blocked
from requal.rules.moves import STOP_STATES


class Edge(Protocol):
    condition: Condition
    grant_id: str | None
    after_attempt: int
    child: bool


class Upstream(Stoppable, Protocol):
    id: str
    stale: bool
    attempt: int
    report_id: str | None
    outcome: Outcome | None
    acceptance: AcceptanceVerdict
    open_children: int
    ancestor_stopped: bool


_MOVED_ON_BY: dict[TaskState, ClearedBy] = {
    "inbox": "worker",
    "active": "worker",
    "review": "reviewer",
}


def has_ended(child: Upstream) -> bool:
    """Well or badly, and with all below it. An interrupted or a stale child has yet to give its result."""
    if child.open_children:
        return False
    if child.state == "stopped" or child.ancestor_stopped:
        return True
    return child.state in ("done", "failed") and not child.stale


def is_bound(edge: Edge, upstream: Upstream) -> bool:
    """Whether a release names the upstream's report. A child may have ended with none that holds."""
    return not edge.child or (
        upstream.report_id is not None and upstream.state != "stopped" and not upstream.stale
    )


def shortfall(edge: Edge, upstream: Upstream) -> str | None:
    """Why the upstream's current report does not meet the prerequisite; None if it does."""
    if edge.child:
        return None if has_ended(upstream) else _why_open(upstream)
    if upstream.report_id is None and upstream.state in STOP_STATES:
        return f"is {state_text(upstream)}, so it will never report"
    if upstream.report_id is None:
        return f"has no current report (it is {upstream.state})"
    if upstream.stale:
        return "is stale, and must run again"
    if upstream.attempt <= edge.after_attempt:
        return f"must report from an attempt after number {edge.after_attempt}"
    if edge.condition == "reported":
        return None
    if upstream.outcome != "succeeded":
        return "reported a failure"
    if upstream.acceptance == "rejected":
        return "had its report rejected"
    if edge.condition == "accepted" and upstream.acceptance != "accepted":
        return "has a report that nobody has accepted"
    return None


def blocker(edge: Edge, upstream: Upstream) -> Blocker | None:
    if (why := shortfall(edge, upstream)) is None:
        return None
    if edge.child:
        detail = f"It has yielded until its children end, and {upstream.id!r} {why}."
        return blocked("awaiting_children", _who_clears(edge, upstream), detail, upstream.id)
    needs = f"Grant {edge.grant_id} holds it until" if edge.grant_id else "It waits until"
    verb = "is" if edge.condition == "accepted" else "has"
    detail = f"{needs} {upstream.id!r} {verb} {edge.condition}, and {upstream.id!r} {why}."
    return blocked(
        "held" if edge.grant_id else "prerequisite_unmet", _who_clears(edge, upstream), detail, upstream.id
    )


def _why_open(child: Upstream) -> str:
    if child.open_children:
        return "has open children of its own"
    return (
        "is stale" if child.stale and child.state != "inbox" else f"has not ended (it is {state_text(child)})"
    )


def _who_clears(edge: Edge, upstream: Upstream) -> ClearedBy:
    if upstream.state in STOP_STATES and edge.grant_id:
        return "approver"  # by lifting the hold
    return _MOVED_ON_BY.get(upstream.state, "coordinator")


def refuse_unsatisfiable(condition: Condition, upstream_id: str, review: ReviewMode) -> None:
    if condition == "accepted" and review == "waived":
        raise refusal(
            "unsatisfiable_prerequisite",
            f"Task {upstream_id!r} waives review, so it will never be accepted. Wait for succeeded instead.",
        )


def refuse_unjudgeable(condition: Condition, judged_id: str, review: ReviewMode) -> None:
    if review == "waived":
        raise refusal(
            "unsatisfiable_prerequisite", f"Task {judged_id!r} waives review, so none can judge it."
        )
    if condition == "accepted":
        raise refusal(
            "unsatisfiable_prerequisite",
            f"The judge of {judged_id!r} would wait for its own verdict. Wait for succeeded instead.",
        )


def refuse_cycle(upstreams_by_task: Mapping[str, Iterable[str]]) -> None:
    try:
        TopologicalSorter(upstreams_by_task).prepare()
    except CycleError as error:
        cycle: list[str] = error.args[1][::-1]
        shown = cycle if len(cycle) <= 12 else [*cycle[:10], "…", cycle[-1]]
        raise refusal(
            "dependency_cycle", f"{' waits for '.join(shown)}. Remove one of these prerequisites."
        ) from None
