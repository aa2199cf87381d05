"""What work has used, as its workers state it, and the budgets that bound it."""

from datetime import date
from typing import Annotated

from pydantic import AfterValidator, Field

from requal.contract import limits
from requal.contract.base import Answer, Request, example

_Dollars = Annotated[
    float, Field(ge=0, le=limits.COST_USD), AfterValidator(lambda usd: round(usd, limits.COST_PLACES))
]
_Tokens = Annotated[int, Field(ge=0, le=limits.MODEL_TOKENS)]


class UsageReport(Request):
    """The attempt's running totals, which never fall. One that is left out stays as it was."""

    cost_usd: _Dollars | None = None
    """Rounded to the millionth of a dollar, and from there on added exactly."""
    input_tokens: _Tokens | None = None
    output_tokens: _Tokens | None = None


class Usage(Answer):
    cost_usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0


class BudgetRequest(Request):
    """It is spent once either amount is reached. One that is left out has no limit."""

    model_config = example(cost_usd=20)

    cost_usd: _Dollars | None = None
    tokens: _Tokens | None = None
    """Input and output together."""


class Budget(Answer):
    cost_usd: float | None = None
    tokens: int | None = None


class DayUsage(Usage):
    day: date


class QueueUsage(Usage):
    queue: str


class UsageSummary(Answer):
    """Usage counts on the day, in UTC, on which it was stated."""

    since: date
    total: Usage
    days: list[DayUsage]
    """The latest first."""
    queues: list[QueueUsage]
    """The costliest first."""
