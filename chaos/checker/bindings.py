"""Every release binds each prerequisite to a report that held then, and goes stale when it ceases to."""

from collections.abc import Iterator

from chaos.checker.case import Case
from chaos.checker.evidence import Json
from chaos.checker.ledger import Event, Ledger


def outdated(case: Case) -> Iterator[str]:
    for release in case.ledger.of_kind("task.released"):
        own = case.asked.get(release.id, {}).get("prerequisites", [])
        for wanted in (*own, *_holds(case.ledger, release)):
            if not any(_answers(binding, wanted) for binding in release.data["bindings"]):
                yield f"{release} binds nothing that meets {wanted}"
        for binding in release.data["bindings"]:
            if fault := _fault(case, release, binding):
                yield f"{release} binds {binding['report_id']} of {binding['task']}, {fault}"
    yield from _uses_of_stale_work(case.ledger)


def _holds(ledger: Ledger, release: Event) -> list[Json]:
    """Those that no approver had lifted by then."""
    earlier = ledger.before(release)
    lifted = {event.data["grant_id"] for event in earlier if event.kind == "task.hold_lifted"}
    held = (event for event in earlier if event.kind == "task.held" and event.data["grant_id"] not in lifted)
    return [wanted for event in held for wanted in event.data["prerequisites"]]


def _answers(binding: Json, wanted: Json) -> bool:
    is_same = all(binding[name] == wanted[name] for name in ("task", "condition"))
    return is_same and binding["attempt"] > wanted.get("after_attempt", 0)


def _fault(case: Case, release: Event, binding: Json) -> str | None:
    ledger, subject, condition = case.ledger, f"task/{binding['task']}", binding["condition"]
    proof = ledger.event(subject, binding["event_seq"])
    reports = ledger.find(subject, "task.reported", report_id=binding["report_id"])
    if not (proof and reports and proof.hash == binding["event_hash"]):
        return "by an event that the ledger does not have"
    if not proof.says(report_id=binding["report_id"]) or not _meets(condition, reports[0], proof):
        return f"which was not {condition}"
    if ledger.was_stale(proof):
        return "which was stale from the start"
    if not (end := next((e for e in ledger.after(proof) if _ends(condition, e)), None)):
        return None
    if release.at > case.committed_by(end):
        return f"after {end} had ended it"
    # Otherwise the release came first, or the two raced. Then the end of the one is the end of the other.
    noticed = next((event for event in ledger.after(release) if _ends("reported", event)), None)
    if noticed is None or noticed.at > case.committed_by(end):
        return f"and did not go stale when {end} ended it"
    return None


def _meets(condition: str, report: Event, proof: Event) -> bool:
    if condition == "accepted":
        return proof.kind == "task.accepted"
    return condition == "reported" or report.says(outcome="succeeded")


def _ends(condition: str, event: Event) -> bool:
    """Whether, from this event on, the task's report no longer meets the condition."""
    if event.kind == "task.rejected" and condition != "reported":
        return True
    return event.kind == "task.stale" or event.says(state="inbox")


def _uses_of_stale_work(ledger: Ledger) -> Iterator[str]:
    for kind in ("task.accepted", "task.waived", "operation.begun"):
        for event in ledger.of_kind(kind):
            if ledger.was_stale(event):
                yield f"{event} came while the task was stale"
