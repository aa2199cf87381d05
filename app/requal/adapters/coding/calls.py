"""A tool call, in the same terms for every runtime."""

import re
from typing import Any, NamedTuple


class Call(NamedTuple):
    tool: str
    arguments: Any
    command: str | None
    """The script, if this is the shell tool."""
    directory: str


class Effect(NamedTuple):
    """What a pattern found in a call."""

    target: str
    action: str
    essence: Any
    """What stays the same however the call is wrapped."""


def tool_name(name: str) -> str:
    """Codex's `mcp__my_ops__deploy` and OpenCode's `my-ops_deploy` are both `my_ops_deploy`."""
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", "_", 1)
    return re.sub(r"[^\w*]", "_", name)
