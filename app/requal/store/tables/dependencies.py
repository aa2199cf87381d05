from sqlalchemy import ForeignKeyConstraint, Index, PrimaryKeyConstraint, text

from requal.contract.states import Condition
from requal.store.tables.base import Row, Str, belongs_to_task, one_of

UNMET_HOLD = "grant_id IS NOT NULL AND NOT met"


class EdgeRow(Row):
    """One prerequisite. It changes only under the lock of the task that waits."""

    id: Str[str]
    workspace: Str[str]
    task_id: Str[str]
    upstream_id: Str[str]
    condition: Str[Condition]
    grant_id: Str[str | None] = None
    after_attempt: int = 0
    met: bool = False
    child: bool = False  # its parent has yielded until it ends


class EdgeTable(EdgeRow, table=True):
    __tablename__ = "prerequisites"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        ForeignKeyConstraint(["upstream_id", "workspace"], ["tasks.id", "tasks.workspace"]),
        one_of("condition", Condition),
        Index("prerequisites_of_task", "task_id", "workspace"),
        Index("prerequisites_on_upstream", "upstream_id", "workspace"),
        Index("holds_unmet", "workspace", postgresql_where=text(UNMET_HOLD)),
    )


class FormerEdgeRow(Row):
    """A prerequisite that was edited away or lifted after a release had bound it. It keeps the upstream."""

    id: Str[str]
    workspace: Str[str]
    task_id: Str[str]
    upstream_id: Str[str]


class FormerEdgeTable(FormerEdgeRow, table=True):
    __tablename__ = "former_prerequisites"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        ForeignKeyConstraint(["upstream_id", "workspace"], ["tasks.id", "tasks.workspace"]),
        Index("former_prerequisites_of_task", "task_id", "workspace"),
        Index("former_prerequisites_on_upstream", "upstream_id", "workspace"),
    )
