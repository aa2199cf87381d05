from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from requal.rules.schedules import slot_after

NEW_YORK, LORD_HOWE = "America/New_York", "Australia/Lord_Howe"
# Lord Howe moves its clocks by half an hour.
CHANGES = [
    (NEW_YORK, "2026-03-08"),
    (NEW_YORK, "2026-11-01"),
    (LORD_HOWE, "2026-10-04"),
    (LORD_HOWE, "2026-04-05"),
]


def timing(cron, zone):
    return SimpleNamespace(cron=cron, timezone=zone, every_seconds=None)


def midnight(zone, day, days_later=0):
    return (datetime.fromisoformat(day).replace(tzinfo=ZoneInfo(zone)) + timedelta(days_later)).astimezone(
        UTC
    )


def slots(cron, zone, day, days_around=0):
    found, slot = [], midnight(zone, day, -days_around) - timedelta(seconds=1)
    while (slot := slot_after(timing(cron, zone), slot)) < midnight(zone, day, days_around + 1):
        found.append(slot)
    return found


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize(
    ("cron", "a_day"), [("30 2 * * *", 1), ("30 1 * * *", 1), ("0 7,9 * * *", 2), ("*/30 7 * * *", 2)]
)
def test_a_fixed_time_fires_once_a_day(zone, day, cron, a_day):
    days = Counter(slot.astimezone(ZoneInfo(zone)).date() for slot in slots(cron, zone, day, days_around=1))
    assert list(days.values()) == [a_day] * 3


@pytest.mark.parametrize(
    ("cron", "zone", "day", "fires"),
    [
        ("30 2 * * *", NEW_YORK, "2026-03-08", ["03:00-0400"]),
        ("15 2 * * *", LORD_HOWE, "2026-10-04", ["02:30+1100"]),
        ("30 1 * * *", NEW_YORK, "2026-11-01", ["01:30-0400"]),
        ("30 1 * * *", LORD_HOWE, "2026-04-05", ["01:30+1100"]),
        ("0 7,9 * * *", LORD_HOWE, "2026-04-05", ["07:00+1030", "09:00+1030"]),
    ],
)
def test_a_skipped_time_fires_at_the_jump_and_a_repeated_one_the_first_time(cron, zone, day, fires):
    assert [f"{slot.astimezone(ZoneInfo(zone)):%H:%M%z}" for slot in slots(cron, zone, day)] == fires


@pytest.mark.parametrize(("zone", "day"), CHANGES)
def test_every_quarter_of_an_hour_keeps_to_real_time(zone, day):
    gaps = {later - earlier for earlier, later in pairwise(slots("*/15 * * * *", zone, day))}
    assert gaps == {timedelta(minutes=15)}


@pytest.mark.parametrize(("zone", "day"), CHANGES)
@pytest.mark.parametrize("cron", ["30 1 * * *", "30 2 * * *", "0 * * * *", "*/20 7,9 * * *", "45 1-2 * * *"])
def test_the_slots_are_the_same_from_whatever_moment_they_are_sought(zone, day, cron):
    expected = slots(cron, zone, day, days_around=1)
    for minutes in range(0, 5 * 60, 5):
        moment = midnight(zone, day) + timedelta(minutes=minutes)
        assert slot_after(timing(cron, zone), moment) == min(slot for slot in expected if slot > moment)
