"""Which calls become operations."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from requal.adapters.coding import SetupError, defaults, shell
from requal.adapters.coding.calls import Call, Effect, tool_name

VARIABLE = "REQUAL_PATTERNS"
FILE_BYTES = 64 * 1024
PATTERN_CHARS = 200


class Patterns(NamedTuple):
    commands: list[str]
    tools: list[str]
    except_commands: list[str]
    except_tools: list[str]

    def effects(self, call: Call) -> list[Effect]:
        if call.command is None:
            name = tool_name(call.tool)
            # The defaults guess by verbs, and would take a runtime's `TodoWrite` for a server's tool.
            tools = [each for each in self.tools if not (call.built_in and each in defaults.TOOLS)]
            gated = _names(tools, name) and not _names(self.except_tools, name)
            return [Effect("tool", name, [name, call.arguments])] if gated else []
        certain = dict.fromkeys(shell.commands(call.command))
        guessed = dict.fromkeys(
            words for words in shell.commands(call.command, guess=True) if words not in certain
        )
        effects = self._among(certain)
        # A guess at a command that was read properly too would count it twice.
        known = {effect.action for effect in effects}
        return effects + [effect for effect in self._among(guessed) if effect.action not in known]

    def _among(self, commands: Iterable[shell.Words]) -> list[Effect]:
        return [Effect("shell", action, words) for words in commands if (action := self._action(words))]

    def _action(self, words: shell.Words) -> str | None:
        """The longest pattern that fits, so that policy can tell `git push --force` from `git push`."""
        if any(_fits(pattern, words) for pattern in self.except_commands):
            return None
        return max((pattern for pattern in self.commands if _fits(pattern, words)), key=len, default=None)


def load(path: str | None = None) -> Patterns:
    """From `path`, or else the file in REQUAL_PATTERNS, or else the defaults alone."""
    path = path or os.environ.get(VARIABLE)
    try:
        return _from_settings(_read(Path(path)) if path else {})
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise SetupError(f"Cannot use the patterns in {path}: {reason}.") from None


def _read(path: Path) -> dict[str, Any]:
    import tomllib

    with path.open("rb") as file:
        data = file.read(FILE_BYTES + 1)
    if len(data) > FILE_BYTES:
        raise ValueError(f"it is larger than {FILE_BYTES} bytes")
    return tomllib.loads(data.decode(json.detect_encoding(data)))


def _from_settings(settings: dict[str, Any]) -> Patterns:
    if strange := sorted(settings.keys() - {"defaults", *Patterns._fields}):
        raise ValueError(f"{strange[0]!r} is none of defaults, {', '.join(Patterns._fields)}")
    if not isinstance(with_defaults := settings.get("defaults", True), bool):
        raise ValueError("defaults must be true or false")
    lists = {name: list(_checked(name, settings.get(name, []))) for name in Patterns._fields}
    if with_defaults:
        lists["commands"] += defaults.COMMANDS
        lists["tools"] += defaults.TOOLS
        lists["except_tools"] += defaults.EXCEPT_TOOLS
    return Patterns(**lists)


def _checked(name: str, patterns: Any) -> Iterator[str]:
    if not isinstance(patterns, list):
        raise ValueError(f"{name} must be a list")
    for pattern in patterns:
        if not isinstance(pattern, str) or not pattern.strip() or len(pattern) > PATTERN_CHARS:
            raise ValueError(f"each of {name} must be a text of 1 to {PATTERN_CHARS} characters")
        yield " ".join(pattern.split())


def _names(patterns: list[str], name: str) -> bool:
    return any(_glob(_snake_case(name), _snake_case(tool_name(pattern))) for pattern in patterns)


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _fits(pattern: str, words: shell.Words) -> bool:
    """The program and its first operands fit in order, and the options anywhere."""
    program, *parts = pattern.split()
    if not _glob(words[0], program.rpartition("/")[2]):
        return False
    reached = {0}
    for part in parts:
        if not part.startswith("-"):
            places = (at for last in reached for at in shell.operands_from(words, last + 1))
            reached = {at for at in places if _glob(words[at], part)}
        elif not any(_is_option(word, part) for word in words[1:]):
            return False
    return bool(reached)


def _is_option(word: str, option: str) -> bool:
    if len(option) == 2 and option[1].isalpha():  # a letter may stand among others, as in `-sSX`
        return bool(re.match(f"-[a-zA-Z0-9]*{option[1]}", word))
    return _glob(word, option) or _glob(word.partition("=")[0], option)


def _glob(word: str, pattern: str) -> bool:
    # Compiling every pattern would be a good part of the hook's time.
    if "*" not in pattern:
        return word == pattern
    return fnmatchcase(word, pattern.replace("[", "[[]").replace("?", "[?]"))
