"""What an unquoted YAML value means. Where YAML readers or writers would disagree, it is refused."""

import re
from contextlib import suppress
from decimal import Decimal
from typing import Any

NULLS = frozenset({"", "~", "null", "Null", "NULL"})

_BOOLEANS = {"true": True, "false": False}
_OLD_BOOLEANS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_INTEGER = re.compile("0|-?[1-9][0-9]{0,999}")
_NUMBER_LIKE = re.compile(
    r"""[-+]?(
        ([0-9][0-9_]*(\.[0-9_]*)? | \.[0-9][0-9_]*) (e[-+]?[0-9]+)?
        | 0x[0-9a-f_]+ | 0o[0-7_]+ | 0b[01_]+ | \.inf | \.nan
    )""",
    re.VERBOSE | re.IGNORECASE,
)


def value_of(text: str) -> Any:
    """Dates and times stay text, as JSON has nothing else for them."""
    if text in NULLS:
        return None
    if (word := text.lower()) in _BOOLEANS:
        return _BOOLEANS[word]
    if word in _OLD_BOOLEANS:
        raise ValueError(f'{text} may be text or a boolean. Write "{text}" or {_OLD_BOOLEANS[word]}.')
    if _INTEGER.fullmatch(text):
        return int(text)
    return _fraction(text) if _NUMBER_LIKE.fullmatch(text) else text


def _fraction(text: str) -> float:
    """Only a number that reads back as it was written is beyond doubt: 1.10 may well be a version."""
    with suppress(ValueError):
        if text in (repr(number := float(text)), f"{Decimal(repr(number)):f}"):
            return number
    shown = text if len(text) <= 40 else f"{text[:37]}..."
    raise ValueError(
        f"{shown} may be text or a number. Put it in quotes, or write the number in plain decimal digits "
        "with no zero, sign or mark to spare."
    )
