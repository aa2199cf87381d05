"""Permission levels, and whether access still stands behind a task."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Protocol

from requal.contract.states import Permission, Role

_RANK: dict[Permission, int] = {"read-only": 0, "workspace-write": 1, "full-access": 2}


class AccessFacts(Protocol):
    roles: list[Role]
    permission: Permission
    revoked_at: datetime | None


def covers(level: Permission, needed: Permission) -> bool:
    return _RANK[level] >= _RANK[needed]


def highest(levels: Iterable[Permission]) -> Permission:
    return max(levels, key=_RANK.__getitem__)


def default_level(roles: Collection[Role]) -> Permission:
    return "full-access" if "admin" in roles else "workspace-write"


def default_snapshot(creator: Permission) -> Permission:
    return "workspace-write" if covers(creator, "workspace-write") else creator


def has_role(access: AccessFacts, role: Role) -> bool:
    return access.revoked_at is None and (role in access.roles or "admin" in access.roles)


def backs(access: AccessFacts, snapshot: Permission, creator: Role = "coordinator") -> bool:
    """Whether this access could create the task today. Only a run that a worker declared needs no more."""
    return has_role(access, creator) and covers(access.permission, snapshot)
