"""A task has at most one lease at a time, and its holder gives it back before it expires."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from requal.audit.fcop.workspace import DISPATCH_STATE, Workspace, short_id
from requal.audit.files import Record, instant, text
from requal.audit.report import Finding

_FIELDS = ("lease_id", "attempt_id", "agent_id", "acquired_at", "expires_at", "released_at")


@dataclass(frozen=True)
class _Lease:
    facts: Record
    acquired: datetime
    expires: datetime
    released: datetime | None

    @property
    def ends(self) -> datetime:
        return min(self.expires, self.released or self.expires)

    @property
    def holder(self) -> str:
        return self.facts["agent_id"] or "an unnamed agent"


def lease_faults(workspace: Workspace, now: datetime) -> Iterator[Finding]:
    for task_id, leases in _leases_by_task(workspace).items():
        subject = workspace.subject(task_id)
        held: _Lease | None = None
        for lease in sorted(leases, key=lambda lease: lease.acquired):
            if lease.expires < (lease.released or now):
                ending = "before it was released" if lease.released else "and was never released"
                message = f"The lease of {lease.holder} lapsed at {lease.facts['expires_at']}, {ending}."
                yield Finding("lease_lapsed", subject, message, lease.facts)
            if held and lease.acquired < held.ends:
                message = f"{lease.holder} took a lease while {held.holder} still held one."
                yield Finding("lease_doubled", subject, message, {"leases": [held.facts, lease.facts]})
            if not held or lease.ends > held.ends:
                held = lease


def _leases_by_task(workspace: Workspace) -> dict[str, list[_Lease]]:
    leases = defaultdict(list)
    for record in workspace.leases:
        task_id = short_id(text(record.get("task_id")))
        if task_id and (lease := _lease(record)):
            leases[task_id].append(lease)
        else:
            reason = "a lease with no task, or with an unreadable time"
            workspace.unread.add(DISPATCH_STATE, reason, text(record.get("lease_id")))
    return leases


def _lease(record: Record) -> _Lease | None:
    facts = {name: text(record.get(name)) or None for name in _FIELDS}
    acquired, expires = instant(facts["acquired_at"]), instant(facts["expires_at"])
    released = instant(facts["released_at"])
    if acquired and expires and (released or not record.get("released_at")):
        return _Lease(facts, acquired, expires, released)
    return None
