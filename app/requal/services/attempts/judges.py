"""A task that judges another: its attempt reviews exactly the report that its release binds."""

from dataclasses import dataclass
from typing import Self

from requal.contract.errors import refusal
from requal.contract.reports import ReviewRequest
from requal.rules import permissions
from requal.services.attempts import fencing
from requal.services.attempts.fencing import Held
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import principals
from requal.store.tables.principals import AccessRow
from requal.store.tables.releases import ReleaseRow


@dataclass(slots=True)
class Judges:
    """The locked attempts whose tokens ask to review, with what each verdict would rest on."""

    work: Work
    attempts: dict[str, Held]
    releases: dict[str, ReleaseRow]
    access: dict[str, AccessRow]

    @classmethod
    async def lock(cls, work: Work, callers: list[Caller]) -> Self:
        """After the tasks under review, of which they are dependants."""
        if not (ids := [caller.attempt_id for caller in callers if caller.attempt_id]):
            return cls(work, {}, {}, {})
        held = await fencing.lock(work, ids)
        releases = await work.db.by_id(ReleaseRow, [attempt.release_id for _, attempt in held.values()])
        access = await principals.access_by_id(work.db, [t.judge_access_id or "" for t, _ in held.values()])
        return cls(work, held, releases, access)

    def authorise(self, caller: Caller, task_id: str, given: ReviewRequest) -> dict[str, str]:
        """Returns what the ledger says of the verdict's authority."""
        judge, attempt = held = fencing.own(self.attempts, caller, caller.attempt_id or "")
        if judge.judges != task_id:
            raise refusal("role_required", "An attempt token reviews only the task that its own task judges.")
        fencing.require_working(self.work, held)
        access = self.access[judge.judge_access_id or ""]
        if not permissions.has_role(access, "reviewer"):
            raise refusal(
                "access_revoked", f"{judge.id!r} judges for {access.principal}, who is no longer a reviewer."
            )
        bound = next(b.report_id for b in self.releases[attempt.release_id].bindings if b.task == task_id)
        if given.report_id != bound:
            raise refusal(
                "report_superseded", f"This attempt judges only the report that it is bound to, {bound}."
            )
        return {
            "task": judge.id,
            "attempt_id": attempt.id,
            "release_id": attempt.release_id,
            "access_id": access.id,
        }

    def require_current(self, caller: Caller) -> None:
        judge = self.attempts[caller.attempt_id or ""].task
        if judge.stale:
            raise refusal(
                "task_stale", f"Task {judge.id!r} is stale, so its verdict rests on what no longer holds."
            )
