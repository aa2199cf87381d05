"""Splitting items into requests that the server, and a proxy before it, will take."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from requal.contract import limits

T = TypeVar("T")

# Proxies often refuse a body over a mebibyte.
BATCH_BYTES = 512 * limits.KIB


def batches(sized: Iterable[tuple[T, int]], most: int = limits.BATCH_ITEMS) -> Iterator[list[T]]:
    """From items with their sizes in bytes. One that is too large to share a request goes alone."""
    batch: list[T] = []
    room = BATCH_BYTES
    for item, size in sized:
        if batch and (size > room or len(batch) == most):
            yield batch
            batch, room = [], BATCH_BYTES
        batch.append(item)
        room -= size
    if batch:
        yield batch
