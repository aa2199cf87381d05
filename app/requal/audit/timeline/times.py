"""Turns one file's times into seconds, and says afterwards whether those can be compared."""

from datetime import UTC, date, tzinfo
from math import inf

from requal.audit.report import UnreadableInput
from requal.audit.timeline.time_formats import Dating, read_time

TIME_CHARACTERS = 100
HALF_A_DAY_SECONDS = 12 * 3600
HALF_A_YEAR_SECONDS = 183 * 86400


class TimeReader:
    def __init__(self, zone: tzinfo | None, day_first: bool | None) -> None:
        self._zone, self._day_first = zone, day_first
        self._example_by_zone: dict[str, str] = {}
        self._example_by_dating: dict[Dating, str] = {}
        self._example_of_short_year = ""
        self._two_days: set[date] = set()
        self._earliest, self._latest = inf, -inf
        self._has_seconds = False

    def seconds(self, text: str) -> float | None:
        reading = read_time(text, day_first=bool(self._day_first)) if len(text) <= TIME_CHARACTERS else None
        if reading is None:
            return None
        moment, dating, zone_name, has_full_year = reading
        if not has_full_year:
            self._example_of_short_year = self._example_of_short_year or text
        self._example_by_zone.setdefault("known" if moment.tzinfo or self._zone else zone_name, text)
        self._example_by_dating.setdefault(dating, text)
        self._has_seconds = self._has_seconds or bool(moment.second)
        if len(self._two_days) < 2:
            self._two_days.add(moment.date())
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=self._zone or UTC)).timestamp()
        self._earliest, self._latest = min(self._earliest, seconds), max(self._latest, seconds)
        return seconds

    @property
    def misread_days_as_months(self) -> bool:
        """True if another date, such as 13/08, showed that 12/08 was wrongly taken as December."""
        return self._day_first is None and self._orders() == {"either first", "day first"}

    def assumptions(self) -> list[str]:
        notes = []
        if "no date" in self._example_by_dating:
            notes.append("The times have no date, so they were taken as one day's.")
        if self._example_by_dating and not self._has_seconds:
            notes.append("No time has seconds, so the gaps are good only to the minute.")
        return notes

    def refuse_ambiguity(self) -> None:
        for check in (self._zone_ambiguity, self._day_ambiguity, self._year_ambiguity, self._order_ambiguity):
            if ambiguity := check():
                raise UnreadableInput(ambiguity)

    def _orders(self) -> set[str]:
        return {dating for dating in self._example_by_dating if dating.endswith("first")}

    def _zone_ambiguity(self) -> str | None:
        if len(self._example_by_zone) < 2:
            return None
        first, second, *_ = self._example_by_zone.values()
        return (
            f"Ambiguous time zone: {first!r} and {second!r} cannot be compared. "
            "Give every time an offset, or say with --timezone which zone the rest are in."
        )

    def _day_ambiguity(self) -> str | None:
        undated = self._example_by_dating.get("no date")
        if undated and len(self._example_by_dating) > 1:
            return f"Ambiguous day: {undated!r} has no date, but other times have. Give every time its date."
        if undated and self._latest - self._earliest > HALF_A_DAY_SECONDS:
            return "Ambiguous day: undated times lie over 12 hours apart and may cross midnight. Add dates."
        return None

    def _year_ambiguity(self) -> str | None:
        """26/08/25 and 26/08/26 may be a day apart, and so may 31 Dec and 1 Jan."""
        if (doubtful := self._example_of_short_year) and self._latest - self._earliest > HALF_A_YEAR_SECONDS:
            return (
                f"Ambiguous year: {doubtful!r} has none in four digits, "
                "and the times lie over half a year apart. Write the years in full."
            )
        return None

    def _order_ambiguity(self) -> str | None:
        example = self._example_by_dating
        if {"day first", "month first"} <= self._orders():
            return (
                f"Ambiguous dates: {example['day first']!r} puts the day first, "
                f"and {example['month first']!r} the month. Spell them one way."
            )
        if self._day_first is not None and (
            against := example.get("month first" if self._day_first else "day first")
        ):
            return f"{against!r} cannot be read with --{'day' if self._day_first else 'month'}-first."
        # Within a single day the order changes no gap.
        if self._day_first is None and self._orders() == {"either first"} and len(self._two_days) > 1:
            return (
                f"Ambiguous date: {example['either first']!r} may put the day or the month first. "
                "Pass --day-first or --month-first."
            )
        return None
