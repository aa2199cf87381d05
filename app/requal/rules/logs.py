"""What is kept of the text that an attempt prints."""

import re

from requal.contract import limits
from requal.contract.documents import cut_text
from requal.contract.tokens import mask_tokens

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LONG_LINE = re.compile(rf"^.{{{limits.LOG_LINE_CHARS + 1},}}", re.MULTILINE)


def kept(lines: list[str]) -> tuple[bytes, int]:
    """The lines that one write keeps, each with its line feed, and how many before them it drops."""
    text = "".join(line.removesuffix("\n") + "\n" for line in lines).replace("\r\n", "\n")
    text = mask_tokens(_COLOUR.sub("", text))  # a colour may have hidden a token
    text = _LONG_LINE.sub(lambda line: cut_text(line[0], limits.LOG_LINE_CHARS), text)
    content = text.encode()
    start = start_of_latest(content, limits.LOG_WRITE_BYTES)
    return content[start:], content.count(b"\n", 0, start)


def start_of_latest(lines: bytes | bytearray, max_bytes: int) -> int:
    """Where the latest whole lines that fit begin."""
    return lines.index(b"\n", len(lines) - max_bytes - 1) + 1 if len(lines) > max_bytes else 0
