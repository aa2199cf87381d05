"""The time zone in which this machine's cron reads its lines."""

import os
import time
from contextlib import suppress
from pathlib import Path


def cron_zone(etc: Path = Path("/etc"), cron: Path = Path("/usr/sbin/cron")) -> str | None:
    """Its IANA name, or None if that cannot be told. TZ does not count: it reaches the command, not cron."""
    if (named := os.environ.get("CRON_TZ", "").strip()) and not _ignores_cron_tz(cron):
        return named
    with suppress(OSError):
        _, found, name = str((etc / "localtime").readlink()).rpartition("zoneinfo/")
        if found:
            return name.removeprefix("posix/")
    with suppress(OSError, ValueError):
        if name := (etc / "timezone").read_text("utf-8").strip():
            return name
    return "UTC" if time.timezone == 0 and not time.daylight else None


def _ignores_cron_tz(cron: Path) -> bool:
    """Debian's only passes it on to the command. A cron that reads the variable must hold its name."""
    try:
        return b"CRON_TZ" not in cron.read_bytes()
    except OSError:  # cronie, which is `crond`, reads it
        return False
