"""Principals, their tokens, and their access to workspaces."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from requal.contract import limits
from requal.contract.base import Answer, Name, Request, example
from requal.contract.states import Permission, Role

TokenTtl = Annotated[int, Field(ge=1, le=limits.TOKEN_TTL_SECONDS)]


class AccessRequest(Request):
    model_config = example(roles=["coordinator"], permission="workspace-write")

    roles: list[Role] = Field(min_length=1, max_length=6)
    permission: Permission | None = None
    """Defaults to the present level, or for new access to `workspace-write` (`full-access` for an admin)."""
    groups: list[Name] | None = Field(default=None, max_length=limits.GROUPS)
    """For a policy's `approvers` to name. Defaults to the present ones."""


class PrincipalRequest(AccessRequest):
    model_config = example(name="dev-agent", roles=["worker"])

    name: Name
    token_ttl_seconds: TokenTtl | None = None


class TokenRequest(Request):
    model_config = example(ttl_seconds=86400)

    ttl_seconds: TokenTtl | None = None


class TokenRevocation(Request):
    model_config = example(grace_seconds=300)

    grace_seconds: int = Field(default=0, ge=0, le=30 * limits.DAY)
    """Let the token work this much longer, while its successor is rolled out."""


class Access(Answer):
    id: str
    workspace: str
    principal: str
    roles: list[Role]
    permission: Permission
    groups: list[str] = []
    created_at: datetime
    revoked_at: datetime | None


class Token(Answer):
    id: str
    principal: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class IssuedToken(Answer):
    name: str
    """The principal."""
    token: str
    """Shown this once. Requal keeps only its hash."""
    token_id: str
    expires_at: datetime | None


class Principal(Answer):
    name: str
    created_at: datetime
    access: list[Access]
    """In every workspace, unless revoked."""
    tokens: list[Token]
    """Those that still work."""
    sessions: list[Token] = []
    """Likewise, in browsers and terminals. They are revoked as tokens are."""
    subject: str | None = None
    """Of a person who signs on: the provider's issuer, a space, and its id for them."""


class SignOut(Answer):
    ended: bool
    """False if the token is no session's. It then keeps working."""


class Identity(Answer):
    name: str
    workspace: str
    roles: list[Role]
    permission: Permission
    attempt_id: str | None
    """Set for an attempt token, which has no roles."""
    task_id: str | None
