"""Turns times, as people spell them, into seconds that can be subtracted."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from requal.audit.report import UnreadableInput

TIME_CHARACTERS = 100
HALF_A_DAY = 12 * 3600
_ANY_DAY = date(2000, 1, 1)  # Of a leap year, so that "29 Feb" has a meaning.
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_OFFSET = re.compile(r"(?:UTC|GMT)? ?([+-])(\d{1,2})(?::?(\d\d))?\b", re.IGNORECASE)
_NAMED_ZONES = dict.fromkeys(("Z", "UTC", "GMT"), UTC) | dict.fromkeys(
    ("BJT", "北京时间"), timezone(timedelta(hours=8))
)
_ZONE_NAME = re.compile(
    r"(?<![A-Za-z])(?:Z|UTC|(?!SAT|OCT|SEPT)[A-Z]{2,3}T)(?![A-Za-z])|北京时间", re.IGNORECASE
)
_TIME_OF_DAY = re.compile(r"(?<![\d+])(\d\d?)[:时点](\d\d?)(?:[:分](\d\d?)(?:[.,](\d+))?秒?|分)?")
_DAY_NUMBER = re.compile(r"\d{5}[.,]\d+")
_UNIX_TIME = re.compile(r"(\d{10})(\d{3}|\d{6}|\d{9}|)(?:\.(\d+))?")
_DOTTED_TIME = re.compile(r"(?<![\d.])(\d\d?)\.(\d\d)\.(\d\d)$")
_MERIDIEM = re.compile(r"(?P<pm>(?<![a-z])p\.?m\b\.?|下午|晚上)|(?<![a-z])a\.?m\b\.?|上午", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d\d?)[/.-] ?(\d\d?)(?:[/.-] ?\d{2,4})?(?![\d/-])")


def zone_named(name: str) -> tzinfo:
    if match := _OFFSET.fullmatch(name):
        return _offset(match)
    try:
        return _NAMED_ZONES.get(name.upper()) or ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(name) from None


def _offset(match: re.Match[str]) -> tzinfo:
    span = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-span if match[1] == "-" else span)


class Clock:
    """Reads one file's times, and remembers enough to say afterwards whether they can be compared."""

    def __init__(self, zone: tzinfo | None, day_first: bool | None) -> None:
        self._zone, self._day_first = zone, day_first
        self._zones: dict[str, str] = {}  # Here and below, an example of each sort that was met.
        self._dated: dict[bool, str] = {}
        self._orders: dict[bool | None, str] = {}
        self._days: set[date] = set()
        self._earliest, self._latest = float("inf"), float("-inf")
        self._has_seconds = False
        self._context = lru_cache(1024)(self._read_context)

    def seconds(self, text: str) -> float | None:
        try:
            moment = self._parse(text) if len(text) <= TIME_CHARACTERS else None
        except (ValueError, OverflowError):
            return None
        if moment is None:
            return None
        self._has_seconds = self._has_seconds or bool(moment.second)
        seconds = (moment if moment.tzinfo else moment.replace(tzinfo=self._zone or UTC)).timestamp()
        if False in self._dated:
            self._earliest, self._latest = min(self._earliest, seconds), max(self._latest, seconds)
        return seconds

    @property
    def misread_days_as_months(self) -> bool:
        """True if a later date, such as 13/08, showed that 12/08 was wrongly taken as December."""
        return self._orders.keys() == {None, True}

    def check(self, header: str) -> list[str]:
        """Raises if the times are ambiguous. Returns what was assumed."""
        self._check_zones(header)
        self._check_dates()
        notes = ["The times have no date, so they were taken as one day's."] if False in self._dated else []
        if self._dated and not self._has_seconds:
            notes.append("No time has seconds, so the gaps are good only to the minute.")
        return notes

    def _check_zones(self, header: str) -> None:
        if len(self._zones) > 1:
            first, second, *_ = self._zones.values()
            raise UnreadableInput(
                f"Ambiguous time zone in column {header!r}: {first!r} and {second!r} cannot be compared. "
                "Give every time an offset, or say with --timezone which zone the rest are in."
            )

    def _check_dates(self) -> None:
        if len(self._dated) > 1:
            raise UnreadableInput(
                f"Ambiguous day: {self._dated[False]!r} has no date, but {self._dated[True]!r} has. "
                "Give every time its date."
            )
        if self._latest - self._earliest > HALF_A_DAY:
            raise UnreadableInput(
                "Ambiguous day: the times have no date and lie over 12 hours apart, "
                "so they may cross midnight. Add the dates."
            )
        if {True, False} <= self._orders.keys():
            raise UnreadableInput(
                f"Ambiguous dates: {self._orders[True]!r} puts the day first, "
                f"and {self._orders[False]!r} the month. Spell them one way."
            )
        if self._orders.keys() == {None} and len(self._days) > 1:
            raise UnreadableInput(
                f"Ambiguous date: {self._orders[None]!r} may put the day or the month first. "
                "Pass --day-first or --month-first."
            )

    def _parse(self, text: str) -> datetime | None:
        moment = _machine_time(text)
        if moment is None:
            return self._parse_spelling(text)
        self._dated.setdefault(True, text)
        self._zones.setdefault("known" if moment.tzinfo or self._zone else "", text)
        if len(self._days) < 2:
            self._days.add(moment.date())
        return moment

    def _parse_spelling(self, text: str) -> datetime | None:
        """Only the time of day changes from row to row, so the slow reading of the rest is cached."""
        plain = unicodedata.normalize("NFKC", text)
        match = _TIME_OF_DAY.search(plain) or _DOTTED_TIME.search(plain)
        if match is None:
            return None
        day, afternoon, zone, zone_name = self._context(plain[: match.start()], plain[match.end() :])
        hour, minute, second, *fraction = match.groups("0")
        hours = int(hour) if afternoon is None else int(hour) % 12 + 12 * afternoon
        micros = int(fraction[0][:6].ljust(6, "0")) if fraction else 0
        on = day or _ANY_DAY
        moment = datetime(on.year, on.month, on.day, hours, int(minute), int(second), micros, zone)
        self._dated.setdefault(day is not None, text)
        self._zones.setdefault("known" if zone or self._zone else zone_name, text)
        return moment

    def _read_context(self, before: str, after: str) -> tuple[date | None, bool | None, tzinfo | None, str]:
        """The date, whether it is afternoon, the zone, and the zone's name, from around a time of day."""
        offset = _OFFSET.search(after)
        rest = f"{before.removesuffix('T')} {_OFFSET.sub('', after, count=1)}"
        meridiem, name = _MERIDIEM.search(rest), _ZONE_NAME.search(rest)
        zone_name = name[0].upper() if name else ""
        zone = _offset(offset) if offset else _NAMED_ZONES.get(zone_name)
        rest = _ZONE_NAME.sub("", _MERIDIEM.sub("", rest)).strip(" ,:()[]'")
        return self._date(rest) if rest else None, bool(meridiem["pm"]) if meridiem else None, zone, zone_name

    def _date(self, text: str) -> date:
        numbers = _DAY_AND_MONTH.search(text)
        spelling = re.sub("[年月]", "-", re.sub(r"日|(?:星期|周).", " ", text)).strip()
        day_first = bool(numbers and self._day_first)
        day = parser.parse(spelling, default=datetime(2000, 1, 1, tzinfo=UTC), dayfirst=day_first).date()
        if numbers and self._day_first is None and int(numbers[1]) != int(numbers[2]):
            self._orders.setdefault(
                True if int(numbers[1]) > 12 else False if int(numbers[2]) > 12 else None, text
            )
        if len(self._days) < 2:
            self._days.add(day)
        return day


def _machine_time(text: str) -> datetime | None:
    """ISO 8601, Unix time in any unit, or a spreadsheet's day number."""
    if len(text) >= 15 and (text[4] == "-" or text[8] == "T"):
        try:
            return datetime.fromisoformat(text)
        except ValueError:
            return None
    if _DAY_NUMBER.fullmatch(text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400, 3))
    if match := _UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(float(f"{match[1]}.{match[2]}{match[3] or 0}"), UTC)
    return None
