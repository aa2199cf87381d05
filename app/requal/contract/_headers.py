"""HTTP headers that more than one part reads."""

from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

WORKSPACE_CREATED = "Requal-Workspace-Created"


def retry_after_seconds(value: str, now: datetime) -> float:
    """The wait that a `Retry-After` asks for, in either of its forms; 0 if it does not."""
    try:
        if value.isdecimal():
            return float(value)
        until = parsedate_to_datetime(value)
        return max(0, (until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds())
    except (ValueError, OverflowError):
        return 0
