"""The rules of policy, with what each has spent of its limit."""

from decimal import Decimal
from typing import NamedTuple

from requal.contract.policies import Policy
from requal.rules.patterns import matches
from requal.rules.policies import counter_of
from requal.services.operations import judging
from requal.services.paging import Paging, slice_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import policies as store
from requal.store.tables.policies import PolicyRow

_STRICTEST_FIRST = ("forbid", "approve", "allow")


class LimitUse(NamedTuple):
    spent: Decimal
    """With `by`, the largest of its sums."""
    left: Decimal
    sums: int


class Rules(NamedTuple):
    items: list[tuple[Policy, LimitUse | None]]
    next_cursor: str | None
    total: int


async def search(work: Work, caller: Caller, target: str | None, paging: Paging) -> Rules:
    """The strictest first, since those win. With a target, the rules whose patterns fit it."""
    caller.require_reader()
    rules = [rule for rule in await judging.current_rules(work) if not target or matches(target, rule.target)]
    rules.sort(key=lambda rule: (_STRICTEST_FIRST.index(rule.decision), rule.target, rule.action))
    page = slice_of(rules, paging)
    items = [(Policy.model_validate(rule), await _use(work, rule)) for rule in page.items]
    return Rules(items, page.next_cursor, len(rules))


async def _use(work: Work, rule: PolicyRow) -> LimitUse | None:
    if (limit := rule.limit) is None:
        return None
    spent, sums = await store.sums(work.db, counter_of(rule.id, limit), work.after(-limit.per_seconds))
    return LimitUse(spent, max(Decimal(repr(limit.max)) - spent, Decimal()), sums)
