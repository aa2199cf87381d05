"""A retry, a rerun and a model that asks again all bring new ids, so a repeat is known by its digest."""

import json
from base64 import b64decode, b64encode

from requal.contract.documents import digest
from requal.contract.errors import refusal
from requal.outbound.transports import Reply
from requal.rules.operations import GATEWAY_KEY_PREFIX
from requal.services.attempts.fencing import Held
from requal.services.runtime.work import Work
from requal.store.queries import exchanges
from requal.store.tables.exchanges import ExchangeRow
from requal.store.tables.operations import OperationRow

_ACCEPTED = 202


async def operation_key(
    work: Work, held: Held, request_digest: str, agents_key: str | None, *, repeatable: bool
) -> str:
    """Of the operation that a request repeats, or else of a new one. A restore does not change it."""
    stem = GATEWAY_KEY_PREFIX + request_digest[-32:]
    if agents_key is not None:
        return f"{stem}/{digest(agents_key)[-32:]}"
    earlier = await exchanges.earlier(work.db, held.task.id, request_digest, f"{stem}:")
    if earlier is None:
        return f"{stem}:1"
    is_new = repeatable and earlier.state in ("succeeded", "failed")
    return f"{stem}:{earlier.total + 1}" if is_new else earlier.key


def note_write(work: Work, held: Held, operation: OperationRow) -> ExchangeRow:
    exchange = ExchangeRow(
        id=operation.id,
        workspace=work.workspace,
        task_id=operation.task_id,
        target=operation.target,
        attempt_id=held.attempt.id,
        written_at=work.now,
    )
    work.db.save(exchange)
    return exchange


async def keep(work: Work, operation: OperationRow, reply: Reply) -> None:
    exchange = await work.db.require(ExchangeRow, operation.id)
    exchange.status, exchange.headers, exchange.body = (
        reply.status,
        reply.headers,
        b64encode(reply.body).decode(),
    )
    exchange.answered_at = work.now
    work.db.save(exchange)


async def stored_reply(work: Work, held: Held, operation: OperationRow, *, is_named: bool) -> Reply | None:
    """`is_named` if the agent has said which operation it means, so that it cannot be meaning a new one."""
    exchange = (await work.db.by_id(ExchangeRow, [operation.id])).get(operation.id)
    if exchange is None:
        exchange = note_write(work, held, operation)
    elif exchange.attempt_id != held.attempt.id:
        exchange.attempt_id, exchange.written_at, exchange.answered_at = held.attempt.id, work.now, None
    if exchange.answered_at is None:
        exchange.answered_at = work.now
        work.db.save(exchange)
    elif not is_named and await exchanges.is_followed(work.db, exchange):
        raise refusal(
            "operation_repeated",
            f"This attempt has made this very request before (operation {operation.id}, {operation.state}), "
            "and another write since. It was not sent again. If you mean it to happen once more, repeat it "
            "with a new Requal-Key header, or in MCP a new requal_key argument.",
        )
    if exchange.status and (exchange.status, operation.state) != (_ACCEPTED, "failed"):
        return Reply(exchange.status, exchange.headers, b64decode(exchange.body))
    if operation.state == "succeeded" and operation.result is not None:
        # The answer was lost, and evidence, a lookup or an approver has given it since.
        return Reply(200, [("content-type", "application/json")], json.dumps(operation.result).encode())
    return None
