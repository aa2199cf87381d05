from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Page
from requal.contract.principals import (
    Access,
    AccessRequest,
    Identity,
    IssuedToken,
    Principal,
    PrincipalRequest,
    SignOut,
    Token,
    TokenRequest,
    TokenRevocation,
)
from requal.services.access import principals, sessions

router = new_router("Principals")


@router.get("/me")
async def identify(call: Call) -> Identity:
    return principals.identify(call.caller)


@router.delete("/session")
async def sign_out(call: Call) -> SignOut:
    """Ends the session whose token this is, and those that were started from it."""
    return await sessions.sign_out(call.core, call.caller.token)


@router.post("/principals", status_code=201, openapi_extra=refuses("already_exists"))
async def create_principal(call: Call, given: PrincipalRequest) -> IssuedToken:
    """A principal, with access to this workspace and its first token."""
    return await call.write(principals.create, given)


@router.get("/principals", openapi_extra=refuses("role_required"))
async def list_principals(call: Call, paging: Paged) -> Page[Principal]:
    return await call.read(principals.search, paging)


@router.get("/principals/{name}", openapi_extra=refuses("role_required"))
async def get_principal(call: Call, name: Id) -> Principal:
    return await call.read(principals.get, name)


@router.put("/principals/{name}/access", openapi_extra=refuses("last_admin"))
async def set_access(call: Call, name: Id, given: AccessRequest) -> Access:
    """In this workspace. After a revocation it makes new access, which revives no task."""
    return await call.write(principals.set_access, name, given)


@router.delete("/principals/{name}/access", openapi_extra=refuses("last_admin"))
async def revoke_access(call: Call, name: Id) -> Access:
    """Blocks the next dispatch and the next operation of every task that rests on this access."""
    return await call.write(principals.revoke_access, name)


@router.post("/principals/{name}/tokens", status_code=201, openapi_extra=refuses("limit_reached"))
async def issue_token(call: Call, name: Id, given: TokenRequest) -> IssuedToken:
    return await call.write(principals.issue_token, name, given)


@router.post("/tokens/{token_id}/revoke", openapi_extra=refuses("last_admin"))
async def revoke_token(call: Call, token_id: Id, given: TokenRevocation) -> Token:
    return await call.write(principals.revoke_token, token_id, given)
