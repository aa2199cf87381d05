"""Incidents that mend, runs that only their cron repeats, and retries that wait for the attempt before."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

TEXT = sa.Text(collation="C")
TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    # A statement that waits for a table lock makes every request to that table queue behind it.
    op.execute(sa.text("SET LOCAL lock_timeout = '5s'"))
    op.alter_column("deliveries", "lane", new_column_name="destination")
    _grants()
    _incidents()
    _tasks()


def _grants() -> None:
    unmet = sa.text("grant_id IS NOT NULL AND NOT met")
    op.create_index("holds_unmet", "prerequisites", ["workspace"], postgresql_where=unmet)
    op.add_column("grants", sa.Column("revoked_at", TIME))
    op.add_column("grants", sa.Column("revocation_reason", TEXT))
    op.execute(
        """UPDATE grants g
           SET revoked_at = (e.body::json ->> 'at')::timestamptz,
               revocation_reason = e.payload::json ->> 'reason'
           FROM events e WHERE g.state = 'revoked'
           AND (e.subject, e.workspace) = ('grant/' || g.id, g.workspace)
           AND e.body::json ->> 'kind' = 'grant.revoked'"""
    )


def _incidents() -> None:
    op.add_column("incidents", sa.Column("about", TEXT))
    op.add_column("incidents", sa.Column("mended_at", TIME))
    op.execute(
        r"""UPDATE incidents SET about = CASE kind
                WHEN 'missed_run' THEN substring(title FROM '^Schedule (\S+) missed')
                ELSE substring(title FROM 'through channel (\S+)$') END
            WHERE kind IN ('missed_run', 'undelivered_alert')"""
    )
    op.drop_index("one_open_incident", "incidents")
    op.create_index(
        "one_open_incident",
        "incidents",
        ["workspace", "signature"],
        unique=True,
        postgresql_where=sa.text("state <> 'closed' AND mended_at IS NULL"),
    )


def _tasks() -> None:
    op.add_column("tasks", sa.Column("ending_due_at", TIME))
    op.add_column("tasks", sa.Column("external", sa.Boolean(), nullable=False, server_default=sa.false()))
    # With no default, a replica of the first release, which would ignore all new limits, can write no task.
    op.alter_column("tasks", "external", server_default=None)
    # Only an outside cron's run is dispatched in the transaction that creates it.
    op.execute(
        """UPDATE tasks t SET external = true FROM releases r
           WHERE t.schedule IS NOT NULL AND (r.task_id, r.workspace, r.attempt) = (t.id, t.workspace, 1)
           AND r.created_at = t.created_at"""
    )
