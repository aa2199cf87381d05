"""Finds, across all workspaces, what the watchdog has to do. Each query gives a workspace and an id."""

from collections import defaultdict

from requal.store.database.pool import Connection
from requal.store.tables.tasks import CLAIMABLE, HOLDS_KEY, OCCUPIES

_NOW = "(SELECT requal_now())"


def _reached(table: str, column: str) -> str:
    return f"SELECT workspace, id FROM {table} WHERE {column} <= {_NOW} ORDER BY {column}"


ATTEMPTS = f"""
    SELECT workspace, id FROM attempts WHERE ended_at IS NULL
    AND least(lease_expires_at, deadline_at,
              CASE WHEN NOT stall_noted AND waiting_on = '{{}}' THEN stall_at END) <= {_NOW}"""
STOPS = _reached("tasks", "stop_due_at")
PARKED_TASKS = _reached("tasks", "parked_until")
APPROVALS = _reached("operations", "expire_at")
UNKNOWN_OPERATIONS = _reached("operations", "escalate_at")
RECEIPTS = _reached("deliveries", "receipt_due_at")
REMINDERS = _reached("deliveries", "remind_at")
SCHEDULES = f"SELECT workspace, name FROM schedules WHERE due_at <= {_NOW} ORDER BY due_at"
GRANTS = f"SELECT workspace, id FROM grants WHERE state = 'effective' AND expires_at <= {_NOW}"
# Any other rerun follows at once from its cause. These had to wait for their continuity key.
RERUNS = f"""
    SELECT workspace, id FROM tasks t
    WHERE stale AND on_stale = 'rerun' AND reruns < max_reruns AND state IN ('done', 'failed')
      AND continuity_key IS NOT NULL AND unsettled = 0 AND NOT ancestor_stopped AND NOT external
      AND NOT EXISTS (SELECT FROM tasks WHERE (workspace, continuity_key) = (t.workspace, t.continuity_key)
                      AND {HOLDS_KEY})"""
FEEDS = """SELECT name, name FROM workspaces
           WHERE EXISTS (SELECT FROM event_batches WHERE workspace = name AND position IS NULL OFFSET 0)"""

_FIRST_IN_DESTINATION = """SELECT workspace, destination, next_try_at FROM deliveries
    WHERE next_try_at IS NOT NULL {} ORDER BY workspace, destination, next_try_at LIMIT 1"""
_BEYOND = "AND (workspace, destination) > (l.workspace, l.destination)"
# It steps from one destination of the outbox to the next, so a long backlog costs no more than a short one.
DESTINATIONS = f"""
    WITH RECURSIVE destinations AS (
        ({_FIRST_IN_DESTINATION.format("")}) UNION ALL
        SELECT following.* FROM destinations l,
        LATERAL ({_FIRST_IN_DESTINATION.format(_BEYOND)}) following
    )
    SELECT workspace, destination FROM destinations WHERE next_try_at <= {_NOW}"""
PUSH_WORKERS = f"""
    SELECT workspace, name FROM push_workers p WHERE EXISTS (
        SELECT FROM tasks WHERE workspace = p.workspace AND queue = ANY(p.queues) AND {CLAIMABLE}
        AND coalesce(assignee, '') IN ('', p.name) AND NOT external
        AND coalesce(greatest(not_before, ending_due_at) <= {_NOW}, true) OFFSET 0)"""


def unclaimed(seconds: int) -> str:
    """Tasks that have been ready this long, in a queue that no worker who may take them has served since."""
    since = f"{_NOW} - interval '{seconds} s'"
    return f"""
        SELECT t.workspace, t.id FROM tasks t JOIN workspaces w ON w.name = t.workspace
        WHERE {CLAIMABLE} AND NOT unclaimed_noted AND ready_at <= {since}
          AND until_operation IS NULL AND until_question IS NULL
          AND NOT EXISTS (SELECT FROM operations o
                          WHERE (o.task_id, o.workspace) = (t.id, t.workspace) AND o.state = 'unknown')
          AND w.paused_queues -> t.queue IS NULL AND (SELECT paused IS NULL FROM service)
          AND (w.capacity IS NULL
               OR w.capacity > (SELECT count(*) FROM tasks WHERE workspace = w.name AND {OCCUPIES}))
          AND NOT EXISTS (SELECT FROM sightings s WHERE (s.workspace, s.queue) = (t.workspace, t.queue)
                          AND s.name = coalesce(t.assignee, s.name) AND s.seen_at > {since})"""


LIVE_ATTEMPTS = "SELECT workspace, id FROM attempts WHERE ended_at IS NULL"


async def find(connection: Connection, query: str, most: int | None) -> dict[str, list[str]]:
    ids_by_workspace = defaultdict(list)
    for workspace, id_ in await connection.fetch(f"{query} LIMIT $1", most):
        ids_by_workspace[workspace].append(id_)
    return ids_by_workspace
