"""Connected targets, and the answers that the gateway stores."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

TEXT = sa.Text(collation="C")
TEXTS = sa.ARRAY(sa.Text())
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    _targets()
    _exchanges()
    op.create_index("operations_by_digest", "operations", ["task_id", "digest"])
    op.create_index("operations_of_target", "operations", ["workspace", "target", "uid"])


def _targets() -> None:
    op.add_column("targets", sa.Column("connection", sa.JSON()))
    op.add_column("targets", sa.Column("reads", TEXTS))
    op.add_column("targets", sa.Column("repeatable", TEXTS))
    for name, kind, default in (
        ("pass_headers", TEXTS, "{}"),
        ("idempotency_header", TEXT, "Idempotency-Key"),
        ("evidence", sa.JSON(), "[]"),
    ):
        op.add_column("targets", sa.Column(name, kind, nullable=False, server_default=default))
        op.alter_column("targets", name, server_default=None)


def _exchanges() -> None:
    op.create_table(
        "exchanges",
        sa.Column("id", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("task_id", TEXT, nullable=False),
        sa.Column("target", TEXT, nullable=False),
        sa.Column("attempt_id", TEXT, nullable=False),
        sa.Column("written_at", TIME, nullable=False),
        sa.Column("answered_at", TIME),
        sa.Column("status", sa.Integer()),
        sa.Column("headers", sa.JSON(), nullable=False),
        sa.Column("body", TEXT, nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(
            ["task_id", "workspace"], ["tasks.id", "tasks.workspace"], ondelete="CASCADE"
        ),
    )
    op.create_index("exchanges_of_task", "exchanges", ["task_id", "workspace", "written_at"])
