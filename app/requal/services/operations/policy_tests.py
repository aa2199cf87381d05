"""Asking what policy, or a draft of it, would decide. Nothing is changed and nothing is spent."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from decimal import Decimal

from requal.contract.policies import (
    Judgement,
    PolicyChange,
    PolicyDraft,
    PolicyExplanation,
    PolicyPreview,
    PolicyPreviewRequest,
    PolicyTest,
)
from requal.rules import approvals, sends
from requal.rules.policies import Ruling
from requal.services.operations import judging, policies
from requal.services.operations.judging import Case
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import policies as store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.operations import OperationRow
from requal.store.tables.policies import PolicyRow
from requal.store.tables.tasks import TaskRow

_OPERATIONS_AT_ONCE = 50  # each may have large arguments
_PREVIEW_SECONDS = 10
_RULES_SHOWN = 10  # for each change


async def explain(work: Work, caller: Caller, given: PolicyTest) -> PolicyExplanation:
    caller.require_reader()
    task = await work.db.require(TaskRow, given.task_id) if given.task_id else None
    case = Case(task, given.principal or caller.name, given.target, given.action, given.arguments)
    found = await judging.match(work, await _drafted(work, caller, given), case)
    await judging.weigh(work, found)
    ruling = Ruling(found)
    deciding = {rule.id for rule in ruling.rules}
    others = [one for one in found if one.rule.id not in deciding]
    for one in others:
        if not one.holds:
            one.note = one.note or "Its condition is false."
        else:
            one.note = "It spells the path otherwise." if one.only_restricts else "A stricter rule wins."
    others_shown = [one.applied().model_copy(update={"missing": 0}) for one in others]
    return PolicyExplanation(**vars(_show(ruling)), other_rules=others_shown)


async def preview(work: Work, caller: Caller, given: PolicyPreviewRequest) -> PolicyPreview:
    caller.require("admin")
    ends_at = time.monotonic() + _PREVIEW_SECONDS
    today = _Simulation(work, await judging.current_rules(work))
    draft = _Simulation(work, await _drafted(work, caller, given))
    ids = await store.latest_operations(work.db, given.operations)
    examined, changes = 0, []
    async for operation, case in _cases(work, ids):
        if time.monotonic() > ends_at:
            break
        examined += 1
        before, after = await today.judge(operation, case), await draft.judge(operation, case)
        if _gist(before) != _gist(after):
            shown = {"before": _show(before, _RULES_SHOWN), "after": _show(after, _RULES_SHOWN)}
            changes.append(
                PolicyChange.model_validate({**vars(operation), "operation_id": operation.id, **shown})
            )
        await asyncio.sleep(0)
    return PolicyPreview(examined=examined, complete=examined == len(ids), changes=changes)


class _Simulation:
    """Limits start from zero, and are spent by what was really sent and would not have been refused."""

    def __init__(self, work: Work, rules: list[PolicyRow]) -> None:
        self._work, self._rules = work, rules
        self._spent: defaultdict[tuple[str, str], list[tuple[datetime, Decimal]]] = defaultdict(list)

    async def judge(self, operation: OperationRow, case: Case) -> Ruling:
        now, found = operation.created_at, await judging.match(self._work, self._rules, case)
        for one in found:
            if spend := one.spend:
                since = now - timedelta(seconds=spend.limit.per_seconds)
                earlier = self._spent[spend.counter, spend.bucket]
                one.weigh(sum((amount for at, amount in earlier if at > since), Decimal()))
        ruling = Ruling(found)
        if sends.undisproved_keys(operation.sends) and not ruling.objection:
            for spend in ruling.spends:
                self._spent[spend.counter, spend.bucket].append((now, spend.amount))
        return ruling


async def _drafted(work: Work, caller: Caller, draft: PolicyDraft) -> list[PolicyRow]:
    if draft.set or draft.delete:
        caller.require("admin")  # as for any other way to have the server run an expression
    rules = {rule.id: rule for rule in await judging.current_rules(work)}
    ids = set(rules)
    for name in draft.delete:
        rules.pop(policies.find_id(work, ids, name), None)
    for index, given in enumerate(draft.set):
        rule = policies.compiled(work, caller, given, "set", index)
        rules[rule.id] = rule
        await asyncio.sleep(0)
    return list(rules.values())


async def _cases(work: Work, ids: list[str]) -> AsyncIterator[tuple[OperationRow, Case]]:
    for start in range(0, len(ids), _OPERATIONS_AT_ONCE):
        found = (await work.db.by_id(OperationRow, ids[start : start + _OPERATIONS_AT_ONCE])).values()
        tasks = await work.db.by_id(TaskRow, [row.task_id for row in found])
        attempts = await work.db.by_id(AttemptRow, [row.attempt_id for row in found])
        for row in sorted(found, key=lambda row: row.uid):
            yield row, Case.of(tasks[row.task_id], attempts[row.attempt_id].claimant, row)


def _gist(ruling: Ruling) -> object:
    """What would come of it, whichever rules said so."""
    if ruling.decision != "approve" or ruling.exceeded:
        return ruling.decision
    return approvals.outstanding(ruling.rules)


def _show(ruling: Ruling, most_rules: int | None = None) -> Judgement:
    asks = ruling.decision == "approve" and not ruling.exceeded
    return Judgement(
        decision=ruling.decision,
        over_policy_limit=ruling.exceeded is not None,
        rules=ruling.rules[:most_rules],
        needs=approvals.needs(ruling.rules) if asks else None,
    )
