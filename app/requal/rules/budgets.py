"""Adding up usage, and when a budget is spent. Money is counted in whole millionths of a dollar."""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple, Self

from requal.contract import limits
from requal.contract._usage import dollars
from requal.contract.errors import refusal
from requal.contract.facts import Blocker, ClearedBy
from requal.contract.usage import Budget, Usage
from requal.rules.blockers import Code, blocked
from requal.rules.incidents import Symptom

MICROS_PER_USD: int = 10**limits.COST_PLACES
_BLOCKERS: dict[str, Code] = {
    "task": "budget_spent",
    "queue": "queue_budget_spent",
    "workspace": "workspace_budget_spent",
}


class Amounts(NamedTuple):
    micro_usd: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    @classmethod
    def of(cls, usage: Usage) -> Self:
        return cls(round(usage.cost_usd * MICROS_PER_USD), usage.input_tokens, usage.output_tokens)

    @property
    def usage(self) -> Usage:
        cost = self.micro_usd / MICROS_PER_USD
        return Usage(cost_usd=cost, input_tokens=self.input_tokens, output_tokens=self.output_tokens)


def total(amounts: list[Amounts]) -> Amounts:
    return Amounts(*map(sum, zip(*amounts, strict=True)))


def for_ledger(amounts: Budget | Usage | None) -> dict[str, int | str | None] | None:
    """The ledger holds no floats, so dollars go in as decimal text."""
    if amounts is None:
        return None
    cost = amounts.cost_usd
    return {**vars(amounts), "cost_usd": None if cost is None else f"{cost:.{limits.COST_PLACES}f}"}


def added(before: Usage, after: Usage) -> Amounts:
    return Amounts(*(new - old for old, new in zip(Amounts.of(before), Amounts.of(after), strict=True)))


def check_within(budget: Budget | None, parents: Budget | None, parent_id: str) -> None:
    """An amount that a child leaves out is bounded by its parent's all the same."""
    for field, own in budget or ():
        most = getattr(parents, field, None)
        if own is not None and most is not None and own > most:
            detail = f"budget.{field} is {own}, and that of {parent_id!r}, which covers it, is {most}."
            raise refusal("budget_above_parent", f"{detail} Lower it, or have that one raised first.")


@dataclass(frozen=True, slots=True)
class Spent:
    """A budget that has been reached."""

    kind: Literal["task", "queue", "workspace"]
    name: str
    amount: str
    flag: str
    day: date | None

    @property
    def detail(self) -> str:
        command = {
            "task": f"tasks budget {self.name}",
            "queue": f"queues set {self.name}",
            "workspace": "workspace set",
        }[self.kind]
        period = f" for {self.day}" if self.day else ""
        return (
            f"The budget of {self.kind} {self.name}{period}, {self.amount}, is spent. "
            f"Raise it: requal {command} {self.flag} N"
        )

    @property
    def blocker(self) -> Blocker:
        cleared_by: ClearedBy = "admin" if self.kind == "workspace" else "coordinator"
        return blocked(_BLOCKERS[self.kind], cleared_by, self.detail, self.name)

    def symptom(self, task_id: str | None = None, attempt_id: str | None = None) -> Symptom:
        about = f"{self.kind}/{self.name}"
        return Symptom("budget_spent", "critical", self.detail, self.detail, task_id, attempt_id, about=about)


def spent(
    kind: Literal["task", "queue", "workspace"],
    name: str,
    budget: Budget | None,
    used: Amounts,
    day: date | None = None,
) -> Spent | None:
    if budget is None:
        return None
    if budget.cost_usd is not None and used.micro_usd >= round(budget.cost_usd * MICROS_PER_USD):
        return Spent(kind, name, dollars(budget.cost_usd), "--budget-usd", day)
    if budget.tokens is not None and used.input_tokens + used.output_tokens >= budget.tokens:
        return Spent(kind, name, f"{budget.tokens:,} tokens", "--budget-tokens", day)
    return None
