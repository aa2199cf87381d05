"""What a worker is handed: the task, its release, the bound outputs, and what came before."""

from collections import defaultdict

from requal.contract import limits
from requal.contract.attempts import Assignment, Attempt, Child, EarlierAttempt, History, Upstream
from requal.contract.questions import Question
from requal.contract.releases import Release
from requal.contract.reports import Error, Review
from requal.rules.traces import traceparent
from requal.services.dispatch.gate import Dispatched
from requal.services.runtime.work import Work
from requal.services.tasks import views
from requal.store.queries import assignments as store
from requal.store.queries import attempts, operations, questions, reports, tasks, trees
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.grants import GrantRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow

_NO_HISTORY = History()
# Postgres reads a checkpoint to measure it, so it is not asked about all the tasks that cannot fit anyway.
_MEASURED_AT_ONCE = 32


class SizeLimit:
    """What one transaction's assignments may carry. A task that is larger than all of it goes alone."""

    def __init__(self) -> None:
        self.is_full = False
        self._sizes: dict[str, int] = {}
        self._spent = 0

    async def fitting(self, work: Work, rows: list[TaskRow]) -> list[TaskRow]:
        """The first of these, as many as there is room for."""
        if not self._spent and len(rows) == 1:
            return rows  # the usual claim costs no query
        total = self._spent
        for index, task in enumerate(rows):
            if _has_more_than_input(task) and task.id not in self._sizes:
                ids = [row.id for row in rows[index:] if _has_more_than_input(row)][:_MEASURED_AT_ONCE]
                self._sizes |= await store.sizes(work.db, ids, limits.HISTORY_ITEMS)
            total += self._size(task)
            if total > limits.CLAIM_BYTES and (index or self._spent):
                self.is_full = True
                return rows[:index]
        return rows

    def spend(self, rows: list[TaskRow]) -> None:
        self._spent += sum(map(self._size, rows))

    def _size(self, task: TaskRow) -> int:
        return task.input_bytes + self._sizes.get(task.id, 0)


def _has_more_than_input(task: TaskRow) -> bool:
    return bool(task.edges or task.attempt)


async def assemble(
    work: Work, dispatches: list[Dispatched], edges: defaultdict[str, list[EdgeRow]] | None = None
) -> dict[str, Assignment]:
    """By task id. Several must first have fitted in one `SizeLimit`."""
    released = [dispatched.task for dispatched in dispatches]
    bound = {p.task.id: list(dict.fromkeys(b.report_id for b in p.release.bindings)) for p in dispatches}
    histories = await _histories(work, [task for task in released if task.attempt > 1])
    upstream: dict[str, ReportRow] = {}
    if report_ids := [id_ for ids in bound.values() for id_ in ids]:
        carried = sum(task.input_bytes for task in released)
        carried += sum(len(history.model_dump_json().encode()) for history in histories.values())
        upstream = await _reports(work, set(report_ids), limits.ASSIGNMENT_BYTES - carried)
    children = await _children(work, [dispatched for dispatched in dispatches if dispatched.task.children])
    shown = await views.tasks(work, released, edges)
    return {
        task.id: Assignment(
            workspace=work.workspace,
            task=shown[task.id],
            attempt=Attempt.model_validate(vars(attempt)),
            release=Release.model_validate(vars(release)),
            token=token,
            traceparent=task.trace_id and traceparent(task.trace_id, attempt.id),
            upstream=[_upstream(upstream[report_id]) for report_id in bound[task.id]],
            children=children.get(task.id, []),
            history=histories.get(task.id, _NO_HISTORY),
        )
        for task, attempt, release, token in dispatches
    }


async def _reports(work: Work, ids: set[str], budget_bytes: int) -> dict[str, ReportRow]:
    if filed := {row.id: row for row in work.db.held(ReportRow) if row.id in ids}:  # by this transaction
        size = sum(row.output_bytes + len((row.summary or "").encode()) for row in filed.values())
        if filed.keys() == ids and size <= budget_bytes:
            return filed
        await work.flush()
    return await reports.within_budget(work.db, list(ids), budget_bytes)


def _upstream(report: ReportRow) -> Upstream:
    return Upstream(
        task=report.task_id,
        report_id=report.id,
        outcome=report.outcome,
        summary=report.summary,
        output=report.output,
        output_omitted=report.output is None and report.output_bytes > 0,
    )


async def _children(work: Work, dispatches: list[Dispatched]) -> dict[str, list[Child]]:
    """By their parent's id, those that it waited for."""
    found: dict[str, list[Child]] = {dispatched.task.id: [] for dispatched in dispatches}
    bound = {b.task: b.report_id for dispatched in dispatches for b in dispatched.release.bindings}
    for row in await trees.awaited_children(work.db, list(found)):
        error = row.error and Error(kind=row.error.kind, message=row.error.message[:1000])
        child = Child.model_validate({**vars(row), "error": error, "report_id": bound.get(row.id)})
        found[row.parent or ""].append(child)
    return found


async def _histories(work: Work, rerun: list[TaskRow]) -> dict[str, History]:
    db, ids = work.db, [task.id for task in rerun]
    checkpoints = await tasks.payloads(db, "checkpoint", ids)
    proposed = await operations.summaries(
        db, [task.id for task in rerun if task.operations], limits.HISTORY_ITEMS
    )
    histories = {id_: History(checkpoint=checkpoints.get(id_), operations=proposed[id_]) for id_ in ids}

    recovered = [task for task in rerun if task.authority_kind == "grant"]
    grants = await db.by_id(GrantRow, [task.authority_id for task in recovered])
    for task in recovered:
        if grant := grants.get(task.authority_id):
            histories[task.id].recovery_reason = grant.reason[:1000]

    earlier = await attempts.of_tasks(db, ids, limits.HISTORY_ITEMS)
    reported = await reports.of_attempts(
        db, [attempt.id for attempt in earlier if attempt.ending == "reported"]
    )
    for attempt in earlier:
        if attempt.ending and attempt.outcome in ("failed", "unknown"):
            error = reported[attempt.id].error if attempt.id in reported else None
            histories[attempt.task_id].errors.append(
                EarlierAttempt(number=attempt.number, ending=attempt.ending, error=error)
            )
    reviews = await reports.reviews_of(db, [report.id for report in reported.values()])
    for review in sorted(reviews.values(), key=lambda review: review.id):
        histories[review.task_id].reviews.append(Review.model_validate(review))
    for question in await questions.of_tasks(db, rerun, "answered"):
        histories[question.task_id].answers.append(Question.model_validate(question))
    return histories
