"""Reads one time, as people and programs spell it: all of it, or not at all."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache, partial
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from dateutil import parser

from requal.audit.files import iso_time

Dating = Literal["no date", "plain", "day first", "month first", "either first"]

_SPREADSHEET_EPOCH = datetime.fromisoformat("1899-12-30")
# dateutil fills in what a time lacks, so what differs between two defaults was not given.
_DEFAULTS = (datetime.fromisoformat("1904-01-01"), datetime.fromisoformat("1908-03-15"))  # of leap years
_WORDS = parser.parserinfo()
_BEIJING = timezone(timedelta(hours=8))
_NAMED_ZONES = {"Z": UTC, "UTC": UTC, "GMT": UTC, "BJT": _BEIJING, "北京时间": _BEIJING}

_OFFSET = re.compile(r"(?i)(?:UTC|GMT)? ?([+-])(\d\d?)(?::?([0-5]\d))?")
_SECONDS = re.compile(r"(.*?(?<![\d:])\d\d?:\d\d):([0-5]\d)(?:[.,:](\d+))?(?![\d:])(.*)$")
_DAY_AND_MONTH = re.compile(r"(?<![\d/.:+-])(\d\d?)[/.-] ?\d\d?(?:[/.-] ?\d{2,4})?(?![\d/:-])")
# What dateutil would refuse or misread, and how it understands the same.
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?:UTC|GMT) ?(?=[+-]\d)", ""),  # it takes UTC+8 as POSIX does: eight hours behind
        (r"(?<=[ \d])([+-][01]\d{3}) \(?[A-Z]{2,3}T\)?$", r"\1"),
        (r"([AP])\.M\.?", r"\1M"),
        (r"(?<![\d.])(\d\d?)\.(\d\d)\.(\d\d(?:[.,]\d+)?)$", r"\1:\2:\3"),
        (r"(?<=/\d{4}):|日|(?:星期|周).|[_()\[\]]", " "),
        (r"[年月]", "/"),
        (r"[时点](?=\d)|分(?=\d)", ":"),
        (r"[分秒]", ""),
        (r"(?:下午|晚上) ?([\d:.]+)", r" \1 PM"),
        (r"上午 ?([\d:.]+)", r" \1 AM"),
        (r"(?<![\d:])((?:1[3-9]|2\d):[\d:.]+) ?PM", r"\1"),
        (r"北京时间(.*)", r"\1 BJT"),
    )
]


class Reading(NamedTuple):
    moment: datetime
    dating: Dating = "plain"
    zone_name: str = ""
    """An abbreviation such as CST, which names no single offset."""
    has_full_year: bool = True


def zone_named(name: str) -> tzinfo:
    if match := _OFFSET.fullmatch(name):
        return _fixed_zone((int(match[2]) * 3600 + int(match[3] or 0) * 60) * int(f"{match[1]}1"))
    try:
        return _NAMED_ZONES.get(name.upper()) or ZoneInfo(name)
    except (ZoneInfoNotFoundError, OSError):
        raise ValueError(name) from None


def _fixed_zone(seconds: int) -> tzinfo:
    if seconds % 900 or not -12 * 3600 <= seconds <= 14 * 3600:
        raise ValueError("no place has this offset")
    return timezone(timedelta(seconds=seconds))


def read_time(text: str, *, day_first: bool) -> Reading | None:
    try:
        if moment := _machine_time(text):
            return Reading(moment)
        # dateutil is slow, and all but the seconds is the same for row after row.
        before, whole, fraction, after = (
            found.groups("0") if (found := _SECONDS.match(text)) else (text, 0, 0, "")
        )
        reading = _human_time(before + after, day_first)
        seconds = timedelta(seconds=float(f"{whole}.{fraction}"))
        return reading and reading._replace(moment=reading.moment + seconds)
    except (ValueError, ArithmeticError):
        return None


def _machine_time(text: str) -> datetime | None:
    """ISO 8601, Unix time in any unit, or a spreadsheet's day number."""
    if len(text) >= 15:
        with suppress(ValueError):
            return iso_time(text)
    if re.fullmatch(r"\d{5}[.,]\d+", text):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400, 3))
    if match := re.fullmatch(r"(\d{10})(\d{3}|\d{6}|\d{9}|)(?:\.(\d+))?", text):
        return datetime.fromtimestamp(float(f"{match[1]}.{match[2]}{match[3] or 0}"), UTC)
    return None


@lru_cache(maxsize=1024)
def _human_time(spelled: str, day_first: bool) -> Reading | None:
    text = unicodedata.normalize("NFKC", spelled).upper()
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    if not _has_one_time_of_day(text):
        return None
    zone_name = ""

    def zone(name: str | None, offset: int | None) -> tzinfo | None:
        nonlocal zone_name
        zone_name = name or ""
        if (
            name
            and name not in _NAMED_ZONES
            and not re.match(r"[A-Z]{2,3}T\b(?![+-])", text[text.rfind(name) :])
        ):
            raise ValueError(name)
        return _NAMED_ZONES.get(zone_name) if offset is None else _fixed_zone(offset)

    numbers = None if "月" in spelled else _DAY_AND_MONTH.search(text)
    parse = partial(parser.parse, text, dayfirst=bool(numbers) and day_first, tzinfos=zone)
    moment = parse(default=_DEFAULTS[0])
    weekday = next(
        (day for word in re.findall("[A-Z]+", text) if (day := _WORDS.weekday(word)) is not None), None
    )
    has_year = moment.year != _DEFAULTS[0].year
    if not has_year or moment.month == 1 or moment.day <= 7:
        other = parse(default=_DEFAULTS[1])
        if (moment.date(), other.date()) == (_DEFAULTS[0].date(), _DEFAULTS[1].date()):
            return Reading(moment, "no date", zone_name)
        if (moment.month, moment.day) != (other.month, other.day):
            return None
    if has_year and weekday not in (None, moment.weekday()):
        return None
    return Reading(moment, _dating(moment, numbers), zone_name, str(moment.year) in text)


def _has_one_time_of_day(text: str) -> bool:
    """Of two, dateutil would keep the last. An offset is none, and a fraction belongs to seconds alone."""
    times = re.findall(r"(?<![\d:])\d\d?:\d\d?(?!\d|[.,]\d)(?:.*?[+-]\d\d?:\d\d)?", text)
    return len(times) == 1


def _dating(moment: datetime, numbers: re.Match[str] | None) -> Dating:
    if numbers is None or moment.day == moment.month:
        return "plain"
    if moment.day <= 12:
        return "either first"
    return "day first" if int(numbers[1]) == moment.day else "month first"
