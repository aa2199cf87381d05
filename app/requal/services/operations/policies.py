"""The rules of policy, which only admins set."""

from requal.contract import limits
from requal.contract.base import Page
from requal.contract.documents import canonical
from requal.contract.errors import refusal
from requal.contract.policies import Policy, PolicyRequest
from requal.rules.operations import derived_id
from requal.services.access import workspaces
from requal.services.paging import Paging
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import policies as store
from requal.store.tables.policies import PolicyRow


async def set_policy(work: Work, caller: Caller, given: PolicyRequest) -> Policy:
    workspace = await workspaces.lock_to_configure(work, caller)
    policy_id = derived_id("pol", work.workspace, canonical([given.target, given.action]))
    if len({policy.id for policy in await store.policies(work.db)} | {policy_id}) > limits.POLICIES:
        raise refusal(
            "limit_reached", f"A workspace has at most {limits.POLICIES} policies. Use wider patterns."
        )
    row = PolicyRow.of(given, id=policy_id, workspace=work.workspace, set_by=caller.name, set_at=work.now)
    work.db.save(row)
    data = {"policy_id": row.id, "decision": row.decision}
    work.record(workspace, caller.name, "policy.set", data, target=row.target, action=row.action)
    return Policy.model_validate(row)


async def remove_policy(work: Work, caller: Caller, policy_id: str) -> Policy:
    workspace = await workspaces.lock_to_configure(work, caller)
    row = await work.db.require(PolicyRow, policy_id)
    await store.delete_policy(work.db, policy_id)
    work.record(workspace, caller.name, "policy.removed", {"policy_id": row.id})
    return Policy.model_validate(row)


async def policies(work: Work, caller: Caller, paging: Paging) -> Page[Policy]:
    caller.require_reader()
    rows, cursor = await work.db.page(PolicyRow, paging, newest_first=False)
    return Page(items=[Policy.model_validate(row) for row in rows], next_cursor=cursor)
