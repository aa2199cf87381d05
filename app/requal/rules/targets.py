"""Policy: whether an operation is forbidden, needs a person, or may go ahead."""

from collections.abc import Iterable
from typing import Protocol

from requal.contract.states import PolicyDecision

_LOOSEST_FIRST: tuple[PolicyDecision, ...] = ("allow", "approve", "forbid")


class Policy(Protocol):
    target: str
    action: str
    decision: PolicyDecision


def decide(policies: Iterable[Policy], target: str, action: str) -> PolicyDecision:
    """The strictest match wins, and with no match a person decides."""
    decisions = [p.decision for p in policies if _matches(target, p.target) and _matches(action, p.action)]
    return max(decisions, key=_LOOSEST_FIRST.index, default="approve")


def _matches(name: str, pattern: str) -> bool:
    """Only `*` is special. `fnmatch` would take seconds to compile a workspace's patterns."""
    if "*" not in pattern:
        return name == pattern
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        if (found := name.find(part, start, end)) < 0:
            return False
        start = found + len(part)
    return True
