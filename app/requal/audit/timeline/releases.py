"""Judges each release. A timestamp never decides a verdict: it only adds a diagnostic."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

from requal.audit.files import Record
from requal.audit.report import Finding, excerpt
from requal.audit.timeline.events import Kind
from requal.audit.timeline.ledger import Event, Ledger

PROVEN, UNPROVEN, VIOLATED = "release_proven", "release_unproven", "release_violated"
_CITATION = re.compile(r"[^\s,;|、\N{FULLWIDTH COMMA}\N{FULLWIDTH SEMICOLON}\[\]'\"]+")


class Basis(Enum):
    """Why one prerequisite got its verdict."""

    CITED = PROVEN, "it cites the report of {}"
    SEQUENCED = PROVEN, "the sequence puts it after the report of {}"
    REPORTED_LATER = VIOLATED, "the sequence puts it before the report of {}"
    SUPERSEDED = VIOLATED, "the sequence shows that the report of {} had been superseded"
    NO_EVIDENCE = UNPROVEN, "no evidence ties it to the report of {}"

    def __init__(self, code: str, sentence: str) -> None:
        self.code = code
        self.sentence = sentence


class Prerequisite(NamedTuple):
    actor: str
    basis: Basis
    report: Event | None = None


class Judge:
    """Walks the events in logical order, remembering only each actor's latest."""

    def __init__(self, ledger: Ledger, requires: Mapping[str, Sequence[str]], *, by_sequence: bool) -> None:
        self._ledger, self._requires, self._by_sequence = ledger, requires, by_sequence
        # An event with no number could lie anywhere, so the sequence says nothing about its actor.
        self._sequenced = ledger.fully_sequenced_actors() if by_sequence else set()
        self._last_report = cache(ledger.last_report_sequence)
        self._latest: dict[str, Event] = {}
        self._latest_report: dict[str, Event] = {}

    def releases(self) -> Iterator[tuple[str, Event, list[Prerequisite]]]:
        previous = None
        for event in self._ledger.in_order(by_sequence=self._by_sequence):
            if event.kind == Kind.REPORT:
                self._latest_report[event.actor] = event
            elif event.actor in self._requires and not _wakes(event, previous):
                cited = _CITATION.findall(event.reference)
                prerequisites = [self._judge(event, actor, cited) for actor in self._requires[event.actor]]
                codes = {prerequisite.basis.code for prerequisite in prerequisites}
                yield (
                    VIOLATED if VIOLATED in codes else UNPROVEN if UNPROVEN in codes else PROVEN,
                    event,
                    prerequisites,
                )
            self._latest[event.actor] = previous = event

    def _judge(self, release: Event, actor: str, cited: list[str]) -> Prerequisite:
        report = self._cited_report(actor, cited)
        if release.sequence is None or actor not in self._sequenced:
            return Prerequisite(actor, Basis.CITED if report else Basis.NO_EVIDENCE, report)
        latest, standing = self._latest.get(actor), self._latest_report.get(actor)
        if report and (report.sequence or 0) > release.sequence:
            return Prerequisite(actor, Basis.REPORTED_LATER, report)
        if standing and standing is latest:
            if report and report.reference != standing.reference:
                return Prerequisite(actor, Basis.SUPERSEDED, report)
            return Prerequisite(actor, Basis.CITED if report else Basis.SEQUENCED, standing)
        if standing:
            return Prerequisite(actor, Basis.SUPERSEDED, report or standing)
        return Prerequisite(
            actor, Basis.NO_EVIDENCE if self._last_report(actor) is None else Basis.REPORTED_LATER
        )

    def _cited_report(self, actor: str, cited: list[str]) -> Event | None:
        standing = self._latest_report.get(actor)
        if standing and standing.reference in cited:
            return standing
        return next(filter(None, (self._ledger.report_named(name, actor) for name in cited)), None)


def _wakes(event: Event, previous: Event | None) -> bool:
    """A dispatch straight after the same actor's release is that release's wake, not another release."""
    return (
        event.kind == Kind.DISPATCH
        and previous is not None
        and (previous.actor, previous.kind) == (event.actor, Kind.RELEASE)
    )


def describe(code: str, release: Event, prerequisites: list[Prerequisite], ledger: Ledger) -> Finding:
    reports = {p.actor: p.report or _report_by_clock(release, p.actor, ledger) for p in prerequisites}
    gaps = {actor: gap for actor, report in reports.items() if (gap := _gap(release, report)) is not None}
    deciding = [p for p in prerequisites if p.basis.code == code]
    evidence: Record = {
        "line": release.line,
        "at": release.time or None,
        "sequence": release.sequence,
        "cites": _CITATION.findall(release.reference),
        "prerequisites": [_prerequisite(p, reports[p.actor]) for p in prerequisites],
        "gaps_seconds": gaps,
    }
    message = f"Released on line {release.line}: {_reasons(deciding)}."
    if code == UNPROVEN:
        names = " and ".join(p.actor for p in deciding)
        settle = (
            f"the release citing the report ids of {names}, or one logical sequence over it and their reports"
        )
        evidence["would_settle"] = settle
        message += (
            f"{_diagnostic(release, [p.actor for p in deciding], reports, gaps)} To settle it: {settle}."
        )
    return Finding(code, release.actor, message, evidence, problem=code != PROVEN)


def _reasons(prerequisites: list[Prerequisite]) -> str:
    actors = {basis: [p.actor for p in prerequisites if p.basis is basis] for basis in Basis}
    return "; ".join(basis.sentence.format(" and ".join(names)) for basis, names in actors.items() if names)


def _report_by_clock(release: Event, actor: str, ledger: Ledger) -> Event | None:
    return None if release.seconds is None else ledger.report_near(actor, release.seconds)


def _gap(release: Event, report: Event | None) -> float | None:
    """Positive when the report's timestamp is later than the release's."""
    if report is None or report.seconds is None or release.seconds is None:
        return None
    gap = round(report.seconds - release.seconds, 3)
    return int(gap) if gap.is_integer() else gap


def _prerequisite(prerequisite: Prerequisite, report: Event | None) -> Record:
    return {
        "actor": prerequisite.actor,
        "verdict": prerequisite.basis.code.removeprefix("release_"),
        "basis": prerequisite.basis.name.lower(),
        "report": report and {"line": report.line, "id": report.reference or None, "at": report.time or None},
    }


def _diagnostic(
    release: Event, actors: list[str], reports: dict[str, Event | None], gaps: dict[str, float]
) -> str:
    words = (
        f" It cites {excerpt(release.reference)}, which names no such report." if release.reference else ""
    )
    timed = sorted((gaps[actor], actor) for actor in actors if actor in gaps)
    if timed:
        spans = (f"{abs(gap)} s {'before' if gap > 0 else 'after'} {actor}'s report" for gap, actor in timed)
        words += f" By the clock it came {' and '.join(spans)}, which proves nothing either way."
    if release.seconds is not None and (missing := [actor for actor in actors if reports[actor] is None]):
        words += f" The timeline shows no timed report for the latest attempt of {' or '.join(missing)}."
    return words
