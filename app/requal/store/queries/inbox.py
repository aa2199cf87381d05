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


async def proposed_operations(db: Session, approver: str, paging: Paging) -> Found[OperationRow]:
    filters = {"approval = 'awaiting_approval' AND {} <> ALL(proposed_by)": approver}
    return await db.page(OperationRow, paging, filters, order="uid", newest_first=False)


async def unknown_operations(db: Session, approver: str, paging: Paging) -> Found[OperationRow]:
    """One that its target has received is a person's business only once it has been escalated."""
    in_doubt = "state = 'unknown' OR state = 'received' AND escalate_at IS NULL"
    filters = {in_doubt: True, "{} <> ALL(proposed_by)": approver}
    return await db.page(OperationRow, paging, filters, order="uid", newest_first=False)


async def open_questions(db: Session, approver: str, paging: Paging) -> Found[QuestionRow]:
    filters = {"state = 'open' AND asked_by <> {}": approver}
    return await db.page(QuestionRow, paging, filters, order="uid", newest_first=False)
