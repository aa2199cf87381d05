"""The options that set budgets and other limits. Each changes one figure, and `unlimited` removes it."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from requal.cli.options import F, seconds

UNLIMITED = "unlimited"


def count(text: str) -> int | str:
    if text != UNLIMITED and not re.fullmatch(r"[0-9]{1,19}", text):
        raise ValueError("it takes a whole number, or unlimited.")
    return text if text == UNLIMITED else int(text)


def dollars(text: str) -> float | str:
    if text != UNLIMITED and not re.fullmatch(r"[0-9]{0,12}\.?[0-9]{1,12}", text.removeprefix("$")):
        raise ValueError("it takes dollars such as 20 or 0.50, or unlimited.")
    return text if text == UNLIMITED else float(text.removeprefix("$"))


def rate(text: str) -> dict[str, int] | str:
    if text == UNLIMITED:
        return text
    if not (found := re.fullmatch(r"([0-9]{1,12})/([0-9]*)([smhd])", text)):
        raise ValueError("it takes a rate such as 60/m or 100/15m, or unlimited.")
    return {"max": int(found[1]), "per_seconds": seconds(f"{found[2] or 1}{found[3]}")}


def concurrency(text: str) -> dict[str, str | int]:
    """`KEY`, or `KEY=LIMIT`."""
    found = re.fullmatch(r"(.+)=([0-9]{1,12})", text)
    return {"key": found[1], "limit": int(found[2])} if found else {"key": text}


def start(text: str) -> datetime:
    """A duration from now, or a time: local, unless it has an offset."""
    try:
        if re.fullmatch(r"[0-9]{1,6}[smhd]?", text):
            return datetime.now(UTC) + timedelta(seconds=seconds(text))
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise ValueError("it takes a delay such as 2h, or a time such as 2027-03-01T09:00.") from None


def budget_options(command: F) -> F:
    click.option("--budget-tokens", type=count, metavar="N|unlimited", help="Input and output.")(command)
    return click.option("--budget-usd", type=dollars, metavar="USD|unlimited")(command)


def changed(current: Mapping[str, Any], **options: Any) -> dict[str, Any]:
    """The figures that remain, once the options that were given are applied."""
    merged = {name: current.get(name) if given is None else given for name, given in options.items()}
    return {name: figure for name, figure in merged.items() if figure not in (None, UNLIMITED)}


def budget(current: object, budget_usd: Any, budget_tokens: Any) -> dict[str, Any]:
    return changed(vars(current) if current else {}, cost_usd=budget_usd, tokens=budget_tokens)


def require_one(*options: Any) -> None:
    if all(option is None for option in options):
        raise click.UsageError("Give at least one option to change.")
