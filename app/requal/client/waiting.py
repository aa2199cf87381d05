"""Waiting for a person: for a while with the lease kept, then by handing the task back."""

import time
from dataclasses import dataclass
from typing import Any

from requal.client.api import Api
from requal.client.bodies import given
from requal.client.errors import Undecided, Yielded
from requal.contract.attempts import Directive, Heartbeat, Until, Yield
from requal.contract.errors import refusal
from requal.contract.tasks import Task

_LONGEST_POLL_SECONDS = 20


@dataclass
class Wait:
    api: Api
    attempt_id: str
    seconds: float
    then_yield: bool
    checkpoint: Any

    def __post_init__(self) -> None:
        self._ends_at = time.monotonic() + self.seconds
        self._lease_seconds: int | None = None

    async def next_poll(self, task_id: str, until: Until, why: str | None = None) -> float:
        """Renew the lease, and say how long the next long poll may take. Raises when the time is up."""
        left = self._ends_at - time.monotonic()
        if left <= 0:
            raise await self._give_up(until, why)
        if self._lease_seconds is None:
            self._lease_seconds = (await self.api.get(f"/v1/tasks/{task_id}", Task)).lease_seconds
        beat = await self.api.post(f"/v1/attempts/{self.attempt_id}/heartbeat", Heartbeat(), Directive)
        if beat.directive == "stop":
            raise refusal("task_stopping", "The task is being stopped. End the work, then confirm the stop.")
        return round(min(left, self._lease_seconds / 3, _LONGEST_POLL_SECONDS), 3)

    async def _give_up(self, until: Until, why: str | None) -> Exception:
        subject = f"the operation {until.operation}" if until.operation else f"the question {until.question}"
        why = why or f"Nobody has decided {subject} yet"
        if not self.then_yield:
            return Undecided(f"{why}.")
        body = given(Yield, checkpoint=self.checkpoint, until=until)
        await self.api.post(f"/v1/attempts/{self.attempt_id}/yield", body, Task)
        return Yielded(f"{why}, so the task was handed back. It goes on by itself.")
