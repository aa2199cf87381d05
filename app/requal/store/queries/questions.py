from requal.contract.states import QuestionState
from requal.store.database.session import Found, Paging, Session
from requal.store.tables.questions import QuestionRow
from requal.store.tables.tasks import TaskRow


async def page(
    db: Session, task_id: str | None, state: QuestionState | None, paging: Paging
) -> Found[QuestionRow]:
    return await db.page(QuestionRow, paging, {"task_id = {}": task_id, "state = {}": state}, order="uid")


async def of_tasks(db: Session, tasks: list[TaskRow], state: QuestionState) -> list[QuestionRow]:
    if not (ids := [task.id for task in tasks if task.questions]):
        return []
    rows = await db.rows(
        QuestionRow, "SELECT * FROM questions WHERE workspace = $1 AND task_id = ANY($2) ORDER BY uid", ids
    )
    return [row for row in rows if row.state == state]
