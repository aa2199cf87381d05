from typing import Annotated

from fastapi import Query

from requal.api.routing import Call, Id, Paged, Wait, new_router, refuses
from requal.contract.logs import LogBatch, LogLength, LogPage, LogWrite
from requal.contract.problems import BatchAnswer
from requal.services.attempts import logs

router = new_router("Working")

_Tail = Annotated[
    int | None, Query(ge=1, lt=2**31, description="With no cursor: start so many lines before the end.")
]


@router.post("/batch/logs")
async def write_many_logs(call: Call, given: LogBatch) -> BatchAnswer[LogLength]:
    return await call.each(logs.write, [(item.attempt_id, item) for item in given.items])


@router.post("/attempts/{attempt_id}/logs", openapi_extra=refuses("wrong_attempt"))
async def write_log(call: Call, attempt_id: Id, given: LogWrite) -> LogLength:
    """Add lines to the attempt's log. This renews no lease, and is not progress."""
    return await call.one(logs.write, attempt_id, given)


@router.get("/attempts/{attempt_id}/logs")
async def read_log(
    call: Call, attempt_id: Id, paging: Paged, tail: _Tail = None, wait_seconds: Wait = 0
) -> LogPage:
    """The attempt's lines in order, with a note wherever some were cut."""
    return await call.while_connected(
        logs.follow(call.core, call.caller, attempt_id, paging, tail, wait_seconds)
    )
