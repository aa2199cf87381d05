"""Settling a send by a read of its target. Such a read can prove an effect, and never its absence."""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from requal.contract.connections import EvidenceRequest
from requal.contract.errors import Refused, Unavailable
from requal.contract.targets import LookupAnswer
from requal.outbound.transports import Endpoint, Outgoing, Transport
from requal.rules import evidence as rules
from requal.rules import http_requests
from requal.rules.expressions import ExpressionError
from requal.rules.sends import UNSETTLED
from requal.services.gateway import endpoints
from requal.services.operations import lookups
from requal.services.operations.evaluation import Evaluation
from requal.services.runtime.transactions import Transactions
from requal.services.runtime.work import Work
from requal.store.tables.operations import OperationRow

log = logging.getLogger(__name__)


class _Question(NamedTuple):
    endpoint: Endpoint
    evidence: EvidenceRequest
    send: int
    values: dict[str, Any]


async def look(
    transactions: Transactions,
    transports: Mapping[str, Transport],
    workspace: str,
    operation_id: str,
    turn: asyncio.Semaphore,
) -> None:
    """Each transaction waits for its `turn`."""
    question, answer = None, None
    try:
        async with turn:
            question = await transactions.run(workspace, lambda work: _question(work, operation_id))
        if question:
            answer = await _ask(transports[question.endpoint.connection.kind], question)
    except Unavailable:
        raise
    except (Refused, ExpressionError) as error:
        log.warning("The evidence for operation %s could not be had: %s", operation_id, error)
    if question:
        async with turn:
            await transactions.run(
                workspace, lambda work: lookups.record_read(work, operation_id, question.send, answer)
            )


async def _question(work: Work, operation_id: str) -> _Question | None:
    row = await work.db.require(OperationRow, operation_id)
    target, endpoint = await endpoints.find(work, row.target, None)
    if row.state not in UNSETTLED or (evidence := rules.about(target.evidence, row.action)) is None:
        return None
    send = next(send for send in reversed(row.sends) if send.state in UNSETTLED)
    values = {"action": row.action, "arguments": row.arguments, "idempotency_key": send.idempotency_key}
    return _Question(endpoint, evidence, send.number, values)


async def _ask(transport: Transport, question: _Question) -> LookupAnswer | None:
    read = await _read(question)
    transport.check(question.endpoint, read)
    if (sent := await transport.send(question.endpoint, read)).reply is None:
        return None
    answer = {"status": sent.reply.status, "body": sent.result}
    evaluation = Evaluation(rules.AFTER_READ, {**question.values, "answer": answer})
    if not await evaluation.test(question.evidence.applied):
        return LookupAnswer(finding="not_found")
    result = None
    with suppress(ExpressionError):  # the effect is proved all the same
        result = await evaluation.value(question.evidence.result or "null")
    return LookupAnswer(finding="applied", result=result)


async def _read(question: _Question) -> Outgoing:
    evidence, evaluation = question.evidence, Evaluation(rules.BEFORE_READ, question.values)
    sources = rules.PLACEHOLDER.findall(evidence.read)
    values = {source: quote(str(await evaluation.value(source)), safe="") for source in sources}
    action = rules.PLACEHOLDER.sub(lambda found: values[found[1]], evidence.read)
    if not isinstance(arguments := await evaluation.value(evidence.arguments or "{}"), dict):
        raise ExpressionError("its arguments are not a map")
    if question.endpoint.connection.kind == "mcp":
        return Outgoing(action, arguments)
    method, _, address = action.partition(" ")
    path, _, query = address.partition("?")
    described = http_requests.describe(method, path, query, "", b"")
    return Outgoing(described.action, described.arguments | arguments)
