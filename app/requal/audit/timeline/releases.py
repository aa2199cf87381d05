"""Judges each release. A timestamp never decides a verdict."""

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple

from requal.audit.timeline.events import Kind
from requal.audit.timeline.store import Event, EventStore

VERDICTS = PROVEN, UNPROVEN, VIOLATED = "release_proven", "release_unproven", "release_violated"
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


class Release(NamedTuple):
    code: str
    event: Event
    cited: list[str]
    prerequisites: list[Prerequisite]


class ReleaseEvaluator:
    """Walks the events in logical order, remembering only each actor's latest."""

    def __init__(
        self, store: EventStore, requires: Mapping[str, Sequence[str]], *, by_sequence: bool
    ) -> None:
        self._store, self._requires, self._by_sequence = store, requires, by_sequence
        # An event with no number could lie anywhere, so the sequence says nothing about its actor.
        self._sequenced = store.fully_sequenced_actors() if by_sequence else set()
        self._ever_reported = cache(store.has_report)
        self._latest: dict[str, Event] = {}
        self._latest_report: dict[str, Event] = {}

    def releases(self) -> Iterator[Release]:
        previous = None
        for event in self._store.in_order(by_sequence=self._by_sequence):
            if event.kind == Kind.REPORT:
                self._latest_report[event.actor] = event
            elif event.actor in self._requires and not _wakes(event, previous):
                yield self._release(event)
            self._latest[event.actor] = previous = event

    def _release(self, event: Event) -> Release:
        cited = _CITATION.findall(event.reference)
        prerequisites = [self._judge(event, actor, cited) for actor in self._requires[event.actor]]
        worst = max((prerequisite.basis.code for prerequisite in prerequisites), key=VERDICTS.index)
        return Release(worst, event, cited, prerequisites)

    def _judge(self, release: Event, actor: str, cited: list[str]) -> Prerequisite:
        report = self._cited_report(actor, cited)
        if release.sequence is None or actor not in self._sequenced:
            return Prerequisite(actor, Basis.CITED if report else Basis.NO_EVIDENCE, report)
        latest, current = self._latest.get(actor), self._latest_report.get(actor)
        if report and (report.sequence or 0) > release.sequence:
            return Prerequisite(actor, Basis.REPORTED_LATER, report)
        if current and current is latest:
            if report and report.reference != current.reference:
                return Prerequisite(actor, Basis.SUPERSEDED, report)
            return Prerequisite(actor, Basis.CITED if report else Basis.SEQUENCED, current)
        if current:
            return Prerequisite(actor, Basis.SUPERSEDED, report or current)
        return Prerequisite(actor, Basis.REPORTED_LATER if self._ever_reported(actor) else Basis.NO_EVIDENCE)

    def _cited_report(self, actor: str, cited: list[str]) -> Event | None:
        current = self._latest_report.get(actor)
        if current and current.reference in cited:
            return current
        return next(filter(None, (self._store.report_named(name, actor) for name in cited)), None)


def _wakes(event: Event, previous: Event | None) -> bool:
    """A dispatch straight after the same actor's release is that release's wake, not another release."""
    return (
        event.kind == Kind.DISPATCH
        and previous is not None
        and (previous.actor, previous.kind) == (event.actor, Kind.RELEASE)
    )
