"""Operations, grants, questions and reports, each with all that a person's decision on it rests on."""

from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple

from requal.contract import limits
from requal.contract.errors import Refused, not_found
from requal.contract.grants import Grant
from requal.contract.operations import Operation
from requal.contract.policies import AppliedRule, Policy
from requal.contract.questions import Question
from requal.contract.reports import Report, Review
from requal.contract.tasks import TaskHeader
from requal.rules import addresses, http_requests
from requal.rules.policies import Match, Ruling
from requal.rules.sends import UNSETTLED
from requal.services.attempts import reviews
from requal.services.operations import approvals, operations
from requal.services.paging import Paging
from requal.services.recovery import grants, holds
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import decisions, questions, reports, targets
from requal.store.queries import operations as operation_store
from requal.store.queries.decisions import PastDecision
from requal.store.queries.operations import MAY_TAKE_EFFECT, Identical
from requal.store.tables.grants import GrantRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.questions import QuestionRow
from requal.store.tables.targets import TargetRow
from requal.store.tables.tasks import TaskRow

_IDENTICAL = 3
_TITLES = 20  # of a grant's tasks, which may be a thousand
_OUTPUTS_BYTES = 2 * limits.VALUE_BYTES  # for all the reports that are read together


class HttpRequest(NamedTuple):
    """As the gateway will send it, but for the credentials and the idempotency key that it adds."""

    method: str
    url: str
    headers: dict[str, str]
    body: str


class LimitShare(NamedTuple):
    most: Decimal
    spent: Decimal
    amount: Decimal
    """What this request would add."""
    per_seconds: int


class RuleDetails(NamedTuple):
    applied: AppliedRule
    policy: Policy | None = None
    """Only while a decision is awaited, since the rule may have changed after one."""
    limit: LimitShare | None = None


class OperationDetails(NamedTuple):
    operation: Operation
    task: TaskHeader
    request: HttpRequest | None
    rules: list[RuleDetails]
    is_forbidden: bool
    objection: str | None
    """Why it would not be sent now, whoever approved it."""
    identical: list[Identical]
    decisions: list[PastDecision]
    others_unsettled: bool

    @property
    def may_repeat(self) -> bool:
        return any(one.state in MAY_TAKE_EFFECT for one in self.identical)


class GrantDetails(NamedTuple):
    grant: Grant
    titles: dict[str, str]
    objection: str | None
    """Why it could not be approved now."""


class QuestionDetails(NamedTuple):
    question: Question
    task: TaskHeader


class ReportDetails(NamedTuple):
    report: Report
    task: TaskHeader
    has_output: bool
    """Even if there was no room to read it."""
    review: Review | None
    is_current: bool
    has_rework_left: bool
    may_reopen: bool
    unsettled: list[Operation]


class Awaited(NamedTuple):
    operations: list[OperationDetails]
    questions: list[QuestionDetails]


async def awaited_by_task(work: Work, caller: Caller, task_id: str, paging: Paging) -> Awaited:
    undecided, _ = await operation_store.page(work.db, task_id, ["awaiting_approval", "unknown"], paging)
    unanswered, _ = await questions.page(work.db, task_id, "open", paging)
    return Awaited(await of_operations(work, caller, undecided), await of_questions(work, caller, unanswered))


async def of_operation(work: Work, caller: Caller, id_: str) -> OperationDetails:
    return (await of_operations(work, caller, [await work.db.require(OperationRow, id_)]))[0]


async def of_operations(work: Work, caller: Caller, rows: list[OperationRow]) -> list[OperationDetails]:
    caller.require_reader()
    tasks = await work.db.by_id(TaskRow, [row.task_id for row in rows])
    connected = await targets.by_name(work.db, [row.target for row in rows])
    # Rules and limits may have changed since the proposal. This is how a decision would find them.
    rulings = {
        row.id: await approvals.review_needs(work, tasks[row.task_id], row, connected.get(row.target))
        for row in rows
        if row.needs
    }
    identical = await operation_store.earlier_identical(work.db, rows, _IDENTICAL)
    decided = await decisions.of_operations(work.db, rows)
    found = []
    for row, operation in zip(rows, await operations.show_all(work, rows), strict=True):
        task, ruling, target = tasks[row.task_id], rulings.get(row.id), connected.get(row.target)
        details = OperationDetails(
            operation=operation,
            task=TaskHeader.model_validate(task),
            request=_http_request(caller, row, target),
            rules=_restricting(ruling) if ruling else list(map(RuleDetails, row.rules)),
            is_forbidden=ruling is not None and ruling.decision == "forbid",
            objection=ruling.objection if ruling else None,
            identical=identical[row.id],
            decisions=decided[row.id],
            others_unsettled=task.unsettled > (row.state in UNSETTLED),
        )
        found.append(details)
    return found


async def of_grant(work: Work, caller: Caller, id_: str) -> GrantDetails:
    return (await of_grants(work, caller, [await work.db.require(GrantRow, id_)]))[0]


async def of_grants(work: Work, caller: Caller, rows: list[GrantRow]) -> list[GrantDetails]:
    caller.require_reader()
    tasks = await work.db.by_id(TaskRow, [pin.task for row in rows for pin in row.tasks[:_TITLES]])
    titles = {task.id: task.title for task in tasks.values()}
    objections = {row.id: await holds.objection(work, row.holds) for row in rows if row.state == "pending"}
    return [GrantDetails(grants.show(work, row), titles, objections.get(row.id)) for row in rows]


async def of_questions(work: Work, caller: Caller, rows: list[QuestionRow]) -> list[QuestionDetails]:
    caller.require_reader()
    tasks = await work.db.by_id(TaskRow, [row.task_id for row in rows])
    return [
        QuestionDetails(Question.model_validate(row), TaskHeader.model_validate(tasks[row.task_id]))
        for row in rows
    ]


async def of_reports(work: Work, caller: Caller, ids: Sequence[str]) -> list[ReportDetails]:
    caller.require_reader()
    found = await reports.within_budget(work.db, list(ids), _OUTPUTS_BYTES)
    if missing := [id_ for id_ in ids if id_ not in found]:
        raise not_found("report", missing[0])
    rows = [found[id_] for id_ in ids]
    tasks = await work.db.by_id(TaskRow, [row.task_id for row in rows])
    verdicts = await reports.reviews_of(work.db, list(ids))
    unsettled = await operations.show_all(work, await operation_store.unsettled(work.db, [*tasks.values()]))
    return [
        ReportDetails(
            report=Report.model_validate(row),
            task=TaskHeader.model_validate(task := tasks[row.task_id]),
            has_output=row.output_bytes > 0,
            review=Review.model_validate(verdicts[row.id]) if row.id in verdicts else None,
            is_current=task.report_id == row.id,
            has_rework_left=reviews.has_rework_left(task),
            may_reopen=caller.may("coordinator") and not (task.external or task.ancestor_stopped),
            unsettled=[operation for operation in unsettled if operation.task_id == task.id],
        )
        for row in rows
    ]


def _restricting(ruling: Ruling) -> list[RuleDetails]:
    return [
        RuleDetails(match.applied(), Policy.model_validate(match.rule), _share(match))
        for match in ruling.found
        if match.holds and (match.decision != "allow" or match.spend)
    ]


def _share(match: Match) -> LimitShare | None:
    if (spend := match.spend) is None:
        return None
    return LimitShare(Decimal(repr(spend.limit.max)), match.spent, spend.amount, spend.limit.per_seconds)


def _http_request(caller: Caller, row: OperationRow, target: TargetRow | None) -> HttpRequest | None:
    """None unless the gateway can build it from the arguments alone, for the target as it was connected."""
    if not (target and target.connection and target.connection.kind == "http"):
        return None
    if row.sends and not row.needs and target.set_at > row.sends[-1].begun_at:
        return None
    with suppress(Refused):
        built = http_requests.build(row.action, row.arguments, None, target.pass_headers)
        base = (target.connection.url or "").partition("?")[0].rstrip("/")
        if base != (origin := addresses.origin(base)) and not caller.may("admin"):
            base = f"{origin}/…"  # the path may hold a secret
        url = base + built.path + (f"?{built.query}" if built.query else "")
        return HttpRequest(built.method, url, built.headers, built.body.decode())
    return None
