"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "answers",
        sa.Column("credential", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("fingerprint", TEXT, nullable=False),
        sa.Column("body", TEXT, nullable=False),
        sa.Column("salt", TEXT, nullable=False),
        sa.Column("secrets", sa.Integer(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("credential", "key"),
    )
    op.create_index("answers_by_age", "answers", ["created_at"])

    op.create_table(
        "channels",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("secret", TEXT),
        sa.Column("old_secret", TEXT),
        sa.Column("old_secret_until", TIME),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("tried_at", TIME),
        sa.Column("set_by", TEXT, nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("topics", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("principal", TEXT),
        sa.Column("min_severity", TEXT, nullable=False),
        sa.Column("min_count", sa.Integer(), nullable=False),
        sa.Column("remind_seconds", sa.Integer()),
        sa.Column("max_tries", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name"),
    )

    op.create_table(
        "event_batches",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("serial", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("position", sa.BigInteger()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "batches_placed",
        "event_batches",
        ["workspace", "position"],
        unique=True,
        postgresql_where=sa.text("position IS NOT NULL"),
    )
    op.create_index(
        "batches_unplaced",
        "event_batches",
        ["workspace", "serial"],
        postgresql_where=sa.text("position IS NULL"),
    )

    op.create_table(
        "events",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("body", TEXT, nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("payload", TEXT),
        sa.Column("batch_id", TEXT, nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("subject", "workspace", "seq"),
    )
    op.create_index("events_of_batch", "events", ["batch_id", "ordinal"])

    op.create_table(
        "grants",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("grantee", TEXT, nullable=False),
        sa.Column("requested_by", TEXT, nullable=False),
        sa.Column("reason", TEXT, nullable=False),
        sa.Column("tasks", sa.JSON(), nullable=False),
        sa.Column("actions", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("max_uses", sa.Integer(), nullable=False),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.Column("ttl_seconds", sa.Integer(), nullable=False),
        sa.Column("incident_id", TEXT),
        sa.Column("require_review", sa.Boolean(), nullable=False),
        sa.Column("holds", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("decided_by", TEXT),
        sa.Column("decided_at", TIME),
        sa.Column("decision_reason", TEXT),
        sa.Column("expires_at", TIME),
        sa.Column("revoked_by", TEXT),
        sa.CheckConstraint(
            "state IN ('pending', 'effective', 'denied', 'revoked', 'expired', 'exhausted')",
            name="known_state",
        ),
        sa.CheckConstraint("uses <= max_uses", name="never_overspent"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("grants_by_state", "grants", ["state", "workspace", "id"])

    op.create_table(
        "incidents",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("severity", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("signature", TEXT, nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("tasks", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("first_seen_at", TIME, nullable=False),
        sa.Column("last_seen_at", TIME, nullable=False),
        sa.Column("acknowledged_by", TEXT),
        sa.Column("acknowledged_at", TIME),
        sa.Column("closed_by", TEXT),
        sa.Column("closed_at", TIME),
        sa.Column("note", TEXT),
        sa.CheckConstraint("state IN ('detected', 'acknowledged', 'closed')", name="known_state"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "one_open_incident",
        "incidents",
        ["workspace", "signature"],
        unique=True,
        postgresql_where=sa.text("state <> 'closed'"),
    )

    op.create_table(
        "policies",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("decision", TEXT, nullable=False),
        sa.Column("set_by", TEXT, nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.CheckConstraint("decision IN ('allow', 'approve', 'forbid')", name="known_decision"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("policies_of_workspace", "policies", ["workspace"])

    op.create_table(
        "principals",
        sa.Column("name", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )

    op.create_table(
        "push_workers",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("url", TEXT, nullable=False),
        sa.Column("origin", TEXT, nullable=False),
        sa.Column("secret", TEXT),
        sa.Column("old_secret", TEXT),
        sa.Column("old_secret_until", TIME),
        sa.Column("status", TEXT, nullable=False),
        sa.Column("error", TEXT),
        sa.Column("tried_at", TIME),
        sa.Column("set_by", TEXT, nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.Column("queues", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("max_tasks", sa.Integer(), nullable=False),
        sa.Column("token_key", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name"),
    )

    op.create_table(
        "schedules",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("cron", TEXT),
        sa.Column("every_seconds", sa.Integer()),
        sa.Column("timezone", TEXT, nullable=False),
        sa.Column("grace_seconds", sa.Integer(), nullable=False),
        sa.Column("overlap", TEXT, nullable=False),
        sa.Column("delivery", sa.JSON(), nullable=False),
        sa.Column("task", sa.JSON(), nullable=False),
        sa.Column("declared", sa.Boolean(), nullable=False),
        sa.Column("access_id", TEXT, nullable=False),
        sa.Column("set_by", TEXT, nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.Column("paused", sa.JSON()),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("next_slot_at", TIME),
        sa.Column("due_at", TIME),
        sa.Column("last_slot_at", TIME),
        sa.Column("last_slot_state", TEXT),
        sa.CheckConstraint("(cron IS NULL) <> (every_seconds IS NULL)", name="says_when"),
        sa.PrimaryKeyConstraint("name", "workspace"),
    )
    op.create_index("schedules_due", "schedules", ["due_at"], postgresql_where=sa.text("due_at IS NOT NULL"))

    op.create_table(
        "service",
        sa.Column("id", sa.Boolean(), nullable=False),
        sa.Column("beat_at", TIME, nullable=False),
        sa.Column("watchdog_at", TIME),
        sa.Column("paused", sa.JSON()),
        sa.CheckConstraint("id", name="one_row"),
        sa.PrimaryKeyConstraint("id"),
    )

    op.create_table(
        "sightings",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("node", TEXT, nullable=False),
        sa.Column("queue", TEXT, nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.Column("lost_at", TIME),
        sa.PrimaryKeyConstraint("workspace", "name", "node", "queue"),
    )

    op.create_table(
        "targets",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("lookup_url", TEXT),
        sa.Column("lookup_token", TEXT),
        sa.Column("rejects_late_requests", sa.Boolean(), nullable=False),
        sa.Column("replay_window_seconds", sa.Integer()),
        sa.Column("set_by", TEXT, nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name"),
    )

    op.create_table(
        "tasks",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("id", TEXT, nullable=False),
        sa.Column("uid", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("created_by", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("queue", TEXT, nullable=False),
        sa.Column("assignee", TEXT),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("permission", TEXT, nullable=False),
        sa.Column("review", TEXT, nullable=False),
        sa.Column("continuity_key", TEXT),
        sa.Column("lease_seconds", sa.Integer(), nullable=False),
        sa.Column("stall_seconds", sa.Integer()),
        sa.Column("deadline_seconds", sa.Integer(), nullable=False),
        sa.Column("on_stall", TEXT, nullable=False),
        sa.Column("max_attempts", sa.Integer(), nullable=False),
        sa.Column("backoff_seconds", sa.Integer(), nullable=False),
        sa.Column("max_rework", sa.Integer(), nullable=False),
        sa.Column("max_yields", sa.Integer(), nullable=False),
        sa.Column("delivery", sa.JSON()),
        sa.Column("schedule", TEXT),
        sa.Column("declared", sa.Boolean(), nullable=False),
        sa.Column("access_id", TEXT, nullable=False),
        sa.Column("authority_kind", TEXT, nullable=False),
        sa.Column("authority_id", TEXT, nullable=False),
        sa.Column("authority_revision", sa.Integer()),
        sa.Column("not_before", TIME),
        sa.Column("until_operation", TEXT),
        sa.Column("until_question", TEXT),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("attempt_id", TEXT),
        sa.Column("release_id", TEXT),
        sa.Column("outcome", TEXT),
        sa.Column("error", sa.JSON()),
        sa.Column("report_id", TEXT),
        sa.Column("acceptance", TEXT, nullable=False),
        sa.Column("review_id", TEXT),
        sa.Column("proof_seq", sa.BigInteger()),
        sa.Column("proof_hash", TEXT),
        sa.Column("delivery_id", TEXT),
        sa.Column("delivery_state", TEXT),
        sa.Column("stale", sa.Boolean(), nullable=False),
        sa.Column("stop", sa.JSON()),
        sa.Column("stop_due_at", TIME),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("rejections", sa.Integer(), nullable=False),
        sa.Column("yields", sa.Integer(), nullable=False),
        sa.Column("input_bytes", sa.Integer(), nullable=False),
        sa.Column("edges", sa.Integer(), nullable=False),
        sa.Column("has_dependants", sa.Boolean(), nullable=False),
        sa.Column("operations", sa.Integer(), nullable=False),
        sa.Column("unsettled", sa.Integer(), nullable=False),
        sa.Column("questions", sa.Integer(), nullable=False),
        sa.Column("unmet", sa.Integer(), nullable=False),
        sa.Column("parked_until", TIME),
        sa.Column("ready_at", TIME, nullable=False),
        sa.Column("unclaimed_noted", sa.Boolean(), nullable=False),
        sa.CheckConstraint("state <> 'active' OR release_id IS NOT NULL", name="active_is_released"),
        sa.CheckConstraint("state <> 'done' OR acceptance IN ('accepted', 'waived')", name="done_is_judged"),
        sa.CheckConstraint(
            "state IN ('inbox', 'active', 'review', 'done', 'failed', 'interrupted', 'stopping', 'stopped')",
            name="known_state",
        ),
        sa.CheckConstraint(
            "unmet BETWEEN 0 AND edges AND unsettled BETWEEN 0 AND operations", name="counts_add_up"
        ),
        sa.PrimaryKeyConstraint("id", "workspace"),
    )
    op.create_index(
        "one_holder_per_key",
        "tasks",
        ["workspace", "continuity_key"],
        unique=True,
        postgresql_where=sa.text("continuity_key IS NOT NULL AND state NOT IN ('done', 'failed', 'stopped')"),
    )
    op.create_index("tasks_by_age", "tasks", ["workspace", "uid"], postgresql_where=sa.text("revision > 0"))
    op.create_index(
        "tasks_claimable",
        "tasks",
        [
            "workspace",
            "queue",
            sa.literal_column("coalesce(assignee, ''::text)"),
            sa.literal_column("priority DESC"),
            "uid",
        ],
        postgresql_where=sa.text("state = 'inbox' AND unmet = 0 AND parked_until IS NULL"),
    )
    op.create_index(
        "tasks_of_schedule", "tasks", ["schedule", "uid"], postgresql_where=sa.text("schedule IS NOT NULL")
    )
    op.create_index(
        "tasks_open", "tasks", ["workspace", "state", "uid"], postgresql_where=sa.text("state <> 'done'")
    )
    op.create_index(
        "tasks_open_runs",
        "tasks",
        ["schedule", "workspace"],
        postgresql_where=sa.text("schedule IS NOT NULL AND state IN ('inbox', 'active', 'stopping')"),
    )
    op.create_index(
        "tasks_parked", "tasks", ["parked_until"], postgresql_where=sa.text("parked_until IS NOT NULL")
    )
    op.create_index(
        "tasks_stop_due", "tasks", ["stop_due_at"], postgresql_where=sa.text("stop_due_at IS NOT NULL")
    )
    op.create_index(
        "tasks_troubled",
        "tasks",
        ["workspace", "uid"],
        postgresql_where=sa.text(
            "state IN ('failed', 'interrupted', 'stopping') OR stale OR unsettled > 0"
            " OR authority_revision <> revision OR (stop ->> 'confirmation') = 'forced'"
        ),
    )
    op.create_index(
        "tasks_undelivered",
        "tasks",
        ["workspace", "uid"],
        postgresql_where=sa.text("delivery_state IN ('failed', 'unknown')"),
    )

    op.create_table(
        "workspaces",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("capacity", sa.Integer()),
        sa.Column("paused_queues", sa.JSON(), nullable=False),
        sa.Column("channels", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("push_workers", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )

    op.create_table(
        "access",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("principal", TEXT, nullable=False),
        sa.Column("roles", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("permission", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME),
        sa.CheckConstraint(
            "permission IN ('read-only', 'workspace-write', 'full-access')", name="known_permission"
        ),
        sa.ForeignKeyConstraint(["principal"], ["principals.name"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "one_live_access",
        "access",
        ["principal", "workspace"],
        unique=True,
        postgresql_where=sa.text("revoked_at IS NULL"),
    )

    op.create_table(
        "deliveries",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("settled_at", TIME),
        sa.Column("type", TEXT, nullable=False),
        sa.Column("title", TEXT, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("page", TEXT),
        sa.Column("data", sa.JSON()),
        sa.Column("task_id", TEXT),
        sa.Column("attempt_id", TEXT),
        sa.Column("report_id", TEXT),
        sa.Column("incident_id", TEXT),
        sa.Column("channel", TEXT),
        sa.Column("worker", TEXT),
        sa.Column("lane", TEXT),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("refusals", sa.Integer(), nullable=False),
        sa.Column("earlier_tries", sa.Integer(), nullable=False),
        sa.Column("error", TEXT),
        sa.Column("reason", TEXT),
        sa.Column("reference", TEXT),
        sa.Column("next_try_at", TIME),
        sa.Column("receipt_due_at", TIME),
        sa.Column("remind_at", TIME),
        sa.CheckConstraint(
            "(state = 'pending') = (next_try_at IS NOT NULL OR receipt_due_at IS NOT NULL)",
            name="pending_is_followed_up",
        ),
        sa.CheckConstraint("state <> 'suppressed' OR reason IS NOT NULL", name="suppressed_for_a_reason"),
        sa.CheckConstraint(
            "state IN ('pending', 'delivered', 'suppressed', 'failed', 'unknown')", name="known_state"
        ),
        sa.ForeignKeyConstraint(["incident_id"], ["incidents.id"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "deliveries_awaiting_receipt",
        "deliveries",
        ["receipt_due_at"],
        postgresql_where=sa.text("receipt_due_at IS NOT NULL"),
    )
    op.create_index(
        "deliveries_not_done",
        "deliveries",
        ["workspace", "state"],
        postgresql_where=sa.text("state IN ('pending', 'failed', 'unknown')"),
    )
    op.create_index(
        "deliveries_of_incident",
        "deliveries",
        ["incident_id"],
        postgresql_where=sa.text("incident_id IS NOT NULL"),
    )
    op.create_index(
        "deliveries_of_task", "deliveries", ["task_id"], postgresql_where=sa.text("task_id IS NOT NULL")
    )
    op.create_index(
        "deliveries_to_remind", "deliveries", ["remind_at"], postgresql_where=sa.text("remind_at IS NOT NULL")
    )
    op.create_index(
        "deliveries_to_try",
        "deliveries",
        ["workspace", "lane", "next_try_at"],
        postgresql_where=sa.text("next_try_at IS NOT NULL"),
    )

    op.create_table(
        "former_prerequisites",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("upstream_id", TEXT, nullable=False),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["upstream_id", "workspace"], ["tasks.id", "tasks.workspace"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("former_prerequisites_of_task", "former_prerequisites", ["task_id", "workspace"])
    op.create_index("former_prerequisites_on_upstream", "former_prerequisites", ["upstream_id", "workspace"])

    op.create_table(
        "occurrences",
        sa.Column("incident_id", TEXT, nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT),
        sa.Column("attempt_id", TEXT),
        sa.Column("operation_id", TEXT),
        sa.Column("at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["incident_id"], ["incidents.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("incident_id", "number"),
    )
    op.create_index("occurrences_of_task", "occurrences", ["task_id", "workspace"])

    op.create_table(
        "operations",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("uid", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("attempt_id", TEXT, nullable=False),
        sa.Column("key", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("action", TEXT, nullable=False),
        sa.Column("arguments", sa.JSON()),
        sa.Column("digest", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("proposed_by", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("approval", TEXT, nullable=False),
        sa.Column("decided_by", TEXT),
        sa.Column("decision_reason", TEXT),
        sa.Column("approval_expires_at", TIME),
        sa.Column("sends", sa.JSON(), nullable=False),
        sa.Column("lookups", sa.JSON(), nullable=False),
        sa.Column("result", sa.JSON()),
        sa.Column("error", sa.JSON()),
        sa.Column("resolved_by", TEXT),
        sa.Column("resolution_reason", TEXT),
        sa.Column("expire_at", TIME),
        sa.Column("poll_at", TIME),
        sa.Column("polls", sa.Integer(), nullable=False),
        sa.Column("escalate_at", TIME),
        sa.CheckConstraint(
            "state IN ('awaiting_approval', 'approved', 'denied', 'expired', 'in_flight',"
            " 'succeeded', 'failed', 'not_applied', 'received', 'unknown')",
            name="known_state",
        ),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "one_in_flight_per_digest",
        "operations",
        ["workspace", "digest"],
        unique=True,
        postgresql_where=sa.text("state = 'in_flight'"),
    )
    op.create_index(
        "operations_awaiting",
        "operations",
        ["workspace", "uid"],
        postgresql_where=sa.text("approval = 'awaiting_approval'"),
    )
    op.create_index("operations_by_age", "operations", ["uid"])
    op.create_index("operations_of_task", "operations", ["task_id", "workspace", "uid"])
    op.create_index(
        "operations_to_escalate",
        "operations",
        ["escalate_at"],
        postgresql_where=sa.text("escalate_at IS NOT NULL"),
    )
    op.create_index(
        "operations_to_expire", "operations", ["expire_at"], postgresql_where=sa.text("expire_at IS NOT NULL")
    )
    op.create_index(
        "operations_to_poll", "operations", ["poll_at"], postgresql_where=sa.text("poll_at IS NOT NULL")
    )
    op.create_index(
        "operations_unsettled",
        "operations",
        ["workspace", "digest"],
        postgresql_where=sa.text("state IN ('received', 'in_flight', 'unknown')"),
    )

    op.create_table(
        "payloads",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("value", sa.JSON()),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("task_id", "workspace", "kind"),
    )

    op.create_table(
        "prerequisites",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("upstream_id", TEXT, nullable=False),
        sa.Column("condition", TEXT, nullable=False),
        sa.Column("grant_id", TEXT),
        sa.Column("after_attempt", sa.Integer(), nullable=False),
        sa.Column("met", sa.Boolean(), nullable=False),
        sa.CheckConstraint("condition IN ('reported', 'succeeded', 'accepted')", name="known_condition"),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["upstream_id", "workspace"], ["tasks.id", "tasks.workspace"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("prerequisites_of_task", "prerequisites", ["task_id", "workspace"])
    op.create_index("prerequisites_on_upstream", "prerequisites", ["upstream_id", "workspace"])

    op.create_table(
        "questions",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("uid", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("attempt_id", TEXT, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("key", TEXT),
        sa.Column("text", TEXT, nullable=False),
        sa.Column("options", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("asked_by", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("answer", TEXT),
        sa.Column("answered_by", TEXT),
        sa.Column("answered_at", TIME),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("questions_by_state", "questions", ["state", "workspace", "uid"])
    op.create_index("questions_of_task", "questions", ["task_id", "workspace"])

    op.create_table(
        "releases",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("authority", sa.JSON(), nullable=False),
        sa.Column("access_id", TEXT, nullable=False),
        sa.Column("bindings", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("one_release_per_attempt", "releases", ["task_id", "workspace", "attempt"], unique=True)

    op.create_table(
        "slots",
        sa.Column("schedule", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("due_at", TIME, nullable=False),
        sa.Column("state", TEXT, nullable=False),
        sa.Column("task_id", TEXT),
        sa.Column("detail", TEXT),
        sa.Column("recorded_at", TIME, nullable=False),
        sa.CheckConstraint("state IN ('ran', 'skipped', 'missed')", name="known_state"),
        sa.ForeignKeyConstraint(["schedule", "workspace"], ["schedules.name", "schedules.workspace"]),
        sa.PrimaryKeyConstraint("schedule", "workspace", "due_at"),
    )

    op.create_table(
        "tokens",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("principal", TEXT, nullable=False),
        sa.Column("hash", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME),
        sa.Column("revoked_at", TIME),
        sa.ForeignKeyConstraint(["principal"], ["principals.name"]),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("tokens_by_hash", "tokens", ["hash"], unique=True)
    op.create_index("tokens_by_principal", "tokens", ["principal"])

    op.create_table(
        "attempts",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("release_id", TEXT, nullable=False),
        sa.Column("queue", TEXT, nullable=False),
        sa.Column("claimant", TEXT, nullable=False),
        sa.Column("node", TEXT),
        sa.Column("session_id", TEXT),
        sa.Column("token_hash", TEXT, nullable=False),
        sa.Column("lease_seconds", sa.Integer(), nullable=False),
        sa.Column("stall_seconds", sa.Integer()),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("heartbeat_at", TIME, nullable=False),
        sa.Column("lease_expires_at", TIME, nullable=False),
        sa.Column("stall_at", TIME),
        sa.Column("deadline_at", TIME, nullable=False),
        sa.Column("progress", sa.JSON()),
        sa.Column("progress_at", TIME),
        sa.Column("stall_noted", sa.Boolean(), nullable=False),
        sa.Column("waiting_on", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("ended_at", TIME),
        sa.Column("ending", TEXT),
        sa.Column("outcome", TEXT),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("closing_digest", TEXT),
        sa.Column("late_reports", sa.ARRAY(sa.Text()), nullable=False),
        sa.CheckConstraint("(ended_at IS NULL) = (ending IS NULL)", name="ended_for_a_reason"),
        sa.ForeignKeyConstraint(["release_id"], ["releases.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("one_attempt_per_release", "attempts", ["release_id"], unique=True)
    op.create_index(
        "one_live_attempt",
        "attempts",
        ["workspace", "task_id"],
        unique=True,
        postgresql_where=sa.text("ended_at IS NULL"),
    )

    op.create_table(
        "reports",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("attempt_id", TEXT, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("outcome", TEXT, nullable=False),
        sa.Column("exit_code", sa.BigInteger()),
        sa.Column("summary", TEXT),
        sa.Column("error", sa.JSON()),
        sa.Column("output", sa.JSON()),
        sa.Column("output_bytes", sa.Integer(), nullable=False),
        sa.Column("reported_by", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.CheckConstraint("outcome = 'failed' OR coalesce(exit_code, 0) = 0", name="nonzero_exit_fails"),
        sa.ForeignKeyConstraint(["attempt_id"], ["attempts.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("one_report_per_attempt", "reports", ["attempt_id"], unique=True)

    op.create_table(
        "reviews",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("report_id", TEXT, nullable=False),
        sa.Column("decision", TEXT, nullable=False),
        sa.Column("comment", TEXT),
        sa.Column("reviewer", TEXT, nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["report_id"], ["reports.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("one_review_per_report", "reviews", ["report_id"], unique=True)

    _add_what_the_models_cannot_declare()


def _add_what_the_models_cannot_declare() -> None:
    # Every clock is read through this function, which a test can replace with one that it moves.
    op.execute("CREATE FUNCTION requal_now() RETURNS timestamptz LANGUAGE sql RETURN clock_timestamp()")
    op.execute("INSERT INTO service (id, beat_at) VALUES (true, requal_now())")
    op.execute("CREATE SEQUENCE feed_position")
    op.execute(
        """CREATE FUNCTION requal_refuse_update() RETURNS trigger LANGUAGE plpgsql AS $$
           BEGIN RAISE EXCEPTION 'the rows of % are immutable', TG_TABLE_NAME; END $$"""
    )
    for table in ("events", "releases", "reports", "reviews"):
        op.execute(
            f"CREATE TRIGGER immutable BEFORE UPDATE ON {table} EXECUTE FUNCTION requal_refuse_update()"
        )
    # Room in each page lets a heartbeat write the new row beside the old, and touch no index.
    op.execute("ALTER TABLE attempts SET (fillfactor = 80)")
    # A queue's dead rows slow every claim, so they are vacuumed by count, however large the history.
    for table in ("tasks", "attempts", "event_batches", "answers"):
        op.execute(
            f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0,"
            " autovacuum_vacuum_threshold = 20000)"
        )
