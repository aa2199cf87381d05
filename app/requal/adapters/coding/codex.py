"""Codex: a hook that it trusts, its sandbox, the events of `codex exec --json`, and its transcript."""

import os
import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from requal.adapters.coding import SetupError, codex_server, files, results, steps
from requal.adapters.coding import codex_settings as settings
from requal.adapters.coding.calls import Call
from requal.adapters.coding.journal import Note
from requal.adapters.coding.runtime import InstalledRuntime, RunState, Start, Used, as_event
from requal.client.outcomes import Outcome
from requal.contract.states import Permission

T = TypeVar("T")

_SANDBOXES: dict[Permission, str] = {
    "read-only": "read-only",
    "workspace-write": "workspace-write",
    "full-access": "danger-full-access",
}
# Codex's own words for an MCP call that it did not pass on.
_MCP_REFUSALS = {
    "MCP tool call requires approval, but approval policy is never",
    "MCP tool call blocked by app configuration",
}
_EXIT = re.compile(r"^Process exited with code (-?[0-9]{1,10})$", re.MULTILINE)
# Another hook, or one of the user's rules, kept the call from starting.
_NOT_STARTED = re.compile(
    r"(Command|Tool call) blocked by PreToolUse hook"
    r'|exec_command failed: CreateProcess \{ message: "Rejected\('
)


class Codex(InstalledRuntime):
    name = "codex"

    def __init__(self, program: str | None = None) -> None:
        super().__init__(program)
        home = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex").resolve()
        self._hooks, self._config = home / "hooks.json", home / "config.toml"
        self._permission_hook: list[str] = []

    def install(self) -> list[Path]:
        _parsed(self._config, settings.check_config)
        before = {path: files.read(path) for path in (self._hooks, self._config)}
        try:
            files.write(self._hooks, _parsed(self._hooks, settings.with_hook))
            listed = self._listed(Path.cwd())  # only Codex knows the hash by which it trusts a hook
            key, digest = listed["key"], listed["currentHash"]
            files.write(self._config, _parsed(self._config, lambda t: settings.with_trust(t, key, digest)))
            self._require_trust(Path.cwd())
        except BaseException:
            for path, text in before.items():
                files.write(path, text)
            raise
        return [path for path, text in before.items() if files.read(path) != text]

    def uninstall(self) -> list[Path]:
        if (index := _parsed(self._hooks, settings.position)) is None:
            return []
        key, before = f"{self._hooks}:pre_tool_use:{index}:0", files.read(self._hooks)
        config = _parsed(self._config, lambda text: settings.without_trust(text, key))
        when_empty = '{"hooks": {}}\n' if self._hooks.is_symlink() else None  # a link is the user's
        files.write(self._hooks, _parsed(self._hooks, settings.without_hook) or when_empty)
        try:
            return [self._hooks, self._config] if files.write(self._config, config) else [self._hooks]
        except SetupError:
            files.write(self._hooks, before)
            raise

    def check(self, folder: Path) -> None:
        if _parsed(self._hooks, settings.with_hook) != files.read(self._hooks):
            raise self._not_loaded(f"{self._hooks} lacks the hook of this installation, or has it altered")
        self._require_trust(folder)

    def invocation(self, start: Start) -> tuple[list[str], dict[str, str]]:
        options = ["--json", "--skip-git-repo-check", "--sandbox", _SANDBOXES[start.permission]]
        options += ["--config", 'approval_policy="never"']  # or a reviewer could lift the sandbox
        options += [*self._permission_hook, *([f"--model={start.model}"] if start.model else [])]
        options += [settings.server_option(name, url, start.headers) for name, url in start.servers.items()]
        return [self.program, "exec", *options, "-"], {}

    def read_event(self, event: dict[str, Any], state: RunState) -> None:
        _read_transcript_usage(state)
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                state.session_id = thread
            case {"type": "turn.completed"}:
                state.finished = True
                state.billed += _used(event.get("usage") or {})
            case {"type": "turn.failed", "error": {"message": message}}:
                state.error = str(message)
            case {"type": "item.started", "item": {"type": "command_execution"} as item}:
                state.ran_commands = True
                state.steps.append(steps.call("shell", None, _script(item["command"])))
            case {"type": "item.started", "item": {"type": "mcp_tool_call"} as item}:
                state.steps.append(steps.call(f"{item['server']}_{item['tool']}", item.get("arguments")))
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                state.last_message = text
                state.steps.append(text)
            case {"type": "item.completed", "item": {"type": "command_execution"} as item}:
                outcome = results.of_command(item.get("exit_code"), item.get("aggregated_output"))
                state.results.append((Call("shell", None, _script(item["command"])).signature(), outcome))
                state.steps.append(steps.answer(item.get("aggregated_output")))
            case {"type": "item.completed", "item": {"type": "mcp_tool_call"} as item}:
                call = Call(f"{item['server']}_{item['tool']}", item.get("arguments") or {})
                state.results.append((call.signature(), outcome := _mcp_outcome(item)))
                state.steps.append(steps.answer((outcome.result or {}).get("output") or item.get("error")))
            case {"type": "item.completed", "item": {"type": str(kind)} as item} if kind != "error":
                state.steps.append(
                    steps.call(kind, {k: v for k, v in item.items() if k not in ("id", "type")})
                )

    def logged_outcome(self, permitted: Note) -> Outcome | None:
        match permitted:
            case {"transcript": str(path), "call_id": str(call_id)}:
                return transcript_outcome(path, call_id)
        return None

    def _require_trust(self, folder: Path) -> None:
        listed = self._listed(folder)
        if not listed["enabled"] or listed["trustStatus"] not in ("trusted", "managed"):
            state = listed["trustStatus"] if listed["enabled"] else "disabled"
            raise self._not_loaded(f"Codex would skip the hook, which it lists as {state}")

    def _listed(self, folder: Path) -> dict[str, Any]:
        option = settings.permission_option()
        (answer,) = codex_server.ask(self.program, "hooks/list", {"cwds": [str(folder)]}, [option])["data"]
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


def _parsed(path: Path, parse: Callable[[str | None], T]) -> T:
    try:
        return parse(files.read(path))
    except (ValueError, RecursionError) as error:
        raise files.unsafe(path, error) from None


def _used(usage: dict[str, Any]) -> Used:
    return Used(usage.get("input_tokens", 0), usage.get("output_tokens", 0))


def _read_transcript_usage(state: RunState) -> None:
    """Events tell usage only when the whole turn has ended, which is too late for a budget."""
    with suppress(OSError, ValueError):
        for entry in state.transcript.read_new() if state.transcript else []:
            match entry:
                case {"payload": {"type": "token_count", "info": {"total_token_usage": dict(usage)}}}:
                    state.estimated = state.estimated.at_least(_used(usage))


def _script(command: str) -> str:
    """Events show `bash -lc SCRIPT`, where the hook saw the script alone."""
    try:
        return shlex.split(command)[-1]
    except (ValueError, IndexError):
        return command


def _mcp_outcome(item: dict[str, Any]) -> Outcome:
    if not item.get("result"):
        message = str((item.get("error") or {}).get("message", "The tool gave no answer."))
        return results.of_refusal(message) if message in _MCP_REFUSALS else results.of_no_answer(message)
    return results.of_answer(item["result"].get("content"), is_error=item.get("status") != "completed")


def transcript_outcome(path: str, call_id: str) -> Outcome | None:
    """Events leave out a command that fails at once, and disguise one that seems to hold a secret.

    The transcript has both, under the id that the hook saw. Its format is not promised, so whatever is not
    understood here proves nothing.
    """
    try:
        with Path(path).open(encoding="utf-8", errors="replace") as transcript:
            entries = (as_event(line).get("payload") for line in transcript if call_id in line)
            return next(filter(None, (_entry_outcome(entry, call_id) for entry in entries)), None)
    except OSError:
        return None


def _entry_outcome(entry: Any, call_id: str) -> Outcome | None:
    match entry:
        case {"type": "item_completed", "item": {"exit_code": int(code)} as item} if (
            item.get("id") == call_id
        ):
            return results.of_command(code, item.get("aggregated_output"))
        case {"type": "function_call_output", "output": str(text)} if entry.get("call_id") == call_id:
            # Only Codex's own heading counts: the command may print anything.
            if _NOT_STARTED.match(text):
                return results.of_refusal(text)
            heading, divider, output = text.partition("\nOutput:\n")
            if divider and (found := _EXIT.search(heading)):
                return results.of_command(int(found[1]), output)
    return None
