"""Works out how a timeline's text is encoded."""

import codecs
import re
from functools import partial
from itertools import islice
from pathlib import Path

import charset_normalizer

from requal.audit.files import marked_encoding
from requal.audit.report import UnreadableInput

CHUNK_BYTES = 2**16
SAMPLE_LINES = 200
_OTHER_FORMATS = {
    b"PK\3\4": "a spreadsheet or zip archive. Save it as CSV",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save it as CSV",
    b"\x1f\x8b": "compressed. Unpack it first",
    b"SQLite format 3": "a SQLite database. For Hermes's, use `requal audit hermes`",
}
_CONTROL_BYTE = re.compile(rb"[\0-\x08\x0e-\x1a]")
_CHINESE_WORDS = re.compile("时间|時間|事件|报告|報告|角色|派发|派發|放行|激活|授权|授權")


def detect_encoding(path: Path) -> tuple[str, bool]:
    """The encoding, and whether it is certain."""
    with path.open("rb") as file:
        start = file.read(CHUNK_BYTES)
    for magic, what in _OTHER_FORMATS.items():
        if start.startswith(magic):
            raise UnreadableInput(f"{path} is {what}.")
    if encoding := marked_encoding(start) or _unmarked_utf_16(start):
        return encoding, True
    if len(_CONTROL_BYTE.findall(start.rstrip(b"\0"))) > len(start) / 20:
        raise UnreadableInput(f"{path} is binary, not CSV or JSON Lines.")
    return ("utf-8", True) if _is_utf_8(path) else (_guess(_sample(path)), False)


def _unmarked_utf_16(start: bytes) -> str | None:
    """Digits and separators make a zero of one byte in each pair, and always the same one."""
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 10, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _is_utf_8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    with path.open("rb") as file:
        try:
            for chunk in iter(partial(file.read, CHUNK_BYTES), b""):
                decoder.decode(chunk)
        except UnicodeDecodeError:
            return False
    return True


def _sample(path: Path) -> bytes:
    with path.open("rb") as file:
        lines = iter(partial(file.readline, CHUNK_BYTES), b"")
        return b"".join(islice((line for line in lines if not line.isascii()), SAMPLE_LINES))


def _guess(sample: bytes) -> str:
    # Statistics are unreliable on a few short lines. Finding a timeline's own words is not.
    for encoding in ("utf-8", "gb18030", "big5"):
        if _CHINESE_WORDS.search(sample.decode(encoding, errors="replace")):
            return encoding
    match = charset_normalizer.from_bytes(
        sample, cp_isolation=["cp1252", "gb18030", "cp1251", "cp932"]
    ).best()
    return match.encoding if match else "cp1252"
