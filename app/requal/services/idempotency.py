"""Idempotency-Key: an answer is stored with the changes that it reports, and given again to a repeat."""

import re
from collections.abc import Mapping

from pydantic import BaseModel

from requal.contract.errors import refusal
from requal.contract.tokens import SECRET_PATTERN, hash_token
from requal.services.callers import Caller
from requal.services.work import Work
from requal.store import idempotency as store
from requal.store.database import Database
from requal.store.tables.idempotency import AnswerRow

_SECRET = re.compile(SECRET_PATTERN)


class Replayed(Exception):
    """The request has been answered before, with this body."""

    def __init__(self, body: str) -> None:
        self.body = body


def remember(work: Work, caller: Caller, answer: BaseModel | None) -> None:
    if caller.request_key is None or answer is None:
        return
    work.db.add(
        AnswerRow(
            credential=caller.credential,
            key=caller.request_key.key,
            fingerprint=caller.request_key.fingerprint,
            body=_swap(answer.model_dump_json(), {secret: hash_token(secret) for secret in caller.minted}),
            salt=caller.salt,
            secrets=len(caller.minted),
            created_at=work.now,
        )
    )


async def replay_if_answered(database: Database, caller: Caller) -> None:
    if caller.request_key is None:
        return
    async with database.connection() as connection:
        stored = await store.find(connection, caller.credential, caller.request_key.key)
    if stored is None:
        return
    if stored.fingerprint != caller.request_key.fingerprint:
        raise refusal("idempotency_key_reused", "This key came with another request before. Use a new one.")
    secrets = [caller.derive_secret(stored.salt, number) for number in range(stored.secrets)]
    raise Replayed(_swap(stored.body, {hash_token(secret): secret for secret in secrets}))


def _swap(body: str, replacements: Mapping[str, str]) -> str:
    return _SECRET.sub(lambda found: replacements.get(found[0], found[0]), body) if replacements else body
