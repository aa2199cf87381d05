"""A report as a person reads it in a terminal."""

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from requal.audit.report import Finding, NotUnderstood, Report, Table, counted


def _printable(text: str) -> str:
    """Spell out control characters, so that a record cannot drive the terminal or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def render(report: Report) -> None:
    console = Console()
    _say(console, report.source, "dim")
    _say(console, report.headline, "bold")
    for table in report.tables.values():
        _table(console, table)
    for code, count in report.counts.items():
        _findings(console, [finding for finding in report.findings if finding.code == code], count)
    _not_understood(console, report.not_understood)
    _section(console, "Notes", report.notes)
    console.print()
    _say(console, _verdict(report), "bold")


def _say(console: Console, text: str, style: str = "") -> None:
    text = _printable(text).encode(console.encoding, "backslashreplace").decode(console.encoding)
    console.print(Text(text, style), soft_wrap=True)


def _section(console: Console, title: str, lines: list[str], style: str = "bold") -> None:
    if lines:
        console.print()
        _say(console, title, style)
    for line in lines:
        _say(console, f"  {line}")


def _table(console: Console, table: Table) -> None:
    if not table.rows:
        return
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False)
    for name, value in table.rows[0].items():
        grid.add_column(name.replace("_", " "), justify="left" if isinstance(value, str) else "right")
    for row in table.rows:
        grid.add_row(*(Text(_printable(v) if isinstance(v, str) else f"{v:,}") for v in row.values()))
    console.print()
    _say(console, table.title, "bold")
    console.print(grid)


def _findings(console: Console, findings: list[Finding], count: int) -> None:
    lines = [f"{finding.subject}: {finding.message}" for finding in findings]
    if count > len(findings):
        lines.append(f"... and {count - len(findings):,} more; raise --limit to list them.")
    style = "bold red" if findings[0].problem else "bold green"
    _section(console, f"{findings[0].code} ({count:,})", lines, style)


def _not_understood(console: Console, records: NotUnderstood) -> None:
    lines = [": ".join(filter(None, example.values())) for example in records.examples]
    if records.count > len(lines):
        lines.append(f"... and {records.count - len(lines):,} more.")
    _section(console, f"Not understood ({records.count:,})", lines, "bold yellow")


def _verdict(report: Report) -> str:
    codes = {finding.code for finding in report.findings if finding.problem}
    problems = sum(report.counts[code] for code in codes)
    verdict = counted(problems, "problem") if problems else "No problems found"
    unread = report.not_understood.count
    return f"{verdict}; {counted(unread, 'record')} not understood." if unread else f"{verdict}."
