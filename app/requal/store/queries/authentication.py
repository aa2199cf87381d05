"""Looks up many bearer tokens at once."""

from collections.abc import Sequence
from typing import NamedTuple

from requal.contract import limits
from requal.contract.states import Permission, Role
from requal.store.database.pool import Connection


class Presented(NamedTuple):
    token_hash: str
    attempt_id: str | None
    workspace: str
    idempotency_key: str | None


class Recognised(NamedTuple):
    credential: str | None
    principal: str
    attempt_workspace: str | None
    task_id: str | None
    access_id: str | None
    roles: list[Role]
    permission: Permission
    workspace_exists: bool
    answered: bool


_RECOGNISE = f"""
    SELECT coalesce(t.id, a.id), coalesce(t.principal, a.claimant), a.workspace, a.task_id,
           access.id, access.roles, access.permission,
           EXISTS (SELECT FROM workspaces WHERE name = coalesce(a.workspace, q.workspace) OFFSET 0),
           EXISTS (SELECT FROM answers WHERE credential = coalesce(t.id, a.id) AND key = q.key OFFSET 0)
    FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])
         WITH ORDINALITY AS q (hash, attempt_id, workspace, key, n)
    LEFT JOIN LATERAL (
        SELECT id, principal FROM tokens
        WHERE hash = q.hash AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > requal_now())
        LIMIT 1
    ) t ON true
    LEFT JOIN LATERAL (
        SELECT id, claimant, workspace, task_id FROM attempts
        WHERE id = q.attempt_id AND token_hash = q.hash
          AND coalesce(ended_at > requal_now() - interval '{limits.ATTEMPT_TOKEN_SECONDS} s', true)
        LIMIT 1
    ) a ON true
    LEFT JOIN LATERAL (
        SELECT id, roles, permission FROM access
        WHERE principal = coalesce(t.principal, a.claimant) AND revoked_at IS NULL
          AND (workspace = coalesce(a.workspace, q.workspace) OR 'admin' = ANY(roles))
        ORDER BY 'admin' = ANY(roles) DESC, id LIMIT 1
    ) access ON true
    ORDER BY q.n
"""


async def recognise(connection: Connection, presented: Sequence[Presented]) -> list[Recognised]:
    return [
        Recognised(*record) for record in await connection.fetch(_RECOGNISE, *zip(*presented, strict=True))
    ]
