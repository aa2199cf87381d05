"""Puts a judged release into words and evidence, with the gaps that its timestamps show."""

from requal.audit.files import Record
from requal.audit.report import Finding, excerpt
from requal.audit.timeline.releases import PROVEN, UNPROVEN, Basis, Prerequisite, Release
from requal.audit.timeline.store import Event, EventStore


def describe(release: Release, store: EventStore) -> Finding:
    event = release.event
    prerequisites = [_with_report(prerequisite, event, store) for prerequisite in release.prerequisites]
    deciding = [p for p in prerequisites if p.basis.code == release.code]
    message = f"Released on line {event.line}: {_reasons(deciding)}."
    evidence: Record = {
        "line": event.line,
        "at": event.time or None,
        "sequence": event.sequence,
        "cites": release.cited,
        "prerequisites": [_evidence(prerequisite) for prerequisite in prerequisites],
        "gaps_seconds": _gaps(event, prerequisites),
    }
    if release.code == UNPROVEN:
        evidence["would_settle"] = (
            f"the release citing the report ids of {_names(deciding)}, "
            "or one logical sequence over it and their reports"
        )
        message += f"{_diagnostic(event, deciding)} To settle it: {evidence['would_settle']}."
    return Finding(release.code, event.actor, message, evidence, problem=release.code != PROVEN)


def _with_report(prerequisite: Prerequisite, event: Event, store: EventStore) -> Prerequisite:
    """Where no evidence names a report, the diagnostic uses the one that the clock suggests."""
    if prerequisite.report or event.seconds is None:
        return prerequisite
    return prerequisite._replace(report=store.report_near(prerequisite.actor, event.seconds))


def _gaps(event: Event, prerequisites: list[Prerequisite]) -> dict[str, float]:
    """Positive when the report's timestamp is later than the release's."""
    gaps = {}
    for actor, _, report in prerequisites:
        if report and report.seconds is not None and event.seconds is not None:
            gap = round(report.seconds - event.seconds, 3)
            gaps[actor] = int(gap) if gap.is_integer() else gap
    return gaps


def _evidence(prerequisite: Prerequisite) -> Record:
    actor, basis, report = prerequisite
    return {
        "actor": actor,
        "verdict": basis.code.removeprefix("release_"),
        "basis": basis.name.lower(),
        "report": report and {"line": report.line, "id": report.reference or None, "at": report.time or None},
    }


def _names(prerequisites: list[Prerequisite]) -> str:
    return " and ".join(prerequisite.actor for prerequisite in prerequisites)


def _reasons(prerequisites: list[Prerequisite]) -> str:
    groups = {basis: [p for p in prerequisites if p.basis is basis] for basis in Basis}
    return "; ".join(basis.sentence.format(_names(group)) for basis, group in groups.items() if group)


def _diagnostic(event: Event, unproven: list[Prerequisite]) -> str:
    words = f" It cites {excerpt(event.reference)}, which names no such report." if event.reference else ""
    if gaps := sorted((gap, actor) for actor, gap in _gaps(event, unproven).items()):
        spans = (f"{abs(gap)} s {'before' if gap > 0 else 'after'} {actor}'s report" for gap, actor in gaps)
        words += f" By the clock it came {' and '.join(spans)}, which proves nothing either way."
    if event.seconds is not None and (missing := [p for p in unproven if p.report is None]):
        words += f" The timeline shows no timed report for the latest attempt of {_names(missing)}."
    return words
