"""Claude Code: hooks that each run is given, its permission modes, and the events of `claude --print`."""

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from requal.adapters.coding import SetupError, claude_events, hook
from requal.adapters.coding.runtime import RunState, Runtime, Start, complaint_unless_loaded
from requal.contract.states import Permission

# Neither mode lets a command or an MCP tool through by itself: the hook grants those, call by call.
_MODES: dict[Permission, list[str]] = {
    "read-only": ["--permission-mode=dontAsk", "--tools=Read,Glob,Grep"],
    "workspace-write": ["--permission-mode=acceptEdits"],
    "full-access": ["--permission-mode=acceptEdits"],
}
# These run commands whose text or end the gate would not see, or move the work to another time or folder.
_WITHHELD = "Monitor,PowerShell,CronCreate,ScheduleWakeup,EnterWorktree"
_VARIABLES = {
    # Else a command that times out goes on running, and its call reads as a success.
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    # A resumed session forgets a `cd`, and would run the approved command in another directory.
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
}


class Claude(Runtime):
    name = "claude"
    resumes = True

    def check(self, folder: Path) -> None:
        # Given no message, it starts a session and leaves, and asks no model.
        command = [*self._command("read-only"), "--input-format=stream-json", "--no-session-persistence"]
        if (said := complaint_unless_loaded([*command, "--strict-mcp-config"], folder)) is not None:
            why = said or "Is CLAUDE_CODE_SIMPLE or CLAUDE_CODE_SAFE_MODE set, or a policy against hooks?"
            raise SetupError(f"The gate is not in force: Claude Code does not run its hook. {why}")

    def invocation(self, start: Start) -> tuple[list[str], dict[str, str]]:
        command = [*self._command(start.permission), *_options(start)]
        return command, {**_VARIABLES, hook.PERMISSION_VARIABLE: start.permission}

    def read_event(self, event: dict[str, Any], state: RunState) -> None:
        claude_events.read(event, state)

    def _command(self, permission: Permission) -> list[str]:
        options = ["--print", "--verbose", "--output-format=stream-json", "--permission-prompts=none"]
        options += [*_MODES[permission], f"--disallowedTools={_WITHHELD}"]
        return [self.program, *options, f"--settings={json.dumps(_settings(permission))}"]


def _options(start: Start) -> Iterator[str]:
    if start.model:
        yield f"--model={start.model}"
    if start.session_id:
        yield f"--resume={start.session_id}"
    if start.cost_left_usd:  # it tells its cost only at the end, too late for Requal to stop it
        yield f"--max-budget-usd={start.cost_left_usd:f}"
    if start.servers:
        headers = {"Authorization": "Bearer ${REQUAL_TOKEN}", **start.headers}
        servers = {
            name: {"type": "http", "url": url, "headers": headers} for name, url in start.servers.items()
        }
        yield f"--mcp-config={json.dumps({'mcpServers': servers})}"


def _settings(permission: Permission) -> dict[str, Any]:
    """They override the user's and the project's."""
    settings: dict[str, Any] = {
        "hooks": {"SessionStart": _hooks("claude-loaded"), "PreToolUse": _hooks("claude-before")},
        "disableAllHooks": False,
        "disableSkillShellExecution": True,  # no hook is asked about the commands in a skill's text
        "env": _VARIABLES,
    }
    if permission != "full-access":  # or the hook's grant would lift the user's sandbox on request
        settings["sandbox"] = {"allowUnsandboxedCommands": False}
    return settings


def _hooks(event: str) -> list[dict[str, Any]]:
    command = shlex.join([*hook.command_line(), event])
    handler = {"type": "command", "command": command, "timeout": hook.TIMEOUT_SECONDS, "onFailure": "block"}
    return [{"hooks": [handler]}]
