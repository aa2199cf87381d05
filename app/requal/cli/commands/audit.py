"""`requal audit`. The readers are imported on use, so that other commands start quickly."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING

import click

from requal.cli.errors import Exit, Failure, leave
from requal.cli.options import seconds

if TYPE_CHECKING:
    from requal.audit.report import Report

COLUMN_ROLES = ("time", "date", "actor", "event", "result", "sequence", "id", "cites")
EVENT_KINDS = ("release", "dispatch", "report", "other")
Pairs = list[tuple[str, str]]


def _moment(text: str) -> datetime:
    from requal.audit.files import iso_time

    try:
        moment = iso_time(text)
        return moment if moment.tzinfo else moment.astimezone()
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not an ISO 8601 time, such as 2026-08-25T15:00:00+08:00.") from None


def _zone(name: str) -> tzinfo:
    from requal.audit.timeline.time_formats import zone_named

    try:
        return zone_named(name)
    except ValueError:
        raise ValueError(f"{name!r} is neither an offset (+08:00) nor a zone (Asia/Shanghai).") from None


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not a text encoding.") from None
    return name


def _pair(text: str, keys: tuple[str, ...]) -> tuple[str, str]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals or key.lower() not in keys:
        raise ValueError(f"{text!r} must start with one of {', '.join(f'{key}=' for key in keys)}")
    return key.lower(), value


def _column(text: str) -> tuple[str, str]:
    return _pair(text, COLUMN_ROLES)


def _event(text: str) -> tuple[str, str]:
    kind, phrase = _pair(text, EVENT_KINDS)
    if not phrase:
        raise ValueError(f"{text!r} needs the event's text after the equals sign.")
    return kind, phrase


def _requirements(
    _context: click.Context, _option: click.Parameter, rules: tuple[str, ...]
) -> dict[str, list[str]]:
    requires: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for rule in rules:
        left, _, right = rule.partition("=")
        names = [name.strip() for name in (left, *right.replace("\N{FULLWIDTH COMMA}", ",").split(","))]
        gated, *upstream = (spellings.setdefault(name.casefold(), name) for name in names)
        if not all(name.strip("_") for name in names) or "," in left or "=" in right or gated in upstream:
            raise click.BadParameter(
                f"{rule!r} must name one actor and the others that it waits for: QA=DEV,OPS."
            )
        requires[gated] = list(dict.fromkeys(requires.get(gated, []) + upstream))
    return requires


# Not `exists=True`: click would answer a missing file with several lines of usage.
_LONGEST_SECONDS = 10**9  # no run is older, and dates can still be reckoned with it
_PATH = click.Path(readable=False, path_type=Path)
_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
_limit = click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=1000,
    show_default=True,
    help="Findings to list for each code. All are counted.",
)
_now = click.option(
    "--now",
    type=_moment,
    default=lambda: datetime.now(UTC).isoformat(),
    metavar="TIME",
    help="Judge ages as of this ISO 8601 time, for records copied earlier. Local time if it has no offset.",
)


@click.group()
def audit() -> None:
    """Find the false green lights in another system's records.

    Needs no server and never changes its input. Exits 0 when clean, 1 on findings, and 2 on input that
    cannot be read.
    """


@audit.command()
@click.argument("path", type=_PATH)
@_now
@click.option(
    "--overdue",
    type=seconds,
    metavar="DURATION",
    default="30m",
    show_default=True,
    help="How long a run may stay unfinished.",
)
@_limit
@_json
def hermes(path: Path, now: datetime, overdue: int, limit: int, as_json: bool) -> None:
    """Check Hermes Agent's cron runs against what was delivered.

    PATH is executions.db, its folder, or a Hermes home. jobs.json and output/ are read too, if they lie
    beside the database. It finds:

    \b
      undelivered          Completed runs reached nobody, and nothing shows that was meant.
      failure_unreported   Failures reached nobody, and were not acknowledged.
      exit_code_hidden     A completed run mentions a non-zero exit code.
      outcome_unknown      Runs ended as unknown.
      overdue              A run is still claimed or running after --overdue.
      incident_unreported  An incident was detected, and no alert went out.

    The headline counts intended silence too. Only each job's present settings are known. An exit code is
    known only from words such as "exited with code 28", so a job that reports another program's is flagged.
    """
    from requal.audit.hermes.audit import audit_hermes

    overdue_after = timedelta(seconds=min(overdue, _LONGEST_SECONDS))
    _present(lambda: audit_hermes(path, now=now, overdue_after=overdue_after, limit=limit), as_json)


@audit.command()
@click.argument("path", type=_PATH)
@_now
@_limit
@_json
def fcop(path: Path, now: datetime, limit: int, as_json: bool) -> None:
    """Check an FCoP 3.x, FCoP 4.0 or CodeFlowMu workspace.

    PATH is the project, or its fcop folder. It finds:

    \b
      woken_before_activation  A task was worked on while it was in the inbox.
      state_mismatch           A file's own state disagrees with its directory.
      state_ambiguous          One task is in two directories.
      uncited_evidence         No transition cites a report, review or authorisation.
      digest_mismatch          A cited file has changed (4.0).
      evidence_missing         A cited file is gone (4.0 and CodeFlowMu).
      lease_lapsed             A lease expired before its release (CodeFlowMu).
      lease_doubled            Two leases on one task overlap (CodeFlowMu).
      release_unproven         A release binds no report of a dependency (CodeFlowMu).

    A fresh report is uncited until its task is submitted. A file may take 64 MiB, and its front matter 1 MiB.
    """
    from requal.audit.fcop.audit import audit_fcop

    _present(lambda: audit_fcop(path, now=now, limit=limit), as_json)


@audit.command()
@click.argument("file", type=_PATH)
@click.option(
    "--requires",
    multiple=True,
    required=True,
    callback=_requirements,
    metavar="ACTOR=A,B",
    help="ACTOR may be released only once A and B have reported. Repeatable.",
)
@click.option(
    "--column",
    "columns",
    type=_column,
    multiple=True,
    metavar="ROLE=NAME",
    help=f"The column for a role ({', '.join(COLUMN_ROLES)}); no NAME means none. Repeatable.",
)
@click.option(
    "--event",
    "events",
    type=_event,
    multiple=True,
    metavar="KIND=TEXT",
    help=f"Events that contain TEXT are of this kind ({', '.join(EVENT_KINDS)}). Repeatable.",
)
@click.option("--encoding", type=_encoding, metavar="NAME", help="The file's encoding, if detection fails.")
@click.option("--timezone", "zone", type=_zone, metavar="ZONE", help="The zone of times that have no offset.")
@click.option("--day-first/--month-first", default=None, help="How to read a date such as 05/08/2026.")
@_limit
@_json
def timeline(
    file: Path,
    requires: dict[str, list[str]],
    columns: Pairs,
    events: Pairs,
    encoding: str | None,
    zone: tzinfo | None,
    day_first: bool | None,
    limit: int,
    as_json: bool,
) -> None:
    """Say if a timeline proves that each release waited for its reports.

    FILE is CSV, a Markdown table or JSON Lines, with one event a row, in any order. It cannot be a pipe. A
    line may take 1 MiB, and the header must be among the first 50. Each release is one of:

    \b
      release_proven    It cites each report, or the sequence puts each before it.
      release_violated  The sequence puts a report after it, or shows one superseded.
      release_unproven  Anything else, such as timestamps alone.

    An event's first keyword, such as "released", "dispatched" or "report", gives its kind. A dispatch counts
    as a release, unless it directly follows that actor's release. A row with no keyword, two events or an
    unclear actor takes no part. Keywords can misread prose, so each finding gives the lines that it rests on.
    """
    from requal.audit.timeline.audit import Options, audit_timeline

    options = Options(requires, dict(columns), events, encoding, zone, day_first)
    _present(lambda: audit_timeline(file, options, limit=limit), as_json)


def _present(run: Callable[[], "Report"], as_json: bool) -> None:
    from requal.audit.render import render
    from requal.audit.report import UnreadableInput

    try:
        report = run()
    except UnreadableInput as error:
        raise Failure(str(error)) from None
    except OSError as error:
        raise Failure(f"Cannot read {error.filename or 'the input'}: {error.strerror}.") from None
    if as_json:
        click.echo(json.dumps(report.as_json(), indent=2))
    else:
        render(report)
    if not report.clean:
        leave(Exit.NOT_GOOD)


COMMANDS = [audit]
