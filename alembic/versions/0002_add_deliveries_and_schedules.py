"""Add deliveries and schedules"""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.create_table(
        "channels",
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("url", sa.Text(collation="C"), nullable=False),
        sa.Column("origin", sa.Text(collation="C"), nullable=False),
        sa.Column("secret", sa.Text(collation="C"), nullable=True),
        sa.Column("old_secret", sa.Text(collation="C"), nullable=True),
        sa.Column("old_secret_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("status", sa.Text(collation="C"), nullable=False),
        sa.Column("error", sa.Text(collation="C"), nullable=True),
        sa.Column("tried_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("set_by", sa.Text(collation="C"), nullable=False),
        sa.Column("set_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("topics", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("principal", sa.Text(collation="C"), nullable=True),
        sa.Column("min_severity", sa.Text(collation="C"), nullable=False),
        sa.Column("min_count", sa.Integer(), nullable=False),
        sa.Column("remind_seconds", sa.Integer(), nullable=True),
        sa.Column("max_tries", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name", name=op.f("channels_pkey")),
    )
    op.create_table(
        "push_workers",
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("url", sa.Text(collation="C"), nullable=False),
        sa.Column("origin", sa.Text(collation="C"), nullable=False),
        sa.Column("secret", sa.Text(collation="C"), nullable=True),
        sa.Column("old_secret", sa.Text(collation="C"), nullable=True),
        sa.Column("old_secret_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("status", sa.Text(collation="C"), nullable=False),
        sa.Column("error", sa.Text(collation="C"), nullable=True),
        sa.Column("tried_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("set_by", sa.Text(collation="C"), nullable=False),
        sa.Column("set_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("queues", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("max_tasks", sa.Integer(), nullable=False),
        sa.Column("token_key", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name", name=op.f("push_workers_pkey")),
    )
    op.create_table(
        "schedules",
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("hash", sa.Text(collation="C"), nullable=False),
        sa.Column("name", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("cron", sa.Text(collation="C"), nullable=True),
        sa.Column("every_seconds", sa.Integer(), nullable=True),
        sa.Column("timezone", sa.Text(collation="C"), nullable=False),
        sa.Column("grace_seconds", sa.Integer(), nullable=False),
        sa.Column("overlap", sa.Text(collation="C"), nullable=False),
        sa.Column("delivery", sa.JSON(), nullable=False),
        sa.Column("task", sa.JSON(), nullable=False),
        sa.Column("declared", sa.Boolean(), nullable=False),
        sa.Column("access_id", sa.Text(collation="C"), nullable=False),
        sa.Column("set_by", sa.Text(collation="C"), nullable=False),
        sa.Column("set_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("paused", sa.JSON(), nullable=True),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("next_slot_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_slot_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("last_slot_state", sa.Text(collation="C"), nullable=True),
        sa.CheckConstraint("(cron IS NULL) <> (every_seconds IS NULL)", name="says_when"),
        sa.PrimaryKeyConstraint("name", "workspace", name=op.f("schedules_pkey")),
    )
    op.create_index(
        "schedules_due", "schedules", ["due_at"], unique=False, postgresql_where=sa.text("due_at IS NOT NULL")
    )
    op.create_table(
        "deliveries",
        sa.Column("id", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("kind", sa.Text(collation="C"), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("type", sa.Text(collation="C"), nullable=False),
        sa.Column("title", sa.Text(collation="C"), nullable=False),
        sa.Column("text", sa.Text(collation="C"), nullable=False),
        sa.Column("page", sa.Text(collation="C"), nullable=True),
        sa.Column("data", sa.JSON(), nullable=True),
        sa.Column("task_id", sa.Text(collation="C"), nullable=True),
        sa.Column("attempt_id", sa.Text(collation="C"), nullable=True),
        sa.Column("report_id", sa.Text(collation="C"), nullable=True),
        sa.Column("incident_id", sa.Text(collation="C"), nullable=True),
        sa.Column("channel", sa.Text(collation="C"), nullable=True),
        sa.Column("worker", sa.Text(collation="C"), nullable=True),
        sa.Column("lane", sa.Text(collation="C"), nullable=True),
        sa.Column("tries", sa.Integer(), nullable=False),
        sa.Column("refusals", sa.Integer(), nullable=False),
        sa.Column("earlier_tries", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text(collation="C"), nullable=True),
        sa.Column("reason", sa.Text(collation="C"), nullable=True),
        sa.Column("reference", sa.Text(collation="C"), nullable=True),
        sa.Column("next_try_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("receipt_due_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("remind_at", sa.DateTime(timezone=True), nullable=True),
        sa.CheckConstraint(
            "(state = 'pending') = (next_try_at IS NOT NULL OR receipt_due_at IS NOT NULL)",
            name="pending_is_followed_up",
        ),
        sa.CheckConstraint("state <> 'suppressed' OR reason IS NOT NULL", name="suppressed_for_a_reason"),
        sa.CheckConstraint(
            "state IN ('pending', 'delivered', 'suppressed', 'failed', 'unknown')", name="known_state"
        ),
        sa.ForeignKeyConstraint(
            ["incident_id"], ["incidents.id"], name=op.f("deliveries_incident_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"],
            ["tasks.id", "tasks.workspace"],
            name=op.f("deliveries_task_id_workspace_fkey"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("deliveries_pkey")),
    )
    op.create_index(
        "deliveries_awaiting_receipt",
        "deliveries",
        ["receipt_due_at"],
        unique=False,
        postgresql_where=sa.text("receipt_due_at IS NOT NULL"),
    )
    op.create_index(
        "deliveries_not_done",
        "deliveries",
        ["workspace", "state"],
        unique=False,
        postgresql_where=sa.text("state IN ('pending', 'failed', 'unknown')"),
    )
    op.create_index(
        "deliveries_of_incident",
        "deliveries",
        ["incident_id"],
        unique=False,
        postgresql_where=sa.text("incident_id IS NOT NULL"),
    )
    op.create_index(
        "deliveries_of_task",
        "deliveries",
        ["task_id"],
        unique=False,
        postgresql_where=sa.text("task_id IS NOT NULL"),
    )
    op.create_index(
        "deliveries_to_remind",
        "deliveries",
        ["remind_at"],
        unique=False,
        postgresql_where=sa.text("remind_at IS NOT NULL"),
    )
    op.create_index(
        "deliveries_to_try",
        "deliveries",
        ["workspace", "lane", "next_try_at"],
        unique=False,
        postgresql_where=sa.text("next_try_at IS NOT NULL"),
    )
    op.create_table(
        "slots",
        sa.Column("schedule", sa.Text(collation="C"), nullable=False),
        sa.Column("workspace", sa.Text(collation="C"), nullable=False),
        sa.Column("due_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("state", sa.Text(collation="C"), nullable=False),
        sa.Column("task_id", sa.Text(collation="C"), nullable=True),
        sa.Column("detail", sa.Text(collation="C"), nullable=True),
        sa.Column("recorded_at", sa.DateTime(timezone=True), nullable=False),
        sa.CheckConstraint("state IN ('ran', 'skipped', 'missed')", name="known_state"),
        sa.ForeignKeyConstraint(
            ["schedule", "workspace"],
            ["schedules.name", "schedules.workspace"],
            name=op.f("slots_schedule_workspace_fkey"),
        ),
        sa.PrimaryKeyConstraint("schedule", "workspace", "due_at", name=op.f("slots_pkey")),
    )
    op.add_column("tasks", sa.Column("delivery", sa.JSON(), nullable=True))
    op.add_column("tasks", sa.Column("schedule", sa.Text(collation="C"), nullable=True))
    op.add_column(
        "tasks", sa.Column("declared", sa.Boolean(), server_default=sa.text("false"), nullable=False)
    )
    op.add_column("tasks", sa.Column("delivery_id", sa.Text(collation="C"), nullable=True))
    op.add_column("tasks", sa.Column("delivery_state", sa.Text(collation="C"), nullable=True))
    op.create_index(
        "tasks_of_schedule",
        "tasks",
        ["schedule", "uid"],
        unique=False,
        postgresql_where=sa.text("schedule IS NOT NULL"),
    )
    op.create_index(
        "tasks_open_runs",
        "tasks",
        ["schedule", "workspace"],
        unique=False,
        postgresql_where=sa.text("schedule IS NOT NULL AND state IN ('inbox', 'active', 'stopping')"),
    )
    op.create_index(
        "tasks_undelivered",
        "tasks",
        ["workspace", "uid"],
        unique=False,
        postgresql_where=sa.text("delivery_state IN ('failed', 'unknown')"),
    )
    op.add_column(
        "workspaces", sa.Column("channels", sa.ARRAY(sa.Text()), server_default="{}", nullable=False)
    )
    op.add_column("workspaces", sa.Column("push_workers", sa.Integer(), server_default="0", nullable=False))
