"""What the gateway's targets received: each effect once, as approved, and within policy's limits."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from chaos.checker import terms, windows
from chaos.checker.case import Case
from chaos.checker.ledger import Event


class Payment(NamedTuple):
    """An effect that a target applied for the gateway."""

    effect: str
    amount: int
    begun: Event
    """The first with its key: a replay spends no limit again."""
    approvers: set[str]


def missends(case: Case) -> Iterator[str]:
    arrivals = [arrival for arrival in case.arrivals if arrival.by_gateway]
    for effect, count in Counter(arrival.effect for arrival in arrivals if arrival.applied).items():
        if count > 1:
            yield f"the target applied {effect} {count} times"
    proposed = {
        e.data["operation_id"]: e.payload for e in case.ledger.of_kind("operation.proposed") if e.payload
    }
    for arrival in arrivals:
        for begun in case.sends[arrival.key]:
            stored = proposed[begun.data["operation_id"]]
            if (stored["target"], stored["arguments"]["body"]) != (arrival.target, arrival.body):
                yield f"{arrival.effect} reached its target otherwise than it was proposed"
            if any(event.kind == "task.stopping" for event in case.ledger.before(begun)):
                yield f"{arrival.effect} was sent after its task's stop"
    for effect, receipt in receipts(case):
        given = case.evidence.arrivals[receipt : receipt + 1]
        if not any(arrival.applied and arrival.effect == effect for arrival in given):
            yield f"an agent was given receipt {receipt} for {effect}, which is not the target's"


def unapproved(case: Case) -> Iterator[str]:
    for effect, amount, _, approvers in payments(case):
        lacks_finance = amount > terms.LARGE and not approvers.issuperset(terms.FINANCE)
        if lacks_finance or (amount > terms.SMALL and not approvers):
            yield f"{effect} paid {amount}, with only the approvals of {sorted(approvers)}"


def past_limits(case: Case) -> Iterator[str]:
    """Of what was applied, which no disproof can have given back."""
    paid = payments(case)
    small = [(one.begun, one.amount) for one in paid if one.amount <= terms.SMALL and not one.approvers]
    large = [(one.begun, 1) for one in paid if one.amount > terms.LARGE]
    for what, spends, limit in (("the sum", small, terms.SMALL_SUM), ("the count", large, terms.LARGE_COUNT)):
        for event, total in windows.totals(spends, limit.per_seconds):
            if total > limit.max:
                yield f"{event} took {what} to {total} in {limit.per_seconds} s, and its limit is {limit.max}"


def payments(case: Case) -> list[Payment]:
    applied = {one.key: one for one in case.arrivals if one.by_gateway and one.applied}
    return [
        Payment(arrival.effect, arrival.body["amount"], begun, _approvers(case, begun))
        for key, arrival in applied.items()
        for begun in case.sends[key][:1]
    ]


def receipts(case: Case) -> list[tuple[str, int]]:
    """Each that an agent got at a door, with the effect that it had asked for."""
    return [(call.request["effect"], call.answer["receipt"]) for call in case.granted("gateway")]


def _approvers(case: Case, begun: Event) -> set[str]:
    """What two approved needs both again once one of them has called it not applied."""
    found: set[str] = set()
    for event in case.ledger.before(begun):
        if event.says(operation_id=begun.data["operation_id"]):
            if event.kind == "operation.approved":
                found.add(event.actor)
            elif event.kind == "operation.expired" or (event.kind == "operation.resolved" and len(found) > 1):
                found.clear()
    return found
