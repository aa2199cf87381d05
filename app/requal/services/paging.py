"""Cursors. Callers treat them as opaque; each is the sort key of the last item given."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from requal.contract.base import Page
from requal.contract.errors import Refused, refusal
from requal.store.database.session import Paging

__all__ = ["Paging", "bad_cursor", "number_cursor", "page_of", "slice_of"]

T = TypeVar("T")


def bad_cursor() -> Refused:
    return refusal(
        "invalid_request", "The cursor is not one that this list gave. Pass next_cursor as it came."
    )


def number_cursor(paging: Paging) -> int | None:
    if paging.cursor is None:
        return None
    if not (paging.cursor.isascii() and paging.cursor.isdigit()) or int(paging.cursor) >= 2**31:
        raise bad_cursor()
    return int(paging.cursor)


def page_of(items: Sequence[T], paging: Paging, cursor_of: Callable[[T], object]) -> Page[T]:
    """From all that follows the cursor, or at least one item more than a page of it."""
    shown = list(items[: paging.limit])
    return Page(items=shown, next_cursor=str(cursor_of(shown[-1])) if len(items) > paging.limit else None)


def slice_of(items: Sequence[T], paging: Paging) -> Page[T]:
    """Of a bounded list that is read whole. The cursor is a position in it."""
    start = number_cursor(paging) or 0
    return page_of(items[start:], paging, lambda _: start + paging.limit)
