"""Where in the ledger the decisions are, and which earlier operations were identical to one."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.create_table(
        "decisions",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("subject", TEXT, nullable=False),
        sa.Column("seq", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", TEXT, nullable=False),
        sa.Column("kind", TEXT, nullable=False),
        sa.Column("operation_id", TEXT),
        sa.PrimaryKeyConstraint("subject", "workspace", "seq", name="decisions_pkey"),
    )
    op.create_index("decisions_by_time", "decisions", ["at", "subject", "seq"])
    op.create_index("operations_identical", "operations", ["digest", "workspace", "uid"])
    # The LIKEs spare most events from being parsed.
    op.execute(
        """INSERT INTO decisions
           SELECT workspace, subject, seq, (body::json ->> 'at')::timestamptz, body::json ->> 'actor',
                  body::json ->> 'kind', body::json #>> '{data,operation_id}'
           FROM events WHERE (subject LIKE 'grant/%' OR body LIKE '%"kind"_"operation.%')
           AND body::json ->> 'kind' IN (
               'operation.approved', 'operation.denied', 'operation.resolved', 'grant.approved',
               'grant.denied', 'grant.revoked', 'grant.resumed', 'grant.holds_lifted')"""
    )
