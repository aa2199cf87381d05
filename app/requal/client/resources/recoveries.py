"""Recoveries: spending a grant."""

from collections.abc import Iterable, Mapping
from typing import Any

from requal.client.bodies import given, listed, name
from requal.client.modes import M, Resource, method
from requal.contract.problems import BatchAnswer, ItemAnswer
from requal.contract.recoveries import (
    Recovery,
    RecoveryBatch,
    RecoveryItem,
    RecoveryPlan,
    RecoveryPlanRequest,
)
from requal.contract.states import RecoveryAction
from requal.contract.tasks import Task, TaskHeader


class Recoveries(Resource[M]):
    @method
    async def run(
        self,
        tasks: Iterable[str] = (),
        *,
        incident_id: str | None = None,
        grant_id: str | None = None,
        reason: str | None = None,
        assignee: str | None = None,
        require_review: bool = False,
        dry_run: bool = False,
        expected_attempt: int | None = None,
    ) -> RecoveryPlan:
        """Recover tasks, or an incident's, under a grant made to fit; or spend a grant that you hold."""
        body = given(
            RecoveryPlanRequest,
            tasks=listed(tasks),
            incident_id=incident_id,
            grant_id=grant_id,
            reason=reason,
            assignee=assignee,
            require_review=require_review,
            dry_run=dry_run,
            expected_attempt=expected_attempt,
        )
        return await self._api.post("/v1/recoveries", body, RecoveryPlan)

    @method
    async def recover(
        self,
        task_id: str,
        *,
        grant_id: str,
        expected_attempt: int,
        action: RecoveryAction = "redispatch",
        assignee: str | None = None,
    ) -> Task:
        """Spend one use of a grant, unless another attempt has started since the one that you diagnosed."""
        body = given(
            Recovery, grant_id=grant_id, expected_attempt=expected_attempt, action=action, assignee=assignee
        )
        return await self._api.post(f"/v1/tasks/{name(task_id)}/recover", body, Task)

    @method
    async def recover_many(
        self, items: Iterable[RecoveryItem | Mapping[str, Any]]
    ) -> list[ItemAnswer[TaskHeader]]:
        """A task or a problem for each item, in order."""
        body = given(RecoveryBatch, items=listed(items))
        return await self._api.post_each("/v1/batch/recoveries", body, BatchAnswer[TaskHeader])
