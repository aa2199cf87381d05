"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

TEXT = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.create_table(
        "answers",
        sa.Column("credential", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("fingerprint", sa.Text(collation="C"), nullable=False),
        sa.Column("body", sa.Text(collation="C"), nullable=False),
        sa.Column("salt", sa.Text(collation="C"), nullable=False),
        sa.Column("secrets", sa.Integer(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("credential", "key", name=op.f("answers_pkey")),
    )
    op.create_index("answers_by_age", "answers", ["created_at"], unique=False)
    op.create_table(
        "event_batches",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("serial", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("event_batches_pkey")),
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
        unique=False,
        postgresql_where=sa.text("position IS NULL"),
    )
    op.create_table(
        "events",
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("subject", sa.Text(collation="C"), nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(collation="C"), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("payload", sa.Text(collation="C"), nullable=True),
        sa.Column("batch_id", sa.Text(collation="C"), nullable=False),
        sa.Column("ordinal", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("subject", "workspace", "seq", name=op.f("events_pkey")),
    )
    op.create_index("events_of_batch", "events", ["batch_id", "ordinal"], unique=False)
    op.create_table(
        "grants",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("grantee", sa.Text(collation="C"), nullable=False),
        sa.Column("requested_by", sa.Text(collation="C"), nullable=False),
        sa.Column("reason", sa.Text(collation="C"), nullable=False),
        sa.Column("tasks", sa.JSON(), nullable=False),
        sa.Column("actions", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("max_uses", sa.Integer(), nullable=False),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.Column("ttl_seconds", sa.Integer(), nullable=False),
        sa.Column("incident_id", sa.Text(collation="C"), nullable=True),
        sa.Column("require_review", sa.Boolean(), nullable=False),
        sa.Column("holds", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("decided_by", sa.Text(collation="C"), nullable=True),
        sa.Column("decided_at", TIME, nullable=True),
        sa.Column("decision_reason", sa.Text(collation="C"), nullable=True),
        sa.Column("expires_at", TIME, nullable=True),
        sa.Column("revoked_by", sa.Text(collation="C"), nullable=True),
        sa.CheckConstraint(
            "state IN ('pending', 'effective', 'denied', 'revoked', 'expired', 'exhausted')",
            name="known_state",
        ),
        sa.CheckConstraint("uses <= max_uses", name="never_overspent"),
        sa.PrimaryKeyConstraint("id", name=op.f("grants_pkey")),
    )
    op.create_index("grants_by_state", "grants", ["state", "workspace", "id"], unique=False)
    op.create_table(
        "incidents",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("severity", sa.Text(collation="C"), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("title", sa.Text(collation="C"), nullable=False),
        sa.Column("signature", sa.Text(collation="C"), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("tasks", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("first_seen_at", TIME, nullable=False),
        sa.Column("last_seen_at", TIME, nullable=False),
        sa.Column("acknowledged_by", sa.Text(collation="C"), nullable=True),
        sa.Column("acknowledged_at", TIME, nullable=True),
        sa.Column("closed_by", sa.Text(collation="C"), nullable=True),
        sa.Column("closed_at", TIME, nullable=True),
        sa.Column("note", sa.Text(collation="C"), nullable=True),
        sa.CheckConstraint("state IN ('detected', 'acknowledged', 'closed')", name="known_state"),
        sa.PrimaryKeyConstraint("id", name=op.f("incidents_pkey")),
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
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("target", sa.Text(collation="C"), nullable=False),
        sa.Column("action", sa.Text(collation="C"), nullable=False),
        sa.Column("decision", sa.Text(collation="C"), nullable=False),
        sa.Column("set_by", sa.Text(collation="C"), nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.CheckConstraint("decision IN ('allow', 'approve', 'forbid')", name="known_decision"),
        sa.PrimaryKeyConstraint("id", name=op.f("policies_pkey")),
    )
    op.create_index("policies_of_workspace", "policies", ["workspace"], unique=False)
    op.create_table(
        "principals",
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("principals_pkey")),
    )
    op.create_table(
        "service",
        sa.Column("id", sa.Boolean(), nullable=False),
        sa.Column("beat_at", TIME, nullable=False),
        sa.Column("watchdog_at", TIME, nullable=True),
        sa.Column("paused", sa.JSON(), nullable=True),
        sa.CheckConstraint("id", name="one_row"),
        sa.PrimaryKeyConstraint("id", name=op.f("service_pkey")),
    )
    op.create_table(
        "sightings",
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("node", sa.Text(collation="C"), nullable=False),
        sa.Column("queue", sa.Text(collation="C"), nullable=False),
        sa.Column("seen_at", TIME, nullable=False),
        sa.Column("lost_at", TIME, nullable=True),
        sa.PrimaryKeyConstraint("workspace", "name", "node", "queue", name=op.f("sightings_pkey")),
    )
    op.create_table(
        "targets",
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("lookup_url", sa.Text(collation="C"), nullable=True),
        sa.Column("lookup_token", sa.Text(collation="C"), nullable=True),
        sa.Column("rejects_late_requests", sa.Boolean(), nullable=False),
        sa.Column("replay_window_seconds", sa.Integer(), nullable=True),
        sa.Column("set_by", sa.Text(collation="C"), nullable=False),
        sa.Column("set_at", TIME, nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name", name=op.f("targets_pkey")),
    )
    op.create_table(
        "tasks",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("uid", sa.Text(collation="C"), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("created_by", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("title", sa.Text(collation="C"), nullable=False),
        sa.Column("queue", sa.Text(collation="C"), nullable=False),
        sa.Column("assignee", sa.Text(collation="C"), nullable=True),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("permission", sa.Text(collation="C"), nullable=False),
        sa.Column("review", sa.Text(collation="C"), nullable=False),
        sa.Column("continuity_key", sa.Text(collation="C"), nullable=True),
        sa.Column("lease_seconds", sa.Integer(), nullable=False),
        sa.Column("stall_seconds", sa.Integer(), nullable=True),
        sa.Column("deadline_seconds", sa.Integer(), nullable=False),
        sa.Column("on_stall", sa.Text(collation="C"), nullable=False),
        sa.Column("max_attempts", sa.Integer(), nullable=False),
        sa.Column("backoff_seconds", sa.Integer(), nullable=False),
        sa.Column("max_rework", sa.Integer(), nullable=False),
        sa.Column("max_yields", sa.Integer(), nullable=False),
        sa.Column("access_id", sa.Text(collation="C"), nullable=False),
        sa.Column("authority_kind", sa.Text(collation="C"), nullable=False),
        sa.Column("authority_id", sa.Text(collation="C"), nullable=False),
        sa.Column("authority_revision", sa.Integer(), nullable=True),
        sa.Column("not_before", TIME, nullable=True),
        sa.Column("until_operation", sa.Text(collation="C"), nullable=True),
        sa.Column("until_question", sa.Text(collation="C"), nullable=True),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("attempt_id", sa.Text(collation="C"), nullable=True),
        sa.Column("release_id", sa.Text(collation="C"), nullable=True),
        sa.Column("outcome", sa.Text(collation="C"), nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("report_id", sa.Text(collation="C"), nullable=True),
        sa.Column("acceptance", sa.Text(collation="C"), nullable=False),
        sa.Column("review_id", sa.Text(collation="C"), nullable=True),
        sa.Column("proof_seq", sa.BigInteger(), nullable=True),
        sa.Column("proof_hash", sa.Text(collation="C"), nullable=True),
        sa.Column("stale", sa.Boolean(), nullable=False),
        sa.Column("stop", sa.JSON(), nullable=True),
        sa.Column("stop_due_at", TIME, nullable=True),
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
        sa.Column("parked_until", TIME, nullable=True),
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
        sa.PrimaryKeyConstraint("id", "workspace", name=op.f("tasks_pkey")),
    )
    op.create_index(
        "one_holder_per_key",
        "tasks",
        ["workspace", "continuity_key"],
        unique=True,
        postgresql_where=sa.text("continuity_key IS NOT NULL AND state NOT IN ('done', 'failed', 'stopped')"),
    )
    op.create_index(
        "tasks_by_age", "tasks", ["workspace", "uid"], unique=False, postgresql_where=sa.text("revision > 0")
    )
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
        unique=False,
        postgresql_where=sa.text("state = 'inbox' AND unmet = 0 AND parked_until IS NULL"),
    )
    op.create_index(
        "tasks_open",
        "tasks",
        ["workspace", "state", "uid"],
        unique=False,
        postgresql_where=sa.text("state <> 'done'"),
    )
    op.create_index(
        "tasks_parked",
        "tasks",
        ["parked_until"],
        unique=False,
        postgresql_where=sa.text("parked_until IS NOT NULL"),
    )
    op.create_index(
        "tasks_stop_due",
        "tasks",
        ["stop_due_at"],
        unique=False,
        postgresql_where=sa.text("stop_due_at IS NOT NULL"),
    )
    op.create_index(
        "tasks_troubled",
        "tasks",
        ["workspace", "uid"],
        unique=False,
        postgresql_where=sa.text(
            "state IN ('failed', 'interrupted', 'stopping') OR stale OR unsettled > 0"
            " OR authority_revision <> revision OR (stop ->> 'confirmation') = 'forced'"
        ),
    )
    op.create_table(
        "workspaces",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("capacity", sa.Integer(), nullable=True),
        sa.Column("paused_queues", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("workspaces_pkey")),
    )
    op.create_table(
        "access",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("principal", sa.Text(collation="C"), nullable=False),
        sa.Column("roles", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("permission", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("revoked_at", TIME, nullable=True),
        sa.CheckConstraint(
            "permission IN ('read-only', 'workspace-write', 'full-access')", name="known_permission"
        ),
        sa.ForeignKeyConstraint(["principal"], ["principals.name"], name=op.f("access_principal_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("access_pkey")),
    )
    op.create_index(
        "one_live_access",
        "access",
        ["principal", "workspace"],
        unique=True,
        postgresql_where=sa.text("revoked_at IS NULL"),
    )
    op.create_table(
        "occurrences",
        sa.Column("incident_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.BigInteger(), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=True),
        sa.Column("attempt_id", sa.Text(collation="C"), nullable=True),
        sa.Column("operation_id", sa.Text(collation="C"), nullable=True),
        sa.Column("at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["incident_id"], ["incidents.id"], name=op.f("occurrences_incident_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("incident_id", "number", name=op.f("occurrences_pkey")),
    )
    op.create_index("occurrences_of_task", "occurrences", ["task_id", "workspace"], unique=False)
    op.create_table(
        "operations",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("uid", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt_id", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=False),
        sa.Column("target", sa.Text(collation="C"), nullable=False),
        sa.Column("action", sa.Text(collation="C"), nullable=False),
        sa.Column("arguments", sa.JSON(), nullable=True),
        sa.Column("digest", sa.Text(collation="C"), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("proposed_by", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("updated_at", TIME, nullable=False),
        sa.Column("approval", sa.Text(collation="C"), nullable=False),
        sa.Column("decided_by", sa.Text(collation="C"), nullable=True),
        sa.Column("decision_reason", sa.Text(collation="C"), nullable=True),
        sa.Column("approval_expires_at", TIME, nullable=True),
        sa.Column("sends", sa.JSON(), nullable=False),
        sa.Column("lookups", sa.JSON(), nullable=False),
        sa.Column("result", sa.JSON(), nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("resolved_by", sa.Text(collation="C"), nullable=True),
        sa.Column("resolution_reason", sa.Text(collation="C"), nullable=True),
        sa.Column("expire_at", TIME, nullable=True),
        sa.Column("poll_at", TIME, nullable=True),
        sa.Column("polls", sa.Integer(), nullable=False),
        sa.Column("escalate_at", TIME, nullable=True),
        sa.CheckConstraint(
            "state IN ('awaiting_approval', 'approved', 'denied', 'expired', 'in_flight',"
            " 'succeeded', 'failed', 'not_applied', 'received', 'unknown')",
            name="known_state",
        ),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("operations_task_id_workspace_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("operations_pkey")),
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
        unique=False,
        postgresql_where=sa.text("approval = 'awaiting_approval'"),
    )
    op.create_index("operations_by_age", "operations", ["uid"], unique=False)
    op.create_index("operations_of_task", "operations", ["task_id", "workspace", "uid"], unique=False)
    op.create_index(
        "operations_to_escalate",
        "operations",
        ["escalate_at"],
        unique=False,
        postgresql_where=sa.text("escalate_at IS NOT NULL"),
    )
    op.create_index(
        "operations_to_expire",
        "operations",
        ["expire_at"],
        unique=False,
        postgresql_where=sa.text("expire_at IS NOT NULL"),
    )
    op.create_index(
        "operations_to_poll",
        "operations",
        ["poll_at"],
        unique=False,
        postgresql_where=sa.text("poll_at IS NOT NULL"),
    )
    op.create_index(
        "operations_unsettled",
        "operations",
        ["workspace", "digest"],
        unique=False,
        postgresql_where=sa.text("state IN ('in_flight', 'received', 'unknown')"),
    )
    op.create_table(
        "payloads",
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("value", sa.JSON(), nullable=True),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("payloads_task_id_workspace_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("task_id", "workspace", "kind", name=op.f("payloads_pkey")),
    )
    op.create_table(
        "prerequisites",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("upstream_id", sa.Text(collation="C"), nullable=False),
        sa.Column("condition", sa.Text(collation="C"), nullable=False),
        sa.Column("grant_id", sa.Text(collation="C"), nullable=True),
        sa.Column("after_attempt", sa.Integer(), nullable=False),
        sa.Column("met", sa.Boolean(), nullable=False),
        sa.CheckConstraint("condition IN ('reported', 'succeeded', 'accepted')", name="known_condition"),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("prerequisites_task_id_workspace_fkey"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["upstream_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("prerequisites_upstream_id_workspace_fkey"),
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("prerequisites_pkey")),
    )
    op.create_index("prerequisites_of_task", "prerequisites", ["task_id", "workspace"], unique=False)
    op.create_index("prerequisites_on_upstream", "prerequisites", ["upstream_id", "workspace"], unique=False)
    op.create_table(
        "questions",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("uid", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt_id", sa.Text(collation="C"), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("key", sa.Text(collation="C"), nullable=True),
        sa.Column("text", sa.Text(collation="C"), nullable=False),
        sa.Column("options", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("asked_by", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("answer", sa.Text(collation="C"), nullable=True),
        sa.Column("answered_by", sa.Text(collation="C"), nullable=True),
        sa.Column("answered_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("questions_task_id_workspace_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("questions_pkey")),
    )
    op.create_index("questions_by_state", "questions", ["state", "workspace", "uid"], unique=False)
    op.create_index("questions_of_task", "questions", ["task_id", "workspace"], unique=False)
    op.create_table(
        "releases",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("authority", sa.JSON(), nullable=False),
        sa.Column("access_id", sa.Text(collation="C"), nullable=False),
        sa.Column("bindings", sa.JSON(), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("releases_task_id_workspace_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("releases_pkey")),
    )
    op.create_index("one_release_per_attempt", "releases", ["task_id", "workspace", "attempt"], unique=True)
    op.create_table(
        "tokens",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("principal", sa.Text(collation="C"), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.Column("expires_at", TIME, nullable=True),
        sa.Column("revoked_at", TIME, nullable=True),
        sa.ForeignKeyConstraint(["principal"], ["principals.name"], name=op.f("tokens_principal_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("tokens_pkey")),
    )
    op.create_index("tokens_by_hash", "tokens", ["hash"], unique=True)
    op.create_index("tokens_by_principal", "tokens", ["principal"], unique=False)
    op.create_table(
        "attempts",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("release_id", sa.Text(collation="C"), nullable=False),
        sa.Column("queue", sa.Text(collation="C"), nullable=False),
        sa.Column("claimant", sa.Text(collation="C"), nullable=False),
        sa.Column("node", sa.Text(collation="C"), nullable=True),
        sa.Column("session_id", sa.Text(collation="C"), nullable=True),
        sa.Column("token_hash", sa.Text(collation="C"), nullable=False),
        sa.Column("lease_seconds", sa.Integer(), nullable=False),
        sa.Column("stall_seconds", sa.Integer(), nullable=True),
        sa.Column("started_at", TIME, nullable=False),
        sa.Column("heartbeat_at", TIME, nullable=False),
        sa.Column("lease_expires_at", TIME, nullable=False),
        sa.Column("stall_at", TIME, nullable=True),
        sa.Column("deadline_at", TIME, nullable=False),
        sa.Column("progress", sa.JSON(), nullable=True),
        sa.Column("progress_at", TIME, nullable=True),
        sa.Column("stall_noted", sa.Boolean(), nullable=False),
        sa.Column("waiting_on", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("ended_at", TIME, nullable=True),
        sa.Column("ending", sa.Text(collation="C"), nullable=True),
        sa.Column("outcome", sa.Text(collation="C"), nullable=True),
        sa.Column("confirmed", sa.Boolean(), nullable=False),
        sa.Column("closing_digest", sa.Text(collation="C"), nullable=True),
        sa.Column("late_reports", sa.ARRAY(sa.Text()), nullable=False),
        sa.CheckConstraint("(ended_at IS NULL) = (ending IS NULL)", name="ended_for_a_reason"),
        sa.ForeignKeyConstraint(
            ["release_id"], ["releases.id"], name=op.f("attempts_release_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("attempts_pkey")),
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
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt_id", sa.Text(collation="C"), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("outcome", sa.Text(collation="C"), nullable=False),
        sa.Column("exit_code", sa.BigInteger(), nullable=True),
        sa.Column("summary", sa.Text(collation="C"), nullable=True),
        sa.Column("error", sa.JSON(), nullable=True),
        sa.Column("output", sa.JSON(), nullable=True),
        sa.Column("output_bytes", sa.Integer(), nullable=False),
        sa.Column("reported_by", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.CheckConstraint("outcome = 'failed' OR coalesce(exit_code, 0) = 0", name="nonzero_exit_fails"),
        sa.ForeignKeyConstraint(
            ["attempt_id"], ["attempts.id"], name=op.f("reports_attempt_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("reports_pkey")),
    )
    op.create_index("one_report_per_attempt", "reports", ["attempt_id"], unique=True)
    op.create_table(
        "reviews",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=False),
        sa.Column("report_id", sa.Text(collation="C"), nullable=False),
        sa.Column("decision", sa.Text(collation="C"), nullable=False),
        sa.Column("comment", sa.Text(collation="C"), nullable=True),
        sa.Column("reviewer", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(
            ["report_id"], ["reports.id"], name=op.f("reviews_report_id_fkey"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("reviews_pkey")),
    )
    op.create_index("one_review_per_report", "reviews", ["report_id"], unique=True)
    _create_the_rest()


def _create_the_rest() -> None:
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
