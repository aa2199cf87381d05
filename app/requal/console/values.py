"""What an agent wrote, laid out for reading: nested fields, lines, diffs and Markdown."""

import json
import re
from contextlib import suppress
from html import escape
from typing import Any, NamedTuple

from markupsafe import Markup

from requal.console import markdown, text

_CARD_CHARS = 6_000
_PAGE_CHARS = 400_000
_MARKDOWN_CHARS = 40_000  # in one value, since Markdown takes far longer than anything else
_FIELD_CHARS = 30  # what a field costs beyond its text
_DEEPEST = 4  # any further in, and a phone has no width left
_DIFF = re.compile(r"^(diff --git |@@ -\d+(,\d+)? \+\d+(,\d+)? @@)", re.MULTILINE)


class Readable(NamedTuple):
    html: Markup
    is_cut: bool


def readable(value: Any, whole: bool, *, prose: bool = False) -> Readable:
    """Only `prose` may be shown as Markdown, which drops characters that a target would act on."""
    layout = _Layout(_PAGE_CHARS if whole else _CARD_CHARS, _MARKDOWN_CHARS if prose else 0)
    return Readable(Markup(layout.value(value, 0)), layout.is_cut)


def sent_parts(arguments: dict[str, Any]) -> dict[str, Any]:
    """Those parts of an HTTP request that it has."""
    return {name: part for name, part in arguments.items() if part is not None and (part or name == "body")}


class _Layout:
    def __init__(self, chars: int, markdown_chars: int) -> None:
        self._chars, self._markdown_chars = chars, markdown_chars
        self._is_prose = markdown_chars > 0
        self.is_cut = False

    def value(self, value: Any, depth: int) -> str:
        if isinstance(value, str):
            return self._string(value, depth)
        if isinstance(value, dict | list) and value and depth < _DEEPEST:
            return self._members(value, depth)
        return (
            f'<span class="literal">{text.verbatim(self._take(json.dumps(value, ensure_ascii=False)))}</span>'
        )

    def _members(self, value: dict[str, Any] | list[Any], depth: int) -> str:
        rows = []
        for name, member in value.items() if isinstance(value, dict) else enumerate(value, 1):
            if self._chars <= 0:
                self.is_cut = True
                break
            self._chars -= _FIELD_CHARS
            label = f"{name}." if isinstance(name, int) else _word(self._take(name))
            rows.append(f"<div><dt>{label}</dt><dd>{self.value(member, depth + 1)}</dd></div>")
        return f'<dl class="members {type(value).__name__}">{"".join(rows)}</dl>'

    def _string(self, whole: str, depth: int) -> str:
        shown = self._take(whole)
        if _DIFF.search(shown) and not (self._is_prose and re.search("^```", shown, re.MULTILINE)):
            return f"<pre>{text.diff(shown)}</pre>"
        if len(shown) <= self._markdown_chars and markdown.is_markdown(shown):
            self._markdown_chars -= len(shown)
            return markdown.render(shown)
        if self._is_prose and not depth:
            return f'<blockquote dir="auto">{escape(text.revealed(shown))}</blockquote>'
        return f"<pre>{text.verbatim(shown)}</pre>" if "\n" in shown else _word(shown)

    def _take(self, whole: str) -> str:
        room, self._chars = max(self._chars, 0), self._chars - len(whole)
        if len(whole) <= room:
            return whole
        self.is_cut = True
        return f"{whole[:room]}…"


def _word(string: str) -> str:
    """In quotes if it could be taken for a number, or for a string with other spaces in it."""
    if not string or string != " ".join(string.split()) or _reads_as_json(string):
        string = json.dumps(string, ensure_ascii=False)
    return f'<bdi dir="ltr" class="exact">{text.verbatim(string)}</bdi>'


def _reads_as_json(string: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(string)
        return True
    return False
