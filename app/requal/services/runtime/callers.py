"""Who is asking, and what they may do. Every use case starts by asking here."""

import hmac
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from requal.contract.errors import refusal
from requal.contract.states import Permission, Role
from requal.rules import permissions


class RequestKey(NamedTuple):
    """An Idempotency-Key, with a digest of the request that it came with."""

    key: str
    fingerprint: str


@dataclass(slots=True)
class Caller:
    """One request's credential."""

    workspace: str
    name: str
    roles: frozenset[Role]
    permission: Permission
    access_id: str
    credential: str
    """The id of the token, or of the attempt whose token it is."""
    token: str = field(repr=False)
    attempt_id: str | None = None
    task_id: str | None = None
    request_key: RequestKey | None = None
    workspace_existed: bool = True
    salt: str = field(default="", repr=False)
    minted: list[str] = field(default_factory=list, repr=False)
    encoded: tuple[object, bytes] | None = field(default=None, repr=False)
    """Its answer, and the same as JSON."""

    def may(self, role: Role) -> bool:
        return self.attempt_id is None and self._has(role)

    def require(self, *roles: Role) -> None:
        """Any one of the roles will do."""
        if not any(map(self.may, roles)):
            who = "An attempt token" if self.attempt_id else self.name
            raise refusal("role_required", f"{who} may not do this: it needs the role {' or '.join(roles)}.")

    def require_reader(self, task_id: str | None = None) -> None:
        """Every role reads. An attempt token reads only what belongs to its own task."""
        if self.attempt_id is not None and task_id != self.task_id:
            raise refusal("wrong_attempt", f"An attempt token reads only its own task, {self.task_id!r}.")

    def require_own(self, attempt_id: str, claimant: str) -> None:
        if self.name != claimant or self.attempt_id not in (None, attempt_id):
            raise refusal("wrong_attempt", f"Use attempt {attempt_id}'s own token, or that of its claimant.")
        if not self._has("worker"):
            raise refusal("role_required", f"{self.name} no longer has the role worker.")

    def require_level(self, needed: Permission) -> None:
        if not permissions.covers(self.permission, needed):
            raise refusal(
                "permission_exceeded",
                f"This needs the level {needed}, and {self.name} has {self.permission}.",
            )

    def mint_secret(self) -> str:
        """A new secret, which this same token can derive again when a repeated request is answered."""
        self.salt = self.salt or secrets.token_hex(16)
        self.minted.append(self.derive_secret(self.salt, len(self.minted)))
        return self.minted[-1]

    def derive_secret(self, salt: str, number: int) -> str:
        return hmac.digest(self.token.encode(), f"{salt} {number}".encode(), "sha256").hex()

    def _has(self, role: Role) -> bool:
        return role in self.roles or "admin" in self.roles
