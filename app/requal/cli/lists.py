"""Commands that list: their paging options, and their table."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import click

from requal.contract import limits

if TYPE_CHECKING:
    from requal.cli.output import Output
    from requal.client.modes import Sync
    from requal.client.pages import Listing

T = TypeVar("T")


class Window(NamedTuple):
    """The part of a list that was asked for."""

    cursor: str | None
    limit: int | None


def paged(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command a `window`. It goes below `connected`."""

    @click.option("--limit", type=click.IntRange(min=1), default=50, metavar="N", help="List at most N (50).")
    @click.option("--all", "unlimited", is_flag=True, help="List them all.")
    @click.option("--cursor", metavar="CURSOR", help="Go on from an earlier `next_cursor`.")
    @functools.wraps(command)
    def run(*context: Any, limit: int, unlimited: bool, cursor: str | None, **arguments: Any) -> None:
        command(*context, window=Window(cursor, None if unlimited else limit), **arguments)

    return run


def show_list(
    out: Output,
    listing: Listing[Sync, T],
    window: Window,
    noun: str,
    headers: Sequence[str],
    row: Callable[[T], Sequence[object]],
) -> None:
    items, cursor = _read(listing, window)
    if out.as_json:
        out.json({"items": items, "next_cursor": cursor})
        return
    if items:
        out.table(headers, map(row, items))
    else:
        out.line(f"No {noun}.")
    if cursor is not None:
        out.aside.line(f"These are the first {len(items)}. Add --all for the rest.", "dim")


def _read(listing: Listing[Sync, T], window: Window) -> tuple[list[T], str | None]:
    items: list[T] = []
    cursor = window.cursor
    while True:
        wanted = limits.PAGE_ITEMS if window.limit is None else window.limit - len(items)
        page = listing.page(cursor=cursor, limit=min(wanted, limits.PAGE_ITEMS))
        items += page.items
        cursor = page.next_cursor
        if cursor is None or (len(page.items) >= wanted and window.limit is not None):
            return items, cursor
