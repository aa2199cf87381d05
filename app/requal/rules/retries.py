"""The creator's standing authority to try again."""

from datetime import timedelta

from requal.contract import limits


def delay(failures: int, max_attempts: int, backoff_seconds: int) -> timedelta | None:
    """How long to wait before the next attempt; None once that would need a grant."""
    return None if failures >= max_attempts else backoff(failures, backoff_seconds)


def backoff(times: int, backoff_seconds: int) -> timedelta:
    longest = max(backoff_seconds, limits.HOUR)
    return timedelta(seconds=min(backoff_seconds << (times - 1), longest))
