"""What goes on with nobody there rests on what a person allowed, and goes no further than they said."""

from collections import Counter
from collections.abc import Iterator

from chaos.checker.case import Case
from chaos.checker.effects import latest_by_operation
from chaos.checker.evidence import Json
from chaos.checker.ledger import Event, Ledger

# The events that put a task into the inbox: the authority that each gives, and the field with its id.
_GIVES = {
    "task.created": ("creation", "access_id"),
    "task.rerun": ("creation", "access_id"),
    "task.retried": ("retry_policy", "attempt_id"),
    "task.yielded": ("continuation", "attempt_id"),
    "task.rejected": ("review", "review_id"),
    "task.recovered": ("grant", "grant_id"),
}


def unfounded(case: Case) -> Iterator[str]:
    ledger = case.ledger
    for task, chain in ledger.chains("task").items():
        yield from _misnamed(chain)
        if asked := case.asked.get(task):
            yield from _beyond_settings(ledger, chain, asked)
    for verdict in verdicts(ledger):
        yield from _misjudged(case, verdict)
    uses = Counter[tuple[str, str]]()
    for recovery in automatic_recoveries(ledger):
        uses[spent := (recovery.data["grant_id"], recovery.id)] += 1
        if terms := case.grants.get(recovery.data["grant_id"]):
            yield from _beyond_grant(ledger, recovery, terms, uses[spent])
    for event in (*automatic_recoveries(ledger), *ledger.of_kind("task.rerun")):
        for last in latest_by_operation(ledger.before(event)).values():
            if last.data["operation_state"] in ("in_flight", "received", "unknown"):
                yield f"{event} passed over {last.data['operation_id']}, which was unsettled"


def automatic_recoveries(ledger: Ledger) -> list[Event]:
    return [event for event in ledger.of_kind("task.recovered") if "automatic" in event.data]


def verdicts(ledger: Ledger) -> list[Event]:
    """Those that a task gave."""
    reviews = (*ledger.of_kind("task.accepted"), *ledger.of_kind("task.rejected"))
    return [event for event in reviews if "judge" in event.data]


def _misnamed(chain: list[Event]) -> Iterator[str]:
    """Each return to the inbox allows one dispatch."""
    unspent = None
    for event in chain:
        if event.kind == "task.released" and event.data["authority"] != unspent:
            yield f"{event} names {event.data['authority']}, and its authority was {unspent}"
        if not event.says(state="inbox"):
            unspent = None
        elif event.kind in _GIVES:
            kind, field = _GIVES[event.kind]
            unspent = {"kind": kind, "id": event.data[field]}


def _beyond_settings(ledger: Ledger, chain: list[Event], asked: Json) -> Iterator[str]:
    reruns = asked.get("max_reruns", 3) if asked.get("on_stale") == "rerun" else 0
    allowed = {"task.rerun": reruns, "task.retried": asked["max_attempts"] - 1}
    for kind, most in {**allowed, "task.rejected": asked["max_rework"]}.items():
        if len(returns := [e for e in chain if e.kind == kind and e.says(state="inbox")]) > most:
            yield f"{returns[-1]} was number {len(returns)}, and its creator allowed {most}"
    for event in chain:
        if event.kind == "task.rerun" and not ledger.was_stale(event):
            yield f"{event} came though the task was not stale"


def _misjudged(case: Case, verdict: Event) -> Iterator[str]:
    judge, report_id = verdict.data["judge"], verdict.data["report_id"]
    releases = case.ledger.find(f"task/{judge['task']}", "task.released", attempt_id=judge["attempt_id"])
    is_bound = any(one["report_id"] == report_id for event in releases for one in event.data["bindings"])
    if not is_bound or case.asked.get(judge["task"], {"judges": verdict.id}).get("judges") != verdict.id:
        yield f"{verdict} came from {judge['task']}, which was not set to judge that report"


def _beyond_grant(ledger: Ledger, recovery: Event, terms: Json, uses: int) -> Iterator[str]:
    """`grants` checks what holds for any recovery: the approval, the scope and the uses in all."""
    grant_id = recovery.data["grant_id"]
    if uses > terms.get("max_uses_per_task", 0):
        yield f"{recovery} was use {uses} of {grant_id} on it, which is more than the grant allows a task"
    ended = [event for event in ledger.before(recovery) if event.kind in ("attempt.ended", "task.reported")]
    trouble = "failure" if ended[-1].says(outcome="failed") else ended[-1].data.get("ending")
    if trouble not in terms.get("automatic", []):
        yield f"{recovery} spent {grant_id} on a trouble that it does not list: {trouble}"
    earlier = [event.kind for event in ledger.chain(f"grant/{grant_id}")[: recovery.data["grant_seq"]]]
    if earlier.count("grant.suspended") > earlier.count("grant.resumed"):
        yield f"{recovery} spent {grant_id} while it was suspended"
