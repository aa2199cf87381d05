"""What a worker is handed: the task, its release, the bound outputs, and what came before."""

from collections import defaultdict

from requal.contract import limits
from requal.contract.attempts import Assignment, Attempt, EarlierAttempt, History, Upstream
from requal.contract.questions import Question
from requal.contract.releases import Release
from requal.contract.reports import Review
from requal.services import views
from requal.services.gate import Passage
from requal.services.work import Work
from requal.store import attempts, operations, questions, reports, tasks
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.reports import ReportRow
from requal.store.tables.tasks import TaskRow

_NO_HISTORY = History()


async def assemble(
    work: Work, passages: list[Passage], edges: defaultdict[str, list[EdgeRow]] | None = None
) -> dict[str, Assignment]:
    """By task id."""
    released = [passage.task for passage in passages]
    bound = {p.task.id: list(dict.fromkeys(b.report_id for b in p.release.bindings)) for p in passages}
    upstream = await reports.within_budget(
        work.db, [id_ for ids in bound.values() for id_ in ids], limits.CLAIM_BYTES
    )
    histories = await _histories(work, [task for task in released if task.attempt > 1])
    shown = await views.tasks(work, released, edges)
    return {
        task.id: Assignment(
            workspace=work.workspace,
            task=shown[task.id],
            attempt=Attempt.model_validate(vars(attempt)),
            release=Release.model_validate(vars(release)),
            token=token,
            upstream=[_upstream(upstream[report_id]) for report_id in bound[task.id]],
            history=histories.get(task.id, _NO_HISTORY),
        )
        for task, attempt, release, token in passages
    }


def _upstream(report: ReportRow) -> Upstream:
    return Upstream(
        task=report.task_id,
        report_id=report.id,
        outcome=report.outcome,
        summary=report.summary,
        output=report.output,
        output_omitted=report.output is None and report.output_bytes > 0,
    )


async def _histories(work: Work, rerun: list[TaskRow]) -> dict[str, History]:
    db, ids = work.db, [task.id for task in rerun]
    checkpoints = await tasks.payloads(db, "checkpoint", ids)
    proposed = await operations.summaries(
        db, [task.id for task in rerun if task.operations], limits.HISTORY_ITEMS
    )
    histories = {id_: History(checkpoint=checkpoints.get(id_), operations=proposed[id_]) for id_ in ids}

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
