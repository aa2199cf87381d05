"""The healthchecks protocol: what a ping says, and how often one may come."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal
from uuid import UUID

from requal.contract import limits
from requal.contract.documents import clean_text
from requal.contract.errors import Refused, refusal
from requal.contract.reports import ErrorReport, ReportRequest

# Who runs a ping's run. No principal can have this name.
PINGER = "(ping)"
KEY_CHARS = 36

Action = Literal["start", "log", "succeeded", "failed"]
_ACTIONS: dict[str, Action] = {"": "succeeded", "fail": "failed", "start": "start", "log": "log"}
_ADDRESS = re.compile(r"([0-9a-fA-F-]{36})(?:/([^/]+))?/?")
_EXIT_CODE = re.compile(r"0*([0-9]{1,3})")
_ERROR_LINE_CHARS = 500
_MINUTE = timedelta(minutes=1)


@dataclass(frozen=True, slots=True)
class Ping:
    key: str
    action: Action
    exit_code: int | None = None
    rid: str | None = None


def parse(address: str, rid: str | None) -> Ping:
    """`address` is what follows `/ping/`. No refusal quotes it, since it holds the key."""
    if not (found := _ADDRESS.fullmatch(address)):
        raise unknown_url()
    key, suffix = found[1].lower(), found[2] or ""
    if suffix in _ACTIONS:
        return Ping(key, _ACTIONS[suffix], None, _run_id(rid))
    if not (digits := _EXIT_CODE.fullmatch(suffix)) or (code := int(digits[1])) > 255:
        detail = "After a ping URL comes nothing, /start, /fail, /log, or an exit code from /0 to /255."
        raise refusal("invalid_request", detail)
    return Ping(key, "failed" if code else "succeeded", code, _run_id(rid))


def unknown_url() -> Refused:
    return refusal("not_found", "No schedule has this ping URL. `requal schedules show NAME` gives its own.")


def output_of(body: bytes, key: str) -> str:
    """A shell that traces its commands prints the URL, so the key goes before the cut can split it."""
    masked = re.sub(re.escape(key.encode()), b"*" * KEY_CHARS, body, flags=re.IGNORECASE)
    return clean_text(masked[: limits.PING_BODY_BYTES].decode(errors="replace"))


def report_of(ping: Ping, output: str) -> ReportRequest:
    summary = output.strip()
    if ping.action != "failed":
        return ReportRequest(outcome="succeeded", exit_code=ping.exit_code, summary=summary or None)
    how = f"exited with code {ping.exit_code}" if ping.exit_code else "said that it failed"
    last_line = summary.rpartition("\n")[2][-_ERROR_LINE_CHARS:]
    error = ErrorReport(kind="exit", message=f"The job {how}" + (f": {last_line}" if last_line else "."))
    return ReportRequest(outcome="failed", exit_code=ping.exit_code, summary=summary or None, error=error)


def admit(paid_until: datetime | None, now: datetime) -> datetime:
    """Each ping takes up its share of a minute. Returns the time up to which they now have."""
    paid_until = max(paid_until or now, now) + _MINUTE / limits.PINGS_PER_MINUTE
    if paid_until > now + _MINUTE:
        raise refusal("rate_limited", f"A ping URL takes {limits.PINGS_PER_MINUTE} pings a minute.")
    return paid_until


def _run_id(given: str | None) -> str | None:
    # An empty one, from a variable that is not set, is no reason to lose the ping.
    try:
        return str(UUID(given)) if given else None
    except ValueError:
        raise refusal("invalid_request", "rid must be a UUID, such as `uuidgen` prints.") from None
