"""Keeps a session with each target. A call is made once: only a later one gets a new session."""

from __future__ import annotations

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any

from requal.contract.connections import ConnectionRequest
from requal.contract.errors import refusal
from requal.contract.reports import ErrorReport
from requal.outbound.http import CallFailed, Outbound
from requal.outbound.mcp.version import require_sdk
from requal.outbound.transports import Endpoint, Outgoing, Reply, Sent

if TYPE_CHECKING:
    from requal.outbound.mcp.session import Session

Tools = dict[str, dict[str, Any]]

# For this long, a tool is taken to be what its server last said.
_LISTING_SECONDS = 10


class SessionLost(CallFailed):
    """The server has forgotten the session, as after a restart."""


@dataclass
class _Server:
    session: Session
    tools: Tools = field(default_factory=dict)
    listed_at: float = 0


class McpTransport:
    def __init__(self, outbound: Outbound, *, runs_commands: bool) -> None:
        self._outbound = outbound
        self._runs_commands = runs_commands
        self._session_type: type[Session] | None = None
        self._servers: dict[tuple[str, str], _Server] = {}
        self._open: set[Session] = set()

    def check_connection(self, connection: ConnectionRequest) -> None:
        if connection.command and not self._runs_commands:
            raise refusal(
                "commands_disabled",
                "A command would run on Requal's own machine. To allow that, start every replica with "
                "REQUAL_TARGET_COMMANDS=true. Or give the target a URL.",
            )

    def check(self, endpoint: Endpoint, outgoing: Outgoing) -> None:
        self.check_connection(endpoint.connection)
        if not isinstance(outgoing.arguments, dict | None):
            raise refusal("invalid_request", "arguments: a tool takes an object.")

    async def tools(self, endpoint: Endpoint, *, wanted: str | None = None) -> Tools:
        """By name, as the server lists them now. For one `wanted` tool, what it last said may do."""
        self.check_connection(endpoint.connection)
        for is_last_try in (False, True):
            async with self._using(endpoint) as (server, session):
                is_fresh = session.has_listed and time.monotonic() - server.listed_at < _LISTING_SECONDS
                if is_fresh and wanted in server.tools:
                    break
                try:
                    return await self._list(server, session)
                except CallFailed as failure:
                    if isinstance(failure, SessionLost) and not is_last_try:
                        continue
                    if wanted in server.tools:  # a repeat gets its stored answer while the server is down
                        break
                    detail = f"The tools of {endpoint.name} cannot be listed: {failure}. No tool was called."
                    raise refusal("target_failed", f"{detail} Make the same request again later.") from None
        return server.tools

    async def send(self, endpoint: Endpoint, outgoing: Outgoing) -> Sent:
        deadline = time.monotonic() + endpoint.connection.timeout_seconds
        try:
            try:
                result = await self._call(endpoint, outgoing, deadline)
            except SessionLost as lost:
                if lost.may_have_arrived:
                    raise
                result = await self._call(endpoint, outgoing, deadline)
        except CallFailed as failure:
            error = ErrorReport(kind="timeout" if failure.timed_out else "exception", message=str(failure))
            return Sent("unknown" if failure.may_have_arrived else "not_applied", error=error)
        has_failed, result = result.get("isError"), endpoint.scrubber.value(result)
        reply = Reply(200, [], json.dumps(result).encode())
        if has_failed:
            # An error for a replay says nothing of the earlier call, which may be the very reason for it.
            error = ErrorReport(kind="refusal", message="The tool gave an error")
            return Sent("unknown" if outgoing.is_replay else "failed", reply, result, error)
        return Sent("succeeded", reply, result)

    async def close(self) -> None:
        for session in self._open:
            session.close()
        await asyncio.gather(*(session.task for session in self._open))

    async def _call(self, endpoint: Endpoint, outgoing: Outgoing, deadline: float) -> dict[str, Any]:
        async with self._using(endpoint) as (server, session):
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    if not (session.has_listed and outgoing.action in server.tools):
                        await self._list(server, session)
            except TimeoutError:
                raise CallFailed("its server was not ready in time", timed_out=True) from None
            except CallFailed as failure:
                failure.may_have_arrived = False  # it was the listing that failed
                raise
            # A server might take another spelling for a tool that policy forbids.
            if outgoing.action not in server.tools:
                raise CallFailed("its server lists no such tool")
            return await session.call(outgoing, deadline - time.monotonic())

    async def _list(self, server: _Server, session: Session) -> Tools:
        listed = session.endpoint.scrubber.value(await session.list_tools())
        server.tools, server.listed_at = {tool["name"]: tool for tool in listed}, time.monotonic()
        return server.tools

    @asynccontextmanager
    async def _using(self, endpoint: Endpoint) -> AsyncIterator[tuple[_Server, Session]]:
        if self._session_type is None:
            require_sdk()
            module = await asyncio.to_thread(import_module, "requal.outbound.mcp.session")  # it is slow
            self._session_type = module.Session
        server = self._servers.get(key := (endpoint.workspace, endpoint.name))
        if server and server.session.endpoint.connection != endpoint.connection:
            server.session.retire()
            server = None
        if server is None or not server.session.is_usable:
            self._open.add(session := self._session_type(self._outbound, endpoint))
            session.task.add_done_callback(lambda _: self._open.discard(session))
            server = self._servers[key] = _Server(session, server.tools if server else {})
        with server.session.in_use():
            yield server, server.session
