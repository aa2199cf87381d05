"""A connected target's tools, in the official SDK's terms. Each call goes through the gateway."""

import json
import logging
from typing import Any

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from starlette.requests import ClientDisconnect

from requal import __version__
from requal.api.mcp.app import TARGET_CALL, TargetCall
from requal.api.mcp.sdk import stateless, tool_error
from requal.contract.errors import Refused, refusal
from requal.services.gateway.requests import Answer

log = logging.getLogger("requal.mcp")

Context = ServerRequestContext[Any]

_INSTRUCTIONS = (
    "These tools are reached through Requal, which may hold a call for a person's approval. An error from "
    "Requal has a stable code, and a detail that says what to do next: follow it, and never work round it. "
    "Making exactly the same call again is safe: it is not carried out twice."
)


def session_manager() -> StreamableHTTPSessionManager:
    return stateless(
        Server(
            "requal-gateway",
            version=__version__,
            instructions=_INSTRUCTIONS,
            get_tool_input_schema=lambda _: None,  # the agent's Mcp-Param headers go no further
            on_list_tools=_list_tools,
            on_call_tool=_call_tool,
        )
    )


async def _list_tools(context: Context, _: object) -> types.ListToolsResult:
    asked = _asked(context)
    try:
        tools = await asked.call.services.tools.list(asked.call.caller, asked.target)
    except Refused as refused:
        problem = refused.problem.model_dump(mode="json", exclude_none=True)
        raise MCPError(types.INTERNAL_ERROR, refused.problem.detail, problem) from None
    return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in tools])


async def _call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
    call, target, arguments, wait_seconds = _asked(context)
    try:
        asking = call.services.tools.call(call.caller, target, params.name, arguments, wait_seconds)
        return _result(await call.while_connected(asking))
    except Refused as refused:
        return tool_error(refused)
    except ClientDisconnect:
        return types.CallToolResult(content=[], is_error=True)  # for nobody
    except Exception:
        log.exception("A call to the target %s failed", target)
        return tool_error(refusal("internal_error", "This is a fault in Requal. Its log has the cause."))


def _result(answer: Answer) -> types.CallToolResult:
    try:
        result = types.CallToolResult.model_validate(json.loads(answer.reply.body))
    except ValidationError:  # the tool's own was lost, and evidence or an approver gave this one
        result = types.CallToolResult(content=[types.TextContent(text=answer.reply.body.decode())])
    if answer.operation_id:
        result.meta = {"requal/operation": answer.operation_id, "requal/replayed": answer.replayed}
    return result


def _asked(context: Context) -> TargetCall:
    assert context.request is not None
    asked: TargetCall = context.request.scope[TARGET_CALL]
    return asked
