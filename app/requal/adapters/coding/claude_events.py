"""What the events of `claude --print --output-format stream-json` say."""

import re
from typing import Any

from requal.adapters.coding import results, steps
from requal.adapters.coding.runtime import RunState, Used
from requal.client.outcomes import Outcome

_EXIT = re.compile(r"Exit code ([0-9]{1,3})(?:\n|\Z)")


def read(event: dict[str, Any], state: RunState) -> None:
    match event:
        case {"type": "system", "subtype": "init", "session_id": str(session)}:
            state.session_id, state.finished = session, False
        case {"type": "assistant", "message": {"content": list(blocks)} as message}:
            state.steps += filter(None, map(_step, blocks))
            _read_message_usage(message, state)
        case {"type": "user", "message": {"content": list(blocks)}}:
            for block in blocks:
                if block.get("type") == "tool_result":
                    _read_tool_result(block, event, state)
        case {"type": "result"}:
            _read_result(event, state)


def _step(block: dict[str, Any]) -> str | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "tool_use", "name": str(tool), "input": dict(given)}:
            return steps.call(tool, given, given.get("command") if tool == "Bash" else None)
    return None


def _read_tool_result(block: dict[str, Any], event: dict[str, Any], state: RunState) -> None:
    call_id, text, is_error = (
        block["tool_use_id"],
        results.text_of(block.get("content")),
        block.get("is_error"),
    )
    about: Any = next((each for each in event.get("tool_result_meta") or [] if each.get("id") == call_id), {})
    outcome = _of_error(text, about) if is_error else _of_answer(text, event.get("tool_use_result"))
    state.results.append((call_id, outcome))
    state.steps.append(steps.answer(text))
    state.ran_commands |= not is_error


def _of_answer(text: str, details: Any) -> Outcome:
    match details:
        case {"interrupted": True} | {"backgroundTaskId": str()}:
            return results.of_command(None, text)
        case {"returnCodeInterpretation": str()}:  # the 1 of `grep` or `diff`, which it takes for no error
            return results.of_command(1, text)
        case {"stdout": str(), "interrupted": False}:
            return results.of_command(0, text)
    return results.of_answer(text, is_error=False)


def _of_error(text: str, about: dict[str, Any]) -> Outcome:
    match about:
        case {"permission_decision": {"decision": "reject"}}:
            return results.of_refusal(text)
        case {"mcp_error_source": "downstream_error"}:
            return results.of_answer(text, is_error=True)
    if "mcp_error_source" not in about and (found := _EXIT.match(text)):
        return results.of_command(int(found[1]), text[found.end() :])
    return results.of_no_answer(text)


def _read_result(event: dict[str, Any], state: RunState) -> None:
    """Its `subtype` is `success` even after a deferred call, or an error of the model's."""
    state.finished = event.get("terminal_reason") == "completed"
    state.budget_spent = event.get("subtype") == "error_max_budget_usd"
    if event.get("is_error"):
        state.error = "; ".join(event.get("errors") or []) or event.get("result") or "Claude Code failed."
    else:
        state.last_message = event.get("result") or state.last_message
    # `total_cost_usd` and `modelUsage` include the earlier attempts of a resumed session.
    for model in (event.get("model_usage_since_last_result") or {}).values():
        cached = model["cacheReadInputTokens"] + model["cacheCreationInputTokens"]
        state.billed += Used(model["inputTokens"] + cached, model["outputTokens"], model["costUSD"])


def _read_message_usage(message: dict[str, Any], state: RunState) -> None:
    """A message comes once for each of its blocks, and before most of its output has been counted."""
    match message:
        case {"id": str(name), "usage": dict(usage)} if name not in state.counted:
            kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            state.counted.add(name)
            state.estimated += Used(sum(usage.get(k) or 0 for k in kinds), usage.get("output_tokens") or 0)
