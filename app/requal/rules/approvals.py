"""Who may decide an operation, and whether enough of them have approved it."""

from collections.abc import Collection, Sequence
from datetime import datetime

from requal.contract.operations import GivenApproval
from requal.contract.policies import AppliedRule

_RULES_NAMED = 3


class ApprovalRecord(GivenApproval):
    groups: list[str] = []
    """Its giver's at the time, since a rule may change while the approval holds."""
    destination: str | None = None
    """A digest of the target's connection at the time. The approval holds for no other."""


def holding(
    given: Sequence[ApprovalRecord], proposers: Collection[str], destination: str | None, now: datetime
) -> list[ApprovalRecord]:
    # An approver who later claims the task would otherwise be sending on their own word.
    return [
        one
        for one in given
        if one.expires_at > now and one.by not in proposers and one.destination == destination
    ]


def tally(rules: Sequence[AppliedRule], given: Sequence[ApprovalRecord]) -> list[AppliedRule]:
    """One person's approval counts for every rule that admits them."""

    def missing(rule: AppliedRule) -> int:
        return max(0, rule.approvals - sum(_admits(rule, [one.by, *one.groups]) for one in given))

    return [r.model_copy(update={"missing": missing(r)}) if r.decision == "approve" else r for r in rules]


def suffice(rules: Sequence[AppliedRule], given: Sequence[ApprovalRecord]) -> bool:
    return bool(given) and not any(rule.missing for rule in tally(rules, given))


# `names` are a person's own and those of their groups. The inbox's queries select by the same tests.
def may_approve(rules: Sequence[AppliedRule], names: Collection[str]) -> bool:
    return _any_admits([rule for rule in rules if rule.missing], names)


def may_deny(rules: Sequence[AppliedRule], names: Collection[str]) -> bool:
    return _any_admits([rule for rule in rules if rule.decision == "approve"], names)


def may_resolve(rules: Sequence[AppliedRule], names: Collection[str]) -> bool:
    return _any_admits([rule for rule in rules if rule.approvers], names)


def first_expiry(given: Sequence[ApprovalRecord]) -> datetime | None:
    return min((one.expires_at for one in given), default=None)


def outstanding(rules: Sequence[AppliedRule]) -> set[tuple[int, frozenset[str]]]:
    """How many of whom are still needed, beyond the one approver who always is."""
    return {(rule.missing, frozenset(rule.approvers)) for rule in rules if rule.missing} - {(1, frozenset())}


def named(rules: Sequence[AppliedRule]) -> str:
    return " or ".join(dict.fromkeys(name for rule in rules for name in rule.approvers))


def needs(rules: Sequence[AppliedRule]) -> str:
    """As in "It needs 1 more approval from ana or finance (rule large-refunds)"."""
    lacking = sorted(filter(lambda rule: rule.missing, rules), key=lambda rule: -rule.missing)
    parts = list(dict.fromkeys(map(_need, lacking)))
    more = [f"those of {len(parts) - _RULES_NAMED} more rules"] if len(parts) > _RULES_NAMED else []
    return ", and ".join(parts[:_RULES_NAMED] + more) or "1 approval from any approver"


def _need(rule: AppliedRule) -> str:
    count = f"{rule.missing} more" if rule.missing < rule.approvals else str(rule.missing)
    words = f"{count} approval{'s' * (rule.missing > 1)} from {named([rule]) or 'any approver'}"
    return f"{words} (rule {rule.name})" if rule.name else words


def _any_admits(rules: Sequence[AppliedRule], names: Collection[str]) -> bool:
    return not rules or any(_admits(rule, names) for rule in rules)


def _admits(rule: AppliedRule, names: Collection[str]) -> bool:
    return not rule.approvers or any(name in rule.approvers for name in names)
