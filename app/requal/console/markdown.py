"""An agent's Markdown, with no HTML, no images, and no link that hides where it leads."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from markdown_it.token import Token

from requal.console import text

# Text with none of these reads well as it is, and would only lose its asterisks and its indentation.
_MARKS = re.compile(
    r"\A# .*\n\n|^#{2,6} \S|^```|^\|[ :]*---|\]\(https?://|(?<!\S)(\*\*\w[^*\n]{0,200}\*\*|`[^`\n]{1,200}`)(?!\w)",
    re.MULTILINE,
)
# The parser fills out short rows and looks ahead from each bracket, so a few kilobytes could take a second.
_MOST_CELLS, _MOST_BRACKETS = 4_000, 300
_LINK = re.compile(r"https?://[A-Za-z0-9.-]+(:\d+)?([/?#]|$)|mailto:")


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return bool(_LINK.match(url))


def is_markdown(source: str) -> bool:
    if not _MARKS.search(source):
        return False
    lines = source.split("\n")
    cells = len(lines) * max(1, *(line.count("|") for line in lines))
    return cells <= _MOST_CELLS and source.count("[") <= _MOST_BRACKETS


def render(source: str) -> str:
    # Last of all, since the parser decodes the escapes in a link's address.
    return f'<div class="markdown" dir="auto">{text.revealed(_PARSER.render(source))}</div>'


def _link_open(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    address = str(tokens[at].attrs["href"])
    if not address:  # the parser asks nobody about `[text]()`, which would lead to this very page
        return "<a>"
    parts = urlsplit(address)
    # Also of a bare address, whose host the parser shows in letters that may pass for others.
    host = escape(parts.netloc or parts.path)
    return f'<a href="{escape(address)}" rel="noreferrer nofollow" data-host="{host}">'


def _fence(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    token = tokens[at]
    return f"<pre>{(text.diff if token.info.strip() == 'diff' else text.verbatim)(token.content)}</pre>"


def _heading(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """Below the page's own, so that none can pass for a card's."""
    return "<h4>" if tokens[at].nesting > 0 else "</h4>"


def _cell(_: Any, tokens: Sequence[Token], at: int, *__: Any) -> str:
    """Without its alignment, which is a style that the page's policy forbids."""
    return f"<{tokens[at].tag}>"


# A reference's definition would not be shown at all, and an entity can spell an invisible character.
_PARSER = _Parser("js-default", {"breaks": True, "maxNesting": 20}).disable(["image", "reference", "entity"])
for _name, _rule in {
    "link_open": _link_open,
    "fence": _fence,
    "heading_open": _heading,
    "heading_close": _heading,
    "th_open": _cell,
    "td_open": _cell,
}.items():
    _PARSER.add_render_rule(_name, _rule)
