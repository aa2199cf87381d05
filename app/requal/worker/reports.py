"""Reports, gathered: those that come while a request is in flight share the next one."""

import asyncio
from typing import NamedTuple

from requal.client.batches import batches
from requal.contract.base import Answer
from requal.contract.errors import RequalError, error_for
from requal.contract.problems import BatchAnswer
from requal.contract.reports import ReportBatch, ReportItem
from requal.worker.line import Line, insist

_Answers = BatchAnswer[Answer]  # only a refusal is of interest, so the rest is not parsed


class _Waiting(NamedTuple):
    report: ReportItem
    filed: asyncio.Future[RequalError | None]


class Reports:
    def __init__(self, line: Line) -> None:
        self._line = line
        self._waiting: list[_Waiting] = []
        self._has_waiting = asyncio.Event()

    def file(self, report: ReportItem) -> asyncio.Future[RequalError | None]:
        """The future holds the refusal, if there is one."""
        filed = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(report, filed))
        self._has_waiting.set()
        return filed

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
            answers = await insist(lambda: self._line.post("/v1/batch/reports", body, _Answers))
            refusals = [error_for(item.problem) if item.problem else None for item in answers.items]
        except RequalError as error:
            if len(batch) > 1:  # one report may be the cause, and must not take the others with it
                for one in batch:
                    await self._send([one])
                return
            refusals = [error]
        for one, refusal in zip(batch, refusals, strict=True):
            if not one.filed.done():
                one.filed.set_result(refusal)
