"""A replica's memory of what admins have set, which saves each request the round trips to read it."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar

from requal.services.runtime.work import Work
from requal.store.queries import workspaces

T = TypeVar("T")

_VERSIONS_KEPT = 100
# By the hash at the head of a workspace's chain. Every transaction reads that anyway, so none is ever stale.
_kept: OrderedDict[str, dict[Hashable, Any]] = OrderedDict()


async def cached(work: Work, key: Hashable, read: Callable[[], Awaitable[T]]) -> T:
    """Only for what never changes without an event on the workspace's chain. The value is shared."""
    version = work.settings.hash
    value: T
    if key in _kept.get(version, ()):
        value = _kept[version][key]
        return value
    value = await read()
    if await workspaces.version(work.db) == version:
        _kept.setdefault(version, {})[key] = value
        if len(_kept) > _VERSIONS_KEPT:
            _kept.popitem(last=False)
    return value
