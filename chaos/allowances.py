"""What people renew so that work carries on by itself: a standing grant, and budgets."""

import random

from chaos.workloads import MENDED, TOKENS
from requal import AsyncClient

_REVOKED = 0.1


class Allowances:
    """Each is small, so that a run keeps coming to the end of it."""

    def __init__(self, coordinator: AsyncClient, approver: AsyncClient, rng: random.Random) -> None:
        self._coordinator, self._approver, self._rng = coordinator, approver, rng
        self._grant_id: str | None = None

    async def tend_grant(self) -> None:
        grant = await self._approver.grants.get(self._grant_id) if self._grant_id else None
        if grant is None or grant.state != "effective":
            await self._renew_grant()
        elif grant.suspended_at:
            await self._approver.grants.resume(grant.id)
        elif self._rng.random() < _REVOKED:
            await self._approver.grants.revoke(grant.id)

    async def raise_budgets(self, task_id: str) -> None:
        """Those that hold the task up, by its status."""
        coordinator = self._coordinator
        for blocker in (await coordinator.tasks.status(task_id)).blockers:
            if blocker.code == "budget_spent" and (holder := blocker.subject):
                used = (await coordinator.tasks.status(holder)).tree_usage.input_tokens
                await coordinator.tasks.set_budget(holder, tokens=used + 2 * TOKENS)
            elif blocker.code == "queue_budget_spent" and (queue := blocker.subject):
                used = (await coordinator.queues.get(queue)).usage_today.input_tokens
                await coordinator.queues.configure(queue, budget={"tokens": used + 4 * TOKENS})

    async def _renew_grant(self) -> None:
        grant = await self._coordinator.grants.request(
            scope={"queues": [MENDED]},
            reason="Nobody is awake.",
            automatic=self._rng.choice([["lost", "failure"], ["lost", "failure"], ["failure"]]),
            max_uses=self._rng.choice([3, 8]),
            max_uses_per_task=self._rng.choice([1, 2]),
            suspend_after=self._rng.choice([2, 5]),
            ttl_seconds=self._rng.choice([5, 60]),
            backoff_seconds=0,
        )
        self._grant_id = (await self._approver.grants.approve(grant.id)).id
