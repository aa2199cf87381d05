from requal.store.database.session import Session

# What an assignment spends on a prerequisite besides its report's text, with some to spare.
_PREREQUISITE_BYTES = 2_000


async def sizes(db: Session, task_ids: list[str], latest: int) -> dict[str, int]:
    """About how many bytes of upstream results and of history each task's assignment would carry."""
    if not task_ids:
        return {}
    records = await db.records(
        f"""SELECT task.id, (SELECT coalesce(sum(bytes), 0)::bigint FROM (
                SELECT {_PREREQUISITE_BYTES} + coalesce((
                    SELECT r.output_bytes + coalesce(octet_length(r.summary), 0)
                    FROM tasks up JOIN reports r ON r.id = up.report_id
                    WHERE up.workspace = $1 AND up.id = edge.upstream_id), 0) AS bytes
                FROM prerequisites edge WHERE edge.workspace = $1 AND edge.task_id = task.id
                UNION ALL
                SELECT octet_length(value::text) FROM payloads
                WHERE workspace = $1 AND task_id = task.id AND kind = 'checkpoint'
                UNION ALL
                SELECT coalesce(octet_length(r.error::text), 0) + coalesce(octet_length(v.comment), 0)
                FROM (SELECT id FROM releases WHERE workspace = $1 AND task_id = task.id
                      ORDER BY attempt DESC LIMIT $3) release
                JOIN attempts a ON a.release_id = release.id JOIN reports r ON r.attempt_id = a.id
                LEFT JOIN reviews v ON v.report_id = r.id
                UNION ALL
                SELECT octet_length(q::text) FROM questions q WHERE workspace = $1 AND task_id = task.id
                UNION ALL
                (SELECT octet_length(concat(key, target, action, digest,
                                            left(decision_reason, 1000), left(resolution_reason, 1000)))
                 FROM operations
                 WHERE workspace = $1 AND task_id = task.id ORDER BY uid DESC LIMIT $3)
            ) parts)
            FROM unnest($2::text[]) AS task (id)""",
        task_ids,
        latest,
    )
    return dict(records)
