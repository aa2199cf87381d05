from datetime import datetime
from typing import Literal

from sqlalchemy import CheckConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.delegations import Delegation
from requal.contract.deliveries import DeliveryPlan
from requal.contract.releases import Authority
from requal.contract.reports import Error
from requal.contract.states import (
    AcceptanceVerdict,
    AuthorityKind,
    DeliveryState,
    OnStale,
    OnStall,
    Outcome,
    Permission,
    ReviewMode,
    TaskState,
)
from requal.contract.stops import Stop
from requal.contract.tasks import Concurrency
from requal.contract.usage import Budget
from requal.rules.moves import OCCUPYING_STATES, RELEASED_STATES
from requal.store.tables.base import Big, Json, Row, Str, Subject, Time, Value, belongs_to_task, one_of

# Queries repeat these word for word, which is how Postgres knows that it may use the partial indexes.
LISTED = "revision > 0"  # always true: it keeps that index from lookups by id
READY = "state = 'inbox' AND unmet = 0 AND parked_until IS NULL"
CLAIMABLE = f"{READY} AND NOT awaits_key"
IN_LINE = f"concurrency IS NOT NULL AND {READY} AND NOT external"
HOLDS_KEY = f"continuity_key IS NOT NULL AND state NOT IN {RELEASED_STATES}"
OCCUPIES = f"state IN {OCCUPYING_STATES}"
USES_KEY = f"concurrency IS NOT NULL AND {OCCUPIES}"
KEY = "(concurrency ->> 'key'::text)"
KEY_LIMIT = "((concurrency ->> 'limit'::text)::integer)"
ASSIGNEE = "coalesce(assignee, ''::text)"
TROUBLED = (
    "state IN ('failed', 'interrupted', 'stopping') OR stale OR unsettled > 0"
    " OR authority_revision <> revision OR (stop ->> 'confirmation') = 'forced'"
)
FORCED_UNCHECKED = "(stop ->> 'confirmation' = 'forced' AND stop ->> 'checked_by' IS NULL) IS TRUE"
UNDELIVERED = "delivery_state IN ('failed', 'unknown')"
OPEN_RUN = "schedule IS NOT NULL AND state IN ('inbox', 'active', 'stopping')"


class TaskRow(Subject):
    chain = "task"

    workspace: Str[str]
    id: Str[str]
    uid: Str[str]  # never reused, even if the id is; sorts by age
    state: Str[TaskState] = "inbox"
    revision: int = 1
    created_by: Str[str]
    created_at: Time[datetime]
    updated_at: Time[datetime]

    # What its creator asked for.
    title: Str[str]
    queue: Str[str]
    assignee: Str[str | None]
    priority: int
    permission: Str[Permission]
    review: Str[ReviewMode]
    continuity_key: Str[str | None]
    lease_seconds: int
    stall_seconds: int | None
    deadline_seconds: int
    on_stall: Str[OnStall]
    max_attempts: int
    backoff_seconds: int
    max_rework: int
    max_yields: int
    on_stale: Str[OnStale] = "hold"
    max_reruns: int = 3
    delegation: Json[Delegation | None] = None
    judges: Str[str | None] = None
    judge_access_id: Str[str | None] = None  # its creator's, which a recovery does not replace
    delivery: Json[DeliveryPlan | None] = None
    budget: Json[Budget | None] = None
    concurrency: Json[Concurrency | None] = None
    schedule: Str[str | None] = None
    declared: bool = False  # by its own worker
    external: bool = False  # a run that an outside cron started, and that only it can repeat
    trace_id: Str[str | None] = None  # null unless it is traced; a tree has one

    # Its place in a tree of tasks. The top of a tree has no parent and no root.
    parent: Str[str | None] = None
    root: Str[str | None] = None
    depth: int = 0
    spec_digest: Str[str | None] = None  # by which a later attempt's request for it is known
    children: int = 0
    open_children: int = 0
    descendants: int = 0
    ended: bool = False  # for a child, as its parent last counted it
    ancestor_stopped: bool = False  # it was done when that stop came, and must not run again

    # What its next dispatch rests on and waits for.
    access_id: Str[str]
    authority_kind: Str[AuthorityKind] = "creation"
    authority_id: Str[str]
    authority_revision: int | None = None  # under a grant, the revision that was recovered
    not_before: Time[datetime | None] = None
    ending_due_at: Time[datetime | None] = None  # until then, its last attempt's work may still be running
    until_operation: Str[str | None] = None
    until_question: Str[str | None] = None

    # Its latest attempt, and what came of it.
    attempt: int = 0
    attempt_id: Str[str | None] = None
    release_id: Str[str | None] = None
    outcome: Str[Outcome | None] = None
    error: Json[Error | None] = None
    report_id: Str[str | None] = None
    acceptance: Str[AcceptanceVerdict] = "none"
    review_id: Str[str | None] = None
    proof_seq: Big[int | None] = None  # the event that a release downstream quotes
    proof_hash: Str[str | None] = None
    delivery_id: Str[str | None] = None
    delivery_state: Str[DeliveryState | None] = None
    stale: bool = False
    stop: Json[Stop | None] = None
    stop_due_at: Time[datetime | None] = None  # null again once it is ended or has opened an incident

    # What it has used of its allowances.
    failures: int = 0
    rejections: int = 0
    yields: int = 0
    reruns: int = 0
    reruns_noted: bool = False  # an incident says that they are spent
    delegation_noted: bool = False  # likewise, for a limit of its delegation
    limited_attempt_id: Str[str | None] = None  # the latest that was refused a child for a limit

    # Kept under the task's lock, so that the usual task is served with no look at any other table.
    input_bytes: int = 0
    edges: int = 0
    has_dependants: bool = False
    operations: int = 0
    unsettled: int = 0
    questions: int = 0

    # Hints that keep blocked tasks out of a claim's way. The gate itself trusts none.
    unmet: int = 0
    parked_until: Time[datetime | None] = None
    awaits_key: bool = False

    ready_at: Time[datetime]  # since when it has lacked only a worker
    unclaimed_noted: bool = False

    @property
    def authority(self) -> Authority:
        return Authority(kind=self.authority_kind, id=self.authority_id)

    @property
    def scope(self) -> str:
        """Where its failures are counted together."""
        return f"schedule {self.schedule}" if self.schedule else f"queue {self.queue}"

    @property
    def claimable(self) -> bool:
        return self.state == "inbox" and self.unmet == 0 and self.parked_until is None and not self.awaits_key

    @property
    def may_have_budget(self) -> bool:
        return self.budget is not None or self.parent is not None

    @property
    def reruns_when_stale(self) -> bool:
        return self.on_stale == "rerun" and not (self.external or self.ancestor_stopped)

    def touch(self, now: datetime) -> None:
        self.updated_at = now
        self.parked_until = None  # whatever changed may have unblocked it


class TaskTable(TaskRow, table=True):
    __tablename__ = "tasks"
    __table_args__ = (
        PrimaryKeyConstraint("id", "workspace"),
        one_of("state", TaskState),
        CheckConstraint(
            "unmet BETWEEN 0 AND edges AND unsettled BETWEEN 0 AND operations", name="counts_add_up"
        ),
        CheckConstraint("open_children BETWEEN 0 AND children", name="children_add_up"),
        CheckConstraint("state <> 'active' OR release_id IS NOT NULL", name="active_is_released"),
        CheckConstraint("state <> 'done' OR acceptance IN ('accepted', 'waived')", name="done_is_judged"),
        Index(
            "one_holder_per_key", "workspace", "continuity_key", unique=True, postgresql_where=text(HOLDS_KEY)
        ),
        Index("tasks_by_age", "workspace", "uid", postgresql_where=text(LISTED)),
        Index(
            "tasks_claimable",
            "workspace",
            "queue",
            text(ASSIGNEE),
            text("priority DESC"),
            "uid",
            postgresql_where=text(CLAIMABLE),
        ),
        Index(
            "tasks_in_line",
            "workspace",
            text(KEY),
            "queue",
            text(ASSIGNEE),
            text(KEY_LIMIT),
            text("priority DESC"),
            "uid",
            postgresql_where=text(IN_LINE),
        ),
        Index("tasks_using_key", "workspace", text(KEY), postgresql_where=text(USES_KEY)),
        Index("tasks_open", "workspace", "state", "uid", postgresql_where=text("state <> 'done'")),
        Index("tasks_troubled", "workspace", "uid", postgresql_where=text(TROUBLED)),
        Index("tasks_undelivered", "workspace", "uid", postgresql_where=text(UNDELIVERED)),
        Index("tasks_of_schedule", "schedule", "uid", postgresql_where=text("schedule IS NOT NULL")),
        Index("tasks_open_runs", "schedule", "workspace", postgresql_where=text(OPEN_RUN)),
        Index("tasks_of_parent", "parent", "workspace", "uid", postgresql_where=text("parent IS NOT NULL")),
        Index("tasks_of_root", "root", "workspace", postgresql_where=text("root IS NOT NULL")),
        Index("tasks_parked", "parked_until", postgresql_where=text("parked_until IS NOT NULL")),
        Index("tasks_stop_due", "stop_due_at", postgresql_where=text("stop_due_at IS NOT NULL")),
    )


class PayloadRow(Row):
    """A task's large values, apart from the row that changes at every step."""

    workspace: Str[str]
    task_id: Str[str]
    kind: Str[Literal["input", "checkpoint"]]
    value: Value = None


class PayloadTable(PayloadRow, table=True):
    __tablename__ = "payloads"
    __table_args__ = (PrimaryKeyConstraint("task_id", "workspace", "kind"), belongs_to_task())
