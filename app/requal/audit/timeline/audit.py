"""`requal audit timeline`: reads the events, then judges every release."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from decimal import Decimal, InvalidOperation
from pathlib import Path

from requal.audit.report import Report, UnreadableInput, counted, excerpt
from requal.audit.timeline.clock import Clock
from requal.audit.timeline.columns import Row
from requal.audit.timeline.events import Interpreter, Kind, Unclear
from requal.audit.timeline.ledger import Event, Ledger
from requal.audit.timeline.releases import PROVEN, UNPROVEN, VIOLATED, Judge, describe
from requal.audit.timeline.source import Source

EXAMPLES_KEPT = 10
SEQUENCE_DIGITS = 18
_STARTS_WITH_HOUR = re.compile(r"\D{0,3}\d\d?(?:[:时点]|\.\d\d\.\d\d$)")
_THOUSANDS = re.compile(r"(?<=\d)[,.'\s](?=\d{3}(?![\dEe]))")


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
        with closing(Ledger()) as ledger:
            ledger.fill(reader.events())
            if reader.clock.misread_days_as_months:
                return audit_timeline(path, replace(options, day_first=True), limit=limit)
            reader.conclude()
            _judge(ledger, options, report, by_sequence="sequence" in reader.source.columns)
    except sqlite3.OperationalError as error:
        raise UnreadableInput(f"Cannot sort {path} in the temporary folder: {error}.") from None
    return report


def _judge(ledger: Ledger, options: Options, report: Report, *, by_sequence: bool) -> None:
    if by_sequence and (shared := ledger.shared_sequence_number()) is not None:
        report.notes.append(
            f"Two events have sequence number {shared}, so the numbers were not taken as one order."
        )
        by_sequence = False
    for code, release, prerequisites in Judge(ledger, options.requires, by_sequence=by_sequence).releases():
        if report.has_room_for(code):
            report.add(describe(code, release, prerequisites, ledger))
        else:
            report.counts[code] += 1  # Describing costs several queries, and nobody would see it.
    verdicts = ", ".join(
        f"{report.counts[c]:,} {c.removeprefix('release_')}" for c in (PROVEN, VIOLATED, UNPROVEN)
    )
    releases, rows = counted(report.counts.total(), "release"), counted(report.summary["rows"], "row")
    report.headline = f"{releases} in {rows}: {verdicts}."


class _Reader:
    def __init__(self, path: Path, options: Options, report: Report) -> None:
        self._report, self._requires = report, options.requires
        self._interpret = Interpreter(options.requires, options.events).interpret
        self.source = Source(path, options.columns, options.encoding, report.not_understood)
        self.clock = Clock(options.zone, options.day_first)
        self._rows = self._unrelated = 0
        self._unrelated_lines: list[int] = []
        self._seen: Counter[tuple[str, Kind]] = Counter()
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
                self._seen[actor, kind] += 1
                yield self._event(line, row, actor, kind, date)

    def conclude(self) -> None:
        report, columns = self._report, self.source.columns
        released = {actor for actor, kind in self._seen if kind is not Kind.REPORT}
        if released.isdisjoint(self._requires):
            raise UnreadableInput(self._why_no_release())
        report.summary = {"rows": self._rows, "unrelated_rows": self._unrelated, "columns": columns}
        report.summary["encoding"] = self.source.encoding
        roles = (f"{role}={columns[role]}" for role in Row._fields if role in columns)
        report.notes.append(f"Columns: {', '.join(roles)}.")
        report.notes += self.source.notes + self.clock.check(columns.get("time") or columns.get("date", ""))
        if self._unrelated:
            lines = ", ".join(map(str, self._unrelated_lines))
            report.notes.append(
                f"Passed over {counted(self._unrelated, 'row')} about other actors, other events or "
                f"things that did not happen, starting with line {lines}."
            )
        report.notes += [
            f"No release of {actor} was found." for actor in self._requires if actor not in released
        ]
        upstream = dict.fromkeys(actor for actors in self._requires.values() for actor in actors)
        report.notes += [f"No report of {a} was found." for a in upstream if not self._seen[a, Kind.REPORT]]

    def _pass_over(self, line: int) -> None:
        self._unrelated += 1
        if self._unrelated <= EXAMPLES_KEPT:
            self._unrelated_lines.append(line)

    def _event(self, line: int, row: Row, actor: str, kind: Kind, date: str) -> Event:
        time = f"{date} {row.time}" if date and _STARTS_WITH_HOUR.match(row.time) else row.time or row.date
        seconds = self.clock.seconds(time) if time else None
        sequence = _whole_number(row.sequence) if row.sequence else None
        if row.sequence and sequence is None:
            self._report.not_understood.add(
                f"line {line}", "the sequence is not a whole number", row.sequence
            )
        elif seconds is None and (time or sequence is None):
            self._report.not_understood.add(f"line {line}", "no readable time of day, so no gap", time)
        return Event(
            line, actor, kind.value, sequence, seconds, time, row.id if kind is Kind.REPORT else row.cites
        )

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
    try:
        number = Decimal(_THOUSANDS.sub("", text.lstrip("#'")).replace(",", "."))
    except InvalidOperation:
        return None
    fits = number.is_finite() and number.adjusted() < SEQUENCE_DIGITS
    return int(number) if fits and number == int(number) else None
