"""OpenCode: a plugin file, its permissions, and the events of `opencode run --format json`."""

import json
import os
import re
from importlib import resources
from pathlib import Path
from typing import Any

from requal.adapters.coding import SetupError, files, hook, results, steps
from requal.adapters.coding.calls import Call
from requal.adapters.coding.runtime import InstalledRuntime, RunState, Start, Used, complaint_unless_loaded
from requal.contract.states import Permission

_HEADER = "// Requal's gate for OpenCode."
_PERMISSION, _CONFIG = "OPENCODE_PERMISSION", "OPENCODE_CONFIG_CONTENT"
# OpenCode has no sandbox. Withholding its tools is the nearest thing.
_DENIED: dict[Permission, tuple[str, ...]] = {
    "read-only": ("bash", "edit", "external_directory"),
    "workspace-write": ("external_directory",),
    "full-access": (),
}
# OpenCode checks a call's permission and arguments only after the plugin has let it through.
_REFUSAL = re.compile(
    "The user (has specified a rule which prevents you from using|rejected permission to use)"
    " this specific tool call"
    r"|The \S+ tool was called with invalid arguments"
)


class OpenCode(InstalledRuntime):
    name = "opencode"

    def __init__(self, program: str | None = None) -> None:
        super().__init__(program)
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self._plugin = settings / "opencode" / "plugins" / "requal.js"

    def install(self) -> list[Path]:
        return self._put(_plugin_text())

    def uninstall(self) -> list[Path]:
        return self._put(None)

    def check(self, folder: Path) -> None:
        if files.read(self._plugin) != _plugin_text():
            raise self._not_loaded(f"{self._plugin} is missing, altered, or another installation's")
        for variable in (_PERMISSION, _CONFIG):
            _own(variable)
        if (said := complaint_unless_loaded([self.program, "debug", "config"], folder)) is not None:
            raise SetupError(f"OpenCode does not load {self._plugin}. {said or 'Is OPENCODE_PURE set?'}")

    def invocation(self, start: Start) -> tuple[list[str], dict[str, str]]:
        denied = _DENIED[start.permission]
        rules = {name: rule for name, rule in _own(_PERMISSION).items() if name not in denied}
        rules |= dict.fromkeys(denied, "deny")  # last, since the last rule that fits wins
        options = ["--format", "json", *([f"--model={start.model}"] if start.model else [])]
        variables = {_PERMISSION: json.dumps(rules)}
        if start.servers:
            variables[_CONFIG] = json.dumps(_with_servers(_own(_CONFIG), start))
        return [self.program, "run", *options], variables

    def read_event(self, event: dict[str, Any], state: RunState) -> None:
        state.session_id = state.session_id or event.get("sessionID")
        match event:
            case {"type": "step_start"}:
                state.finished = False
            case {"type": "step_finish", "part": {"reason": reason} as step}:
                state.finished = reason == "stop"
                state.billed += _used(step)
            case {"type": "text", "part": {"text": str(text)}}:
                state.last_message = text
                state.steps.append(text)
            case {"type": "tool_use", "part": {"tool": str(tool), "state": dict(use)}}:
                _read_tool_use(tool, use, state)
            case {"type": "error", "error": {"data": {"message": message}} | {"name": message}}:
                state.error = str(message)

    def _put(self, text: str | None) -> list[Path]:
        if not (files.read(self._plugin) or _HEADER).startswith(_HEADER):
            raise files.unsafe(self._plugin, "Requal did not write it")
        return [self._plugin] if files.write(self._plugin, text) else []


def _plugin_text() -> str:
    template = resources.files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")
    return template.replace("HOOK_COMMAND_LINE", json.dumps(hook.command_line()))


def _own(variable: str) -> dict[str, Any]:
    try:
        return dict(json.loads(os.environ.get(variable) or "{}"))
    except (ValueError, TypeError):
        raise SetupError(f"{variable} must hold a JSON object.") from None


def _with_servers(config: dict[str, Any], start: Start) -> dict[str, Any]:
    headers = {"Authorization": "Bearer {env:REQUAL_TOKEN}", **start.headers}
    remote = {"type": "remote", "headers": headers, "oauth": False}
    servers = {name: {**remote, "url": url} for name, url in start.servers.items()}
    return config | {"mcp": config.get("mcp", {}) | servers}


def _used(step: dict[str, Any]) -> Used:
    match step:
        case {"tokens": {"input": given, "output": made, "reasoning": thought, "cache": dict(cache)}}:
            return Used(given + sum(cache.values()), made + thought, step.get("cost", 0))
    return Used()


def _read_tool_use(tool: str, use: dict[str, Any], state: RunState) -> None:
    given = use.get("input") or {}
    call = Call(tool, given, given.get("command") if tool == "bash" else None)
    state.steps += [
        steps.call(tool, given, call.command),
        steps.answer(use.get("output") or use.get("error")),
    ]
    state.ran_commands |= tool == "bash" and use.get("status") == "completed"
    if refusal := _REFUSAL.match(str(use.get("error"))):
        state.results.append((call.signature(), results.of_refusal(refusal[0])))
