from requal.store.session import Session
from requal.store.tables.questions import QuestionRow
from requal.store.tables.tasks import TaskRow


async def of_tasks(db: Session, tasks: list[TaskRow], state: str) -> list[QuestionRow]:
    if not (ids := [task.id for task in tasks if task.questions]):
        return []
    rows = await db.rows(
        QuestionRow, "SELECT * FROM questions WHERE workspace = $1 AND task_id = ANY($2) ORDER BY uid", ids
    )
    return [row for row in rows if row.state == state]
