"""What the server and the client's side both do with usage."""

from requal.contract import limits
from requal.contract.errors import refusal
from requal.contract.usage import Budget, Usage, UsageReport


def restated(before: Usage, given: UsageReport) -> Usage:
    after = before.model_copy(update=given.model_dump(exclude_none=True))
    for field, was in before:
        if (now := getattr(after, field)) < was:
            raise refusal(
                "usage_fell",
                f"usage.{field} is {now}, and was {was}. Give the attempt's running total, not the last "
                "step's. The usage was not taken.",
            )
    return after


def dollars(usd: float) -> str:
    """In cents, and finer where that would hide something."""
    whole, _, fraction = f"{usd:,.{limits.COST_PLACES}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def usage_text(usage: Usage | None) -> str | None:
    """None where nothing is used."""
    if usage is None or not (usage.cost_usd or usage.input_tokens or usage.output_tokens):
        return None
    tokens = f" ({usage.input_tokens:,} tokens in, {usage.output_tokens:,} out)"
    return dollars(usage.cost_usd) + (tokens if usage.input_tokens or usage.output_tokens else "")


def budget_text(budget: Budget | None) -> str | None:
    amounts = []
    if budget and budget.cost_usd is not None:
        amounts.append(dollars(budget.cost_usd))
    if budget and budget.tokens is not None:
        amounts.append(f"{budget.tokens:,} tokens")
    return " or ".join(amounts) or None
