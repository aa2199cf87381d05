"""Policy: whether an operation is forbidden, needs a person, or may go ahead."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Protocol

from requal.contract.states import PolicyDecision

_LOOSEST_FIRST: tuple[PolicyDecision, ...] = ("allow", "approve", "forbid")
# Only `*` is special, so that a name with a bracket or a question mark matches itself.
_LITERALS = str.maketrans({"[": "[[]", "?": "[?]"})


class Policy(Protocol):
    target: str
    action: str
    decision: PolicyDecision


def decide(policies: Iterable[Policy], target: str, action: str) -> PolicyDecision:
    """The strictest match wins, and with no match a person decides."""
    decisions = [p.decision for p in policies if _matches(target, p.target) and _matches(action, p.action)]
    return max(decisions, key=_LOOSEST_FIRST.index, default="approve")


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern.translate(_LITERALS))
