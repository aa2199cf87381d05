"""Judges a run from the outside: by what clients and the target saw, and by the exported ledger.

It imports nothing but the standard library, so it cannot share a mistake with the service.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from chaos.checker import (
    acknowledged,
    attempts,
    authority,
    bindings,
    budgets,
    children,
    convergence,
    effects,
    gateway,
    grants,
    queues,
    stops,
)
from chaos.checker.case import Case


class Invariant(NamedTuple):
    promise: str
    breaches: Callable[[Case], Iterator[str]]


class Violation(NamedTuple):
    invariant: str
    detail: str


def _mishaps(case: Case) -> Iterator[str]:
    yield from case.evidence.mishaps
    for exchange in case.evidence.exchanges:
        if exchange.status == 500:
            yield f"{exchange.method} {exchange.path} was answered with a 500"


INVARIANTS = {
    "acknowledged": Invariant("Nothing acknowledged is lost", acknowledged.losses),
    "attempts": Invariant("No task has two live attempts", attempts.overlaps),
    "wakes": Invariant("No wake comes before its release", attempts.early_wakes),
    "bindings": Invariant("Every binding was current", bindings.outdated),
    "effects": Invariant("No effect happens twice", effects.miscounts),
    "gateway": Invariant("The gateway sends nothing twice, altered or after a stop", gateway.missends),
    "approvals": Invariant("No payment lacks its approvals", gateway.unapproved),
    "limits": Invariant("No policy limit is passed", gateway.past_limits),
    "queues": Invariant("No queue or key is overloaded", queues.overloads),
    "children": Invariant("No child comes twice or escapes a stop", children.strays),
    "grants": Invariant("No grant is overspent", grants.excesses),
    "authority": Invariant("Automatic work stays within a person's authority", authority.unfounded),
    "budgets": Invariant("Nothing starts past a budget", budgets.overruns),
    "stops": Invariant("Nothing is accepted after a stop", stops.latecomers),
    "convergence": Invariant("Every task finishes or has an incident", convergence.stragglers),
    "composure": Invariant("No 500, odd refusal or crash", _mishaps),
}


def check(case: Case) -> list[Violation]:
    return [
        Violation(name, detail)
        for name, invariant in INVARIANTS.items()
        for detail in dict.fromkeys(invariant.breaches(case))
    ]
