import json
from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from requal.store.database.session import Session
from requal.store.queries.events import Filter
from requal.store.tables.operations import OperationRow


class Place(NamedTuple):
    """Where a decision stands in the list."""

    at: datetime
    subject: str
    seq: int


class PastDecision(NamedTuple):
    at: datetime
    actor: str
    verb: str
    outcome: str | None
    reason: str | None


async def of_operations(db: Session, operations: list[OperationRow]) -> defaultdict[str, list[PastDecision]]:
    """For each operation's id, oldest first."""
    sql = """SELECT d.*, e.body, e.payload FROM decisions d JOIN events e USING (subject, workspace, seq)
             WHERE workspace = $1 AND subject = ANY($2) AND operation_id = ANY($3) ORDER BY seq"""
    subjects, ids = [f"task/{one.task_id}" for one in operations], [one.id for one in operations]
    found = defaultdict(list)
    for row in await db.records(sql, subjects, ids) if operations else []:
        verb, outcome = row["kind"].partition(".")[2], json.loads(row["body"])["data"].get("outcome")
        reason = json.loads(row["payload"] or "{}").get("reason")
        found[row["operation_id"]].append(PastDecision(row["at"], row["actor"], verb, outcome, reason))
    return found


async def newest(db: Session, which: Filter, before: Place | None, most: int) -> list[Any]:
    """Each with its event, and with its operation or the event that asked for its grant."""
    conditions: list[str] = ["workspace = $1"]
    arguments: list[Any] = []

    def where(condition: str, *values: Any) -> None:
        numbers = [f"${len(arguments) + 2 + n}" for n in range(len(values))]
        conditions.append(condition.format(*numbers))
        arguments.extend(values)

    for condition, value in {
        "at >= {}": which.since,
        "at < {}": which.until,
        "actor = {}": which.actor,
        "kind = ANY({})": which.kinds,
        "operation_id IN (SELECT id FROM operations WHERE workspace = $1 AND target = {})": which.target,
    }.items():
        if value:
            where(condition, value)
    if before:
        where("(at, subject, seq) < ({}, {}, {})", *before)
    order = "ORDER BY at DESC, subject DESC, seq DESC"
    return await db.records(
        f"""SELECT d.*, e.body, e.hash, e.payload, asked.body AS asked,
                   o.task_id, o.target, o.action, o.arguments, o.digest
            FROM (SELECT * FROM decisions WHERE {" AND ".join(conditions)} {order} LIMIT {most}) d
            JOIN events e USING (subject, workspace, seq)
            LEFT JOIN operations o ON o.id = d.operation_id
            LEFT JOIN events asked ON d.operation_id IS NULL
                AND (asked.subject, asked.workspace, asked.seq) = (d.subject, d.workspace, 1)
            {order}""",
        *arguments,
    )
