"""A tool call, alike for every runtime. No call id outlives the model's turn, so contents make its key."""

import json
import re
from typing import Any, NamedTuple, Self

_REPEAT = re.compile(r"#\s*requal:\s*repeat\s+([0-9]{1,6})\b")
_KEY = re.compile(r"call-([0-9a-f]{16})-([0-9]{1,6})-([0-9a-f]{16})")


class Call(NamedTuple):
    tool: str
    arguments: Any
    command: str | None = None
    """The script, if this is the shell tool."""
    directory: str = "."
    built_in: bool = False
    """Known to be one of the runtime's own tools."""

    def proposed(self) -> Any:
        """The arguments of its operation."""
        shell = {"command": self.command, "directory": self.directory}
        return self.arguments if self.command is None else shell

    def signature(self) -> str:
        """By which a launcher knows a permitted call again, in events with other ids than the hook saw."""
        return _digest([tool_name(self.tool), self.arguments] if self.command is None else self.command)


class Effect(NamedTuple):
    """What a pattern found in a call."""

    target: str
    action: str
    identity: Any
    """What stays the same however the call is wrapped."""


def tool_name(name: str) -> str:
    """Codex's `mcp__my_ops__deploy` and OpenCode's `my-ops_deploy` are both `my_ops_deploy`."""
    if name.startswith("mcp__"):
        name = name.removeprefix("mcp__").replace("__", "_", 1)
    return re.sub(r"[^\w*]", "_", name)


class Key(NamedTuple):
    effect: str
    """The same for `git push` and `bash -lc 'git push 2>&1'`, of which only one may run."""
    repeat: int
    """1, unless the agent asks in so many words for the same effect again."""
    digest: str
    """Of the whole call, since that is what an approver agrees to."""

    def __str__(self) -> str:
        return f"call-{self.effect}-{self.repeat}-{self.digest}"

    @classmethod
    def of(cls, call: Call, effect: Effect) -> Self:
        asked = _REPEAT.search(call.command or "")
        return cls(_digest(effect.identity), int(asked[1]) if asked else 1, _digest(call.proposed()))

    @classmethod
    def parse(cls, key: str) -> Self | None:
        found = _KEY.fullmatch(key)
        return cls(found[1], int(found[2]), found[3]) if found else None


def _digest(value: Any) -> str:
    import hashlib  # which a call that is not gated need not wait for

    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
