"""The target's own count: no effect twice, none without its permission, and none that the ledger denies."""

from collections import Counter
from collections.abc import Iterator

from chaos.checker.case import Case
from chaos.checker.ledger import Event


def miscounts(case: Case) -> Iterator[str]:
    counts = Counter(arrival.effect for arrival in case.evidence.arrivals if arrival.applied)
    for effect, count in counts.items():
        if count > 1:
            yield f"the target applied {effect} {count} times"
    yield from _unpermitted(case)
    yield from _misrecorded(case)


def latest_by_operation(chain: list[Event]) -> dict[str, Event]:
    return {event.data["operation_id"]: event for event in chain if event.kind.startswith("operation.")}


def _unpermitted(case: Case) -> Iterator[str]:
    begun = {(e.data["operation_id"], e.data["send"]): e for e in case.ledger.of_kind("operation.begun")}
    arrived = Counter(
        (arrival.operation_id, arrival.send)
        for arrival in case.evidence.arrivals
        if arrival.at < case.evidence.exported
    )
    for (operation_id, send), times in arrived.items():
        if times > 1 or (operation_id, send) not in begun:
            yield f"send {send} of {operation_id} reached the target more often than it was begun"
    for (operation_id, _), event in begun.items():
        earlier = [e for e in case.ledger.before(event) if e.says(operation_id=operation_id)]
        if not any(e.kind == "operation.approved" or e.says(policy="allow") for e in earlier):
            yield f"{event} had no approval"


def _misrecorded(case: Case) -> Iterator[str]:
    applied = {arrival.operation_id: arrival.at for arrival in case.evidence.arrivals if arrival.applied}
    for chain in case.ledger.chains("task").values():
        for operation_id, event in latest_by_operation(chain).items():
            state = event.data["operation_state"]
            if state == "succeeded" and operation_id not in applied:
                yield f"{operation_id} reads succeeded, and the target never applied it"
            had_happened = applied.get(operation_id, float("inf")) < case.evidence.exported
            if had_happened and state not in ("succeeded", "in_flight", "received", "unknown"):
                yield f"{operation_id} reads {state}, and the target applied it"
