"""The options that `requal events` and `requal decisions` share."""

import re
from datetime import UTC, datetime, timedelta

import click

from requal.cli.options import F, seconds

_MONTH, _DAY = re.compile(r"[0-9]{4}-[0-9]{2}"), re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def ledger_filters(command: F) -> F:
    for option in (
        click.option("--kind", multiple=True, metavar="KIND", help="Such as operation.approved. Repeatable."),
        click.option("--target", metavar="NAME", help="Only about this target."),
        click.option("--actor", metavar="NAME", help="Only by this person."),
        click.option(
            "--until", type=_end, metavar="WHEN", help="To this time, or through this day or month."
        ),
        click.option(
            "--since", type=_start, metavar="WHEN", help="From 30d ago, 2027-03 or 2027-03-01T09:00."
        ),
    ):
        option(command)
    return command


def _start(text: str) -> datetime:
    return _span(text)[0]


def _end(text: str) -> datetime:
    return _span(text)[1]


def _span(text: str) -> tuple[datetime, datetime]:
    """Where a month, a day or a moment starts and ends. It is local, unless it has an offset."""
    try:
        if re.fullmatch(r"[0-9]{1,6}[smhd]", text):
            start = end = datetime.now(UTC) - timedelta(seconds=seconds(text))
        elif _MONTH.fullmatch(text):
            start = datetime.fromisoformat(f"{text}-01")
            end = (start + timedelta(days=31)).replace(day=1)
        elif _DAY.match(text):
            start = datetime.fromisoformat(text)
            end = start + timedelta(days=1) if _DAY.fullmatch(text) else start
        else:
            raise ValueError
        return start.astimezone(), end.astimezone()
    except (ValueError, OverflowError):
        raise ValueError("it takes an age such as 30d, or 2027-03, 2027-03-01 or 2027-03-01T09:00.") from None
