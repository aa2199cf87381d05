"""Standing and automatic grants, and attempts' logs."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

TEXT = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    _grants()
    _logs()


def _grants() -> None:
    op.add_column("grants", sa.Column("scope", sa.JSON()))
    op.add_column("grants", sa.Column("max_uses_per_task", sa.Integer()))
    op.add_column("grants", sa.Column("suspended_at", TIME))
    for column in (
        sa.Column("automatic", sa.ARRAY(sa.Text()), nullable=False, server_default="{}"),
        sa.Column("backoff_seconds", sa.Integer(), nullable=False, server_default="5"),
        sa.Column("suspend_after", sa.Integer(), nullable=False, server_default="5"),
        sa.Column("failures", sa.Integer(), nullable=False, server_default="0"),
    ):
        op.add_column("grants", column)
        op.alter_column("grants", column.name, server_default=None)
    op.create_table(
        "grant_uses",
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("grant_id", TEXT, nullable=False),
        sa.Column("uses", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("task_id", "workspace", "grant_id"),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["grant_id"], ["grants.id"]),
    )
    op.create_index("uses_of_grant", "grant_uses", ["grant_id"])


def _logs() -> None:
    op.create_table(
        "log_chunks",
        sa.Column("attempt_id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("last_line", sa.BigInteger(), nullable=False),
        sa.Column("total_bytes", sa.BigInteger(), nullable=False),
        sa.Column("at", TIME, nullable=False),
        sa.Column("text", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("attempt_id", "last_line"),
    )
    op.create_index("log_chunks_by_age", "log_chunks", ["at"])
