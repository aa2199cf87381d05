"""Passes the gate for push workers that have work waiting."""

from requal.services.delivery import pushes
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.queries import due
from requal.watchdog.sweeps import sweep


async def push(core: Core) -> None:
    await sweep(core, due.PUSH_WORKERS, _dispatch_each)


async def _dispatch_each(work: Work, names: list[str]) -> None:
    for name in sorted(names):
        await pushes.dispatch(work, name)
        await work.flush()  # the next worker's look must not find these tasks still in the inbox
