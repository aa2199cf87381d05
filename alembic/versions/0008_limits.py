"""Usage, budgets, and limits on queues and keys."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

TEXT = sa.Text(collation="C")
READY = "state = 'inbox' AND unmet = 0 AND parked_until IS NULL"
KEY = sa.text("(concurrency ->> 'key'::text)")
ASSIGNEE = sa.text("coalesce(assignee, ''::text)")
BEST_FIRST = sa.text("priority DESC"), "uid"


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.add_column("tasks", sa.Column("budget", sa.JSON()))
    op.add_column("tasks", sa.Column("concurrency", sa.JSON()))
    op.add_column("attempts", sa.Column("usage", sa.JSON()))
    op.add_column("workspaces", sa.Column("budget", sa.JSON()))
    for table, column, kind, value in (
        ("tasks", "awaits_key", sa.Boolean(), "false"),
        ("attempts", "over_budget", sa.Boolean(), "false"),
        ("workspaces", "queue_limits", sa.JSON(), "{}"),
    ):
        op.add_column(table, sa.Column(column, kind, nullable=False, server_default=value))
        op.alter_column(table, column, server_default=None)
    _indexes()
    _tables()


def _indexes() -> None:
    op.drop_index("tasks_claimable", "tasks")
    op.create_index(
        "tasks_claimable",
        "tasks",
        ["workspace", "queue", ASSIGNEE, *BEST_FIRST],
        postgresql_where=sa.text(f"{READY} AND NOT awaits_key"),
    )
    limit = sa.text("((concurrency ->> 'limit'::text)::integer)")
    op.create_index(
        "tasks_in_line",
        "tasks",
        ["workspace", KEY, "queue", ASSIGNEE, limit, *BEST_FIRST],
        postgresql_where=sa.text(f"concurrency IS NOT NULL AND {READY} AND NOT external"),
    )
    op.create_index(
        "tasks_using_key",
        "tasks",
        ["workspace", KEY],
        postgresql_where=sa.text("concurrency IS NOT NULL AND state IN ('active', 'stopping')"),
    )


def _tables() -> None:
    amounts = ("micro_usd", "input_tokens", "output_tokens")
    op.create_table(
        "task_usage",
        sa.Column("workspace", TEXT),
        sa.Column("task_id", TEXT),
        sa.Column("tree", sa.Boolean()),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in amounts),
        sa.PrimaryKeyConstraint("task_id", "workspace", "tree"),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
    )
    op.create_table(
        "daily_usage",
        sa.Column("workspace", TEXT),
        sa.Column("day", sa.Date()),
        sa.Column("queue", TEXT),
        *(sa.Column(name, sa.BigInteger(), nullable=False) for name in amounts),
        sa.PrimaryKeyConstraint("day", "workspace", "queue"),
    )
    op.create_table(
        "dispatches",
        sa.Column("workspace", TEXT),
        sa.Column("queue", TEXT),
        sa.Column("at", sa.DateTime(timezone=True)),
        sa.Column("attempt_id", TEXT),
        sa.PrimaryKeyConstraint("queue", "workspace", "at", "attempt_id"),
    )
