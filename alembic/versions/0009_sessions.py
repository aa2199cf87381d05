"""Sessions, and people who sign on through a provider."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.add_column("principals", sa.Column("subject", TEXT))
    op.create_index("principals_by_subject", "principals", ["subject"], unique=True)
    op.add_column("tokens", sa.Column("started_with", TEXT))
