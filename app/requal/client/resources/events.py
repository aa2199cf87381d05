"""The ledger: its feed and its export."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any, Protocol, TypedDict, Unpack

from requal.client.api import Api, Call
from requal.client.errors import Unreachable
from requal.client.modes import M, Resource, method
from requal.client.pages import Paged
from requal.contract.base import Page
from requal.contract.events import Event

_POLL_SECONDS = 30
_END_LINE_BYTES = 64 * 1024


class Writable(Protocol):
    def write(self, chunk: bytes, /) -> object: ...


class Filters(TypedDict, total=False):
    since: datetime | None
    until: datetime | None
    """Not itself included. A time with no zone is local."""
    actor: str | None
    target: str | None
    kind: str | Sequence[str]


def as_query(filters: Filters) -> dict[str, Any]:
    return {
        name: value.astimezone().isoformat() if isinstance(value, datetime) else value
        for name, value in filters.items()
    }


class Feed(Paged[M, Event]):
    """The workspace's events, in order for each subject, and none skipped."""

    def __init__(self, api: Api, cursor: str | None, *, follow: bool, **filters: Unpack[Filters]) -> None:
        super().__init__(api)
        self.cursor = cursor
        """Where to resume. It moves on once a whole page has been consumed, so some events may come twice."""
        self._follow = follow
        self._query = as_query(filters)

    async def _after(self, previous: Page[Event] | None) -> Page[Event] | None:
        if previous is not None:
            # Under a filter a page may be empty though there is more, and then the cursor has moved.
            is_end = not previous.items and (
                previous.next_cursor == self.cursor or not any(self._query.values())
            )
            self.cursor = previous.next_cursor
            if is_end and not self._follow:
                return None
        wait_seconds = _POLL_SECONDS if self._follow and self.cursor != "now" else None
        return await self._api.get(
            "/v1/events", Page[Event], cursor=self.cursor, wait_seconds=wait_seconds, **self._query
        )


class _Export:
    """Writes an export through, and keeps enough of its end to tell whether it is whole."""

    def __init__(self, file: Writable) -> None:
        self._file = file
        self._tail = b""

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)
        self._tail = (self._tail + chunk)[-_END_LINE_BYTES:]

    def is_whole(self) -> bool:
        try:
            last = json.loads(self._tail.rstrip().rpartition(b"\n")[2])
        except ValueError:
            return False
        return isinstance(last, dict) and last.get("type") == "end"


class Events(Resource[M]):
    def list(self, *, cursor: str | None = None, **filters: Unpack[Filters]) -> Feed[M]:
        """Those that there are now, from the first or from `cursor`."""
        return Feed(self._api, cursor, follow=False, **filters)

    def follow(self, *, cursor: str | None = "now", **filters: Unpack[Filters]) -> Feed[M]:
        """Those to come, without end. A `cursor` of None starts at the first event."""
        return Feed(self._api, cursor, follow=True, **filters)

    @method
    async def page(
        self,
        *,
        cursor: str | None = None,
        limit: int | None = None,
        wait_seconds: float | None = None,
        **filters: Unpack[Filters],
    ) -> Page[Event]:
        return await self._api.get(
            "/v1/events",
            Page[Event],
            cursor=cursor,
            limit=limit,
            wait_seconds=wait_seconds,
            **as_query(filters),
        )

    @method
    async def export(self, file: Writable, *, redact: bool = False) -> None:
        """Stream the ledger into a binary file, as JSON Lines. One that is cut short raises `Unreachable`."""
        export = _Export(file)
        call = Call("GET", "/v1/export", query={"redact": redact}, repeatable=False, sink=export.write)
        await self._api.send(call)
        if not export.is_whole():
            raise Unreachable("The export was cut short before its last line. Export again.")
