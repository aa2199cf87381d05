"""What the real Claude Code is slow or unwilling to show. The events have the forms that it prints."""

import pytest

from requal.adapters.coding import claude_events, patterns
from requal.adapters.coding.calls import Call
from requal.adapters.coding.runtime import RunState, Used

RAN = {"stdout": "", "interrupted": False}


def state_after(*events):
    state = RunState()
    for event in events:
        claude_events.read(event, state)
    return state


@pytest.mark.parametrize(
    ("text", "is_error", "details", "about", "outcome"),
    [
        ("Exit code 3", False, RAN, {}, "succeeded"),
        ("", False, RAN | {"returnCodeInterpretation": "No matches found"}, {}, "failed"),
        ("", False, RAN | {"backgroundTaskId": "b1"}, {}, "unknown"),
        ("", False, RAN | {"interrupted": True}, {}, "unknown"),
        ("Exit code 137\nKilled", True, None, {}, "unknown"),
        ("Connection closed", True, None, {"mcp_error_source": "downstream_unreachable"}, "unknown"),
        ("Something new", True, None, {}, "unknown"),
    ],
)
def test_only_an_exit_code_or_an_answer_settles_a_call(text, is_error, details, about, outcome):
    block = {"type": "tool_result", "tool_use_id": "t1", "content": text, "is_error": is_error}
    event = {"type": "user", "message": {"content": [block]}, "tool_use_result": details}
    ((_, found),) = state_after(event | {"tool_result_meta": [{"id": "t1", **about}]}).results
    assert found.outcome == outcome


def test_waiting_for_the_model_or_a_tool_is_no_step():
    assert state_after({"type": "system", "subtype": "api_retry"}, {"type": "tool_progress"}).steps == []


def test_a_message_of_two_blocks_is_two_steps_and_is_counted_once():
    usage = {"input_tokens": 7, "cache_creation_input_tokens": 3, "output_tokens": 1}
    message = {"id": "m1", "usage": usage, "content": [{"type": "text", "text": "Done."}]}
    state = state_after(*[{"type": "assistant", "message": message}] * 2)
    assert (state.steps, state.estimated) == (["Done."] * 2, Used(10, 1))


def test_its_own_tools_are_gated_only_by_name(tmp_path):
    (file := tmp_path / "gate.toml").write_text('tools = ["WebFetch"]')
    effects = patterns.load(str(file)).effects
    assert not effects(Call("TodoWrite", {}, built_in=True))
    assert effects(Call("WebFetch", {}, built_in=True))
    assert effects(Call("mcp__todo__write", {}))
