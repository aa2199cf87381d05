from collections import defaultdict

from requal.store.database.session import AND, LOCK, Session
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.tasks import TaskRow


async def of_tasks(db: Session, tasks: list[TaskRow]) -> defaultdict[str, list[EdgeRow]]:
    """With those that this transaction holds, written or not. If they are all, nothing is read."""
    edges: defaultdict[str, list[EdgeRow]] = defaultdict(list)
    counts = {task.id: task.edges for task in tasks if task.edges}
    found = {edge.id: edge for edge in db.held(EdgeRow) if edge.task_id in counts}
    if len(found) != sum(counts.values()):
        sql = "SELECT * FROM prerequisites WHERE workspace = $1 AND task_id = ANY($2)"
        found |= {edge.id: edge for edge in await db.rows(EdgeRow, sql, list(counts))}
    for _, edge in sorted(found.items()):
        edges[edge.task_id].append(edge)
    return edges


async def lock_dependants(db: Session, upstream_ids: list[str]) -> list[tuple[EdgeRow, TaskRow]]:
    """Each edge from one of these tasks, which the caller has locked, and the task that it holds up.

    Not their parents, whose locks come later.
    """
    edges = "prerequisites WHERE workspace = $1 AND upstream_id = ANY($2) AND NOT child"
    # The edges are locked too, and after all the tasks, to see what an edit changed while we waited.
    pairs = await db.pairs(
        TaskRow,
        EdgeRow,
        f"""WITH t AS MATERIALIZED (
                SELECT * FROM tasks WHERE workspace = $1 AND id = ANY(ARRAY(SELECT task_id FROM {edges}))
                ORDER BY id {LOCK}
            ), e AS MATERIALIZED (SELECT * FROM {edges} AND (SELECT count(*) FROM t) > 0 {LOCK})
            SELECT t.*, {AND}, e.* FROM t FULL JOIN e ON e.task_id = t.id ORDER BY e.id""",
        upstream_ids,
        locked=True,
    )
    return [(edge, task) for task, edge in pairs if edge]


async def to_parents(db: Session, child_ids: list[str]) -> list[EdgeRow]:
    """The caller holds the parents' locks."""
    sql = "SELECT * FROM prerequisites WHERE workspace = $1 AND upstream_id = ANY($2) AND child"
    return await db.rows(EdgeRow, sql, child_ids, locked=True)


async def ancestry(db: Session, task_ids: list[str]) -> defaultdict[str, list[str]]:
    """What these tasks wait for, and those in turn. A parent waits for its children, edge or no edge."""
    awaited = """LATERAL (SELECT upstream_id FROM prerequisites WHERE workspace = $1 AND task_id = reached.id
                          UNION ALL
                          SELECT id FROM tasks WHERE workspace = $1 AND parent = reached.id) awaited (id)"""
    records = await db.records(
        f"""WITH RECURSIVE reached (id) AS (
               SELECT unnest($2::text[]) COLLATE "C"
               UNION
               SELECT awaited.id FROM reached, {awaited}
           )
           SELECT reached.id, awaited.id FROM reached, {awaited}""",
        task_ids,
    )
    upstreams = defaultdict(list)
    for task_id, upstream_id in records:
        upstreams[task_id].append(upstream_id)
    return upstreams


async def delete(db: Session, edges: list[EdgeRow]) -> None:
    for edge in edges:
        db.forget(edge)
    await db.execute(
        "DELETE FROM prerequisites WHERE workspace = $1 AND id = ANY($2)", [edge.id for edge in edges]
    )


async def nearest(db: Session, task_id: str, most: int) -> list[str]:
    """The task, then those that prerequisites connect it to, either way, the nearest first."""
    # Postgres walks breadth first and only as far as the LIMIT asks, so a huge graph costs no more.
    records = await db.records(
        """WITH RECURSIVE reached (id) AS (
               SELECT $2::text COLLATE "C"
               UNION
               SELECT neighbour FROM reached, LATERAL (
                   SELECT upstream_id FROM prerequisites WHERE workspace = $1 AND task_id = reached.id
                   UNION ALL
                   SELECT task_id FROM prerequisites WHERE workspace = $1 AND upstream_id = reached.id
               ) AS neighbours (neighbour)
           )
           SELECT id FROM reached LIMIT $3""",
        task_id,
        most,
    )
    return [id_ for (id_,) in records]
