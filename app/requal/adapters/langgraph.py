"""Gates the tool calls of a LangGraph graph, across resume, retry, replay and fork."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial, wraps
from typing import Any

from requal.adapters import endings, gateway_servers
from requal.adapters.tool_calls import (
    Blocked,
    GatedCall,
    Ran,
    Replayed,
    ToolCall,
    attempt_in,
    check_fits,
    current_permit,
    missing_extra,
    with_defaults,
)
from requal.client.errors import Undecided
from requal.client.handles import AttemptHandle
from requal.contract.errors import RequalError
from requal.contract.states import SendOutcome

try:
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import ToolException
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt import ToolNode
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import interrupt
except ImportError as error:
    raise missing_extra("langgraph") from error

from requal.adapters import langgraph_results as results
from requal.adapters.langgraph_monitor import Monitor
from requal.adapters.langgraph_results import Result

__all__ = ["Gate", "Monitor", "current_permit", "gateway_tools"]

# In the `metadata` of a tool that the gateway gates.
_GATEWAY = "requal_gateway"


class Gate:
    """Makes an operation of each call to the chosen tools. One gate can serve many attempts at once.

    A run names its attempt as `requal_attempt` in the config's `configurable`. Without that, it is the one in
    REQUAL_TOKEN, and with neither a gated call raises.

    A replay restores a result's message, its artifact and a `Command`'s update, if they are JSON and fit in
    256 KiB. Otherwise the model gets the text, with a notice.
    """

    def __init__(
        self,
        targets: Mapping[str, str],
        *,
        when: Callable[[str, dict[str, Any]], bool] | None = None,
        outcome: Callable[[ToolMessage], SendOutcome | None] | None = None,
        wait_seconds: float = 60,
        then_yield: bool = True,
        messages_key: str = "messages",
    ) -> None:
        """`targets` gives each tool to gate its operations' target; their action is the tool's name.

        `when(name, arguments)` narrows the gate to some calls. `outcome(message)` says what a result means;
        by default, or if it returns None, an error is `unknown` and anything else `succeeded`.

        With no decision after `wait_seconds`, the task is handed back and `Yielded` is raised. Without
        `then_yield` the graph is interrupted instead, and each resume asks Requal again. `messages_key` says
        where the state keeps the conversation.
        """
        if not isinstance(targets, Mapping) or not targets:
            raise TypeError('Name the tools to gate, each with its target: Gate({"deploy": "prod"}).')
        self._targets = dict(targets)
        self._when = when
        self._outcome = outcome
        self._wait_seconds = wait_seconds
        self._then_yield = then_yield
        self._messages_key = messages_key

    def tool_node(self, tools: Sequence[Any], **options: Any) -> ToolNode:
        """A `ToolNode` behind this gate. A misspelt name is refused, since it would gate nothing."""
        node = ToolNode(
            tools,
            wrap_tool_call=self.wrap_tool_call,
            awrap_tool_call=self.awrap_tool_call,
            messages_key=self._messages_key,
            **options,
        )
        if absent := sorted(self._targets.keys() - node.tools_by_name.keys()):
            raise ValueError(f"The gate names {absent}, but the tools are {sorted(node.tools_by_name)}.")
        return node

    def middleware(self) -> Any:
        """For LangChain's `create_agent`. List it last, so that no other one changes an approved call."""
        from langchain.agents.middleware import AgentMiddleware

        hooks = {name: staticmethod(getattr(self, name)) for name in ("wrap_tool_call", "awrap_tool_call")}
        return type("RequalGate", (AgentMiddleware,), hooks)()

    def wrap_tool_call(self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Any]) -> Any:
        if not self._covers(request):
            return execute(request)
        try:
            with self._gated_call(request) as gated:
                return self._answer(request, gated.run(partial(execute, request)))
        except Blocked as blocked:
            return results.refusal(request, str(blocked))

    async def awrap_tool_call(
        self, request: ToolCallRequest, execute: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        if not self._covers(request):
            return await execute(request)
        try:
            with self._gated_call(request) as gated:
                return self._answer(request, await gated.arun(partial(execute, request)))
        except Blocked as blocked:
            return results.refusal(request, str(blocked))

    def _covers(self, request: ToolCallRequest) -> bool:
        if request.tool is not None and _GATEWAY in (request.tool.metadata or {}):
            return False
        name, arguments = request.tool_call["name"], request.tool_call["args"]
        return name in self._targets and (self._when is None or self._when(name, arguments))

    @contextmanager
    def _gated_call(self, request: ToolCallRequest) -> Iterator[GatedCall[Result]]:
        name = request.tool_call["name"]
        shown = results.keys_in(request.state, self._messages_key)
        call = ToolCall(self._targets[name], name, _arguments(request), shown)
        outcome_of = partial(self._outcome_of, request)
        attempt: AttemptHandle[Any] | None = request.runtime.config["configurable"].get("requal_attempt")
        try:
            with attempt_in(attempt, 'Pass config={"configurable": {"requal_attempt": attempt}}') as found:
                yield GatedCall(found, call, outcome_of, self._wait_seconds, self._then_yield)
        except Undecided as undecided:
            while True:  # A resume is a wake-up, never an approval: use up those of earlier rounds.
                interrupt({"requal": "undecided", "tool": name, "detail": str(undecided)})
        except RequalError as error:
            raise _past_error_handlers(error) from error

    def _outcome_of(self, request: ToolCallRequest, result: Result) -> tuple[SendOutcome, Any]:
        message = results.message_of(request, result, self._messages_key)
        judged = self._outcome(message) if self._outcome else None
        # An error message may stand for any exception, a timeout after the effect among them.
        default: SendOutcome = "unknown" if message.status == "error" else "succeeded"
        return judged or default, results.stored(message, result, self._messages_key)

    def _answer(self, request: ToolCallRequest, result: Ran[Result] | Replayed) -> Result:
        if isinstance(result, Replayed):
            return results.restored(request, result, self._messages_key)
        results.annotate(results.message_of(request, result.value, self._messages_key), result)
        return result.value


async def gateway_tools(attempt: AttemptHandle[Any] | None, *targets: str) -> list[Any]:
    """The tools of connected MCP targets, for an async graph in this attempt. Needs `langchain[mcp]`.

    With no decision on a call after a minute, the task is handed back and `Yielded` is raised.
    """
    from fastmcp import Client
    from fastmcp.client.transports import StreamableHttpTransport
    from langchain.mcp import MCPAdapter

    with attempt_in(attempt, "Give `gateway_tools` an attempt") as found:
        servers = await asyncio.to_thread(gateway_servers.of, found, targets)
    tools = []
    for target, server in servers.items():
        transport = StreamableHttpTransport(server.url, headers=server.headers)
        for tool in await MCPAdapter(Client(transport, timeout=gateway_servers.TIMEOUT_SECONDS)).list_tools():
            tool.metadata = {**(tool.metadata or {}), _GATEWAY: target}
            tool.coroutine = _yielding(found, tool.coroutine)
            tools.append(tool)
    return tools


def _yielding(attempt: AttemptHandle[Any], call: Any) -> Callable[..., Awaitable[Any]]:
    """At the call, so that the graph goes on from it. A thread that had ended would never make it again."""

    @wraps(call)
    async def call_or_yield(**arguments: Any) -> Any:
        try:
            return await call(**arguments)
        except ToolException:
            try:
                await asyncio.to_thread(endings.yield_if_unsent, attempt)
            except RequalError as error:
                raise _past_error_handlers(error) from error
            raise

    return call_or_yield


def _past_error_handlers(error: RequalError) -> RequalError:
    """The same error, marked so that `handle_tool_errors` cannot turn it into a message, and go on."""
    kind: Any = type(type(error).__name__, (type(error), GraphBubbleUp), {"__module__": __name__})
    marked: RequalError = kind.__new__(kind, *error.args)
    vars(marked).update(vars(error))
    return marked


def _arguments(request: ToolCallRequest) -> dict[str, Any]:
    arguments, tool = request.tool_call["args"], request.tool
    if tool is None:
        raise Blocked(f"There is no tool {request.tool_call['name']!r}.")
    check_fits(tool.args_schema, arguments, visible=tool.args)
    return with_defaults(arguments, tool.args)
