"""Policy with conditions, several approvers and limits."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

TEXT = sa.Text(collation="C")
TEXTS = sa.ARRAY(sa.Text())


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    for column in ("name", "when"):
        op.add_column("policies", sa.Column(column, TEXT))
    op.add_column("policies", sa.Column("limit", sa.JSON()))
    _add_filled("policies", "approvals", sa.Integer(), "1")
    _add_filled("policies", "approvers", TEXTS, "{}")
    _add_filled("access", "groups", TEXTS, "{}")
    _operations()
    _spends()


def _operations() -> None:
    _add_filled("operations", "rules", sa.JSON(), "[]")
    _add_filled("operations", "approvals", sa.JSON(), "[]")
    op.add_column("operations", sa.Column("counted_keys", TEXTS))
    op.execute(
        """UPDATE operations SET approvals = json_build_array(json_build_object(
               'by', decided_by, 'reason', decision_reason, 'expires_at', approval_expires_at))
           WHERE approval = 'approved' AND decided_by IS NOT NULL"""
    )


def _spends() -> None:
    op.create_table(
        "policy_spends",
        sa.Column("idempotency_key", TEXT, nullable=False),
        sa.Column("counter", TEXT, nullable=False),
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("bucket", TEXT, nullable=False),
        sa.Column("amount", sa.Numeric(), nullable=False),
        sa.Column("spent_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("disproved", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("idempotency_key", "counter", name="policy_spends_pkey"),
        sa.CheckConstraint("amount >= 0", name="no_negative_spend"),
    )
    op.create_index("policy_spends_in_window", "policy_spends", ["counter", "bucket", "spent_at"])
    op.create_index("policy_spends_by_age", "policy_spends", ["spent_at"])


def _add_filled(table: str, name: str, kind: sa.types.TypeEngine, value: str) -> None:
    op.add_column(table, sa.Column(name, kind, nullable=False, server_default=value))
    op.alter_column(table, name, server_default=None)
