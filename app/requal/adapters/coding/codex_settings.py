"""Requal's two entries in Codex's settings: the hook in `hooks.json`, and the trust in it in `config.toml`.

Each function takes a file's text and gives its new text, or raises `ValueError` rather than risk the rest.
"""

import json
import re
import shlex
import tomllib
from collections.abc import Mapping
from typing import Any

from requal.adapters.coding import hook

_EVENT = "codex-before"
_MARK = f"requal.adapters.coding.hook {_EVENT}"


def handler() -> dict[str, Any]:
    # The shell tests for an attempt, so that ordinary sessions neither wait for Python nor depend on it.
    script = f'case "$REQUAL_TOKEN" in {hook.ATTEMPT_PREFIX}*) exec "$@";; *) cat >/dev/null;; esac'
    command = shlex.join(["/bin/sh", "-c", script, "requal", *hook.command_line(), _EVENT])
    return {"type": "command", "command": command, "timeout": hook.TIMEOUT_SECONDS, "onFailure": "block"}


def permission_option() -> str:
    """A second hook, for one run, which answers when Codex wants an approval of its own for an MCP tool."""
    command = _quoted(shlex.join([*hook.command_line(), "codex-permission"]))
    group = f'{{matcher="^mcp__",hooks=[{{type="command",command={command}}}]}}'
    return f"--config=hooks.PermissionRequest=[{group}]"


def trust_option(key: str, digest: str) -> str:
    return f"--config=hooks.state={{{_quoted(key)}={{trusted_hash={_quoted(digest)}}}}}"


def server_option(name: str, url: str, headers: Mapping[str, str]) -> str:
    """An MCP server for one run, whose calls Requal's gateway approves."""
    table = ",".join(f"{_quoted(header)}={_quoted(value)}" for header, value in headers.items())
    access = f'url={_quoted(url)},bearer_token_env_var="REQUAL_TOKEN",http_headers={{{table}}}'
    return f'--config=mcp_servers.{name}={{{access},required=true,default_tools_approval_mode="approve"}}'


def is_ours(handler: dict[str, Any]) -> bool:
    return str(handler.get("command")).endswith(_MARK)


def position(text: str | None) -> int | None:
    """The index of our group among the PreToolUse hooks."""
    return _position(_groups(_parse_hooks(text)))


def with_hook(text: str | None) -> str | None:
    document = _parse_hooks(text)
    groups, ours = _groups(document), {"hooks": [handler()]}
    if (index := _position(groups)) is None:
        groups.append(ours)  # last, because Codex trusts each hook by its position
    elif groups[index] == ours:
        return text
    else:
        groups[index] = ours
    return _formatted_like(text, document)


def without_hook(text: str | None) -> str | None:
    document = _parse_hooks(text)
    groups = _groups(document)
    if (index := _position(groups)) is None:
        return text
    # An empty group keeps later hooks in their positions, and so keeps them trusted.
    groups[index:] = [{"hooks": []}, *later] if (later := groups[index + 1 :]) else []
    if not groups:
        del document["hooks"]["PreToolUse"]
    return None if document == {"hooks": {}} else _formatted_like(text, document)


def with_trust(text: str | None, key: str, digest: str) -> str | None:
    wanted = {"trusted_hash": digest}
    if _split(text, key)[0] == wanted:
        return text
    rest = without_trust(text, key) or ""
    newline = "\r\n" if "\r\n" in rest else "\n"
    lines = ["", f"[hooks.state.{_quoted(key)}]", f"trusted_hash = {_quoted(digest)}", ""]
    return _checked(text, rest + newline.join(lines), key, wanted)


def without_trust(text: str | None, key: str) -> str | None:
    if text is None or _split(text, key)[0] is None:
        return text
    # With the blank line before it, if that is all that `with_trust` put there.
    table = rf"(?:(?<![^\n])\r?\n)?\[hooks\.state\.{re.escape(_quoted(key))}\]\r?\n"
    entries = r"(?:(?:trusted_hash|enabled) *=[^#\n]*(?:\n|\Z))*"
    return _checked(text, re.sub(table + entries, "", text), key, None)


def check_config(text: str | None) -> None:
    _split(text, "")


def _checked(before: str | None, after: str, key: str, wanted: dict[str, str] | None) -> str:
    """The edit is textual, to keep comments and layout, so prove that it changed our entry and no other."""
    try:
        if _split(after, key) == (wanted, _split(before, key)[1]):
            return after
    except ValueError:
        pass
    raise ValueError(f"write its hooks.state as tables of their own, such as [hooks.state.{_quoted(key)}]")


def _split(text: str | None, key: str) -> tuple[Any, dict[str, Any]]:
    """Our entry, and all the other settings."""
    settings = tomllib.loads((text or "").removeprefix("\ufeff"))
    hooks = settings.setdefault("hooks", {})
    if not isinstance(hooks, dict) or not isinstance(hooks.setdefault("state", {}), dict):
        raise ValueError("its hooks.state is not a table")
    return hooks["state"].pop(key, None), settings


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _parse_hooks(text: str | None) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats) if text and text.strip() else {}
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not plain JSON, so Codex cannot read it either ({error})") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object in it has the same key twice")
    return members


def _groups(document: Any) -> list[Any]:
    match document.setdefault("hooks", {}) if isinstance(document, dict) else None:
        case dict(events) if isinstance(groups := events.setdefault("PreToolUse", []), list):
            return groups
    raise ValueError('it does not have the form {"hooks": {"PreToolUse": [...]}}')


def _position(groups: list[Any]) -> int | None:
    found = [index for index, group in enumerate(groups) if _MARK in json.dumps(group)]
    match [groups[index] for index in found]:
        case []:
            return None
        case [{"hooks": [dict(only)]}] if is_ours(only):
            return found[0]
    raise ValueError("Requal's hook is in it twice, or shares its group with another; remove it by hand")


def _formatted_like(text: str | None, document: Any) -> str:
    indented = re.search(r"\n([ \t]+)", text or "")
    new = json.dumps(document, indent=indented[1] if indented else 2, ensure_ascii=False) + "\n"
    return new.replace("\n", "\r\n") if "\r\n" in (text or "") else new
