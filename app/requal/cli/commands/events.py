"""`requal events` and `requal export`."""

from __future__ import annotations

import itertools
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import click

from requal.cli.ledger_filters import ledger_filters
from requal.cli.options import connected
from requal.cli.text import exact, joined, moment, shortened

if TYPE_CHECKING:
    from requal import Client
    from requal.cli.output import Output
    from requal.contract.events import Event

EVENT_HEADERS = ("#", "At", "Actor", "Kind", "Data")
_FOLLOW_RETRY_SECONDS = 300


def event_row(event: Event) -> list[object]:
    return [event.seq, event.at, event.actor, event.kind, _data(event)]


def _data(event: Event) -> str:
    members = (event.data | (event.payload or {})).items()
    return joined(
        *(f"{key}={shortened(exact(value), 80)}" for key, value in members if value not in (None, [])), by=" "
    )


@click.command()
@click.option("-f", "--follow", is_flag=True, help="Print new events as they come, until interrupted.")
@click.option("--cursor", metavar="CURSOR", help="Start here, or at `start`.  [default: start; now with -f]")
@click.option("--limit", type=click.IntRange(1, sys.maxsize), metavar="N", help="Stop after N events.")
@ledger_filters
@connected
def events(
    client: Client, out: Output, follow: bool, cursor: str | None, limit: int | None, **filters: Any
) -> None:
    """Print the ledger's events, a line each. With --json, as JSON Lines."""
    start = None if cursor == "start" else cursor
    if follow:
        # A server that is not there is an error now. One that restarts later is waited for.
        now = client.events.page(cursor="now").next_cursor
        start = now if cursor is None else start
        feed = client.with_options(retry_seconds=_FOLLOW_RETRY_SECONDS).events.follow(cursor=start, **filters)
    else:
        feed = client.events.list(cursor=start, **filters)
    for event in itertools.islice(feed, limit):
        if out.as_json:
            out.json(event, indent=None)
        else:
            subject = f"{event.subject}#{event.seq}"
            out.line(
                joined(moment(event.at), subject, event.kind, f"by {event.actor}", _data(event), by="  ")
            )


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Write here, once it is whole.",
)
@click.option("--redact", is_flag=True, help="Leave out what users wrote. The hashes still verify.")
@connected
def export(client: Client, out: Output, output: Path | None, redact: bool) -> None:
    """Write the ledger as JSON Lines, for `requal verify`."""
    if output is None or str(output) == "-":
        stdout = click.open_file("-", "wb")
        client.events.export(_Escaped(out) if stdout.isatty() else stdout, redact=redact)
        stdout.flush()
        return
    with _replacing(output) as file:
        client.events.export(file, redact=redact)
    out.aside.line(f"Wrote {output}.")


class _Escaped:
    """For a terminal. JSON escapes most control characters, but not those above ASCII."""

    def __init__(self, out: Output) -> None:
        self._out = out
        self._rest = b""

    def write(self, chunk: bytes, /) -> None:
        *lines, self._rest = (self._rest + chunk).split(b"\n")
        for line in lines:
            self._out.line(line.decode(errors="replace"))


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """An export that fails leaves the last one as it was."""
    if path.exists() and not path.is_file():  # a pipe or a device, which is written to and never replaced
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    path.parent.stat()  # so that a missing folder is named, and not the scratch file in it
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".requal-export-") as folder:
        partial = Path(folder, path.name)
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)


COMMANDS = [events, export]
