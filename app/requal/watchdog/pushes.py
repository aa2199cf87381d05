"""Passes the gate for push workers that have work waiting."""

from requal.services import pushes
from requal.services.core import Core
from requal.services.work import Work
from requal.store import due
from requal.watchdog.sweeps import sweep


async def push(core: Core) -> None:
    await sweep(core, due.PUSH_WORKERS, _dispatch_each)


async def _dispatch_each(work: Work, names: list[str]) -> None:
    for name in sorted(names):
        await pushes.dispatch(work, name)
        await work.flush()  # the next worker's look must not find these tasks still in the inbox
