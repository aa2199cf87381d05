"""A scripted Chat Completions model on loopback."""

import asyncio
import json
import uuid

from starlette.requests import Request
from starlette.responses import JSONResponse


class Model:
    """Every conversation makes the calls in `script`, a step a turn and each under a new id, and then ends.

    A step is `(tool, arguments)`, a list of those, or an `asyncio.Event` to wait for first.
    """

    def __init__(self):
        self.url = None
        self.script = []
        self.told = []
        """What the latest conversation's calls answered."""

    async def __call__(self, scope, receive, send):
        asked = await Request(scope, receive).json()
        history = asked["messages"]
        self.told = [_text(message["content"]) for message in history if message["role"] == "tool"]
        calls = await self._step(sum(bool(message.get("tool_calls")) for message in history))
        message = {"content": None, "tool_calls": calls} if calls else {"content": "That is all."}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 7, "total_tokens": 107}
        answer = {"id": uuid.uuid4().hex, "object": "chat.completion", "created": 0, "model": asked["model"]}
        await JSONResponse({**answer, "choices": [choice], "usage": usage})(scope, receive, send)

    async def _step(self, taken):
        for step in self.script:
            if isinstance(step, asyncio.Event):
                await step.wait() if taken == 0 else None
            elif (taken := taken - 1) < 0:
                return [_call(*call) for call in (step if isinstance(step, list) else [step])]
        return []


def _call(tool, arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
