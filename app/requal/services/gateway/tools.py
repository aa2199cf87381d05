"""The tools of a target of the kind `mcp`, as an agent sees and calls them."""

from typing import Any

from requal.contract import limits
from requal.contract.connections import ConnectionRequest
from requal.contract.documents import clean_text
from requal.contract.errors import refusal
from requal.outbound.mcp.transport import McpTransport
from requal.services.gateway.gateway import Gateway
from requal.services.gateway.requests import Answer, Request
from requal.services.runtime.callers import Caller

_KEY = "requal_key"
_KEY_SCHEMA = {
    "type": "string",
    "maxLength": limits.LABEL_CHARS,
    "description": "Leave it out, also when you retry. Give a new value only to have a call that has "
    "already been carried out happen once more.",
}


class Tools:
    def __init__(self, gateway: Gateway, transport: McpTransport) -> None:
        self._gateway = gateway
        self._transport = transport

    def check_connection(self, caller: Caller, connection: ConnectionRequest | None) -> None:
        """To tell an admin at once. Each call is checked again, by the replica that makes it."""
        caller.require("admin")
        if connection:
            self._transport.check_connection(connection)

    async def list(self, caller: Caller, target: str) -> list[dict[str, Any]]:
        endpoint = await self._gateway.endpoint(caller, target, "mcp")
        return [_offered(tool) for tool in (await self._transport.tools(endpoint)).values()]

    async def call(
        self, caller: Caller, target: str, name: str, arguments: dict[str, Any], wait_seconds: float
    ) -> Answer:
        key = arguments.pop(_KEY, None)
        if key is not None and not (isinstance(key, str) and len(key) <= limits.LABEL_CHARS):
            raise refusal("invalid_request", f"{_KEY} takes text of up to {limits.LABEL_CHARS} characters.")
        endpoint = await self._gateway.endpoint(caller, target, "mcp")
        if (tool := (await self._transport.tools(endpoint, wanted=name)).get(name)) is None:
            raise refusal("not_found", f"{target} has no tool {clean_text(name[:80])!r}. List its tools.")
        hints = tool.get("annotations", {})
        request = Request(
            target,
            "mcp",
            name,
            arguments,
            key=clean_text(key) if key else None,  # models fill in an optional argument with ""
            read_only=hints.get("readOnlyHint", False),
            idempotent=hints.get("idempotentHint", False),
        )
        return await self._gateway.call(caller, request, wait_seconds)


def _offered(tool: dict[str, Any]) -> dict[str, Any]:
    """With no output schema: a client would reject a masked result, or one that an approver gave."""
    schema = tool["inputSchema"]
    schema = {**schema, "properties": {**schema.get("properties", {}), _KEY: _KEY_SCHEMA}}
    return {name: value for name, value in tool.items() if name != "outputSchema"} | {"inputSchema": schema}
