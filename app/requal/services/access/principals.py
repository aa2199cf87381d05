"""Principals, their tokens and their access. Each change is an event of the workspace it was made in."""

from requal.contract import limits, tokens
from requal.contract.base import Page
from requal.contract.errors import not_found, refusal
from requal.contract.principals import (
    Access,
    AccessRequest,
    Identity,
    IssuedToken,
    Principal,
    PrincipalRequest,
    Token,
    TokenRequest,
    TokenRevocation,
)
from requal.contract.states import Role
from requal.rules import permissions
from requal.rules.ledger import SERVICE
from requal.services.access import workspaces
from requal.services.paging import Paging, page_of
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.queries import principals as store
from requal.store.queries import workspaces as workspace_store
from requal.store.tables.principals import AccessRow, PrincipalRow, TokenRow
from requal.store.tables.workspaces import WorkspaceRow


def identify(caller: Caller) -> Identity:
    return Identity(
        name=caller.name,
        workspace=caller.workspace,
        roles=[] if caller.attempt_id else sorted(caller.roles),
        permission=caller.permission,
        attempt_id=caller.attempt_id,
        task_id=caller.task_id,
    )


async def create(work: Work, caller: Caller, given: PrincipalRequest) -> IssuedToken:
    chain = await _lock(work, caller)
    if await store.find(work.db, given.name):
        raise refusal(
            "already_exists", f"There is already a principal {given.name!r}. Give it access or a token."
        )
    _create(work, chain, caller.name, given.name, given)
    token = tokens.PRINCIPAL_PREFIX + caller.mint_secret()
    return _issue(work, chain, caller.name, given.name, token, given.token_ttl_seconds)


async def declare(work: Work, caller: Caller, name: str, given: AccessRequest) -> None:
    """Set its access. If it is new, create it with no token."""
    chain = await _lock(work, caller)
    if await store.find(work.db, name):
        await set_access(work, caller, name, given)
    else:
        _create(work, chain, caller.name, name, given)


async def ensure(work: Work, name: str, roles: list[Role], token: str) -> bool:
    """For the first start. Says whether the principal had to be created."""
    await store.lock_all(work.db)
    if await store.find(work.db, name):
        return False
    chain = await workspace_store.lock(work.db)
    _create(work, chain, SERVICE, name, AccessRequest(roles=roles, permission="full-access"))
    _issue(work, chain, SERVICE, name, token, None)
    return True


async def set_access(work: Work, caller: Caller, name: str, given: AccessRequest) -> Access:
    """Changes live access in place. After a revocation it makes new access, which revives no task."""
    chain = await _lock(work, caller, name)
    await _refuse_if_signs_on(work, name)
    access = grant_access(work, chain, caller.name, name, given, await own_access(work, name))
    await workspaces.reconsider_blocked(work)
    await _keep_an_admin(work)
    return Access.model_validate(access)


async def revoke_access(work: Work, caller: Caller, name: str) -> Access:
    chain = await _lock(work, caller, name)
    if (access := await own_access(work, name)) is None:
        raise not_found("access in this workspace for", name)
    withdraw_access(work, chain, caller.name, access)
    await _keep_an_admin(work)
    return Access.model_validate(access)


async def issue_token(work: Work, caller: Caller, name: str, given: TokenRequest) -> IssuedToken:
    chain = await _lock(work, caller, name)
    await _refuse_if_signs_on(work, name)
    usable = await store.usable_tokens(work.db, [name])
    if sum(token.started_with is None for token in usable) >= limits.TOKENS_PER_PRINCIPAL:
        raise refusal("limit_reached", f"{name} has {limits.TOKENS_PER_PRINCIPAL} tokens. Revoke one first.")
    return _issue(
        work, chain, caller.name, name, tokens.PRINCIPAL_PREFIX + caller.mint_secret(), given.ttl_seconds
    )


async def revoke_token(work: Work, caller: Caller, token_id: str, given: TokenRevocation) -> Token:
    chain = await _lock(work, caller)
    if (token := await store.lock_token(work.db, token_id)) is None:
        raise not_found("token", token_id)
    if token.revoked_at is None:
        ends_at = work.after(given.grace_seconds)
        token.expires_at = min(token.expires_at or ends_at, ends_at)
        token.revoked_at = None if given.grace_seconds else work.now
        work.db.save(token)
        await store.end_sessions(work.db, token, ends_at)
        data = {"token_id": token.id, "principal": token.principal, "grace_seconds": given.grace_seconds}
        work.record(chain, caller.name, "token.revoked", data)
        await _keep_an_admin(work)
    return Token.model_validate(token)


async def get(work: Work, caller: Caller, name: str) -> Principal:
    caller.require("admin")
    if (row := await store.find(work.db, name)) is None:
        raise not_found("principal", name)
    return (await _show(work, [row]))[0]


async def search(work: Work, caller: Caller, paging: Paging) -> Page[Principal]:
    caller.require("admin")
    return page_of(await _show(work, await store.after(work.db, paging)), paging, lambda found: found.name)


async def require_role_of(work: Work, name: str, role: Role) -> None:
    if not any(permissions.has_role(access, role) for access in await store.access_here(work.db, name)):
        raise refusal(
            "invalid_request", f"{name!r} is not a {role} in this workspace. An admin can make it one."
        )


async def names_of(work: Work, caller: Caller) -> list[str]:
    """All that a policy's `approvers` may call it by: its own name, then its groups in this workspace."""
    access = await own_access(work, caller.name)
    return [caller.name, *(access.groups if access else [])]


async def _lock(work: Work, caller: Caller, existing: str | None = None) -> WorkspaceRow:
    caller.require("admin")
    await store.lock_all(work.db)
    if existing is not None and await store.find(work.db, existing) is None:
        raise not_found("principal", existing)
    return await workspace_store.lock(work.db)


async def own_access(work: Work, name: str) -> AccessRow | None:
    return next((a for a in await store.live_access(work.db, [name]) if a.workspace == work.workspace), None)


async def _refuse_if_signs_on(work: Work, name: str) -> None:
    """Access would be undone at their next sign-on, and a token would outlast their place in a group."""
    if (principal := await store.find(work.db, name)) and principal.subject:
        raise refusal(
            "invalid_request",
            f"{name} uses single sign-on: their groups decide their access, and they get no token. "
            "For a script, create a principal of its own.",
        )


async def _keep_an_admin(work: Work) -> None:
    await work.flush()
    if not await store.an_admin_can_stay(work.db):
        raise refusal("last_admin", "No admin would be left with a lasting token. Issue another one first.")


def _create(work: Work, chain: WorkspaceRow, actor: str, name: str, access: AccessRequest) -> None:
    work.db.add(PrincipalRow(name=name, created_at=work.now))
    work.record(chain, actor, "principal.created", {"principal": name})
    grant_access(work, chain, actor, name, access, None)


def grant_access(
    work: Work, chain: WorkspaceRow, actor: str, name: str, given: AccessRequest, access: AccessRow | None
) -> AccessRow:
    access = access or AccessRow(
        id=work.new_id("acc"),
        workspace=work.workspace,
        principal=name,
        roles=[],
        permission=permissions.default_level(given.roles),
        created_at=work.now,
    )
    access.roles, access.permission = sorted(set(given.roles)), given.permission or access.permission
    work.db.save(access)
    data = {"access_id": access.id, "principal": name, "roles": access.roles, "permission": access.permission}
    if given.groups is not None:
        access.groups = data["groups"] = sorted(set(given.groups))
    work.record(chain, actor, "access.set", data)
    return access


def withdraw_access(work: Work, chain: WorkspaceRow, actor: str, access: AccessRow) -> None:
    access.revoked_at = work.now
    work.db.save(access)
    work.record(chain, actor, "access.revoked", {"access_id": access.id, "principal": access.principal})


def _issue(
    work: Work, chain: WorkspaceRow, actor: str, name: str, token: str, ttl_seconds: int | None
) -> IssuedToken:
    row = TokenRow(
        id=work.new_id("tok"),
        principal=name,
        hash=tokens.hash_token(token),
        created_at=work.now,
        expires_at=work.after(ttl_seconds) if ttl_seconds else None,
    )
    work.db.add(row)
    work.record(
        chain, actor, "token.issued", {"token_id": row.id, "principal": name, "ttl_seconds": ttl_seconds}
    )
    return IssuedToken(name=name, token=token, token_id=row.id, expires_at=row.expires_at)


async def _show(work: Work, rows: list[PrincipalRow]) -> list[Principal]:
    shown = {row.name: Principal(**vars(row), access=[], tokens=[]) for row in rows}
    for access in await store.live_access(work.db, shown):
        shown[access.principal].access.append(Access.model_validate(access))
    for token in await store.usable_tokens(work.db, shown):
        principal = shown[token.principal]
        (principal.sessions if token.started_with else principal.tokens).append(Token.model_validate(token))
    return list(shown.values())
