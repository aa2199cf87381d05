import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from requal.contract.errors import error_for
from requal.contract.problems import Problem
from tests.harness.actors import Json


class Agent:
    """The official client, as one credential."""

    def __init__(self, client):
        self.client = client

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def __call__(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        [part] = result.content
        if result.is_error:
            raise error_for(Problem.model_validate_json(part.text))
        assert json.loads(part.text) == result.structured_content
        return json.loads(part.text, object_hook=Json)


@asynccontextmanager
async def connected(server, actor, mode="auto"):
    headers = {"Authorization": f"Bearer {actor.token}"}
    if actor.workspace:
        headers["Requal-Workspace"] = actor.workspace
    async with (
        httpx2.AsyncClient(headers=headers, verify=False, trust_env=False, timeout=90) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield Agent(client)


async def post(actor, tool, arguments="{}", **headers):
    """A call whose arguments are JSON text, as no client would leave it."""
    params = f'{{"name": "{tool}", "arguments": {arguments}}}'
    return await actor.send(
        "POST",
        "/mcp",
        content=f'{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {params}}}',
        headers={"Accept": "application/json, text/event-stream", **headers},
    )


def answer_in(response):
    return json.loads(response.json()["result"]["content"][0]["text"], object_hook=Json)


def refusal_in(result):
    """The problem in a tool error."""
    assert result.is_error
    return Problem.model_validate_json(result.content[0].text)


@asynccontextmanager
async def through_gateway(server, held, target, mode="auto", wait=0):
    """The official client, with nothing but an attempt's token."""
    headers = {"Authorization": f"Bearer {held.token}", "Prefer": f"wait={wait}"}
    async with (
        httpx2.AsyncClient(headers=headers, verify=False, trust_env=False, timeout=90) as http,
        Client(
            streamable_http_client(f"{server.url}/gateway/{target}", http_client=http), mode=mode
        ) as client,
    ):
        yield client
