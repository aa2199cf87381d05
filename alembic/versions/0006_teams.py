"""Reruns, judging tasks and child tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.add_column("tasks", sa.Column("parent", TEXT))
    op.add_column("tasks", sa.Column("root", TEXT))
    _add_filled("depth", sa.Integer(), "0")
    op.create_index(
        "tasks_of_parent",
        "tasks",
        ["parent", "workspace", "uid"],
        postgresql_where=sa.text("parent IS NOT NULL"),
    )
    op.create_index(
        "tasks_of_root", "tasks", ["root", "workspace"], postgresql_where=sa.text("root IS NOT NULL")
    )


def _add_filled(name: str, type_: sa.Integer | sa.Boolean | sa.Text, value: str) -> None:
    op.add_column("tasks", sa.Column(name, type_, nullable=False, server_default=value))
    op.alter_column("tasks", name, server_default=None)
