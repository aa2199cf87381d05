"""One small loop for each duty, so that none waits for another or dies with it."""

import asyncio
import logging
import time
from collections.abc import Mapping

from requal.contract.errors import Unavailable
from requal.store.database.pool import Contention
from requal.watchdog.passes import Pass

log = logging.getLogger(__name__)

_HUNG_SECONDS = 60


class Loops:
    def __init__(self, duties: Mapping[str, Pass]) -> None:
        self.duties = duties
        self._failed: set[str] = set()
        self._started_at: dict[str, float] = {}

    def failing(self) -> list[str]:
        """The duties whose last run failed, or whose present one hangs."""
        hung = {name for name, since in self._started_at.items() if time.monotonic() - since > _HUNG_SECONDS}
        return sorted(self._failed | hung)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for name, duty in self.duties.items():
                group.create_task(self._repeat(name, duty), name=name)

    async def _repeat(self, name: str, duty: Pass) -> None:
        while True:
            self._started_at[name] = time.monotonic()
            try:
                await duty.run()
                self._failed.discard(name)
            except Exception as error:
                if name not in self._failed:  # once for each spell of trouble
                    is_fault = not isinstance(error, Unavailable | Contention)
                    log.error("The %s pass failed: %s", name, error, exc_info=is_fault)
                self._failed.add(name)
            del self._started_at[name]
            await asyncio.sleep(duty.every_seconds)
