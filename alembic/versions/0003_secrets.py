"""Encrypted secrets."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.create_table(
        "secrets",
        sa.Column("workspace", TEXT, nullable=False),
        sa.Column("name", TEXT, nullable=False),
        sa.Column("value", TEXT, nullable=False),
        sa.Column("set_by", TEXT, nullable=False),
        sa.Column("set_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("workspace", "name", name="secrets_pkey"),
        sa.CheckConstraint("starts_with(value, 'encrypted ')", name="encrypted"),
    )
