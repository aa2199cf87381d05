"""Reading an attempt's log."""

from requal.client.api import Api
from requal.client.modes import M
from requal.client.pages import Paged
from requal.contract import limits
from requal.contract.base import Page
from requal.contract.logs import LogLine, LogPage

_POLL_SECONDS = 5


class Log(Paged[M, LogLine]):
    def __init__(self, api: Api, path: str, *, tail: int | None, follow: bool) -> None:
        super().__init__(api)
        self._path, self._tail, self._follow = path, tail, follow

    async def _after(self, previous: Page[LogLine] | None) -> Page[LogLine] | None:
        if isinstance(previous, LogPage) and (
            previous.ended or (len(previous.items) < limits.PAGE_ITEMS and not self._follow)
        ):
            return None
        return await self._api.get(
            self._path,
            LogPage,
            cursor=previous.next_cursor if previous else None,
            tail=self._tail,
            limit=limits.PAGE_ITEMS,
            wait_seconds=_POLL_SECONDS if self._follow else None,
        )
