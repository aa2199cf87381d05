"""Runs a Pydantic AI agent in an attempt, and gates the tools that you choose."""

import asyncio
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import BaseModel, TypeAdapter

from requal.adapters import endings, gateway_servers, tool_calls
from requal.adapters.activity import Activity, entry
from requal.adapters.async_tools import Classifier, Gate, When, running_in
from requal.adapters.tool_calls import Blocked, Ran, Replayed, current_permit, missing_extra, with_defaults
from requal.client.handles import AttemptHandle
from requal.contract.states import SendOutcome
from requal.contract.usage import Usage

try:
    from pydantic_ai import Agent, AgentRunResult, DeferredToolRequests, RunContext, RunUsage, Tool, messages
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import ApprovalRequired, ModelRetry, ToolFailed
    from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset
except ImportError as error:
    raise missing_extra("pydantic-ai") from error

__all__ = ["current_permit", "gated", "run"]

# In a result's `metadata`, which a saved history keeps and models never see.
_KEY = "requal_key"
_JSON = TypeAdapter(dict[str, Any])


def gated(
    tools: AbstractToolset[Any] | Tool[Any] | Callable[..., Any],
    *,
    target: str,
    when: When | None = None,
    outcome: Classifier | None = None,
    wait_seconds: float = 60,
    then_yield: bool = True,
) -> AbstractToolset[Any]:
    """A toolset in which each call to this function, tool or toolset becomes an operation on `target`.

    `when(name, arguments)` narrows the gate to some calls. `outcome(value)` says what a tool's result or
    exception means; by default, or if it returns None, `ToolFailed` is `failed`, any other exception
    `unknown` and a result `succeeded`. With no decision after `wait_seconds`, the run raises `Yielded`, or
    without `then_yield`, `Undecided`.

    A tool may raise `ApprovalRequired` only before any effect, since that counts as `not_applied`. If it sets
    `metadata`, that must be a dict, or its first deliberate repeat gets the recorded result.
    """
    toolset = tools if isinstance(tools, AbstractToolset) else FunctionToolset([tools])
    return _GatedToolset(toolset, Gate(target, when, (outcome, _stated_outcome), wait_seconds, then_yield))


async def run(
    agent: Agent[Any, Any],
    prompt: Any = None,
    attempt: AttemptHandle[Any] | None = None,
    *,
    gateway: str | Iterable[str] = (),
    **options: Any,
) -> AgentRunResult[Any]:
    """`agent.run`, in this attempt or the one in REQUAL_TOKEN, which gets its progress, log and usage.

    `gateway` names connected MCP targets, whose tools the agent gets too. If the model gives up on such a
    call while it awaits a person, the task is handed back and `Yielded` is raised.
    """
    with running_in(attempt) as found:
        activity = Activity(found)
        usage = options["usage"] = options.get("usage") or RunUsage()
        activity.counted = _totals(usage)
        targets = await asyncio.to_thread(gateway_servers.of, found, gateway)
        servers = [_mcp_server(*each) for each in targets.items()]
        options["toolsets"] = [*(options.get("toolsets") or ()), *servers]
        options["capabilities"] = [*(options.get("capabilities") or ()), _Recorder(activity)]
        try:
            result = await agent.run(prompt, **options)
        finally:  # a run that fails has cost something too
            await asyncio.to_thread(activity.record, [], _totals(usage))
        if not isinstance(result.output, DeferredToolRequests):
            await asyncio.to_thread(endings.conclude, found)
        return result


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    """A toolset, unlike a hook, sees the final arguments, and an error before a hook hides it."""

    gate: Gate

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        execute = partial(self.wrapped.call_tool, name, tool_args, ctx, tool)
        arguments = _arguments(tool_args, tool.tool_def.parameters_json_schema, ctx)
        if not self.gate.covers(name, arguments):
            return await execute()
        try:
            result = await self.gate.run(name, arguments, list(_keys_in(ctx.messages)), execute)
        except Blocked as blocked:
            raise ToolFailed(str(blocked)) from None  # which, unlike a retry, cannot use up the run
        return _replayed(result) if isinstance(result, Replayed) else _annotated(result)


@dataclass
class _Recorder(AbstractCapability[Any]):
    activity: Activity

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        message = getattr(node, "model_response", None) or getattr(node, "request", None)
        await asyncio.to_thread(
            self.activity.record, _entries(message.parts if message else ()), _totals(ctx.usage)
        )
        if Agent.is_model_request_node(node):
            self.activity.check()
        return node


def _arguments(validated: dict[str, Any], schema: dict[str, Any], ctx: RunContext[Any]) -> dict[str, Any]:
    """As the tool gets them, less the defaults that are new each time: an id would hide every repeat."""
    arguments = _JSON.dump_python(validated, mode="json", exclude_unset=True, by_alias=True, fallback=str)
    fields, values = schema.get("properties", {}), list(validated.values())
    if len(values) == 1 and isinstance(values[0], BaseModel) and not arguments.keys() & fields.keys():
        [arguments] = arguments.values()  # the model is shown that object's fields as the tool's own
    parts = (part for message in reversed(ctx.messages) for part in message.parts)
    calls = (part for part in parts if isinstance(part, messages.ToolCallPart))
    if call := next((each for each in calls if each.tool_call_id == ctx.tool_call_id), None):
        unsaid = fields.keys() - call.args_as_dict().keys()
        made = {name for name in unsaid if "default" not in fields[name]}
        arguments = {name: value for name, value in arguments.items() if name not in made}
    return with_defaults(arguments, fields)


def _stated_outcome(value: Any) -> SendOutcome | None:
    if isinstance(value, ApprovalRequired):
        return "not_applied"
    return "failed" if isinstance(value, ToolFailed) else None


def _annotated(ran: Ran[Any]) -> Any:
    value, note = ran.value, ran.key or ran.warning
    if isinstance(value, ModelRetry | ToolFailed) and note:
        value.message += tool_calls.footnote(note)
    if isinstance(value, Exception):
        raise value
    returned = value if isinstance(value, messages.ToolReturn) else messages.ToolReturn(value)
    if ran.warning:
        return replace(returned, return_value=[ran.warning, returned.return_value])
    if ran.key and isinstance(returned.metadata, dict | None):
        return replace(returned, metadata={**(returned.metadata or {}), _KEY: ran.key})
    return value


def _replayed(replayed: Replayed) -> Any:
    text, key = replayed.text_with_notice(), replayed.operation.key
    if replayed.failed:
        raise ToolFailed(text + tool_calls.footnote(key))
    return messages.ToolReturn(text, metadata={_KEY: key})


def _keys_in(history: Iterable[Any]) -> Iterator[str]:
    for part in (part for message in history for part in message.parts):
        if isinstance(part, messages.ToolReturnPart):
            key = part.metadata.get(_KEY) if isinstance(part.metadata, dict) else None
            yield from filter(
                None, [key or (part.outcome != "success" and tool_calls.key_in_footnote(part.content))]
            )


def _entries(parts: Iterable[Any]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, messages.TextPart):
            yield entry("model", part.content)
        elif isinstance(part, messages.ToolCallPart):
            yield entry(f"call {part.tool_name}", part.args_as_json_str())
        elif isinstance(part, messages.ToolReturnPart):
            yield entry(f"result {part.tool_name}", part.content)


def _totals(usage: RunUsage) -> Usage:
    return Usage(
        cost_usd=float(usage.cost or 0), input_tokens=usage.input_tokens, output_tokens=usage.output_tokens
    )


def _mcp_server(target: str, server: gateway_servers.Server) -> AbstractToolset[Any]:
    from pydantic_ai.mcp import MCPToolset  # slow to import

    # As a retry, the second answer that an approver has yet to decide would end the run.
    options = {"tool_error_behavior": "failed", "read_timeout": gateway_servers.TIMEOUT_SECONDS}
    return MCPToolset(server.url, id=target, headers=server.headers, **options)
