"""The rules of policy, which only admins set."""

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.documents import canonical
from requal.contract.errors import invalid_request, not_found, refusal
from requal.contract.policies import Policy, PolicyRequest
from requal.rules.expressions import ExpressionError
from requal.rules.operations import derived_id
from requal.rules.policies import counter_of
from requal.services.access import workspaces
from requal.services.operations.judging import LANGUAGE
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import policies as store
from requal.store.tables.policies import PolicyRow


async def set_policy(work: Work, caller: Caller, given: PolicyRequest) -> Policy:
    workspace = await workspaces.lock_to_configure(work, caller)
    row = compiled(work, caller, given)
    if len(await store.ids(work.db) | {row.id}) > limits.POLICIES:
        raise refusal(
            "limit_reached", f"A workspace has at most {limits.POLICIES} policies. Use wider patterns."
        )
    await _refuse_reset(work, row)
    work.db.save(row)
    await store.reconsider_awaiting(work.db)
    written = given.model_dump(exclude={"decision", "target", "action"}, exclude_defaults=True)
    data = {"policy_id": row.id, "decision": row.decision}
    work.record(workspace, caller.name, "policy.set", data, target=row.target, action=row.action, **written)
    return Policy.model_validate(row)


async def remove_policy(work: Work, caller: Caller, name_or_id: str) -> Policy:
    workspace = await workspaces.lock_to_configure(work, caller)
    row = await work.db.require(PolicyRow, find_id(work, await store.ids(work.db), name_or_id))
    await store.delete_policy(work.db, row.id)
    await store.reconsider_awaiting(work.db)
    work.record(workspace, caller.name, "policy.removed", {"policy_id": row.id})
    return Policy.model_validate(row)


async def policies(work: Work, caller: Caller, paging: Paging) -> Page[Policy]:
    caller.require_reader()
    rows, cursor = await work.db.page(PolicyRow, paging, newest_first=False)
    return Page(items=[Policy.model_validate(row) for row in rows], next_cursor=cursor)


def compiled(work: Work, caller: Caller, given: PolicyRequest, *place: str | int) -> PolicyRow:
    """The rule's row, if its expressions compile. `place` is where it stands in the request."""
    expressions = [("when", given.when, ["bool"])]
    if limit := given.limit:
        expressions += [("limit.of", limit.of, ["int", "double"])]
        expressions += [("limit.by", limit.by, ["string", "int", "double", "bool"])]
    for field, source, gives in expressions:
        try:
            if source is not None:
                LANGUAGE.check(source, *gives)
        except ExpressionError as error:
            raise invalid_request([{"loc": [*place, field], "msg": error, "type": "value_error"}]) from None
    return PolicyRow.of(
        given, id=id_of(work, given), workspace=work.workspace, set_by=caller.name, set_at=work.now
    )


def id_of(work: Work, given: PolicyRequest) -> str:
    return _id(work, given.name or [given.target, given.action, *filter(None, [given.when])])


def find_id(work: Work, ids: set[str], name_or_id: str) -> str:
    for id_ in (name_or_id, _id(work, name_or_id)):
        if id_ in ids:
            return id_
    raise not_found("policy", name_or_id)


def _id(work: Work, identity: str | list[str]) -> str:
    return derived_id("pol", work.workspace, canonical(identity))


async def _refuse_reset(work: Work, new: PolicyRow) -> None:
    """What was spent cannot be put into other terms, and must not vanish unasked."""
    old = (await work.db.by_id(PolicyRow, [new.id])).get(new.id)
    if old is None or old.limit is None or new.limit is None:
        return
    counter, since = counter_of(old.id, old.limit), work.after(-new.limit.per_seconds)
    if counter != counter_of(new.id, new.limit) and await store.any_spent(work.db, counter, since):
        raise refusal(
            "illegal_move",
            f"Rule {new.name or new.id} has spent some of its limit, and another `of` or `by` would start "
            "from zero. Add the new limit under another name, or delete this rule first.",
        )
