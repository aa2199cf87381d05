"""Policy: whether an operation is forbidden, needs people, or may go ahead."""

import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple, Protocol

from requal.contract.documents import canonical, digest
from requal.contract.policies import AppliedRule, PolicyLimitRequest
from requal.contract.states import PolicyDecision
from requal.rules.patterns import matches

_LOOSEST_FIRST: tuple[PolicyDecision, ...] = ("allow", "approve", "forbid")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?")


class Rule(Protocol):
    id: str
    name: str | None
    target: str
    action: str
    when: str | None
    decision: PolicyDecision
    approvals: int
    approvers: list[str]
    limit: PolicyLimitRequest | None


class Spend(NamedTuple):
    """What one send would take from one limit."""

    counter: str
    bucket: str
    amount: Decimal
    limit: PolicyLimitRequest


@dataclass(slots=True)
class Match:
    """A rule whose patterns fit a request, and what its condition and its limit make of that request."""

    rule: Rule
    only_restricts: bool = False
    holds: bool = True
    note: str | None = None
    spend: Spend | None = None
    spent: Decimal = Decimal(0)
    exceeded: bool = False

    @property
    def decision(self) -> PolicyDecision:
        return "approve" if self.exceeded else self.rule.decision

    def weigh(self, spent: Decimal) -> None:
        assert self.spend is not None
        amount, most = self.spend.amount, Decimal(repr(self.spend.limit.max))
        self.spent, self.exceeded = spent, amount > most - spent
        verb = "would go past" if self.exceeded else "is within"
        self.note = f"This {verb} its limit: {_plain(amount)} on top of {_plain(spent)}, of {_plain(most)}."

    def applied(self) -> AppliedRule:
        rule = self.rule
        return AppliedRule(
            id=rule.id,
            name=rule.name,
            decision=self.decision,
            approvals=rule.approvals,
            approvers=rule.approvers,
            missing=rule.approvals if self.decision == "approve" else 0,
            note=self.note,
        )


class Ruling:
    """The strictest match wins, and with no match a person decides."""

    def __init__(self, found: Sequence[Match]) -> None:
        self.found = found
        holding = [match for match in found if match.holds]
        decisions = (m.decision for m in holding if m.decision != "allow" or not m.only_restricts)
        self.decision: PolicyDecision = max(decisions, key=_LOOSEST_FIRST.index, default="approve")
        self.rules = [m.applied() for m in holding if m.decision != "allow" or self.decision == "allow"]
        self.spends = [match.spend for match in holding if match.spend]
        self.exceeded = next((m for m in holding if m.exceeded and m.rule.decision == "approve"), None)

    @property
    def objection(self) -> str | None:
        """Why no approval can let it through."""
        if self.decision == "forbid":
            rule = next(rule for rule in self.rules if rule.decision == "forbid")
            named = f" (rule {rule.name})" if rule.name else ""
            return f"Policy forbids it{named}. {rule.note or ''}".rstrip()
        if match := self.exceeded:
            return f"Rule {match.rule.name or match.rule.id} refuses it for now. {match.note}"
        return None


def fits(rule: Rule, target: str, action: str) -> bool:
    return matches(target, rule.target) and matches(action, rule.action)


def restricts_alike(rule: Rule, target: str, action: str) -> bool:
    """Many HTTP servers take a path in any letter case, and with a slash at its end or without."""
    if rule.decision == "allow" and not rule.limit:
        return False
    path, pattern = action.lower().rstrip("/"), rule.action.lower()
    return matches(target, rule.target) and (matches(path, pattern) or matches(f"{path}/", pattern))


def counter_of(rule_id: str, limit: PolicyLimitRequest) -> str:
    """What was spent outlasts any change to a rule but one of what it measures."""
    return _short_digest([rule_id, limit.of, limit.by])


def amount_of(value: Any) -> Decimal:
    if type(value) not in (int, float) or not math.isfinite(value) or value < 0:
        raise ValueError("`of` is not a number of zero or more")
    return Decimal(repr(value))


def bucket_of(value: Any) -> str:
    """Spellings that a target may take for one value share a sum. Sharing wrongly errs on the safe side."""
    if not isinstance(value, str | int | float):
        raise ValueError("`by` is neither text, a number, true nor false")
    letters = unicodedata.normalize("NFKD", str(value)).casefold()
    text = "".join(letter for letter in letters if unicodedata.category(letter)[0] not in "CMZ")
    return _short_digest(str(Decimal(text).normalize() + 0) if _NUMBER.fullmatch(text) else text)


def _short_digest(value: Any) -> str:
    return digest(canonical(value))[-32:]


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}" if abs(number.adjusted()) < 28 else f"{number:.3e}"
