"""When this browser was last here, before a break. A page that refreshes itself does not count."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from requal.console import cookies

_BREAK = timedelta(minutes=30)
_AT_FIRST = timedelta(hours=24)


class _Seen(NamedTuple):
    left_at: datetime
    last_at: datetime


def began(request: Request, now: datetime) -> datetime:
    """The start of the latest absence."""
    if not (seen := _read(request)):
        return now - _AT_FIRST
    is_back = now - seen.last_at > _BREAK and not is_refresh(request)
    return min(seen.last_at if is_back else seen.left_at, now)


def note(request: Request, response: Response, now: datetime) -> None:
    seen = _Seen(began(request, now), now)
    cookies.write(request, response, cookies.SEEN, "-".join(f"{at.timestamp():.0f}" for at in seen))


def is_refresh(request: Request) -> bool:
    return "requal-refresh" in request.headers


def _read(request: Request) -> _Seen | None:
    found = re.fullmatch("([0-9]{10})-([0-9]{10})", cookies.read(request, cookies.SEEN))
    return _Seen(*(datetime.fromtimestamp(int(at), UTC) for at in found.groups())) if found else None
