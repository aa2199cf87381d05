"""Notices a database that has frozen, or whose traffic is dropped: neither closes a connection.

Without it, each connection of the pool would have to time out by itself, with requests queued behind it.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from requal.store.database import hosts
from requal.store.database.notifications import ERRORS

log = logging.getLogger(__name__)

_PING_SECONDS = 1
_SILENCE_SECONDS = 5


async def watch(dsn: str, on_silence: Callable[[], None]) -> None:
    """On a connection of its own, so that a busy pool or a slow statement is not taken for silence."""
    while True:
        with suppress(*ERRORS):  # the pool meets a loud failure by itself
            await _until_silent(dsn)
            log.warning("The database has been silent for %d s; dropping its connections", _SILENCE_SECONDS)
            on_silence()
        await asyncio.sleep(_PING_SECONDS)


async def _until_silent(dsn: str) -> None:
    connection = await hosts.connect(
        dsn,
        timeout=_SILENCE_SECONDS,
        statement_cache_size=0,
        server_settings={"application_name": "requal-sentinel"},
    )
    try:
        with suppress(TimeoutError):
            while True:
                await connection.execute("SELECT", timeout=_SILENCE_SECONDS)
                await asyncio.sleep(_PING_SECONDS)
    finally:
        connection.terminate()
