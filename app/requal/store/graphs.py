from requal.store.session import Session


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
