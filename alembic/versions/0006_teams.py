"""Reruns, judging tasks and child tasks."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

TEXT = sa.Text(collation="C")


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    for name in ("judges", "judge_access_id", "parent", "root", "spec_digest", "limited_attempt_id"):
        op.add_column("tasks", sa.Column(name, TEXT))
    op.add_column("tasks", sa.Column("delegation", sa.JSON()))
    _add_filled("tasks", "on_stale", TEXT, "hold")
    _add_filled("tasks", "max_reruns", sa.Integer(), "3")
    for name in ("depth", "children", "open_children", "descendants", "reruns"):
        _add_filled("tasks", name, sa.Integer(), "0")
    for name in ("ended", "ancestor_stopped", "reruns_noted", "delegation_noted"):
        _add_filled("tasks", name, sa.Boolean(), "false")
    _add_filled("prerequisites", "child", sa.Boolean(), "false")
    op.create_check_constraint("children_add_up", "tasks", "open_children BETWEEN 0 AND children")
    op.create_index(
        "tasks_of_parent",
        "tasks",
        ["parent", "workspace", "uid"],
        postgresql_where=sa.text("parent IS NOT NULL"),
    )
    op.create_index(
        "tasks_of_root", "tasks", ["root", "workspace"], postgresql_where=sa.text("root IS NOT NULL")
    )


def _add_filled(table: str, name: str, type_: sa.Integer | sa.Boolean | sa.Text, value: str) -> None:
    op.add_column(table, sa.Column(name, type_, nullable=False, server_default=value))
    op.alter_column(table, name, server_default=None)
