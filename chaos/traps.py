"""Faults that wait for their moment: the next reply of some kind, the next request to the target."""

import asyncio
from collections.abc import Collection
from contextlib import suppress


class Traps:
    def __init__(self) -> None:
        self._set: dict[asyncio.Event, tuple[str, Collection[str] | None]] = {}

    async def lay(self, mishap: str, seconds: float, only: Collection[str] | None = None) -> bool:
        """Whether it was sprung in time."""
        sprung = asyncio.Event()
        self._set[sprung] = mishap, only
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(sprung.wait(), seconds)
        finally:
            self._set.pop(sprung, None)
        return sprung.is_set()

    def spring(self, occasion: str) -> str | None:
        """The mishap of the oldest trap that waits for this."""
        for sprung, (mishap, only) in self._set.items():
            if only is None or occasion in only:
                del self._set[sprung]
                sprung.set()
                return mishap
        return None
