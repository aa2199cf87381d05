"""Gateway targets as an agent's MCP servers. Requal gates their calls itself, so the hook lets them by."""

import os
import re

from requal.adapters.coding.calls import tool_name

VARIABLE = "REQUAL_GATEWAY_TARGETS"


def server_name(target: str) -> str:
    return "requal-" + re.sub(r"[^\w-]", "-", target)


def serves(tool: str) -> bool:
    servers = map(server_name, os.environ.get(VARIABLE, "").split())
    return any(tool_name(tool).startswith(f"{tool_name(server)}_") for server in servers)
