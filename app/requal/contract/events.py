"""The ledger's events."""

from datetime import datetime
from typing import Any

from requal.contract.base import Answer


class Event(Answer):
    v: int
    """The version of the canonical form."""
    workspace: str
    subject: str
    """Whose chain it is in: `task/ID`, `grant/ID`, `incident/ID`, `workspace/NAME` and so on."""
    seq: int
    """From 1, with no gaps, for each subject."""
    at: datetime
    """For people to read. No decision rests on it."""
    actor: str
    kind: str
    """A noun, a dot, and what happened. More may come.

    In a task's chain, `task.` is followed by `created`, `edited`, `budget_set`, `held`, `hold_lifted`,
    `unclaimed`, `released`, `yielded`, `reported`, `report_refused`, `retried`, `accepted`, `rejected`,
    `waived`, `stale`, `rerun`, `children_refused`, `limits_raised`, `resumed`, `ancestor_stopped`,
    `recovered`, `withdrawn`, `stopping`, `stop_failed`, `stop_overdue`, `stopped`, `stop_checked` or `noted`;
    `attempt.` by `stalled`, `ended` or `confirmed`; `operation.` by `proposed`, `approved` (once for each
    person), `reconsidered`, `denied`, `expired`, `begun`, `result`, `orphaned`, `doubted` (after a restore),
    `looked_up`, `escalated` or `resolved`; `question.` by `asked`, `answered` or `expired`; and `delivery.`
    and `wake.` by the new state, or `redelivered`.

    `grant.` is followed by `requested`, `approved`, `denied`, `used`, `suspended`, `resumed`, `revoked`,
    `expired` or `holds_lifted`; `incident.` by `detected`, `recurred`, `escalated`, `mended`, `acknowledged`
    or `closed`; `schedule.` by `set`, `paused`, `resumed`, `noted`, `ping_url_rotated` or `removed`; and
    `slot.` by its state. A workspace's chain has the changes to its settings and access, such as `policy.set`
    and `principal.signed_on`. Retention writes `ledger.pruned` and `ledger.trimmed`.
    """
    data: dict[str, Any]
    """Ids, counts and Requal's own words. For a task, also the `state` and `revision` that it now has."""
    payload_digest: str | None
    payload: dict[str, Any] | None = None
    """What users wrote, which the hash covers by digest. Null if there is none, or it is large."""
    hash: str
