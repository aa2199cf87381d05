"""Idempotency-Key: an answer is stored with the changes that it reports, and given again to a repeat."""

import base64
import re
import zlib
from collections.abc import Mapping

from pydantic import BaseModel

from requal.contract.errors import refusal
from requal.contract.tokens import SECRET_PATTERN, hash_token
from requal.services.runtime.callers import Caller
from requal.services.runtime.work import Work
from requal.store.database.pool import Database
from requal.store.queries import idempotency as store
from requal.store.tables.idempotency import AnswerRow

# Every kind of secret follows a prefix that ends in one of these marks.
_SECRET = re.compile(f"([._])({SECRET_PATTERN})".encode())
# Postgres would compress a longer one itself, at several times the cost.
_PLAIN_BYTES = 1_700


class Replayed(Exception):
    """The request has been answered before, with this body."""

    def __init__(self, body: bytes) -> None:
        self.body = body


def encode(caller: Caller, answer: BaseModel) -> bytes:
    """The answer as JSON, made once though it is both stored and sent."""
    if caller.encoded is None or caller.encoded[0] is not answer:
        caller.encoded = answer, answer.__pydantic_serializer__.to_json(answer)
    return caller.encoded[1]


def remember(work: Work, caller: Caller, answer: BaseModel | None) -> None:
    if caller.request_key is None or answer is None:
        return
    body = _swap(encode(caller, answer), {secret: hash_token(secret) for secret in caller.minted})
    work.db.add(
        AnswerRow(
            credential=caller.credential,
            key=caller.request_key.key,
            fingerprint=caller.request_key.fingerprint,
            body=_pack(body),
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
    raise Replayed(_swap(unpack(stored.body), {hash_token(secret): secret for secret in secrets}))


def _pack(body: bytes) -> str:
    return (body if len(body) <= _PLAIN_BYTES else base64.b64encode(zlib.compress(body, 1))).decode()


def unpack(stored: str) -> bytes:
    return stored.encode() if stored.startswith("{") else zlib.decompress(base64.b64decode(stored))


def _swap(body: bytes, replacements: Mapping[str, str]) -> bytes:
    def swapped(found: re.Match[bytes]) -> bytes:
        secret = found[2].decode()
        return found[1] + replacements.get(secret, secret).encode()

    return _SECRET.sub(swapped, body) if replacements else body
