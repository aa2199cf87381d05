"""What must hold after any test, whatever it did."""

from requal.audit.verify import verify
from requal.rules.dependencies import shortfall
from requal.store.database.reads import build
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.tasks import TaskRow
from tests.harness.actors import Actor

_MISCOUNTED = """
    SELECT id FROM tasks t
    WHERE (edges, unmet) <> (SELECT count(*), count(*) FILTER (WHERE NOT met) FROM prerequisites
                             WHERE (task_id, workspace) = (t.id, t.workspace))
       OR (operations, unsettled) <> (
              SELECT count(*), count(*) FILTER (WHERE state IN ('in_flight', 'received', 'unknown'))
              FROM operations WHERE (task_id, workspace) = (t.id, t.workspace))
       OR (children, open_children) <> (SELECT count(*), count(*) FILTER (WHERE NOT ended) FROM tasks
                                        WHERE (parent, workspace) = (t.id, t.workspace))
       OR state = 'stopped' AND open_children > 0
       OR state = 'active' AND (SELECT ended_at IS NOT NULL FROM attempts WHERE id = t.attempt_id)
       OR state NOT IN ('active', 'stopping')
          AND (SELECT ended_at IS NULL FROM attempts WHERE id = t.attempt_id)
"""
_STALE_BUT_UNMARKED = """
    SELECT t.id
    FROM tasks t JOIN releases r ON r.id = t.release_id, json_array_elements(r.bindings) b, tasks u
    WHERE (u.id, u.workspace) = (b ->> 'task', t.workspace) AND NOT t.stale
      AND (u.stale OR u.report_id IS DISTINCT FROM b ->> 'report_id')
      AND (b ->> 'grant_id' IS NULL
           OR EXISTS (SELECT FROM prerequisites WHERE task_id = t.id AND grant_id = b ->> 'grant_id'))
"""


async def check_invariants(server):
    assert await server.sql(_MISCOUNTED) == []
    assert await server.sql(_STALE_BUT_UNMARKED) == []
    for edge, upstream in await server.sql(
        """SELECT to_json(p), to_json(u)
           FROM prerequisites p JOIN tasks u ON (u.id, u.workspace) = (p.upstream_id, p.workspace)"""
    ):
        assert edge["met"] == (shortfall(EdgeRow(**edge), *build(TaskRow, [upstream])) is None), edge

    auditor = Actor(server.http, f"auditor-{server.admin.token}")  # the test may have revoked its admin
    await server.replica.ensure_principal("auditor", ["admin"], auditor.token)
    for (workspace,) in await server.sql("SELECT name FROM workspaces"):
        export = await auditor.within(workspace).send("GET", "/v1/export")
        assert verify(export.text.split("\n")).faults == []
