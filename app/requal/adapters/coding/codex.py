"""Codex: a PreToolUse hook that it trusts, its sandbox, and the events of `codex exec --json`."""

import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from requal.adapters.coding import SetupError, codex_server, codex_transcript, files, keys, results
from requal.adapters.coding import codex_settings as settings
from requal.adapters.coding.calls import tool_name
from requal.adapters.coding.journal import Note
from requal.adapters.coding.runtime import Runtime, Story
from requal.client.outcomes import Outcome
from requal.contract.states import Permission

T = TypeVar("T")

_SANDBOXES: dict[Permission, str] = {
    "read-only": "read-only",
    "workspace-write": "workspace-write",
    "full-access": "danger-full-access",
}
# Codex's own words for an MCP call that it did not pass on.
_REFUSALS = {
    "MCP tool call requires approval, but approval policy is never",
    "MCP tool call blocked by app configuration",
}


class Codex(Runtime):
    name = "codex"

    def __init__(self, program: str | None = None) -> None:
        super().__init__(program)
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve()
        self._hooks, self._config = home / "hooks.json", home / "config.toml"
        self._permission_hook: list[str] = []

    def install(self) -> list[Path]:
        _consult(self._config, settings.check_config)
        before = {path: files.read(path) for path in (self._hooks, self._config)}
        try:
            files.write(self._hooks, _consult(self._hooks, settings.with_hook))
            listed = self._listed()  # only Codex knows the hash by which it trusts a hook
            key, digest = listed["key"], listed["currentHash"]
            files.write(self._config, _consult(self._config, lambda t: settings.with_trust(t, key, digest)))
            self._require_trust()
        except BaseException:
            for path, text in before.items():
                files.write(path, text)
            raise
        return [path for path, text in before.items() if files.read(path) != text]

    def uninstall(self) -> list[Path]:
        if (index := _consult(self._hooks, settings.position)) is None:
            return []
        key, before = f"{self._hooks}:pre_tool_use:{index}:0", files.read(self._hooks)
        config = _consult(self._config, lambda text: settings.without_trust(text, key))
        when_empty = '{"hooks": {}}\n' if self._hooks.is_symlink() else None  # a link is the user's
        files.write(self._hooks, _consult(self._hooks, settings.without_hook) or when_empty)
        try:
            return [self._hooks, self._config] if files.write(self._config, config) else [self._hooks]
        except SetupError:
            files.write(self._hooks, before)
            raise

    def check(self) -> None:
        if _consult(self._hooks, settings.with_hook) != files.read(self._hooks):
            raise self._not_loaded(f"{self._hooks} lacks the hook of this installation, or has it altered")
        self._require_trust()

    def invocation(self, permission: Permission, model: str | None) -> tuple[list[str], dict[str, str]]:
        options = ["--json", "--skip-git-repo-check", "--sandbox", _SANDBOXES[permission]]
        options += ["--config", 'approval_policy="never"']  # or a reviewer could lift the sandbox
        options += [*self._permission_hook, *([f"--model={model}"] if model else [])]
        return [self.program, "exec", *options, "-"], {}

    def hear(self, event: dict[str, Any], story: Story) -> None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                story.session_id = thread
            case {"type": "turn.completed"}:
                story.finished = True
            case {"type": "turn.failed", "error": {"message": message}}:
                story.error = str(message)
            case {"type": "item.started", "item": {"type": "command_execution"}}:
                story.ran_commands = True
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                story.last_words = text
            case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
                outcome = results.of_command(item.get("exit_code"), item.get("aggregated_output"))
                story.results.append((keys.signature("shell", _script(item["command"])), outcome))
            case {"type": "item.completed", "item": {"type": "mcp_tool_call"} as item}:
                tool = tool_name(f"{item['server']}_{item['tool']}")
                story.results.append((keys.signature(tool, item.get("arguments") or {}), _answered(item)))

    def recall(self, permitted: Note) -> Outcome | None:
        match permitted:
            case {"transcript": str(path), "call_id": str(call_id)}:
                return codex_transcript.outcome(path, call_id)
        return None

    def _require_trust(self) -> None:
        listed = self._listed()
        if not listed["enabled"] or listed["trustStatus"] not in ("trusted", "managed"):
            state = listed["trustStatus"] if listed["enabled"] else "disabled"
            raise self._not_loaded(f"Codex would skip the hook, which it lists as {state}")

    def _listed(self) -> dict[str, Any]:
        option = settings.permission_option()
        (answer,) = codex_server.ask(self.program, "hooks/list", {"cwds": [str(Path.cwd())]}, [option])[
            "data"
        ]
        for each in answer["hooks"]:
            if each["source"] == "sessionFlags":
                self._permission_hook = [option, settings.trust_option(each["key"], each["currentHash"])]
        match [each for each in answer["hooks"] if settings.is_ours(each)]:
            case [dict(listed)]:
                return listed
            case []:
                said = "; ".join(map(str, [*answer["errors"], *answer["warnings"]]))
                why = said or "See that `hooks` is not switched off under [features]."
                raise SetupError(f"Codex does not load the hook in {self._hooks}. {why}")
        raise SetupError(f"Codex has Requal's hook more than once. Keep only the one in {self._hooks}.")


def _consult(path: Path, reading: Callable[[str | None], T]) -> T:
    try:
        return reading(files.read(path))
    except (ValueError, RecursionError) as error:
        raise files.unsafe(path, error) from None


def _script(command: str) -> str:
    """Events show `bash -lc SCRIPT`, where the hook saw the script alone."""
    try:
        return shlex.split(command)[-1]
    except (ValueError, IndexError):
        return command


def _answered(item: dict[str, Any]) -> Outcome:
    if not item.get("result"):
        message = str((item.get("error") or {}).get("message", "The tool gave no answer."))
        return results.of_refusal(message) if message in _REFUSALS else results.of_silence(message)
    return results.of_answer(item["result"].get("content"), is_error=item.get("status") != "completed")
