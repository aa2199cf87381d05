"""What awaits one principal, oldest first. Nobody decides what is their own."""

from datetime import datetime

from requal.store.database.session import Found, Paging, Session
from requal.store.tables.grants import GrantRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow


async def pending_grants(db: Session, approver: str, paging: Paging) -> Found[GrantRow]:
    filters = {"state = 'pending' AND requested_by <> {}": approver}
    return await db.page(GrantRow, paging, filters, newest_first=False)


async def held_grants(db: Session, grantee: str, now: datetime, paging: Paging) -> Found[GrantRow]:
    filters = {"state = 'effective' AND grantee = {}": grantee, "expires_at > {}": now}
    return await db.page(GrantRow, paging, filters, newest_first=False)


async def proposed_operations(db: Session, names: list[str], paging: Paging) -> Found[OperationRow]:
    """`names` are the approver's own, then those of its groups."""
    filters = {
        "approval = 'awaiting_approval' AND {} <> ALL(proposed_by)": names[0],
        "NOT EXISTS (SELECT FROM json_array_elements(approvals) a WHERE a ->> 'by' = {})": names[0],
        _admitted_by("r -> 'missing' <> '0'"): names,
    }
    return await db.page(OperationRow, paging, filters, order="uid", newest_first=False)


async def unknown_operations(db: Session, names: list[str], paging: Paging) -> Found[OperationRow]:
    """One that its target has received is a person's business only once it has been escalated."""
    in_doubt = "state = 'unknown' OR state = 'received' AND escalate_at IS NULL"
    filters = {
        in_doubt: True,
        "{} <> ALL(proposed_by)": names[0],
        _admitted_by("r -> 'approvers' <> '[]'"): names,
    }
    return await db.page(OperationRow, paging, filters, order="uid", newest_first=False)


async def open_questions(db: Session, approver: str, paging: Paging) -> Found[QuestionRow]:
    filters = {"state = 'open' AND asked_by <> {}": approver}
    return await db.page(QuestionRow, paging, filters, order="uid", newest_first=False)


def _admitted_by(which: str) -> str:
    """Some such rule of the operation admits one of the names, or it has no such rule."""
    return f"""SELECT coalesce(bool_or(r -> 'approvers' = '[]' OR r -> 'approvers' ?| {{}}), true)
               FROM jsonb_array_elements(rules::jsonb) r WHERE {which}"""
