"""Putting a request to the workspace's rules, and spending their limits."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from requal.contract.errors import refusal
from requal.contract.policies import PolicyLimitRequest
from requal.rules import approvals, policies, sends
from requal.rules.expressions import ANY, NUMBER, TEXT, ExpressionError, Language
from requal.rules.fields import Fields
from requal.rules.policies import Match, Ruling, Spend
from requal.services.access import settings_cache
from requal.services.operations.evaluation import Evaluation
from requal.services.runtime.work import Work
from requal.store.queries import policies as store
from requal.store.queries import targets
from requal.store.tables.operations import OperationRow
from requal.store.tables.policies import PolicyRow, SpendRow
from requal.store.tables.tasks import TaskRow

_TASK_FIELDS = {
    **dict.fromkeys(("id", "title", "queue", "permission", "created_by"), TEXT),
    **dict.fromkeys(("priority", "attempt"), NUMBER),
}
LANGUAGE = Language(
    {"target": TEXT, "action": TEXT, "arguments": ANY, "principal": TEXT}
    | {f"task.{name}": kind for name, kind in _TASK_FIELDS.items()}
)


class Case(NamedTuple):
    """All that a rule may read."""

    task: TaskRow | None
    principal: str
    target: str
    action: str
    arguments: Any

    @classmethod
    def of(cls, task: TaskRow, principal: str, operation: OperationRow) -> "Case":
        return cls(task, principal, operation.target, operation.action, operation.arguments)

    def evaluation(self) -> Evaluation:
        task = {f"task.{name}": getattr(self.task, name) for name in _TASK_FIELDS if self.task}
        values = task | {name: getattr(self, name) for name in self._fields[1:]}
        return _CautiousEvaluation(values)


class _CautiousEvaluation(Evaluation):
    """An expression that would miss a field gets no arguments, and so errs unless the rest decides it."""

    def __init__(self, values: dict[str, Any]) -> None:
        super().__init__(LANGUAGE, values)
        self._fields = Fields(values["arguments"], is_http=" /" in values["action"])

    async def value(self, source: str) -> Any:
        if (missed := self._fields.missed_by(source)) is None or self.is_out_of_time:
            return await super().value(source)
        rest = {name: value for name, value in self._values.items() if name != "arguments"}
        try:
            return await Evaluation(LANGUAGE, rest).value(source)
        except ExpressionError:
            raise ExpressionError(missed) from None


async def current_rules(work: Work) -> list[PolicyRow]:
    return await settings_cache.cached(work, "rules", lambda: store.policies(work.db))


async def refuse_forbidden(work: Work, case: Case) -> None:
    """For a read, which is no operation and obeys only `forbid`."""
    forbids = (rule for rule in await current_rules(work) if rule.decision == "forbid")
    if objection := Ruling(await match(work, forbids, case)).objection:
        raise refusal("policy_forbids", f"{objection} Only an admin can change that.")


async def judge(
    work: Work, task: TaskRow, principal: str, operation: OperationRow, *, to_spend: bool = False
) -> Ruling:
    """Of the operation's next send. With `to_spend`, nobody else spends its limits before the commit."""
    found = await match(work, await current_rules(work), Case.of(task, principal, operation))
    if to_spend and (counters := [one.spend.counter for one in found if one.spend]):
        # Limits share sixteen locks, since Postgres has no room for a thousand in each transaction.
        await work.db.lock_names(*(f"limit {counter[0]}" for counter in counters))
    await weigh(work, found, sends.next_send(operation.id, operation.sends, None, work.now).idempotency_key)
    return Ruling(found)


def spend(work: Work, operation: OperationRow, ruling: Ruling) -> None:
    """For the send that has just been added, which these rules have decided."""
    key = operation.sends[-1].idempotency_key
    operation.rules = approvals.tally(ruling.rules, operation.approvals)
    for counter, bucket, amount, _ in ruling.spends:
        row = SpendRow(
            idempotency_key=key,
            counter=counter,
            workspace=work.workspace,
            bucket=bucket,
            amount=amount,
            spent_at=work.now,
        )
        work.db.add(row)
        operation.counted_keys = sends.undisproved_keys(operation.sends)


async def recount(work: Work, operation: OperationRow) -> None:
    """A disproof gives back what a send spent, and later word of an effect takes it again."""
    keys = sends.undisproved_keys(operation.sends)
    if operation.counted_keys not in (None, keys):
        operation.counted_keys = keys
        await work.flush()
        await store.recount(work.db, [send.idempotency_key for send in operation.sends], keys)


async def weigh(work: Work, found: Sequence[Match], key: str = "") -> None:
    if limited := [(one, one.spend) for one in found if one.spend]:
        totals = await store.spent(work.db, [spend for _, spend in limited], key, work.now)
        for (one, _), total in zip(limited, totals, strict=True):
            if total is None:
                one.spend, one.note = None, "Its limit has counted this already."
            else:
                one.weigh(total)


async def match(work: Work, rules: Iterable[PolicyRow], case: Case) -> list[Match]:
    """Every error counts against the request."""
    found = await _fitting(work, rules, case)
    if not (conditional := [one for one in found if one.rule.when or one.rule.limit]):
        return found
    evaluation = case.evaluation()
    for one in conditional:
        rule = one.rule
        try:
            one.holds = rule.when is None or await evaluation.test(rule.when)
        except ExpressionError as error:
            one.holds, one.note = rule.decision != "allow", f"Its condition erred: {error}."
            if evaluation.is_out_of_time and rule.limit:
                one.holds = True  # or a slow request would escape this limit under another rule's allow
        if one.holds and rule.limit:
            try:
                one.spend = await _spend_of(evaluation, rule.id, rule.limit)
            except ValueError as error:
                one.exceeded, one.note = True, f"Its limit cannot count this: {error}."
    return found


async def _fitting(work: Work, rules: Iterable[PolicyRow], case: Case) -> list[Match]:
    """Another spelling of a connected target's path gains no `allow`, and escapes no other rule or limit."""
    found, near, is_path = [], [], " /" in case.action
    for rule in rules:
        if policies.fits(rule, case.target, case.action):
            found.append(Match(rule))
        elif is_path and policies.restricts_alike(rule, case.target, case.action):
            near.append(Match(rule, only_restricts=True))
    target = await targets.find(work.db, case.target) if near else None
    return found + near if target and target.connection else found


async def _spend_of(evaluation: Evaluation, rule_id: str, limit: PolicyLimitRequest) -> Spend:
    amount = policies.amount_of(await evaluation.value(limit.of))
    bucket = policies.bucket_of(await evaluation.value(limit.by)) if limit.by else ""
    return Spend(policies.counter_of(rule_id, limit), bucket, amount, limit)
