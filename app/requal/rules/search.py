"""Finding text in any letter case. Postgres knows only its locale's cases, so a pattern spells them out."""

import re
from collections import defaultdict
from functools import cache
from unicodedata import normalize

_LAST_CASED = 0x1E943
# The accent on a Greek letter, alone or above a diaeresis. Capitals are written without it.
_GREEK_ACCENT = re.compile("(?<=[\u03b1-\u03c9])\u0301|(?<=[\u03b9\u03c5]\u0308)\u0301")
# All that may be spelled with more than ASCII, or that means something to LIKE.
_NOT_PLAIN = re.compile(r"(?:[sS]{2,}|[^ -~]|[iIkK%_\\])+")
# Or "u" would find a "ü" that is stored in two parts, and not one that is stored whole.
_END_OF_LETTER = "(?:[^\u0300-\u036f]|$)"


def patterns(text: str) -> list[str]:
    """One for LIKE on lowered text, which cheaply rules most out; and an exact regular expression."""
    text = normalize("NFC", text)
    letters = re.findall("[sS]{2}|.", text, re.DOTALL)  # two of these may be one ß
    exact = "".join(_spellings(_folded(letter)) for letter in letters) + _END_OF_LETTER
    return [f"%{_NOT_PLAIN.sub('%', text).lower()}%", exact]


def _spellings(folded: str) -> str:
    whole = _letters().get(folded, [folded])
    ways = {re.escape(normalize(form, letter)) for letter in whole for form in ("NFC", "NFD")}
    if len(folded) > 1:
        ways.add("".join(map(_spellings, folded)))
    return f"(?:{'|'.join(sorted(ways | set(map(re.escape, whole))))})"


def _folded(text: str) -> str:
    return normalize("NFC", _GREEK_ACCENT.sub("", normalize("NFD", text).upper().casefold()))


@cache
def _letters() -> dict[str, list[str]]:
    """All that have a case, by what they fold to."""
    found = defaultdict(list)
    for letter in map(chr, range(_LAST_CASED + 1)):
        if letter.lower() != letter.upper():
            found[_folded(letter)].append(letter)
    return dict(found)
