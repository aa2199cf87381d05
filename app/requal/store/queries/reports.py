from requal.store.database import reads
from requal.store.database.session import Session
from requal.store.tables.reports import ReportRow, ReviewRow

_COLUMNS = ", ".join(f"r.{name}" for name in ReportRow.model_fields if name != "output")
_WITHOUT_OUTPUT = f"{_COLUMNS}, NULL AS output"


async def of_attempts(db: Session, attempt_ids: list[str]) -> dict[str, ReportRow]:
    """Without their outputs."""
    sql = f"SELECT {_WITHOUT_OUTPUT} FROM reports r WHERE workspace = $1 AND attempt_id = ANY($2)"
    return {row.attempt_id: row for row in await db.rows(ReportRow, sql, attempt_ids)} if attempt_ids else {}


async def within_budget(db: Session, report_ids: list[str], budget_bytes: int) -> dict[str, ReportRow]:
    """Every summary, and the smallest outputs for which the budget then has room."""
    if not report_ids:
        return {}
    records = await db.records(
        f"""SELECT {_COLUMNS},
                   CASE WHEN sum(r.output_bytes) OVER (ORDER BY r.output_bytes, r.id)
                             + sum(coalesce(octet_length(r.summary), 0)) OVER () <= $3
                        THEN r.output END AS output
            FROM (SELECT DISTINCT unnest($2::text[]) AS id) AS wanted,
                 LATERAL (SELECT * FROM reports WHERE workspace = $1 AND id = wanted.id LIMIT 1) r""",
        report_ids,
        budget_bytes,
    )
    # Not `db.rows`, which would give one that this transaction has filed with all its output.
    return {row.id: row for row in reads.build(ReportRow, map(dict, records))}


async def reviews_of(db: Session, report_ids: list[str]) -> dict[str, ReviewRow]:
    sql = "SELECT * FROM reviews WHERE workspace = $1 AND report_id = ANY($2)"
    return {row.report_id: row for row in await db.rows(ReviewRow, sql, report_ids)} if report_ids else {}
