"""A LangGraph tool's result on its way to Requal, as plain JSON that an approver can read, and back."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from langchain_core.messages import ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from requal.adapters.tool_calls import Ran, Replayed
from requal.contract import documents, limits

Result: TypeAlias = ToolMessage | Command[Any] | list[ToolMessage | Command[Any]]

# In a message's `response_metadata`, which checkpoints keep and models never see.
_KEY = "requal_key"
_INCOMPLETE = "Its artifact or its changes to the state could not be recorded, and are not restored."


def keys_in(state: Any, messages_key: str) -> list[str]:
    if isinstance(state, Mapping):
        state = state.get(messages_key)
    messages = state if isinstance(state, list) else getattr(state, messages_key, None) or []
    found = (message.response_metadata.get(_KEY) for message in messages if isinstance(message, ToolMessage))
    return [key for key in found if key]


def refusal(request: ToolCallRequest, text: str) -> ToolMessage:
    return _message(request, text, failed=True)


def message_of(request: ToolCallRequest, result: Result, messages_key: str) -> ToolMessage:
    """The message that answers the call. A command to the parent graph may have none."""
    answers = (m for m in _messages(result, messages_key) if m.tool_call_id == request.tool_call["id"])
    return next(answers, None) or _message(request, "", failed=False)


def annotate(message: ToolMessage, ran: Ran[Result]) -> None:
    if ran.key:
        message.response_metadata[_KEY] = ran.key
    if ran.warning:
        message.content = _prefixed(ran.warning, message.content)


def stored(message: ToolMessage, result: Result, messages_key: str) -> dict[str, Any]:
    record = {"tool_call_id": message.tool_call_id, "content": message.content}
    rest = {} if message.artifact is None else {"artifact": message.artifact}
    with suppress(ValueError):
        if not isinstance(result, ToolMessage):
            rest["command"] = _command(result, messages_key)
        return documents.exact(record | rest, limits.ARGUMENTS_BYTES)  # type: ignore[no-any-return]
    return record | {"incomplete": True} if rest or not isinstance(result, ToolMessage) else record


def restored(request: ToolCallRequest, replayed: Replayed, messages_key: str) -> Result:
    record = replayed.operation.result
    if not (isinstance(record, dict) and {"tool_call_id", "content"} <= record.keys()):
        record = {"tool_call_id": None, "content": replayed.text()}
    content = _prefixed(_INCOMPLETE, record["content"]) if record.get("incomplete") else record["content"]
    # The very call that ran gets its answer unchanged. Any other must be told that it did not run.
    if record["tool_call_id"] != request.tool_call["id"]:
        content = _prefixed(replayed.notice, content)
    message = _message(request, content, failed=replayed.failed)
    message.artifact = record.get("artifact")
    message.response_metadata[_KEY] = replayed.operation.key
    if (command := record.get("command")) is None:
        return message
    update = {**command["update"], messages_key: [message]}
    return Command(graph=command["graph"], goto=command["goto"], update=update)


def _command(result: Result, messages_key: str) -> dict[str, Any]:
    if not (isinstance(result, Command) and isinstance(result.update, dict)):
        raise ValueError("Only one command, with a dict for its update, can be restored.")
    update = {name: value for name, value in result.update.items() if name != messages_key}
    return {"graph": result.graph, "goto": result.goto, "update": update}


def _messages(result: Any, messages_key: str) -> Iterator[ToolMessage]:
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command):
        update = result.update
        yield from _messages(update.get(messages_key) if isinstance(update, dict) else update, messages_key)
    elif isinstance(result, list):
        for part in result:
            yield from _messages(part, messages_key)


def _message(request: ToolCallRequest, content: Any, *, failed: bool) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(
        content=content, name=call["name"], tool_call_id=call["id"], status="error" if failed else "success"
    )


def _prefixed(note: str, content: Any) -> Any:
    return f"[{note}]\n{content}" if isinstance(content, str) else [{"type": "text", "text": note}, *content]
