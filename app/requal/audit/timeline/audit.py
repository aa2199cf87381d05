"""`requal audit timeline`: reads the events, then judges every release."""

import re
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from decimal import Decimal, InvalidOperation
from pathlib import Path

from requal.audit.report import Report, UnreadableInput, counted, excerpt
from requal.audit.timeline.columns import Row
from requal.audit.timeline.events import Interpreter, Kind, Unclear
from requal.audit.timeline.findings import describe
from requal.audit.timeline.releases import VERDICTS, ReleaseEvaluator
from requal.audit.timeline.source import Source
from requal.audit.timeline.store import Event, EventStore
from requal.audit.timeline.times import TimeReader

EXAMPLES_KEPT = 10
SEQUENCE_DIGITS = 18
_STARTS_WITH_HOUR = re.compile(r"\D{0,3}\d\d?(?:[:时点]|\.\d\d\.\d\d$)")
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*(?!\1)(?=([.,]0+)?$)")


@dataclass(frozen=True)
class Options:
    requires: Mapping[str, Sequence[str]]
    columns: Mapping[str, str] = field(default_factory=dict)
    events: Sequence[tuple[str, str]] = ()
    encoding: str | None = None
    zone: tzinfo | None = None
    day_first: bool | None = None


def audit_timeline(path: Path, options: Options, *, limit: int) -> Report:
    report = Report(str(path), limit)
    reader = _Reader(path, options, report)
    try:
        with closing(EventStore()) as store:
            store.fill(reader.events())
            if reader.times.misread_days_as_months:
                return audit_timeline(path, replace(options, day_first=True), limit=limit)
            reader.conclude()
            _judge(store, options, report, by_sequence="sequence" in reader.source.columns)
    except sqlite3.OperationalError as error:
        raise UnreadableInput(f"Cannot sort {path} in the temporary folder: {error}.") from None
    return report


def _judge(store: EventStore, options: Options, report: Report, *, by_sequence: bool) -> None:
    if by_sequence and (shared := store.shared_sequence_number()) is not None:
        report.notes.append(
            f"Two events have sequence number {shared}, so the numbers were not taken as one order."
        )
        by_sequence = False
    for release in ReleaseEvaluator(store, options.requires, by_sequence=by_sequence).releases():
        if report.has_room_for(release.code):
            report.add(describe(release, store))
        else:
            report.counts[release.code] += 1  # Describing costs several queries, and nobody would see it.
    verdicts = ", ".join(f"{report.counts[code]:,} {code.removeprefix('release_')}" for code in VERDICTS)
    releases, rows = counted(report.counts.total(), "release"), counted(report.summary["rows"], "row")
    report.headline = f"{releases} in {rows}: {verdicts}."


class _Reader:
    def __init__(self, path: Path, options: Options, report: Report) -> None:
        self._report, self._requires = report, options.requires
        self._interpret = Interpreter(options.requires, options.events).interpret
        self.source = Source(path, options.columns, options.encoding, report.not_understood)
        self.times = TimeReader(options.zone, options.day_first)
        self._rows = self._unrelated = 0
        self._unrelated_lines: list[int] = []
        self._started: set[str] = set()
        self._reported: set[str] = set()
        self._actor_cells: dict[str, None] = {}

    def events(self) -> Iterator[Event]:
        date = ""
        for line, row in self.source.rows():
            self._rows += 1
            date = row.date or date  # People write a date once and leave the cells below it empty.
            if len(self._actor_cells) < EXAMPLES_KEPT:
                self._actor_cells[row.actor] = None
            try:
                kind, actors = self._interpret(row)
            except Unclear as reason:
                self._report.not_understood.add(f"line {line}", str(reason), " | ".join(filter(None, row)))
                continue
            if not actors:
                self._pass_over(line)
            for actor in actors:
                (self._reported if kind is Kind.REPORT else self._started).add(actor)
                yield self._event(line, row, actor, kind, date)

    def conclude(self) -> None:
        if self._started.isdisjoint(self._requires):
            raise UnreadableInput(self._why_no_release())
        self.times.refuse_ambiguity()
        self._report.summary = {
            "rows": self._rows,
            "unrelated_rows": self._unrelated,
            "columns": self.source.columns,
            "encoding": self.source.encoding,
        }
        self._report.notes += [*self._notes(), *self.source.notes, *self.times.assumptions()]

    def _notes(self) -> Iterator[str]:
        columns = self.source.columns
        yield f"Columns: {', '.join(f'{role}={columns[role]}' for role in Row._fields if role in columns)}."
        if self._unrelated:
            yield (
                f"Passed over {counted(self._unrelated, 'row')} about other actors, other events or things "
                f"that did not happen, starting with line {', '.join(map(str, self._unrelated_lines))}."
            )
        for actor in sorted(self._requires.keys() - self._started):
            yield f"No release of {actor} was found."
        for actor in sorted({name for names in self._requires.values() for name in names} - self._reported):
            yield f"No report of {actor} was found."

    def _pass_over(self, line: int) -> None:
        self._unrelated += 1
        if self._unrelated <= EXAMPLES_KEPT:
            self._unrelated_lines.append(line)

    def _event(self, line: int, row: Row, actor: str, kind: Kind, date: str) -> Event:
        time = f"{date} {row.time}" if date and _STARTS_WITH_HOUR.match(row.time) else row.time or row.date
        seconds = self.times.seconds(time) if time else None
        sequence = _whole_number(row.sequence) if row.sequence else None
        unread = self._report.not_understood
        if row.sequence and sequence is None:
            unread.add(f"line {line}", "the sequence is not a whole number", row.sequence)
        elif seconds is None and (time or (sequence is None and "time" in self.source.columns)):
            unread.add(f"line {line}", "the time is not wholly understood, so no gap", time)
        reference = row.id if kind is Kind.REPORT else row.cites
        return Event(line, actor, kind.value, sequence, seconds, time, reference)

    def _why_no_release(self) -> str:
        gated, rows = " or ".join(self._requires), counted(self._rows, "row")
        why = f"{self._report.source} has no release of {gated} in its {rows}."
        if actors := ", ".join(map(excerpt, filter(None, self._actor_cells))):
            why += f" Its actors include {actors}."
        if unread := self._report.not_understood.examples:
            why += f" {self._report.not_understood.count:,} not understood, such as {unread[0]['text']!r}."
        return f"{why} Check --requires, or name the event with --event release=TEXT."


def _whole_number(text: str) -> int | None:
    """As a spreadsheet may show one: 1007, 1007.0, 1,007 or 1.007E+03."""
    if text.isdecimal() and len(text) <= SEQUENCE_DIGITS:
        return int(text)
    if grouped := _GROUPED.match(text := text.lstrip("#'")):
        text = grouped[0].replace(grouped[1], "")
    try:
        number = Decimal(text.replace(",", "."))
    except InvalidOperation:
        return None
    fits = number.is_finite() and number.adjusted() < SEQUENCE_DIGITS
    is_rounded = fits and int(number.as_tuple().exponent) > 0  # 1.23E+05 has lost its last digits
    return int(number) if fits and not is_rounded and number == int(number) else None
