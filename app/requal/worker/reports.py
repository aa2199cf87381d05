"""Reports, gathered: those that come while a request is in flight share the next one."""

import asyncio
from typing import NamedTuple

from requal.client.bodies import batches
from requal.client.errors import Unreachable
from requal.contract.base import Answer
from requal.contract.errors import RequalError, Unavailable, error_for
from requal.contract.problems import BatchAnswer
from requal.contract.reports import ReportBatch, ReportItem
from requal.worker.connection import Connection, retry

_Answers = BatchAnswer[Answer]  # only a refusal is of interest, so the rest is not parsed
# However many reports are being retried, a server that is away gets a request no more often than this.
_OUTAGE_PAUSE_SECONDS = 0.1


class _Waiting(NamedTuple):
    report: ReportItem
    filed: asyncio.Future[RequalError | None]


class Reports:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._waiting: list[_Waiting] = []
        self._has_waiting = asyncio.Event()

    async def file(self, report: ReportItem) -> None:
        """Each is retried by itself, so that one whose task is locked holds up no other."""
        await retry(lambda: self._file_once(report))

    async def _file_once(self, report: ReportItem) -> None:
        filed = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(report, filed))
        self._has_waiting.set()
        if refusal := await filed:
            raise refusal

    async def send_for_ever(self) -> None:
        while True:
            await self._has_waiting.wait()
            self._has_waiting.clear()
            ready, self._waiting = self._waiting, []
            for batch in batches((one, len(one.report.model_dump_json().encode())) for one in ready):
                await self._send(batch)

    async def _send(self, batch: list[_Waiting]) -> None:
        body = ReportBatch.model_construct(items=[one.report for one in batch])
        refusals: list[RequalError | None]
        try:
            answers = await self._connection.post("/v1/batch/reports", body, _Answers)
            refusals = [error_for(item.problem) if item.problem else None for item in answers.items]
        except (Unreachable, Unavailable) as error:
            refusals = [error] * len(batch)
            await asyncio.sleep(_OUTAGE_PAUSE_SECONDS)
        except RequalError as error:
            if len(batch) > 1:  # one report may be the cause, and must not take the others with it
                for one in batch:
                    await self._send([one])
                return
            refusals = [error]
        for one, refusal in zip(batch, refusals, strict=True):
            if not one.filed.done():
                one.filed.set_result(refusal)
