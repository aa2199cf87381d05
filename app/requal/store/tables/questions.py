from datetime import datetime

from sqlalchemy import Index, PrimaryKeyConstraint

from requal.contract.states import QuestionState
from requal.store.tables.base import Row, Str, Strs, Time, belongs_to_task


class QuestionRow(Row):
    """It changes only under its task's lock, and its events are in its task's chain."""

    id: Str[str]
    uid: Str[str]  # sorts by age, which the id cannot
    workspace: Str[str]
    task_id: Str[str]
    attempt_id: Str[str]
    state: Str[QuestionState] = "open"
    key: Str[str | None]
    text: Str[str]
    options: Strs[list[str]]
    asked_by: Str[str]
    created_at: Time[datetime]
    answer: Str[str | None] = None
    answered_by: Str[str | None] = None
    answered_at: Time[datetime | None] = None


class QuestionTable(QuestionRow, table=True):
    __tablename__ = "questions"
    __table_args__ = (
        PrimaryKeyConstraint("id"),
        belongs_to_task(),
        Index("questions_by_state", "state", "workspace", "uid"),
        Index("questions_of_task", "task_id", "workspace"),
    )
