"""One run of a command, or one session with a URL, which all of a replica's calls to the target share."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from mcp import Client, MCPError, types

from requal import __version__
from requal.contract import limits
from requal.outbound.http import CallFailed, Outbound
from requal.outbound.mcp import command, url
from requal.outbound.transports import Endpoint, Outgoing

log = logging.getLogger(__name__)

KEY_IN_META = "requal/idempotency-key"

_IDLE_SECONDS = 10 * limits.MINUTE
# Beyond the connection's time limit, for a program to start.
_START_SECONDS = 15
# With any other error, the tool may have run.
_REJECTIONS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)


class Session:
    """After any failure it takes no more calls, and closes once those under way have ended."""

    def __init__(self, outbound: Outbound, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.has_listed = False
        self._client: Client | None = None
        self._why: str | None = None
        self._users = 0
        self._is_retired = False
        self._started = asyncio.Event()
        self._life = anyio.CancelScope()
        # In a task of its own, since the SDK's task groups must be left by the task that entered them.
        self.task = asyncio.create_task(self._run(outbound))

    @property
    def is_usable(self) -> bool:
        return not (self._is_retired or self._life.cancel_called)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self._users += 1
        self._life.deadline = float("inf")
        try:
            yield
        finally:
            self._users -= 1
            self._close_when_idle()

    def retire(self) -> None:
        self._is_retired = True
        self._close_when_idle()

    def close(self) -> None:
        self._life.cancel()

    async def started(self) -> Client:
        await self._started.wait()
        if self._client is None:
            raise CallFailed(self._why or "its server has been stopped")
        return self._client

    async def list_tools(self) -> list[dict[str, Any]]:
        client, tools, cursor = await self.started(), [], None
        with self._failures_explained(), anyio.fail_after(self.endpoint.connection.timeout_seconds):
            while True:
                page = await client.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
                tools += [_plain(tool) for tool in page.tools]
                if len(json.dumps(tools)) > limits.TARGET_ANSWER_BYTES:
                    raise CallFailed(f"its list of tools is over {limits.TARGET_ANSWER_BYTES} bytes")
                if not (page.tools and (cursor := page.next_cursor)):
                    self.has_listed = True
                    return tools

    async def call(self, outgoing: Outgoing, seconds: float) -> dict[str, Any]:
        """Not by `Client.call_tool`, which sends a call again on some answers."""
        session = (await self.started()).session
        meta: Any = {KEY_IN_META: outgoing.key} if outgoing.key else None
        headers = url.CALL_HEADERS.set(
            {self.endpoint.idempotency_header: outgoing.key} if outgoing.key else {}
        )
        try:
            with self._failures_explained(), anyio.fail_after(seconds):
                try:
                    return _plain(await session.call_tool(outgoing.action, outgoing.arguments, meta=meta))
                except MCPError as error:
                    if error.error.code not in _REJECTIONS:
                        raise
                    return {"content": [{"type": "text", "text": error.error.message}], "isError": True}
        finally:
            url.CALL_HEADERS.reset(headers)

    async def _run(self, outbound: Outbound) -> None:
        connection = self.endpoint.connection
        if connection.command:
            streams, extra = command.running(connection.command, connection.env, self._ended), _START_SECONDS
        else:
            streams, extra = url.reaching(outbound, connection), 0
        us = types.Implementation(name="requal", version=__version__)
        try:
            with self._life, anyio.fail_after(connection.timeout_seconds + extra) as starting:
                async with Client(streams, client_info=us, cache=None, validate_tool_results=False) as client:
                    starting.deadline, self._client = float("inf"), client
                    self._started.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._ended(str(self._explain(error)))
        finally:
            self._is_retired, self._client = True, None
            self._started.set()

    def _ended(self, why: str) -> None:
        if self._why is None:
            log.warning("Target %s has failed, and its next call starts afresh: %s", self.endpoint.name, why)
            self._why = why
        self._client = None
        self.retire()

    def _close_when_idle(self) -> None:
        if not self._users:
            self._life.deadline = anyio.current_time() + (_IDLE_SECONDS if self.is_usable else 0)

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # A server that answers with an error of its own is alive, and may hold other agents' state.
            if type(error) is not MCPError:
                self.retire()
            raise self._explain(error) from None

    def _explain(self, error: BaseException) -> CallFailed:
        """In words of our own, since a library's may quote the URL or the answer."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause: BaseException | None = error
        while cause:
            if isinstance(cause, CallFailed):
                return cause
            cause = cause.__cause__
        if isinstance(error, TimeoutError):
            why = f"no answer within {self.endpoint.connection.timeout_seconds} s"
            return CallFailed(why, may_have_arrived=True, timed_out=True)
        if isinstance(error, MCPError):
            why = f"its server gave no result, but the MCP error {error.error.code}"
        else:
            why = f"its answer is not a result that Requal can pass on ({type(error).__name__})"
        return CallFailed(self._why or why, may_have_arrived=True)


def _plain(model: types.Tool | types.Result) -> dict[str, Any]:
    return model.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"meta", "result_type"})
