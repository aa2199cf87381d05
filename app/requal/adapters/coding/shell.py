"""The commands that a shell script would run, as far as its text shows."""

import re
from collections.abc import Iterator, Sequence

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

Words = tuple[str, ...]

_NESTING = 16
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su", "script", "flock"}
# Programs that run the command in their operands, some only after a word from `_LEAD_IN`.
_WRAPPERS = _SHELLS | {
    *("env", "sudo", "doas", "command", "builtin", "exec", "source", "."),
    *("time", "timeout", "nohup", "setsid"),
    *("nice", "ionice", "stdbuf", "xargs", "watch", "busybox", "python", "python3"),
    *("npx", "bunx", "pnpm", "npm", "yarn", "uv", "uvx", "pipx", "poetry", "bundle"),
}
_LEAD_IN = re.compile(r"run|exec|dlx|\w+=.*|[0-9.]+[smhd]?", re.DOTALL)
_SCRIPT_OPTION = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*|--command")
_PARSER = Parser(Language(tree_sitter_bash.language()))


def commands(script: str, *, guess: bool = False, depth: int = 0) -> Iterator[Words]:
    """Each command, and each one that it may wrap. The first word is the program, without its folder.

    `guess` adds whatever looks like a command in a script that is not valid Bash, since zsh may run it.
    """
    if depth > _NESTING:
        raise ValueError(f"the command nests shells more than {_NESTING} deep")
    root = _PARSER.parse(script.encode(errors="replace")).root_node
    nodes = list(_walk(root))
    written = [_words(node) for node in nodes if node.type == "command"]
    if guess and root.has_error:
        written += _roughly(script)
    found = [command for words in written for command in _unwrapped(words)]
    yield from found
    inner = [*(text for command in found for text in _scripts_in(command)), *_backquoted(nodes)]
    if any(command[0] in _SHELLS and not _scripts_in(command) for command in found):
        inner += _possible_input(nodes, found)
    for text in dict.fromkeys(inner):
        yield from commands(text, guess=guess, depth=depth + 1)


def operands_from(words: Sequence[str], start: int) -> Iterator[int]:
    """Where the next operand may be. Only the program knows whether a word after an option is its value."""
    for index in range(start, len(words)):
        if words[index].startswith(("-", "+")):
            continue
        yield index
        before = words[index - 1]
        if index == start or not before.startswith("-") or (before.startswith("--") and "=" in before):
            return


def _unwrapped(words: Words) -> Iterator[Words]:
    starts = {0} if words else set()
    starts |= {at + 1 for at, word in enumerate(words[:-1]) if word in ("-exec", "-execdir")}
    for index, word in enumerate(words):
        if index not in starts:
            continue
        program = word.rpartition("/")[2]
        yield (program, *words[index + 1 :])
        only_looks = words[index : index + 2] in (("command", "-v"), ("command", "-V"))
        if (program in _WRAPPERS and not only_looks) or (index and _LEAD_IN.fullmatch(word)):
            starts.update(operands_from(words, index + 1))
        if program == "flock":  # whose first operand is a file
            starts.update(at + 1 for at in operands_from(words, index + 1))


def _scripts_in(command: Words) -> list[str]:
    program, *arguments = command
    if program == "eval":
        return [" ".join(arguments)]
    if program in ("env", "watch", "trap"):
        return [word for word in arguments if " " in word and "=" not in word.split(" ")[0]]
    if program in _SHELLS:
        for index, word in enumerate(arguments):
            if _SCRIPT_OPTION.fullmatch(word):
                return [arguments[at] for at in operands_from(arguments, index + 1)] + arguments[-1:]
    return []


def _possible_input(nodes: list[Node], found: list[Words]) -> list[str]:
    """For a shell that reads its script from a pipe or a file: the text that this script could feed it."""
    documents = [_text(node) for node in nodes if node.type == "heredoc_body"]
    strings = [_value(node.children[-1]) for node in nodes if node.type == "herestring_redirect"]
    printed = [" ".join(command[1:]) for command in found if command[0] in ("echo", "printf")]
    return [*documents, *strings, *(text.replace("\\n", "\n") for text in printed)]


def _backquoted(nodes: list[Node]) -> Iterator[str]:
    # The grammar finds `$(...)` in a here-document, but not this older form.
    for node in nodes:
        if node.type == "heredoc_redirect":
            parts = {child.type: _text(child) for child in node.children}
            if not re.search(r"""['"\\]""", parts.get("heredoc_start", "")):
                yield from re.findall(r"(?<!\\)`([^`]*)`", parts.get("heredoc_body", ""))


def _roughly(script: str) -> list[Words]:
    pieces = re.split(r"[;&|(){}`\n]|\b(?:then|do|else)\b", re.sub(r"""['"\\]""", "", script))
    return [tuple(piece.split()) for piece in pieces]


def _walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


def _words(command: Node) -> Words:
    nodes = [*command.children_by_field_name("name"), *command.children_by_field_name("argument")]
    if command.parent and command.parent.type == "redirected_statement":
        # The grammar takes the arguments that follow a redirection for more of its destination.
        for redirect in command.parent.children_by_field_name("redirect"):
            nodes += redirect.children_by_field_name("destination")[1:]
    return tuple(map(_value, nodes))


def _value(node: Node) -> str:
    match node.type:
        case "command_name" | "concatenation":
            return "".join(map(_value, node.children))
        case "raw_string":
            return _text(node)[1:-1]
        case "ansi_c_string":
            return _text(node)[2:-1].replace("\\n", "\n")
        case "string":
            return re.sub(r'\\([$`"\\])', r"\1", _text(node)[1:-1])
    return re.sub(r"\\(.)", r"\1", _text(node))


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
