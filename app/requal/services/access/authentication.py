"""From a bearer token to a caller. Nothing is cached, so a revocation holds at once on every replica."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple

from requal.contract import limits, tokens
from requal.contract.base import DEFAULT
from requal.contract.errors import Refused, refusal
from requal.services.runtime import idempotency
from requal.services.runtime.batching import Batcher
from requal.services.runtime.callers import Caller, RequestKey
from requal.services.runtime.core import Core
from requal.services.runtime.work import Work
from requal.store.queries import authentication as store
from requal.store.queries import principals, workspaces
from requal.store.queries.authentication import Presented, Recognised
from requal.store.tables.principals import AccessRow

_TOKEN = re.compile("[!-~]{1,1000}")


class Keyed(NamedTuple):
    """A request with an Idempotency-Key. Its body is read only once its token is known to be good."""

    key: str
    fingerprint: Callable[[], Awaitable[str]]


class Authenticator:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._batcher: Batcher[None, Presented, Recognised] = Batcher(self._recognise, max_weight=500)

    async def authenticate(self, token: str, workspace: str | None, keyed: Keyed | None = None) -> Caller:
        """Raises `Replayed` if the request has been answered before."""
        if not _TOKEN.fullmatch(token):
            raise _unauthenticated()
        key = keyed.key if keyed else None
        presented = Presented(tokens.hash_token(token), tokens.attempt_of(token), workspace or DEFAULT, key)
        self._core.quotas.admit(presented.token_hash)
        found = await self._batcher.submit(None, presented)
        if found.credential is None:
            raise _unauthenticated()
        # An attempt token knows its workspace, so that a sandbox needs nothing else.
        acting_in = workspace or found.attempt_workspace or DEFAULT
        if found.access_id is None or found.attempt_workspace not in (None, acting_in):
            raise refusal(
                "no_access",
                f"This token has no access to workspace {acting_in!r}. Check the Requal-Workspace header.",
            )
        caller = Caller(
            workspace=acting_in,
            name=found.principal,
            roles=frozenset(found.roles),
            permission=found.permission,
            access_id=found.access_id,
            credential=found.credential,
            token=token,
            attempt_id=found.credential if found.task_id else None,
            task_id=found.task_id,
            request_key=keyed and RequestKey(keyed.key, await keyed.fingerprint()),
            workspace_existed=found.workspace_exists,
        )
        if found.answered:
            await idempotency.replay_if_answered(self._core.database, caller)
        return caller

    async def workspaces_of(self, token: str) -> list[str]:
        """For a token that `authenticate` has just known, whether or not it was let in."""
        async with self._core.database.connection() as connection:
            return await workspaces.open_to(connection, tokens.hash_token(token), limits.PAGE_ITEMS)

    async def close(self) -> None:
        await self._batcher.close()

    async def _recognise(self, _: None, presented: list[Presented]) -> list[Recognised]:
        async with self._core.database.connection() as connection:
            return await store.recognise(connection, presented)


async def lapsed_since(work: Work, callers: Sequence[Caller]) -> dict[str, Refused]:
    """By credential, those who were let in before a long wait and would not be now."""
    return (await access_and_lapsed(work, [], callers))[1] if callers else {}


async def access_and_lapsed(
    work: Work, access_ids: Iterable[str], callers: Sequence[Caller]
) -> tuple[dict[str, AccessRow], dict[str, Refused]]:
    """Some access by its id, and in the same round trip what `lapsed_since` says."""
    pairs = {(caller.credential, caller.access_id) for caller in callers}
    access, valid = await principals.access_and_tokens(work.db, access_ids, pairs)
    return access, {credential: _unauthenticated() for credential, _ in pairs - valid}


def _unauthenticated() -> Refused:
    return refusal("unauthenticated", "The token is unknown, expired or revoked. Ask an admin for a new one.")
