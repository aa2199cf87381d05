"""`requal verify`."""

from __future__ import annotations

import io
import json
from dataclasses import asdict
from typing import IO, TYPE_CHECKING

import click

from requal.cli.errors import Exit, Failure, file_errors, leave
from requal.cli.text import counted

if TYPE_CHECKING:
    from requal.audit.verify import Verification
    from requal.cli.output import Output

_FAULTS_SHOWN = 50


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def verify(file: io.BufferedReader, as_json: bool) -> None:
    """Check the chains and the releases in the output of `requal export`. It needs no server.

    \b
    It checks that:
    - each chain is whole, in order, and gives its hashes;
    - each release binds, for every prerequisite, an earlier event that meets the condition;
    - each task's creator had the role, unless that was an admin of another workspace;
    - each retry, yield, rework and rerun follows its cause, within the task's limit and before any stop;
    - each grant was approved, and was spent within its terms;
    - each child stayed within its ancestors' permission and delegation;
    - a judge reviewed the report that it was bound to, and nobody reviewed their own.

    It exits 1 on a fault, and 2 if it cannot read the file.
    """
    from requal.audit import verify as ledger
    from requal.cli.output import Output

    try:
        with file_errors(), _as_text(file) as lines:
            result = ledger.verify(lines)
    except ledger.UnreadableExport as error:
        raise Failure(f"{file.name}: {error}") from None
    except UnicodeError:
        raise Failure(
            f"{file.name} is neither UTF-8 nor UTF-16 text. If it is compressed, unpack it."
        ) from None
    out = Output(as_json=as_json)
    if as_json:
        out.json({"valid": not result.faults, **asdict(result)})
    else:
        _show(out, result)
    if result.faults:
        leave(Exit.NOT_GOOD)


def _as_text(file: IO[bytes]) -> io.TextIOWrapper:
    # PowerShell's `>` saves what it is given as UTF-16.
    buffered = io.BufferedReader(file)  # type: ignore[type-var]
    return io.TextIOWrapper(buffered, json.detect_encoding(buffered.peek(4)))


def _show(out: Output, result: Verification) -> None:
    checked = f"{counted(result.events, 'event')} in {counted(result.chains, 'chain')}"
    checked += f", with {counted(result.releases, 'release')}, of workspace {result.workspace}"
    if not result.faults:
        out.line(f"Verified {checked}.{' Payloads were left out of this export.' if result.redacted else ''}")
        return
    out.table(
        ("Event", "Line", "Fault", "Detail"),
        [
            (f"{f.subject}#{f.seq}" if f.subject else None, f.line, f.code, f.detail)
            for f in result.faults[:_FAULTS_SHOWN]
        ],
    )
    out.line(f"Not verified: {counted(len(result.faults), 'fault')} among {checked}.", "red")


COMMANDS = [verify]
