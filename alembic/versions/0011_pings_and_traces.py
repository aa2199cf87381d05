"""Ping URLs, and the trace that a task belongs to."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.add_column("tasks", sa.Column("trace_id", TEXT))
    op.add_column("schedules", sa.Column("ping_key", TEXT))
    op.add_column("schedules", sa.Column("ping_hash", TEXT))
    op.add_column("schedules", sa.Column("pings_paid_until", sa.DateTime(timezone=True)))
    # A server that has a secret key encrypts these as it starts.
    op.execute("UPDATE schedules SET ping_key = gen_random_uuid() WHERE kind = 'expect' AND NOT removed")
    op.execute("UPDATE schedules SET ping_hash = encode(sha256(convert_to(ping_key, 'UTF8')), 'hex')")
    op.create_index(
        "schedules_by_ping",
        "schedules",
        ["ping_hash"],
        unique=True,
        postgresql_where=sa.text("ping_hash IS NOT NULL"),
    )
