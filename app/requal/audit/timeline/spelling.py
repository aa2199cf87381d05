"""Reads one time, as people and programs spell it."""

import re
import unicodedata
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

Dating = Literal["no date", "plain", "day first", "month first", "either first"]

_ANY_DAY = datetime.fromisoformat("2000-01-01")  # Of a leap year, so that "29 Feb" has a meaning.
_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
_BEIJING = timezone(timedelta(hours=8))
_NAMED_ZONES = {"Z": UTC, "UTC": UTC, "GMT": UTC, "BJT": _BEIJING, "北京时间": _BEIJING}

_DAY_NUMBER = re.compile(r"\d{5}[.,]\d+")
_UNIX_TIME = re.compile(r"(\d{10})(\d{3}|\d{6}|\d{9}|)(?:\.(\d+))?")
_TIME_OF_DAY = re.compile(r"(?<![\d+])(\d\d?)[:时点](\d\d?)(?:[:分](\d\d?)(?:[.,](\d+))?秒?|分)?")
_DOTTED_TIME = re.compile(r"(?<![\d.])(\d\d?)\.(\d\d)\.(\d\d)(?:[.,](\d+))?$")
_MERIDIEM = re.compile(r"(?i)(?P<pm>(?<![a-z])p\.?m\b\.?|下午|晚上)|(?<![a-z])a\.?m\b\.?|上午")
# Not left to dateutil, which reads "UTC+8" as POSIX does: eight hours behind.
_OFFSET = re.compile(r"(?i)(?:(?:UTC|GMT) ?|(?<!\w))([+-])(\d{1,2})(?::?(\d\d))?\b")
_ZONE_NAME = re.compile(r"(?i)(?<![a-z])(?:Z|UTC|(?!SAT|OCT|SEPT)[a-z]{2,3}T)(?![a-z])|北京时间")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.-])(\d\d?)[/.-] ?(\d\d?)(?:[/.-] ?\d{2,4})?(?![\d/-])")


class Reading(NamedTuple):
    moment: datetime
    dating: Dating = "plain"
    zone_name: str = ""
    """An abbreviation such as CST, which names no single offset."""


class _Context(NamedTuple):
    """What surrounds a time of day."""

    day: date
    dating: Dating
    afternoon: bool | None
    zone: tzinfo | None
    zone_name: str


def zone_named(name: str) -> tzinfo:
    if match := _OFFSET.fullmatch(name):
        return _offset(match)
    try:
        return _NAMED_ZONES.get(name.upper()) or ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(name) from None


def read_time(text: str, *, day_first: bool) -> Reading | None:
    try:
        moment = _machine_time(text)
        return Reading(moment) if moment else _human_time(unicodedata.normalize("NFKC", text), day_first)
    except (ValueError, OverflowError):
        return None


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


def _human_time(text: str, day_first: bool) -> Reading | None:
    match = _TIME_OF_DAY.search(text) or _DOTTED_TIME.search(text)
    if match is None:
        return None
    context = _context(text[: match.start()], text[match.end() :], day_first)
    hour, minute, second, fraction = match.groups("0")
    hours = int(hour) if context.afternoon is None else int(hour) % 12 + 12 * context.afternoon
    of_day = time(hours, int(minute), int(second), int(fraction[:6].ljust(6, "0")), context.zone)
    return Reading(datetime.combine(context.day, of_day), context.dating, context.zone_name)


@lru_cache(maxsize=1024)  # Slow to read, and the same for row after row.
def _context(before: str, after: str, day_first: bool) -> _Context:
    offset = _OFFSET.search(after)
    rest = f"{before.removesuffix('T')} {_OFFSET.sub('', after, count=1)}"
    meridiem, name = _MERIDIEM.search(rest), _ZONE_NAME.search(rest)
    zone_name = name[0].upper() if name else ""
    zone = _offset(offset) if offset else _NAMED_ZONES.get(zone_name)
    day, dating = _date(_ZONE_NAME.sub("", _MERIDIEM.sub("", rest)).strip(" ,:()[]'"), day_first)
    return _Context(day, dating, bool(meridiem["pm"]) if meridiem else None, zone, zone_name)


def _date(text: str, day_first: bool) -> tuple[date, Dating]:
    if not text:
        return _ANY_DAY.date(), "no date"
    numbers = _DAY_AND_MONTH.search(text)
    western = re.sub("[年月]", "-", re.sub("日|(?:星期|周).", " ", text))
    day = parser.parse(western, default=_ANY_DAY, dayfirst=bool(numbers) and day_first).date()
    if numbers is None or day.day == day.month:
        return day, "plain"
    if day.day <= 12:
        return day, "either first"
    return day, "day first" if int(numbers[1]) == day.day else "month first"


def _offset(match: re.Match[str]) -> tzinfo:
    span = timedelta(hours=int(match[2]), minutes=int(match[3] or 0))
    return timezone(-span if match[1] == "-" else span)
