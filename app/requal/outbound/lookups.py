"""Asks a target what became of a send. docs/operations.md has the protocol."""

import logging

from requal.contract import documents
from requal.contract.targets import LookupAnswer, LookupQuery
from requal.outbound.http import CallFailed, Outbound

log = logging.getLogger(__name__)


async def look_up(outbound: Outbound, url: str, token: str | None, query: LookupQuery) -> LookupAnswer | None:
    """None for anything but a well-formed answer. A 404 may be a proxy's, and proves nothing."""
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        reply = await outbound.post(url, query.model_dump_json().encode(), headers)
        if reply.status == 200:
            return LookupAnswer.model_validate(documents.parse(reply.body))
        why = f"it answered {reply.status}"
    except CallFailed as failure:
        why = str(failure)
    except ValueError:
        why = "its answer is not a JSON object with a known finding"
    log.warning("The lookup of operation %s failed: %s", query.operation_id, why)
    return None
