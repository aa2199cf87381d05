"""Work that was to carry on by itself, and waits for what will never come. Nobody would notice it."""

from requal.rules.incidents import Symptom
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK_OR_SKIP
from requal.store.queries import blocked as store
from requal.store.tables.tasks import TaskRow


async def sweep(work: Work, task_ids: list[str]) -> None:
    tasks = await work.db.by_id(TaskRow, task_ids, LOCK_OR_SKIP)
    for task_id, cause in await store.unnoted(work.db, list(tasks)):
        task = tasks[task_id]
        if task.state == "review":
            title = (
                f"Task {cause!r} has ended with no verdict on {task.id!r}. "
                f"To give one: requal review {task.id} --accept, or --reject"
            )
        else:
            title = (
                f"Children of {task.parent!r} wait for {cause!r}, which was stopped. "
                "Stop them too, or edit their prerequisites."
            )
        work.symptoms.append(Symptom("blocked", "warning", title, title, task.id, task.attempt_id))
