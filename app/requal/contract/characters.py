"""Characters that a reader would not see, and that every surface therefore spells out."""

import re

# These count as printable, and show as nothing or as a blank: joiners, fillers and variation selectors.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\ufffc"
    "\U0001d159\U000e0100-\U000e01ef]"
)


def is_hidden(character: str) -> bool:
    return not character.isprintable() or bool(_BLANK.match(character))
