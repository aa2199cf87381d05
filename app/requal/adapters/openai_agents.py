"""Runs an agent of the OpenAI Agents SDK in an attempt, and gates the tools that you choose."""

import asyncio
import copy
import inspect
from collections.abc import Iterable, Iterator
from contextlib import AsyncExitStack
from contextvars import ContextVar
from functools import partial
from typing import Any

from requal.adapters import endings, gateway_servers, tool_calls
from requal.adapters.activity import Activity, entry
from requal.adapters.async_tools import Classifier, Gate, When, running_in
from requal.adapters.tool_calls import Blocked, Replayed, current_permit, missing_extra, with_defaults
from requal.client.handles import AttemptHandle
from requal.contract import documents
from requal.contract.errors import RequalError
from requal.contract.usage import Usage

try:
    from agents import Agent, FunctionTool, ItemHelpers, RunHooks, Runner, RunResult, RunState, UserError
    from agents import ToolTimeoutError as TimedOut
    from agents.function_schema import function_schema
    from agents.mcp import MCPServerStreamableHttp
    from agents.tool import (
        invoke_function_tool,
        maybe_invoke_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
    from agents.tool_context import ToolContext
except ImportError as error:
    raise missing_extra("openai-agents") from error

__all__ = ["current_permit", "gated", "run"]

# The keys of the results that this run's model has been given.
_shown: ContextVar[set[str]] = ContextVar("requal_shown")


def gated(
    tool: FunctionTool,
    *,
    target: str,
    when: When | None = None,
    outcome: Classifier | None = None,
    wait_seconds: float = 60,
    then_yield: bool = True,
) -> FunctionTool:
    """Give this to the agent in place of `tool`. Each call becomes an operation on `target`.

    `when(name, arguments)` narrows the gate to some calls. `outcome(value)` says what the tool's result or
    exception means; by default, or if it returns None, an exception is `unknown` and a result `succeeded`.
    With no decision after `wait_seconds`, `run` raises `Yielded`, or without `then_yield`, `Undecided`.
    """
    if not isinstance(tool, FunctionTool) or tool.output_json_schema is not None:
        raise TypeError(
            "Only a function tool with no output schema can be gated: the gate adds to its output."
        )
    gate = Gate(target, when, (outcome,), wait_seconds, then_yield)
    # The SDK would turn an exception into a message: the tool's before we see it, and ours after.
    inner, outer = (set_function_tool_failure_error_function(copy.copy(tool), None) for _ in range(2))
    # The wait for an approver is no part of the tool's time.
    inner.timeout_behavior, outer.timeout_seconds = "raise_exception", None
    function = getattr(tool, "__wrapped__", None)
    parameters = function and function_schema(function, strict_json_schema=False).params_pydantic_model
    schema = parameters.model_json_schema() if parameters else tool.params_json_schema
    fields = schema.get("properties", {})

    async def invoke(context: ToolContext[Any], text: str) -> Any:
        try:
            arguments = _parsed(text)
            if not gate.covers(tool.name, full := with_defaults(arguments, fields)):
                return await invoke_function_tool(function_tool=tool, context=context, arguments=text)
            tool_calls.check_fits(parameters, arguments, visible=fields)
            execute = partial(invoke_function_tool, function_tool=inner, context=context, arguments=text)
            result = await gate.run(tool.qualified_name, full, tuple(_shown.get(())), execute)
        except Blocked as blocked:
            return str(blocked)
        if isinstance(result, Replayed):
            return _noted(result.text_with_notice(), result.operation.key)
        value = (
            await _handled(result.value, tool, context)
            if isinstance(result.value, Exception)
            else result.value
        )
        return _noted(value, note) if (note := result.key or result.warning) else value

    outer.on_invoke_tool = invoke
    return outer


async def run(
    agent: Agent[Any],
    input: Any,
    attempt: AttemptHandle[Any] | None = None,
    *,
    gateway: str | Iterable[str] = (),
    **options: Any,
) -> RunResult:
    """`Runner.run`, in this attempt or the one in REQUAL_TOKEN, which gets its progress, log and usage.

    `gateway` names connected MCP targets, whose tools the agent gets too. If the model gives up on such a
    call while it awaits a person, the task is handed back and `Yielded` is raised.
    """
    if gateway and isinstance(input, RunState):
        raise TypeError("A saved run keeps the agent that it was loaded with, so it takes no `gateway`.")
    async with AsyncExitStack() as stack:
        attempt = stack.enter_context(running_in(attempt))
        saved = input.to_json(context_serializer=lambda _: {}) if isinstance(input, RunState) else None
        stack.callback(_shown.reset, _shown.set(set(_keys_in(saved))))
        targets = await asyncio.to_thread(gateway_servers.of, attempt, gateway)
        servers = [await stack.enter_async_context(_mcp_server(*each)) for each in targets.items()]
        if servers:
            agent = agent.clone(mcp_servers=[*agent.mcp_servers, *servers])
        hooks = _combined(_Hooks(Activity(attempt)), options.pop("hooks", None))
        try:
            result = await Runner.run(agent, input, hooks=hooks, **options)
        except UserError as error:  # which the SDK makes of whatever a tool raises
            if isinstance(error.__cause__, RequalError):
                raise error.__cause__ from None
            raise
        if not result.interruptions:
            await asyncio.to_thread(endings.conclude, attempt)
        return result


class _Hooks:
    def __init__(self, activity: Activity) -> None:
        self._activity = activity
        self._has_started = False

    async def on_llm_start(self, context: Any, agent: Any, instructions: Any, items: list[Any]) -> None:
        if not self._has_started:  # a saved run comes with what it has used before
            self._has_started, self._activity.counted = True, _usage(context)
        self._activity.check()
        _shown.get().update(_keys_in(items))

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        texts = filter(None, map(ItemHelpers.extract_last_text, response.output))
        calls = (item for item in response.output if item.type == "function_call")
        entries = [
            *(entry("model", text) for text in texts),
            *(entry(f"call {c.name}", c.arguments) for c in calls),
        ]
        await asyncio.to_thread(self._activity.record, entries, _usage(context))

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        await asyncio.to_thread(self._activity.record, [entry(f"result {tool.name}", result)])


def _combined(*hooks: Any) -> Any:
    """A run takes only one set of hooks."""

    async def call(name: str, *arguments: Any, **named: Any) -> None:
        for each in hooks:
            if hook := getattr(each, name, None):
                await hook(*arguments, **named)

    combined = RunHooks()
    vars(combined).update({name: partial(call, name) for name in dir(combined) if name.startswith("on_")})
    return combined


def _usage(context: Any) -> Usage:
    return Usage(input_tokens=context.usage.input_tokens, output_tokens=context.usage.output_tokens)


def _mcp_server(target: str, server: gateway_servers.Server) -> MCPServerStreamableHttp:
    seconds = gateway_servers.TIMEOUT_SECONDS
    params = {"url": server.url, "headers": server.headers, "timeout": seconds}
    return MCPServerStreamableHttp(
        params, cache_tools_list=True, name=target, client_session_timeout_seconds=seconds
    )


def _parsed(text: str) -> dict[str, Any]:
    try:
        if isinstance(arguments := documents.parse(text or "{}"), dict):
            return arguments
        raise ValueError("they are no object")
    except ValueError as error:
        raise Blocked(f"The call did not run. Its arguments are not valid JSON: {error}.") from None


async def _handled(error: Exception, tool: FunctionTool, context: ToolContext[Any]) -> Any:
    """What the tool, left alone, would have told the model of its error."""
    if not isinstance(error, TimedOut):
        told = await maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=error
        )
    elif tool.timeout_behavior == "raise_exception":
        told = None
    else:
        told = tool.timeout_error_function(context, error) if tool.timeout_error_function else str(error)
    if told is None:
        raise error
    return await told if inspect.isawaitable(told) else told


def _noted(value: Any, note: str) -> Any:
    converted = ItemHelpers._convert_tool_output(value)
    if isinstance(converted, str):
        return converted + tool_calls.footnote(note)
    parts = value if isinstance(value, list | tuple) else [value]  # images or files
    return [*parts, {"type": "text", "text": tool_calls.footnote(note)}]


def _keys_in(value: Any) -> Iterator[str]:
    """In a model's input, or in a saved run."""
    if isinstance(value, dict) and value.get("type") == "function_call_output":
        output = value.get("output")
        ending = output[-1].get("text") if isinstance(output, list) and output else output
        yield from filter(None, [tool_calls.key_in_footnote(ending)])
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _keys_in(part)
