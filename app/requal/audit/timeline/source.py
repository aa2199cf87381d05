"""Streams a CSV or JSON Lines timeline as rows, whatever its separator and whatever precedes its header."""

import csv
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

import chardet
import clevercsv

from requal.audit.files import MAX_LINE_CHARACTERS, json_lines, json_object, read_lines, require_file
from requal.audit.report import NotUnderstood, UnreadableInput, counted, excerpt
from requal.audit.timeline.columns import Row, find_columns, header_score, words

ENCODING_BYTES = 16 * 2**20
HEADER_WITHIN_LINES = 50
HEADER_CHARACTERS = 10_000
SAMPLE_CHARACTERS = 1000
_SEPARATORS = ",;\t|\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}"
_BLANK = re.compile(r"[\s\-:`\x1a]*")  # Also Markdown's rules and fences, and DOS's end-of-file mark.


class Source:
    """`columns` and `notes` describe the file once its rows have been read."""

    def __init__(
        self, path: Path, chosen: Mapping[str, str], encoding: str | None, unread: NotUnderstood
    ) -> None:
        require_file(path)
        self._path, self._chosen, self._unread = path, chosen, unread
        self.encoding = encoding or _encoding_of(path)
        self.columns: dict[str, str] = {}
        is_guess = not (encoding or self.encoding.startswith(("utf", "ascii")))
        self.notes = [f"Read as {self.encoding}, a guess that --encoding overrides."] if is_guess else []

    def rows(self) -> Iterator[tuple[int, Row]]:
        start = list(islice(self._lines(), HEADER_WITHIN_LINES))
        opening = "".join(start).lstrip()
        if not opening:
            raise UnreadableInput(f"{self._path} is empty, or starts with {HEADER_WITHIN_LINES} blank lines.")
        if re.match(r"\[\s*\{|\{\s*\n", opening):
            raise UnreadableInput(
                f"{self._path} is a JSON document. Write one event a line, as `jq -c '.[]'` does."
            )
        yield from self._json_rows() if any(map(json_object, start)) else self._csv_rows(start)
        for role, name in self._chosen.items():
            if name and role not in self.columns:
                raise UnreadableInput(
                    f"{self._path} has no column {name!r}, which --column gives for {role}."
                )

    def _lines(self) -> Iterator[str]:
        return read_lines(self._path, self.encoding)

    def _json_rows(self) -> Iterator[tuple[int, Row]]:
        @lru_cache(maxsize=256)
        def keys_by_role(keys: tuple[str, ...]) -> list[str | None]:
            found = {role: keys[position] for role, position in find_columns(keys, self._chosen).items()}
            self.columns = found | self.columns
            return [found.get(role) for role in Row._fields]

        for number, record in json_lines(self._lines(), self._unread, "line"):
            for nested in [value for value in record.values() if type(value) is dict]:
                record = nested | record
            cells = [_cell(record[key]) if key else "" for key in keys_by_role(tuple(record))]
            yield number, Row._make(cells)
        if "event" not in self.columns:
            raise UnreadableInput(f"{self._path} has no key for the event. Name it with --column event=KEY.")

    def _csv_rows(self, start: list[str]) -> Iterator[tuple[int, Row]]:
        header_line, separator, header = self._header(start)
        found = find_columns(header, self._chosen)
        self._refuse_duplicates(header, found)
        self.columns = {role: header[position].strip() for role, position in found.items()}
        pick = itemgetter(*(found.get(role, -1) for role in Row._fields))
        padding, long_rows, first_long = [""] * len(header), 0, 0
        for number, cells in self._records(separator, header_line):
            if _BLANK.fullmatch("".join(cells)) or cells == header:
                continue
            if len(cells) > len(header) and any(cells[len(header) :]):
                long_rows, first_long = long_rows + 1, first_long or number
            yield number, Row._make(map(str.strip, pick(cells + padding)))
        if long_rows:
            self.notes.append(
                f"{counted(long_rows, 'row')} had more fields than the header, first on line {first_long}. "
                "Fields were taken from the left."
            )

    def _header(self, start: list[str]) -> tuple[int, str, list[str]]:
        """The line that names our columns best: its number, its separator and its cells."""
        candidates = [
            (number, separator, _split(line[:HEADER_CHARACTERS], separator))
            for number, line in enumerate(start, 1)
            if (separator := _separator_of(line))
        ]
        best = max(candidates, key=lambda candidate: header_score(candidate[2], self._chosen), default=None)
        if best is None or not header_score(best[2], self._chosen):
            first = excerpt(next(line for line in start if line.strip()))
            wanted = repr(self._chosen["event"]) if "event" in self._chosen else "for the event"
            raise UnreadableInput(
                f"{self._path} has no header with a column {wanted} and one for the time or actor. "
                f"Read as {self.encoding}, it starts {first!r}. "
                "Separate the fields with commas, name the columns with --column event=NAME and so on, "
                "or give --encoding."
            )
        if best[0] > 1:
            self.notes.append(f"The header is on line {best[0]}. What is above it was taken as a title.")
        return best

    def _refuse_duplicates(self, header: list[str], found: dict[str, int]) -> None:
        names = [words(name) for name in header]
        for position in found.values():
            if names.count(names[position]) > 1:
                raise UnreadableInput(f"{self._path} has two columns named {header[position]!r}. Rename one.")

    def _records(self, separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
        """Parsed strictly, since otherwise one unclosed quote silently swallows the rows after it."""
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
        latest = ""
        lines = (latest := line for line in islice(self._lines(), header_line, None))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        while True:
            number = header_line + reader.line_num + 1
            try:
                yield number, next(reader)
            except StopIteration:
                return
            except csv.Error:
                if header_line + reader.line_num > number:
                    raise UnreadableInput(
                        f"A quote on line {number} of {self._path} is not closed."
                    ) from None
                yield number, _split(latest, separator)


def _encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(ENCODING_BYTES).replace(b"\x1b", b" ")  # a log's colour codes are text
    found = chardet.detect(start, max_bytes=ENCODING_BYTES, compat_names=False)
    if found["encoding"] is None:
        raise UnreadableInput(
            f"{path} is binary ({found['mime_type']}). Save it as CSV or JSON Lines, or give --encoding. "
            "For Hermes's database, use `requal audit hermes`."
        )
    return found["encoding"]


def _separator_of(line: str) -> str | None:
    """Of one line, since in a longer sample a title or a quoted traceback can outvote the table."""
    dialect = clevercsv.Detector().detect(line[:SAMPLE_CHARACTERS].replace("\0", ""), _SEPARATORS)
    return dialect.delimiter if dialect else None


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\n")], delimiter=separator, skipinitialspace=True), [])


def _cell(value: object) -> str:
    """A JSON value as a CSV cell would hold it."""
    if isinstance(value, str):
        # JSON can spell half of a surrogate pair, which cannot be stored.
        return value.strip() if value.isascii() else value.strip().encode(errors="replace").decode()
    if isinstance(value, list):
        return ",".join([_cell(item) for item in value if not isinstance(item, list)])
    if isinstance(value, dict):
        name = value.get("report_id") or value.get("id") or value.get("name")
        return _cell(name) if isinstance(name, str | int) else ""
    return "" if value is None else str(value)
