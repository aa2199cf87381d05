"""What an audit produces, whichever system's records it read."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

EXAMPLES_KEPT = 20
QUOTE_CHARACTERS = 200


class UnreadableInput(Exception):
    """The input cannot be audited. The message is one line that names the cause."""


@dataclass(frozen=True)
class Finding:
    code: str
    subject: str
    message: str
    evidence: dict[str, Any]
    problem: bool = True


@dataclass(frozen=True)
class Table:
    title: str
    rows: list[dict[str, str | int | float]]


@dataclass
class NotUnderstood:
    """Counts every record that made no sense, and keeps the first few to show."""

    count: int = 0
    examples: list[dict[str, str]] = field(default_factory=list)

    def add(self, where: str, reason: str, text: str = "") -> None:
        self.count += 1
        if len(self.examples) < EXAMPLES_KEPT:
            self.examples.append({"where": where, "reason": reason, "text": excerpt(text)})


@dataclass
class Report:
    """Findings are all counted, but only `limit` of each code are kept, so memory stays bounded."""

    source: str
    limit: int
    headline: str = ""
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Table] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    not_understood: NotUnderstood = field(default_factory=NotUnderstood)

    @property
    def clean(self) -> bool:
        return not any(finding.problem for finding in self.findings)

    def has_room_for(self, code: str) -> bool:
        return self.counts[code] < self.limit

    def add(self, finding: Finding) -> None:
        if self.has_room_for(finding.code):
            self.findings.append(finding)
        self.counts[finding.code] += 1

    def as_json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "clean": self.clean,
            "headline": self.headline,
            "summary": self.summary | {name: table.rows for name, table in self.tables.items()},
            "counts": dict(self.counts),
            "findings": [asdict(finding) for finding in self.findings],
            "notes": self.notes,
            "not_understood": asdict(self.not_understood),
        }


def excerpt(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= QUOTE_CHARACTERS else text[:QUOTE_CHARACTERS] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def percent(part: int, whole: int) -> float:
    return round(100 * part / whole, 1) if whole else 0.0
