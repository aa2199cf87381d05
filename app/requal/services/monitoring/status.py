"""Reading tasks: the five facts, side by side, from one snapshot and the database's clock."""

from requal.contract._states import state_text
from requal.contract.base import Page
from requal.contract.errors import not_found
from requal.contract.facts import (
    Acceptance,
    Blocker,
    Delivery,
    Dependencies,
    Eligibility,
    Liveness,
    PrerequisiteStatus,
    Status,
)
from requal.contract.releases import Binding
from requal.contract.states import AcceptanceVerdict, DependenciesVerdict
from requal.contract.tasks import Task, TaskFilter, TaskSummary, Verdicts
from requal.rules import attention, deliveries, dependencies, liveness
from requal.rules.budgets import Amounts
from requal.services.delivery import outbox
from requal.services.dispatch.context import DispatchContext, count_free_slots, load_context
from requal.services.paging import Paging
from requal.services.recovery import automatic
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.services.tasks import views
from requal.store.queries import tasks as store
from requal.store.queries import usage
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.dependencies import EdgeRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.releases import ReleaseRow
from requal.store.tables.reports import ReviewRow
from requal.store.tables.tasks import TaskRow

_OPERATIONS_EXPLAINED = 3
_ACCEPTANCE: dict[AcceptanceVerdict, str] = {
    "none": "There is no result to accept.",
    "pending": "Its report awaits a reviewer.",
    "accepted": "A reviewer accepted its report.",
    "rejected": "A reviewer rejected its report.",
    "waived": "It succeeded by its worker's word. Review was waived, so nobody accepted it.",
}


async def task(work: Work, caller: Caller, task_id: str) -> Task:
    return await views.task(work, await _readable(work, caller, task_id))


async def status(work: Work, caller: Caller, task_id: str) -> Status:
    (found,) = await statuses(work, [await _readable(work, caller, task_id)])
    awaited = [id_ for id_ in found.liveness.waiting_on if id_.startswith("op_")]
    for operation in (await work.db.by_id(OperationRow, awaited[:_OPERATIONS_EXPLAINED])).values():
        if operation.rules and operation.needs:
            found.liveness.detail += f" Operation {operation.id} needs {operation.needs}."
    return found


async def search(work: Work, caller: Caller, wanted: TaskFilter, paging: Paging) -> Page[TaskSummary]:
    """With an `attention` filter a page may be short, or empty, and still have a next one."""
    caller.require_reader(wanted.parent)
    rows, cursor = await store.page(work.db, wanted, paging)
    summaries = [_summary(row, found) for row, found in zip(rows, await statuses(work, rows), strict=True)]
    return Page(items=[s for s in summaries if wanted.attention in (None, s.attention)], next_cursor=cursor)


async def statuses(work: Work, tasks: list[TaskRow]) -> list[Status]:
    db = work.db
    context = await load_context(work, tasks, await count_free_slots(work, lock=False))
    attempts = await db.by_id(AttemptRow, [task.attempt_id for task in tasks if task.attempt_id])
    releases = await db.by_id(
        ReleaseRow, [task.release_id for task in tasks if task.release_id and task.edges]
    )
    reviews = await db.by_id(ReviewRow, [task.review_id for task in tasks if task.review_id])
    results = await db.by_id(DeliveryRow, [task.delivery_id for task in tasks if task.delivery_id])
    stops = await views.stops(work, tasks)
    used = await usage.of_tasks(db, [task.id for task in tasks])
    standing = await automatic.explain(work, tasks)

    def status_of(task: TaskRow) -> Status:
        found = Status(
            id=task.id,
            title=task.title,
            state=task.state,
            revision=task.revision,
            attempt=task.attempt,
            external=task.external,
            parent=task.parent,
            open_children=task.open_children,
            reruns_left=max(0, task.max_reruns - task.reruns) if task.reruns_when_stale else None,
            as_of=work.now,
            liveness=_liveness(context, task, attempts.get(task.attempt_id or "")),
            eligibility=_eligibility(context, task),
            dependencies=_dependencies(context, task, releases.get(task.release_id or "")),
            delivery=_delivery(work, task, results.get(task.delivery_id or "")),
            acceptance=_acceptance(task, reviews.get(task.review_id or "")),
            outcome=task.outcome,
            error=task.error,
            stop=stops.get(task.id),
            usage=used.get((task.id, False), Amounts()).usage,
            tree_usage=used.get((task.id, True), Amounts()).usage,
            budget=task.budget,
            attention=False,
            attention_reasons=[],
            blockers=context.blockers(task),
        )
        if task.id in standing:
            _name_grant([*found.blockers, *found.eligibility.blockers], *standing[task.id])
        if found.liveness.verdict == "lost":
            found.outcome = "unknown"  # as the sweep will record
        found.attention_reasons = attention.reasons(found)
        found.attention = bool(found.attention_reasons)
        return found

    return [status_of(task) for task in tasks]


def _name_grant(blockers: list[Blocker], grant_id: str, why: str) -> None:
    for blocker in blockers:
        if blocker.code == "needs_recovery":
            blocker.subject, blocker.detail = grant_id, f"{blocker.detail} Grant {grant_id} {why}."


async def _readable(work: Work, caller: Caller, task_id: str) -> TaskRow:
    """An attempt token also reads its task's children."""
    row = (await work.db.by_id(TaskRow, [task_id])).get(task_id)
    if row is None or row.parent != caller.task_id:
        caller.require_reader(task_id)
    if row is None:
        raise not_found("task", task_id)
    return row


def _summary(row: TaskRow, found: Status) -> TaskSummary:
    verdicts = Verdicts(**{fact: getattr(found, fact).verdict for fact in Verdicts.model_fields})
    shown = {"stop": found.stop, "outcome": found.outcome, "attention": found.attention, "verdicts": verdicts}
    return TaskSummary.model_validate({**vars(row), **shown})


def _liveness(context: DispatchContext, task: TaskRow, attempt: AttemptRow | None) -> Liveness:
    work = context.work
    awaits_outcome = task.authority_kind == "continuation" and bool(context.unknown_operations[task.id])
    awaited = [id_ for id_ in (task.until_operation, task.until_question) if id_]
    verdict, detail = liveness.verdict(task, bool(awaited) or awaits_outcome, attempt, work.now)
    if task.state == "inbox" and any(edge.child and not edge.met for edge in context.edges[task.id]):
        verdict, detail = "waiting", "It has yielded until its children end, and holds no worker."
    if attempt is None:
        return Liveness(verdict=verdict, detail=detail)
    evidence = {"attempt_id": attempt.id, "waiting_on": awaited or attempt.waiting_on}
    ending = liveness.ending(attempt, work.now)
    return Liveness.model_validate(
        {**vars(attempt), **evidence, "verdict": verdict, "detail": detail, "ending": ending}
    )


def _eligibility(context: DispatchContext, task: TaskRow) -> Eligibility:
    blockers = context.eligibility_blockers(task)
    return Eligibility(
        verdict="ineligible" if blockers else "eligible", authority=task.authority, blockers=blockers
    )


def _dependencies(context: DispatchContext, task: TaskRow, release: ReleaseRow | None) -> Dependencies:
    bound = {(binding.task, binding.grant_id): binding for binding in release.bindings} if release else {}
    each = [
        _prerequisite(edge, upstream, bound.get((edge.upstream_id, edge.grant_id)))
        for edge, upstream in context.prerequisites(task)
    ]
    met = all(prerequisite.verdict == "satisfied" for prerequisite in each)
    return Dependencies(
        verdict="stale" if task.stale else "satisfied" if met else "waiting", prerequisites=each
    )


def _prerequisite(edge: EdgeRow, upstream: TaskRow, bound: Binding | None) -> PrerequisiteStatus:
    shortfall = dependencies.shortfall(edge, upstream)
    verdict: DependenciesVerdict
    if bound and (shortfall or bound.report_id != upstream.report_id):
        verdict, detail = "stale", f"The bound report, {bound.report_id}, no longer holds."
    elif shortfall:
        verdict, detail = "waiting", f"{upstream.id!r} {shortfall}."
    elif not dependencies.is_bound(edge, upstream):
        verdict, detail = "satisfied", f"This child has ended ({state_text(upstream)}), and no report holds."
    else:
        verdict, detail = "satisfied", f"Met by report {upstream.report_id}, of attempt {upstream.attempt}."
    return PrerequisiteStatus(
        **vars(views.prerequisite(edge)),
        verdict=verdict,
        detail=detail,
        upstream_state=upstream.state,
        bound=bound,
    )


def _delivery(work: Work, task: TaskRow, result: DeliveryRow | None) -> Delivery:
    verdict, detail = deliveries.verdict(task.delivery, result, task.state == "stopped", work.now)
    record = outbox.show(work, result) if result else None
    return Delivery(verdict=verdict, detail=detail, plan=task.delivery, record=record)


def _acceptance(task: TaskRow, review: ReviewRow | None) -> Acceptance:
    detail = _ACCEPTANCE[task.acceptance]
    if task.acceptance == "pending" and (task.stale or task.unsettled):
        why = "it is stale" if task.stale else "an operation is unsettled"
        detail = f"Its report can be neither accepted nor waived while {why}."
    elif task.acceptance == "pending" and task.open_children:
        detail = "Its report can be neither accepted nor waived while a child has not ended."
    if review is None:
        return Acceptance(verdict=task.acceptance, detail=detail, report_id=task.report_id)
    return Acceptance(
        verdict=task.acceptance,
        detail=detail,
        report_id=review.report_id,
        review_id=review.id,
        reviewer=review.reviewer,
    )
