"""OpenCode: a plugin file, its permissions, and the events of `opencode run --format json`."""

import json
import os
import re
import subprocess
from importlib import resources
from pathlib import Path
from typing import Any

from requal.adapters.coding import SetupError, files, hook, journal, results
from requal.adapters.coding.calls import Call
from requal.adapters.coding.runtime import CHECK_SECONDS, RunState, Runtime
from requal.contract.states import Permission
from requal.worker.commands import environment

_HEADER = "// Requal's gate for OpenCode."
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


class OpenCode(Runtime):
    name = "opencode"

    def __init__(self, program: str | None = None) -> None:
        super().__init__(program)
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
        self._plugin = settings / "opencode" / "plugins" / "requal.js"

    def install(self) -> list[Path]:
        return self._put(_plugin_text())

    def uninstall(self) -> list[Path]:
        return self._put(None)

    def check(self) -> None:
        if files.read(self._plugin) != _plugin_text():
            raise self._not_loaded(f"{self._plugin} is missing, altered, or another installation's")
        _own_rules()
        with journal.temporary() as notes:
            said = self._load_plugins(
                {journal.VARIABLE: str(notes.path), "REQUAL_TOKEN": hook.ATTEMPT_PREFIX}
            )
            if not any(note["kind"] == "loaded" for note in notes.read_new()):
                raise SetupError(f"OpenCode does not load {self._plugin}. {said or 'Is OPENCODE_PURE set?'}")

    def invocation(self, permission: Permission, model: str | None) -> tuple[list[str], dict[str, str]]:
        rules = {name: rule for name, rule in _own_rules().items() if name not in _DENIED[permission]}
        rules |= dict.fromkeys(_DENIED[permission], "deny")  # last, since the last rule that fits wins
        command = [self.program, "run", "--format", "json", *([f"--model={model}"] if model else [])]
        return command, {"OPENCODE_PERMISSION": json.dumps(rules)}

    def read_event(self, event: dict[str, Any], state: RunState) -> None:
        state.session_id = state.session_id or event.get("sessionID")
        match event:
            case {"type": "step_start"}:
                state.finished = False
            case {"type": "step_finish", "part": {"reason": reason}}:
                state.finished = reason == "stop"
            case {"type": "text", "part": {"text": str(text)}}:
                state.last_message = text
            case {"type": "tool_use", "part": {"tool": "bash", "state": {"status": "completed"}}}:
                state.ran_commands = True
            case {
                "type": "tool_use",
                "part": {"tool": tool, "state": {"error": str(error), "input": dict(given)}},
            }:
                if refusal := _REFUSAL.match(error):
                    call = Call(tool, given, given.get("command") if tool == "bash" else None)
                    state.results.append((call, results.of_refusal(refusal[0])))
            case {"type": "error", "error": {"data": {"message": message}} | {"name": message}}:
                state.error = str(message)

    def _load_plugins(self, variables: dict[str, str]) -> str:
        """Have OpenCode load its plugins, as in an attempt but with no model. Return its complaints."""
        command, env = [self.program, "debug", "config"], environment(None) | variables
        try:
            done = subprocess.run(command, env=env, input=b"", capture_output=True, timeout=CHECK_SECONDS)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SetupError(f"OpenCode did not start: {error}") from None
        return done.stderr.decode(errors="replace").strip()[-500:]

    def _put(self, text: str | None) -> list[Path]:
        if not (files.read(self._plugin) or _HEADER).startswith(_HEADER):
            raise files.unsafe(self._plugin, "Requal did not write it")
        return [self._plugin] if files.write(self._plugin, text) else []


def _plugin_text() -> str:
    template = resources.files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")
    return template.replace("HOOK_COMMAND_LINE", json.dumps(hook.command_line()))


def _own_rules() -> dict[str, Any]:
    try:
        return dict(json.loads(os.environ.get("OPENCODE_PERMISSION") or "{}"))
    except (ValueError, TypeError):
        raise SetupError("OPENCODE_PERMISSION must hold a JSON object.") from None
