"""Claims, and the handles on the attempts that they start."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from requal.client.api import Call
from requal.client.bodies import given, listed, name
from requal.client.handles import AttemptHandle
from requal.client.logs import Log
from requal.client.modes import M, Resource, method
from requal.client.upstream import fetch_omitted
from requal.contract.attempts import (
    Assignment,
    Assignments,
    AttemptRecord,
    Claim,
    Directive,
    HeartbeatBatch,
    HeartbeatItem,
    NamedClaim,
)
from requal.contract.base import DEFAULT
from requal.contract.logs import LogBatch, LogItem, LogLength
from requal.contract.problems import BatchAnswer, ItemAnswer
from requal.contract.reports import ReportBatch, ReportItem, ReportSummary


class Attempts(Resource[M]):
    @method
    async def claim(
        self,
        queues: str | Iterable[str] = DEFAULT,
        *,
        max_tasks: int = 1,
        wait_seconds: float = 0,
        node: str | None = None,
        session_id: str | None = None,
    ) -> list[AttemptHandle[M]]:
        """Take up to `max_tasks` tasks, waiting up to `wait_seconds` for the first. It may find none."""
        body = given(
            Claim,
            queues=listed(queues),
            max_tasks=max_tasks,
            wait_seconds=wait_seconds,
            node=node,
            session_id=session_id,
        )
        call = Call("POST", "/v1/claims", body, wait_seconds=wait_seconds)
        answer = await self._api.for_agent().call(call, Assignments)
        return [await self._with_upstream(assignment) for assignment in answer.assignments]

    @method
    async def claim_task(
        self, task_id: str, *, node: str | None = None, session_id: str | None = None
    ) -> AttemptHandle[M]:
        """Take one task by name, or raise `NotDispatchable` with its blockers."""
        path, body = f"/v1/tasks/{name(task_id)}/claim", given(NamedClaim, node=node, session_id=session_id)
        return await self._with_upstream(await self._api.for_agent().post(path, body, Assignment))

    async def _with_upstream(self, assignment: Assignment) -> AttemptHandle[M]:
        await fetch_omitted(self._api.with_token(assignment.token), assignment)
        return self.from_assignment(assignment)

    def from_assignment(self, assignment: Assignment) -> AttemptHandle[M]:
        """The handle for an assignment that came by another client, or on standard input."""
        api = replace(self._api, workspace=name(assignment.workspace, "workspace"))
        return AttemptHandle(api, assignment.token, assignment)

    def from_token(self, attempt_token: str) -> AttemptHandle[M]:
        return AttemptHandle(self._api, attempt_token)

    def current(self) -> AttemptHandle[M]:
        """The attempt whose token this client holds: in an agent's sandbox, the one in REQUAL_TOKEN."""
        return self.from_token(self._api.agent_locator.given_token or "")

    @method
    async def get(self, attempt_id: str) -> AttemptRecord:
        return await self._api.get(f"/v1/attempts/{name(attempt_id)}", AttemptRecord)

    def logs(self, attempt_id: str, *, tail: int | None = None, follow: bool = False) -> Log[M]:
        """Its lines, or the last `tail` of them. With `follow`, also those to come, until it ends."""
        return Log(self._api, f"/v1/attempts/{name(attempt_id)}/logs", tail=tail, follow=follow)

    @method
    async def write_logs(self, items: Iterable[LogItem | Mapping[str, Any]]) -> list[ItemAnswer[LogLength]]:
        body = given(LogBatch, items=listed(items))
        return await self._api.for_agent().post_each("/v1/batch/logs", body, BatchAnswer[LogLength])

    @method
    async def heartbeat_many(
        self, items: Iterable[HeartbeatItem | Mapping[str, Any]]
    ) -> list[ItemAnswer[Directive]]:
        """An answer or a problem for each of the claimant's attempts, in order."""
        body = given(HeartbeatBatch, items=listed(items))
        return await self._api.for_agent().post_each("/v1/batch/heartbeats", body, BatchAnswer[Directive])

    @method
    async def report_many(
        self, items: Iterable[ReportItem | Mapping[str, Any]]
    ) -> list[ItemAnswer[ReportSummary]]:
        body = given(ReportBatch, items=listed(items))
        return await self._api.for_agent().post_each("/v1/batch/reports", body, BatchAnswer[ReportSummary])
