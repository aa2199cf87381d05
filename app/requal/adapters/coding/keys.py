"""The operation that a call stands for. No call id outlives the model's turn, so contents make the key."""

import hashlib
import json
import re
from typing import Any, NamedTuple, Self

from requal.adapters.coding.calls import Call, Effect

_REPEAT = re.compile(r"#\s*requal:\s*repeat\s+([0-9]{1,6})\b")
_KEY = re.compile(r"call-([0-9a-f]{16})-([0-9]{1,6})-([0-9a-f]{16})")


class Key(NamedTuple):
    effect: str
    """The same for `git push` and `bash -lc 'git push 2>&1'`, of which only one may run."""
    repeat: int
    """1, unless the agent asks in so many words for the same effect again."""
    spelling: str
    """Of the whole call, since that is what an approver agrees to."""

    def __str__(self) -> str:
        return f"call-{self.effect}-{self.repeat}-{self.spelling}"

    @classmethod
    def of(cls, call: Call, effect: Effect) -> Self:
        asked = _REPEAT.search(call.command or "")
        return cls(fingerprint(effect.essence), int(asked[1]) if asked else 1, fingerprint(arguments(call)))

    @classmethod
    def parse(cls, key: str) -> Self | None:
        found = _KEY.fullmatch(key)
        return cls(found[1], int(found[2]), found[3]) if found else None


def arguments(call: Call) -> Any:
    return call.arguments if call.command is None else {"command": call.command, "directory": call.directory}


def repeat_mark(number: int) -> str:
    return f"# requal: repeat {number}"


def signature(tool: str, content: Any) -> str:
    """By which a launcher knows a permitted call again, in events that carry other ids than the hook saw."""
    return fingerprint([tool, content])


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
