"""Finding and filling `${NAME}`, and taking secrets out of what a target answers."""

import base64
import html
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[secret]"

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
# Less of an encoding than this would match ordinary text by chance.
_SHORTEST_ENCODED = 8


def names_in(texts: Iterable[str]) -> set[str]:
    return {name for text in texts for name in _REFERENCE.findall(text)}


def fill(text: str, values: Mapping[str, str]) -> str:
    """In one pass, so a value that itself reads `${OTHER}` stays as it is."""
    return _REFERENCE.sub(lambda found: values[found[1]], text)


class Scrubber:
    """Masks the values, as they are and as JSON, a URL, HTML, hex or base64 would spell them."""

    def __init__(self, values: Iterable[str]) -> None:
        # The longest first, or a secret that is part of another would leave the other's rest.
        spellings = {spelling for value in values for spelling in _spellings(value)}
        self._spellings = sorted(spellings, key=len, reverse=True)

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def data(self, data: bytes) -> bytes:
        for spelling in self._spellings:
            data = data.replace(spelling.encode(), MASK.encode())
        return data

    def value(self, value: Any) -> Any:
        """Every key and string of a parsed JSON value."""
        if isinstance(value, dict):
            return {self.text(key): self.value(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


def _spellings(value: str) -> Iterator[str]:
    yield from (value, quote(value), quote(value, safe=""), quote_plus(value), html.escape(value))
    for in_json in (json.dumps(value)[1:-1], json.dumps(value, ensure_ascii=False)[1:-1]):
        yield from (in_json, in_json.replace("/", r"\/"))
    data = value.encode()
    encoded = [data.hex()]
    for skipped in range(3):  # within longer text, base64 spells it in one of three ways
        whole_groups = data[skipped:][: (len(data) - skipped) // 3 * 3]
        encoded += base64.b64encode(whole_groups).decode(), base64.urlsafe_b64encode(whole_groups).decode()
    yield from (spelling for spelling in encoded if len(spelling) >= _SHORTEST_ENCODED)
