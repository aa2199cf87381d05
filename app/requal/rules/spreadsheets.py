"""CSV that a spreadsheet opens without running or reinterpreting anything that an agent wrote."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from requal.contract.decisions import DecisionRecord
from requal.contract.documents import canonical

# Excel takes a file without it for the local code page.
BYTE_ORDER_MARK = "\ufeff"
DECISION_COLUMNS = tuple(DecisionRecord.model_fields)

# Past 32,767, Excel starts a new row with the rest of the cell.
_CELL_UNITS = 32_000
_FORMULA = r"[ \"]*[-+=@\uff0d\uff0b\uff1d\uff20]"
_VALUE = r"([$(.]*\d[\d\s.,:/%eE)-]*|(?i:true|false))"
# Where the separator is a semicolon or a tab, a cell can also start in the middle of ours.
_NEEDS_MARK = re.compile(rf"^(?=['\s]|{_FORMULA}|{_VALUE}$)|(?<=[;\t\r\n])(?={_FORMULA})")


def cell(text: str) -> str:
    """With an apostrophe before whatever would be read as a formula, a number or a date."""
    units = _NEEDS_MARK.sub("'", text[: _CELL_UNITS + 1]).encode("utf-16-le")
    kept = units[: 2 * _CELL_UNITS].decode("utf-16-le", errors="ignore")
    return f"{kept} [cut: the JSON has it all]" if len(units) > 2 * _CELL_UNITS else kept


def line(cells: Iterable[object]) -> str:
    csv.writer(written := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
    return written.getvalue()


def decision_line(decision: DecisionRecord) -> str:
    fields = decision.model_dump(mode="json")
    return line(_value(name, fields[name]) for name in DECISION_COLUMNS)


def _value(column: str, value: Any) -> object:
    if value is None or column in ("at", "seq"):
        return value
    return cell(canonical(value) if column in ("arguments", "terms") else value)
