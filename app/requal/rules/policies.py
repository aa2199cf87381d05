"""Policy: whether an operation is forbidden, needs a person, or may go ahead."""

from collections.abc import Iterable
from typing import Protocol

from requal.contract.states import PolicyDecision
from requal.rules.patterns import matches

_LOOSEST_FIRST: tuple[PolicyDecision, ...] = ("allow", "approve", "forbid")


class Policy(Protocol):
    target: str
    action: str
    decision: PolicyDecision


def decide(policies: Iterable[Policy], target: str, action: str) -> PolicyDecision:
    """The strictest match wins, and with no match a person decides."""
    decisions = [p.decision for p in policies if matches(target, p.target) and matches(action, p.action)]
    return max(decisions, key=_LOOSEST_FIRST.index, default="approve")
