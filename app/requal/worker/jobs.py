"""What a handler gets: the client's attempt handle, whose lease the worker keeps."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import httpx

from requal.client.api import Api, Call
from requal.client.bodies import given
from requal.client.errors import Unreachable
from requal.client.handles import AttemptHandle
from requal.client.modes import Async, M, Sync, method
from requal.client.upstream import fetch_omitted
from requal.contract._usage import restated
from requal.contract.attempts import Directive, Heartbeat
from requal.contract.errors import LeaseLost, Unavailable
from requal.contract.usage import Usage, UsageReport
from requal.worker.logs import LineWriter
from requal.worker.state import Interrupted, JobState

_CLOSING_ROUTES = ("/report", "/yield", "/stopped")
# A thread cannot be cancelled, so one that waits for a person checks for an interruption this often.
_BLOCKING_POLL_SECONDS = 2
_CHECKPOINT_SECONDS = 5


@dataclass(frozen=True)
class _JobApi(Api):
    """Notices when the work ends its own attempt, by whichever method, and cuts a blocking wait short."""

    state: JobState
    on_thread: bool

    async def send(self, call: Call) -> httpx.Response:
        if call.wait_seconds and self.on_thread:
            self.state.check()
            seconds = min(call.wait_seconds, _BLOCKING_POLL_SECONDS)
            call = replace(call, query={**call.query, "wait_seconds": seconds}, wait_seconds=seconds)
        response = await super().send(call)
        if call.method == "POST" and call.path.endswith(_CLOSING_ROUTES):
            self.state.closed = True
        return response


class _Job(AttemptHandle[M]):
    def __init__(self, api: Api, state: JobState) -> None:
        fields = {**vars(api), "agent_locator": state.server}
        own_api = _JobApi(**fields, state=state, on_thread=api.blocking)
        super().__init__(own_api, state.assignment.token, state.assignment)
        self._state = state

    @property
    def input(self) -> Any:
        return self.task.input

    @property
    def upstream(self) -> dict[str, Any]:
        """The output of each prerequisite, by task id."""
        return {bound.task: bound.output for bound in self.assignment.upstream}

    @property
    def traceparent(self) -> str | None:
        """The parent for the work's own spans, if the task is traced."""
        return self.assignment.traceparent

    @property
    def last_checkpoint(self) -> Any:
        """What an earlier attempt left, or None."""
        return self.assignment.history.checkpoint

    def progress(self, marker: Any, *, session_id: str | None = None) -> None:
        """Say how far the work has got. It never waits. Only a changed marker resets the stall clock."""
        self._note(progress=marker, session_id=session_id)
        self._after_update()

    def usage(
        self,
        *,
        cost_usd: float | None = None,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
    ) -> None:
        """State this attempt's running totals, which never fall. It never waits."""
        self._note_usage(
            given(UsageReport, cost_usd=cost_usd, input_tokens=input_tokens, output_tokens=output_tokens)
        )
        self._after_update()

    def log(self, text: object) -> None:
        """Add to the attempt's log, for `requal logs`. It never waits, and is not progress."""
        for line in str(text).removesuffix("\n").encode(errors="replace").split(b"\n"):
            LineWriter(self._state.log).write(line + b"\n")

    @method
    async def checkpoint(self, value: Any) -> None:
        """Store a JSON value for the next attempt. In an outage it returns, and is stored later."""
        # While an earlier one awaits the worker, this one must follow it, and not overtake it.
        if self._state.checkpoint is not None or not await self._store(given(Heartbeat, checkpoint=value)):
            self._note(checkpoint=value)
        self._after_update()

    @method
    async def _fetch_upstream(self) -> None:
        """Before the handler starts."""
        await fetch_omitted(self._api, self.assignment)

    async def _store(self, body: Heartbeat) -> bool:
        call = Call("POST", f"{self._path}/heartbeat", body, repeatable=False)
        try:
            await self._api.with_options(_CHECKPOINT_SECONDS, 0).call(call, Directive)
        except (Unreachable, Unavailable):
            return False
        except LeaseLost as lost:
            if self._state.closed:
                raise
            self._state.noticed, self._state.ending = True, lost.problem.ending
            raise Interrupted(self._state.reason or "lost") from None
        return True

    def _note(self, **fields: Any) -> None:
        """Leave these for the next heartbeat, as they are now: the handler may go on to change them."""
        beat = given(Heartbeat, **fields)
        self._state.update(**{name: copy.deepcopy(getattr(beat, name)) for name in beat.model_fields_set})

    def _note_usage(self, stated: UsageReport) -> None:
        self._state.usage = restated(self._state.usage or Usage(), stated)
        earlier = self._state.updates.get("usage")  # which the server may not have yet
        self._state.update(
            usage=earlier.model_copy(update=stated.model_dump(exclude_none=True)) if earlier else stated
        )

    def _after_update(self) -> None:
        pass


class Job(_Job[Sync]):
    """For a sync handler. Once the work must end, `check`, `sleep` and each update raise `Interrupted`."""

    def check(self) -> None:
        """Raise `Interrupted` if the work must end: for a stop, a lost lease, the deadline or a shutdown."""
        self._state.check()

    def sleep(self, seconds: float) -> None:
        """Like `time.sleep`, but it raises `Interrupted` as soon as the work must end."""
        self._state.check(seconds)

    def _after_update(self) -> None:
        self.check()


class AsyncJob(_Job[Async]):
    """For an async handler, which is cancelled once the work must end."""
