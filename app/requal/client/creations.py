"""Tasks that are created at the same moment share a request. Each caller still gets its own answer."""

import asyncio
import copy
from typing import NamedTuple

import sniffio

from requal.client.api import Api
from requal.client.bodies import batches
from requal.contract.errors import Refused
from requal.contract.tasks import Task, TaskBatch, Tasks, TaskSpec

# With these nothing was created, and any one of the tasks may be the cause.
_OF_ONE_TASK = frozenset({403, 409, 413, 422})


class _Waiting(NamedTuple):
    spec: TaskSpec
    created: asyncio.Future[Task | None]
    """None says that it must be sent alone."""


class Creations:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._waiting: list[_Waiting] = []
        self._sending: set[asyncio.Task[None]] = set()

    async def create(self, spec: TaskSpec) -> Task:
        if not self._api.transport.blocking and sniffio.current_async_library() == "asyncio":
            if spec.input is not None:
                spec.input = copy.deepcopy(spec.input)  # its owner may change it before it is sent
            if shared := await self._with_others(spec):
                return shared
        return await self._api.post("/v1/tasks", spec, Task)

    async def _with_others(self, spec: TaskSpec) -> Task | None:
        """It waits for one turn of the loop, and never for a timer or for another request."""
        group, created = self._waiting, asyncio.get_running_loop().create_future()
        group.append(_Waiting(spec, created))
        try:
            await asyncio.sleep(0)
            if len(group) == 1:
                self._waiting = []
                return None
            if group is self._waiting:
                self._waiting = []
                self._start_sending([one for one in group if not one.created.done()])
            task: Task | None = await created
            return task
        finally:
            created.cancel()

    def _start_sending(self, group: list[_Waiting]) -> None:
        sized = ((one, len(one.spec.model_dump_json(exclude_unset=True).encode())) for one in group)
        for batch in batches(sized):
            sending = asyncio.create_task(self._send(batch))
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)
            # Once no caller waits for it, it must not go on trying.
            answered = asyncio.gather(*(one.created for one in batch), return_exceptions=True)
            answered.add_done_callback(lambda _, sending=sending: sending.cancel())  # type: ignore[misc]

    async def _send(self, batch: list[_Waiting]) -> None:
        body = TaskBatch.model_construct(tasks=[one.spec for one in batch])
        outcomes: list[Task | Exception | None]
        try:
            outcomes = [*(await self._api.post("/v1/tasks/batch", body, Tasks)).tasks]
        except Exception as error:
            one_by_one = isinstance(error, Refused) and error.problem.status in _OF_ONE_TASK
            outcomes = [None if one_by_one else error] * len(batch)
        for one, outcome in zip(batch, outcomes, strict=True):
            if one.created.done():
                continue
            if isinstance(outcome, Exception):
                one.created.set_exception(outcome)
            else:
                one.created.set_result(outcome)
