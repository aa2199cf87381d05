"""When a schedule's slots fall, and which run belongs to which slot. docs/schedules.md has the rules."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache
from itertools import islice
from typing import Protocol
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from requal.contract.errors import Refused, refusal
from requal.contract.states import ScheduleKind

# An outside cron's clock may be this far ahead of the database's.
_EARLY_SECONDS = 15
# More than the minutes that any change of the clocks skips or repeats.
_WALL_MATCHES = 200
NEVER = datetime(9999, 1, 1, tzinfo=UTC)
_REBOOT = "@reboot"
# Sunday is both 0 and 7, and at the end of a range that starts on another day it means 7.
_UP_TO_SUNDAY = re.compile(r"\b([1-7]|mon|tue|wed|thu|fri|sat)-(?:0|sun)\b(?=\S*$)")
_WORDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Timing(Protocol):
    cron: str | None
    every_seconds: int | None
    timezone: str
    grace_seconds: int


def known_zone(name: str) -> str:
    """As IANA spells it."""
    if zone := _zones().get(name.strip().lower()):
        return zone
    raise refusal("invalid_request", f"timezone: {name!r} is no IANA zone, such as UTC or Europe/Berlin.")


def check_cron(cron: str, kind: ScheduleKind, now: datetime) -> None:
    if (fields := _fields(cron)) == _REBOOT:
        if kind != "expect":
            raise _bad_cron(cron, "has no slots, so only a schedule that expects its runs can take it")
        return
    if len(fields.split()) != 5:
        raise _bad_cron(cron, f"needs five fields (minute hour day month weekday), or {', '.join(_WORDS)}")
    try:
        next(CronSim(fields, now))
    except (CronSimError, ValueError) as error:
        raise _bad_cron(cron, f"cannot be read: {str(error).lower()}") from None
    except StopIteration:
        raise _bad_cron(cron, "never falls due") from None


def slot_after(timing: Timing, moment: datetime) -> datetime:
    if every := timing.every_seconds:
        return datetime.fromtimestamp((moment.timestamp() // every + 1) * every, UTC)
    fields, local = _fields(timing.cron or ""), moment.astimezone(ZoneInfo(timing.timezone))
    if fields == _REBOOT:
        return NEVER
    # The library seeks an hour in steps of a real hour, and so oversteps where clocks move by half of one.
    return min(
        _first_after(moment, CronSim(fields, local)), _first_after(moment, _on_the_wall(fields, local))
    )


def opens(timing: Timing, slot: datetime) -> datetime:
    """From when a run from outside counts as this slot's."""
    every = timing.every_seconds
    return slot - timedelta(seconds=min(_EARLY_SECONDS, every / 4) if every else _EARLY_SECONDS)


def closes(timing: Timing, slot: datetime) -> datetime:
    """Until when it does: to the end of the grace, unless the next slot opens first."""
    return min(slot + timedelta(seconds=timing.grace_seconds), opens(timing, slot_after(timing, slot)))


def earliest_open(timing: Timing, now: datetime) -> datetime:
    """The slot that a run starting now belongs to, or else the next to come."""
    slot = slot_after(timing, now - timedelta(seconds=timing.grace_seconds))
    while closes(timing, slot) <= now:
        slot = slot_after(timing, slot)
    return slot


def _first_after(moment: datetime, slots: Iterator[datetime]) -> datetime:
    # In a repeated hour a search starts from the wall clock, and may offer a slot that is already past.
    found = (slot.astimezone(UTC) for slot in slots)
    return next((slot for slot in found if slot > moment), NEVER)


def _on_the_wall(fields: str, local: datetime) -> Iterator[datetime]:
    """The matching times that the zone's clocks do show, each at its first showing."""
    for wall in islice(CronSim(fields, local.replace(tzinfo=None)), _WALL_MATCHES):
        slot = wall.replace(tzinfo=local.tzinfo, fold=0)
        if slot.astimezone(UTC).astimezone(local.tzinfo) == slot:
            yield slot


@cache
def _zones() -> dict[str, str]:
    # "localtime" would mean something else on each replica.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _fields(cron: str) -> str:
    cron = cron.strip().lower()
    return _WORDS.get(cron) or _UP_TO_SUNDAY.sub(r"\1-7", cron)


def _bad_cron(cron: str, fault: str) -> Refused:
    return refusal("invalid_request", f"cron: {cron!r} {fault}.")
