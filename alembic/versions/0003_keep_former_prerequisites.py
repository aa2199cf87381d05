"""Keep former prerequisites, so that pruning keeps what old releases quote."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    task = ["tasks.id", "tasks.workspace"]
    op.create_table(
        "former_prerequisites",
        *(
            sa.Column(name, sa.Text(collation="C"), nullable=False)
            for name in ("id", "workspace", "task_id", "upstream_id")
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.ForeignKeyConstraint(["task_id", "workspace"], task, ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["upstream_id", "workspace"], task),
    )
    op.create_index("former_prerequisites_of_task", "former_prerequisites", ["task_id", "workspace"])
    op.create_index("former_prerequisites_on_upstream", "former_prerequisites", ["upstream_id", "workspace"])
