"""Principals, their access to the client's workspace, and their tokens."""

from collections.abc import Iterable

from requal.client import bodies
from requal.client.bodies import given, listed
from requal.client.modes import M, Resource, method
from requal.client.pages import Listing
from requal.contract.base import Page
from requal.contract.principals import (
    Access,
    AccessRequest,
    IssuedToken,
    Principal,
    PrincipalRequest,
    SignOut,
    Token,
    TokenRequest,
    TokenRevocation,
)
from requal.contract.states import Permission, Role


def _path(name: str) -> str:
    return f"/v1/principals/{bodies.name(name, 'name')}"


class Principals(Resource[M]):
    @method
    async def create(
        self,
        name: str,
        roles: Role | Iterable[Role],
        *,
        permission: Permission | None = None,
        token_ttl_seconds: int | None = None,
        groups: str | Iterable[str] | None = None,
    ) -> IssuedToken:
        body = given(
            PrincipalRequest,
            name=name,
            roles=listed(roles),
            permission=permission,
            token_ttl_seconds=token_ttl_seconds,
            groups=None if groups is None else listed(groups),
        )
        return await self._api.post("/v1/principals", body, IssuedToken)

    def list(self) -> Listing[M, Principal]:
        return Listing(self._api, "/v1/principals", Page[Principal])

    @method
    async def get(self, name: str) -> Principal:
        return await self._api.get(_path(name), Principal)

    @method
    async def set_access(
        self,
        name: str,
        roles: Role | Iterable[Role],
        *,
        permission: Permission | None = None,
        groups: str | Iterable[str] | None = None,
    ) -> Access:
        body = given(
            AccessRequest,
            roles=listed(roles),
            permission=permission,
            groups=None if groups is None else listed(groups),
        )
        return await self._api.put(f"{_path(name)}/access", body, Access)

    @method
    async def revoke_access(self, name: str) -> Access:
        """This blocks the next dispatch and the next operation of every task that rests on it."""
        return await self._api.delete(f"{_path(name)}/access", Access)


class Tokens(Resource[M]):
    @method
    async def issue(self, principal: str, *, ttl_seconds: int | None = None) -> IssuedToken:
        body = given(TokenRequest, ttl_seconds=ttl_seconds)
        return await self._api.post(f"{_path(principal)}/tokens", body, IssuedToken)

    @method
    async def revoke(self, token_id: str, *, grace_seconds: int = 0) -> Token:
        body = given(TokenRevocation, grace_seconds=grace_seconds)
        return await self._api.post(f"/v1/tokens/{bodies.name(token_id)}/revoke", body, Token)

    @method
    async def sign_out(self) -> SignOut:
        """End the session whose token this client has."""
        return await self._api.delete("/v1/session", SignOut)
