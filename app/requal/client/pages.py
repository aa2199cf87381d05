"""Lists, read a page at a time as they are iterated over."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from typing import Any, Generic, TypeVar

from requal.client.api import Api
from requal.client.modes import Async, M, Resource, Sync, method
from requal.client.transports import finish
from requal.contract import limits
from requal.contract.base import Page

T = TypeVar("T")


class Paged(Resource[M], ABC, Generic[M, T]):
    """`for` on the sync client and `async for` on the async one, over whatever comes in pages."""

    @abstractmethod
    async def _after(self, previous: Page[T] | None) -> Page[T] | None:
        """The next page, or None at the end."""

    def __iter__(self: "Paged[Sync, T]") -> Iterator[T]:
        if not self._api.blocking:
            raise TypeError("This comes from an AsyncClient: use `async for`.")
        page = None
        while page := finish(self._after(page)):
            yield from page.items

    async def __aiter__(self: "Paged[Async, T]") -> AsyncIterator[T]:
        if self._api.blocking:
            raise TypeError("This comes from a sync Client: use `for`.")
        page = None
        while page := await self._after(page):
            for item in page.items:
                yield item


class Listing(Paged[M, T]):
    """A list on the server. Nothing is read until you iterate, or ask for `all` or a `page`."""

    def __init__(self, api: Api, path: str, page: type[Page[T]], **query: Any) -> None:
        super().__init__(api)
        self._path, self._page, self._query = path, page, query

    @method
    async def page(self, *, cursor: str | None = None, limit: int | None = None) -> Page[T]:
        return await self._read(cursor, limit)

    @method
    async def all(self) -> list[T]:
        items: list[T] = []
        page = None
        while page := await self._after(page):
            items += page.items
        return items

    async def _after(self, previous: Page[T] | None) -> Page[T] | None:
        if previous is None:
            return await self._read(None, None)
        if previous.next_cursor is None:
            return None
        # Whoever reads past the first page probably wants them all.
        return await self._read(previous.next_cursor, limits.PAGE_ITEMS)

    async def _read(self, cursor: str | None, limit: int | None) -> Page[T]:
        return await self._api.get(self._path, self._page, **self._query, cursor=cursor, limit=limit)
