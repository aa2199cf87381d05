"""The target's own count: no effect twice, none without its permission, and none that the ledger denies."""

from collections import Counter
from collections.abc import Iterator

from chaos.checker.case import Case
from chaos.checker.ledger import Event


def miscounts(case: Case) -> Iterator[str]:
    direct = (arrival for arrival in case.arrivals if not arrival.by_gateway)  # `gateway` counts the rest
    counts = Counter(arrival.effect for arrival in direct if arrival.applied)
    for effect, count in counts.items():
        if count > 1:
            yield f"the target applied {effect} {count} times"
    yield from _unpermitted(case)
    yield from _misrecorded(case)


def latest_by_operation(chain: list[Event]) -> dict[str, Event]:
    return {event.data["operation_id"]: event for event in chain if event.kind.startswith("operation.")}


def _unpermitted(case: Case) -> Iterator[str]:
    for key, times in Counter(arrival.key for arrival in case.arrivals).items():
        if times > len(case.sends[key]):
            yield f"the key {key} reached the target more often than it was begun"
    for event in case.ledger.of_kind("operation.begun"):
        earlier = [e for e in case.ledger.before(event) if e.says(operation_id=event.data["operation_id"])]
        if not any(e.kind == "operation.approved" or e.says(policy="allow") for e in earlier):
            yield f"{event} had no approval"


def _misrecorded(case: Case) -> Iterator[str]:
    applied = {
        begun.data["operation_id"]: arrival.at
        for arrival in case.evidence.arrivals
        if arrival.applied
        for begun in case.sends[arrival.key]
    }
    for chain in case.ledger.chains("task").values():
        for operation_id, event in latest_by_operation(chain).items():
            state = event.data["operation_state"]
            if state == "succeeded" and operation_id not in applied:
                yield f"{operation_id} reads succeeded, and the target never applied it"
            had_happened = applied.get(operation_id, float("inf")) < case.evidence.exported
            if had_happened and state not in ("succeeded", "in_flight", "received", "unknown"):
                yield f"{operation_id} reads {state}, and the target applied it"
