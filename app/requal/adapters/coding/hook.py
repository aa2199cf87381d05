"""The program that a runtime asks before each tool call: `python -m requal.adapters.coding.hook EVENT`.

The call comes as JSON on standard input. Exit 0 lets it run; exit 2 blocks it, with the reason on standard
error. Users' settings name this module and its events, so they have to stay.
"""

import gc
import json
import os
import select
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from requal.adapters.coding import gateway, journal, patterns
from requal.adapters.coding.calls import Call

ROOT_VARIABLE = "REQUAL_ROOT"
PERMISSION_VARIABLE = "REQUAL_PERMISSION"
# Longer than a hook may wait for an approval.
TIMEOUT_SECONDS = 900
# As in `contract.tokens`, whose imports every call would pay for.
ATTEMPT_PREFIX = "rqa_"
INPUT_BYTES = 16 * 1024 * 1024
BLOCK = 2
_MODULE = "requal.adapters.coding.hook"
_CLAUDE_EDITS = ("Edit", "Write", "NotebookEdit")


def command_line() -> list[str]:
    """How to start this hook. `-P` keeps the files of the agent's project from shadowing modules."""
    python = Path(sys.executable)
    usual = python.with_name("python3")  # the same name, under whichever one this process was started
    return [str(usual if usual.exists() and usual.samefile(python) else python), "-P", "-m", _MODULE]


def main(event: str) -> int:
    if not os.environ.get("REQUAL_TOKEN", "").startswith(ATTEMPT_PREFIX):
        return 0
    try:
        _EVENTS[event](_read_input())
    except (Exception, KeyboardInterrupt) as error:  # a gate that cannot decide stays shut
        reason = str(error) if type(error).__module__.startswith("requal") else f"The gate failed: {error!r}"
        print(f"Requal blocked this call. {reason}", file=sys.stderr)
        return BLOCK
    return 0


def _claude_before(given: dict[str, Any]) -> None:
    tool, arguments = given["tool_name"], given["tool_input"]
    command = arguments["command"] if tool == "Bash" else None
    call = Call(tool, arguments, command, _relative(given["cwd"]), built_in=not tool.startswith("mcp__"))
    defers = "agent_id" not in given  # a subagent's deferred call is dropped, without a word to the model
    try:
        permitted = _gate(call, defers=defers, signature=given["tool_use_id"])
    except Exception as error:
        if not (defers and getattr(error, "undecided", False)):
            raise
        _tell_claude("defer")
    else:
        if _grants(call, permitted=bool(permitted)):
            _tell_claude("allow")


def _grants(call: Call, *, permitted: bool) -> bool:
    """What is not granted is left to Claude Code's mode, which refuses all that it would ask a person."""
    permission = os.environ[PERMISSION_VARIABLE]
    if permission == "read-only":
        return call.built_in or permitted or gateway.serves(call.tool)  # it has only the tools that read
    return permission == "full-access" or call.tool not in _CLAUDE_EDITS


def _tell_claude(decision: str) -> None:
    print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": decision}}))


def _codex_before(given: dict[str, Any]) -> None:
    tool, arguments = given["tool_name"], given["tool_input"]
    command = arguments["command"] if tool == "Bash" else None
    call = Call(tool, arguments, command, _relative(given["cwd"]))
    _gate(call, transcript=given.get("transcript_path"), call_id=given.get("tool_use_id"))


def _codex_permission(given: dict[str, Any]) -> None:
    """Below full access, Codex refuses an MCP tool that may write unless this says that we approved it."""
    signature = Call(given["tool_name"], given["tool_input"]).signature()
    notes = journal.Reader(Path(os.environ[journal.VARIABLE])).read_new()
    if any(note.get("signature") == signature for note in notes):
        answer = {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}
        print(json.dumps({"hookSpecificOutput": answer}))


def _opencode_before(given: dict[str, Any]) -> None:
    tool, arguments = given["tool"], given["args"]
    command, workdir = (arguments["command"], arguments.get("workdir")) if tool == "bash" else (None, None)
    if send := _gate(Call(tool, arguments, command, _relative(Path(given["directory"], workdir or "")))):
        print(json.dumps(send))


def _opencode_after(given: dict[str, Any]) -> None:
    from requal.adapters.coding import admission, results

    answer = given["answer"]
    if given["tool"] == "bash":
        outcome = results.of_command(answer.get("metadata", {}).get("exit"), answer.get("output"))
    else:
        content = answer.get("content", answer.get("output"))
        outcome = results.of_answer(content, is_error=bool(answer.get("isError")))
    admission.record(given["operation"], given["send"], outcome)


def _loaded(given: dict[str, Any]) -> None:
    journal.write("loaded")


def _gate(call: Call, *, defers: bool = False, **trace: str | None) -> dict[str, Any] | None:
    """`trace` is how the launcher will find the call's end."""
    journal.write("call", transcript=trace.get("transcript"))
    if gateway.serves(call.tool) or not (effects := patterns.load().effects(call)):
        return None
    from requal.adapters.coding import admission

    permit = admission.admit(call, effects, _is_abandoned, defers=defers)
    send = {"operation": permit.operation_id, "send": permit.send}
    trace.setdefault("signature", call.signature())
    journal.write("permitted", action=effects[0].action, **send, **trace)
    return send


def _is_abandoned() -> bool:
    """A runtime that died, or that aborted the call, has closed its end of our output."""
    poll = select.poll()
    poll.register(sys.stdout, select.POLLERR | select.POLLHUP)
    return bool(poll.poll(0))


def _relative(directory: str | Path) -> str:
    """Within the launcher's folder a path is relative, so that an approval holds in another checkout."""
    path, root = Path(directory).resolve(), os.environ.get(ROOT_VARIABLE)
    return str(path.relative_to(root) if root and path.is_relative_to(root) else path)


def _read_input() -> dict[str, Any]:
    data = sys.stdin.buffer.read(INPUT_BYTES + 1)
    if len(data) > INPUT_BYTES:
        raise ValueError(f"the call is larger than {INPUT_BYTES} bytes")
    return dict(json.loads(data))


_EVENTS: dict[str, Callable[[dict[str, Any]], None]] = {
    "claude-before": _claude_before,
    "claude-loaded": _loaded,
    "codex-before": _codex_before,
    "codex-permission": _codex_permission,
    "opencode-before": _opencode_before,
    "opencode-after": _opencode_after,
    "opencode-loaded": _loaded,
}

if __name__ == "__main__":
    # Collections would be a third of a gated call's time: during the imports, and at the exit.
    gc.disable()
    code = main(sys.argv[-1])
    gc.freeze()
    sys.exit(code)
